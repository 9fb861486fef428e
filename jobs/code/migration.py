"""Learns the edit that the models made to a migration's first files, and makes it to the rest.

The rule leaves a file to the models if the file uses a name in a way that no model has left alone.
"""

import re
from collections.abc import Iterator, Set
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple, NotRequired, cast

from typing_extensions import TypedDict

from ...engine.deciders.cascade import Decision, NextStep
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...state.errors import Illegal
from ...state.goals import Goal, RunMemory
from ...state.rules import audit_rate, is_drawn
from ...state.schemas import seed_of
from ...storage.records import StepRecord
from . import trials
from .candidates import CodeStep, PatchCandidate, PatchCandidates
from .edits import Edit, learned
from .trials import Patch, SuiteOutcome
from .workspace import Workspace

# The files that a rule must get right, unseen, before it is used. Leaving one alone takes more.
TRIAL, TRIAL_TO_LEAVE = 2, 4
FIRST_EXAMPLES, LAST_EXAMPLES = 6, 10
# The latest files from which it is known what the models leave in place.
MOST_DECIDED = 100
# Each change costs a run of the tests to confirm, so the models do a file with more.
MOST_CHANGES = 12

_NAME = re.compile(r"[^\W\d]\w*")
_USAGE = re.compile(rf"(?<!\w)({_NAME.pattern})(\(|\.(?=\w)|)")
_DEFINED = re.compile(rf"\b(?:class|def|fn|func|function) +({_NAME.pattern})")


class Migration(TypedDict):
    """What a code job knows of the edit that its files need."""

    examples: list[str]  # the keys of files' texts, before and after
    matched: int  # changes that the rule foretold, since it was last wrong
    left: int  # likewise, files that it would have left alone
    uses: int
    void: int | None  # the step to go back to, since the rule was wrong
    decided: NotRequired[list[str]]  # the keys of the texts that the models left, as they left them
    is_off: NotRequired[bool]  # the tests failed after the last file, so the models do them all


class MigrationMemory(RunMemory):
    migration: NotRequired[Migration]


class CodeGoal(Goal):
    is_migration: bool  # the steps are files, each of which needs the task done


def _memory(working: WorkingState) -> MigrationMemory:
    return cast(MigrationMemory, working.memory)


def is_migration(working: WorkingState) -> bool:
    return cast(CodeGoal, working.goals[0])["is_migration"]


