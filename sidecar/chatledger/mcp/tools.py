"""The tools, their arguments and their results. They know nothing of the SDK."""

import uuid
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import UNSET, Meta, UnsetType

from chatledger.api.drafts import DraftStore
from chatledger.model.errors import InvalidInputError, NotFoundError
from chatledger.model.record import Name, Record
from chatledger.rules.programs import drafts

Number = Annotated[int, Meta(ge=1, le=2**53)]
_HISTORY = 5
_LISTED = 50


class Step(Record, kw_only=True, frozen=True):
    session_id: Annotated[Name | None, Meta(description="Leave it out to start a session.")] = None
    content: Annotated[str, Meta(min_length=1, description="The draft, revision or critique.")]
    draft_number: Number
    total_drafts: Annotated[Number, Meta(description="How many drafts you expect. It may change.")]
    needs_revision: bool
    next_step_needed: bool
    is_revision: bool | UnsetType | None = UNSET
    revises_draft: Number | UnsetType | None = UNSET
    is_critique: bool | UnsetType | None = UNSET
    critique_focus: str | UnsetType | None = UNSET
    reasoning_chain: list[str] | UnsetType | None = UNSET
    category: str | dict[str, Any] | UnsetType | None = UNSET
    confidence: Annotated[float, Meta(ge=0, le=1)] | UnsetType | None = UNSET
    context: str | dict[str, Any] | UnsetType | None = UNSET


class OneDraft(Record, kw_only=True, frozen=True):
    session_id: Name
    draft_number: int


class RecentDrafts(Record, kw_only=True, frozen=True):
    session_id: Name
    limit: Annotated[int, Meta(ge=1, le=1000)] = 5


def chain_of_draft(store: DraftStore, step: Step) -> dict[str, Any]:
    session_id = step.session_id or str(uuid.uuid4())
    earlier = store.get_recent_drafts(session_id, _HISTORY)
    result: dict[str, Any] = {
        "sessionId": session_id,
        "draftNumber": step.draft_number,
        "totalDrafts": step.total_drafts,
        "needsRevision": step.needs_revision,
        "nextStepNeeded": step.next_step_needed,
        "historicalConfidence": drafts.confidence(earlier),
    }
    if step.is_revision and not (step.revises_draft or step.is_critique):
        raise InvalidInputError("A revision needs `revisesDraft`, the number of its original")
    if step.revises_draft and step.is_revision is not False:
        original = store.get_draft(session_id, step.revises_draft)
        if original is None:
            raise _missing(store, session_id, f"Original draft {step.revises_draft}")
        if not step.is_critique:
            change = drafts.change(original, step.content)
            result["revision"] = {"revisesDraft": step.revises_draft, **change}
    given = msgspec.to_builtins(step)
    given.pop("sessionId", None)
    (store.add_critique if step.is_critique else store.set_draft)(session_id, given)
    return result | {"stored": "critique" if step.is_critique else "draft"}


def _missing(store: DraftStore, session_id: str, what: str) -> NotFoundError:
    numbers = store.get_numbers(session_id)
    listed = "… " * (len(numbers) > _LISTED) + ", ".join(map(str, numbers[-_LISTED:]))
    known = f"This session has drafts {listed}." if numbers else "This session has no drafts."
    return NotFoundError(f"{what} not found. {known}")


def get_draft(store: DraftStore, wanted: OneDraft) -> dict[str, Any]:
    draft = store.get_draft(wanted.session_id, wanted.draft_number)
    critiques = store.get_critiques(wanted.session_id, wanted.draft_number)
    if draft is None and not critiques:
        raise _missing(store, wanted.session_id, f"Draft {wanted.draft_number}")
    return {"draft": draft, "critiques": critiques}


def get_recent_drafts(store: DraftStore, wanted: RecentDrafts) -> dict[str, Any]:
    return {"drafts": store.get_recent_drafts(wanted.session_id, wanted.limit)}


class Tool(NamedTuple):
    arguments: type[Record]
    run: Callable[[DraftStore, Any], dict[str, Any]]
    writes: bool
    description: str


TOOLS = {
    "chainOfDraft": Tool(
        Step,
        chain_of_draft,
        True,
        "Stores one step of work in numbered drafts: a draft, a revision of an earlier one "
        "(isRevision, revisesDraft) or a critique (isCritique). Steps survive restarts. Pass the "
        "returned sessionId with later steps. The result has historicalConfidence, the share of the "
        "last five drafts that needed no revision, and for a revision how much changed, from 0 to 1.",
    ),
    "getDraft": Tool(
        OneDraft, get_draft, False, "Gives the draft with a number, and its critiques."
    ),
    "getRecentDrafts": Tool(
        RecentDrafts,
        get_recent_drafts,
        False,
        "Gives a session's drafts, the highest number first.",
    ),
}
