"""The Markdown export, for people to read. The JSON export is the one that `import` reads back."""

from collections.abc import Iterable, Iterator

from chatledger.export import escape, outline
from chatledger.export.stream import Exported


def write(conversations: Iterable[Exported], details: bool = False) -> Iterator[str]:
    for index, conversation in enumerate(conversations):
        paragraphs = _paragraphs(outline.blocks(conversation, details))
        yield ("\n---\n\n" if index else "") + f"{next(paragraphs)}\n"
        yield from (f"\n{paragraph}\n" for paragraph in paragraphs)


def _paragraphs(blocks: Iterable[outline.Block]) -> Iterator[str]:
    return filter(None, map(_block, blocks))


def _block(block: outline.Block) -> str:
    match block:
        case outline.Heading(level, text):
            return f"{'#' * level} {escape.inline(text)}"
        case outline.Note(markdown):
            return f"*{markdown}*"
        case outline.Facts():
            return _items(f"{name}: {value}" for name, value in block.known())
        case outline.Prompt(text):
            return escape.markdown(text)
        case outline.Answer(markdown):
            # An indented answer would otherwise continue a list that the block before it left open.
            text = escape.markdown(markdown)
            return f"**Continued**\n\n{text}" if text.startswith((" ", "\t")) else text
        case outline.Steps(lines):
            return _items(line for line, _ in lines)
        case outline.Labelled(label, body, language):
            below = f"\n\n{escape.fenced(body, language)}" if body else ""
            return f"**{escape.inline(label)}**{below}"
        case outline.Diff(_, text):
            return escape.fenced(text, "diff")
        case outline.SubAgent(blocks):
            quoted = "\n\n".join(_paragraphs(blocks)).split("\n")
            return "\n".join(f"> {line}".rstrip() for line in quoted)


def _items(lines: Iterable[str]) -> str:
    return "\n".join(f"- {escape.inline(line)}" for line in lines)
