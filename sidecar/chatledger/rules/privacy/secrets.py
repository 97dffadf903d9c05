"""Masks well-known key and token shapes. A password in a sentence has no shape, and stays."""

import re
from typing import NamedTuple

from ahocorasick_rs import BytesAhoCorasick, MatchKind


class _Shape(NamedTuple):
    name: str
    hints: tuple[str, ...]
    """One pass finds those of every shape, which is far cheaper than running the patterns."""
    pattern: str
    """Its one group is the secret."""


# A token starts a word, also after an escape such as \n or %3D, or a terminal's colour code.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2})|(?<=[\[;0-9]m))"
_KEY_LINE = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"

_SHAPES = (
    _Shape(
        "private-key",
        ("PRIVATE KEY",),
        # Without an end line, as in an answer that was cut off, take what looks like its body.
        rf"(-----BEGIN {_KEY_LINE}(?:(?:[^-]|-(?!----))*+-----END {_KEY_LINE}"
        r"|(?:(?:\s|\\[nr])*+[A-Za-z0-9+/=]{16,}+)*+))",
    ),
    _Shape(
        "github-token",
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        _START + r"(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{22,})",
    ),
    _Shape("gitlab-token", ("glpat-",), _START + r"(glpat-[\w-]{20,})"),
    _Shape(
        "api-key",
        ("sk-",),
        _START + r"(sk-(?:(?:proj|ant|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{20,}[\w-]*))",
    ),
    _Shape("aws-access-key", ("AKIA", "ASIA"), _START + r"(A[KS]IA[A-Z0-9]{16})(?![A-Z0-9])"),
    _Shape(
        "aws-secret-key",
        ("ecret_access_key", "ECRET_ACCESS_KEY", "ecretAccessKey"),
        r"(?i:secret_?access_?key)[\\\"' ]{0,4}[:=][\\\"' ]{0,4}([A-Za-z0-9/+]{40})",
    ),
    _Shape("azure-key", ("AccountKey=",), r"AccountKey=([A-Za-z0-9/+]{40,}=*)"),
    _Shape("google-key", ("AIza", "ya29."), _START + r"(AIza[\w-]{35}|ya29\.[\w-]{30,})"),
    _Shape("slack-token", ("xox", "xapp-"), _START + r"((?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,})"),
    _Shape("slack-webhook", ("hooks.slack.",), r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})"),
    _Shape(
        "stripe-key", ("k_live_", "k_test_"), _START + r"([sr]k_(?:live|test)_[A-Za-z0-9]{16,})"
    ),
    _Shape("npm-token", ("npm_",), _START + r"(npm_[A-Za-z0-9]{36,})"),
    _Shape("pypi-token", ("pypi-AgE",), r"(pypi-AgE[\w-]{40,})"),
    _Shape("hugging-face-token", ("hf_",), _START + r"(hf_[A-Za-z0-9]{30,})"),
    _Shape("jwt", (".eyJ",), _START + r"(eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,}+\.[\w-]{8,})"),
    _Shape(
        "bearer-token",
        ("earer ", "EARER "),
        r"(?i:bearer) ((?=[\w.~+/-]{0,200}\d)[\w.~+/-]{20,}=*)",
    ),
    _Shape("password", ("://",), r"://[^\s/:@\"\\]{0,200}:((?![\[$<{])[^\s/\"\\]{1,200})@"),
)
_BY_HINT = [shape for shape in _SHAPES for _ in shape.hints]
_HINTS = [hint.encode() for shape in _SHAPES for hint in shape.hints]
_EVERY_HINT = BytesAhoCorasick(_HINTS)
_ANY_HINT = BytesAhoCorasick(_HINTS, MatchKind.LeftmostFirst)
"""Several times as fast, but of two hints that overlap it finds only one."""


def suspected_in(data: bytes) -> bool:
    """Whether the data may hold a secret, as plain text or inside JSON."""
    return bool(_ANY_HINT.find_matches_as_indexes(data))


def mask(text: str) -> str:
    if not suspected_in(data := text.encode(errors="replace")):
        return text
    hints = _EVERY_HINT.find_matches_as_indexes(data, overlapping=True)
    for shape in sorted({_BY_HINT[hint] for hint, _, _ in hints}, key=_SHAPES.index):
        pieces, end = [], 0
        for match in re.finditer(shape.pattern, text, re.ASCII):
            pieces += [text[end : match.start(1)], f"[masked {shape.name}]"]
            end = match.end(1)
        text = "".join([*pieces, text[end:]])
    return text
