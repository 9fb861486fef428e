import sys

import pytest

from tachava.storage.location import locate


@pytest.mark.parametrize(
    ("given", "public"),
    [
        ("postgresql://me:hunter2@127.0.0.1:1/runs", "postgresql://me@127.0.0.1:1/runs"),
        (" POSTGRES://me:hunter2%40:x@[::1]/runs ", "postgres://me@[::1]/runs"),
        ("postgresql://:hunter2@127.0.0.1:1,127.0.0.1:2", "postgresql://127.0.0.1:1,127.0.0.1:2"),
        ("postgresql:///runs?pass%77ord=hunter2&user=me", "postgresql:///runs?user=me"),
        ("postgresql:///runs?sslpassword=hunter2", "postgresql:///runs"),
    ],
)
def test_a_url_is_shown_without_its_password(given, public):
    location = locate(given)
    assert str(location) == public
    assert "hunter2" in location.secret and "hunter2" not in repr(location)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("postgresql:me:hunter2@127.0.0.1:1/runs", "cannot be read"),
        ("postgresql://me:x@hunter2@127.0.0.1:1/runs", "percent-encode"),
        ("postgresql://me:1/hunter2@127.0.0.1:1/runs", "percent-encode"),
        ("postgresql://me:1?hunter2@127.0.0.1:1/runs", "percent-encode"),
        ("postgresql://me:hunter2%zz@127.0.0.1:1/runs", "percent-encode"),
        ("postgresql://me:hunter2%ff@127.0.0.1:1/runs", "percent-encode"),
        ("postgresql://me:hunter2\udcff@127.0.0.1:1/runs", "cannot be read"),
        ("postgresql://127.0.0.1:hunter2/runs", "cannot be read"),
        ("postgresql://127.0.0.1:1/runs?password=x&hunter2", "cannot be read"),
        ("postgresql://127.0.0.1:1/runs?pasword=hunter2", "cannot be read"),
        ("postgresql://me:hunter2@127.0.0.1:1/runs?connect_timeout=soon", "connect_timeout"),
        ("postgresql+psycopg://me:hunter2@127.0.0.1:1/runs", "not supported"),
        ("mysql://me:hunter2@127.0.0.1:1/runs", "not supported"),
        ("host=127.0.0.1 port=1 password=hunter2", "not supported"),
        (":memory:", "needs the path of a file"),
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(refused, tmp_path, given, message):
    said = refused("run", "Add 1", "--db", given)
    assert message in said and "hunter2" not in said
    assert not list(tmp_path.iterdir())


def test_postgres_without_its_extra_says_what_to_install(refused, monkeypatch):
    for name in [
        name for name in sys.modules if name.startswith("tachava.storage.postgres.database")
    ]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert ".[postgres]" in refused("runs", "--db", "postgresql://127.0.0.1:1/runs")
