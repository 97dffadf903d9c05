"""The JSON export: a `model.document.Document`, written a turn at a time."""

import re
from collections.abc import Iterable, Iterator

import msgspec

from chatledger.export.stream import Exported
from chatledger.model.document import FORMAT_VERSION, ExportedTurn

_TERMINAL_CODES = re.compile("[\x7f-\x9f]")


def dumps(value: object, indent: int = 0) -> str:
    """JSON that is also safe to print: the control codes that JSON allows raw are escaped too."""
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    text = _TERMINAL_CODES.sub(lambda code: f"\\u{ord(code[0]):04x}", text)
    return text.replace("\n", "\n" + " " * indent)


def write(conversations: Iterable[Exported]) -> Iterator[str]:
    yield f'{{\n  "format": "chatledger",\n  "version": {FORMAT_VERSION},\n  "conversations": ['
    for index, (summary, named, gaps, turns, _) in enumerate(conversations):
        yield ",\n" if index else "\n"
        yield f'    {{\n      "summary": {dumps(summary, 6)},\n'
        yield f'      "named": {dumps(named)},\n'
        yield f'      "gaps": {dumps(gaps, 6)},\n' if gaps else ""
        yield '      "turns": ['
        for place, turn in enumerate(turns):
            exported = ExportedTurn(**msgspec.structs.asdict(turn))
            yield f"{',' if place else ''}\n        {dumps(exported, 8)}"
        yield "\n      ]\n    }"
    yield "\n  ]\n}\n"
