"""What programs read back is stored exactly, as JSON in a section of a turn."""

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
        raise InvalidInputError(
            "It holds a value that JSON cannot, or is nested too deeply"
        ) from None
    return _SURROGATE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def readable(text: str) -> str:
    """For the turn's prompt and answer, which are only shown and searched."""
    return _SURROGATE.sub("\ufffd", text)
