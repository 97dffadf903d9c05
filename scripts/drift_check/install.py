"""Installs an agent from npm into the build cache. No agent on the user's PATH is ever run."""

import json
import os
import subprocess
from pathlib import Path

import click

from drift_check.agent import Agent


def folder(name: str) -> Path:
    """The agent's node_modules. scripts/drift says where the build cache is."""
    return Path(os.environ["CHATLEDGER_AGENT_INSTALLS"], name, "node_modules").absolute()


def newest(name: str, agent: Agent) -> str:
    """Installs the newest release, and returns its version."""
    modules = folder(name)
    modules.parent.mkdir(parents=True, exist_ok=True)
    click.echo(f"==> Installing the newest {agent.package}", err=True)
    command = ["npm", "install", "--prefix", str(modules.parent), "--ignore-scripts"]
    command += ["--prefer-online", "--no-audit", "--no-fund", f"{agent.package}@latest"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(f"npm could not install {agent.package}:\n{done.stderr}")
    version: str = json.loads((modules / agent.package / "package.json").read_bytes())["version"]
    if not (modules / agent.program).exists():
        raise click.ClickException(f"{agent.package} {version} has no {agent.program}.")
    return version
