"""A migration's rule: the edit that the models made to some files is made to the rest."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ...decide.ladder import Decision, NextStep
from ...decide.trial import Change, Contest, workbench
from ...journal.records import StepRecord
from ...runtime.cursor import Cursor
from ...runtime.run import Run
from ...state.errors import Illegal
from ...state.rules import Migration, audit_rate, is_drawn
from ...state.schemas import seed_of
from ...state.trials import Patch
from .edits import Edit, learned

# The files that a rule must get right, unseen, before it is used. Leaving one alone takes more.
TRIAL, TRIAL_TO_LEAVE = 2, 4
FIRST_EXAMPLES, LAST_EXAMPLES = 6, 10


class EditRule:
    def __init__(self, run: Run) -> None:
        self._run, self._bench = run, workbench(run)
        self._state = Migration(examples=[], matched=0, left=0, uses=0, void=None)
        self._edit = lru_cache(maxsize=2)(self._learn)

    def _learn(self, *keys: str) -> Edit:
        return learned([(*self._run.journal.read(key),) for key in keys])

    def _predicted(self, text: str | None) -> str | None:
        return None if text is None else self._edit(*self._state["examples"]).applied(text)

    def prepare(self, cursor: Cursor) -> int | None:
        self._state = cursor.memory.get("migration", self._state)
        if (void := self._state["void"]) is not None:
            self._state = cursor.memory["migration"] = {**self._state, "void": None}
        return void

    def decide(self, steps: Sequence[NextStep], run: Run) -> list[Decision | NextStep]:
        return [self._settle(step) if isinstance(step, Change) else step for step in steps]

    def _settle(self, step: Change) -> Decision | NextStep:
        state, commit = self._state, step.belief["commit"]
        if step.path is None or state["matched"] < TRIAL:
            return step
        if is_drawn(seed_of(self._run.header), step.index, audit_rate(state["uses"])):
            return step
        text = self._bench.text(commit, step.path)
        if (new := self._predicted(text)) is None or (
            new == text and state["left"] < TRIAL_TO_LEAVE
        ):
            return step
        try:
            patch = self._bench.read(commit, _as_edits(step.path, text or "", new), step.path)
        except Illegal:
            return step
        assert isinstance(patch, Patch)
        contest = Contest(step, self._run)
        candidate = contest.enter(patch)
        contest.try_new()
        if candidate.fault:
            return step
        reason = "it is the edit that earlier files had"
        return contest.won(candidate, "rule", reason, agreed=contest.before["listed"])

    def observe(self, cursor: Cursor, before: Any, record: StepRecord) -> None:
        if not cursor.goals[0].get("is_migration"):
            return
        state, index = self._state.copy(), cursor.step - 1
        if record.tier == "rule":
            state["uses"] += 1
        elif record.votes.get(record.action, 0) > 1 or self._advanced(cursor, before):
            self._learn_from(cursor, state, before, index)
        self._state = cursor.memory["migration"] = state

    def _advanced(self, cursor: Cursor, before: Any) -> bool:
        old, new = (self._bench.outcome(own["commit"]) for own in (before, cursor.belief))
        return new["passes"] > old["passes"]

    def _learn_from(self, cursor: Cursor, state: Migration, before: Any, index: int) -> None:
        path = cursor.listed(index).do
        old, new = (self._bench.text(own["commit"], path) for own in (before, cursor.belief))
        if old is None or new is None:
            return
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
            state["void"] = self._first_void(cursor)

    def _first_void(self, cursor: Cursor) -> int | None:
        """The first of the rule's own files that it would now do otherwise."""
        for index, _, record in cursor.history(0):
            if record.tier == "rule":
                path = cursor.listed(index).do
                was, made = (self._bench.text(own, path) for own in (None, cursor.belief["commit"]))
                if self._predicted(was) != made:
                    self._run.emit("rule", rule=1, status="retired", subject="the repeated edit")
                    return index
        return None


def _as_edits(path: str, text: str, new: str) -> list[str]:
    """One edit, of the lines from the first change to the last."""
    old, made = text.splitlines(keepends=True), new.splitlines(keepends=True)
    while old[1:] and made and old[0] == made[0]:
        del old[0], made[0]
    while old[1:] and made and old[-1] == made[-1]:
        del old[-1], made[-1]
    if text.count(part := "".join(old)) != 1 or not part:
        return [f"write(path={path!r}, text={new!r})"] * (new != text)
    return [f"edit(path={path!r}, old={part!r}, new={''.join(made)!r})"] * (new != text)
