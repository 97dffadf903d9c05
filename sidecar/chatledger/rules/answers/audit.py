"""Picks out of a stored turn its commands, and the kinds of secret that were masked in it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from chatledger.model.answers.audit import CommandRun, InTurn, MaskedSecret, SecretPlace
from chatledger.model.content import Content, ToolCall, Withheld, failed, steps
from chatledger.rules.privacy import secrets

_SHELL_TOOL = re.compile(r"bash|shell|terminal|exec|command|process", re.IGNORECASE)


def commands(turn: Content, where: InTurn) -> Iterator[CommandRun]:
    for call in (step for step in steps(turn) if isinstance(step, ToolCall)):
        command = call.subject if call.action == "run" else _command_of_other_tool(call)
        if command or call.action == "run":
            yield CommandRun(
                **asdict(where),
                command=command,
                exit_code=call.exit_code,
                failed=failed(call) and not call.denied,
                denied=call.denied,
                by_user=call.by_user,
                sub_agent=call.parent_call_id is not None,
                tool=call.name,
                call_id=call.id,
            )


def _command_of_other_tool(call: ToolCall) -> str | None:
    """The command of a shell tool that has no action: an MCP server's, or an earlier release's."""
    if call.action is None and _SHELL_TOOL.search(call.name):
        with suppress(msgspec.DecodeError, RecursionError):
            match msgspec.json.decode(call.arguments or "{}"):
                case {"command": str(line)} | {"cmd": str(line)} | {"commandLine": str(line)}:
                    return line
                case {"command": list(words)}:
                    return " ".join(map(str, words))
    return None


def masked_secrets(turn: Content, where: InTurn) -> list[MaskedSecret]:
    """Stored text shows its secrets by their marks. Of withheld text, the kinds were recorded."""
    found: list[MaskedSecret] = []

    def add(place: SecretPlace, kept: object, withheld: Withheld | None, **more: Any) -> None:
        marked = secrets.kinds_marked(msgspec.json.encode(kept).decode())
        for kind in sorted(marked.union(withheld.secrets if withheld else ())):
            is_withheld = kind not in marked
            found.append(
                MaskedSecret(**asdict(where), kind=kind, place=place, withheld=is_withheld, **more)
            )

    add("prompt", (turn.prompt, turn.edited_prompt), None)
    for section in turn.sections:
        if section.kind != "history":  # That repeats earlier turns, which have their own rows.
            add("section", section, section.withheld)
    for attachment in turn.attachments:
        add("attachment", attachment, attachment.withheld, file=attachment.file)
    for step in steps(turn):
        if isinstance(step, ToolCall):
            call = {"tool": step.name, "call_id": step.id, "file": next(iter(step.files), None)}
            add("arguments", replace(step, result=None), step.withheld, **call)
            add("output", step.result, step.result.withheld if step.result else None, **call)
        else:
            add("edit" if step.kind == "edit" else "answer", step, step.withheld, file=step.file)
    add("answer", turn.rounds, None)
    add("other", (turn.error, turn.git, turn.request_options), None)
    return list(dict.fromkeys(found))
