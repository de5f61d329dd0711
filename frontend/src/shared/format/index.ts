export * from "./lists";
export * from "./sides";
export * from "./time";
export * from "./units";
