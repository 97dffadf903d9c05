"""Turns bytes into JSON values, for files and for frames, mending what can be mended."""

import codecs
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from chatledger.model.errors import InvalidInputError

MAX_RECORD_BYTES = 1024**3
"""The limit for one line or document. VS Code cannot write a string of over 512 MB."""

TOO_LARGE = "is larger than the limit of 1 GB for one record"
NO_MEMORY = "needs more memory than this process may use"

_LENIENT = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
_NEXT_ELEMENT = re.compile(r"\s*+,?\s*+(?=[{\]])")
_NEXT_OBJECT = re.compile(r"[\s\x00\ufeff]*+(?=\{)")
_SURROGATE = re.compile("[\ud800-\udfff]")


class BadJSONError(InvalidInputError):
    def __init__(self, cause: str, line: int = 1) -> None:
        super().__init__(cause)
        self.line = line


def decode(data: bytes) -> Any:
    """Lone surrogates and bytes that are not UTF-8 become U+FFFD. Raw control codes pass."""
    try:
        try:
            return msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            return _mended(_LENIENT.decode(data.decode("utf-8", "replace")))
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        raise BadJSONError(f"invalid JSON: {cause} at column {error.colno}", error.lineno) from None
    except RecursionError:
        raise BadJSONError("the JSON is nested too deeply (the limit is 400 levels)") from None
    except ValueError:
        raise BadJSONError("invalid JSON: a number is too long") from None


def whole(stream: BinaryIO) -> Any:
    """The JSON of a file that is one document."""
    if stream.seek(0, os.SEEK_END) > MAX_RECORD_BYTES:
        raise InvalidInputError(f"the file {TOO_LARGE}")
    stream.seek(0)
    return decode(stream.read().removeprefix(codecs.BOM_UTF8).rstrip(b"\x00"))


def file_beside(path: Path, name: str) -> Any:
    """The JSON of a file in the same folder, or None."""
    try:
        file = path.with_name(name)
        return decode(file.read_bytes()) if file.is_file() else None
    except (OSError, ValueError, BadJSONError):
        return None


def embedded_text(value: Any) -> Any:
    """Decodes JSON that is nested in a string. None if the value is no string, or no valid JSON."""
    try:
        return decode(value.encode()) if isinstance(value, str) else None
    except BadJSONError:
        return None


def leading(text: str) -> tuple[list[Any], str]:
    """The whole objects with which damaged text begins, and the text after them."""
    found, position = list[Any](), 0
    with suppress(ValueError, RecursionError):
        while gap := _NEXT_OBJECT.match(text, position):
            value, position = _LENIENT.raw_decode(text, gap.end())
            found.append(_mended(value))
    return found, text[position:]


def embedded(text: str, start: re.Pattern[str]) -> Iterator[Any]:
    """The whole objects that begin with `start` inside damaged text."""
    position, failures = 0, 0
    # A failed attempt may read to the end of the text, so their number is bounded.
    while failures < 100 and (match := start.search(text, position)):
        try:
            value, position = _LENIENT.raw_decode(text, match.start())
            yield _mended(value)
        except (ValueError, RecursionError):
            position, failures = match.end(), failures + 1


def elements(text: str, key: str, start: re.Pattern[str]) -> tuple[list[Any], str]:
    """The whole objects of the array under `key` in damaged text, and the text around the array.

    None stands where something was lost. After damage, the next object is found by its `start`.
    """
    opening = re.search(rf'"{key}"\s*:\s*\[', text)
    position = opening.end() if opening else 0
    around, found, failures = text[:position], list[Any](), 0
    while failures < 100:
        if adjacent := opening and _NEXT_ELEMENT.match(text, position):
            position = adjacent.end()
            if text[position] == "]":
                return found, around + text[position:]
        elif following := start.search(text, position):
            position = following.start()
            found.append(None)
        else:
            break
        try:
            value, position = _LENIENT.raw_decode(text, position)
            found.append(_mended(value))
        except (ValueError, RecursionError):
            following, failures = start.search(text, position + 1), failures + 1
            if not following:
                break
            position = following.start()
            found.append(None)
    return found, around


def _mended(value: Any) -> Any:
    return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
