import type { Fault } from "../protocol.generated";

/** A failed call. Its message is fit for the user and never quotes a chat. */
export class LedgerError extends Error implements Fault {
  override readonly name = "LedgerError";
  readonly code: Fault["code"];

  constructor(fault: Fault) {
    super(fault.message);
    this.code = fault.code;
  }
}

export function isCancellation(error: unknown): error is LedgerError {
  return error instanceof LedgerError && error.code === "cancelled";
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
