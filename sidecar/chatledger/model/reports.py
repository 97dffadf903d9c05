"""The requests and results of appends, imports and removals."""

from typing import Annotated, Literal

from msgspec import Meta

from chatledger.model.record import Count, Name, Record, Time

ExportFormat = Literal["json", "markdown", "html"]
Outcome = Literal["new", "updated", "duplicate", "deleted"]


class Appended(Record, kw_only=True, frozen=True):
    outcome: Outcome
    turns: Count
    dropped_options: tuple[str, ...] = ()


class Problem(Record, kw_only=True, frozen=True):
    """Something in a file that could not be read."""

    file: str
    line: Count | None = None
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{place}: {self.message}"


class Removal(Record, kw_only=True, frozen=True):
    """What a delete, purge or prune removed, or would remove."""

    conversations: Count
    """Conversations that lose at least one turn."""
    turns: Count
    estimated: bool = False
    """True if the counts are estimates: the space that turns take is known only once they are gone."""
    copies: Count = 0
    """Backup copies of the ledger, from resets and migrations, which are deleted entirely."""
    pending: bool = False
    """True if removed text stays in the WAL until another program stops reading the ledger."""
    mirror_pending: bool = False
    """True if the removal has not yet been pushed to the mirror."""
    near_matches: Count = 0
    """The further turns and titles that a purge by text would take with `near`."""
    masked: bool = False
    """True for a purge of secrets, in which a masked copy takes the place of each turn and title."""
    remains: list[str] = []
    """Copies that chatledger cannot reach, as sentences for the user."""


class FolderMove(Record, kw_only=True, frozen=True):
    """Chats in or below `old` belong in `new`. Each is an absolute path, of any system."""

    old: Name
    new: Name


class ImportReport(Record, kw_only=True, frozen=True):
    files: Count
    """Chat files and ledgers that were read."""
    new_turns: Count
    updated_turns: Count
    duplicate_turns: Count
    deleted_turns: Count
    """Turns that were skipped, because the user deleted them or a limit pruned them."""
    unknown_records: Count
    """Lines and answer parts of a kind that this version does not know."""
    problems: list[Problem]
    withheld_turns: Count = 0
    """Turns of a JSON export or a ledger that held file content, which this import's options left out."""
    expired_turns: Count = 0
    """New turns that are older than the age limit, and so are pruned unless their chat is pinned."""
    ledgers: Count = 0
    """How many of the files were ledgers, and were merged."""
    removal: Removal | None = None
    """What a merge removed here, or would remove, because it was deleted in the other ledger."""
    moved_conversations: Count = 0
    """Conversations that were mapped to a new folder."""
    unmerged_ledgers: list[str] = []
    """Ledgers that were found in a folder. A ledger is merged only if it is named."""


class Purge(Record, kw_only=True, frozen=True):
    """What to purge. Give one of `all`, `workspace`, `before`, `text` and `secrets`."""

    all: bool = False
    workspace: Name | None = None
    before: Time | None = None
    text: Annotated[str, Meta(min_length=1)] | None = None
    """Purge every turn and title that holds exactly this text."""
    near: bool = False
    """With `text`: also those that hold it in another case, or with a secret in it masked."""
    secrets: bool = False
    """Replace by masked copies the turns and titles with a secret that an earlier release did not mask."""
    dry_run: bool = False


class Totals(Record, kw_only=True, frozen=True):
    conversations: Count
    turns: Count
    """All stored turns, including superseded ones."""
    size_bytes: Count
    last_stored_at: Time | None = None
    last_logged_at: Time | None = None
    """The time of the last payload that was logged. That changes a parity, but stores no turn."""


class Place(Record, kw_only=True, frozen=True):
    """A folder where an editor or agent keeps chats."""

    program: str
    path: str
