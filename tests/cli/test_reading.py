from pathlib import Path

from tachava.storage import catalog
from tachava.storage.connect import open_database


def test_runs_lists_more_than_a_stores_page_newest_first(cli, data):
    with open_database(Path("runs.db"), create=True) as database:
        for day in range(10, 25):
            entry = catalog.CatalogEntry(
                f"r{day}", "A task", f"2026-01-{day}T00:00:00+00:00", {}, {}, {}
            )
            catalog.save(database.journal(entry.id), entry)
        with database.holding("r24"):
            listed = data("runs")
    assert [run["run_id"] for run in listed] == [f"r{day}" for day in range(24, 9, -1)]
    assert [run["status"] for run in listed[:2]] == ["running", "interrupted"]
    assert len(cli("runs").stdout.splitlines()) == 16


def test_export_gives_every_action(cli, data, write):
    file = write("s.txt", "\n".join(f"Add {n}" for n in range(1, 23)))
    cli("run", "-f", file, "--run-id", "r", "--strategy", "vote", "--margin", 2)
    actions = [f"value = value + {n}" for n in range(1, 23)]
    assert cli("export", "r", "--format", "actions").stdout.splitlines() == actions
    assert data("export", "r") == actions


def test_an_action_of_several_lines_is_exported_on_one(cli, data, write, model):
    model.fault = lambda number, title: {"actions": ["value = 1\nother = value + 7"]}
    done = cli("run", "-f", write("s.txt", "Set up"), "--run-id", "r", "--strategy", "single")
    assert "Assumed: " in done.stderr
    assert cli("export", "r").stdout == "value = 1\\nother = value + 7\n"
    assert data("export", "r") == ["value = 1\nother = value + 7"]


def test_text_cannot_steer_the_terminal(cli, write):
    file = write("s.txt", "Add 1")
    shown = [cli("run", "[/bold] \x1b]0;x\x07", "-f", file, "--run-id", "r"), cli("show", "r")]
    assert all("\x1b" not in done.output for done in (*shown, cli("runs")))
    assert "[/bold] \\u001b]0;x\\u0007" in shown[1].stdout
