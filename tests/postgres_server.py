"""A real Postgres server on loopback, in a folder of its own.

    with PostgresServer() as server:
        url = server.new_database()     # or server.url
        server.stop()
        server.start()

`MISSING` says why there can be none on this machine, and is None if there can. `NO_POOLER` does
the same for `pooler`.
"""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

USER = "tachava"
PASSWORD = "open-sesame"
# Postgres and PgBouncer refuse to run as root.
_OWNER = "postgres" if os.name == "posix" and os.geteuid() == 0 else None


def _binaries():
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else []
    found += sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    return next((path.parent for path in found if path.with_name("pg_ctl").exists()), None)


_BINARIES = _binaries()
MISSING = None if _BINARIES else "Postgres is not installed: initdb and pg_ctl were not found"
_PGBOUNCER = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
NO_POOLER = MISSING or (None if _PGBOUNCER else "PgBouncer is not installed")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(process, port, log):
    """Returns once the process listens."""
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise RuntimeError(f"{process.args[0]} did not start: {log.read_text()[-4000:]}")


@contextmanager
def pooler(server, **settings):
    """The URL of `server.url` behind a PgBouncer. `settings` are lines of pgbouncer.ini."""
    port, folder = free_port(), server.folder
    users, config, log = (folder / f"pooler{port}.{kind}" for kind in ("txt", "ini", "log"))
    place = {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
    access = {"auth_type": "scram-sha-256", "auth_file": users}
    lines = ["[databases]", f"* = host=127.0.0.1 port={server.port}", "[pgbouncer]"]
    lines += [f"{name} = {value}" for name, value in (settings | place | access).items()]
    users.write_text(f'"{USER}" "{PASSWORD}"\n')
    config.write_text("\n".join([*lines, ""]))
    for path in (users, config) if _OWNER else ():
        shutil.chown(path, _OWNER)
    with (
        log.open("w") as output,
        subprocess.Popen([_PGBOUNCER, config], user=_OWNER, stderr=output) as process,
    ):
        try:
            wait_for(process, port, log)
            yield server.url.replace(f":{server.port}/", f":{port}/")
        finally:
            process.kill()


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

    def __enter__(self):
        if MISSING:
            raise RuntimeError(MISSING)
        self.port = free_port()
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
        if _OWNER:
            for path in (self.folder, secret):
                shutil.chown(path, _OWNER)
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
            user=_OWNER,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            log = self.folder / "log"
            raise RuntimeError(f"{program}: {done.stderr}{log.read_text() if log.exists() else ''}")
