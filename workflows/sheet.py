"""What the two workflows over rows share: the start, a row that is unresolved, and the end."""

from collections.abc import Sequence
from typing import Any

from ..journal.checked import checked_rows, decided
from ..journal.checked_file import CheckedFile
from ..journal.labels import Labels
from ..journal.records import StepRecord
from ..learn.labels import Teacher
from ..loop.workflow import Workflow
from ..models.stamp import stamp_of
from ..runtime.cursor import Cursor
from ..runtime.run import Run
from ..state import values
from ..state.context_window import excerpt, tokens_in
from ..state.errors import InputError
from ..state.goals import WORK, Agenda, Goal
from ..state.schemas import Status
from ..state.sheet import layouts_of
from ..state.steps import Step
from ..state.text import digest
from ..state.tiers import margin_for
from .breaker import Breaker

SET_ASIDE = "# set aside"
LACKS = "it lacks a fact: "
LONGEST_PROBLEM = 2000
NAMED_ROWS = 10
# Of a row that a message quotes.
QUOTED_TOKENS = 120
# More checked rows than these are read from the journal when they are asked for.
MOST_HELD = 10_000

_ALL_FAIL = (
    "Nearly every row fails, since {cause}. Row {number}: {problem}. When you resume, {which} are "
    "tried again, and you can give an answer for the models to know (--answer) or choose another "
    "model (--model). To go on regardless, resume with no change."
)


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
        if retry := cursor.memory.pop("retry", None):
            self._retry(cursor, *retry)
        if not run.scratch.get("files"):
            run.scratch["files"] = True
            for text in run.book.changes():
                run.emit("notice", text=text)
                root["caveats"] = list(dict.fromkeys([*root.get("caveats", ()), text]))

    def _retry(self, cursor: Cursor, start: int, terms: str) -> None:
        """Go back to the first row that failed. Since it had no answer, that is no rollback."""
        rollbacks = cursor.rollbacks
        cursor.goals[0].pop("asks", None)
        if (index := next((i for i in flagged(cursor) if i >= start), None)) is not None:
            self.take_again(cursor, index, terms)
        cursor.rollbacks = rollbacks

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
        is_unread = obstacle(run, context(cursor), cursor.step)
        if not (book.flags or is_unread or teacher(run).labels.settles(cursor.step)):
            may_ask = run.repairs and not is_broken
            if not self.is_independent(run):
                return _stop(run, cursor.step, problem, may_ask=may_ask)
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
    if (why := run.book.problem(index)) or run.window.fits(context, row := run.book.text(index)):
        return why
    return (
        f"it is too long for the model's window: it takes about {tokens_in(row):,} tokens, and "
        f"there is room for {run.window.tokens_left(context):,}. Split it, or use a model with a "
        "larger window"
    )


def terms_of(cursor: Cursor) -> str:
    """A digest of what the user can change, on a resume, about how rows are decided."""
    run, cast = cursor.run, cursor.run.sampler.gateway.cast
    models = [stamp_of(seat)[:3] for seats in cast.values() for seat in seats]
    return digest(repr([cursor.memory["facts"], models, run.profile(), run.reply_tokens]))


def breaker(cursor: Cursor) -> Breaker:
    """It is off once the user has resumed its pause with no change."""
    scratch, waived = cursor.run.scratch, cursor.memory.get("waived")
    if "breaker" not in scratch:
        is_on = not waived or waived != terms_of(cursor)
        scratch["breaker"] = Breaker(cursor.run, teacher(cursor.run).labels.settles, is_on=is_on)
    return scratch["breaker"]


def pause_for_all(cursor: Cursor, start: int, which: str = "the rows that failed") -> Agenda:
    """The breaker's pause. Afterwards the failed rows from `start` on are tried again."""
    cause, index, failure = breaker(cursor).cause()
    terms = cursor.memory["waived"] = terms_of(cursor)
    cursor.memory["retry"] = (start, terms)
    number, problem = cursor.run.book.number(index), failure.why[:LONGEST_PROBLEM].rstrip(".")
    why = _ALL_FAIL.format(cause=cause, number=number, problem=problem, which=which)
    question = failure.why if failure.kind == "missing" else "How should the rows be done?"
    return {"to": "pause", "why": why, "question": question}


def pause_for_row(cursor: Cursor) -> Agenda | None:
    """The pause for an unresolved row, which has waited until all the others were done."""
    if "asks" not in cursor.goals[0] or not (problems := flagged(cursor)):
        return None
    index = asks if (asks := cursor.goals[0].get("asks", 0)) in problems else min(problems)
    cursor.memory["retry"] = (0, terms_of(cursor))
    cursor.memory.pop("waived", None)
    return _stop(cursor.run, index, problems[index], may_ask=True)


def _stop(run: Run, index: int, problem: str, *, may_ask: bool) -> Agenda:
    row = excerpt(run.book.text(index).removeprefix("row = "), QUOTED_TOKENS)
    said = problem if problem.endswith((".", "?")) else f"{problem}."
    why = f"Row {run.book.number(index)} is unresolved: {said} It is {row}."
    if not may_ask:
        return {"to": "finish", "why": why}
    return {"to": "pause", "why": why, "question": f"How should {row} be done?"}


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
            said.append(_stop(cursor.run, first, rows[first], may_ask=False).get("why", ""))
    if problem:
        cursor.goals[0]["missed"] = True
        state = values.show(cursor.run.domain.result(cursor.belief), 600)
        said.append(f"The goal, `{cursor.goals[0]['check']}`, {problem}: {state}.{more}")
    return {"to": "finish", "why": " ".join(said)} if said else {"to": "finish"}
