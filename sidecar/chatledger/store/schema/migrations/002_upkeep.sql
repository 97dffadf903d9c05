-- FACT. The latest row holds.
CREATE TABLE limits (
  id INTEGER PRIMARY KEY,
  max_size_mb INTEGER NOT NULL,
  max_turns INTEGER NOT NULL,
  max_age_days INTEGER,
  set_at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;

-- TOMBSTONE of a purge by text. It keeps out the turns that hold the text and were asked before
-- it, by a salted hash.
CREATE TABLE text_tombstones (
  id INTEGER PRIMARY KEY,
  length INTEGER NOT NULL,
  byte_sum INTEGER NOT NULL,
  salt BLOB NOT NULL,
  hash BLOB NOT NULL,
  removed_at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;

-- The latest telemetry events: names, codes and numbers.
CREATE TABLE events (
  id INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  at INTEGER NOT NULL,
  code TEXT,
  turns INTEGER,
  bytes INTEGER,
  milliseconds INTEGER
) STRICT;
