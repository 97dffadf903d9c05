"""Rules for the mirror: valid addresses, the warnings to show, and what may leave the machine."""

import ipaddress
import os
from collections.abc import Collection, Iterable, Iterator
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from chatledger.model.consent import Privacy, Trust
from chatledger.model.content import Content, Withheld
from chatledger.model.errors import InvalidInputError
from chatledger.model.mirror import Account, Grant, MirrorStatus, Target
from chatledger.model.observation import Observation
from chatledger.rules.identity import identity
from chatledger.rules.programs import verbatim

_FORM = "postgresql://USER@HOST:PORT/DATABASE"
_NO_FILES = Privacy(mask_secrets=False, store_fingerprints=False)


def target(url: str, ca_file: str | None = None) -> Target:
    """Parses a mirror's URL. It must be complete, so that no environment variable can redirect it."""
    try:
        parts = urlsplit(url.strip())
        host, port = parts.hostname, parts.port
        (host or "").encode("idna")  # As the resolver would, it raises for an empty label.
    except ValueError:
        raise InvalidInputError(f"That is no URL of the form {_FORM}") from None
    if parts.password is not None or "password" in parts.query:
        raise InvalidInputError(
            "Leave the password out of the URL. The editor asks for it, and the CLI reads ~/.pgpass."
        )
    user, database = unquote(parts.username or ""), unquote(parts.path[1:])
    named = (host or "", user, database)
    is_complete = all(part and part.isprintable() for part in named)
    if parts.scheme not in ("postgresql", "postgres") or not is_complete:
        raise InvalidInputError(f"The URL must have the form {_FORM}")
    if parts.query or parts.fragment or not set(named[0]).isdisjoint(", %@"):
        raise InvalidInputError(f"The URL takes one host and no options: {_FORM}")
    ca_file = os.path.abspath(os.path.expanduser(ca_file)) if ca_file else None  # noqa: PTH100, PTH111
    return Target(host=named[0], port=port or 5432, user=user, database=database, ca_file=ca_file)


def needs_tls(where: Target) -> bool:
    try:
        loopback = ipaddress.ip_address(where.host).is_loopback
    except ValueError:
        loopback = where.host == "localhost"
    return bool(where.ca_file) or not loopback


def warning(where: Target, current: MirrorStatus | None) -> str:
    """What to tell the user before they consent to a mirror, which ends the current one."""
    leaving = (
        f"Data will leave this machine. Your chats will be copied to the database {where.database} on "
        f"{where.host} (port {where.port}), as {where.user}. Whoever runs that server can read them. "
        "Chats from untrusted workspaces never leave."
    )
    if current is None or str(current.target) == str(where):
        return leaving
    kept = f"This replaces the mirror at {current.target}, which keeps its copy."
    if current.waiting_deletions:
        kept += (
            " Deletions are pending there, so it still has turns that you have deleted."
            " To remove them, cancel and push first."
        )
    return f"{leaving} {kept}"


def notice(where: Target, turns: int, deletions: int) -> str:
    counts = {"turn": turns, "deletion": deletions}
    waiting = " and ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items() if n)
    return f"Data may leave this machine, to {where.host}. Pending: {waiting or 'nothing'}."


def trusts(grant: Grant) -> tuple[Trust, ...]:
    return ("trusted", "unknown") if grant.choices.unknown_trust else ("trusted",)


def may_leave(grant: Grant, source: str, seen_as: Collection[Trust], asked_at: int) -> bool:
    """Whether consent covers a turn. Chat memory is stored verbatim, so it counts as an attachment."""
    return (
        "untrusted" not in seen_as
        and any(trust in seen_as for trust in trusts(grant))
        and asked_at >= grant.since
        and (grant.choices.attachments or source != verbatim.MEMORY)
    )


def leaving(content: Content, grant: Grant, source: str) -> Content:
    from chatledger.rules.privacy import policy  # Every command loads this module, and few push.

    if grant.choices.attachments or source == verbatim.DRAFTS:
        return content
    return policy.apply(content, _NO_FILES)


def digest(text: str) -> str:
    return identity.key("text", text)


def _texts(content: Content) -> Iterator[str | None]:
    yield content.prompt
    for section in content.sections:
        yield from (section.original_text, section.edited_text)
    for call in content.tool_calls:
        yield from (call.arguments, call.result.text if call.result else None)
    yield from (attachment.content for attachment in content.attachments)
    yield from (response.text for response in content.responses)
    yield from (each.text for each in content.rounds)


def filled(accounts: Iterable[Account]) -> list[Observation]:
    """Restores the text of sections that were sent as a digest, from the turns that they repeat."""
    accounts = list(accounts)
    lenders = accounts if any(account.borrowed for account in accounts) else ()
    known = {digest(t): t for account in lenders for t in _texts(account.content) if t is not None}

    def fill(account: Account) -> Observation:
        sections = list(account.content.sections)
        for position, section in enumerate(sections):
            if position in account.borrowed:
                text = known.get(account.borrowed[position])
                lost = Withheld(reason="deleted") if text is None else section.withheld
                sections[position] = replace(section, original_text=text, withheld=lost)
        fields = {name: getattr(account, name) for name in Observation.__struct_fields__}
        content = replace(account.content, sections=tuple(sections))
        return replace(Observation(**fields), content=content)

    return list(map(fill, accounts))
