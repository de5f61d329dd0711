import { api, bodyOf } from "@/shared/api/client";
import { pollInterval } from "@/shared/api/polling";
import { useGet } from "@/shared/api/useGet";

export function useChannels(name: string) {
  return useGet("/api/v1/projects/{name}/channels", { path: { name } });
}

export function useDeliveries(name: string) {
  const params = { path: { name }, query: { limit: 10 } };
  return useGet("/api/v1/projects/{name}/deliveries", params, {
    refetchInterval: ({ state }) =>
      pollInterval(state.data?.items.some((each) => each.state === "pending")),
  });
}

export function retryDelivery(delivery_id: number) {
  const params = { path: { delivery_id } };
  return bodyOf(api.POST("/api/v1/deliveries/{delivery_id}/retry", { params }));
}
