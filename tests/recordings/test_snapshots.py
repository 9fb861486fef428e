"""Short runs ask, stream, store and return what their snapshots show.

After a change that is meant to alter that, run `write.py` and review the snapshots' diff.
"""

from difflib import unified_diff

from recordings.transcripts import FOLDER, snapshots


def test_each_run_matches_its_snapshot():
    found = snapshots()
    assert {*found} == {*FOLDER.iterdir()}
    changes = [
        line
        for file, text in found.items()
        for line in unified_diff(
            file.read_text("utf-8").split("\n"), text.split("\n"), file.name, "now", lineterm=""
        )
    ]
    assert not changes, "\n".join(changes)
