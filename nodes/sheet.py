"""What the two courses over rows share: the start, a row that is unresolved, and the end."""

from ..journal.checked import decided
from ..journal.records import StepRecord
from ..state import values
from ..state.goals import Agenda, Goal
from .position import Position
from .run import Run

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


def warn_of_changes(at: Position) -> None:
    """Once in each call of the graph but the first."""
    if not at.run.scratch.get("files"):
        at.run.scratch["files"], root = True, at.goals[0]
        for text in at.run.book.changes():
            at.run.emit("notice", text=text)
            root["caveats"] = list(dict.fromkeys([*root.get("caveats", ()), text]))


def context(at: Position) -> str:
    lines = [f"Task: {at.run.header['task']}", at.run.book.instructions(), *at.memory["facts"]]
    return "\n".join(filter(None, lines))


def unresolved(at: Position, record: StepRecord, problem: str, *, is_broken: bool) -> Agenda | None:
    """Set the row aside if the user allows that, and otherwise stop."""
    domain, book = at.run.domain, at.run.book
    if not book.flags:
        why = f"Row {at.step + 1} is unresolved: {problem}. It is {book.text(at.step)[6:300]}."
        if is_broken or not at.run.repairs:
            return {"to": "finish", "why": why}
        return {
            "to": "pause",
            "why": why,
            "question": f"How should {book.text(at.step)[6:300]} be done?",
        }
    text = domain.dump(book.turned_to(at.belief, at.step + 1))
    aside = StepRecord(SET_ASIDE, record.tier, record.votes, changed=[], debate=record.debate)
    aside.after, aside.problem = text, problem[:LONGEST_PROBLEM]
    aside.seen = aside.problem[:300]
    at.advance(aside, domain.load(text), text)
    at.report(aside)
    return None


def flagged(at: Position) -> list[int]:
    if not at.run.book.flags:
        return []
    return [n for n, record in enumerate(decided(at.run.journal, at.flush()), 1) if record.problem]


def finish(at: Position, problem: str | None, more: str = "") -> Agenda:
    """`problem` is the goal's."""
    said = []
    if rows := flagged(at):
        named = ", ".join(map(str, rows[:NAMED_ROWS])) + (", …" if rows[NAMED_ROWS:] else "")
        verb = "was" if len(rows) == 1 else "were"
        said.append(f"{len(rows):,} of {at.step:,} rows {verb} flagged and set aside: {named}.")
    if problem:
        at.goals[0]["missed"] = True
        state = values.show(at.run.domain.result(at.belief), 600)
        said.append(f"The goal, `{at.goals[0]['check']}`, {problem}: {state}.{more}")
    return {"to": "finish", "why": " ".join(said)} if said else {"to": "finish"}
