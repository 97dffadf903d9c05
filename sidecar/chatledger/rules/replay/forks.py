"""The sections that a fork starts from, and the user's edits to them."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from chatledger.model.content import Content, Section, ToolCall, main_steps
from chatledger.model.conversation import Turn
from chatledger.model.errors import InvalidInputError
from chatledger.model.fork import Edit
from chatledger.model.observation import Observation
from chatledger.rules.identity import ranking

SOURCE = "fork"

_ANSWERING = ("assistant", "prediction")
_TRANSCRIPT_NAME = re.compile(r"\bchatledger-([0-9a-f]{16})-([0-9a-f]{16})\.md$")


def transcript_name(conversation_id: str, turn_id: str) -> str:
    """The file name for a transcript. Agents log an attachment's name, which links the new chat back."""
    return f"chatledger-{conversation_id}-{turn_id}.md"


def linked(content: Content) -> Content:
    """Gives a turn the replay parents that an attached transcript names."""
    for attachment in content.attachments:
        if found := _TRANSCRIPT_NAME.search(attachment.file or attachment.name):
            session, turn = found.groups()
            return replace(content, replay_parent_session_id=session, replay_parent_turn_id=turn)
    return content


def as_copy(seen: Observation, original_session_id: str) -> Observation:
    """Marks an observation as a fork's copy of a turn, which ranks below the original."""
    parents = replace(
        seen.content,
        replay_parent_session_id=original_session_id[:1024],
        replay_parent_turn_id=(seen.turn_id or seen.turn_key)[:1024],
    )
    revision = ranking.log_revision(ranking.reader_version(seen.witness, seen.revision), 0)
    return replace(seen, content=parents, origin_key=seen.turn_key, revision=revision)


def is_unsent(fork: Content) -> bool:
    """A fork gets its model when the call starts, and its final state when the call ends."""
    return fork.state == "running" and fork.model is None


def draft(line: Sequence[Turn]) -> list[Section]:
    """The sections for forking the last of these turns, as user and assistant messages only."""
    *earlier, turn = line
    own = [part for s in turn.sections if s.kind != "metadata" for part in _split(s, turn)]
    if not any(section.kind == "user" for section in own):
        own.append(_prompt(turn))
    # Add the history, unless a program supplied its own as part of the prompt.
    if not any(s.earlier_turns or s.kind in ("history", *_ANSWERING) for s in own):
        first = next(n for n, section in enumerate(own) if section.kind != "system")
        own.insert(first, Section(kind="history", earlier_turns=True))
    history = [section for each in earlier for section in _history(each)]
    spelt_out = (s for section in own for s in (history if section.earlier_turns else [section]))
    return [_sendable(section) for section in spelt_out]


def _asked(turn: Turn) -> str:
    return turn.prompt if turn.edited_prompt is None else turn.edited_prompt


def _prompt(turn: Turn) -> Section:
    return Section(kind="user", label="Prompt", original_text=_asked(turn))


def _split(section: Section, turn: Turn) -> Iterator[Section]:
    """Splits the prompt from the context that Copilot wraps it in, so that each can be edited."""
    if section.kind != "user" or section.holds != "rendered":
        yield section
        return
    text = section.original_text or ""
    before, tag, rest = text.rpartition("<userRequest>")
    if tag:
        around = before + rest.partition("</userRequest>")[2]
    else:
        around = "".join(text.rsplit(turn.prompt, 1)) if turn.prompt else text
    around = around.strip()
    if around:
        label = "Around the prompt"
        yield replace(section, kind="context", label=label, original_text=around, token_count=None)
    yield _prompt(turn)


def _history(turn: Turn) -> Iterator[Section]:
    name = f"Turn {turn.number}"
    yield Section(kind="history", label=f"{name} prompt", original_text=_asked(turn))
    for step in main_steps(turn):
        if isinstance(step, ToolCall):
            if step.result and step.result.text:
                said = f"The tool {step.name} returned:\n{step.result.text}"
                yield Section(kind="tool", label=f"{name} {step.name}", original_text=said)
        elif step.kind == "text" and step.text:
            yield Section(
                kind="history", role="assistant", label=f"{name} answer", original_text=step.text
            )


def _sendable(section: Section) -> Section:
    answers = section.role == "assistant" or (not section.role and section.kind in _ANSWERING)
    # A rendered section with withheld parts is mostly markers, so it is left out unless edited.
    lacking = section.original_text is None or (section.withheld and section.holds == "rendered")
    return replace(
        section,
        role="assistant" if answers else "user",
        holds="text" if section.holds == "rendered" else section.holds,
        deleted=section.deleted or bool(lacking and section.edited_text is None),
    )


def edited(sections: list[Section], edits: Sequence[Edit]) -> list[Section]:
    result = list(sections)
    for edit in edits:
        if edit.position >= len(sections):
            raise InvalidInputError(f"An edit names a section past the draft's {len(sections)}")
        old = sections[edit.position]
        text = None if edit.text == old.original_text else edit.text
        empty = text is None and old.original_text is None
        result[edit.position] = replace(
            old,
            edited_text=text,
            deleted=edit.deleted or empty,
            token_count=old.token_count if text is None else None,
        )
    if all(section.deleted for section in result):
        raise InvalidInputError("A fork needs at least one section to send")
    return result


def prompts(sections: Sequence[Section], turn: Turn) -> tuple[str, str | None]:
    """The fork's prompt, and what the user changed it to. A dropped prompt was changed to nothing."""
    asking = [section for section in sections if section.kind == "user"][-1]
    if asking.original_text in (turn.prompt, turn.edited_prompt):
        prompt, sent = asking.original_text or "", asking.edited_text
    else:  # The section contains more than the prompt.
        prompt, sent = _asked(turn) or turn.prompt, None
    return prompt, "" if asking.deleted else sent
