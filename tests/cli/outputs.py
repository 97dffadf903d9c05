"""The type of what each command prints with --json.

test_public_surface.py pins every key of these types, and test_json.py runs each command against its own.
"""

import msgspec

from chatledger.model.answers.audit import CommandRun, MaskedSecret, MissingTurn, Removed
from chatledger.model.answers.blame import Author
from chatledger.model.answers.seal import Sealed
from chatledger.model.answers.usage import UsageReport
from chatledger.model.conversation import Conversation, Summary
from chatledger.model.mirror import MirrorStatus
from chatledger.model.record import Record
from chatledger.model.reports import ImportReport, Removal, Totals
from chatledger.model.search import Hit
from chatledger.model.upkeep import Event, Health, Limits, Salvage, Verdict


def record(*merged, **fields):
    """A record with the fields of some others, and more."""
    theirs = [
        (f.name, f.type, msgspec.field(default=f.default, default_factory=f.default_factory))
        for kind in merged
        for f in msgspec.structs.fields(kind)
    ]
    return msgspec.defstruct("Output", [*theirs, *fields.items()], bases=(Record,), kw_only=True)


OUTPUTS = {
    "audit commands": list[CommandRun],
    "audit removals": list[Removed],
    "audit secrets": list[MaskedSecret],
    "audit sources": list[MissingTurn],
    "backup": Totals,
    "blame": list[Author],
    "delete": Removal,
    "import": ImportReport,
    "limits": Limits,
    "list": list[Summary],
    "map-folder": record(conversations=int),
    "pin": Summary,
    "prune": Removal,
    "purge": Removal,
    "remote connect": MirrorStatus,
    "remote disconnect": record(erased_turns=int | None),
    "remote push": record(pushed_turns=int),
    "remote restore": ImportReport,
    "remote status": MirrorStatus | None,
    "rename": Summary,
    "reset": Salvage,
    "seal": Sealed,
    "search": list[Hit],
    "show": Conversation,
    "status": record(Totals, Health, path=str, exists=bool, events=list[Event]),
    "usage": UsageReport,
    "verify": Verdict,
    "watch": ImportReport,
}


def assert_fits(name, printed):
    """A record refuses a key that it does not know, and one that is missing or of another type."""
    assert msgspec.json.decode(printed, type=OUTPUTS[name]), "An empty output shows no shape"
