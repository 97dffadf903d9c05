-- DERIVED. One row per observation, with each of its tokens once. It holds no text to read back.
CREATE VIRTUAL TABLE search_turns USING fts5 (
  prompt, answer, tool, model, tool_name, file,
  content = '', contentless_delete = 1, detail = column,
  tokenize = "ascii tokenchars '!""#$%&''()*+,-./:;<=>?@[\]^_`{|}~'"
);
CREATE VIRTUAL TABLE search_tokens USING fts5vocab (search_turns, row);

-- The words in that index, by their trigrams, so that a part of a word leads to the whole.
CREATE TABLE search_words (id INTEGER PRIMARY KEY, word TEXT NOT NULL UNIQUE) STRICT;
CREATE VIRTUAL TABLE search_trigrams USING fts5 (
  word, content = '', contentless_delete = 1, detail = none, tokenize = 'trigram case_sensitive 1'
);

-- Merging is left to paced steps, so that no write takes long.
INSERT INTO search_turns (search_turns, rank) VALUES ('automerge', 0), ('crisismerge', 200);
INSERT INTO search_trigrams (search_trigrams, rank) VALUES ('automerge', 0), ('crisismerge', 200);

CREATE TABLE search_state (
  -- Later observations are not indexed yet.
  indexed_id INTEGER NOT NULL,
  -- How many have ever been dropped, and of how many no word is left in the file.
  dropped INTEGER NOT NULL,
  scrubbed INTEGER NOT NULL,
  scrubbed_at INTEGER NOT NULL
) STRICT;
INSERT INTO search_state VALUES (0, 0, 0, 0);
