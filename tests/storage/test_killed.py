"""Runs that a released version was killed in go on to the right end, with each effect made once.

`stored/write_killed.py` says what the name of each moment means.
"""

import tarfile
from pathlib import Path, PurePosixPath

import pytest
from killed_jobs import JOBS, RUN, answer_key, command, resume, see_through
from killed_tools import log, standing

from tachava.models.simulated import answers

KILLED = Path(__file__).parent / "stored" / "killed-1.tar.xz"
NODES = {"begin", "work", "deliberate", "split", "execute", "act", "undo", "review", "amend"}
NODES |= {"repair", "pause", "wait", "finish"}

with tarfile.open(KILLED) as archive:
    KILLS = sorted({str(PurePosixPath(name).parent) for name in archive.getnames()})
IN_DOUBT = [kill for kill in KILLS if kill.endswith("-made")]


@pytest.fixture(scope="module")
def files():
    with tarfile.open(KILLED) as archive:
        return {PurePosixPath(file.name): archive.extractfile(file).read() for file in archive}


@pytest.fixture
def job(kill, files, monkeypatch):
    """The job, with what its killed process left in the working folder."""
    for path, content in files.items():
        if str(path.parent) == kill:
            Path(path.name).write_bytes(content)
    monkeypatch.setattr(answers, "read_puzzle", answer_key)
    return JOBS[kill.partition("/")[0]]


def assert_ends_right(job, output):
    output = see_through(job, output)
    assert (output["status"], standing()) == (job.status, job.effects)
    assert job.result is None or output["result"] == job.result
    # Only a wrong call, or a check that fails, is a reason to undo one.
    assert job.slips or "goal" in job.file or log() == job.effects


def test_a_run_was_killed_before_each_node():
    edges = [kill.partition("/")[2].split("-") for kill in KILLS]
    assert {edge[1] for edge in edges if len(edge) == 2} >= NODES


@pytest.mark.parametrize("kill", [kill for kill in KILLS if kill not in IN_DOUBT])
def test_a_killed_run_is_listed_shown_and_resumed_to_its_end(job):
    (listed,), shown = command("runs"), command("show", RUN)
    assert (listed["run_id"], listed["step_count"]) == (RUN, shown["step_count"])
    assert listed["status"] == shown["status"] in ("interrupted", "paused")
    assert_ends_right(job, resume())


@pytest.mark.parametrize("kill", IN_DOUBT)
def test_a_call_between_its_intent_and_its_result_waits_for_the_user(job, kill):
    before = log()
    assert command("show", RUN)["status"] == "interrupted"
    output = see_through(job, resume())
    assert (output["request"]["replies"], log()) == (["happened", "retry"], before)
    reply = ["--retry"] if kill.endswith("-not-made") else ["--happened", before[-1]]
    assert_ends_right(job, resume(*reply))
