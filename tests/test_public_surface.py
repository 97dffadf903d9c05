"""A program written against a release keeps working.

public_surface.txt holds one promise a line, and none may go. To add the new ones, run
`python -m tests.test_public_surface`.
"""

import inspect
import json
import re
from contextlib import closing
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

import apsw
import click
import msgspec

import chatledger
import chatledger.llamaindex
from chatledger.ledger.history import tools as history
from chatledger.mcp.tools import TOOLS
from chatledger.model.record import schema_of
from tests.cli.outputs import OUTPUTS
from tests.commands import COMMANDS
from tests.mcp.results import results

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


def keys(name, node, definitions, around=()):
    """Each key of an output has one line with all its types, so that one more type changes it."""
    options = [node, *node.get("anyOf", ())]
    references = [option["$ref"].rpartition("/")[2] for option in options if "$ref" in option]
    options += [definitions[reference] for reference in references]
    values = [value for option in options for value in option.get("enum", ())]
    kinds = {option["type"] for option in options if "type" in option} | set(map(json_type, values))
    yield f"{name}: {' | '.join(sorted(kinds)) or 'any'}"
    yield from (f"{name} may be {json.dumps(value)}" for value in values)
    if set(references) & set(around):  # A record that holds its own kind.
        return
    for option in options:
        inner = {f"{name}.{key}": field for key, field in option.get("properties", {}).items()}
        inner |= {f"{name}[{at}]": item for at, item in enumerate(option.get("prefixItems", ()))}
        inner |= {f"{name}[]": option.get("items"), f"{name}.*": option.get("additionalProperties")}
        for path, field in inner.items():
            if isinstance(field, dict):
                yield from keys(path, field, definitions, (*around, *references))
        yield from (f"{name}.{key} is always there" for key in option.get("required", ()))


def json_type(value):
    names = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}
    return names.get(type(value), "number")


def output():
    for name, kind in OUTPUTS.items():
        whole = msgspec.json.schema(kind)
        yield from keys(f"{name} --json $", whole, whole.get("$defs", {}))


def values(name, value):
    yield f"{name}: {json_type(value)}"
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from values(f"{name}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from values(f"{name}[]", inner)


def result():
    for tool, given in results():
        yield from values(f"{tool} $", given)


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


@cache
def surface():
    parts = (python, cli, output, lsp, mcp, result, editor, sql)
    return {f"{part.__name__} {line}" for part in parts for line in part()}


def promised():
    return set(SNAPSHOT.read_text("utf-8").splitlines())


def test_nothing_public_is_removed_or_changed():
    assert sorted(promised() - surface()) == []


def test_all_that_is_public_is_pinned():
    assert sorted(surface() - promised()) == [], "Run: python -m tests.test_public_surface"


def test_every_command_with_json_has_a_pinned_output():
    with_json = {
        name.removeprefix("chatledger ")
        for name, command in COMMANDS.items()
        if any("--json" in option.opts for option in command.params)
    }
    assert with_json == set(OUTPUTS), "Add its type to tests/cli/outputs.py"


def held_in(annotation, found):
    """Adds our classes that a value of this type can hold."""
    for inner in get_args(annotation):
        held_in(inner, found)
    is_ours = inspect.isclass(annotation) and annotation.__module__.startswith("chatledger")
    if is_ours and annotation not in found:
        found.add(annotation)
        for field in get_type_hints(annotation).values():
            held_in(field, found)


def test_what_a_public_method_returns_can_be_named():
    public = {getattr(m, name) for m in (chatledger, chatledger.llamaindex) for name in m.__all__}
    returned = set()
    for owner in public:
        for name, function in [("", owner), *inspect.getmembers(owner)]:
            is_ours = inspect.isfunction(function) and function.__module__.startswith("chatledger")
            if is_ours and not name.startswith("_"):
                held_in(inspect.signature(function, eval_str=True).return_annotation, returned)
    assert chatledger.Summary in returned
    assert sorted(f"{kind.__module__}.{kind.__name__}" for kind in returned - public) == []


if __name__ == "__main__":
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(promised() | surface())), "utf-8")
