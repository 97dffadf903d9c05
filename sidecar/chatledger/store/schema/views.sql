-- VIEWS give the current state to any SQLite client. They are made anew after each migration.

CREATE VIEW whole_texts AS
SELECT id, CASE WHEN base_id IS NULL THEN text ELSE (
  WITH RECURSIVE pieces (id, base_id, text) AS (
    SELECT last.id, last.base_id, last.text
    UNION ALL
    SELECT base.id, base.base_id, base.text FROM pieces JOIN texts base ON base.id = pieces.base_id
  )
  SELECT group_concat(text, '') FROM (SELECT text FROM pieces ORDER BY id)
) END AS text
FROM texts last;

CREATE VIEW turn_parts AS
SELECT
  t.conversation_key AS conversation_id, t.key AS turn_id, listed.key AS place, p.kind, p.details,
  (SELECT text FROM whole_texts WHERE id = coalesce(p.text_id, p.borrowed_text_id)) AS text,
  (SELECT text FROM whole_texts WHERE id = p.second_text_id) AS second_text,
  p.borrowed_text_id IS NOT NULL AS borrowed
FROM turn_index t
CROSS JOIN json_each((
  WITH RECURSIVE chain (own, id) AS (
    SELECT id = t.observation_id, last_part_id FROM observations WHERE id IN (t.observation_id, t.sent_id)
    UNION ALL
    SELECT own, previous_id FROM chain JOIN parts USING (id)
  )
  SELECT json_group_array(id) FROM (
    SELECT id FROM chain JOIN parts USING (id)
    WHERE own OR (kind = 'section' AND json_extract(details, '$.kind') IN ('system', 'metadata'))
    ORDER BY own, id
  )
)) listed
CROSS JOIN parts p ON p.id = listed.value;

-- Every turn that a conversation shows: its own and, in a fork, those that it shares.
CREATE VIEW turn_places AS
SELECT
  conversation_key, sequence, key, parent_key, number, superseded, replaces_key, cut, orphan,
  0 AS shared
FROM turn_index
UNION ALL
SELECT *, 1 FROM shared_turns;

-- The turn that one of a fork's turns comes from: the original of a copy in the Local harness, or
-- the shared turn after which an agent's fork goes its own way.
CREATE VIEW fork_origins AS
SELECT t.key AS copy_key, c.session_id, o.turn_id
FROM turn_index t
JOIN observations copy ON copy.id = t.observation_id
JOIN turn_index source ON source.key = (
  SELECT min(turn_key) FROM echoes WHERE key = copy.origin_key AND loose_witness IS NULL
)
JOIN observations o ON o.id = source.observation_id
JOIN conversation_index c ON c.key = source.conversation_key
WHERE NOT EXISTS (SELECT 1 FROM echoes WHERE turn_key = t.key)
UNION ALL
SELECT t.key, c.session_id, o.turn_id
FROM turn_index t
CROSS JOIN shared_turns s ON s.key = t.parent_key AND s.conversation_key = t.conversation_key
CROSS JOIN turn_index source ON source.key = s.key
CROSS JOIN observations o ON o.id = source.observation_id
CROSS JOIN conversation_index c ON c.key = source.conversation_key;

-- A fork with no turn of its own is dated by the last one that it shares.
CREATE VIEW shared_times AS
SELECT s.conversation_key, max(t.time) AS time
FROM shared_turns s JOIN turn_index t USING (key) GROUP BY s.conversation_key;

CREATE VIEW conversations AS
SELECT
  key AS id, source, session_id,
  coalesce(
    (SELECT value FROM notes WHERE id = title_note_id),
    (
      SELECT (SELECT substr(text, 1, 200) FROM whole_texts WHERE id = o.prompt_id)
      FROM shared_turns s JOIN turn_index t USING (key) JOIN observations o ON o.id = t.observation_id
      WHERE s.conversation_key = c.key AND NOT s.superseded
      ORDER BY s.sequence LIMIT 1
    ),
    (
      SELECT (SELECT substr(text, 1, 200) FROM whole_texts WHERE id = o.prompt_id)
      FROM turn_index t JOIN observations o ON o.id = t.observation_id
      WHERE t.conversation_key = c.key AND (NOT t.superseded OR c.turns = 0)
      ORDER BY t.sequence LIMIT 1
    )
  ) AS title,
  title_note_id IS NOT NULL AS named,
  turns + (SELECT count(*) FROM shared_turns WHERE conversation_key = c.key AND NOT superseded)
    AS turns,
  superseded_turns + (SELECT count(*) FROM shared_turns WHERE conversation_key = c.key AND superseded)
    AS superseded_turns,
  tool_calls, workspace,
  coalesce(started_at, (SELECT time FROM shared_times WHERE conversation_key = c.key)) AS started_at,
  coalesce(updated_at, (SELECT time FROM shared_times WHERE conversation_key = c.key)) AS updated_at,
  pinned,
  (SELECT count(*) FROM shared_turns WHERE conversation_key = c.key AND NOT superseded)
    AS shared_turns
