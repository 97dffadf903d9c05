"""The command behind scripts/drift."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from drift_check import agents, install, isolation, report
from drift_check.agent import Agent
from drift_check.measure import MeasureError, measure
from drift_check.recording import Recording
from drift_check.report import Result

AGENTS = agents.load()


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("names", nargs=-1, type=click.Choice(list(AGENTS)))
@click.option("--scenario", "only", multiple=True, metavar="NAME", help="Run only this scenario.")
@click.option(
    "--keep",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Keep each recording in AGENT/SCENARIO of this folder.",
)
@click.option(
    "--recheck",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Run no agent, and check the recordings that were kept in this folder.",
)
def main(
    names: Sequence[str], only: Sequence[str], keep: Path | None, recheck: Path | None
) -> None:
    """Install the newest release of each agent, record its scenarios on a scripted model, and
    compare what chatledger reads with what happened. The exit status is 1 on any difference.
    """
    if keep and recheck:
        raise click.UsageError("Give --keep or --recheck, not both.")
    plan = choose(names or list(AGENTS), only)
    if not recheck:
        isolation.raise_if_unavailable()
    results: list[Result] = []
    with TemporaryDirectory(prefix="drift-") as scratch:
        folder = recheck or keep or Path(scratch)
        for name, scenarios in plan.items():
            agent = AGENTS[name]
            recordings = {scenario: Recording(folder / name / scenario) for scenario in scenarios}
            if recheck:
                click.echo(report.heading(name))
                ready = iter(scenarios)
            else:
                click.echo(report.heading(f"{agent.package} {install.newest(name, agent)}"))
                ready = record(name, recordings)
            for scenario in ready:
                results.append(check(agent, scenario, recordings[scenario]))
                kept = recordings[scenario].folder if keep or recheck else None
                click.echo(report.row(results[-1], kept))
            click.echo()
    click.echo(report.summary(results))
    sys.exit(report.exit_status(results))


def choose(names: Sequence[str], only: Sequence[str]) -> dict[str, list[str]]:
    """The scenarios to run, by agent. An agent that has none of those asked for is left out."""
    known = {scenario for name in names for scenario in AGENTS[name].scenarios}
    if unknown := sorted(set(only) - known):
        raise click.UsageError(
            f"No scenario is named {', '.join(unknown)}. Choose from: {', '.join(sorted(known))}."
        )
    plan = {name: [s for s in AGENTS[name].scenarios if not only or s in only] for name in names}
    return {name: scenarios for name, scenarios in plan.items() if scenarios}


def record(name: str, recordings: dict[str, Recording]) -> Iterator[str]:
    """Records one scenario at a time, and yields its name when its recording is ready."""
    # Copilot takes seconds to unpack itself into the cache, so an agent's scenarios share one.
    with TemporaryDirectory(prefix="drift-") as cache:
        for scenario, recording in recordings.items():
            isolation.record(name, scenario, install.folder(name), Path(cache), recording)
            yield scenario


def check(agent: Agent, name: str, recording: Recording) -> Result:
    scenario = agent.scenarios[name]
    if fault := recording.fault(scenario.marks):
        return Result(name, None, [fault])
    try:
        found = measure(recording.home)
    except MeasureError as error:
        return Result(name, None, [str(error)])
    return Result(name, found.counts, report.differences(scenario.expected, found))


if __name__ == "__main__":
    main(prog_name="scripts/drift")
