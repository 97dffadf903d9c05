"""Every command of the CLI, by the words that run it."""

import click

from chatledger.cli import cli


def _under(name, command):
    yield name, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for word in command.list_commands(context):
            yield from _under(f"{name} {word}", command.get_command(context, word))


COMMANDS = dict(_under("chatledger", cli))
