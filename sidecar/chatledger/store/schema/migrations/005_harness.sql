-- FACT. Persistence was switched on or off in an editor. The latest row holds for all its windows.
CREATE TABLE consent_switches (
  id INTEGER PRIMARY KEY,
  editor TEXT NOT NULL,
  enabled INTEGER NOT NULL,
  at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX consent_switches_by_editor ON consent_switches (editor);

-- FACT. The user said whether an editor may capture an agent's chats. The latest row holds.
CREATE TABLE agent_switches (
  id INTEGER PRIMARY KEY,
  editor TEXT NOT NULL,
  source TEXT NOT NULL,
  enabled INTEGER NOT NULL,
  at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;

-- FACT. These periods do not end with their window, and cover agents' logs alone.
CREATE TABLE lasting_periods (
  id INTEGER PRIMARY KEY,
  period_id INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;

-- DERIVED. The places in a fork of the turns that it shares with its original. Such a turn has its
-- row in turn_index under the original alone, so that it is counted, found and pruned once.
CREATE TABLE shared_turns (
  conversation_key TEXT NOT NULL,
  sequence INTEGER NOT NULL,
  key TEXT NOT NULL,
  parent_key TEXT,
  number INTEGER NOT NULL,
  superseded INTEGER NOT NULL,
  replaces_key TEXT,
  cut INTEGER NOT NULL,
  orphan INTEGER NOT NULL,
  PRIMARY KEY (conversation_key, sequence)
) STRICT, WITHOUT ROWID;
CREATE INDEX shared_turns_by_key ON shared_turns (key);

-- A file is read again when its source's reader has a higher version than the one that read it.
ALTER TABLE source_files ADD COLUMN source TEXT;
ALTER TABLE source_files ADD COLUMN reader_version INTEGER NOT NULL DEFAULT 1;
UPDATE source_files
SET source = (SELECT source FROM observations o WHERE o.session_key = source_files.session_key);
CREATE INDEX source_files_by_reader ON source_files (source, reader_version);

-- Positions are now kept by the hash of a path, and those of agents' logs for a whole editor.
DELETE FROM read_positions;

-- One row. Observations and notes up to these ids were masked by an earlier release's rules. The JSON
-- lists name those in which today's rules find a secret, and are null until the ledger is searched.
CREATE TABLE older_masking (
  last_observation_id INTEGER NOT NULL,
  last_note_id INTEGER NOT NULL,
  observation_ids TEXT,
  note_ids TEXT
) STRICT;
INSERT INTO older_masking (last_observation_id, last_note_id)
VALUES ((SELECT coalesce(max(id), 0) FROM observations), (SELECT coalesce(max(id), 0) FROM notes));

-- FACT. Capture saw a turn with this time before the clock had reached it. The turn was not asked
-- then, so no consent period covers it, also once that time has come.
CREATE TABLE postdated_times (
  id INTEGER PRIMARY KEY,
  at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;

-- FACT. This period opened after the clock was set back. So many of its editor's switches came
-- before it, whatever their times say.
CREATE TABLE rewound_periods (
  id INTEGER PRIMARY KEY,
  period_id INTEGER NOT NULL,
  earlier_switches INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;
-- The search index is built anew, from the facts. Its FTS5 tables hold no text to read back.
DROP TABLE search_tokens;
DROP TABLE search_turns;
DROP TABLE search_words;
DROP TABLE search_trigrams;

-- DERIVED. The stems of each observation's words, with their places. Hits are ranked by it.
CREATE VIRTUAL TABLE search_stems USING fts5 (
  prompt, answer, edited, thinking, tool,
  content = '', contentless_delete = 1, tokenize = 'porter ascii'
);

-- DERIVED. The words and symbols as they are spelt, for parts of words and for filters.
CREATE VIRTUAL TABLE search_words USING fts5 (
  text, model, tool_name, file, branch,
  content = '', contentless_delete = 1, detail = column, tokenize = ascii
);
CREATE VIRTUAL TABLE search_terms USING fts5vocab (search_words, row);

-- DERIVED. Every word of search_words, with spaces between them, to scan for a part of a word.
CREATE TABLE search_vocabulary (id INTEGER PRIMARY KEY, words TEXT NOT NULL) STRICT;

-- DERIVED. The fingerprints of the lines that an observation's edits add, and of their files' names.
CREATE VIRTUAL TABLE search_lines USING fts5 (
  fingerprints, content = '', contentless_delete = 1, detail = none, tokenize = ascii
);

-- Merging is left to paced steps, so that no write takes long.
INSERT INTO search_stems (search_stems, rank) VALUES ('automerge', 0), ('crisismerge', 200);
INSERT INTO search_words (search_words, rank) VALUES ('automerge', 0), ('crisismerge', 200);
INSERT INTO search_lines (search_lines, rank) VALUES ('automerge', 0), ('crisismerge', 200);

-- How often the vocabulary has been written anew, and its size after the last time.
ALTER TABLE search_state ADD COLUMN listings INTEGER NOT NULL DEFAULT 0;
ALTER TABLE search_state ADD COLUMN listed_bytes INTEGER NOT NULL DEFAULT 0;
UPDATE search_state SET indexed_id = 0;

-- FACT. A salted hash of each fact that a seal covers. A seal is a hash of the first rows of this table.
CREATE TABLE sealed_facts (
  id INTEGER PRIMARY KEY,
  fact_table TEXT NOT NULL,
  fact_id INTEGER NOT NULL,
  session_key TEXT,
  turn_key TEXT,
  digest BLOB NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX sealed_facts_by_fact ON sealed_facts (fact_table, fact_id);

-- A salt is deleted with its fact, so that the hash which stays can confirm no guess of the text.
CREATE TABLE seal_salts (
  id INTEGER PRIMARY KEY,
  sealed_id INTEGER NOT NULL,
  salt BLOB NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;
CREATE INDEX seal_salts_by_fact ON seal_salts (sealed_id);

-- FACT. Why and when a sealed fact went.
CREATE TABLE sealed_removals (
  id INTEGER PRIMARY KEY,
  sealed_id INTEGER NOT NULL,
  reason TEXT NOT NULL,
  removed_at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;
