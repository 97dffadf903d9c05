-- FACTS are only ever appended. Each row ends in a checksum of its other columns.
-- Times are milliseconds since 1970.

-- Each text once. An answer that grew since it was last saved holds only its new end.
CREATE TABLE texts (
  id INTEGER PRIMARY KEY,
  hash BLOB NOT NULL,
  base_id INTEGER,
  text TEXT NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX texts_by_hash ON texts (hash);
CREATE INDEX texts_by_base ON texts (base_id) WHERE base_id IS NOT NULL;

-- A turn's sections, attachments, responses and tool calls, as a list that is linked backwards.
-- Lists that start alike share rows, so a repeated history or a growing answer adds only its end.
CREATE TABLE parts (
  id INTEGER PRIMARY KEY,
  hash BLOB NOT NULL,
  session_key TEXT NOT NULL,
  previous_id INTEGER,
  kind TEXT NOT NULL,
  details TEXT NOT NULL,
  text_id INTEGER,
  second_text_id INTEGER,
  -- A section that repeats a turn's text borrows it, and loses it when that turn is deleted.
  borrowed_text_id INTEGER,
  checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX parts_by_hash ON parts (session_key, hash);
CREATE INDEX parts_by_previous ON parts (previous_id) WHERE previous_id IS NOT NULL;
CREATE INDEX parts_by_text ON parts (text_id) WHERE text_id IS NOT NULL;
CREATE INDEX parts_by_second_text ON parts (second_text_id) WHERE second_text_id IS NOT NULL;

-- What one witness saw of one turn.
CREATE TABLE observations (
  id INTEGER PRIMARY KEY,
  turn_key TEXT NOT NULL,
  session_key TEXT NOT NULL,
  parent_key TEXT,
  origin_key TEXT,
  asked_at INTEGER,
  cut INTEGER NOT NULL,
  source TEXT NOT NULL,
  session_id TEXT,
  turn_id TEXT,
  witness TEXT NOT NULL,
  trust TEXT NOT NULL,
  stored_at INTEGER NOT NULL,
  state TEXT NOT NULL,
  revision INTEGER NOT NULL,
  size INTEGER NOT NULL,
  tool_calls INTEGER NOT NULL,
  digest BLOB NOT NULL,
  prompt_id INTEGER NOT NULL,
  last_part_id INTEGER,
  details TEXT NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX observations_by_turn ON observations (turn_key);
CREATE INDEX observations_by_session ON observations (session_key, last_part_id);
CREATE INDEX observations_by_prompt ON observations (prompt_id);

-- A sighting of a prompt in a session, by which witnesses that know no request id are matched.
-- It holds no content, and stays when its turn is removed, to keep those witnesses out too.
CREATE TABLE echoes (
  id INTEGER PRIMARY KEY,
  key TEXT NOT NULL,
  turn_key TEXT NOT NULL,
  loose_witness TEXT,
  at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX echoes_by_key ON echoes (key);
CREATE INDEX echoes_by_turn ON echoes (turn_key);

CREATE TABLE logged_payloads (
  id INTEGER PRIMARY KEY,
  turn_key TEXT NOT NULL,
  hash TEXT NOT NULL,
  logged_at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX logged_payloads_by_turn ON logged_payloads (turn_key);

-- A session's titles, workspaces and pins.
CREATE TABLE notes (
  id INTEGER PRIMARY KEY,
  session_key TEXT NOT NULL,
  kind TEXT NOT NULL,
  value TEXT NOT NULL,
  at INTEGER NOT NULL,
  renames INTEGER NOT NULL,
  replaces_key TEXT,
  saved_at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX notes_by_session ON notes (session_key);

CREATE TABLE consent_periods (
  id INTEGER PRIMARY KEY,
  chat_folder TEXT NOT NULL,
  workspace TEXT,
  trust TEXT NOT NULL,
  privacy TEXT NOT NULL,
  agent_folders TEXT NOT NULL,
  excluded_folders TEXT NOT NULL,
  opened_at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;

CREATE TABLE consent_ends (
  id INTEGER PRIMARY KEY,
  period_id INTEGER NOT NULL,
  closed_at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX consent_ends_by_period ON consent_ends (period_id);

-- TOMBSTONES hold no content. This kind keeps a removed turn's place in its tree.
CREATE TABLE turn_tombstones (
  id INTEGER PRIMARY KEY,
  turn_key TEXT NOT NULL,
  session_key TEXT NOT NULL,
  parent_key TEXT,
  origin_key TEXT,
  asked_at INTEGER,
  cut INTEGER NOT NULL,
  reason TEXT NOT NULL,
  removed_at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX turn_tombstones_by_turn ON turn_tombstones (turn_key);
CREATE INDEX turn_tombstones_by_session ON turn_tombstones (session_key);
CREATE INDEX turn_tombstones_by_origin ON turn_tombstones (origin_key) WHERE origin_key IS NOT NULL;

-- This kind covers all that was asked in its scope before a time, even if not yet captured.
CREATE TABLE scope_tombstones (
  id INTEGER PRIMARY KEY,
  scope TEXT NOT NULL,
  key TEXT NOT NULL,
  asked_before INTEGER NOT NULL,
  reason TEXT NOT NULL,
  removed_at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX scope_tombstones_by_key ON scope_tombstones (scope, key);

-- The highest id that each table had before a removal, so that none is used twice. AUTOINCREMENT
-- would do the same, but write one more page with every commit.
CREATE TABLE used_ids (name TEXT PRIMARY KEY, id INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- DERIVED tables change in place, and can be rebuilt.

CREATE TABLE session_index (
  key TEXT PRIMARY KEY,
  conversation_key TEXT NOT NULL,
  session_id TEXT
) STRICT, WITHOUT ROWID;
CREATE INDEX session_index_by_conversation ON session_index (conversation_key);
CREATE INDEX session_index_by_id ON session_index (session_id);

CREATE TABLE turn_aliases (
  loose_key TEXT PRIMARY KEY,
  turn_key TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX turn_aliases_by_turn ON turn_aliases (turn_key);

CREATE TABLE turn_index (
  conversation_key TEXT NOT NULL,
  sequence INTEGER NOT NULL,
  key TEXT NOT NULL,
  parent_key TEXT,
  number INTEGER NOT NULL,
  superseded INTEGER NOT NULL,
  replaces_key TEXT,
  cut INTEGER NOT NULL,
  orphan INTEGER NOT NULL,
  observation_id INTEGER NOT NULL,
  time INTEGER NOT NULL,
  tool_calls INTEGER NOT NULL,
  -- The observation that saw its model call, if that is not the best one.
  sent_id INTEGER,
  PRIMARY KEY (conversation_key, sequence)
) STRICT, WITHOUT ROWID;
CREATE UNIQUE INDEX turn_index_by_key ON turn_index (key);

CREATE TABLE conversation_index (
  key TEXT PRIMARY KEY,
  source TEXT,
  session_id TEXT,
  -- The end of the current branch, and the size of the tree, removed turns included.
  tip_key TEXT,
  tip_number INTEGER NOT NULL,
  places INTEGER NOT NULL,
  -- A child of the tip can be added without deriving the tree again.
  extensible INTEGER NOT NULL,
  title_note_id INTEGER,
  workspace TEXT,
  pinned INTEGER NOT NULL DEFAULT 0,
  turns INTEGER NOT NULL DEFAULT 0,
  superseded_turns INTEGER NOT NULL DEFAULT 0,
  tool_calls INTEGER NOT NULL DEFAULT 0,
  started_at INTEGER,
  updated_at INTEGER
) STRICT, WITHOUT ROWID;

CREATE TABLE read_positions (
  chat_folder TEXT NOT NULL,
  path TEXT NOT NULL,
  position TEXT NOT NULL,
  PRIMARY KEY (chat_folder, path)
) STRICT, WITHOUT ROWID;

CREATE TABLE source_files (
  session_key TEXT NOT NULL,
  path TEXT NOT NULL,
  PRIMARY KEY (session_key, path)
) STRICT, WITHOUT ROWID;

CREATE TABLE imported_files (
  file_key TEXT PRIMARY KEY,
  state_key TEXT NOT NULL,
  is_chat INTEGER NOT NULL,
  stored_turns INTEGER NOT NULL,
  deleted_turns INTEGER NOT NULL,
  unknown_records INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
