"""Reads the lines that a blame asks about, from a file, an editor's buffer or a commit."""

import codecs
import os
from pathlib import Path

from chatledger.model.answers.blame import Blame
from chatledger.model.errors import InvalidInputError, NotFoundError
from chatledger.rules.answers import blame
from chatledger.rules.answers.blame import Code
from chatledger.sources.answers import git

_MOST_BYTES = 32 * 2**20


def read(wanted: Blame, use_git: bool = True) -> list[Code]:
    """A repository's settings can make git run programs, so an untrusted folder passes no `use_git`."""
    folder = Path(wanted.folder or "").absolute()
    if wanted.file and not wanted.commit:
        return [_of_file(folder / wanted.file, wanted, use_git)]
    if wanted.file or not wanted.commit:
        raise InvalidInputError("Give either a file or a commit")
    if wanted.text is not None or wanted.first_line or wanted.last_line or wanted.all:
        raise InvalidInputError("`text`, `all` and line numbers go with a file, and not a commit")
    if not use_git:
        raise InvalidInputError("A commit cannot be read in an untrusted workspace")
    return list(map(_of_addition, git.additions(folder, wanted.commit)))


def _of_addition(added: git.Addition) -> Code:
    path, (old_name, *dates) = str(added.path), added.origin
    lines = (
        blame.line(number, _decoded(text), (path, old_name), *dates)
        for number, text in enumerate(added.lines, 1)
    )
    return Code(path, list(filter(None, lines)), range(1, len(added.lines) + 1))


def _of_file(file: Path, wanted: Blame, use_git: bool) -> Code:
    if "\0" in str(file):
        raise InvalidInputError("A path cannot hold a NUL character")
    content = _content(file, wanted.all) if wanted.text is None else wanted.text.encode()
    texts = content.removesuffix(b"\n").split(b"\n") if content else []
    # An editor shows one more line, which is empty, after the last line break.
    shown = len(texts) if wanted.text is None else content.count(b"\n") + 1
    asked = _asked(wanted, shown) or range(1, len(texts) + 1)
    real = Path(os.path.realpath(file))
    origins = git.origins(real, content) if use_git else {}
    lines = []
    for number, text in enumerate(texts, 1):
        old_name, *dates = origins.get(number) or (real.name, None, None)
        lines.append(blame.line(number, _decoded(text), (file.name, real.name, old_name), *dates))
    return Code(os.path.normpath(file), list(filter(None, lines)), asked)


def _asked(wanted: Blame, lines: int) -> range | None:
    if not (wanted.first_line or wanted.last_line):
        return None
    first = wanted.first_line or 1
    last = wanted.last_line or first
    if last < first:
        raise InvalidInputError("The last line of the range comes before its first")
    if first > lines:
        raise InvalidInputError(f"There is no line {first:,}: the file has {lines:,}")
    return range(first, min(last, lines) + 1)


def _content(file: Path, may_be_no_text: bool) -> bytes:
    """UTF-16 becomes UTF-8, so that lines can be split as bytes."""
    try:
        if may_be_no_text and not file.exists():
            return b""
        if not file.is_file():
            fault = "is not a file" if file.exists() else "does not exist"
            raise NotFoundError(f"{file} {fault}")
        with file.open("rb") as stream:
            content = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InvalidInputError(f"Cannot read {file}: {error.strerror}") from None
    is_whole = len(content) <= _MOST_BYTES
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16", errors="replace").encode()
    if is_whole and b"\0" not in content[:8000]:
        return content
    if may_be_no_text:
        return b""
    raise InvalidInputError(f"{file} is {'binary' if is_whole else 'larger than 32 MB'}")


def _decoded(line: bytes) -> str:
    """Line by line, since an agent writes UTF-8 even into a file that has another encoding."""
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("cp1252", errors="replace")
