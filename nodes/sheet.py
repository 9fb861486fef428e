"""What the two courses over rows share: the start, a row that is unresolved, and the end."""

from ..journal.checked import decided
from ..journal.records import StepRecord
from ..runtime.cursor import Cursor
from ..runtime.run import Run
from ..state import values
from ..state.goals import Agenda, Goal

SET_ASIDE = "# set aside"
LONGEST_PROBLEM = 2000
NAMED_ROWS = 10


def take_in(run: Run, root: Goal) -> None:
    """Read the files, all of them before any model is called."""
    contents = run.book.take_in()
    run.scratch["files"] = True
    root["end"] = contents["count"]
    layouts = (contents["layout"], *contents["tables"].values())
    root["caveats"] = [note for layout in layouts for note in layout["notes"]]
    if contents["count"] < contents["total"]:
        unchecked = ", so the goal is not checked" if root["check"] else ""
        root["caveats"].append(
            f"Only {root['end']:,} of {contents['total']:,} rows are done{unchecked}"
        )
        root["check"] = None


def warn_of_changes(cursor: Cursor) -> None:
    """Once in each call of the graph but the first."""
    if not cursor.run.scratch.get("files"):
        cursor.run.scratch["files"], root = True, cursor.goals[0]
        for text in cursor.run.book.changes():
            cursor.run.emit("notice", text=text)
            root["caveats"] = list(dict.fromkeys([*root.get("caveats", ()), text]))


def context(cursor: Cursor) -> str:
    lines = [
        f"Task: {cursor.run.header['task']}",
        cursor.run.book.instructions(),
        *cursor.memory["facts"],
    ]
    return "\n".join(filter(None, lines))


def unresolved(
    cursor: Cursor, record: StepRecord, problem: str, *, is_broken: bool
) -> Agenda | None:
    """Set the row aside if the user allows that, and otherwise stop."""
    domain, book = cursor.run.domain, cursor.run.book
    if not book.flags:
        row = book.text(cursor.step)[6:300]
        why = f"Row {cursor.step + 1} is unresolved: {problem}. It is {row}."
        if is_broken or not cursor.run.repairs:
            return {"to": "finish", "why": why}
        return {
            "to": "pause",
            "why": why,
            "question": f"How should {book.text(cursor.step)[6:300]} be done?",
        }
    text = domain.dump(book.turned_to(cursor.belief, cursor.step + 1))
    aside = StepRecord(SET_ASIDE, record.tier, record.votes, changed=[], debate=record.debate)
    aside.after, aside.problem = text, problem[:LONGEST_PROBLEM]
    aside.seen = aside.problem[:300]
    cursor.advance(aside, domain.load(text), text)
    cursor.report(aside)
    return None


def flagged(cursor: Cursor) -> list[int]:
    if not cursor.run.book.flags:
        return []
    return [
        n
        for n, record in enumerate(decided(cursor.run.journal, cursor.flush()), 1)
        if record.problem
    ]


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
