// What the usage tab and its webview say to each other.
import type { UsageGroup, UsageReport } from "../../protocol.generated";

export const GROUPINGS = ["day", "model", "workspace", "branch", "source"] as const;
export type Grouping = (typeof GROUPINGS)[number];

export type ToUsageView =
  | { kind: "reports"; reports: Record<Grouping, UsageReport>; days: number }
  | { kind: "notice"; text: string };

export type FromUsageView =
  /** `days` counts back from today, which is the first. Zero means all time. */
  { kind: "period"; days: number } | { kind: "chats"; within: UsageGroup; name: string };