FROM conversation_index c
WHERE c.turns + c.superseded_turns > 0
  OR EXISTS (SELECT 1 FROM shared_turns WHERE conversation_key = c.key);

-- A fork's copy can be the best account of its original's turn, which is still no copy of itself.
CREATE VIEW turns AS
SELECT
  t.key AS id, t.conversation_key AS conversation_id, c.session_id, o.turn_id AS source_turn_id,
  t.parent_key AS parent_id, t.sequence, t.number, t.superseded, t.replaces_key AS replaces,
  (SELECT text FROM whole_texts WHERE id = o.prompt_id) AS prompt,
  json_extract(o.details, '$.editedPrompt') AS edited_prompt,
  o.state,
  json_extract(o.details, '$.error') AS error,
  o.asked_at,
  json_extract(o.details, '$.completedAt') AS completed_at,
  json_extract(o.details, '$.model') AS model,
  json_extract(o.details, '$.promptTokens') AS prompt_tokens,
  json_extract(o.details, '$.completionTokens') AS completion_tokens,
  json_patch(
    coalesce(json_extract(sent.details, '$.requestOptions'), '{}'),
    coalesce(json_extract(o.details, '$.requestOptions'), '{}')
  ) AS request_options,
  coalesce(
    (SELECT session_id FROM fork_origins WHERE copy_key = t.key),
    iif(o.origin_key IS t.key AND json_extract(o.details, '$.replayParentSessionId') = c.session_id,
      NULL, json_extract(o.details, '$.replayParentSessionId'))
  ) AS replay_parent_session_id,
  coalesce(
    (SELECT turn_id FROM fork_origins WHERE copy_key = t.key),
    iif(o.origin_key IS t.key AND json_extract(o.details, '$.replayParentSessionId') = c.session_id,
      NULL, json_extract(o.details, '$.replayParentTurnId'))
  ) AS replay_parent_turn_id,
  json_extract(o.details, '$.replayPayloadHash') AS replay_payload_hash,
  json_extract(o.details, '$.replayPayloadVersion') AS replay_payload_version,
  coalesce(logged.hash, json_extract(coalesce(sent.details, o.details), '$.lastLoggedHash'))
    AS last_logged_hash,
  coalesce(logged.logged_at, json_extract(coalesce(sent.details, o.details), '$.lastLoggedAt'))
    AS last_logged_at,
  o.witness, o.trust,
  json_extract(o.details, '$.durationMs') AS duration_ms,
  json_extract(o.details, '$.git.branch') AS git_branch,
  json_extract(o.details, '$.git.commit') AS git_commit,
  json_extract(o.details, '$.git.repository') AS git_repository
FROM turn_index t
JOIN observations o ON o.id = t.observation_id
JOIN conversation_index c ON c.key = t.conversation_key
LEFT JOIN observations sent ON sent.id = t.sent_id
LEFT JOIN logged_payloads logged ON logged.id = (
  SELECT id FROM logged_payloads WHERE turn_key = t.key ORDER BY logged_at DESC, hash DESC LIMIT 1
);

CREATE VIEW sections AS
SELECT
  conversation_id, turn_id, place AS position,
  json_extract(details, '$.kind') AS kind,
  json_extract(details, '$.label') AS label,
  json_extract(details, '$.role') AS role,
  text AS original_text, second_text AS edited_text,
  coalesce(json_extract(details, '$.deleted'), 0) AS deleted,
  json_extract(details, '$.tokenCount') AS token_count,
  CASE WHEN borrowed AND text IS NULL THEN 'deleted'
    ELSE json_extract(details, '$.withheld.reason') END AS withheld
