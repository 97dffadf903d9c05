// Shared with the webview, so it imports nothing from the editor.
import type { UsageTotal } from "../../protocol.generated";

export const UNKNOWN = "unknown";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const currency = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });

export function short(amount: number | null): string {
  return amount === null ? UNKNOWN : compact.format(amount);
}

function sumOfKnown(...amounts: (number | null)[]): number | null {
  const known = amounts.filter((amount) => amount !== null);
  return known.length ? known.reduce((sum, amount) => sum + amount) : null;
}

export function tokens(sums: UsageTotal): number | null {
  const { inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens } = sums;
  return sumOfKnown(inputTokens, cacheReadTokens, cacheWriteTokens, outputTokens);
}

export function dollars(sums: UsageTotal): number | null {
  return sumOfKnown(sums.loggedCostUsd, sums.estimatedCostUsd);
}

export function money(amount: number): string {
  return amount > 0 && amount < 0.005 ? "<$0.01" : currency.format(amount);
}

/** As on the command line, ~ marks an estimate, and + a sum that leaves out what is unknown. */
export function cost(sums: UsageTotal): string {
  const amount = dollars(sums);
  if (amount === null) return UNKNOWN;
  const lacksSome = sums.turnsWithoutUsage + sums.turnsWithoutPrice > 0;
  return `${sums.estimatedCostUsd === null ? "" : "~"}${money(amount)}${lacksSome ? "+" : ""}`;
}

export function timeTaken({ durationMs }: UsageTotal): string {
  if (durationMs === null) return UNKNOWN;
  const seconds = Math.round(durationMs / 1000);
  if (seconds < 60) return `${seconds} s`;
  return seconds < 3570 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
