"""`chatledger seal`, and the words for what `verify --seal` shows."""

import click

from chatledger.cli.terminal import answer, count, examples, json_option, local_time
from chatledger.ledger import LedgerService
from chatledger.model.answers.seal import SealCheck, SealedRemoval

_VERBS = {
    "delete": "Deleted",
    "purge": "Purged",
    "prune": "Pruned",
    "upgrade": "Rewritten by an upgrade",
}


@click.command(epilog=examples("seal", "seal --json"))
@json_option
def seal(as_data: bool) -> None:
    """Print one line by which `verify --seal` can later show that the record is unchanged.

    Keep it where whoever can change the ledger cannot change it too. It holds no chat's content.
    """
    with LedgerService(create=False) as ledger:
        sealed = ledger.seal()
    answer(sealed, sealed.seal, as_data)
    if sealed.broken_facts:
        changed = f"Changed or lost since an earlier seal: {count(sealed.broken_facts, 'fact')}."
        click.echo(f"{changed} This seal takes the ledger as it is now.", err=True)
    if not as_data:
        click.echo(f"Sealed {count(sealed.facts, 'fact')}. Keep that line elsewhere.", err=True)


def describe(check: SealCheck) -> list[str]:
    """The lines that follow the findings."""
    made = f"The seal of {local_time(check.sealed_at)}"
    if not check.holds:
        return [f"{made} does not hold."]
    ending = ", and these were removed:" if check.removals else ", and none was removed."
    lines = [f"{made} holds: {count(check.unchanged_facts, 'fact')} unchanged{ending}"]
    lines += map(_removal, check.removals)
    if updated := len(check.updated_turn_ids):
        lines.append(f"It does not cover what was since added to {count(updated, 'sealed turn')}.")
    return lines


def _removal(removal: SealedRemoval) -> str:
    amounts = ((len(removal.turn_ids), "turn"), (removal.other_facts, "other fact"))
    what = " and ".join(count(number, noun) for number, noun in amounts if number)
    where = f" of {removal.conversation_id}" if removal.conversation_id else ""
    return f"  {local_time(removal.removed_at)}  {_VERBS[removal.reason]}: {what}{where}"


COMMANDS = (seal,)
