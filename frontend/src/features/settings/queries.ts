import { api, bodyOf } from "@/shared/api/client";
import type { ProjectChanges } from "@/shared/api/types";
import { useGet } from "@/shared/api/useGet";

export function useSecrets(name: string) {
  return useGet("/api/v1/projects/{name}/secrets", { path: { name } });
}

export function useTriggers(name: string) {
  return useGet("/api/v1/projects/{name}/triggers", { path: { name } });
}

export function useForge(name: string) {
  return useGet("/api/v1/projects/{name}/forge", { path: { name } });
}

export function useStoredSpec(name: string) {
  return useGet("/api/v1/projects/{name}/spec", { path: { name } });
}

export function updateProject(name: string, body: ProjectChanges) {
  return bodyOf(api.PATCH("/api/v1/projects/{name}", { params: { path: { name } }, body }));
}
