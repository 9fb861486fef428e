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
from . import instructions
from .lookups import Agent
from .prompts import TEXT, array, one_of, opening, prompt, record, text_of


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
        return _opening(rules, examples, evaluator.field, evaluator.domain.reasons)

    def request(
        self, evaluator: Evaluator, run: Run, notes: Sequence[str], count: int
    ) -> tuple[list[BaseMessage], dict[str, Any]]:
        """The messages that ask for the next `count` actions, and the schema of the reply."""
        case, most, reasons = evaluator.case, evaluator.most and count, evaluator.domain.reasons
        parts = (background(case), case["situation"], *case.get("notes", ()), *notes)
        if evaluator.value_schema:
            schema = record("sample", reasoning=TEXT, **_proposed(evaluator))
        else:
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
    return f"Refused: `{action}`: {why}" if action else f"Your last answer was refused: {why}"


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
    return run.told(evaluator.role, evaluator.rules_for(run.profile(evaluator.role)))


def _examples(evaluator: Evaluator, run: Run) -> tuple[Example, ...]:
    role = evaluator.role
    return (*run.examples_for(role, evaluator.examples), *run.own_examples[role])


def entries(evaluator: Evaluator, reply: Reply) -> list[str]:
    """The list of actions in a reply. Raises `RedFlag`."""
    if reply.data is None:
        raise RedFlag(reply.flag)
    found = format_of(evaluator.domain).as_actions(reply.data).get(evaluator.field)
    if evaluator.value_schema and found is not None:
        return [found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)]
    if not isinstance(found, list) or not found or not all(isinstance(e, str) for e in found):
        wanted = "value" if evaluator.value_schema else "list of texts"
        raise RedFlag(f"the reply has no {wanted} under {evaluator.field!r}")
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
    if isinstance(confidence, int | float) and 0 <= confidence <= 100:
        proposal["confidence"] = confidence / (100 if confidence > 1 else 1)  # some give percent
    return proposal


def _debate_opening(evaluator: Evaluator, run: Run) -> tuple[tuple[BaseMessage, ...], bool]:
    """The fixed part of a proposal's prompt, and whether its reasoning comes first."""
    # Where a vote's samples do not reason, doing so first makes a small model's action worse.
    is_needed = evaluator.domain.reasons or evaluator.role == "planner"
    profile, examples = run.profile(evaluator.role), _examples(evaluator, run)
    reasons = is_needed or not profile.answers_first
    rules = f"{_rules(evaluator, run)}\n{instructions.PROPOSE.for_model(profile)}"
    return _opening(rules, examples, evaluator.field, reasons, tuple(evaluator.styles)), reasons


def as_chat(evaluator: Evaluator, run: Run, action: str, said: Proposal | None) -> list[str]:
    """The prompt without notes and a reply with this action, as a debate's `said` if given."""
    case, reply = evaluator.case, dict[str, Any]({evaluator.field: evaluator.entries(action)})
    fixed, style = _ACTIONS.opening(evaluator, run), ""
    if said and not said.get("plain"):
        (fixed, _), style = _debate_opening(evaluator, run), _style(evaluator, run, said["seat"])
        reply = {"reasoning": said.get("reasoning", ""), **reply}
        reply |= {"assumptions": said.get("assumptions", []), "evidence": said.get("evidence", "")}
        reply["confidence"] = said.get("confidence", 0.9)
    asked = prompt(fixed, background(case), style, case["situation"])
    return [*(message.text for message in asked), json.dumps(reply, ensure_ascii=False)]


def _style(evaluator: Evaluator, run: Run, agent: int) -> str:
    """What sets a worker apart: the user's persona for it, and a way of working."""
    style = evaluator.styles[agent % len(evaluator.styles)]
    return "\n".join(filter(None, [run.persona("worker", agent), style]))


def propose(agent: Agent, wave: int, notes: Sequence[str]) -> Proposal:
    """A debate's proposal. `notes` are the refusals of this worker's own earlier tries."""
    evaluator, run, case = agent.evaluator, agent.run, agent.evaluator.case
    fixed, reasons = _debate_opening(evaluator, run)
    fields = {**_proposed(evaluator), "reasoning": TEXT}
    schema = record(
        "proposal",
        **dict(reversed(fields.items())) if reasons else fields,
        assumptions=array(TEXT, 3),
        evidence=TEXT,
        confidence={"type": "number"},
    )
    style = _style(evaluator, run, agent.index)
    parts = (background(case), style, case["situation"], *case.get("notes", ()), *notes)
    tag, limit = f"propose {agent.index} {wave}", _token_limit(evaluator, run)
    return as_proposal(evaluator, agent.ask(tag, fixed, parts, schema, limit), agent.index, wave)


def testify(agent: Agent, question: DebateQuestion, own: Sequence[str]) -> Testimony:
    """A worker's answer. `own` is what this worker has said and been asked so far."""
    evaluator, run, case = agent.evaluator, agent.run, agent.evaluator.case
    said = "statement" if evaluator.field == "answer" else "answer"
    told = instructions.TESTIFY.for_model(run.profile(evaluator.role))
    parts = (background(case), run.persona("worker", agent.index), case["situation"])
    reply = agent.ask(
        f"testify worker {agent.index} {question['round']}",
        opening(f"{_rules(evaluator, run)}\n{told}", ()),
        (*parts, *case.get("notes", ()), *own, f"The consolidator asks: {question['text']}"),
        record("testimony", **{said: TEXT}, **_proposed(evaluator)),
        _token_limit(evaluator, run),
    )
    testimony: Testimony = {**question, "answer": text_of(reply.data or {}, said)}
    if revised := as_proposal(evaluator, reply, agent.index, 0)["action"]:
        testimony["revised"] = revised
    return testimony


def _proposed(evaluator: Evaluator) -> dict[str, Any]:
    """The field of a reply's schema that holds the proposal."""
    return {evaluator.field: evaluator.value_schema or _actions(evaluator.choices, evaluator.most)}


def _token_limit(evaluator: Evaluator, run: Run) -> int | None:
    return run.reply_tokens + extra if (extra := evaluator.extra_reply_tokens) else None


@lru_cache(maxsize=256)
def _opening(
    system: str,
    examples: tuple[Example, ...],
    field: str,
    reasons: bool,
    styles: tuple[str, ...] = (),
) -> tuple[BaseMessage, ...]:
    """The rules and the examples. Only a debate has `styles`."""

    def reply(example: Example) -> dict[str, Any]:
        said: dict[str, Any] = {"reasoning": example.reasoning} if reasons else {}
        said[field] = example.action.split("\n") if field == "steps" else [example.action]
        if styles:
            said["reasoning"] = example.reasoning
            said |= {"assumptions": [], "evidence": example.quote, "confidence": 0.9}
        return said

    # The examples carry styles too, or a small model would take its own for part of the task.
    lines = cycle([f"{style}\n" for style in styles] or [""])
    return opening(system, ((next(lines) + e.situation, reply(e)) for e in examples))


def _actions(choices: Sequence[str], most: int | None) -> dict[str, Any]:
    return array(one_of(choices) if choices else TEXT, most, least=1)


@lru_cache(maxsize=256)
def _vote_schema(
    field: str, choices: tuple[str, ...], most: int | None, reasons: bool
) -> dict[str, Any]:
    reasoning = {"reasoning": TEXT} if reasons else {}
    return record("sample", **reasoning, **{field: _actions(choices, most)})
