"""Wrote killed-1.tar.xz. It runs only on commit 7a26673, whose private names it patches.

Usage, with this file and tests/killed_*.py copied into a checkout of that commit:
python tests/journal/stored/write_killed.py

Each job is run once. At each moment, what the database has committed is copied with done.txt, which
is all that `kill -9` would leave. The archive holds a folder JOB/MOMENT for each:

    A-B               node A is checkpointed, and node B has not begun
    A-B-unsaved       A's writes are stored, and the checkpoint after them is not
    A-unwritten       A has done all that it does, and has not returned
    mid-vote          some replies of a vote are stored; likewise mid-debate and mid-batch
    TOOL-not-made     the intent is stored, and the tool has not been called
    TOOL-made         the tool has had its effect, and the result is not stored
"""

import json
import os
import shutil
import sqlite3
import sys
import tarfile
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, chdir, closing
from pathlib import Path
from unittest.mock import patch

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1]))

import killed_tools  # noqa: E402
from killed_jobs import FLAWLESS, JOBS, ROWS, RUN, answer_key, command, see_through  # noqa: E402
from langgraph.config import get_config  # noqa: E402

from tachava.graphs import solver  # noqa: E402
from tachava.journal.retention import ThinningSaver  # noqa: E402
from tachava.models.simulated import SimulatedModel  # noqa: E402

# These keep every moment. The other jobs keep those that none before them has reached.
WHOLE = ("steps", "checked_steps", "planned", "hanoi", "rows", "tool_steps", "undone_call")
WHOLE += ("tool_goal", "tool_rows")
# And these, where their state is of another kind.
ALSO = {
    "light_steps": ("work-repair", "repair-repair", "repair-work"),
    "question": ("pause-wait", "wait-replied"),
    "budget_in_rows": ("work-pause", "pause-wait", "wait-work"),
    "approval": ("pause-wait", "wait-replied"),
    "mended_call": ("work-repair", "repair-work", "repair-deliberate", "amend-undo"),
}


class Killer:
    def __init__(self, name, out, reached):
        self.name, self.out, self.reached = name, out, reached
        self.last, self.slipped, self.counts = "start", Counter(), Counter()
        self.lock = threading.Lock()

    def kill(self, moment):
        target = self.out / self.name / moment
        with self.lock:
            is_wanted = self.name in WHOLE or moment in ALSO.get(self.name, ())
            if target.exists() or (moment in self.reached and not is_wanted):
                return
            self.reached.add(moment)
            target.mkdir(parents=True)
            with closing(sqlite3.connect("runs.db")) as live:
                live.execute("VACUUM INTO ?", [str(target / "runs.db")])
            for file in (*Path().glob("*.csv"), *Path().glob("done.txt")):
                shutil.copy2(file, target)
        with closing(sqlite3.connect(target / "runs.db", isolation_level=None)) as copy:
            # So that the run goes on in whichever folder holds it.
            moved = "UPDATE store SET value = CAST(replace(value, ?, '.') AS BLOB)"
            copy.execute(moved, [os.getcwd()])
            copy.execute("VACUUM")
        assert tempfile.gettempdir().encode() not in (target / "runs.db").read_bytes()

    def node(self, function):
        def watched(state, run_or_config):
            name = get_config()["metadata"]["langgraph_node"]
            edge = f"{self.last}-{name}"
            self.counts[edge] += 1
            # The second time, there is more behind the run that it could lose.
            if edge == "work-work" and self.counts[edge] == 2:
                shutil.rmtree(self.out / self.name / edge, ignore_errors=True)
            # `wait` runs twice: up to its interrupt, and again with the reply.
            self.kill(edge if edge != "wait-wait" else "wait-replied")
            self.last = name
            update = function(state, run_or_config)
            if name in ("act", "undo", "amend"):
                self.kill(f"{name}-unwritten")
            return update

        watched.__name__ = function.__name__
        return watched

    def patches(self):
        bound, threaded, put = solver.bound, solver.threaded, ThinningSaver.put
        generate, done = SimulatedModel._generate, killed_tools._done

        def saving(saver, config, checkpoint, *rest):
            routes = [name for name in checkpoint["channel_values"] if name.startswith("branch:")]
            if self.name == "undone_call" and routes and self.last != "start":
                time.sleep(0.05)  # the writes are stored by another thread
                self.kill(f"{self.last}-{routes[0].rpartition(':')[2]}-unsaved")
            return put(saver, config, checkpoint, *rest)

        def generating(model, messages, *rest, **options):
            title = options["response_schema"]["title"]
            self.counts[title] += 1
            moments = {("sample", 2): "mid-vote", ("ruling", 1): "mid-debate"}
            if "for_each" in JOBS[self.name].file and "row = {'name': 'fare'" in messages[-1].text:
                self.counts["third row"] += 1
                if self.counts["third row"] == 2:
                    self.kill("mid-batch")
            if moment := moments.get((title, self.counts[title])):
                self.kill(moment)
            result = generate(model, messages, *rest, **options)
            for right, wrong in JOBS[self.name].slips.items():
                message = result.generations[0].message
                is_due = title == "sample" and json.dumps(right) in message.content
                if is_due and self.slipped[right] < (1 if self.name == "light_steps" else 6):
                    self.slipped[right] += 1
                    message.content = message.content.replace(json.dumps(right), json.dumps(wrong))
            return result

        def misled(prompt, plan):
            """Every role misreads the step of one job, until its call has been made."""
            if self.name == "too_late" and not killed_tools.log():
                prompt = prompt.replace("lamp", "vase")
            return answer_key(prompt, plan)

        def doing(line):
            tool = line.split()[0].removesuffix("ed")
            self.kill(f"{tool}-not-made")
            done(line)
            self.kill(f"{tool}-made")
            return line

        return [
            patch.object(solver, "bound", lambda kit, f: bound(kit, self.node(f))),
            patch.object(solver, "threaded", lambda f, name: threaded(self.node(f), name)),
            patch.object(ThinningSaver, "put", saving),
            patch.object(SimulatedModel, "_generate", generating),
            patch.object(killed_tools, "_done", doing),
            patch("tachava.nodes.panel.SAVE_EVERY", -1),
            patch("tachava.models.answers.read_puzzle", misled),
        ]


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname, member.mtime = 0, 0, "", "", 0
    return member


def main():
    target, reached = HERE / "killed-1.tar.xz", set()
    if target.exists():
        sys.exit(f"{target.name} exists, and later versions must go on reading it as it is.")
    with tempfile.TemporaryDirectory() as out:
        for name in sorted(JOBS, key=lambda name: name not in WHOLE):
            job = JOBS[name]
            with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
                for change in Killer(name, Path(out), reached).patches():
                    stack.enter_context(change)
                Path("job.json").write_text(json.dumps(job.file))
                if "for_each" in job.file:
                    Path("rows.csv").write_text(ROWS)
                flags = ["--run-id", RUN, "--model", FLAWLESS, "--seed", "1"]
                output = see_through(job, command("run", "-f", "job.json", *flags))
                assert output["status"] == job.status, (name, output)
                assert killed_tools.standing() == job.effects, (name, killed_tools.log())
            print(name, *sorted(path.name for path in Path(out, name).glob("*")))
        with tarfile.open(target, "w:xz") as archive:
            for file in sorted(Path(out).glob("*/*/*")):
                archive.add(file, file.relative_to(out), filter=anonymous)


if __name__ == "__main__":
    main()
