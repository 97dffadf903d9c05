import { isDeepStrictEqual } from "node:util";
import type { Summary } from "../protocol.generated";
import type { LedgerStatus } from "../sidecar/ledger";

/**
 * Whether a new status leaves the open conversation's turns as they were: no turn was stored or
 * removed, or another chat accounts for the change. In doubt it is false. A rename or a pin does
 * not show here, so the caller still has to compare the summary.
 */
export function changedElsewhere(
  before: LedgerStatus,
  after: LedgerStatus,
  open: Summary,
): boolean {
  if (!before.totals || !after.totals) return false;
  if (before.totals.conversations !== after.totals.conversations) return false;
  if (before.totals.lastLoggedAt !== after.totals.lastLoggedAt) return false;
  const newTurns = after.totals.turns - before.totals.turns;
  const [was, is] = [before.conversation, after.conversation];
  if (was && is && !isDeepStrictEqual(was, is)) {
    // A fork shows turns of its original, so a change to one may show in the other.
    if (is.id !== was.id || is.id === open.id || is.sharedTurns || open.sharedTurns) return false;
    return newTurns === allTurns(is) - allTurns(was);
  }
  return !newTurns && before.totals.lastStoredAt === after.totals.lastStoredAt;
}

function allTurns({ turns, supersededTurns }: Summary): number {
  return turns + supersededTurns;
}
