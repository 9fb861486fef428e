"""Runs that releases stored are read, and resumed to the right end with each effect made once.

Each case is COMMIT/JOB/STOP. `releases/jobs.py` has the jobs, and `releases/write.py` the stops.
"""

import sqlite3
import tarfile
from collections import defaultdict
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest
from killed_tools import log, standing
from releases.jobs import JOBS, git, stops_of
from releases.users import COMMITS, DATABASE, FOLDER, RUN, CommandJob, command, data
from scripted import Scripted

ARCHIVES = Path(__file__).parents[1] / "releases"
FIRST, SECOND = COMMITS[:2]
CASES = [f"{commit}/{name}/{stop}" for commit in COMMITS for name, stop in stops_of(commit)]
COMMAND_CASES = [case for case in CASES if isinstance(JOBS[case.split("/")[1]], CommandJob)]


def of_both(cases, and_later=""):
    """These cases of both commits, and more of the second."""
    both = [f"{commit}/{case}" for commit in (FIRST, SECOND) for case in cases.split()]
    return both + [f"{SECOND}/{case}" for case in and_later.split()]


@cache
def archived(commit):
    """The files of each job and stop, by their paths."""
    files = defaultdict(dict)
    with tarfile.open(ARCHIVES / f"{commit}.tar.xz") as archive:
        for member in archive:
            name, stop, path = member.name.split("/", 2)
            files[name, stop][Path(path)] = archive.extractfile(member).read()
    return files


@pytest.fixture
def job(case):
    """The job, with what its process left in the working folder."""
    commit, name, stop = case.split("/")
    for path, content in archived(commit)[name, stop].items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    with closing(sqlite3.connect(DATABASE, isolation_level=None)) as database:
        moved = "UPDATE store SET value = CAST(replace(value, ?, ?) AS BLOB)"
        database.execute(moved, [FOLDER, Path.cwd().as_posix()])
    return JOBS[name]


def status_at(stop):
    if stop == "finished":
        return "succeeded"
    return "paused" if stop.startswith(("paused", "budget", "before-wait")) else "interrupted"


def assert_ends_right(job):
    output = job.see_through(job.resume())
    assert {key: output[key] for key in job.ends} == job.ends
    if job.rows:
        assert [row["outputs"] for row in data("export", RUN, "--format", "csv")] == job.rows
    if Path("repo").exists():
        assert git("diff", "main", output["result"]["branch"]).count("+    return a + b") == 2
    return output


@pytest.mark.parametrize("case", [case for case in CASES if case not in COMMAND_CASES])
def test_a_program_resumes_its_run_to_the_right_end(job):
    assert_ends_right(job)
    assert log() == job.effects


@pytest.mark.parametrize("case", COMMAND_CASES)
def test_a_command_line_run_is_listed_shown_and_resumed_to_the_right_end(job, case):
    listed, shown = data("runs")[0], data("show", RUN)
    assert listed["run_id"] == RUN
    assert listed["status"] == shown["status"] == status_at(case.rpartition("/")[2])
    output = assert_ends_right(job)
    assert log() == job.effects
    if shown["status"] == "succeeded":
        assert output["usage"] == shown["usage"]


@pytest.mark.parametrize(
    "case",
    of_both(
        "steps/before-deliberate-2 hanoi/budget-30 episode/finished tools/post-made",
        "question/finished writing/finished code/finished labelled_rows/finished stages/finished",
    ),
)
def test_a_run_is_reported_and_its_steps_are_shown_and_exported(job):
    actions = data("export", RUN)
    assert len(actions) == data("show", RUN)["step_count"]
    assert data("show", RUN, "--step", 1)["action"] == actions[0]
    command("report", RUN, code=0)
    assert RUN in Path(f"{RUN}.html").read_text("utf-8")


@pytest.mark.parametrize(
    "case",
    of_both(
        "steps/critique-2 words/finished hanoi/budget-30 running_rows/finished tools/paused",
        "code/finished writing_in_parts/finished labelled_rows/finished tool_goal/paused",
    ),
)
def test_a_run_is_rolled_back_with_its_effects_and_done_again(job):
    command("rollback", RUN, "--to-step", 0, code=0)
    assert (data("show", RUN)["step_count"], standing()) == (0, [])
    assert_ends_right(job)
    assert standing() == job.effects


@pytest.mark.parametrize(
    "case",
    of_both(
        "running_rows/finished tools/finished",
        "labelled_rows/finished stages/finished code/finished python_rows/finished",
    ),
)
def test_a_run_is_forgotten_and_what_it_made_is_kept(job):
    (listed,) = data("runs")
    files = {path for path in Path().rglob("*") if DATABASE not in str(path)}
    command("forget", listed["run_id"], code=0)
    assert data("runs") == []
    assert files == {path for path in Path().rglob("*") if DATABASE not in str(path)}
    with closing(sqlite3.connect(DATABASE)) as database:
        left = "SELECT prefix FROM store WHERE prefix NOT GLOB '*._*' OR prefix GLOB '*._memory'"
        assert database.execute(left).fetchall() == []


@pytest.mark.parametrize(
    "case", of_both("running_rows/finished", "labelled_rows/finished stages/finished")
)
def test_a_run_is_compared_with_a_new_run_of_its_job(job):
    job.run("new")
    found = data("compare", RUN, "new")
    assert found["shared"] == len(job.rows)
    assert {own["differing"] for own in found["outputs"].values()} == {0}


@pytest.mark.parametrize(
    "case",
    of_both("", "python_steps/finished python_rows/finished parent_tools/finished"),
)
def test_the_command_line_reads_a_programs_run(job):
    (listed,) = data("runs")
    shown = data("show", listed["run_id"])
    assert {key: shown[key] for key in job.ends} == job.ends
    assert len(data("export", listed["run_id"])) == job.ends["step_count"]


@pytest.mark.parametrize("case", [f"{SECOND}/cached_rows/finished"])
def test_a_new_run_reuses_the_cached_decisions_and_corrections_of_an_old_one(job):
    assert job.run("new")["usage"]["calls"] == 0
    assert [row["outputs"] for row in data("export", "new", "--format", "csv")] == job.rows


@pytest.mark.parametrize("case", of_both("independent_rows/finished"))
def test_the_rows_of_an_old_run_are_reviewed(job):
    command("review", RUN, "-o", "sheet.csv", code=0)
    Path("sheet.csv").write_text("row,correct size\n1,ok\n2,large\n")
    assert data("review", RUN, "-f", "sheet.csv")["corrected"] == 1
    assert data("export", RUN, "--format", "csv")[1]["outputs"] == {"size": "large"}


@pytest.mark.parametrize("case", of_both("running_rows/budget-5"))
def test_a_review_does_not_bring_back_the_old_default_limit_on_replies(job, monkeypatch):
    limits, generate = set(), Scripted._generate

    def generating(*arguments, **options):
        limits.add(options["max_tokens"])
        return generate(*arguments, **options)

    monkeypatch.setattr(Scripted, "_generate", generating)
    command("review", RUN, "-o", "sheet.csv", code=0)
    assert_ends_right(job)
    assert min(limits) > 750
