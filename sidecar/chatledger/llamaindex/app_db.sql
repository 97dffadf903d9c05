-- An app's own data. It changes in place, and no limit or purge reaches it.
CREATE TABLE items (
  id INTEGER PRIMARY KEY,
  collection TEXT NOT NULL,
  key TEXT NOT NULL,
  value TEXT NOT NULL,
  UNIQUE (collection, key)
) STRICT;

CREATE TABLE vectors (
  id INTEGER PRIMARY KEY,
  collection TEXT NOT NULL,
  node_id TEXT NOT NULL,
  document_id TEXT,
  -- 32-bit floats, as sqlite-vec reads them.
  embedding BLOB NOT NULL,
  node TEXT NOT NULL,
  UNIQUE (collection, node_id)
) STRICT;
CREATE INDEX vectors_by_document ON vectors (collection, document_id);

CREATE TABLE triplets (
  id INTEGER PRIMARY KEY,
  subject TEXT NOT NULL,
  relation TEXT NOT NULL,
  object TEXT NOT NULL,
  UNIQUE (subject, relation, object)
) STRICT;
