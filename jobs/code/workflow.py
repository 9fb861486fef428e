"""The workflow for a code job: a commit a step, until the list is done and the tests pass."""

from collections.abc import Sequence
from typing import cast

from ...engine.deciders.cascade import Decider, Decision, NextStep
from ...engine.loop.environment import AsDecided, Failure
from ...engine.loop.workflow import Learner, Workflow
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state.context_window import tokens_in
from ...state.errors import InputError
from ...state.goals import Goal, NextNode
from ...state.steps import Step
from ...storage.records import StepRecord
from . import trials
from .candidates import CodeStep
from .migration import CodeGoal, EditRule, is_migration
from .new_tests import NewTestsDecider
from .patches import PatchDecider
from .viewing import Overview
from .workspace import Workspace

_ONLY_STATUS = (
    "The test command gives only an exit status, so nothing shows that each test ran. For a "
    "verified result, use pytest or unittest, or have the runner write JUnit XML"
)
_STILL_PASS = "The tests passed before the change too, so they do not show that it is complete"
_NEW_TESTS = "The tests that a model wrote, in the branch's first commit, are right and enough"
_RARE = "A flaky test fails too seldom for {} passing runs to rule out luck"


class CodeWorkflow(Workflow):
    """Takes the user's steps, a migration's files or the failing tests, one commit at a time."""

    environment = AsDecided()
    cascade = (NewTestsDecider(), PatchDecider())

    def __init__(self, run: Run, workspace: Workspace) -> None:
        super().__init__(run)
        self.workspace = workspace

    def start(self, root: Goal, steps: Sequence[Step]) -> None:
        if not (self.run.header["task"] or steps):
            raise InputError("A code job needs a task.")
        self.run.emit("survey")
        files = self.workspace.begin(self.run.header["task"] or "", [step.do for step in steps])
        if files or steps:
            self.store_steps(root, files or steps)
        cast(CodeGoal, root)["is_migration"] = bool(files)
        root["caveats"] = self.workspace.survey["notes"]

    def new_learners(self) -> Sequence[Learner]:
        return (EditRule(self.run, self.workspace),)

    def shortcuts(self) -> list[Decider]:
        """A rule's patch is tried as any other, so it needs no evaluator."""
        return [*self.learners]

    def check_goals(self, working: WorkingState) -> NextNode | None:
        workspace, root = self.workspace, working.goals[0]
        workspace.publish(working.belief["commit"])
        _add_caveats(root, workspace.assumptions())
        if _is_listed(working) or (workspace.survey.get("writes_tests") and working.step < 2):
            return None
        outcome = workspace.outcome(working.belief["commit"])
        failing = trials.failing(outcome)
        if "steps" in root:
            failing = [test for test in failing if test not in workspace.survey["flaky"]]
        if failing and not is_migration(working):
            root["end"] = root["end"] and working.step + 1
            return None
        _conclude(working, workspace, outcome)
        if left := [working.listed(n).do for n, _, record in working.history(0) if record.problem]:
            why = f"{trials.named(left)} could not be done. The branch holds the other files."
            return {"to": "finish", "why": why}
        why = f"After the last file, {trials.named(failing)} failed, as at the start."
        return {"to": "finish", "why": why} if failing else {"to": "finish"}

    def next_step(self, working: WorkingState, actions_per_call: int) -> CodeStep:
        workspace, task = self.workspace, working.run.header["task"]
        outcome, is_listed = workspace.outcome(working.belief["commit"]), _is_listed(working)
        listed = working.listed(working.step).do if is_listed else ""
        failing = trials.failing(outcome)
        path = listed if is_migration(working) else None
        is_tested = trials.are_about(failing, path) if path else not is_listed
        output = outcome["output"] if failing and (is_tested or not path) else ""
        begins_with_tests = workspace.survey.get("writes_tests", False)
        writes_tests = begins_with_tests and working.step == 0
        is_refactoring = begins_with_tests and not (writes_tests or failing)
        has_new_tests = begins_with_tests and bool(failing)
        if path:
            asked = (
                f"Do the task in {path} alone. If it needs no change, give no actions. "
                "An edit replaces every occurrence of `old` that is not inside a longer word."
            )
        elif is_listed:
            asked = f"Step: {listed}"
        elif writes_tests:
            asked = (
                f"All tests pass now, with `{workspace.command}`. Write the tests for the task "
                "where that command finds them, and do not do the task."
            )
        elif begins_with_tests:
            asked = "Do all of the task, also what no test checks. Every test must then pass."
        else:
            asked = "Make the tests pass: all of them, or else the first that fail."
            if flaky := [test for test in failing if test in workspace.survey["flaky"]]:
                names = trials.named(flaky, len(flaky))
                asked = f"Only some runs fail {names}. It must never fail.\n{asked}"
        commit, command = working.belief["commit"], workspace.command if writes_tests else ""
        context = working.case("step", working.text, "", 1)["context"]

        def overview(room: int) -> Overview:
            said, room = f"{listed}\n{context}\n{command}", room - tokens_in(asked)
            found = workspace.overview(commit, path, said, output, room)
            return found._replace(text=f"{found.text}\n{asked}")

        situation, shown = overview(working.run.window.tokens_left(context))
        # Once files have made their own tests pass, one that does not is not done.
        has_advanced = outcome["passes"] > workspace.outcome(None)["passes"]
        return CodeStep(
            working.step,
            working.case("step", working.text, situation, 1),
            working.belief,
            workspace=workspace,
            detail=_message(task, "Add tests" if writes_tests else listed, failing),
            path=path,
            is_listed=is_listed or is_refactoring,
            is_tested=is_tested and bool(failing),
            must_advance=bool(failing) and (not is_listed or (is_tested and has_advanced)),
            writes_tests=writes_tests,
            is_refactoring=is_refactoring,
            has_new_tests=has_new_tests,
            shown=shown,
            overview=overview,
        )

    def decide(self, step: NextStep) -> Decision | NextStep:
        assert isinstance(step, CodeStep)
        if step.path and self.workspace.text(step.belief["commit"], step.path) is None:
            return Decision(StepRecord("", "light"), problem="it is binary, or too large")
        return super().decide(step)

    def on_failure(self, working: WorkingState, failure: Failure) -> NextNode | None:
        if not (is_migration(working) and failure.record):
            return self.repair(working, failure.why)
        record = failure.record
        record.problem, record.after, record.changed = failure.why, working.text, []
        record.action, record.seen = "no change", f"flagged: {failure.why}"
        record.assumptions = [f"{working.listed(working.step).do} is left as it was: {failure.why}"]
        working.advance(record, working.belief, working.text)
        return None

    def repair(self, working: WorkingState, why: str) -> NextNode:
        _add_caveats(working.goals[0], self.workspace.assumptions())
        kept = " The branch holds the steps before it." * bool(working.belief["commit"])
        if self.workspace.survey.get("writes_tests") and kept:
            kept += " A model wrote the tests in its first commit, which may be wrong."
        return {"to": "finish", "why": f"Step {working.step + 1} found no patch: {why}.{kept}"}


