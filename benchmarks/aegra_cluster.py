"""Postgres, Redis and instances of Aegra on loopback, started as docs/scaling.md says."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tests"))
from postgres_server import PostgresServer  # noqa: E402


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def kill(self) -> None:
        """With its children and with no warning, as when a machine is lost."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@dataclass(frozen=True)
class Cluster:
    database: str
    instances: list[Server]


@contextmanager
def cluster(aegra: Path, count: int, folder: Path, settings: dict[str, str]) -> Iterator[Cluster]:
    """`aegra` is the environment that has Aegra and tachava. The logs go in `folder`."""
    redis = ["redis-server", "--bind", "127.0.0.1", "--dir", folder, "--save", ""]
    uvicorn = [aegra / "bin/uvicorn", "on_aegra:app", "--app-dir", "deploy", "--host", "127.0.0.1"]
    uvicorn += ["--env-file", "deploy/aegra.env"]
    with ExitStack() as stack:
        database = stack.enter_context(PostgresServer(max_connections=60 * count)).new_database()
        broker = stack.enter_context(_started(redis, {}, folder / "redis.log"))
        places = {"DATABASE_URL": database, "REDIS_URL": f"redis://127.0.0.1:{broker.port}"}
        # One after another, since the first creates the tables.
        instances = [
            stack.enter_context(_started(uvicorn, settings | places, folder / f"aegra{number}.log"))
            for number in range(count)
        ]
        yield Cluster(database, instances)


@contextmanager
def _started(command: list[str | Path], settings: dict[str, str], log: Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--port", str(port)],
            cwd=ROOT,
            # None of the developer's keys, databases or tracing may reach it.
            env={"PATH": os.environ["PATH"], **settings},
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    server = Server(process, port)
    try:
        _wait_for(server, log)
        yield server
    finally:
        server.kill()


def _wait_for(server: Server, log: Path) -> None:
    deadline = time.monotonic() + 300
    while server.process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", server.port)):
            return
        time.sleep(0.1)
    raise SystemExit(f"The server did not start:\n{log.read_text()[-4000:]}")
