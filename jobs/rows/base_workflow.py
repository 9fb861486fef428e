"""What the two workflows over rows share: the start, a row that is unresolved, and the end."""

from collections.abc import Sequence
from typing import Any

from ...engine.loop.workflow import Workflow
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import Cursor
from ...models.stamp import stamp_of
from ...state import values
from ...state.errors import InputError
from ...state.goals import WORK, Agenda, Goal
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
from .labels.index import Teacher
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

    def start(self, run: Run, root: Goal, steps: Sequence[Step]) -> None:
        """Read the files, all of them before any model is called."""
        if steps:
            raise InputError("A job over rows does its task for each row, so it takes no steps.")
        contents = run.book.take_in(run.header["task"])
        run.scratch["files"], root["end"] = True, contents["count"]
        root["caveats"] = [note for layout in layouts_of(contents) for note in layout["notes"]]
        if contents["count"] < contents["total"]:
            unchecked = ", so the goal is not checked" if root["check"] else ""
            root["caveats"].append(
                f"Only {root['end']:,} of {contents['total']:,} rows are done{unchecked}"
            )
            root["check"] = None
        given = dict(run.book.labels())
        Labels(contents["outputs"], run.book.stands_alone, given, list(given)).save(run.journal)

    def prepare(self, cursor: Cursor) -> None:
        """Warn of changed files, once in each call of the graph but the first."""
        run, root = cursor.run, cursor.goals[0]
        run.sampler.gateway.isolates_failures = True
        if "models" not in run.scratch:
            models = run.scratch["models"] = digest(repr(_models(run)))
            if cursor.memory.get("models", models) != models:
                _forget_models(cursor)
        cursor.memory["models"] = run.scratch["models"]
        if retry := cursor.memory.pop("retry", None):
            self._retry(cursor, *retry)
        if not run.scratch.get("files"):
            run.scratch["files"] = True
            for text in run.book.changes():
                run.emit("notice", text=text)
                root["caveats"] = list(dict.fromkeys([*root.get("caveats", ()), text]))

    def _retry(self, cursor: Cursor, start: int, terms: str) -> None:
        """Go back to the first row that failed. Since it had no answer, that is no rollback."""
        run = cursor.run
        cursor.goals[0].pop("asks", None)
        if "waived" in cursor.memory and terms != terms_of(cursor):
            _forget_models(cursor)  # all that is known of them is how they failed
        if failed := [index for index in flagged(cursor) if index >= start]:
            first, is_alone = run.book.number(failed[0]), self.is_independent(run)
            run.emit("retry", rows=len(failed), first=first, independent=is_alone)
            with cursor.retrying():
                self.take_again(cursor, failed[0], terms)

    def take_again(self, cursor: Cursor, index: int, terms: str) -> None:
        """`terms` are those under which the rows so far were decided."""
        self.go_back(cursor, index)

    def is_independent(self, run: Run) -> bool:
        """Whether the rows after an unresolved one can be decided without it."""
        return False

    def repair(self, cursor: Cursor, why: str) -> Agenda:
        return self.unresolved(cursor, StepRecord("", "vote"), why, is_broken=True) or WORK

    def unresolved(
        self, cursor: Cursor, record: StepRecord, problem: str, *, is_broken: bool
    ) -> Agenda | None:
        """Set the row aside, unless the user wants a stop and the next row depends on this one."""
        run, domain, book = cursor.run, cursor.run.domain, cursor.run.book
        if (doubt := problem.removeprefix(LACKS)) in book.doubts:
            raise InputError(f"{doubt}. Then start a new run.")
        if is_broken:
            cursor.goals[0]["broken"] = True
        is_unread = obstacle(run, context(cursor), cursor.step)
        if not (book.flags or is_unread or teacher(run).labels.settles(cursor.step)):
            may_ask = run.repairs and not is_broken
            if not self.is_independent(run):
                return pauses.for_row(run, cursor.step, problem, may_ask=may_ask)
            if may_ask:
                cursor.goals[0].setdefault("asks", cursor.step)
        text = domain.dump(book.turned_to(cursor.belief, cursor.step + 1))
        aside = StepRecord(SET_ASIDE, record.tier, record.votes, changed=[], debate=record.debate)
        aside.after, aside.problem, aside.seen = text, problem[:LONGEST_PROBLEM], problem[:300]
        aside.panel, aside.expert = record.panel, record.expert
        cursor.advance(aside, domain.load(text), text)
        return None

    def report(self, cursor: Cursor, status: Status) -> tuple[Any, str]:
        run, (result, reply) = cursor.run, super().report(cursor, status)
        self.refit(cursor)
        checked = CheckedFile(run.journal, cursor.flush())
        # The caller may ask once the store is closed, or from the event loop that it works through.
        is_held = run.is_async or run.book.count <= MOST_HELD
        kept = checked.held() if is_held and not run.returns_rows else checked
        run.book.keep(run.header["id"], kept)
        for warning in checked.save(run.book.save_as) if run.book.save_as else ():
            run.emit("notice", text=warning)
        reply = reply if result else f"Rows done: {cursor.step:,}."
        if run.returns_rows and status != "paused":
            result = {**result, "rows": list(checked_rows(run.journal, cursor.flush()))}
        return result, reply

    def refit(self, cursor: Cursor) -> None:
        teacher(cursor.run).refit(cursor.run.journal, cursor.flush(), cursor.run.domain)

    def relabelled(self, cursor: Cursor, before: Agenda) -> Agenda:
        """Labels change which rows are flagged, and never the state that the goal is about."""
        if before["to"] != "finish" or cursor.step < cursor.run.book.count:
            return before
        why = f"{finish(cursor, None).get('why', '')} {missed_goal(before)}".strip()
        return {"to": "finish", "why": why} if why else {"to": "finish"}


