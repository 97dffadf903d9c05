"""The secrets that are told by what stands before them: a name, a header, a flag or a URL.

The text may be JSON, even JSON inside JSON. So a quote or a tab may follow any number of
backslashes, and a secret never takes in a double quote or half of an escape.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from chatledger.rules.privacy import secret_values as values


class Context(NamedTuple):
    name: str
    hints: tuple[str, ...]
    """In lower case. The pattern is tried only where one of them starts."""
    pattern: str
    """Its group `secret` is masked, if `accepts` agrees. Case is ignored."""
    accepts: Callable[[re.Match[str]], bool]
    example: str
    twin: str
    """Looks like the example, but holds no secret."""


_BODY = "q7Rw2Zk9" * 3

_SPACE = r"(?:[ \t]|\\++t)"
_QUOTE = r"""(?:\\*+["'])"""
_NON_ASCII = r"\\++u[0-9a-f]{4}"
_QUOTED = (
    # After the quote that ends a JSON string comes white space or one of ,:]}
    r"""(?![\s,:\]}])(?:(?!(?P=quote))[^"\\\n]|\\++[^"'nr\n])++(?=\\*+(?P=quote)|\Z)"""
)
_BARE = (
    # An ampersand ends it only before another parameter or command.
    rf"""(?![=>:])(?:[^\s"'`\\;,&]|&(?![\w.-]{{1,40}}=|[&\s]|amp;)|{_NON_ASCII})++"""
)
_VALUE = rf"""(?:\\*+(?P<quote>["']))?+(?P<secret>(?(quote){_QUOTED}|{_BARE}))"""
_ASSIGNED = (
    rf"(?P<quoted_name>{_QUOTE}\]?)?+(?:: (?:str|string)(?= =))?"
    rf"(?P<operator>{_SPACE}*+(?::=|=>|[:=]){_SPACE}*+)"
    # A number after a quoted name is JSON, which a mask would break.
    rf"(?(quoted_name)(?={_QUOTE})){_VALUE}"
)
_LINE_END = re.compile(r"[\r\n]|\\+[rn]|\\*\"|$")
_LINE_START = re.compile(r"(?:^|\n|\\n)[ \t-]*+[\w.-]*+\Z")

_PASSWORDS = ("password", "passwd", "passphrase", "_pass", "pwd")
_CREDENTIALS = (
    "secret",
    "secret_key_base",
    *(
        f"{kind}{joint}key"
        for kind in ("api", "secret", "access", "private", "signing", "encryption", "master")
        for joint in ("", "_", "-")
    ),
)
_MAYBE_CREDENTIALS = ("token", "_key", "-key", "_auth")


def _before_operator(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name + after for name in names for after in "=: \t\"'\\")


def _assignment(names: tuple[str, ...]) -> str:
    return f"(?P<name>{'|'.join(names)}){_ASSIGNED}"


def _option(command: str, flag: str) -> str:
    """A pattern that matches from `command` through its first `flag`.

    It stops at a pipe, a line's end or the next use of `command`, so matching takes linear time.
    """
    rest = rf"""(?:(?!{command})(?:\\++(?:\r?\n|(?<=\\\\\\)n)|\\++[^n\n]|[^\n|\\]))"""
    return rf"{command}(?>{rest}*?(?<= )(?-i:{flag}))"


def _text_before(match: re.Match[str]) -> str:
    return match.string[max(0, match.start() - 60) : match.start()]


def _is_setting(match: re.Match[str]) -> bool:
    """Whether a word without quotes is text here, as in a shell, a URL or YAML, and no variable."""
    if match["operator"] == "=":
        in_list = re.search(r"(?:[;?&.]|--)[\w-]*+\Z", before := _text_before(match))
        is_attribute = re.search(r"(?:self|this)\.\w*\Z", before)
        ends = match.string[match.end() : match.end() + 1]
        return ends != "," and (match["name"].isupper() or bool(in_list and not is_attribute))
    return bool(
        match["operator"] == ": "
        and re.fullmatch("[a-z-]{6,}", match["secret"])
        and _LINE_END.match(match.string, match.end())
        and _LINE_START.search(_text_before(match))
    )


def _assigns_password(match: re.Match[str]) -> bool:
    value = match["secret"]
    if not values.is_password(value):
        return False
    if match["quote"]:
        return True
    # After `PASSWORD= `, which is empty, comes the next word of the command.
    if values.is_expression(value) or match["operator"] == "= ":
        return False
    return _is_setting(match) or (len(value) > 5 and not values.is_identifier(value))


def _assigns_credential(match: re.Match[str]) -> bool:
    value = match["secret"]
    return _assigns_generated(match) or (len(value) > 5 and _assigns_password(match))


def _assigns_generated(match: re.Match[str]) -> bool:
    value = match["secret"]
    is_code = not match["quote"] and values.is_expression(value)
    return not is_code and values.is_generated(value)


def _assigns_token(match: re.Match[str]) -> bool:
    """Parsers and dictionaries have tokens and keys too, so the name alone is not enough."""
    before = _text_before(match).lower()
    if match["name"].lower() == "token":
        if re.search(r"(?:access|auth|api|refresh|session|bot|private)[_-]?\Z", before):
            return _assigns_credential(match)
        if match["name"].isupper() and match["operator"] == "=":
            return _assigns_credential(match)
        return _assigns_generated(match)
    is_variable_or_header = match["name"].isupper() or match["name"].lower() != "_key"
    is_public = re.search(r"(?:public|publishable|cache|idempotency|websocket)\Z", before)
    return is_variable_or_header and not is_public and _assigns_generated(match)


def _literal(match: re.Match[str]) -> bool:
    return values.is_literal(match["secret"])


def _password(match: re.Match[str]) -> bool:
    return values.is_password(match["secret"])


def _not_a_word(match: re.Match[str]) -> bool:
    """For a place that prose can have too, as in "pass --password before the host"."""
    value = match["secret"]
    is_word = not match["quote"] and (values.is_identifier(value) or values.is_expression(value))
    return values.is_generated(value) or (values.is_password(value) and not is_word)


def _not_prose(match: re.Match[str]) -> bool:
    value = match["secret"]
    return values.is_literal(value) and not re.fullmatch(r"[A-Z]?[a-z_.-]+|[A-Z_]+", value)


_FLAGS = ("-password", "-passphrase", "-token", "-secret", "-api-key", "-apikey")
_AWS_NAMES = ("aws_secret_access_key", "aws_session_token")
_BREAK = r"(?:\s|\\++[nr])"

CONTEXTS = (
    Context(
        "private-key",
        # The shape of a key that was cut off ends at its first header, and leaves the body.
        ("[masked private-key]",),
        rf"\[masked private-key\](?P<secret>(?:{_BREAK}*+"
        r"""(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\"\[]*+)++"""
        rf"(?:{_BREAK}*+[a-z0-9+/=]{{16,}}+)++)",
        lambda _: True,
        example="-----BEGIN RSA " + "PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n"
        f"DEK-Info: AES-128-CBC,0F1E2D3C\n\n{_BODY}\n{_BODY}",
        twin="[masked private-key]\nComment: the key of the build server",
    ),
    Context(
        "secret",
        # These shapes have a fixed length, so another key can follow with nothing between.
        ("[masked google-key]", "[masked aws-access-key]"),
        r"\[masked [a-z-]++\](?P<secret>[\w-]{20,}+)",
        _literal,
        example=f"AIza{_BODY}{_BODY[:11]}" * 9,
        twin="[masked google-key]-staging",
    ),
    Context(
        "password",
        ("://",),
        # The user may be an email address. Digits and a slash after the colon are a port.
        r"""://(?!git@)[^\s/:"\\\[]{0,200}+:(?!\d*+/|\d++[?\#,)'])"""
        r"""(?P<secret>(?:(?!://)[^\s"\\]){1,200}?)@(?=[\w.-]++(?!@)|\[)""",
        _literal,
        example=f"https://me@corp.example:ab/{_BODY}@proxy:8080",
        twin="http://localhost:5173/node_modules/@vite/client",
    ),
    Context(
        "password",
        _before_operator(_PASSWORDS),
        _assignment(_PASSWORDS),
        _assigns_password,
        example=f"DB_PASSWORD={_BODY}",
        twin="password = form.password",
    ),
    Context(
        "secret",
        _before_operator(_CREDENTIALS),
        _assignment(_CREDENTIALS),
        _assigns_credential,
        example=f"export API_KEY={_BODY}",
        twin="export API_KEY=$KEY",
    ),
    Context(
        "secret",
        _before_operator(_MAYBE_CREDENTIALS),
        _assignment(_MAYBE_CREDENTIALS),
        _assigns_token,
        example=f"AWS_SESSION_TOKEN={_BODY}",
        twin='token = "identifier"',
    ),
    Context(
        "secret",
        _AWS_NAMES,
        rf"(?:{'|'.join(_AWS_NAMES)})(?:{_SPACE}|\|)++{_VALUE}",
        _assigns_generated,
        example=f"aws configure set aws_secret_access_key {_BODY}",
        twin="Put aws_secret_access_key underneath",
    ),
    Context(
        "signature",
        ("sig=", "signature="),
        r"(?:(?<=[?&;])|(?<=u0026)|(?<=amz-)|(?<=goog-))sig(?:nature)?="
        r"(?P<secret>[a-z0-9%+/=_-]{20,}+)",
        _not_prose,
        example=f"https://shop.blob.example/a?sv=2024-11-04&sig={_BODY}%3D",
        twin="sig=inspect.signature(function)",
    ),
    Context(
        "authorization",
        _before_operator(("authorization",)),
        rf"authorization(?:{_QUOTE}\]?)?{_SPACE}*+[:=,]{_SPACE}*+{_QUOTE}?"
        r"(?:basic|bearer|token|bot|apikey|api-key|key|ntlm|negotiate) ++"
        r"(?P<secret>[\w.~+/|:-]{6,}+=*+)",
        _not_prose,
        example=f"Authorization: Basic {_BODY}==",
        twin="Authorization: Basic credentials",
    ),
    Context(
        "bearer-token",
        ("bearer ",),
        r"bearer (?P<secret>\d++\|\w{20,}+)",
        _literal,
        example=f"Bearer 12|{_BODY}",
        twin="Bearer 12|token",
    ),
    Context(
        "secret",
        tuple(f"{flag} " for flag in _FLAGS),
        rf"(?:(?<=-)|(?<=--client)|(?<=--access)|(?<=--auth)|(?<=--api)|(?<=--db)|(?<=--admin))"
        rf"(?:{'|'.join(_FLAGS)}) ++{_VALUE}",
        _not_a_word,
        example=f"deploy --token {_BODY}",
        twin="Give --password before the host",
    ),
    Context(
        "password",
        ("curl ",),
        _option("curl ", r"(?:-[sSfLkiv]*[uU] *+|--(?:proxy-)?user[ =])")
        + rf"""(?:\\*+(?P<quote>["']))?+[^\s:"'\\]*+:(?P<secret>(?(quote){_QUOTED}|{_BARE}))""",
        _password,
        example=f"curl -s -u admin:{_BODY} localhost",
        twin="curl -s -u admin:$PASSWORD localhost",
    ),
    *(
        Context(
            "password",
            (command,),
            _option(command, flag) + _VALUE,
            _password,
            example=f"{usage}{_BODY}",
            twin=f"{usage}$PASSWORD",
        )
        for command, flag, usage in (
            ("mysql", r"-p(?!\d++:|rint|ath|rune)", "mysqldump -u root -p"),
            ("sshpass ", "(?<=sshpass )-p *+", "sshpass -p "),
            ("docker login ", "-p ++", "docker login -u me -p "),
            ("redis-cli ", "-a ++", "redis-cli -a "),
        )
    ),
)
