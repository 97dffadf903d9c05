"""Each way to install gives a working command, far from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from editor.server import CACHE

ROOT = Path(__file__).parents[2]
UV = CACHE / "uv" / "bin" / "uv"


def run(*command, cwd):
    env = {
        name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "PYTHON"))
    }
    return subprocess.check_output(command, cwd=cwd, env=env, encoding="utf-8")


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """Made from the files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("sources")
    clone = folder / "clone"
    run("git", "init", "--quiet", clone, cwd=folder)
    git = ("git", f"--git-dir={clone / '.git'}", f"--work-tree={ROOT}")
    run(*git, "add", "--all", cwd=ROOT)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
    run(*git, *author, "commit", "--quiet", "--no-gpg-sign", "--message=All", cwd=ROOT)
    run(sys.executable, "-m", "hatchling", "build", "--directory", folder, cwd=ROOT)
    (wheel,), (archive,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    return {"wheel": wheel, "source archive": archive, "git URL": f"git+{clone.as_uri()}"}


@pytest.mark.parametrize("kind", ["wheel", "source archive", "git URL"])
def test_it_installs_and_does_the_main_job(kind, sources, tmp_path):
    venv = tmp_path / "venv"
    run(UV, "venv", "--quiet", "--python", sys.executable, venv, cwd=tmp_path)
    locked = ("--constraints", ROOT / "requirements.lock", "--no-verify-hashes")
    run(UV, "pip", "install", "--quiet", "--python", venv, *locked, sources[kind], cwd=tmp_path)
    shutil.copytree(ROOT / "examples" / "chats", tmp_path / "chats")

    def data(*arguments):
        return json.loads(run(venv / "bin" / "chatledger", *arguments, cwd=tmp_path))

    where = "import chatledger; chatledger.Ledger; print(chatledger.__file__)"
    assert run(venv / "bin" / "python", "-c", where, cwd=tmp_path).startswith(str(venv))
    turns = data("import", "chats", "--json")["newTurns"]
    ids = {chat["id"] for chat in data("list", "--json")}
    assert len(ids) == 2
    assert data("search", "backoff", "--json")[0]["conversationId"] in ids
    assert sum(len(chat["turns"]) for chat in data("export", "--all")["conversations"]) == turns
    assert data("purge", "--all", "--yes", "--json")["turns"] == turns
    assert data("list", "--json") == []
