"""Draws a conversation for a terminal. This is the only module that loads rich.

Stored text reaches rich only after its control codes are escaped, and never as rich's markup.
"""

from collections.abc import Iterable, Iterator

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, TableElement
from rich.padding import Padding
from rich.rule import Rule
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from chatledger.export import escape, outline, prose
from chatledger.export.stream import Exported

_LONGEST_HIGHLIGHTED = 20_000
_THEME = Theme({"markdown.code": "cyan"})
"""No background colours, so that light and dark terminals both work."""


def write(conversation: Exported, details: bool) -> Iterator[str]:
    """Yields a block at a time, so that the pager shows the start of a long chat at once."""
    console = Console(theme=_THEME, markup=False, emoji=False, highlight=False)
    for block in outline.blocks(conversation, details):
        with console.capture() as drawn:
            console.print(_block(block))
        yield "\n".join(line.rstrip(" ") for line in drawn.get().split("\n"))


def _block(block: outline.Block) -> RenderableType:
    match block:
        case outline.Heading(1, text):
            return _line(text, "bold")
        case outline.Heading(2, text):
            return Group("", Rule(_line(text, "bold"), align="left", style="dim"))
        case outline.Heading(_, text):
            return Group("", _line(text, "bold blue"))
        case outline.Note(markdown):
            return Group("", Markdown(markdown, style="italic"))
        case outline.Facts():
            return Group(*(_line(f"{name}: {value}", "dim") for name, value in block.known()))
        case outline.Prompt(text):
            return _text(text)
        case outline.Answer(markdown):
            return Group(_markdown(markdown), "")
        case outline.Steps(lines):
            return _bullets(_line(line, "red" if failed else "cyan") for line, failed in lines)
        case outline.Labelled(label, body):
            below = [_indented(_text(body, "dim"))] if body else []
            labelled = Group(_line(label, "italic"), *below)
            return _indented(labelled) if block.of_step else labelled
        case outline.Diff(_, text):
            return _code(text, "diff")
        case outline.SubAgent(blocks):
            return Padding.indent(Group(*map(_block, blocks)), 4)


def _line(text: str, style: str) -> Text:
    return Text(escape.one_line(text), style)


def _text(text: str, style: str = "") -> Text:
    return Text(escape.printable(text).strip("\n"), style)


def _indented(inner: RenderableType) -> RenderableType:
    return Padding.indent(inner, 2)


def _bullets(lines: Iterable[Text]) -> Table:
    table = Table.grid()
    table.add_column(width=2)
    table.add_column(overflow="fold")
    for line in lines:
        table.add_row("•", line)
    return table


def _code(code: str, language: str) -> RenderableType:
    text = _text(code)
    if len(code) <= _LONGEST_HIGHLIGHTED:
        text = Syntax("", language, theme="ansi_light", word_wrap=True).highlight(text.plain)
        text.rstrip()
    return _indented(text)


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield _code(self.text.plain, self.lexer_name)


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Text(self.text.plain, "bold underline")


class _Table(TableElement):
    """Wraps a cell that is too wide, where rich would cut it."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _Markdown(Markdown):
    elements = Markdown.elements | {
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
        "table_open": _Table,
    }


def _markdown(text: str) -> RenderableType:
    """A link is followed by its target as plain text, and is never a terminal hyperlink."""
    tokens = prose.tokens(text)
    if tokens is None:
        return _text(text)
    for token in (child for block in tokens for child in block.children or ()):
        if token.type == "link_open":
            token.attrs.setdefault("href", token.attrs.get("title", ""))
    markdown = _Markdown("", hyperlinks=False)
    markdown.parsed = tokens
    return markdown
