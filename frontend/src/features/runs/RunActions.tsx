import { useNavigate } from "react-router";

import { api, bodyOf } from "@/shared/api/client";
import type { Run } from "@/shared/api/types";
import { ActionButton } from "@/shared/forms";
import { isActive } from "./queries";

export function RunActions({ run }: { run: Run }) {
  const navigate = useNavigate();
  const options = { params: { path: { run_id: run.id } } };
  return isActive(run) ? (
    <ActionButton
      key="cancel"
      send={() => bodyOf(api.POST("/api/v1/runs/{run_id}/cancel", options))}
    >
      Cancel
    </ActionButton>
  ) : (
    <ActionButton
      key="retry"
      send={() => bodyOf(api.POST("/api/v1/runs/{run_id}/retry", options))}
      onDone={({ id }) => navigate(`/runs/${id}`)}
    >
      Retry
    </ActionButton>
  );
}
