"""The mirror behind a real PgBouncer, which gives each transaction any of its connections."""

import os
import shutil
import socket
import subprocess

import psycopg
import pytest

from bench.fixtures.postgres import PASSWORD
from chatledger.mirror import actions
from chatledger.model.consent import Privacy
from chatledger.model.errors import RemoteError
from chatledger.model.mirror import Choices
from chatledger.model.reports import Purge
from chatledger.rules import mirroring
from tests.chats import prompts, turn
from tests.editor.waiting import until

SETTINGS = """
[databases]
{database} = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {users}
pool_mode = transaction
default_pool_size = 1
"""
LEFT_BEHIND = """SELECT (SELECT count(*) FROM pg_prepared_statements),
                   (SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()),
                   current_setting('idle_in_transaction_session_timeout')"""


@pytest.fixture
def pooled(postgres, url, tmp_path_factory):
    """The URL of a database through PgBouncer. All its clients share one connection."""
    direct = mirroring.target(url)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("pgbouncer")
    users, settings = folder / "users.txt", folder / "pgbouncer.ini"
    users.write_text(f'"{direct.user}" "{PASSWORD}"\n')
    settings.write_text(
        SETTINGS.format(
            database=direct.database, server_port=postgres.port, port=port, users=users.name
        )
    )
    folder.chmod(0o755)
    # Debian keeps the program off an ordinary user's PATH, and it refuses to run as root.
    command = [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", "--quiet", settings.name]
    with subprocess.Popen(command, cwd=folder, user=None if os.geteuid() else "nobody") as pooler:

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            until(listens, "PgBouncer to listen")
            yield url.replace(f":{postgres.port}/", f":{port}/")
        finally:
            pooler.kill()


def test_all_of_the_mirror_works_in_transaction_mode(pooled, ledger, new_ledger, monkeypatch):
    monkeypatch.setenv("PGOPTIONS", "-c search_path=elsewhere")
    target = mirroring.target(pooled)
    actions.connect(ledger, target, Choices(), PASSWORD)
    # psycopg would prepare a statement on its sixth use, and a restore runs two for each chat.
    chats = [f"chat{n}" for n in range(9)]
    for chat in chats:
        ledger.append(turn("a", f"Asked in {chat}", chat), trust="trusted")
        assert actions.push(ledger, lambda _: PASSWORD) == 1
    ledger.delete(chats.pop())
    ledger.purge(Purge(text=f"in {chats.pop()}"))
    actions.push(ledger, lambda _: PASSWORD)
    for fresh in (new_ledger(), new_ledger()):
        actions.restore(fresh, target, PASSWORD, Privacy())
        assert [prompts(fresh, chat) for chat in chats] == [[f"Asked in {c}"] for c in chats]
    assert actions.erase(target, PASSWORD) == len(chats)
    with psycopg.connect(pooled, password=PASSWORD, options="") as next_client:
        assert next_client.execute(LEFT_BEHIND).fetchall() == [(0, 0, "0")]


def test_a_poolers_refusal_names_its_cause(pooled, ledger):
    with pytest.raises(RemoteError, match="refused the password"):
        actions.connect(ledger, mirroring.target(pooled), Choices(), "wrong")
    with pytest.raises(RemoteError, match="no such user or database"):
        actions.connect(ledger, mirroring.target(f"{pooled}x"), Choices(), PASSWORD)
