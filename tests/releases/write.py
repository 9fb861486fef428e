"""Writes an archive of runs that a release stored. An archive is never written again.

Copy this folder and tests/killed_tools.py to the same places in a checkout of the release, and
name the archive after its commit:

    python tests/releases/write.py 2b32a39

The archive has a folder JOB/STOP for each stop of each job in `jobs.py`. It holds what a process
left behind that ran the job up to that stop:

    finished        the job's end
    paused          its first pause, for a question or an approval
    budget-N        a pause after N model calls

At the other stops, the process kills itself with SIGKILL. `-N` picks the Nth such moment:

    before-NODE     a checkpoint is stored whose next node is NODE
    TITLE-N         a model is asked for a reply of that title, and the reply before is stored
    TOOL-not-made   a call's intent is stored, and the tool has had no effect
    TOOL-made       the tool has had its effect, and the result is not stored
"""

import os
import shutil
import signal
import sqlite3
import sys
import tarfile
import tempfile
import time
import traceback
from collections import Counter
from contextlib import chdir, closing
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

import killed_tools  # noqa: E402
from langgraph.checkpoint.sqlite import SqliteSaver  # noqa: E402
from releases.jobs import JOBS, stops_of  # noqa: E402
from releases.users import DATABASE, ENOUGH_CALLS, FOLDER  # noqa: E402
from scripted import Scripted  # noqa: E402

# Replies are stored once a second.
SECONDS_TO_STORE = 1.1


def next_nodes(checkpoint):
    values = checkpoint["channel_values"]
    routed = {name.rpartition(":")[2] for name in values if name.startswith("branch:")}
    return routed | {send.node for send in values.get("__pregel_tasks", ())}


def kill_at(stop):
    put, generate, done = SqliteSaver.put, Scripted._generate, killed_tools._done
    counts = Counter()

    def reach(moment):
        counts[moment] += 1
        if stop in (moment, f"{moment}-{counts[moment]}"):
            os.kill(os.getpid(), signal.SIGKILL)

    def saving(saver, config, checkpoint, *rest):
        saved = put(saver, config, checkpoint, *rest)
        for node in next_nodes(checkpoint):
            reach(f"before-{node}")
        return saved

    def generating(model, *arguments, **options):
        reach(title := options["response_schema"]["title"])
        if stop == f"{title}-{counts[title] + 1}":
            time.sleep(SECONDS_TO_STORE)
        return generate(model, *arguments, **options)

    def doing(line):
        tool = line.split()[0].removesuffix("ed")
        reach(f"{tool}-not-made")
        done(line)
        reach(f"{tool}-made")
        return line

    SqliteSaver.put, Scripted._generate, killed_tools._done = saving, generating, doing


def run_until(job, stop):
    """This runs in a process of its own."""
    job.prepare(job)
    if stop.startswith("budget-"):
        assert job.begin(int(stop.removeprefix("budget-")))["status"] == "paused"
    elif stop == "paused":
        assert job.begin(ENOUGH_CALLS)["status"] == "paused"
    else:
        kill_at(stop)
        output = job.see_through(job.begin(ENOUGH_CALLS))
        assert stop == "finished", "the job ended before it was killed"
        assert {key: output[key] for key in job.ends} == job.ends, output
        assert killed_tools.log() == job.effects


def write_run(job, stop):
    if not (child := os.fork()):
        try:
            run_until(job, stop)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) in (0, -signal.SIGKILL)
    shutil.rmtree(f"{DATABASE}-locks", ignore_errors=True)
    Path("job.json").unlink(missing_ok=True)
    with closing(sqlite3.connect(DATABASE, isolation_level=None)) as database:
        moved = "UPDATE store SET value = CAST(replace(value, ?, ?) AS BLOB)"
        database.execute(moved, [os.getcwd(), FOLDER])
        database.execute("VACUUM")
    for file in filter(Path.is_file, Path().rglob("*")):
        for path in (tempfile.gettempdir(), sys.prefix, Path.home()):
            assert f"{path}/".encode() not in file.read_bytes(), file


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname, member.mtime = 0, 0, "", "", 0
    return member


def main(commit):
    target = HERE / f"{commit}.tar.xz"
    if target.exists():
        sys.exit(f"{target.name} exists, and later versions must go on reading it as it is.")
    os.environ["TACHAVA_EMBEDDINGS"] = "none"
    with tempfile.TemporaryDirectory() as out:
        for name, stop in stops_of(commit):
            print(name, stop, flush=True)
            (folder := Path(out, name, stop)).mkdir(parents=True)
            with chdir(folder):
                write_run(JOBS[name], stop)
        with tarfile.open(target, "w:xz", preset=9) as archive:
            for file in sorted(filter(Path.is_file, Path(out).rglob("*"))):
                archive.add(file, file.relative_to(out), filter=anonymous)


if __name__ == "__main__":
    main(*sys.argv[1:])
