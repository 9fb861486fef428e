"""The worker (thesis). It sees the task and the questions put to it, and nothing else."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import cycle
from typing import Any

from langchain_core.messages import BaseMessage

from ..domains.base import Example
from ..models.request import Occasion, Reply
from ..state.debate import Proposal, Question, Testimony
from ..state.errors import RedFlag
from .matter import Matter
from .prompts import TEXT, array, one_of, opening, prompt, record, text_of
from .run import Run

# Workers differ by these, since some models ignore temperature.
STYLES = (
    "Follow the wording closely.",
    "Think first of what is wanted in the end.",
    "Mind the words that are easy to misread.",
    "Try your answer on a small case first.",
    "Find it in two ways, and give the simpler.",
)
_PROPOSE = (
    "Give brief reasoning, what you assumed that was not given, the words that you rely on as "
    "evidence, and your confidence from 0 to 1."
)
_TESTIFY = "Answer the question briefly. Then repeat your proposal, or correct it if it was wrong."


def refusal(action: str, why: str) -> str:
    """The note that tells a retry what went wrong."""
    return f"Refused: `{action}`: {why}"


def sample(
    matter: Matter,
    run: Run,
    name: int | str,
    tier: Occasion,
    seat: int,
    notes: Sequence[str] = (),
    reach: int = 1,
) -> Reply:
    """A vote's sample: the next `reach` actions, with as few tokens as the domain allows."""
    case, reasons, fixed = matter.case, matter.domain.reasons, vote_opening(matter, run)
    schema = _vote_schema(matter.field, tuple(matter.choices), matter.most and reach, reasons)
    messages = prompt(fixed, case["context"], case["situation"], *case.get("notes", ()), *notes)
    limit = _token_limit(matter, run)
    tag = f"vote {name}"
    return run.panel.ask(case["id"], tag, matter.role, messages, schema, seat, limit, tier)


def vote_opening(matter: Matter, run: Run) -> tuple[BaseMessage, ...]:
    rules, examples = _rules(matter, run), _examples(matter, run)
    return _opening(rules, examples, matter.field, matter.domain.reasons, False)


def _rules(matter: Matter, run: Run) -> str:
    return run.own_prompt(matter.role, matter.rules) or matter.rules


def _examples(matter: Matter, run: Run) -> tuple[Example, ...]:
    return (*matter.examples, *run.own_examples[matter.role])


def entries(matter: Matter, reply: Reply) -> list[str]:
    """The list of actions in a reply. Raises `RedFlag`."""
    if reply.data is None:
        raise RedFlag(reply.flag)
    found = reply.data.get(matter.field)
    if not isinstance(found, list) or not found or not all(isinstance(e, str) for e in found):
        raise RedFlag(f"the reply has no list of texts under {matter.field!r}")
    return found


def as_proposal(matter: Matter, reply: Reply, seat: int, wave: int) -> Proposal:
    try:
        action = matter.read(entries(matter, reply))
    except RedFlag as flag:
        return {"seat": seat, "wave": wave, "action": None, "flag": str(flag)}
    data = reply.data or {}
    assumed = data.get("assumptions")
    assumptions = [text_of({"": a}, "", 200) for a in assumed] if isinstance(assumed, list) else []
    proposal: Proposal = {
        "seat": seat,
        "wave": wave,
        "action": action,
        "reasoning": text_of(data, "reasoning"),
        "assumptions": [assumption for assumption in assumptions if assumption][:3],
        "evidence": text_of(data, "evidence", 200),
    }
    confidence = data.get("confidence")
    if isinstance(confidence, int | float) and 0 <= confidence <= 1:
        proposal["confidence"] = float(confidence)
    return proposal


def propose(matter: Matter, run: Run, seat: int, wave: int, notes: Sequence[str]) -> Proposal:
    """A debate's proposal. `notes` are the refusals of this worker's own earlier tries."""
    case = matter.case
    # Where a vote's samples do not reason, doing so first makes a small model's action worse.
    reasons = matter.domain.reasons or matter.role == "planner"
    rules = f"{_rules(matter, run)} {_PROPOSE}"
    fixed = _opening(rules, _examples(matter, run), matter.field, reasons, True)
    fields = {matter.field: _actions(matter.choices, matter.most), "reasoning": TEXT}
    schema = record(
        "proposal",
        **dict(reversed(fields.items())) if reasons else fields,
        assumptions=array(TEXT, 3),
        evidence=TEXT,
        confidence={"type": "number"},
    )
    style = STYLES[seat % len(STYLES)]
    parts = (case["context"], style, case["situation"], *case.get("notes", ()), *notes)
    reply = run.panel.ask(
        case["id"],
        f"propose {seat} {wave}",
        matter.role,
        prompt(fixed, *parts),
        schema,
        seat,
        _token_limit(matter, run),
    )
    return as_proposal(matter, reply, seat, wave)


def testify(matter: Matter, run: Run, question: Question, own: Sequence[str]) -> Testimony:
    """A worker's answer. `own` is what this worker has said and been asked so far."""
    case = matter.case
    schema = record(
        "testimony", answer=TEXT, **{matter.field: _actions(matter.choices, matter.most)}
    )
    parts = (case["context"], case["situation"], *case.get("notes", ()), *own)
    fixed = opening(f"{_rules(matter, run)} {_TESTIFY}", ())
    reply = run.panel.ask(
        case["id"],
        f"testify worker {question['seat']} {question['round']}",
        matter.role,
        prompt(fixed, *parts, f"Question: {question['text']}"),
        schema,
        question["seat"],
        _token_limit(matter, run),
    )
    testimony: Testimony = {**question, "answer": text_of(reply.data or {}, "answer")}
    if revised := as_proposal(matter, reply, question["seat"], 0)["action"]:
        testimony["revised"] = revised
    return testimony


def _token_limit(matter: Matter, run: Run) -> int | None:
    """A plan repeats its task, so a long task earns a longer reply."""
    if matter.case["purpose"] != "plan":
        return None
    return run.settings.max_reply_tokens + len(matter.case["situation"]) // 2


@lru_cache(maxsize=256)
def _opening(
    system: str, examples: tuple[Example, ...], field: str, reasons: bool, debate: bool
) -> tuple[BaseMessage, ...]:
    def reply(example: Example) -> dict[str, Any]:
        said: dict[str, Any] = {"reasoning": example.reasoning} if reasons else {}
        said[field] = example.action.split("\n") if field == "steps" else [example.action]
        if debate:
            said["reasoning"] = example.reasoning
            said |= {"assumptions": [], "evidence": example.quote, "confidence": 0.9}
        return said

    # The examples carry styles too, or a small model would take its own for part of the task.
    styles = cycle([f"{style}\n" for style in STYLES] if debate else [""])
    return opening(system, ((next(styles) + e.situation, reply(e)) for e in examples))


def _actions(choices: Sequence[str], most: int | None) -> dict[str, Any]:
    return array(one_of(choices) if choices else TEXT, most, least=1)


@lru_cache(maxsize=256)
def _vote_schema(
    field: str, choices: tuple[str, ...], most: int | None, reasons: bool
) -> dict[str, Any]:
    reasoning = {"reasoning": TEXT} if reasons else {}
    return record("sample", **reasoning, **{field: _actions(choices, most)})
