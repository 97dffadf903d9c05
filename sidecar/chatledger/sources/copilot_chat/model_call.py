"""What the two witnesses of a real model call share: the debug log and chat replay files."""

import json
from typing import Any

from chatledger.model.content import Role, Section

_ROLES: tuple[Role, ...] = ("system", "user", "assistant", "tool")


def role(given: Any) -> Role:
    """Chat replay files number the roles."""
    return next((name for index, name in enumerate(_ROLES) if given in (name, index)), "user")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def sections(system: str | None, tools: str | None) -> list[Section]:
    found = [
        Section(kind="system", label="System prompt", original_text=system, holds="instructions"),
        Section(kind="metadata", label="Tool definitions", original_text=tools),
    ]
    return [section for section in found if section.original_text]
