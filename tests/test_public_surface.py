"""A program written against a release keeps working.

public_surface.txt holds one promise a line, and none may go. To add the new ones, run
`python -m tests.test_public_surface`.
"""

import inspect
import json
import re
from contextlib import closing
from pathlib import Path
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

import apsw
import click
import msgspec

import chatledger
import chatledger.llamaindex
from chatledger.ledger.history import tools as history
from chatledger.mcp.tools import TOOLS
from chatledger.model.record import schema_of
from tests.commands import COMMANDS

ROOT = Path(__file__).parents[1]
SNAPSHOT = Path(__file__).with_name("public_surface.txt")


def read(path):
    return (ROOT / path).read_text("utf-8")


def type_name(annotation):
    """With no module, since those are private."""
    if get_origin(annotation) is Annotated:
        return type_name(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):  # Each Python prints these in its own way.
        return " | ".join(map(type_name, get_args(annotation)))
    name = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return re.sub(r"\b(?:[a-z_]\w*\.)+(?=\w)", "", name)


def accepted(annotation):
    """A parameter that gains a choice at its end still takes what it took before."""
    if get_origin(annotation) is not Literal:
        return [annotation]
    choices = get_args(annotation)
    return [Literal[choices[:count]] for count in range(2, len(choices))] + [annotation]


def function(name, value):
    signature = inspect.signature(value)
    parameters = [p for p in signature.parameters.values() if p.name not in ("self", "cls")]
    needed = [p.name for p in parameters if p.default is p.empty and "VAR" not in p.kind.name]
    kind = "async " * inspect.iscoroutinefunction(value)
    yield f"{name} {kind}needs({', '.join(needed)}) -> {type_name(signature.return_annotation)}"
    for position, p in enumerate(parameters):
        place = f"#{position}" if p.kind.name.startswith("POSITIONAL") else p.kind.name.lower()
        default = "" if p.default is p.empty else f" = {p.default!r}"
        for kind in accepted(p.annotation):
            yield f"{name}({place} {p.name}: {type_name(kind)}{default})"


def members(name, kind):
    yield f"{name} class"
    if issubclass(kind, msgspec.Struct):
        for field in msgspec.structs.fields(kind):
            yield f"{name}.{field.name}: {type_name(field.type)}{' required' * field.required}"
    for base in kind.__mro__:
        if not base.__module__.startswith("chatledger"):
            yield f"{name} is {base.__name__}"
            break
    for owner in (base for base in kind.__mro__ if base.__module__.startswith("chatledger")):
        for key in vars(owner):
            if not key.startswith("_") or re.fullmatch("__(init|a?enter|a?exit)__", key):
                if inspect.isroutine(value := getattr(kind, key)):
                    if value.__module__.startswith("chatledger"):
                        yield from function(f"{name}.{key}", value)
                elif isinstance(value, property):
                    yield f"{name}.{key} property"


def python():
    yield from members(
        "the result of append", inspect.signature(chatledger.Ledger.append).return_annotation
    )
    for module in (chatledger, chatledger.llamaindex):
        for name in module.__all__:
            value = getattr(module, name)
            yield from (members if inspect.isclass(value) else function)(
                f"{module.__name__}.{name}", value
            )


def cli():
    for name, command in COMMANDS.items():
        needed = [p.name for p in command.params if p.required]
        yield f"{name} needs({', '.join(needed)})"
        for position, p in enumerate(p for p in command.params if isinstance(p, click.Argument)):
            yield f"{name} #{position} {p.type.name}{'...' * (p.nargs < 0)}"
        for p in (p for p in command.params if isinstance(p, click.Option)):
            default = f" = {p.default}" if type(p.default) in (str, int) else ""
            for flag in (*p.opts, *p.secondary_opts):
                yield f"{name} {flag} {p.type.name}{default}"
            yield from (f"{name} {p.opts[0]} {choice}" for choice in getattr(p.type, "choices", ()))


def schema(name, node):
    """Each choice and field has its own line, so that one more changes no other."""
    for option in node.get("anyOf", ()):
        yield from schema(name, option)
    yield from (f"{name} may be {json.dumps(value)}" for value in node.get("enum", ()))
    for key in ("type", "$ref", "default"):
        if key in node:
            yield f"{name} {key} {json.dumps(node[key])}"
    if "items" in node:
        yield from schema(f"{name}[]", node["items"])
    if "required" in node:
        yield f"{name} needs({', '.join(sorted(node['required']))})"
    for key, field in node.get("properties", {}).items():
        yield from schema(f"{name}.{key}", field)


def lsp():
    """test_generated.py keeps the schemas equal to the code."""
    protocol = json.loads(read("schemas/protocol.schema.json"))
    for method, parts in protocol["x-methods"].items():
        for part, node in parts.items():
            yield from schema(f"{method} {part}", node)
    for name, node in protocol["$defs"].items():
        yield from schema(name, node)


def mcp():
    for name, tool in (TOOLS | history.TOOLS).items():
        yield from schema(name, schema_of(tool.arguments))


def editor():
    contributes = json.loads(read("extension/package.json"))["contributes"]
    for name, node in contributes["configuration"]["properties"].items():
        yield from schema(f"setting {name}", node)
    yield from (f"command {entry['command']}" for entry in contributes["commands"])
    api = re.search(r"interface ChatLedgerApi \{(.*?)\n\}", read("extension/src/api.ts"), re.DOTALL)
    yield from (f"api {name}" for name in re.findall(r"^  (\w+)", api[1], re.MULTILINE))


def sql():
    with closing(apsw.Connection(":memory:")) as db:
        db.execute(read("schemas/ledger.sql")).fetchall()
        query = """SELECT v.name || '.' || c.name FROM sqlite_schema v, pragma_table_info(v.name) c
                   WHERE v.type = 'view'"""
        columns = [column for (column,) in db.execute(query)]
    manual = read("docs/schema.md").partition("## Views")[2].partition("\n## ")[0]
    yield from (column for column in columns if f"`{column.partition('.')[0]}`" in manual)


def surface():
    parts = (python, cli, lsp, mcp, editor, sql)
    return {f"{part.__name__} {line}" for part in parts for line in part()}


def promised():
    return set(SNAPSHOT.read_text("utf-8").splitlines())


def test_nothing_public_is_removed_or_changed():
    assert sorted(promised() - surface()) == []


def test_all_that_is_public_is_pinned():
    assert sorted(surface() - promised()) == [], "Run: python -m tests.test_public_surface"


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(promised() | surface())), "utf-8")
