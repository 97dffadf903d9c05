-- FACT. The user's consent to a mirror, or its end. The latest row holds.
CREATE TABLE mirror_consents (
  id INTEGER PRIMARY KEY,
  granted INTEGER NOT NULL,
  details TEXT NOT NULL,
  at INTEGER NOT NULL,
  checksum INTEGER NOT NULL
) STRICT;

-- DERIVED. How far each target has been told. Without it, everything is sent again.
CREATE TABLE mirror_cursors (
  target TEXT PRIMARY KEY,
  cursor TEXT NOT NULL,
  pushed_at INTEGER,
  fault TEXT
) STRICT, WITHOUT ROWID;
