import { useNavigate } from "react-router";

import { api, bodyOf } from "../api/client";
import { isActive } from "../api/runs";
import type { Run } from "../api/types";
import { Action } from "./forms";

export function RunActions({ run }: { run: Run }) {
  const navigate = useNavigate();
  const options = { params: { path: { run_id: run.id } } };
  return isActive(run) ? (
    <Action key="cancel" send={() => bodyOf(api.POST("/api/v1/runs/{run_id}/cancel", options))}>
      Cancel
    </Action>
  ) : (
    <Action
      key="retry"
      send={() => bodyOf(api.POST("/api/v1/runs/{run_id}/retry", options))}
      onDone={({ id }) => navigate(`/runs/${id}`)}
    >
      Retry
    </Action>
  );
}
