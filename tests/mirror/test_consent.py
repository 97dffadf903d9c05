"""Consent, the indicator, and a server that cannot be used."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import trustme

from bench.fixtures.postgres import PASSWORD
from chatledger.mirror import actions, link
from chatledger.model.errors import InvalidInputError, NotPermittedError, RemoteError
from chatledger.model.mirror import Choices
from chatledger.model.record import now
from chatledger.rules import mirroring
from tests.chats import all_bytes, lines, request, snapshot, turn, write
from tests.editor.waiting import until
from tests.wire import Wire

COUNT = "SELECT count(*) FROM chatledger.turns"


def mirror_of(sidecar):
    return sidecar.call("status")["health"].get("mirror")


@pytest.mark.parametrize("approved", [False, True])
def test_no_network_socket_is_opened_without_consent(
    url, postgres, tmp_path, monkeypatch, approved
):
    """With consent the same watch sees one, so it would have without."""
    for name, value in {
        "PGHOST": "127.0.0.1",
        "PGPORT": postgres.port,
        "DATABASE_URL": url,
    }.items():
        monkeypatch.setenv(name, str(value))
    calls = tmp_path / "calls"
    sidecar = Wire(["strace", "-f", "--seccomp-bpf", "-e", "trace=socket,socketpair", "-o", calls])
    sidecar.call(
        "configure", enabled=True, workspaceTrusted=True, chatFolder=str(tmp_path / "chats")
    )
    sidecar.call("remoteConnect", url=url, approved=approved)
    write(tmp_path / "chats" / "a.jsonl", lines(snapshot(request("needle", now() + 60_000))))
    until(lambda: sidecar.call("search", query="needle")["hits"], "the capture")
    sidecar.append("t")
    assert "needle" in sidecar.call("export", all=True, format="markdown")["text"]
    assert sidecar.call("purge", all=True)["turns"] == 2
    assert approved or sidecar.error("remotePush")["code"] == "not-permitted"
    sidecar.stop()
    assert "socketpair(AF_UNIX" in calls.read_text()
    assert ("socket(AF_INET" in calls.read_text()) == approved


def test_a_sidecar_pushes_in_the_background_until_it_is_told_to_stop(
    url, query, dump, sidecar, db, monkeypatch
):
    asked = sidecar.call("remoteConnect", url=url)
    assert "Data will leave this machine" in asked["warning"]
    assert (mirror_of(sidecar), query("SELECT to_regnamespace('chatledger')")) == (None, [None])
    sidecar.call("remoteConnect", url=url, password=PASSWORD, approved=True)
    sidecar.append("1")
    until(lambda: query(COUNT) == [1], "the push")
    until(
        lambda: mirror_of(sidecar)["notice"].endswith("to 127.0.0.1. Pending: nothing."),
        "the status",
    )
    assert sidecar.error("remoteErase")["code"] == "not-permitted"

    sidecar.call("remoteDisconnect")
    sidecar.append("2")
    assert (mirror_of(sidecar), sidecar.error("remotePush")["code"]) == (None, "not-permitted")
    assert (sidecar.call("remoteErase")["turns"], dump()) == (1, "")
    assert PASSWORD.encode() not in all_bytes(db) + sidecar.log.encode()


def test_turning_it_off_takes_back_the_batch_under_way(postgres, url, ledger, connect, query):
    connect(ledger).append(turn("t"), trust="trusted")
    with postgres.connect(url) as blocker, ThreadPoolExecutor() as pool:
        blocker.execute("BEGIN; LOCK chatledger.ledgers IN EXCLUSIVE MODE")
        push = pool.submit(actions.push, ledger)
        until(lambda: query("SELECT 1 FROM pg_locks WHERE NOT granted"), "the push to wait")
        ledger.mirror.revoke()
        blocker.execute("COMMIT")
        assert isinstance(push.exception(), NotPermittedError)
    assert query(COUNT) == [0]


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [("down", "cannot be reached"), ("slow", "too slow"), ("password", "refused the password")],
)
def test_a_server_in_trouble_gives_one_status_and_holds_no_append_up(
    postgres, url, query, sidecar, cli, trouble, cause
):
    target = sidecar.call("remoteConnect", url=url, approved=True)["target"]
    begin, end = {
        "down": (postgres.kill, postgres.start),
        "slow": (postgres.process.suspend, postgres.process.resume),
        "password": (
            lambda: sidecar.call("remotePassword", target=target, password="wrong"),
            lambda: None,
        ),
    }[trouble]
    begin()
    try:
        sent = []

        def append_and_look():
            sent.append(sidecar.append(str(len(sent)))["persisted"])
            return mirror_of(sidecar)["fault"]

        assert cause in until(append_and_look, "the fault")
        # A slow server keeps the push waiting for ten seconds. The appends went on all the while.
        assert all(sent) and (trouble != "slow" or len(sent) > 10)
        status = sidecar.call("status")
        assert ("fault" in status, status["health"]["mirror"]["waitingTurns"]) == (False, len(sent))
        assert cli("status").stdout.count(cause) == 1
    finally:
        end()
    sidecar.call("remotePassword", target=target, password=PASSWORD)
    until(lambda: query(COUNT) == [len(sent)] and not mirror_of(sidecar)["fault"], "it to catch up")


def test_a_server_that_stops_answering_in_a_batch_is_given_up_on(
    postgres, url, ledger, connect, monkeypatch
):
    monkeypatch.setattr(link, "STEP_SECONDS", 2)
    connect(ledger).append(turn("t"), trust="trusted")
    with postgres.connect(url) as blocker, pytest.raises(RemoteError, match="too slow"):
        blocker.execute("BEGIN; LOCK chatledger.turns")
        actions.push(ledger)


def test_a_certificate_must_be_signed_for_that_host(postgres, url, ledger, tmp_path, monkeypatch):
    def connect(host, ca_file):
        target = mirroring.target(url.replace("127.0.0.1", host), ca_file and str(ca_file))
        actions.connect(ledger, target, Choices())

    monkeypatch.setenv("PGSSLMODE", "disable")
    stranger = write(tmp_path / "other.pem", trustme.CA().cert_pem.bytes())
    # 127.1 reaches the same server, but is not known to be loopback.
    for host, ca_file in [
        ("127.0.0.1", stranger),
        ("localhost", postgres.ca_file),
        ("127.1", None),
    ]:
        with pytest.raises(RemoteError, match="certificate"):
            connect(host, ca_file)
    postgres.kill()
    postgres.start(tls=False)
    try:
        with pytest.raises(RemoteError, match="no TLS"):
            connect("127.1", None)
    finally:
        postgres.kill()
        postgres.start()
    assert ledger.mirror.status() is None
    connect("127.0.0.1", postgres.ca_file)
    assert ledger.mirror.status().target.ca_file == str(postgres.ca_file)


def test_no_environment_variable_sends_it_elsewhere(ledger, connect, monkeypatch):
    connect(ledger).append(turn("t"), trust="trusted")
    for name, value in {
        "PGHOSTADDR": "not an address",
        "PGUSER": "admin",
        "PGDATABASE": "other",
    }.items():
        monkeypatch.setenv(name, value)
    assert actions.push(ledger) == 1


@pytest.mark.parametrize(
    "bad",
    [
        "postgresql://u:SECRET@localhost/d",
        "postgresql://u@localhost/d?password=SECRET",
        "postgresql://u@localhost/d?sslmode=disable",
        "postgresql://u@localhost,localhost/d",
        "postgresql://localhost/d",
        "postgresql://u@localhost",
        "postgresql://u@localhost:SECRET/d",
        "postgresql://u%1b@localhost/d",
        "postgresql://u@db..localhost/d",
        f"postgresql://u@{'a' * 64}.localhost/d",
        "mysql://u@localhost/d",
        "host=localhost password=SECRET",
    ],
)
def test_a_url_names_one_host_user_and_database_and_no_password(bad):
    with pytest.raises(InvalidInputError, match="URL") as caught:
        mirroring.target(bad)
    assert "SECRET" not in str(caught.value)


def test_the_commands(postgres, url, cli, ledger, query, tmp_path):
    ledger.append(turn("earlier"), trust="trusted")
    assert "Data will leave this machine" in cli("remote", "connect", url, status=1).stderr
    assert (
        "Nothing leaves" in cli("remote", "status").stdout + cli("remote", "push", status=1).stderr
    )
    cli("remote", "connect", url, "--yes", "--earlier")
    assert "Data may leave this machine, to 127.0.0.1. Pending: 1 turn." in cli("status").stdout
    ledger.append(turn("deleted"), trust="trusted")
    assert "Pushed 2 turns" in cli("remote", "push").stdout
    assert "Pending" not in cli("delete", "s", "--turn", "deleted", "--yes").stdout
    assert json.loads(cli("remote", "status", "--json").stdout)["waitingDeletions"] == 0

    other = {"CHATLEDGER_DB": str(tmp_path / "new" / "ledger.db")}
    assert "1 new turn" in cli("remote", "restore", url, **other).stdout
    assert "Nothing leaves" in cli("remote", "status", **other).stdout

    assert "Pending: the mirror" in cli("purge", "--all", "--yes", PGPASSFILE="/dev/null").stdout
    assert "that you have since deleted" in cli("remote", "disconnect").stdout
    assert query(COUNT) == [1]
    assert "Erased 1 turn" in cli("remote", "disconnect", "--erase").stdout


def test_switching_mirrors_warns_of_pending_deletions_and_keeps_them(
    postgres, url, cli, ledger, connect, query
):
    connect(ledger).append(turn("deleted"), trust="trusted")
    actions.push(ledger)
    other = postgres.new_database()
    asked = cli("remote", "connect", other, status=1).stderr
    assert ("keeps its copy" in asked, "Deletions are pending" in asked) == (True, False)
    ledger.delete("s")
    assert "keeps its copy" not in cli("remote", "connect", url, status=1).stderr
    assert "Deletions are pending" in cli("remote", "connect", other, "--yes").stderr
    actions.push(ledger)
    assert query(COUNT) == [1]
    actions.push(connect(ledger))
    assert query(COUNT) == [0]


def test_an_administrator_can_set_the_tables_up_for_roles_that_cannot(postgres, url, cli, query):
    theirs = postgres.url(postgres.new_role(), url.rpartition("/")[2])
    assert "chatledger remote schema" in cli("remote", "connect", theirs, "--yes", status=1).stderr
    query(cli("remote", "schema").stdout)
    cli("remote", "connect", theirs, "--yes")


def test_watch_pushes_without_an_editor(url, cli, query, tmp_path):
    cli("remote", "connect", url, "--yes", "--earlier", "--unknown-trust")
    chat = write(tmp_path / "chats" / "a.jsonl", lines(snapshot(request("a"))))
    with subprocess.Popen([sys.executable, "-m", "chatledger", "watch", chat.parent]) as watch:
        try:
            assert until(lambda: query(COUNT) == [1], "the push")
        finally:
            watch.terminate()
