import type { components } from "./generated/schema";

type Schemas = components["schemas"];

export type Channel = Schemas["ChannelOut"];
export type Commit = Schemas["CommitOut"];
export type Comparison = Schemas["ComparisonOut"];
export type ComparisonResult = Schemas["ComparisonResult"];
export type Delivery = Schemas["DeliveryOut"];
export type Distribution = Schemas["Distribution"];
export type Finding = Schemas["FindingOut"];
export type FindingBrief = Schemas["FindingBrief"];
export type HistoryEntry = Schemas["HistoryOut"];
export type Lease = Schemas["LeaseOut"];
export type MetricChange = Schemas["MetricChange"];
export type MetricValue = Schemas["MetricValue"];
export type Point = Schemas["PointOut"];
export type Project = Schemas["ProjectOut"];
export type PullRequest = Schemas["PullRequestOut"];
export type Round = Schemas["RoundOut"];
export type Run = Schemas["RunOut"];
export type RunBrief = Schemas["RunBrief"];
export type ScenarioTrials = Schemas["ScenarioTrials"];
export type TrendMetric = Schemas["MetricOut"];
export type Triage = Schemas["Triage"];
export type Unit = Schemas["Unit"];
export type Verdict = Schemas["Verdict"];
export type Pairing = MetricChange["pairing"];
