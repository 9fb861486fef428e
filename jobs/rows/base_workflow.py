"""What the two workflows over rows share: the start, a row that is unresolved, and the end."""

from collections.abc import Sequence
from typing import Any

from ...engine.loop.workflow import Workflow
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import WorkingState
from ...models.stamp import stamp_of
from ...state import values
from ...state.errors import InputError
from ...state.goals import WORK, Goal, NextNode
from ...state.schemas import Status
from ...state.sheet import layouts_of
from ...state.steps import Step
from ...state.text import digest
from ...state.tiers import ErrorRate, margin_for
from ...storage.labels import Labels
from ...storage.records import StepRecord
from . import pauses
from .breaker import Breaker
from .checked import checked_rows, decided
from .checked_file import CheckedFile
from .labels.index import LabelIndex
from .pauses import LACKS

SET_ASIDE = "# set aside"
LONGEST_PROBLEM = 2000
NAMED_ROWS = 10
# More checked rows than these are read from the journal when they are asked for.
MOST_HELD = 10_000

_FAILED = "the rows that failed"


class RowWorkflow(Workflow):
    repeats_within = "step"
    reads_chat = False
    counts_repairs = False  # a row that fails is set aside, or ends the run

    def start(self, root: Goal, steps: Sequence[Step]) -> None:
        """Read the files, all of them before any model is called."""
        if steps:
            raise InputError("A job over rows does its task for each row, so it takes no steps.")
        contents = self.run.dataset.take_in(self.run.header["task"])
        self.run.scratch["files"], root["end"] = True, contents["count"]
        root["caveats"] = [note for layout in layouts_of(contents) for note in layout["notes"]]
        if contents["count"] < contents["total"]:
            unchecked = ", so the goal is not checked" if root["check"] else ""
            root["caveats"].append(
                f"Only {root['end']:,} of {contents['total']:,} rows are done{unchecked}"
            )
            root["check"] = None
        given = dict(self.run.dataset.labels())
        labels = Labels(contents["outputs"], self.run.dataset.stands_alone, given, list(given))
        labels.save(self.run.journal)

    def prepare(self, working: WorkingState) -> None:
        """Warn of changed files, once in each call of the graph but the first."""
        run, root = working.run, working.goals[0]
        run.sampler.gateway.isolates_failures = True
        if "models" not in run.scratch:
            models = run.scratch["models"] = digest(repr(_models(run)))
            if working.memory.get("models", models) != models:
                _forget_models(working)
        working.memory["models"] = run.scratch["models"]
        if retry := working.memory.pop("retry", None):
            self._retry(working, *retry)
        if not run.scratch.get("files"):
            run.scratch["files"] = True
            for text in run.dataset.changes():
                run.emit("notice", text=text)
                root["caveats"] = list(dict.fromkeys([*root.get("caveats", ()), text]))

    def _retry(self, working: WorkingState, start: int, terms: str) -> None:
        """Go back to the first row that failed. Since it had no answer, that is no rollback."""
        run = working.run
        working.goals[0].pop("asks", None)
        if "waived" in working.memory and terms != terms_of(working):
            _forget_models(working)  # all that is known of them is how they failed
        if failed := [index for index in flagged(working) if index >= start]:
            first, is_alone = run.dataset.number(failed[0]), self.is_independent()
            run.emit("retry", rows=len(failed), first=first, independent=is_alone)
            with working.retrying():
                self.take_again(working, failed[0], terms)

    def take_again(self, working: WorkingState, index: int, terms: str) -> None:
        """`terms` are those under which the rows so far were decided."""
        self.go_back(working, index)

    def is_independent(self) -> bool:
        """Whether the rows after an unresolved one can be decided without it."""
        return False

    def repair(self, working: WorkingState, why: str) -> NextNode:
        return self.unresolved(working, StepRecord("", "vote"), why, is_broken=True) or WORK

    def unresolved(
        self, working: WorkingState, record: StepRecord, problem: str, *, is_broken: bool
    ) -> NextNode | None:
        """Set the row aside, unless the user wants a stop and the next row depends on this one."""
        run, domain, dataset = working.run, working.run.domain, working.run.dataset
        if (doubt := problem.removeprefix(LACKS)) in dataset.doubts:
            raise InputError(f"{doubt}. Then start a new run.")
        if is_broken:
            working.goals[0]["broken"] = True
        is_unread = obstacle(run, context(working), working.step)
        if not (dataset.flags or is_unread or label_index(run).labels.settles(working.step)):
            may_ask = run.repairs and not is_broken
            if not self.is_independent():
                return pauses.for_row(run, working.step, problem, may_ask=may_ask)
            if may_ask:
                working.goals[0].setdefault("asks", working.step)
        text = domain.dump(dataset.turned_to(working.belief, working.step + 1))
        aside = StepRecord(
            SET_ASIDE, record.decided_by, record.votes, changed=[], debate=record.debate
        )
        aside.after, aside.problem, aside.seen = text, problem[:LONGEST_PROBLEM], problem[:300]
        aside.panel, aside.expert = record.panel, record.expert
        working.advance(aside, domain.load(text), text)
        return None

    def report(self, working: WorkingState, status: Status) -> tuple[Any, str]:
        run, (result, reply) = working.run, super().report(working, status)
        self.refit(working)
        checked = CheckedFile(run.journal, working.flush())
        # The caller may ask once the store is closed, or from the event loop that it works through.
        is_held = run.is_async or run.dataset.count <= MOST_HELD
        kept = checked.held() if is_held and not run.is_served else checked
        run.dataset.keep(run.header["id"], kept)
        for warning in checked.save(run.dataset.save_as) if run.dataset.save_as else ():
            run.emit("notice", text=warning)
        reply = reply if result else f"Rows done: {working.step:,}."
        if run.is_served and status != "paused":
            result = {**result, "rows": list(checked_rows(run.journal, working.flush()))}
        return result, reply

    def refit(self, working: WorkingState) -> None:
        label_index(working.run).refit(working.run.journal, working.flush(), working.run.domain)

    def relabelled(self, working: WorkingState, before: NextNode) -> NextNode:
        """Labels change which rows are flagged, and never the state that the goal is about."""
        if before["to"] != "finish" or working.step < working.run.dataset.count:
            return before
        why = f"{finish(working, None).get('why', '')} {missed_goal(before)}".strip()
        return {"to": "finish", "why": why} if why else {"to": "finish"}


