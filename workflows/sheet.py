"""What the two workflows over rows share: the start, a row that is unresolved, and the end."""

from collections.abc import Sequence
from typing import Any

from ..journal.checked import checked_rows, decided
from ..journal.checked_file import CheckedFile
from ..journal.labels import Labels
from ..journal.records import StepRecord
from ..learn.labels import Teacher
from ..loop.workflow import Workflow
from ..runtime.cursor import Cursor
from ..runtime.run import Run
from ..state import values
from ..state.errors import InputError
from ..state.goals import WORK, Agenda, Goal
from ..state.schemas import Status
from ..state.sheet import layouts_of
from ..state.steps import Step
from ..state.tiers import margin_for

SET_ASIDE = "# set aside"
LACKS = "it lacks a fact: "
LONGEST_PROBLEM = 2000
NAMED_ROWS = 10
# More checked rows than these are read from the journal when they are asked for.
MOST_HELD = 10_000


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
        if not run.scratch.get("files"):
            run.scratch["files"] = True
            for text in run.book.changes():
                run.emit("notice", text=text)
                root["caveats"] = list(dict.fromkeys([*root.get("caveats", ()), text]))

    def repair(self, cursor: Cursor, why: str) -> Agenda:
        return self.unresolved(cursor, StepRecord("", "vote"), why, is_broken=True) or WORK

    def unresolved(
        self, cursor: Cursor, record: StepRecord, problem: str, *, is_broken: bool
    ) -> Agenda | None:
        """Set the row aside if the user allows that, and otherwise stop."""
        domain, book = cursor.run.domain, cursor.run.book
        if (doubt := problem.removeprefix(LACKS)) in book.doubts:
            raise InputError(f"{doubt}. Then start a new run.")
        may_go_on = book.flags or book.problem(cursor.step)
        if not (may_go_on or teacher(cursor.run).labels.settles(cursor.step)):
            row = book.text(cursor.step)[6:300]
            why = f"Row {book.number(cursor.step)} is unresolved: {problem}. It is {row}."
            if is_broken or not cursor.run.repairs:
                return {"to": "finish", "why": why}
            return {"to": "pause", "why": why, "question": f"How should {row} be done?"}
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
    lines = [f"Task: {cursor.run.header['task']}", cursor.run.book.instructions()]
    return "\n".join(filter(None, [*lines, *cursor.memory["facts"]]))


def margin(cursor: Cursor) -> int:
    return margin_for(cursor.run.settings, cursor.rate, cursor.goals[0]["end"])


def flagged(cursor: Cursor) -> list[int]:
    records = decided(cursor.run.journal, cursor.flush()) if cursor.run.book.flags else ()
    return [number for number, record in enumerate(records, 1) if record.problem]


def finish(cursor: Cursor, problem: str | None, more: str = "") -> Agenda:
    """`problem` is the goal's."""
    said = []
    if rows := flagged(cursor):
        named = ", ".join(map(str, rows[:NAMED_ROWS])) + (", …" if rows[NAMED_ROWS:] else "")
        verb = "was" if len(rows) == 1 else "were"
        said.append(f"{len(rows):,} of {cursor.step:,} rows {verb} flagged and set aside: {named}.")
    if problem:
        cursor.goals[0]["missed"] = True
        state = values.show(cursor.run.domain.result(cursor.belief), 600)
        said.append(f"The goal, `{cursor.goals[0]['check']}`, {problem}: {state}.{more}")
    return {"to": "finish", "why": " ".join(said)} if said else {"to": "finish"}
