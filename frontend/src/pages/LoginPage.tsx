import { useState } from "react";
import { Navigate, useSearchParams } from "react-router";

import { pageToReturnTo } from "../address";
import { useSession, useSignIn } from "../api/session";
import { Brand } from "../components/Shell";
import { Notice } from "../components/states";

export function LoginPage() {
  const [query] = useSearchParams();
  const [username, setUsername] = useState("");
  const [password, setPassword] = useState("");
  const session = useSession();
  const signIn = useSignIn();
  if (session.data) return <Navigate to={pageToReturnTo(query.get("next"))} replace />;
  return (
    <main className="login">
      <title>Sign in · Tailwatch</title>
      <Brand />
      <form
        className="card"
        method="post"
        onSubmit={(event) => {
          event.preventDefault();
          if (!signIn.isPending) signIn.mutate({ username: username.trim(), password });
        }}
      >
        <h1>Sign in</h1>
        {query.get("link") === "expired" && signIn.isIdle && (
          <Notice tone="warn">
            That sign-in link has been used or has expired. Use your password, or restart{" "}
            <code>tailwatch up</code> for a new link.
          </Notice>
        )}
        {signIn.error && <Notice tone="bad">{signIn.error.message}</Notice>}
        <label>
          Username
          <input
            name="username"
            autoComplete="username"
            autoCapitalize="none"
            autoFocus
            required
            value={username}
            onChange={(event) => setUsername(event.target.value)}
          />
        </label>
        <label>
          Password
          <input
            name="password"
            type="password"
            autoComplete="current-password"
            required
            value={password}
            onChange={(event) => setPassword(event.target.value)}
          />
        </label>
        <button className="primary">{signIn.isPending ? "Signing in…" : "Sign in"}</button>
      </form>
      <p className="muted small">
        The first <code>tailwatch up</code> prints the password of <code>admin</code>.
      </p>
    </main>
  );
}
