import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useNavigate } from "react-router";

import { api, bodyOf } from "../api/client";
import { isActive } from "../api/queries";
import type { Run } from "../api/types";

export function RunActions({ run }: { run: Run }) {
  const [client, navigate] = [useQueryClient(), useNavigate()];
  const live = isActive(run);
  const options = { params: { path: { run_id: run.id } } };
  const action = useMutation({
    mutationFn: () =>
      live
        ? bodyOf(api.POST("/api/v1/runs/{run_id}/cancel", options))
        : bodyOf(api.POST("/api/v1/runs/{run_id}/retry", options)),
    onSuccess: async (changed) => {
      client.setQueryData(["run", changed.id], changed);
      if (changed.id !== run.id) await navigate(`/runs/${changed.id}`);
    },
  });
  return (
    <>
      <button disabled={action.isPending} onClick={() => action.mutate()}>
        {live ? "Cancel" : "Retry"}
      </button>
      {action.error && <span role="alert">{action.error.message}</span>}
    </>
  );
}
