from langgraph.checkpoint.base import empty_checkpoint

from tachava.state.goals import WORK
from tachava.storage.connect import open_database
from tachava.storage.database import thread
from tachava.storage.history import checkpoint_before
from tachava.storage.records import FORMAT


def test_a_head_that_repair_cut_anew_counts_only_while_its_steps_are_the_same(tmp_path):
    with open_database(tmp_path / "runs.db", create=True) as database:
        ids = []

        def save(prev, first, rows):
            segment = {"prev": prev, "first": first, "belief": "", "rows": rows}
            checkpoint = empty_checkpoint()
            checkpoint["channel_values"] = {
                "header": {"format": FORMAT},
                "head": database.journal("r").add(segment),
                "step_count": first + len(rows),
                "goals": [{}],
                "agenda": WORK,
                "memory": {"recheck": None},
            }
            database.saver.put(thread("r"), checkpoint, {"step": len(ids)}, {})
            ids.append(checkpoint["id"])
            return checkpoint["channel_values"]["head"]

        save(save(None, 0, ["a", "b"]), 2, ["wrong"])
        save(None, 0, ["a", "b", "right", "d"])
        assert checkpoint_before(database, "r", database.state("r"), 3) == ids[0]
