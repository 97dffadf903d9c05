"""What scripts/build made, unpacked as an editor would."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import zstandard

from bench.fixtures.postgres import PASSWORD, Postgres
from tests.wire import Wire

ROOT = Path(__file__).parents[2]
CHATS = ROOT / "examples" / "chats"


@pytest.fixture
def program(extension):
    return extension / "bin" / "chatledger" / "chatledger"


@pytest.fixture
def bare(db, tmp_path):
    """An environment whose PATH holds no Python, nor anything else."""
    return {"PATH": str(tmp_path / "empty"), "HOME": str(tmp_path), "CHATLEDGER_DB": str(db)}


def test_its_sidecar_does_the_main_job_with_no_python(program, bare, tmp_path, request):
    sidecar = Wire(program=[program], env=bare, cwd=tmp_path)
    request.addfinalizer(sidecar.kill)
    chat_folder = str(tmp_path / "chatSessions")
    sidecar.call("configure", enabled=True, workspaceTrusted=True, chatFolder=chat_folder)
    assert sidecar.append("t", "Hi", response="Hello")["persisted"]
    turns = 1 + sidecar.call("import", paths=[str(CHATS)])["newTurns"]
    ids = [chat["id"] for chat in sidecar.call("list")["conversations"]]
    assert len(ids) == 3
    assert sidecar.call("search", query="backoff")["hits"][0]["conversationId"] in ids
    assert "(superseded)" in sidecar.call("export", ids=ids, format="markdown")["text"]
    assert sidecar.call("purge", all=True)["turns"] == turns
    assert not sidecar.call("list").get("conversations")
    sidecar.stop()


def test_its_sidecar_reads_a_compressed_codex_rollout(program, bare, tmp_path):
    records = [
        {"type": "session_meta", "payload": {"id": "compressed", "cwd": "/shop"}},
        {"type": "event_msg", "payload": {"type": "user_message", "message": "Hi"}},
    ]
    lines = "".join(json.dumps({"timestamp": "2026-01-01T00:00:00Z", **r}) + "\n" for r in records)
    rollout = tmp_path / "rollout-compressed.jsonl.zst"
    rollout.write_bytes(zstandard.compress(lines.encode()))
    printed = subprocess.check_output([program, "import", rollout, "--json"], env=bare)
    assert json.loads(printed)["newTurns"] == 1


def test_its_sidecar_reaches_postgresql_over_tls(program, bare, tmp_path):
    def run(*arguments):
        return json.loads(subprocess.check_output([program, *arguments, "--json"], env=bare))

    with Postgres() as server:
        passwords = tmp_path / ".pgpass"
        passwords.touch(0o600)
        passwords.write_text(f"*:{server.port}:*:*:{PASSWORD}\n")
        turns = run("import", CHATS)["newTurns"]
        choices = ("--earlier", "--unknown-trust", "--yes", "--ca-file", server.ca_file)
        assert run("remote", "connect", server.new_database(), *choices)["waitingTurns"] == turns
        assert run("remote", "push") == {"pushedTurns": turns}
        assert run("remote", "disconnect", "--erase") == {"erasedTurns": turns}


def test_it_has_an_icon_and_a_readme(extension):
    icon = json.loads((extension / "package.json").read_text())["icon"]
    assert (extension / icon).read_bytes().startswith(b"\x89PNG")
    assert (extension / "readme.md").read_text().startswith("# Chat Ledger")


def test_its_notices_name_all_that_it_bundles(extension):
    notices = (extension / "ThirdPartyNotices.txt").read_text()
    titles = set(re.findall(r"^={80}\n(\S+)", notices, re.MULTILINE))
    npm = json.loads((extension / "package.json").read_text())["dependencies"]
    python = {"CPython", "pyinstaller", "apsw", "click", "msgspec", "pygls", "psycopg"}
    assert titles >= {*npm, "vscode-jsonrpc", *python}
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in notices
    libraries = {file.name for file in extension.rglob("lib*.so*") if "python" not in file.name}
    assert libraries
    assert [name for name in libraries if name not in notices] == []
    assert re.search(r"libssl\.so\.3, from the Python installation\n(.*\n)*?\nopenssl 3", notices)
