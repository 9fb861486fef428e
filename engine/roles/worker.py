"""The worker (thesis). It sees the task and the questions put to it, and nothing else."""

import json
import sys
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import cycle
from typing import Any

from langchain_core.messages import BaseMessage

from ...models.request import Occasion, Reply
from ...state.debate import DebateQuestion, Proposal, Testimony
from ...state.decision_input import DecisionInput, background
from ...state.errors import RedFlag
from ...state.prompts import Speaker
from ...storage.records import Ballot
from ...storage.texts import packed
from ..domain.base import Domain, Example
from ..domain.evaluator import Evaluator
from ..runtime.run import Run
from .prompts import TEXT, array, one_of, opening, prompt, record, text_of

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


class ReplyFormat:
    """How a sample of a vote is asked for, and how its reply is read.

    By default a sample is a list of actions. A domain that wants another form, such as a value for
    each output, sets `Domain._reply_format` to a subclass.
    """

    #: The most samples in the first wave of a vote.
    first_wave = sys.maxsize

    def opening(self, evaluator: Evaluator, run: Run) -> tuple[BaseMessage, ...]:
        """The messages that every decision of a run begins with."""
        rules, examples = _rules(evaluator, run), _examples(evaluator, run)
        return _opening(rules, examples, evaluator.field, evaluator.domain.reasons, False)

    def request(
        self, evaluator: Evaluator, run: Run, notes: Sequence[str], count: int
    ) -> tuple[list[BaseMessage], dict[str, Any]]:
        """The messages that ask for the next `count` actions, and the schema of the reply."""
        case, most, reasons = evaluator.case, evaluator.most and count, evaluator.domain.reasons
        parts = (background(case), case["situation"], *case.get("notes", ()), *notes)
        schema = _vote_schema(evaluator.field, tuple(evaluator.choices), most, reasons)
        return prompt(self.opening(evaluator, run), *parts), schema

    def earlier_reply(self, case: DecisionInput, name: str) -> Reply | None:
        """The reply to the sample of this name, if the case already holds it."""
        return None

    def as_actions(self, data: Mapping[str, Any]) -> Mapping[str, Any]:
        """A reply in the default form, which lists actions. Raises `RedFlag`."""
        return data

    def form(self, run: Run) -> str | None:
        """The name under which readers of a stored run know this format."""
        return None

    def ballot(self, frame: str, case: DecisionInput, run: Run) -> Ballot:
        """The stored form of a case's prompt, whose opening is stored under the key `frame`."""
        return packed({"frame": frame, "situation": case["situation"]}, run.journal)


_ACTIONS = ReplyFormat()


def format_of(domain: Domain[Any]) -> ReplyFormat:
    return domain._reply_format or _ACTIONS


def refusal(action: str, why: str) -> str:
    """The note that tells a retry what went wrong."""
    return f"Refused: `{action}`: {why}"


def tag_of(name: int | str) -> str:
    """The tag under which the sampler keeps a vote's sample."""
    return f"vote {name}"


def sample(
    evaluator: Evaluator,
    run: Run,
    name: int | str,
    occasion: Occasion,
    agent: int,
    notes: Sequence[str] = (),
    actions_per_call: int = 1,
    role: Speaker | None = None,
) -> Reply:
    """Ask for a vote's sample: the next actions, with as few tokens as the domain allows."""
    case, form = evaluator.case, format_of(evaluator.domain)
    if not notes and (reply := form.earlier_reply(case, str(name))):
        return reply
    messages, schema = form.request(evaluator, run, notes, actions_per_call)
    limit, role = _token_limit(evaluator, run), role or evaluator.role
    return run.sampler.ask(case["id"], tag_of(name), role, messages, schema, agent, limit, occasion)


def _rules(evaluator: Evaluator, run: Run) -> str:
    return run.own_prompt(evaluator.role, evaluator.rules) or evaluator.rules


def _examples(evaluator: Evaluator, run: Run) -> tuple[Example, ...]:
    role = evaluator.role
    return (*run.examples_for(role, evaluator.examples), *run.own_examples[role])


def entries(evaluator: Evaluator, reply: Reply) -> list[str]:
    """The list of actions in a reply. Raises `RedFlag`."""
    if reply.data is None:
        raise RedFlag(reply.flag)
    found = format_of(evaluator.domain).as_actions(reply.data).get(evaluator.field)
    if not isinstance(found, list) or not found or not all(isinstance(e, str) for e in found):
        raise RedFlag(f"the reply has no list of texts under {evaluator.field!r}")
    return found


