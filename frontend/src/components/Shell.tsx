import { Component, type ReactNode, useEffect, useRef } from "react";
import {
  Link,
  Navigate,
  NavigationType,
  Outlet,
  useLocation,
  useNavigationType,
} from "react-router";

import { useLoginAddress } from "../address";
import { useAnythingPublic, useSession, useSignOut } from "../api/session";
import logo from "../logo.svg";
import { Loaded, Notice } from "./states";

export function Brand() {
  return (
    <span className="brand">
      <img src={logo} alt="" width={24} height={24} />
      Tailwatch
    </span>
  );
}

/** The frame of every page but the sign-in. */
export function Shell() {
  const session = useSession();
  const signOut = useSignOut();
  const isVisitor = session.data === null;
  const anythingPublic = useAnythingPublic(isVisitor);
  const login = useLoginAddress();
  const { pathname } = useLocation();
  const navigation = useNavigationType();
  const main = useRef<HTMLElement>(null);
  const shown = useRef(pathname);

  useEffect(() => {
    if (shown.current !== pathname && navigation !== NavigationType.Pop) {
      window.scrollTo(0, 0);
      main.current?.focus({ preventScroll: true });
    }
    shown.current = pathname;
  }, [pathname, navigation]);

  if (isVisitor && anythingPublic.data === false) return <Navigate to={login} replace />;
  return (
    <>
      <header className="top">
        <div className="page-width">
          <Link to="/">
            <Brand />
          </Link>
          {isVisitor && <Link to={login}>Sign in</Link>}
          {session.data && (
            <span className="row">
              <Link to="/account">{session.data.username}</Link>
              <button onClick={() => signOut.mutate()}>Sign out</button>
            </span>
          )}
        </div>
      </header>
      <main ref={main} tabIndex={-1} className="page-width stack">
        {signOut.error && <Notice tone="bad">Could not sign out. {signOut.error.message}</Notice>}
        <Contained key={pathname}>
          <Loaded<unknown> query={isVisitor ? anythingPublic : session} page>
            {() => <Outlet />}
          </Loaded>
        </Contained>
      </main>
    </>
  );
}

/** Without this, React answers an error in a page with a blank window. */
class Contained extends Component<{ children: ReactNode }, { broken: boolean }> {
  state = { broken: false };

  static getDerivedStateFromError() {
    return { broken: true };
  }

  render() {
    if (!this.state.broken) return this.props.children;
    return <Notice tone="bad">This page could not be drawn. Reload it to try again.</Notice>;
  }
}