def missed_goal(agenda: Agenda) -> str:
    return "".join(agenda.get("why", "").partition("The goal, `")[1:])


def teacher(run: Run) -> Teacher:
    if "teacher" not in run.scratch:
        run.scratch["teacher"] = Teacher(Labels.load(run.journal), run.book)
    return run.scratch["teacher"]


def context(cursor: Cursor) -> str:
    book = cursor.run.book
    lines = [f"Task: {cursor.run.header['task']}", book.instructions(), book.headings()]
    return "\n".join(filter(None, [*lines, *cursor.memory["facts"]]))


def obstacle(run: Run, context: str, index: int) -> str | None:
    """Why a row cannot be given to the models."""
    return run.book.problem(index) or pauses.too_long(run, context, index)


def terms_of(cursor: Cursor) -> str:
    """A digest of what the user can change, on a resume, about how rows are decided."""
    run = cursor.run
    return digest(repr([cursor.memory["facts"], _models(run), run.profile(), run.reply_tokens]))


def _models(run: Run) -> list[Any]:
    return [stamp_of(seat)[:3] for seats in run.sampler.gateway.cast.values() for seat in seats]


def _forget_models(cursor: Cursor) -> None:
    """Begin anew with the error rate, the rows to a call, and the record of each role."""
    cursor.rate = ErrorRate()
    cursor.memory.pop("sharing", None)
    cursor.memory.pop("earned", None)
    cursor.memory.pop("skill", None)
    cursor.run.discredited.clear()


def breaker(cursor: Cursor) -> Breaker:
    """It is off once the user has resumed its pause with no change."""
    scratch, waived = cursor.run.scratch, cursor.memory.get("waived")
    if "breaker" not in scratch:
        is_on = not waived or waived != terms_of(cursor)
        scratch["breaker"] = Breaker(cursor.run, teacher(cursor.run).labels.settles, is_on=is_on)
    return scratch["breaker"]


def pause_for_all(cursor: Cursor, start: int, which: str = _FAILED) -> Agenda:
    """The breaker's pause. Afterwards the failed rows from `start` on are tried again."""
    cause, index, failure = breaker(cursor).cause()
    remedy = pauses.remedy_for(cursor.run, problem := failure.why[:LONGEST_PROBLEM])
    _await_change(cursor, start)
    return pauses.for_all(cursor.run, cause, index, problem, which, remedy)


def pause_at_end(cursor: Cursor, start: int = 0, which: str = _FAILED) -> Agenda | None:
    """The same pause, for a job whose rows nearly all failed before the breaker could trip."""
    run, records = cursor.run, enumerate(decided(cursor.run.journal, cursor.flush()))
    failed = {index: record for index, record in records if record.problem and index >= start}
    if not failed or 4 * len(failed) < 3 * cursor.step:
        return None
    if cursor.memory.get("waived") == terms_of(cursor):
        return None
    cause, rows = pauses.commonest_cause(run, context(cursor), failed)
    problem = failed[rows[0]].problem or ""
    is_long = cause == "long"
    remedy = pauses.larger_window(run, rows) if is_long else pauses.remedy_for(run, problem)
    # No resume mends a file or an invariant, and one hard row says nothing of the job.
    if not remedy and (cause == "unread" or "broken" in cursor.goals[0] or len(rows) == 1):
        return None
    _await_change(cursor, start)
    return pauses.for_all(run, cause, rows[0], problem, which, remedy)


def _await_change(cursor: Cursor, start: int) -> None:
    terms = cursor.memory["waived"] = terms_of(cursor)
    cursor.memory["retry"] = (start, terms)


def pause_for_row(cursor: Cursor) -> Agenda | None:
    """The pause for an unresolved row, which has waited until all the others were done."""
    if "asks" not in cursor.goals[0] or not (problems := flagged(cursor)):
        return None
    index = asks if (asks := cursor.goals[0].get("asks", 0)) in problems else min(problems)
    cursor.memory["retry"] = (0, terms_of(cursor))
    cursor.memory.pop("waived", None)
    return pauses.for_row(cursor.run, index, problems[index], may_ask=True)


def margin(cursor: Cursor) -> int:
    return margin_for(cursor.run.settings, cursor.rate, cursor.goals[0]["end"])


def flagged(cursor: Cursor) -> dict[int, str]:
    """The problem of each row that was set aside, by its index."""
    records = enumerate(decided(cursor.run.journal, cursor.flush()))
    return {index: record.problem for index, record in records if record.problem}


def finish(cursor: Cursor, problem: str | None, more: str = "") -> Agenda:
    """`problem` is the goal's."""
    said = []
    if rows := flagged(cursor):
        numbers, first = [str(index + 1) for index in rows], min(rows)
        named = ", ".join(numbers[:NAMED_ROWS]) + (", …" if numbers[NAMED_ROWS:] else "")
        verb = "was" if len(rows) == 1 else "were"
        said.append(f"{len(rows):,} of {cursor.step:,} rows {verb} flagged and set aside: {named}.")
        if not cursor.run.book.flags or 2 * len(rows) > cursor.step:
            ending = pauses.for_row(cursor.run, first, rows[first], may_ask=False)
            said.append(ending.get("why", ""))
    if problem:
        cursor.goals[0]["missed"] = True
        state = values.show(cursor.run.domain.result(cursor.belief), 600)
        said.append(f"The goal, `{cursor.goals[0]['check']}`, {problem}: {state}.{more}")
    return {"to": "finish", "why": " ".join(said)} if said else {"to": "finish"}