def _is_listed(working: WorkingState) -> bool:
    return "steps" in working.goals[0] and working.step < working.steps["count"]


def _message(task: str, listed: str, failing: Sequence[str]) -> str:
    """The message of a step's commit."""
    subject = " ".join(": ".join(filter(None, [listed, task])).split())
    short = subject if len(subject) <= 72 else f"{subject[:71]}…"
    body = [
        subject * (short != subject),
        "" if listed or not failing else f"Failing before: {trials.named(failing, 10)}",
    ]
    return "\n\n".join(filter(None, [short, *body]))


def _conclude(working: WorkingState, workspace: Workspace, outcome: trials.SuiteOutcome) -> None:
    """Mark as verified what the tests vouch for, and add a caveat where they vouch for less."""
    root, notes, survey = working.goals[0], [], workspace.survey
    if not outcome["listed"]:
        notes.append(_ONLY_STATUS)
    elif survey.get("writes_tests"):
        _, _, first = next(iter(working.history(0)))
        notes.append(_NEW_TESTS if first.changed else _STILL_PASS)
    elif any(record.assumptions and record.changed for _, _, record in working.history(0)):
        pass  # the tests do not vouch for a patch that may special-case them
    elif "steps" not in root and survey["repeats"] >= trials.MOST_REPEATS:
        notes.append(_RARE.format(survey["repeats"]))
    elif "steps" not in root:
        working.flush(frozenset({"*"}))
    elif pinned := _advancing(working, workspace):
        working.flush(pinned)
    elif outcome["ok"]:
        notes.append(_STILL_PASS)
    _add_caveats(root, notes)


def _add_caveats(root: Goal, notes: Sequence[str]) -> None:
    root["caveats"] = [*dict.fromkeys([*root.get("caveats", ()), *notes])]


def _advancing(working: WorkingState, workspace: Workspace) -> frozenset[str]:
    """The files of the steps that made a test pass."""
    load, found = working.run.domain.load, set[str]()
    for _, before, record in working.history(0):
        old, new = (
            workspace.outcome(load(own or before)["commit"]) for own in (before, record.after)
        )
        found.update(record.changed or () if new["passes"] > old["passes"] else ())
    return frozenset(found)
