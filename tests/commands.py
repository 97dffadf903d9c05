"""Every command of the CLI, by the words that run it."""

from chatledger.cli import cli


def _under(name, command):
    yield name, command
    for word, inner in getattr(command, "commands", {}).items():
        yield from _under(f"{name} {word}", inner)


COMMANDS = dict(_under("chatledger", cli))
