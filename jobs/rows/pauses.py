"""What a pause for failed rows says: their cause, and the change on a resume that can mend it."""

from collections import Counter
from collections.abc import Mapping

from ...engine.runtime.run import Run
from ...state.context_window import excerpt, tokens_in
from ...state.goals import NextNode
from ...storage.records import StepRecord

LACKS = "it lacks a fact: "
# Of a row that a message quotes.
QUOTED_TOKENS = 120

CAUSES = {
    "long": "the rows do not fit the model's window",
    "unusable": "the model gives no usable answer",
    "split": "the model's answers do not agree",
    "missing": "the model lacks a fact",
    "broken": "the answers break an invariant",
    "refused": "the tools do not get it done",
}

# A setting with a value that is worth trying, or "model" with None.
Remedy = dict[str, int | None]

_ALL_FAIL = (
    "Nearly every row fails, since {cause}. Row {number}: {problem}. When you resume, {which} are "
    "tried again{advice}. To go on regardless, resume with no change."
)
_ADVICE = (
    ", and you can give an answer for the models to know (--answer) or choose another model "
    "(--model)"
)
_HOW = "How should the rows be done?"


def too_long(run: Run, context: str, index: int) -> str | None:
    if run.window.fits(context, row := run.dataset.text(index)):
        return None
    limit = run.settings.profile.get("max_input_tokens")
    larger = (
        f"raise max_input_tokens from {limit} (--max-input-tokens)"
        if limit
        else "use a model with a larger window"
    )
    return (
        f"it is too long for the model's window: it takes about {tokens_in(row):,} tokens, and "
        f"there is room for {run.window.tokens_left(context):,}. Split it, or {larger}"
    )


def commonest_cause(
    run: Run, context: str, failed: Mapping[int, StepRecord]
) -> tuple[str, list[int]]:
    """A key of `CAUSES`, or "unread", and the rows that failed for it."""

    def cause_of(index: int, record: StepRecord) -> str:
        if run.dataset.problem(index):
            return "unread"
        if too_long(run, context, index):
            return "long"
        if (record.problem or "").startswith(LACKS):
            return "missing"
        return "split" if record.votes else "unusable"

    causes = {index: cause_of(index, record) for index, record in failed.items()}
    (commonest, _), *_ = Counter(causes.values()).most_common()
    return commonest, [index for index, cause in causes.items() if cause == commonest]


def larger_window(run: Run, rows: list[int]) -> Remedy:
    """A limit that the user set holds for any model, so it is that which must be raised."""
    if not (limit := run.settings.profile.get("max_input_tokens")):
        return {"model": None}
    longest = max(tokens_in(run.dataset.text(index)) for index in rows)
    return {"max_input_tokens": round(2 * (limit + longest), -2)}


def remedy_for(run: Run, problem: str) -> Remedy | None:
    """None unless the row ran into a limit of the model or its server, which no answer lifts."""
    flags = run.sampler.gateway.remedies.copy()
    return next((remedy for flag, remedy in flags.items() if flag in problem), None)


def for_all(
    run: Run, cause: str, index: int, problem: str, which: str, remedy: Remedy | None
) -> NextNode:
    why = _ALL_FAIL.format(
        cause=CAUSES[cause],
        number=run.dataset.number(index),
        problem=problem.rstrip("."),
        which=which,
        advice="" if remedy else _ADVICE,
    )
    question = problem.removeprefix(LACKS) if cause == "missing" else _HOW
    pause: NextNode = {"to": "pause", "why": why, "question": question}
    return {**pause, "remedy": remedy} if remedy else pause


def for_row(run: Run, index: int, problem: str, *, may_ask: bool) -> NextNode:
    """The row is quoted once: in the question if there is one, since models are told that too."""
    row = excerpt(run.dataset.text(index).removeprefix("row = "), QUOTED_TOKENS)
    said = problem if problem.endswith((".", "?")) else f"{problem}."
    why = f"Row {run.dataset.number(index)} is unresolved: {said}"
    if not may_ask:
        return {"to": "finish", "why": f"{why} It is {row}."}
    pause: NextNode = {"to": "pause", "why": why, "question": f"How should {row} be done?"}
    return {**pause, "remedy": remedy} if (remedy := remedy_for(run, problem)) else pause