class EditRule:
    """The learner of a migration. The user's tests try its patches like any worker's."""

    def __init__(self, run: Run, workspace: Workspace) -> None:
        self._run, self._workspace = run, workspace
        self._state = Migration(examples=[], matched=0, left=0, uses=0, void=None)
        self._edit = lru_cache(maxsize=2)(self._learn)
        self._usages = lru_cache(maxsize=MOST_DECIDED)(lambda key: usages(run.journal.read(key)))
        self._is_strict = not run.settings.max_disagreement
        self._task = ""

    def _learn(self, *keys: str) -> Edit:
        return learned([(*self._run.journal.read(key),) for key in keys])

    def _predicted(self, text: str | None) -> str | None:
        return None if text is None else self._edit(*self._state["examples"]).applied(text)

    def prepare(self, working: WorkingState) -> int | None:
        header, root = self._run.header, working.goals[0]
        self._task = "\n".join([header.get("system", ""), header["task"], *working.memory["facts"]])
        state = self._state = _memory(working).get("migration", self._state)
        if state["void"] is not None:
            self._state = _memory(working)["migration"] = {**state, "void": None}
            return state["void"]
        is_over = working.step == root["end"] and state["uses"] and not state.get("is_off")
        if is_over and self._failing(self._workspace.outcome(working.belief["commit"])):
            self._state = _memory(working)["migration"] = {**state, "is_off": True}
            self._run.emit("rule", rule=1, status="retired", subject="the repeated edit")
            return next(
                (n for n, _, record in working.history(0) if record.decided_by == "rule"), None
            )
        return None

    def _failing(self, outcome: SuiteOutcome) -> set[str]:
        return {*trials.failing(outcome)} - {*self._workspace.survey["flaky"]}

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        if not isinstance(step, CodeStep):
            return step
        state, commit = self._state, step.belief["commit"]
        if step.path is None or state["matched"] < TRIAL or state.get("is_off"):
            return step
        if is_drawn(seed_of(self._run.header), step.index, audit_rate(state["uses"])):
            return step
        pool, text = PatchCandidates(step, self._run), self._workspace.text(commit, step.path)
        if self._is_strict and not (pool.before["listed"] and self._failing(pool.before)):
            return step
        if text is None or (new := self._predicted(text)) is None or self._may_need_more(new):
            return step
        if new == text and (self._is_strict or state["left"] < TRIAL_TO_LEAVE):
            return step
        if (patch := self._patch(step, text, new)) is None:
            return step
        own = pool.enter(patch)
        pool.try_new()
        if own.fault or (self._is_strict and not self._confirms(pool, own, text, new)):
            return step
        return pool.won(own, "rule", "it is the edit that earlier files had", agreed=False)

    def _may_need_more(self, new: str) -> bool:
        left = set[NameUse]().union(*map(self._usages, self._state.get("decided", ())))
        return any(doubtful(new, self._task, left, any_call=self._is_strict))

    def _patch(self, step: CodeStep, text: str, new: str) -> Patch | None:
        edits = _as_edits(step.path or "", text, new)
        try:
            return self._workspace.read(step.belief["commit"], edits, step.path)
        except Illegal:
            return None

    def _confirms(
        self, pool: PatchCandidates, candidate: PatchCandidate, text: str, new: str
    ) -> bool:
        """Whether tests pass that failed before, and that fail with any one change left out."""
        step, outcome = pool.step, candidate.outcome
        assert outcome is not None
        if outcome["passes"] <= pool.before["passes"]:
            return False
        if trials.are_about(self._failing(outcome), step.path or ""):
            return False
        halves = [*islice(_half_done(text, new), MOST_CHANGES + 1)]
        patches = [own for half in halves if (own := self._patch(step, text, half))]
        if len(halves) > MOST_CHANGES or len(patches) < len(halves):
            return False
        outcomes = self._workspace.trials(pool.commit, patches)
        if any(self._failing(own) <= self._failing(outcome) for own in outcomes):
            return False
        pool.confirm(candidate)
        return not candidate.fault

    def observe(self, working: WorkingState, before: Any, record: StepRecord) -> None:
        if not is_migration(working):
            return
        state, index = self._state.copy(), working.step - 1
        if record.decided_by == "rule":
            state["uses"] += 1
        elif record.votes.get(record.action, 0) > 1 or self._advanced(working, before):
            self._learn_from(working, state, before, index)
        self._state = _memory(working)["migration"] = state

    def _advanced(self, working: WorkingState, before: Any) -> bool:
        old, new = (self._workspace.outcome(own["commit"]) for own in (before, working.belief))
        return new["passes"] > old["passes"]

    def _learn_from(self, working: WorkingState, state: Migration, before: Any, index: int) -> None:
        path = working.listed(index).do
        old, new = (self._workspace.text(own["commit"], path) for own in (before, working.belief))
        if old is None or new is None:
            return
        state["decided"] = [*state.get("decided", ()), self._run.journal.add(new)][-MOST_DECIDED:]
        if (predicted := self._predicted(old)) == new:
            state["matched" if new != old else "left"] += 1
            if state["matched"] == TRIAL and new != old:
                self._run.emit("rule", rule=1, status="adopted", subject="the repeated edit")
            return
        key, kept = self._run.journal.add([old, new]), state["examples"]
        if key in kept:
            return
        kept = [*kept, key]
        state["examples"] = [*kept[:FIRST_EXAMPLES], *kept[FIRST_EXAMPLES:][-LAST_EXAMPLES:]]
        if predicted is not None:
            state["left" if predicted == old else "matched"] = 0
            self._state = state
            state["void"] = self._first_void(working)

    def _first_void(self, working: WorkingState) -> int | None:
        """The first file that the rule edited, and that it would now edit differently."""
        for index, _, record in working.history(0):
            if record.decided_by == "rule":
                path = working.listed(index).do
                was, made = (
                    self._workspace.text(own, path) for own in (None, working.belief["commit"])
                )
                if self._predicted(was) != made:
                    self._run.emit("rule", rule=1, status="retired", subject="the repeated edit")
                    return index
        return None


def _half_done(text: str, new: str) -> Iterator[str]:
    """The new text with each one of its changes left out, if it has several."""
    old, made = text.splitlines(keepends=True), new.splitlines(keepends=True)
    for tag, a, b, c, d in SequenceMatcher(None, old, made, autojunk=False).get_opcodes():
        is_by_line = b - a == d - c
        spans = [(n, n + 1, n + c - a, n + c - a + 1) for n in range(a, b)] * is_by_line
        for start, stop, first, last in () if tag == "equal" else spans or [(a, b, c, d)]:
            if (half := "".join([*made[:first], *old[start:stop], *made[last:]])) != text:
                yield half


def _as_edits(path: str, text: str, new: str) -> list[str]:
    """A change as a worker's action: one edit, from the first changed line to the last."""
    old, made = text.splitlines(keepends=True), new.splitlines(keepends=True)
    while old[1:] and made and old[0] == made[0]:
        del old[0], made[0]
    while old[1:] and made and old[-1] == made[-1]:
        del old[-1], made[-1]
    if text.count(part := "".join(old)) != 1 or not part:
        return [f"write(path={path!r}, text={new!r})"] * (new != text)
    return [f"edit(path={path!r}, old={part!r}, new={''.join(made)!r})"] * (new != text)


class NameUse(NamedTuple):
    """A name as it is used: `old.put(` has the owner `old`, and is followed by a bracket."""

    owner: str
    name: str
    follower: str


def usages(text: str) -> set[NameUse]:
    found, owner, end = set[NameUse](), "", -1
    for match in _USAGE.finditer(text):
        found.add(NameUse(owner if match.start() == end else "", match[1], match[2]))
        owner, end = match[1] if match[2] == "." else "", match.end()
    return found


def doubtful(text: str, task: str, left: Set[NameUse], *, any_call: bool) -> Iterator[NameUse]:
    """The uses of the task's words in a text, other than those that the models have `left`.

    With `any_call`, also each call of something that the text does not define.
    """
    named, own = {*_NAME.findall(task.casefold())}, {*_DEFINED.findall(text)}
    for usage in usages(text) - left:
        is_foreign_call = usage.follower == "(" and usage.name not in own
        is_named = usage.name.casefold() in named or usage.owner.casefold() in named
        if is_named or (any_call and is_foreign_call):
            yield usage
