import { Navigate, Outlet } from "react-router";

import { useSession } from "@/features/accounts/session";
import { useLoginUrl } from "@/shared/browser/url";
import { ErrorPage } from "@/shared/ui";

/** Shows its routes only to a signed-in user, or only to administrators. The server checks too. */
export function RequireUser({ administrators = false }: { administrators?: boolean }) {
  const user = useSession().data;
  const login = useLoginUrl();
  if (!user) return <Navigate to={login} replace />;
  if (administrators && !user.is_superuser) {
    const message = "This page is for the installation's administrators. Ask one of them.";
    return <ErrorPage title="Not allowed" message={message} />;
  }
  return <Outlet />;
}
