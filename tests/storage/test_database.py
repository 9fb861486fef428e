from concurrent.futures import ThreadPoolExecutor

from langgraph.checkpoint.base import empty_checkpoint

from tachava.storage import catalog
from tachava.storage.connect import open_database
from tachava.storage.database import thread
from tachava.storage.location import locate


def test_several_connections_may_create_and_write_one_file_at_once(tmp_path):
    path = tmp_path / "new" / "runs.db"

    def work(name):
        with open_database(path, create=True) as database:
            for step in range(30):
                catalog.save(
                    database.journal(name), catalog.CatalogEntry(name, str(step), "", {}, {}, {})
                )
                database.saver.put(thread(name), empty_checkpoint(), {"step": step}, {})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "abcd"))
    with open_database(path) as database:
        assert sorted(catalog.run_ids(database)) == list("abcd")
        assert database.store.conn.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def test_an_empty_file_becomes_a_database(tmp_path):
    (tmp_path / "runs.db").touch()
    with open_database(tmp_path / "runs.db", create=True) as database:
        assert catalog.run_ids(database) == []


def test_a_link_to_a_database_shares_its_locks(tmp_path):
    (tmp_path / "link.db").symlink_to(tmp_path / "runs.db")
    with open_database(locate("runs.db")) as database, open_database(locate("link.db")) as linked:
        with database.holding("r"):
            assert linked.is_held("r")
        assert not linked.is_held("r")
