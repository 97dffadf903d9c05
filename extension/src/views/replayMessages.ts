// What the replay panel and its webview say to each other.
import type { Author, Edit, Page, Section } from "../protocol.generated";

/** A place in the conversation that is shown. */
export interface Place {
  everyBranch: boolean;
  /** Picks the branch. Without `page`, it is also the turn to go to. */
  turnId?: string;
  page?: number;
  /** The turn of `page` to go to. */
  edge?: "first" | "last";
  /** Text of the turn to bring into view. */
  snippet?: string;
  /** What a search matched. It is marked on every page. */
  matches?: string[];
  /** The edit of the turn to unfold, mark and bring into view. */
  edit?: Pick<Author, "step" | "file">;
}

/** What brings the tab back after a reload. The editor writes it to disk, so it holds only ids. */
export interface Bookmark extends Pick<Place, "everyBranch" | "turnId" | "page"> {
  id: string;
}

export interface Shown {
  kind: "page";
  page: Page;
  place: Place;
  /** Rises when the reader goes somewhere, and stays when the page is only brought up to date. */
  visit: number;
  /** This window is storing new turns. */
  recording: boolean;
  /** Says where data may go, while a mirror is on. */
  mirror?: string;
  /** This window is waiting for a model's answer to this fork. */
  sending: boolean;
}

export type ToWebview =
  | Shown
  | { kind: "notice"; text: string }
  | { kind: "draft"; turnId: string; sections: Section[] }
  | { kind: "forked"; error?: string };

/** Against the earlier version, the typed prompt against the sent one, or a section's position. */
export type Comparison = "prompts" | "answers" | "sent" | number;

/** The commands that the webview may run on its conversation. */
export const COMMANDS = [
  "compare",
  "delete",
  "deleteTurn",
  "export",
  "rename",
  "restore",
  "sendFork",
] as const;

export type FromWebview =
  | { kind: "ready" }
  | { kind: "go"; to: Partial<Place> }
  | { kind: "parent"; id: string; turnId?: string | null }
  | { kind: "copy"; text: string }
  | { kind: "draft"; turnId: string }
  | { kind: "fork"; turnId: string; edits: Edit[]; send: boolean }
  | { kind: "run"; command: (typeof COMMANDS)[number]; turnId?: string; what?: Comparison };