def missed_goal(next_node: NextNode) -> str:
    return "".join(next_node.get("why", "").partition("The goal, `")[1:])


def label_index(run: Run) -> LabelIndex:
    if "teacher" not in run.scratch:
        run.scratch["teacher"] = LabelIndex(Labels.load(run.journal), run.dataset)
    return run.scratch["teacher"]


def context(working: WorkingState) -> str:
    dataset = working.run.dataset
    lines = [f"Task: {working.run.header['task']}", dataset.instructions(), dataset.headings()]
    return "\n".join(filter(None, [*lines, *working.memory["facts"]]))


def obstacle(run: Run, context: str, index: int) -> str | None:
    """Why a row cannot be given to the models."""
    return run.dataset.problem(index) or pauses.too_long(run, context, index)


def terms_of(working: WorkingState) -> str:
    """A digest of what the user can change, on a resume, about how rows are decided."""
    run = working.run
    return digest(repr([working.memory["facts"], _models(run), run.profile(), run.reply_tokens]))


def _models(run: Run) -> list[Any]:
    return [stamp_of(seat)[:3] for seats in run.sampler.gateway.cast.values() for seat in seats]


def _forget_models(working: WorkingState) -> None:
    """Begin anew with the error rate, the rows to a call, and the record of each role."""
    working.rate = ErrorRate()
    working.memory.pop("sharing", None)
    working.memory.pop("earned", None)
    working.memory.pop("skill", None)
    working.run.discredited.clear()


