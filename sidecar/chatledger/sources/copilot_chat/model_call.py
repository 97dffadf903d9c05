"""Shared by the two readers of real model calls: the debug log and chat replay files."""

import json
from typing import Any

from chatledger.model.content import Requested, Role, Section
from chatledger.sources.json.fields import text

_ROLES: tuple[Role, ...] = ("system", "user", "assistant", "tool")


def role(given: Any) -> Role:
    """Chat replay files number the roles."""
    return next((name for index, name in enumerate(_ROLES) if given in (name, index)), "user")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def requested(call: Any, function: Any, arguments: str) -> Requested:
    call_id, name = text(call, "id") or "", text(function, "name") or ""
    return Requested(id=call_id, name=name, arguments=arguments)


def sections(system: str | None, tools: str | None) -> list[Section]:
    found = [
        Section(kind="system", label="System prompt", original_text=system, holds="instructions"),
        Section(kind="metadata", label="Tool definitions", original_text=tools),
    ]
    return [section for section in found if section.original_text]
