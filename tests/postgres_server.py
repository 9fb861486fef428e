"""A real Postgres server on loopback, in a folder of its own.

    with PostgresServer() as server:
        url = server.new_database()     # or server.url
        server.stop()
        server.start()

`MISSING` says why there can be none on this machine, and is None if there can.
"""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

USER = "tachava"
PASSWORD = "open-sesame"


def _binaries():
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else []
    found += sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    return next((path.parent for path in found if path.with_name("pg_ctl").exists()), None)


_BINARIES = _binaries()
MISSING = None if _BINARIES else "Postgres is not installed: initdb and pg_ctl were not found"


def sql(url, statement, *values):
    """The rows of one statement, in a session of its own."""
    import psycopg

    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else []


def dump(url):
    """Every row of tachava's tables, as the bytes that the server sends, by table."""
    import psycopg

    tables = {}
    with psycopg.connect(url) as connection:
        names = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'tachava'")
        for (name,) in names.fetchall():
            with connection.cursor().copy(f"COPY tachava.{name} TO STDOUT (FORMAT binary)") as copy:
                tables[name] = b"".join(copy)
    return tables


class PostgresServer:
    """`settings` are lines of postgresql.conf, such as fsync="off"."""

    def __init__(self, **settings):
        self._settings = settings
        self._numbers = count(1)
        # Postgres refuses to run as root.
        self._owner = "postgres" if os.name == "posix" and os.geteuid() == 0 else None

    def __enter__(self):
        if MISSING:
            raise RuntimeError(MISSING)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self.url = self.url_of("postgres")
        self.folder = Path(tempfile.mkdtemp(prefix="tachava-postgres-"))
        self._data = self.folder / "data"
        try:
            self._create()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        try:
            self.stop("immediate")
        finally:
            shutil.rmtree(self.folder)

    def url_of(self, database):
        return f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"runs{next(self._numbers)}"
        sql(self.url, f"CREATE DATABASE {name}")
        return self.url_of(name)

    def file_of(self, url, table):
        return self._data / sql(url, "SELECT pg_relation_filepath(%s)", table)[0][0]

    def start(self):
        """Returns once the server takes connections. The port stays the same."""
        if not self._is_running():
            self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log")

    def stop(self, mode="fast"):
        """The mode "immediate" is a crash, from which the next start recovers."""
        if self._is_running():
            self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def _is_running(self):
        return (self._data / "postmaster.pid").exists()

    def _create(self):
        secret = self.folder / "password"
        secret.write_text(PASSWORD)
        if self._owner:
            for path in (self.folder, secret):
                shutil.chown(path, self._owner)
        access = ("--username", USER, "--pwfile", secret, "--auth", "scram-sha-256")
        self._run("initdb", *access, "--encoding", "UTF8", "--no-locale", "--no-sync")
        place = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""}
        with (self._data / "postgresql.conf").open("a") as file:
            for name, value in (self._settings | place).items():
                file.write(f"{name} = '{value}'\n")

    def _run(self, program, *arguments):
        done = subprocess.run(
            [_BINARIES / program, *arguments, "--pgdata", self._data],
            cwd=self.folder,
            user=self._owner,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            log = self.folder / "log"
            raise RuntimeError(f"{program}: {done.stderr}{log.read_text() if log.exists() else ''}")
