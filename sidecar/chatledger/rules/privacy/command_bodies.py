"""Cuts out of a shell command the text that may be a file's content, and keeps the rest.

That is a here-document, an inline script, and text that is sent into a file or down a pipe.
"""

import re
from functools import lru_cache
from itertools import groupby, pairwise

from chatledger.rules.privacy import shell_commands as shell

CUT = "…"

_HERE_DOCUMENT = re.compile(
    r"""(?<!<)(?P<start><<(?P<indented>[-~])?[ \t]*\\?(['"]?)(?P<word>[^\s'"<>;&|()]+)\3[^\n]*\n)
    (?s:.*?)(?P<end>\n?^(?(indented)[ \t]*)(?P=word)[ \t\r]*$|\Z)""",
    re.MULTILINE | re.VERBOSE,
)
_DELIMITER = re.compile(r"""(?:cat|tee)?<<[-~]?\\?(['"]?)[^\s'"<>;&|()]+\1""")
_HERE_STRING = re.compile(r"""(@(['"])\r?\n)(?s:.*?)(\n\2@|\Z)""")
_TOKEN = re.compile(
    r"""(?P<space>[ \t\r]++|\\\n)
    |(?P<comment>(?<![^\s;])\#[^\n]*)
    |(?P<operator>&&|\|\||[;\n]|\|&?)
    |(?P<redirect>[\d&]?>>?[&|]?|<<<)
    |(?P<word>(?:\$'(?:\\.|[^'\\])*+'?|'[^']*+'?|"(?:\\.|[^"\\])*+"?|\\.?|[^\s;|>'"\\&<]|&(?![&>])|<(?!<<))++)
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_WORD = re.compile(r"[^\s;|>&]+")
_PLAIN_FLAG = re.compile(r"-[A-Za-z]{1,3}(?:\.bak|''|\"\")?|--[a-z-]+|-[A-Z][a-z]+")
_PLAIN_PATH = re.compile(r"[\w./~*-]*[./][\w./*-]+")
_SHELLS = frozenset({"sh", "bash", "zsh", "cmd"})
_TAKE_CONTENT = frozenset(
    "ac add-content apply_patch applypatch ed ex new-item ni sc sd set-content vi vim".split()  # noqa: SIM905
)
_POWERSHELL_WRITER = re.compile(r"(?i)\b(?:(?:set|add)-content|out-file|(?:write|append)all)")
_DEEPEST = 3

_Token = tuple[str | None, str]


def without_bodies(command: str, depth: int = 0) -> str:
    """Cutting a second time changes nothing."""
    if _is_plain(command):
        return command
    command = _HERE_DOCUMENT.sub(
        lambda m: f"{m['start']}{CUT}\n{m['end'].strip()}".rstrip("\n"), command
    )
    command = _HERE_STRING.sub(rf"\1{CUT}\3", command)
    tokens: list[_Token] = [(found.lastgroup, found[0]) for found in _TOKEN.finditer(command)]
    outside_quotes = "".join(text for _, text in tokens if not _is_quoted(text))
    names = {_name(text) for kind, text in tokens if kind == "word"}
    writes = bool(
        re.search(r">|<\(|/dev/stdin", shell.HARMLESS_REDIRECT.sub("", outside_quotes))
        or names & shell.WRITERS
    )
    if _POWERSHELL_WRITER.search(command):  # Its text may stand anywhere in the pipeline.
        tokens = [
            (kind, CUT if kind == "word" and _is_quoted(text) else text) for kind, text in tokens
        ]
    runs = [list(run) for _, run in groupby(tokens, lambda token: token[0] == "operator")]
    following = ["".join(text for _, text in run) for run in runs[1:]]
    return "".join(
        _simple_command(run, writes, after.strip() in ("|", "|&"), depth)
        for run, after in zip(runs, [*following, ""], strict=False)
    )


def _is_plain(command: str) -> bool:
    """Whether it has no quote, no here-document and no program that takes text, and so no body."""
    if _is_quoted(command) or "<<" in command or "\\" in command:
        return False
    return not any(map(_takes_text, map(_name, _WORD.findall(command))))


@lru_cache(maxsize=4096)
def _name(word: str) -> str:
    return re.split(r"[/\\(<{`]", word.strip("'\""))[-1].lower().removesuffix(".exe")


@lru_cache(maxsize=4096)
def _takes_text(name: str) -> bool:
    listed = (shell.PRINTERS, shell.EDITORS, _TAKE_CONTENT, _SHELLS)
    return any(name in names for names in listed) or bool(shell.INTERPRETER.fullmatch(name))


def _is_quoted(text: str) -> bool:
    return "'" in text or '"' in text


def _simple_command(tokens: list[_Token], writes: bool, is_piped: bool, depth: int) -> str:
    """`writes` says that the whole command may write a file, perhaps through a variable or a group."""
    words, delimiters, before = {}, set(), ""
    for n, (kind, text) in enumerate(tokens):
        if kind == "word" and not before.endswith((">", ">&", ">|")):
            words[n] = text
            operator = before if before.endswith(("<<", "<<-", "<<~")) else ""
            if _DELIMITER.fullmatch(operator + text):
                delimiters.add(n)
        before = text if kind != "space" else before
    cut = _bodies(words, writes, is_piped)
    cut |= {
        min((m for m in words if m > n), default=-1) for n, t in enumerate(tokens) if t[1] == "<<<"
    }
    is_redirected = ">" in shell.HARMLESS_REDIRECT.sub(
        "", "".join(t for _, t in tokens if not _is_quoted(t))
    )
    pieces: list[str] = []
    for n, (_, text) in enumerate(tokens):
        is_quoted = n in words and _is_quoted(text) and not text.startswith("<<")
        # Text that stands alone, or that is given to a variable, is PowerShell's way to print it.
        is_bare = n == min(words, default=None) or bool(re.match(r"\$?\w+\+?=|[\[$]", text))
        if n in delimiters:
            pass  # Without it, a second cut would take the next commands for the here-document.
        elif n in cut or (is_quoted and (is_redirected or ((writes or is_piped) and is_bare))):
            if pieces[-2:] == [CUT, " "]:
                del pieces[-2:]
            text = CUT
        elif is_quoted and (
            quoted := re.fullmatch(r"""([^'"]*)(['"])(.*\s.*)\2""", text, re.DOTALL)
        ):
            # The text may be a command in its turn, as it is for ssh or docker.
            inner = without_bodies(quoted[3], depth + 1) if depth < _DEEPEST else CUT
            text = f"{quoted[1]}{quoted[2]}{inner}{quoted[2]}"
        pieces.append(text)
    return "".join(pieces)


def _bodies(words: dict[int, str], writes: bool, is_piped: bool) -> set[int]:
    """The places of the arguments that a program takes as text to write, or as a script to run."""
    for place, word in words.items():
        if not _takes_text(name := _name(word)):
            continue
        later = [n for n in words if n > place]
        if name in shell.PRINTERS and (writes or is_piped):
            return set(later)
        if name in _TAKE_CONTENT and (place == min(words) or "-" in name or "_" in name):
            return {n for n in later if not words[n].startswith("<<")}
        if name in shell.EDITORS and (writes or any(shell.IN_PLACE.match(words[n]) for n in later)):
            given = [n for n in later if not _PLAIN_FLAG.fullmatch(words[n])]
            names_a_file = len(given) > 1 and _PLAIN_PATH.fullmatch(words[given[-1]])
            return set(given[:-1] if names_a_file else given)
        if shell.INTERPRETER.fullmatch(name) or name in _SHELLS:
            flag = next((n for n in later if shell.INLINE_CODE.match(words[n].lower())), None)
            # After a module or a script, a flag such as -p is that program's own.
            before = [words[n] for n in later if n < (flag or 0)]
            are_options = all("-" in (a[0], b[0]) for a, b in pairwise([word, *before]))
            if flag is not None and are_options and "-m" not in before:
                script = {n for n in later if n > flag}
                is_alone = _PLAIN_FLAG.fullmatch(words[flag]) or words[flag] == "eval"
                return script if is_alone else {flag, *script}
    return set()
