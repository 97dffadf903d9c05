"""The base of every record, and the one way to make a record from untrusted data."""

import json
import re
import time
from contextlib import suppress
from functools import reduce
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import inspect

from chatledger.model.errors import InvalidInputError

T = TypeVar("T")

LAST_TIME = 253_402_214_400_000
"""The last day of the year 9999, past which dates cannot be shown."""

Time = Annotated[int, msgspec.Meta(ge=0, le=LAST_TIME, description="Milliseconds since 1970.")]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Name = Annotated[str, msgspec.Meta(min_length=1, max_length=1024)]
Key = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{16}$", max_length=16)]


class Record(
    msgspec.Struct,
    kw_only=True,
    frozen=True,
    rename="camel",
    omit_defaults=True,
    forbid_unknown_fields=True,
    gc=False,
):
    """Immutable, camelCase in JSON, and strict: a misspelt field is refused, not dropped."""


def now() -> int:
    return time.time_ns() // 1_000_000


def spaced_json(value: object) -> str:
    """JSON on one line, with a space after each comma and colon, as stored arguments have it."""
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def parse(data: object, kind: type[T]) -> T:
    """Check decoded JSON against a type. The error names the field and never quotes a value."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        quoting_a_value = r"^Invalid (enum )?value .*?( - at `[^`]*`)?$"
        message = re.sub(quoting_a_value, r"Invalid value\2", str(error))
        raise InvalidInputError(message[:300]) from None
    except RecursionError:
        raise InvalidInputError("The JSON is nested too deeply") from None


def schema_of(arguments: type[Record]) -> dict[str, Any]:
    """The JSON Schema of a tool's arguments, which hold no other record."""
    schema: dict[str, Any] = msgspec.json.schema(arguments)["$defs"][arguments.__name__]
    return schema


def stored(text: str, kind: type[T]) -> T:
    """Decodes a record that chatledger wrote, ignoring fields that a newer version added."""
    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.ValidationError:
        return msgspec.convert(_known(msgspec.json.decode(text), inspect.type_info(kind)), kind)


def _known(value: Any, kind: inspect.Type) -> Any:
    match kind, value:
        case inspect.StructType(fields=fields), dict():
            types = {field.encode_name: field.type for field in fields}
            return {name: _known(value[name], types[name]) for name in value if name in types}
        case inspect.CollectionType(item_type=item_type), list():
            return [_known(item, item_type) for item in value]
        case inspect.UnionType(types=options), _:
            return reduce(_known, options, value)
        case inspect.Metadata(type=inner), _:
            return _known(value, inner)
    return value


def checked(value: object, kind: Any) -> Any:
    """Like `parse`, for a caller's Python objects. A lone surrogate becomes U+FFFD, as in a file."""
    with suppress(Exception):  # On failure, the slower path below repairs or explains it.
        return msgspec.json.decode(msgspec.json.encode(value), type=kind)
    try:
        text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False)
    except (TypeError, ValueError, RecursionError, msgspec.MsgspecError):
        raise InvalidInputError("A value is of a type that JSON cannot hold") from None
    return parse(json.loads(re.sub("[\ud800-\udfff]", "\ufffd", text)), kind)


def made(kind: type[T], **fields: Any) -> T:
    """Builds and validates a record from a caller's keyword arguments."""
    try:
        record: T = checked(kind(**fields), kind)
    except TypeError as error:
        raise InvalidInputError(str(error)) from None
    return record
