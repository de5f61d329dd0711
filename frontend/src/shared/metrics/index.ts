export * from "./changes";
export * from "./growth";
export * from "./metrics";
