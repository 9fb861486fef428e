"""The student as a checkpoint holds it, and the same in words."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict


class Student(TypedDict):
    """How things stood at its last look at the rows. Only one that is adopted takes any."""

    status: Literal["learning", "adopted", "paused", "stepped back", "given up"]
    why: str  # it last stepped back, or gave up
    seen: int  # the rows that it has looked at
    taken: int  # those of them that it decided
    trained: int  # the rows that its classifier was built from
    threshold: float | None  # the least confidence, in log odds, at which it takes a row
    checks: int  # rows above the threshold that it answered before it learned from them
    differed: int
    bound: float | None  # on the share of such rows on which it differs, at 95% confidence
    loss: NotRequired[float]  # likewise, on the share of any one value's rows that it gives another
    rare: NotRequired[str]  # a value with too few rows for its test, as in "team = 'fraud'"
    audits: int  # rows that it would have taken, and that the models decided
    since: int | None  # the row at which it was adopted, unless it has stepped back since
    wary: int  # rows before this one are no evidence, as the job changed there
    steps_back: int
    learned: int  # examples since the job last changed
    fitted: int  # those of them that it had at its last training
    idle: int  # checks since it last took rows
    basis: str  # a digest of the embedding model's name, and of what the user has said
    labels: str  # a digest of the user's labels
    # Keys in the journal:
    model: str | None
    notes: str | None  # its examples and checks
    prev: str | None  # this record, one look earlier


def described(student: Student) -> str:
    """One or two sentences for the user."""
    status, taken, why = student["status"], student["taken"], student["why"]
    did = f"The student decided {taken:,} row{'s' * (taken != 1)}" if taken else ""
    did = did or "The student decided no rows"
    if status == "given up":
        return f"{did}, and gave up: {why}."
    if status == "stepped back":
        return f"{did}. It stepped back, and the models took over, because {why}."
    if student["bound"] is None and (rare := student.get("rare")):
        return f"{did}: too few rows have {rare} to show that it would find them."
    if student["bound"] is None:
        rows = student["trained"]
        lack = f"trained on {rows:,} rows, it has not" if rows else "it has not"
        return f"{did}: {lack} shown that it matches the models closely enough."
    evidence = (
        f"Trained on {student['trained']:,} rows, it differed from the models on "
        f"{student['differed']:,} of {student['checks']:,} others that it was sure of, "
        f"which bounds that share by {100 * student['bound']:.3g}% at 95% confidence."
    )
    if "loss" in student:
        evidence += f" No value's bound on its lost rows is over {100 * student['loss']:.3g}%."
    if status == "paused":
        return f"{did}, and then paused for more evidence. {evidence}"
    if student["steps_back"]:
        return f"{did}, and was adopted anew after {why}. {evidence}"
    return f"{did}. {evidence}"