FROM turn_parts WHERE turn_parts.kind = 'section';

-- DISTINCT drops no row here or in tool_results. It makes SQLite compute a view once and index it
-- for a join, where it would otherwise walk a turn's parts again for each of its calls.
CREATE VIEW tool_calls AS
SELECT DISTINCT
  conversation_id, turn_id, place AS position,
  json_extract(details, '$.id') AS call_id,
  json_extract(details, '$.name') AS name,
  text AS arguments,
  json_extract(details, '$.files') AS files,
  coalesce(json_extract(details, '$.hidden'), 0) AS hidden,
  coalesce(json_extract(details, '$.denied'), 0) AS denied,
  json_extract(details, '$.withheld.reason') AS withheld,
  json_extract(details, '$.parentCallId') AS parent_call_id,
  json_extract(details, '$.action') AS action,
  json_extract(details, '$.subject') AS subject,
  json_extract(details, '$.startLine') AS start_line,
  json_extract(details, '$.endLine') AS end_line,
  json_extract(details, '$.exitCode') AS exit_code,
  coalesce(json_extract(details, '$.exitCode'), 0) != 0
    OR coalesce(json_extract(details, '$.result.isError'), 0) AS failed
FROM turn_parts WHERE kind = 'tool call';

CREATE VIEW file_changes AS
SELECT
  conversation_id, turn_id, place AS position,
  json_extract(change.value, '$.file') AS file,
  coalesce(json_extract(change.value, '$.kind'), 'changed') AS kind,
  json_extract(change.value, '$.added') AS added,
  json_extract(change.value, '$.removed') AS removed,
  json_extract(change.value, '$.diff') AS diff,
  json_extract(change.value, '$.fingerprints') AS fingerprints
FROM turn_parts CROSS JOIN json_each(details, '$.changes') change
WHERE turn_parts.kind = 'tool call';

CREATE VIEW usage AS
SELECT
  t.conversation_key AS conversation_id, t.key AS turn_id,
  json_extract(used.value, '$.model') AS model,
  json_extract(used.value, '$.inputTokens') AS input_tokens,
  json_extract(used.value, '$.cacheReadTokens') AS cache_read_tokens,
  json_extract(used.value, '$.cacheWriteTokens') AS cache_write_tokens,
  json_extract(used.value, '$.outputTokens') AS output_tokens,
  json_extract(used.value, '$.reasoningTokens') AS reasoning_tokens,
  json_extract(used.value, '$.credits') AS credits,
  json_extract(used.value, '$.premiumRequests') AS premium_requests,
  coalesce(json_extract(used.value, '$.partial'), 0) AS partial
FROM turn_index t
CROSS JOIN observations o ON o.id = t.observation_id
CROSS JOIN json_each(o.details, '$.usage') used;

CREATE VIEW tool_results AS
SELECT DISTINCT
  conversation_id, turn_id, place AS position,
  json_extract(details, '$.id') AS call_id,
  json_extract(details, '$.name') AS name,
  second_text AS text,
  coalesce(json_extract(details, '$.result.isError'), 0) AS is_error,
  json_extract(details, '$.result.withheld.reason') AS withheld
FROM turn_parts WHERE kind = 'tool call' AND json_extract(details, '$.result') IS NOT NULL;

CREATE VIEW responses AS
SELECT
  conversation_id, turn_id, place AS position,
  coalesce(json_extract(details, '$.kind'), 'text') AS kind,
  text,
  json_extract(details, '$.file') AS file,
  json_extract(details, '$.withheld.reason') AS withheld,
  json_extract(details, '$.model') AS model,
  json_extract(details, '$.parentCallId') AS parent_call_id
FROM turn_parts WHERE turn_parts.kind = 'response';

CREATE VIEW attachments AS
SELECT
  conversation_id, turn_id, place AS position,
  json_extract(details, '$.name') AS name,
  coalesce(json_extract(details, '$.kind'), 'file') AS kind,
  json_extract(details, '$.file') AS file,
  json_extract(details, '$.startLine') AS start_line,
  json_extract(details, '$.endLine') AS end_line,
  json_extract(details, '$.mimeType') AS mime_type,
  coalesce(length(text), json_extract(details, '$.withheld.size')) AS size,
  text AS content,
  json_extract(details, '$.withheld.reason') AS withheld
FROM turn_parts WHERE turn_parts.kind = 'attachment';
