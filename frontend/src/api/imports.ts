import { useQuery } from "@tanstack/react-query";

import { api, bodyOf } from "./client";
import type { paths } from "./generated/schema";
import { pace, type Page } from "./polling";
import type { Import } from "./types";

const UPLOAD = "/api/v1/projects/{name}/imports";
const QUEUED_MS = 500;

type Options = paths[typeof UPLOAD]["post"]["parameters"]["query"];

/** The browser streams the file from its disk. */
export function uploadResults(name: string, file: File, options: Options) {
  return bodyOf(
    api.POST(UPLOAD, {
      params: { path: { name }, query: { ...options, filename: file.name } },
      headers: { "Content-Type": "application/octet-stream" },
      body: file.name,
      bodySerializer: () => file,
    }),
  );
}

export function useImports(name: string, query: Page) {
  const params = { path: { name }, query };
  return useQuery({
    queryKey: ["imports", name, query],
    queryFn: () => bodyOf(api.GET(UPLOAD, { params })),
    refetchInterval: ({ state: { data } }) =>
      pace(data?.items.some(({ state }) => state === "queued")),
  });
}

export function useImport(id: number) {
  const params = { path: { import_id: id } };
  return useQuery({
    queryKey: ["import", id],
    queryFn: () => bodyOf(api.GET("/api/v1/imports/{import_id}", { params })),
    refetchInterval: ({ state: { data } }) => data?.state === "queued" && QUEUED_MS,
  });
}

export function useImportedResults({ id }: Import, commit?: string) {
  const params = { path: { import_id: id }, query: { commit } };
  return useQuery({
    queryKey: ["imported", id, commit],
    queryFn: () => bodyOf(api.GET("/api/v1/imports/{import_id}/results", { params })),
  });
}
