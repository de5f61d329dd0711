import { useState } from "react";
import { Navigate, useLocation, useSearchParams } from "react-router";

import { pageToReturnTo } from "../address";
import { useProviders, useSession, useSignIn } from "../api/session";
import { Brand } from "../components/Shell";
import { Notice } from "../components/states";

const SSO_PROBLEMS = new Map([
  ["failed", "The provider did not sign you in. Try again, or ask an administrator."],
  ["unverified", "The provider has no verified email address for you."],
  ["unknown", "You have no access here. Ask an administrator to add your email address."],
]);

export function LoginPage() {
  const [query] = useSearchParams();
  const [username, setUsername] = useState("");
  const [password, setPassword] = useState("");
  const session = useSession();
  const signIn = useSignIn();
  const providers = useProviders().data ?? [];
  const next = pageToReturnTo(query.get("next"));
  const problem = signIn.error?.message ?? SSO_PROBLEMS.get(query.get("sso") ?? "");
  const secret = useLocation().hash.slice(1);
  if (secret && signIn.isSuccess) return <Navigate to="/account" replace />;
  if (secret) {
    return (
      <main className="login">
        <title>Sign in · Tailwatch</title>
        <Brand />
        <form
          className="card"
          onSubmit={(event) => {
            event.preventDefault();
            if (!signIn.isPending) signIn.mutate({ secret });
          }}
        >
          <h1>Welcome</h1>
          {problem ? <Notice tone="bad">{problem}</Notice> : <p>This link signs you in, once.</p>}
          <button className="primary">Sign in</button>
        </form>
      </main>
    );
  }
  if (session.data) return <Navigate to={next} replace />;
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
        {problem && <Notice tone="bad">{problem}</Notice>}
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
        {providers.map(({ name, url }) => (
          <a key={url} className="button" href={`${url}?next=${encodeURIComponent(next)}`}>
            Sign in with {name}
          </a>
        ))}
      </form>
      <p className="muted small">
        The first <code>tailwatch up</code> prints admin’s password.
      </p>
    </main>
  );
}
