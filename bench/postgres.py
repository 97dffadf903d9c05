"""A throw-away PostgreSQL server on loopback, for the tests and the benchmark."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Self

import psutil
import psycopg
import trustme

PASSWORD = "PLANTED-password"


def _program(name: str) -> str:
    found = shutil.which(name) or max(
        Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None
    )
    if found is None:
        raise RuntimeError("PostgreSQL is not installed. scripts/test installs it.")
    return str(found)


class Postgres:
    """Its certificate names 127.0.0.1, and is signed by `ca_file`."""

    def __init__(self) -> None:
        self._folder = folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self._data, self._names = folder / "data", itertools.count()
        self.ca_file = folder / "ca.pem"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            folder / "own.pem"
        )
        (folder / "own.pem").chmod(0o600)
        (folder / "password").write_text(PASSWORD)
        self._as: dict[str, Any] = {"cwd": folder}
        if os.geteuid() == 0:  # It refuses to run as root.
            self._as["user"] = "nobody"
            for path in (folder, *folder.iterdir()):
                shutil.chown(path, "nobody")
        options = [
            "-U",
            "admin",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-E",
            "utf8",
            "--no-sync",
        ]
        subprocess.check_output(
            [_program("initdb"), "--no-locale", *options, self._data], **self._as
        )
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port: int = free.getsockname()[1]
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self._folder)

    def start(self, tls: bool = True) -> None:
        own = self._folder / "own.pem"
        settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
        }
        settings |= {"ssl": tls, "ssl_cert_file": own, "ssl_key_file": own}
        command = [
            _program("postgres"),
            "-D",
            str(self._data),
            *(f"--{k}={v}" for k, v in settings.items()),
        ]
        self.process = psutil.Popen(command, stderr=subprocess.DEVNULL, **self._as)
        for _ in range(1200):
            try:
                return self.connect().close()
            except psycopg.OperationalError:
                time.sleep(0.1)
        raise RuntimeError("PostgreSQL did not start")

    def kill(self) -> None:
        """As a power cut would."""
        if self.process.poll() is None:
            self.process.suspend()
            family = [*self.process.children(), self.process]
            for process in family:
                process.kill()
            psutil.wait_procs(family, 2)
            (self._data / "postmaster.pid").unlink()

    def url(self, user: str = "admin", database: str = "postgres", host: str = "127.0.0.1") -> str:
        return f"postgresql://{user}@{host}:{self.port}/{database}"

    def connect(self, url: str | None = None) -> psycopg.Connection[Any]:
        return psycopg.connect(url or self.url(), password=PASSWORD, autocommit=True)

    def new_role(self) -> str:
        name = f"role{next(self._names)}"
        with self.connect() as admin:
            admin.execute(f"CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}'".encode())
        return name

    def new_database(self) -> str:
        """Returns the URL of an ordinary role that owns it."""
        name = self.new_role()
        with self.connect() as admin:
            admin.execute(f"CREATE DATABASE {name} OWNER {name}".encode())
        return self.url(name, name)
