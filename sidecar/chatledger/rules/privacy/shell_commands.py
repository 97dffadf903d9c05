"""Tells whether a shell command may write a file, and so may hold file content in its own text."""

import re

HARMLESS_REDIRECT = re.compile(
    r"\d?>&\d|[\d&]?>>? ?(?:/dev/null|\$null|nul)(?![^\s;&|)])", re.IGNORECASE
)
_SENDS_TEXT_ON = re.compile(r""">|<<|<\(|\n|@['"]|^['"]|/dev/stdin|writeall""")
WRITERS = frozenset(
    """
    ac add-content apply apply_patch applypatch base64 crontab dd ed ex new-item ni out-file patch sc
    sd set-content sponge tee tee-object vi vim xxd
    """.split()  # noqa: SIM905
)
PRINTERS = frozenset({"echo", "printf", "write-output", "write-host"})
EDITORS = frozenset({"sed", "gsed", "perl", "awk", "gawk", "ruby", "yq"})
IN_PLACE = re.compile(r"-[A-Za-z0-9]{0,4}i|--in-?place")
INTERPRETER = re.compile(
    r"(?:python[\d.]*|py|node|tsx|ts-node|deno|bun|perl|ruby|php|lua|pwsh|powershell)(?:\.exe)?"
)
INLINE_CODE = re.compile(r"-[a-z]{0,2}[cepr](?![a-z])|-{0,2}eval$|-\w{0,7}command")


def _may_write(command: str) -> bool:
    command = HARMLESS_REDIRECT.sub("", command).lower()
    words = re.findall(r"""[^\s;&|()'"]+""", command)
    names = {word.rpartition("/")[2] for word in words}
    return bool(
        _SENDS_TEXT_ON.search(command)
        or names & WRITERS
        or (names & PRINTERS and "|" in command.replace("||", ""))
        or (names & EDITORS and any(map(IN_PLACE.match, words)))
        or (any(map(INTERPRETER.fullmatch, names)) and any(map(INLINE_CODE.match, words)))
    )


def without_content(command: str) -> str:
    """The command, or only its first word if it may write a file."""
    command = command.strip()
    if not _may_write(command):
        return command
    name = re.match(r"[\w./\\-]*", command)
    return f"{name[0] if name else ''} …".strip()
