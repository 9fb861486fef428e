"""`tachava code`, over the wire."""

import json
import os
import signal
import threading
from pathlib import Path

import pytest
from loopback import HANG
from repositories import (
    CALC,
    RIGHT,
    UNITTEST,
    WRONG,
    commits,
    edit,
    fill,
    git,
    needs_sandbox,
    patch,
    repository,
)

pytestmark = needs_sandbox
JOB = ("code", "Mend add", "--test", UNITTEST, "--repo", "repo", "--run-id", "job")


def replying(model, *replies):
    model.fault = lambda number, title: replies[min(number, len(replies)) - 1]


def at_work(repo):
    """Leaves staged, unstaged and untracked work and a hook. Returns a way to see any change."""
    fill(repo, {"staged.txt": "1", ".git/hooks/reference-transaction": "#!/bin/sh\ntouch hooked"})
    git(repo, "add", "staged.txt")
    fill(repo, {"staged.txt": "2", "loose.txt": "3", "calc.py": CALC + "# mine\n"})
    (repo / ".git/hooks/reference-transaction").chmod(0o755)

    def contents():
        files = (path for path in repo.rglob("*") if path.is_file())
        own = (p for p in files if not {"objects", "tachava"} & {*p.relative_to(repo).parts})
        return {path: path.read_bytes() for path in own}

    return contents


def copies():
    return list(Path(os.environ["XDG_CACHE_HOME"]).glob("tachava/copies/*"))


def test_a_job_leaves_a_branch_a_patch_and_a_report_and_the_checkout_as_it_was(cli, model):
    contents = at_work(repo := repository())
    before = contents()
    replying(model, WRONG, patch(edit("a - b", "'<b>'")), RIGHT)
    done = cli(*JOB)
    assert json.loads(done.stdout) == {"branch": "tachava/job", "files": ["calc.py"]}
    assert "uncommitted changes" in done.stderr and "merge tachava/job" in done.stderr
    assert (contents(), copies(), len(git(repo, "worktree", "list").splitlines())) == (
        before,
        [],
        1,
    )
    git(".", "clone", "-q", "repo", "clone")
    git("clone", "apply", given=cli("export", "job", "--format", "patch").stdout_bytes)
    assert Path("clone/calc.py").read_text() == CALC.replace("-", "+")
    cli("report", "job")
    for told in (cli("show", "job", "--step", 1).stdout, Path("job.html").read_text()):
        assert all(text in told for text in ("+    return a + b", "+    return a * b", "Lost"))
    assert "'<b>'" not in Path("job.html").read_text()
    assert "verified" in cli("show", "job").stdout


def test_a_failed_job_leaves_the_checkout_as_it_was(cli, model):
    contents = at_work(repository())
    before = contents()
    replying(model, WRONG)
    assert "still failed" in cli(*JOB, "--strategy", "single", code=1).stderr
    assert (contents(), cli("export", "job", "--format", "patch").stdout) == (before, "")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_job_resumes_with_no_commit_twice(spawn, data, model, ending):
    files = {f"{name}.txt": "old\n" for name in "abc"}
    contents = at_work(repo := repository({**files, "calc.py": CALC}))
    before, waits = contents(), threading.Event()

    def reply(title, asked, schema):
        path = asked.partition("--- ")[2].split()[0]
        if path == "c.txt" and not waits.is_set():
            return waits.set() or HANG
        return patch(edit("old", "new", path))

    model.reply = reply
    job = (*JOB[:3], "true", *JOB[4:], "--each", "*.txt")
    process = spawn(*job)
    assert waits.wait(60)
    process.send_signal(ending)
    assert process.wait(30) in (130, -9) and contents() == before
    assert data("resume", "job")["result"]["files"] == [*files]
    assert (commits(repo, "tachava/job"), contents(), copies()) == (3, before, [])


def test_rollback_resets_the_branch_but_never_one_that_is_in_use(cli, model):
    repo = repository()
    replying(model, RIGHT)
    cli(*JOB)
    git(repo, "switch", "-q", "tachava/job")
    assert "is checked out" in cli("rollback", "job", "--to-step", 0, code=2).stderr
    git(repo, "switch", "-q", "main")
    cli("rollback", "job", "--to-step", 0)
    assert git(repo, "branch") == "* main\n"
    cli("resume", "job")
    assert commits(repo, "tachava/job") == 1


def test_a_task_file_names_its_repository_from_its_own_folder(data, model):
    repository(folder="far/repo")
    fill("far", {"job.yaml": f"task: Mend add\ncode: {{repo: repo, test: {UNITTEST}}}"})
    replying(model, RIGHT)
    assert data("run", "-f", "far/job.yaml")["result"]["files"] == ["calc.py"]


def test_a_job_that_cannot_begin_costs_nothing_and_leaves_no_run(cli, data, server):
    Path("repo").mkdir()
    assert "is not a git repository" in cli(*JOB, code=2).stderr
    repository()
    assert "cannot start" in cli(*JOB[:3], "nosuch", *JOB[4:], code=2).stderr
    assert (server.requests, data("runs")) == ([], [])
