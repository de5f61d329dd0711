import type { components } from "./generated/schema";

type Schemas = components["schemas"];

export type Contrast = Schemas["Contrast"];
export type Estimate = Schemas["Estimate"];
export type Sweep = Schemas["SweepResult"];
export type SweepCurve = Schemas["SweepCurve"];
export type SweepPoint = Schemas["SweepPoint"];
export type SweptParameter = Schemas["SweptParameter"];