def breaker(working: WorkingState) -> Breaker:
    """It is off once the user has resumed its pause with no change."""
    scratch, waived = working.run.scratch, working.memory.get("waived")
    if "breaker" not in scratch:
        is_on = not waived or waived != terms_of(working)
        scratch["breaker"] = Breaker(
            working.run, label_index(working.run).labels.settles, is_on=is_on
        )
    return scratch["breaker"]


def pause_for_all(working: WorkingState, start: int, which: str = _FAILED) -> NextNode:
    """The breaker's pause. Afterwards the failed rows from `start` on are tried again."""
    cause, index, failure = breaker(working).cause()
    remedy = pauses.remedy_for(working.run, problem := failure.why[:LONGEST_PROBLEM])
    _await_change(working, start)
    return pauses.for_all(working.run, cause, index, problem, which, remedy)


def pause_at_end(working: WorkingState, start: int = 0, which: str = _FAILED) -> NextNode | None:
    """The same pause, for a job whose rows nearly all failed before the breaker could trip."""
    run, records = working.run, enumerate(decided(working.run.journal, working.flush()))
    failed = {index: record for index, record in records if record.problem and index >= start}
    if not failed or 4 * len(failed) < 3 * working.step:
        return None
    if working.memory.get("waived") == terms_of(working):
        return None
    cause, rows = pauses.commonest_cause(run, context(working), failed)
    problem = failed[rows[0]].problem or ""
    is_long = cause == "long"
    remedy = pauses.larger_window(run, rows) if is_long else pauses.remedy_for(run, problem)
    # No resume mends a file or an invariant, and one hard row says nothing of the job.
    if not remedy and (cause == "unread" or "broken" in working.goals[0] or len(rows) == 1):
        return None
    _await_change(working, start)
    return pauses.for_all(run, cause, rows[0], problem, which, remedy)


def _await_change(working: WorkingState, start: int) -> None:
    terms = working.memory["waived"] = terms_of(working)
    working.memory["retry"] = (start, terms)


def pause_for_row(working: WorkingState) -> NextNode | None:
    """The pause for an unresolved row, which has waited until all the others were done."""
    if "asks" not in working.goals[0] or not (problems := flagged(working)):
        return None
    index = asks if (asks := working.goals[0].get("asks", 0)) in problems else min(problems)
    working.memory["retry"] = (0, terms_of(working))
    working.memory.pop("waived", None)
    return pauses.for_row(working.run, index, problems[index], may_ask=True)


def margin(working: WorkingState) -> int:
    return margin_for(working.run.settings, working.rate, working.goals[0]["end"])


def flagged(working: WorkingState) -> dict[int, str]:
    """The problem of each row that was set aside, by its index."""
    records = enumerate(decided(working.run.journal, working.flush()))
    return {index: record.problem for index, record in records if record.problem}


def finish(working: WorkingState, problem: str | None, more: str = "") -> NextNode:
    """`problem` is the goal's."""
    said = []
    if rows := flagged(working):
        numbers, first = [str(index + 1) for index in rows], min(rows)
        named = ", ".join(numbers[:NAMED_ROWS]) + (", …" if numbers[NAMED_ROWS:] else "")
        verb = "was" if len(rows) == 1 else "were"
        said.append(
            f"{len(rows):,} of {working.step:,} rows {verb} flagged and set aside: {named}."
        )
        if not working.run.dataset.flags or 2 * len(rows) > working.step:
            ending = pauses.for_row(working.run, first, rows[first], may_ask=False)
            said.append(ending.get("why", ""))
    if problem:
        working.goals[0]["missed"] = True
        state = values.show(working.run.domain.result(working.belief), 600)
        said.append(f"The goal, `{working.goals[0]['check']}`, {problem}: {state}.{more}")
    return {"to": "finish", "why": " ".join(said)} if said else {"to": "finish"}
