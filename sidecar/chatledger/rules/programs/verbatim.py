"""Drafts and chat memory are stored verbatim, as JSON in a section, since programs read them back."""

import json
import re

from chatledger.model.consent import Privacy
from chatledger.model.errors import InvalidInputError

DRAFTS, MEMORY = SOURCES = ("draft", "llamaindex")
_SURROGATE = re.compile("[\ud800-\udfff]")
_EVERYTHING = Privacy(store_attachments=True, store_tool_output=True, mask_secrets=False)


def privacy_for(source: str, chosen: Privacy) -> Privacy:
    return _EVERYTHING if source in SOURCES else chosen


def encoded(value: object, allow_nan: bool = False) -> str:
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=allow_nan)
    except (TypeError, ValueError, RecursionError):
        message = "It holds a value that JSON cannot represent, or is nested too deeply"
        raise InvalidInputError(message) from None
    return _SURROGATE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def readable(text: str) -> str:
    """Replaces lone surrogates, for a prompt or answer that is only shown and searched."""
    return _SURROGATE.sub("\ufffd", text)
