"""The `chatledger` command. It needs no opt-in: running a command that stores is consent."""

import errno
import os
import signal
import sys
from importlib import import_module
from typing import Any

import click

from chatledger import __version__
from chatledger.cli.interrupts import interrupt_on
from chatledger.cli.terminal import examples, showing_progress
from chatledger.export import escape
from chatledger.lsp import start as start_sidecar
from chatledger.model import progress
from chatledger.model.errors import LedgerError, needing

_MODULES = {
    "storing": ("import", "watch", "map-folder"),
    "reading": ("list", "show", "export", "status"),
    "searching": ("search",),
    "removing": ("delete", "purge"),
    "upkeep": ("limits", "prune", "pin", "rename", "verify", "backup", "reset"),
    "remote": ("remote",),
    "answers.audit": ("audit",),
    "answers.blame": ("blame",),
    "answers.seals": ("seal",),
    "answers.usage": ("usage",),
}
"""The commands in each module's `COMMANDS`. Running one of them loads only its module."""


class _Commands(click.Group):
    def _load(self, *modules: str) -> None:
        for module in modules:
            for command in import_module(f"{__name__}.{module}").COMMANDS:
                self.add_command(command)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self._load(*_MODULES)
        return super().list_commands(ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            # An unknown name loads every module, so that click can suggest a similar name.
            self._load(*[each for each in _MODULES if cmd_name in _MODULES[each]] or _MODULES)
        return super().get_command(ctx, cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with showing_progress():
                result = super().invoke(ctx)
            sys.stdout.flush()
            return result
        except KeyboardInterrupt as stop:
            click.echo(progress.describe(stop), err=True)
            ctx.exit(130)  # What a shell reports for Ctrl+C.
        except LedgerError as error:
            raise click.ClickException(escape.printable(str(error))) from None
        except BrokenPipeError:
            raise  # click ends quietly.
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python would flush again at exit.
            if sys.platform == "win32" and error.errno == errno.EINVAL:  # A closed pipe.
                ctx.exit(1)
            raise click.ClickException(f"Cannot write the output: {error.strerror}") from None


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=examples("import", "search backoff", "export --all -o chats.json"),
)
@click.version_option(__version__, prog_name="chatledger")
def cli() -> None:
    """A local, append-only record of your editor's AI chats.

    The ledger is one SQLite file. CHATLEDGER_DB overrides its path.
    """


@cli.command(epilog=examples("lsp --stdio"))
@click.option("--stdio", is_flag=True, expose_value=False, help="The default, and the only way.")
@click.option("--clientProcessId", hidden=True, expose_value=False)
def lsp() -> None:
    """Serve the editor extension on standard input and output."""
    start_sidecar()


@cli.command(epilog=examples("mcp", "mcp --history"))
@click.option(
    "--history",
    is_flag=True,
    help="Also let the agent search and read the chats of the working directory. "
    "What it reads goes to its model's provider.",
)
@click.option("--all-workspaces", is_flag=True, help="Widen --history to every workspace's chats.")
def mcp(history: bool, all_workspaces: bool) -> None:
    """Serve durable drafts, and past chats if you ask, to an MCP client on standard input and output.

    MCP_SQLITE_PATH names the drafts' file. Without it, drafts go to the default ledger. Past chats
    always come from the ledger, and never include those of an untrusted workspace.
    """
    if all_workspaces and not history:
        raise click.UsageError("--all-workspaces needs --history.")
    from chatledger.ledger.history.scope import Scope

    with needing("mcp"):
        from chatledger.mcp.server import serve
    serve(Scope.of_working_directory(all_workspaces) if history else None)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    # An argument that is not UTF-8 can name a file, but could be neither stored nor looked up.
    arguments = [
        a if os.path.lexists(a) else os.fsencode(a).decode(errors="replace") for a in sys.argv[1:]
    ]
    interrupt_on(signal.SIGINT)
    cli(arguments, prog_name="chatledger", color=False if os.environ.get("NO_COLOR") else None)
