"""Writes the fixture of the present storage format. Those of earlier formats are never rewritten.

Usage: python tests/journal/stored/write.py
"""

import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from typer.testing import CliRunner

from tachava.cli.app import app
from tachava.journal.records import FORMAT

HERE = Path(__file__).resolve().parent
# Each run's file, further flags, and the exit code that it stops with.
RUNS = {
    "finished": ("ledger.yaml", [], 0),
    "towers": ("towers.yaml", ["--max-calls", "45"], 3),
    "rows": ("rows.yaml", ["--max-calls", "9"], 3),
    "approval": ("parcels.yaml", [], 3),
}


def main():
    target = HERE / f"format-{FORMAT}.db"
    if target.exists():
        sys.exit(f"{target.name} exists, and later versions must go on reading it as it is.")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(HERE / "jobs", ".", dirs_exist_ok=True)
        for name, (file, flags, code) in RUNS.items():
            model = ["--model", "sim:error=0.1,seed=1", "--seed", "1"]
            words = ["run", "-f", file, "--run-id", name, "--db", "runs.db", *model, *flags]
            done = CliRunner().invoke(app, words, catch_exceptions=False)
            assert done.exit_code == code, done.output
        with closing(sqlite3.connect("runs.db", isolation_level=None)) as database:
            # So that the runs go on in whichever folder holds the jobs.
            moved = "UPDATE store SET value = CAST(replace(value, ?, '.') AS BLOB)"
            database.execute(moved, [os.getcwd()])
            database.execute("VACUUM INTO ?", [str(target)])
        assert os.getcwd().encode() not in target.read_bytes()


if __name__ == "__main__":
    main()
