"""The HTML export: one page that holds no script and requests nothing.

All stored text is escaped. The page's content security policy is a second guard.
"""

import hashlib
import html
from base64 import b64encode
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from chatledger.export import escape, outline, prose
from chatledger.export.stream import Exported

_HEAD = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta http-equiv="X-DNS-Prefetch-Control" content="off">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
</head>
<body>
<main>
"""
_POLICY = "default-src 'none'; style-src 'sha256-{}'; base-uri 'none'; form-action 'none'"
_OF_STEP = ' class="of-step"'
_DIFF_LINES = {"+": "ins", "-": "del"}


def write(conversations: Iterable[Exported], details: bool = False) -> Iterator[str]:
    rest = iter(conversations)
    first = list(islice(rest, 2))
    style = Path(__file__).with_name("page.css").read_text("utf-8")
    yield _HEAD.format(
        policy=_POLICY.format(b64encode(hashlib.sha256(style.encode()).digest()).decode()),
        title=_line(first[0].summary.title) if len(first) == 1 else "Conversations",
        style=style,
    )
    if not first:
        yield "<h1>No conversations</h1>\n"
    for conversation in chain(first, rest):
        yield "<article>\n"
        yield from map(_block, outline.blocks(conversation, details))
        yield "</article>\n"
    yield "</main>\n</body>\n</html>\n"


def _block(block: outline.Block) -> str:
    match block:
        case outline.Heading(level, text):
            return f"<h{level}>{_line(text)}</h{level}>\n"
        case outline.Note(markdown):
            return f'<div class="note">{_markdown(markdown)}</div>\n'
        case outline.Facts():
            facts = (
                f"<div><dt>{_line(k)}</dt> <dd>{_line(v)}</dd></div>" for k, v in block.known()
            )
            return f"<dl>{''.join(facts)}</dl>\n" if block.known() else ""
        case outline.Prompt(text):
            return f'<div class="prompt" dir="auto">{_text(text)}</div>\n' if text.strip() else ""
        case outline.Answer(markdown):
            return f'<div class="answer" dir="auto">{_markdown(markdown)}</div>\n'
        case outline.Steps(lines):
            return f'<ul class="steps">\n{"".join(_step(*line) for line in lines)}</ul>\n'
        case outline.Labelled(label, body):
            if body is None:
                return f'<p class="label">{_line(label)}</p>\n'
            attributes = _OF_STEP if block.of_step else " open" * (label == "Error")
            return _fold(label, f"<pre>{_text(body)}</pre>", attributes)
        case outline.Diff(file, text):
            return _fold(f"Changes to {file}", f"<pre>{_diff(text)}</pre>")
        case outline.SubAgent(blocks):
            steps = "".join(map(_block, blocks))
            return _fold("The sub-agent's steps", f'<div class="sub-agent">{steps}</div>')


def _line(text: str) -> str:
    return html.escape(escape.one_line(text))


def _text(text: str) -> str:
    return html.escape(escape.printable(text).strip("\n"))


def _step(line: str, failed: bool) -> str:
    return ('<li class="failed">' if failed else "<li>") + f"{_line(line)}</li>\n"


def _fold(label: str, body: str, attributes: str = _OF_STEP) -> str:
    return f"<details{attributes}><summary>{_line(label)}</summary>{body}</details>\n"


def _diff(text: str) -> str:
    return "\n".join(
        f"<{tag}>{line}</{tag}>" if (tag := _DIFF_LINES.get(line[:1])) else line
        for line in _text(text).split("\n")
    )


def _markdown(text: str) -> str:
    tokens = prose.tokens(text)
    if tokens is None:
        return f"<pre>{_text(text)}</pre>"
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = "h4"  # An answer's headings stay below the page's own.
        elif token.type == "table_open":
            token.attrs["tabindex"] = 0  # A wide table scrolls, also by keyboard.
        elif token.type == "fence":
            token.info = ""
        elif style := token.attrs.pop("style", None):  # The policy forbids style attributes.
            token.attrs["class"] = str(style).removeprefix("text-align:")
    parser = prose.parser()
    return str(parser.renderer.render(tokens, parser.options, {}))
