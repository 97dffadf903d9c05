-- chatledger's mirror. Row-level security keeps each role to its own rows.
CREATE SCHEMA chatledger;

CREATE TABLE chatledger.format (version integer NOT NULL);
INSERT INTO chatledger.format VALUES (1);

CREATE TABLE chatledger.conversations (
  owner name NOT NULL DEFAULT current_user,
  id text COLLATE "C" NOT NULL,
  source text NOT NULL,
  session_id text,
  title text,
  workspace text,
  pinned boolean NOT NULL,
  PRIMARY KEY (owner, id)
);

CREATE TABLE chatledger.turns (
  owner name NOT NULL DEFAULT current_user,
  id text COLLATE "C" NOT NULL,
  conversation_id text COLLATE "C" NOT NULL,
  number integer NOT NULL,
  superseded boolean NOT NULL,
  asked_at timestamptz NOT NULL,
  model text,
  prompt text NOT NULL,
  answer text NOT NULL,
  -- The whole turn, from which it is restored. The columns above are there to be queried.
  record json NOT NULL,
  rank bigint[] NOT NULL,
  ledger_id text NOT NULL,
  PRIMARY KEY (owner, id)
);
CREATE INDEX ON chatledger.turns (owner, conversation_id);

-- It holds no content. It keeps a deleted turn's place, and other ledgers from sending it again.
CREATE TABLE chatledger.deletions (
  owner name NOT NULL DEFAULT current_user,
  turn_id text COLLATE "C" NOT NULL,
  conversation_id text COLLATE "C",
  parent_id text,
  asked_at bigint,
  cut boolean NOT NULL,
  deleted_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (owner, turn_id)
);
CREATE INDEX ON chatledger.deletions (owner, conversation_id);

-- How far each ledger has pushed. It moves in the same transaction as the rows.
CREATE TABLE chatledger.ledgers (
  owner name NOT NULL DEFAULT current_user,
  id text NOT NULL,
  cursor bigint[] NOT NULL,
  pushed_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (owner, id)
);

GRANT USAGE ON SCHEMA chatledger TO PUBLIC;
GRANT SELECT ON chatledger.format TO PUBLIC;
DO $$
DECLARE each text;
BEGIN
  FOREACH each IN ARRAY ARRAY['conversations', 'turns', 'deletions', 'ledgers'] LOOP
    EXECUTE format(
      'ALTER TABLE chatledger.%1$I ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
       CREATE POLICY own_rows ON chatledger.%1$I USING (owner = current_user);
       GRANT SELECT, INSERT, UPDATE, DELETE ON chatledger.%1$I TO PUBLIC', each);
  END LOOP;
END $$;
