import type { Conversation } from "../protocol.generated";

export interface Page {
  kind: "page";
  conversation: Conversation;
  /** From 1. */
  number: number;
  /** This window is storing new turns. */
  recording: boolean;
}

export type ToWebview = Page | { kind: "notice"; text: string };

export interface DeleteTurn {
  turnId: string;
  number: number;
}

export type FromWebview = "ready" | "previous" | "next" | "export" | "delete" | DeleteTurn;
