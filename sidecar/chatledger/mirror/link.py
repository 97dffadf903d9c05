"""Connects to the mirror's server, with TLS and deadlines. Its errors never quote the server.

A pooler such as PgBouncer may run each transaction on another connection. So nothing here or in the
callers outlives a transaction: no setting, prepared statement, lock or temporary table.
"""

import os
import socket
import ssl
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg
from psycopg import errors

from chatledger.model.errors import CertificateError, RemoteError
from chatledger.model.mirror import Target
from chatledger.rules import mirroring

Link = psycopg.Connection[Any]
FORMAT = 1
CONNECT_SECONDS, STEP_SECONDS = 10, 120
_SYSTEM_AUTHORITIES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_TOO_SLOW = "is too slow to answer"
_FULL = "has no connection to spare"
_WRONG_PASSWORD = (
    "refused the password. In the editor, connect again; for the CLI, put it in ~/.pgpass"
)
_REFUSALS = {
    "password": _WRONG_PASSWORD,
    "certificate": "has a certificate that could not be verified. Check the host and the CA file",
    "support SSL": "offers no TLS, which is required",
    "timeout": _TOO_SLOW,
    "does not exist": "has no such user or database",
    "no such": "has no such user or database",
    "SASL authentication failed": _WRONG_PASSWORD,
    "too many": _FULL,
    "no more connections": _FULL,
    "pg_hba": "does not let this user in from here",
    "permission denied": "does not let this user into the database",
}


def _options(target: Target, password: str | None) -> dict[str, Any]:
    """The connection options. All that choose the server are set, or libpq would use the environment."""
    default: str | None = ssl.get_default_verify_paths().cafile
    if getattr(
        sys, "frozen", False
    ):  # Its OpenSSL's default is a path on the machine that built it.
        default = os.environ.get("SSL_CERT_FILE")
    candidates = (default, *_SYSTEM_AUTHORITIES)
    system = next((path for path in candidates if path and os.path.isfile(path)), "system")  # noqa: PTH113
    verified = {"sslmode": "verify-full", "sslrootcert": target.ca_file or system}
    return {
        "host": target.host,
        "hostaddr": "",
        "port": target.port,
        "user": target.user,
        "dbname": target.database,
        "password": password,
        "options": "",
        "gssencmode": "disable",
        "client_encoding": "utf8",
        "connect_timeout": CONNECT_SECONDS,
        "application_name": "chatledger",
    } | (verified if mirroring.needs_tls(target) else {"sslmode": "prefer"})


@contextmanager
def opened(target: Target, password: str | None) -> Iterator[Link]:
    try:
        link = psycopg.connect(
            autocommit=True, prepare_threshold=None, **_options(target, password)
        )
    except psycopg.Error as error:
        causes = (cause for hint, cause in _REFUSALS.items() if hint in str(error))
        raise _fault(target, next(causes, "cannot be reached")) from None
    try:
        yield link
    except TimeoutError:
        raise _fault(target, _TOO_SLOW) from None
    except errors.InsufficientPrivilege:
        cause = "denies this user a right. Its owner can run the SQL that `chatledger remote schema` prints"
        raise _fault(target, cause) from None
    except psycopg.Error as error:
        # The server's own message may quote a row.
        if link.closed or not error.sqlstate:
            raise _fault(target, "closed the connection") from None
        raise _fault(target, f"failed ({type(error).__name__}, {error.sqlstate})") from None
    finally:
        link.close()


def _fault(target: Target, cause: str) -> RemoteError:
    kind = CertificateError if cause == _REFUSALS["certificate"] else RemoteError
    return kind(f"The server at {target.host}:{target.port} {cause}.")


@contextmanager
def in_time(link: Link) -> Iterator[None]:
    """Raises TimeoutError if the block takes too long. libpq would wait for ever for a silent server."""
    late = threading.Event()

    def give_up() -> None:
        late.set()
        with (
            suppress(OSError, psycopg.Error),
            socket.socket(fileno=socket.dup(link.fileno())) as same,
        ):
            same.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(STEP_SECONDS, give_up)
    timer.daemon = True
    timer.start()
    try:
        yield
    except psycopg.Error:
        if late.is_set():
            raise TimeoutError from None
        raise
    finally:
        timer.cancel()


@contextmanager
def transaction(link: Link) -> Iterator[None]:
    """A transaction that the server ends if this machine goes silent, so that its locks are freed."""
    with link.transaction():
        with in_time(link):
            link.execute("SET LOCAL idle_in_transaction_session_timeout = '300s'")
        yield


@contextmanager
def writing(link: Link) -> Iterator[None]:
    """A transaction, under a lock that keeps this role's other ledgers from writing."""
    with in_time(link), transaction(link):
        link.execute("SELECT pg_advisory_xact_lock(hashtext('chatledger'), hashtext(current_user))")
        yield


def has_tables(link: Link) -> bool:
    with in_time(link):
        if not link.execute("SELECT to_regnamespace('chatledger')").fetchall()[0][0]:
            return False
        if link.execute("SELECT max(version) FROM chatledger.format").fetchall()[0][0] != FORMAT:
            raise RemoteError("The mirror's tables have a newer format. Update chatledger.")
    return True


def prepare(link: Link) -> None:
    if not has_tables(link):
        # Another ledger may be creating the tables at the same time.
        with in_time(link), suppress(errors.DuplicateSchema, errors.UniqueViolation):
            link.execute(Path(__file__).with_name("schema.sql").read_bytes())
