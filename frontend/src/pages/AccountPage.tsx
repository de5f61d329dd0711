import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { Link, Navigate } from "react-router";

import { useLoginAddress } from "../address";
import { api, bodyOf } from "../api/client";
import { useSession } from "../api/session";
import { Notice } from "../components/states";

export function AccountPage() {
  const session = useSession();
  const login = useLoginAddress();
  const [body, setBody] = useState({ old: "", new: "" });
  const save = useMutation({
    mutationFn: () => bodyOf(api.PUT("/api/v1/session/password", { body })),
    async onSuccess() {
      setBody({ old: "", new: "" });
      await session.refetch();
    },
  });
  if (!session.data) return <Navigate to={login} replace />;
  const { username, has_password } = session.data;
  const field = (name: "old" | "new", label: string) => (
    <label>
      {label}
      <input
        type="password"
        autoComplete={name === "old" ? "current-password" : "new-password"}
        required
        value={body[name]}
        onChange={(event) => setBody({ ...body, [name]: event.target.value })}
      />
    </label>
  );
  return (
    <div className="login">
      <title>Account · Tailwatch</title>
      <form
        className="card"
        method="post"
        onSubmit={(event) => {
          event.preventDefault();
          if (!save.isPending) save.mutate();
        }}
      >
        <h1>{has_password ? "Change your password" : "Set a password"}</h1>
        <p className="muted">You are signed in as {username}.</p>
        {save.error && <Notice tone="bad">{save.error.message}</Notice>}
        {save.isSuccess && <p role="status">Saved.</p>}
        {has_password && field("old", "Old password")}
        {field("new", "New password")}
        <button className="primary">Save</button>
      </form>
      <Link to="/">See the projects</Link>
    </div>
  );
}
