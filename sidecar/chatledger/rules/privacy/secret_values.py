"""Tells a credential from what else may stand in its place: code, a variable or a placeholder."""

import re

_NO_VALUE = re.compile(
    r"""
      \$(?:[{(]|[A-Za-z_]+$|[A-Z_][A-Z0-9_]*\b|[a-z_]+[.:\[]|\d$)   # $KEY, ${KEY}, $(cat key)
    | [<\[{(`] | %(?:\w+%|\(|[sdv]$) | \#\{ | [@:][a-z_]+$          # <key>, {key}, %KEY%, :key
    | (?:~|\.{1,2})/ | /[a-z_.-]+(?:/|$) | /Users/ | [A-Z]:[\\/]    # a path
    | [a-z]+:// | --?[a-z-]+$                                       # a URL, a flag
    | \)[;.,\s)] | [+.%]\ ?\$?[A-Za-z_][\w.]*+\ ?[+.()\[]            # code between two strings
    | [\W_xX]*$                                                     # ***, xxxx
    | .*(?:\.\.\.|…|\*\*\*|\$[{(]|\{\{|\{\w+\}|\[masked)
    | (?i:(?:[a-z_-]*[_-])?(?:your[_ -]|x{3,}$|here$)|redacted$)
    """,
    re.VERBOSE,
)
_KEYWORDS = re.compile(
    r"(?i:true|false|null|none|nil|undefined|yes|no|on|off|str|string|bytes|int|bool|boolean|any"
    r"|enabled|disabled|text|number|required|optional|password|secret|token|value|new|await|self|this)\??"
)
_EXPRESSION = re.compile(
    r"""[!*&]*[A-Za-z_]\w*+(?:
        (?:(?:\??\.|->|::)[A-Za-z_]\w*+)*+(?:[(\[<].*|[)\]}]+:?)
      | (?:(?:\??\.|->|::)[A-Za-z_]\w{0,29}+)++!?
    ) | [A-Z]\w*(?:Private|Secret)Key(?:Types?)?\)?:?  # a type, such as Ed25519PrivateKey
    """,
    re.VERBOSE,
)
_IDENTIFIER = re.compile(
    r"[!*&]*[A-Za-z_-]+[.:?]?|(?i:(?=.*(?:pass|pw|secret|token|key|hash))[a-z_]++\d)"
)
_CONSTANT = re.compile(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+")
_WORDS = re.compile(
    r"(?:(?:[A-Z]?[a-z]++|[A-Z]++)\d{0,3}+(?:[_./:-]++|$)|\d{1,4}+(?:[_./:-]++|$))++"
)


def is_literal(value: str) -> bool:
    """Whether it is the value itself, and does not stand for one that is given elsewhere."""
    return not _NO_VALUE.match(value)


def is_password(value: str) -> bool:
    """A password may be any word, but a keyword, a constant's name or a label is none."""
    if len(value) < 3 or _KEYWORDS.fullmatch(value) or _CONSTANT.fullmatch(value):
        return False
    return is_literal(value) and not (" " in value and re.search("(?i)passw", value))


def is_expression(value: str) -> bool:
    return bool(_EXPRESSION.fullmatch(value))


def is_identifier(value: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(value))


def is_generated(value: str) -> bool:
    """Whether it looks like a key that a program made, and not like words."""
    if not re.fullmatch(r"[!-~]{12,}", value) or not is_literal(value) or _WORDS.fullmatch(value):
        return False
    # Random letters change case far more often than the words of an identifier do.
    changes = len(re.findall("[a-z][A-Z]", value))
    return changes * 5 > len(value) or len(re.findall(r"\d[A-Za-z]|[A-Za-z]\d", value)) > 1
