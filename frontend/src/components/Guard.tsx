import { Navigate, Outlet } from "react-router";

import { useLoginAddress } from "../address";
import { useSession } from "../api/session";
import { DeadEnd } from "./states";

/** Explains in place of pages whose every request the server would refuse. */
export function Guard({ administrators = false }: { administrators?: boolean }) {
  const user = useSession().data;
  const login = useLoginAddress();
  if (!user) return <Navigate to={login} replace />;
  if (administrators && !user.is_superuser) {
    const message = "This page is for the installation's administrators. Ask one of them.";
    return <DeadEnd title="Not allowed" message={message} />;
  }
  return <Outlet />;
}