def as_proposal(evaluator: Evaluator, reply: Reply, agent: int, wave: int) -> Proposal:
    """Read a reply as a debate's proposal, with its reasoning, evidence and assumptions."""
    try:
        action = evaluator.read(entries(evaluator, reply))
    except RedFlag as flag:
        failed: Proposal = {"seat": agent, "wave": wave, "action": None, "flag": str(flag)}
        return {**failed, "overran": True} if reply.overrun else failed
    data = reply.data or {}
    assumed = data.get("assumptions")
    assumptions = [text_of({"": a}, "") for a in assumed] if isinstance(assumed, list) else []
    proposal: Proposal = {
        "seat": agent,
        "wave": wave,
        "action": action,
        "reasoning": text_of(data, "reasoning"),
        "assumptions": [assumption for assumption in assumptions if assumption],
        "evidence": text_of(data, "evidence"),
    }
    confidence = data.get("confidence")
    if isinstance(confidence, int | float) and 0 <= confidence <= 1:
        proposal["confidence"] = float(confidence)
    return proposal


def _debate_opening(evaluator: Evaluator, run: Run) -> tuple[tuple[BaseMessage, ...], bool]:
    """The fixed part of a proposal's prompt, and whether its reasoning comes first."""
    # Where a vote's samples do not reason, doing so first makes a small model's action worse.
    is_needed = evaluator.domain.reasons or evaluator.role == "planner"
    reasons = is_needed or not run.profile(evaluator.role).answers_first
    rules = f"{_rules(evaluator, run)}\n{_PROPOSE}"
    return _opening(rules, _examples(evaluator, run), evaluator.field, reasons, True), reasons


def as_chat(evaluator: Evaluator, run: Run, action: str, said: Proposal | None) -> list[str]:
    """The prompt without notes and a reply with this action, as a debate's `said` if given."""
    case, reply = evaluator.case, dict[str, Any]({evaluator.field: evaluator.entries(action)})
    fixed, style = _ACTIONS.opening(evaluator, run), ""
    if said and not said.get("plain"):
        (fixed, _), style = _debate_opening(evaluator, run), STYLES[said["seat"] % len(STYLES)]
        reply = {"reasoning": said.get("reasoning", ""), **reply}
        reply |= {"assumptions": said.get("assumptions", []), "evidence": said.get("evidence", "")}
        reply["confidence"] = said.get("confidence", 0.9)
    asked = prompt(fixed, background(case), style, case["situation"])
    return [*(message.text for message in asked), json.dumps(reply, ensure_ascii=False)]


def propose(
    evaluator: Evaluator, run: Run, agent: int, wave: int, notes: Sequence[str]
) -> Proposal:
    """A debate's proposal. `notes` are the refusals of this worker's own earlier tries."""
    case, (fixed, reasons) = evaluator.case, _debate_opening(evaluator, run)
    fields = {evaluator.field: _actions(evaluator.choices, evaluator.most), "reasoning": TEXT}
    schema = record(
        "proposal",
        **dict(reversed(fields.items())) if reasons else fields,
        assumptions=array(TEXT, 3),
        evidence=TEXT,
        confidence={"type": "number"},
    )
    style = STYLES[agent % len(STYLES)]
    parts = (background(case), style, case["situation"], *case.get("notes", ()), *notes)
    reply = run.sampler.ask(
        case["id"],
        f"propose {agent} {wave}",
        evaluator.role,
        prompt(fixed, *parts),
        schema,
        agent,
        _token_limit(evaluator, run),
    )
    return as_proposal(evaluator, reply, agent, wave)


def testify(
    evaluator: Evaluator, run: Run, question: DebateQuestion, own: Sequence[str]
) -> Testimony:
    """A worker's answer. `own` is what this worker has said and been asked so far."""
    case = evaluator.case
    schema = record(
        "testimony", answer=TEXT, **{evaluator.field: _actions(evaluator.choices, evaluator.most)}
    )
    parts = (background(case), case["situation"], *case.get("notes", ()), *own)
    fixed = opening(f"{_rules(evaluator, run)}\n{_TESTIFY}", ())
    reply = run.sampler.ask(
        case["id"],
        f"testify worker {question['seat']} {question['round']}",
        evaluator.role,
        prompt(fixed, *parts, f"Question: {question['text']}"),
        schema,
        question["seat"],
        _token_limit(evaluator, run),
    )
    testimony: Testimony = {**question, "answer": text_of(reply.data or {}, "answer")}
    if revised := as_proposal(evaluator, reply, question["seat"], 0)["action"]:
        testimony["revised"] = revised
    return testimony


def _token_limit(evaluator: Evaluator, run: Run) -> int | None:
    return run.reply_tokens + extra if (extra := evaluator.extra_reply_tokens) else None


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
