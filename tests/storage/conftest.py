import json
import sys

import pytest
from postgres_server import MISSING, PostgresServer, sql
from typer.testing import CliRunner

from tachava.cli.app import app

TOOLS = '''
def ignore(number):
    pass

sent, before, after = [], ignore, ignore

def send(number: int) -> int:
    """Sends a parcel."""
    before(number)
    sent.append(number)
    after(number)
    return number

TOOLS = [send]
'''


@pytest.fixture(scope="session")
def _postgres():
    if MISSING:
        pytest.skip(MISSING)
    with PostgresServer(fsync="off", autovacuum="off") as server:
        yield server


@pytest.fixture
def postgres(_postgres):
    yield _postgres
    _postgres.start()


@pytest.fixture
def url(postgres, monkeypatch):
    """An empty Postgres database, which commands use unless they are given --db."""
    # Far quicker than a new database, whose hundreds of files must be copied and deleted.
    sql(postgres.url, "DROP SCHEMA IF EXISTS tachava, public CASCADE; CREATE SCHEMA public")
    monkeypatch.setenv("TACHAVA_DB", postgres.url)
    return postgres.url


@pytest.fixture
def cli(monkeypatch):
    """Runs a command in this process, on the simulated model, and checks its exit code."""
    monkeypatch.setenv("TACHAVA_MODEL", "sim:error=0")

    def cli(*arguments, code=0):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == code, done.output
        return done

    return cli


@pytest.fixture
def data(cli):
    return lambda *arguments, code=0: json.loads(cli(*arguments, "--json", code=code).stdout)


@pytest.fixture
def refused(cli):
    """What a command says as it ends with one error and no data."""

    def refused(*arguments):
        done = cli(*arguments, code=2)
        assert (done.stdout, done.stderr.count("Error: ")) == ("", 1)
        return done.stderr

    return refused


@pytest.fixture
def job(tmp_path):
    """Writes a task file, and gives the arguments that run it."""

    def job(steps, run_id="r", **more):
        (tmp_path / f"{run_id}.json").write_text(json.dumps({"steps": steps, **more}))
        return ["run", "-f", f"{run_id}.json", "--run-id", run_id, "--seed", "1"]

    return job


@pytest.fixture
def parcels(job, tmp_path, monkeypatch):
    """A tool that cannot be undone. Its `job` sends 1, 2 and 3; `before` and `after` are hooks."""
    (tmp_path / "parcels.py").write_text(TOOLS)
    monkeypatch.syspath_prepend(tmp_path)
    module = __import__("parcels")
    steps = [f"Run `last = send(number={number})`" for number in (1, 2, 3)]
    module.job = job(steps, tools={"python": ["parcels:TOOLS"]})
    yield module
    del sys.modules["parcels"]
