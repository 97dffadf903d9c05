import { isDeepStrictEqual } from "node:util";
import type { Summary } from "../protocol.generated";
import type { LedgerStatus } from "../sidecar/ledger";

/**
 * Whether something other than the open conversation explains a new status: a change to another
 * chat, or to the ledger's health. A status does not say what was written, so in doubt it is false.
 */
export function changedElsewhere(
  before: LedgerStatus,
  after: LedgerStatus,
  open: Summary,
): boolean {
  if (!before.totals || !after.totals) return false;
  if (before.totals.conversations !== after.totals.conversations) return false;
  const newTurns = after.totals.turns - before.totals.turns;
  const [was, is] = [before.conversation, after.conversation];
  if (was && is && !isDeepStrictEqual(was, is)) {
    // A fork shows turns of its original, so a change to one may show in the other.
    if (is.id !== was.id || is.id === open.id || is.sharedTurns || open.sharedTurns) return false;
    return newTurns === allTurns(is) - allTurns(was);
  }
  const nothingStored = !newTurns && before.totals.lastStoredAt === after.totals.lastStoredAt;
  return nothingStored && !isDeepStrictEqual(condition(before), condition(after));
}

function allTurns({ turns, supersededTurns }: Summary): number {
  return turns + supersededTurns;
}

function condition({ fault, problems, health }: LedgerStatus): unknown[] {
  return [fault, problems, health];
}
