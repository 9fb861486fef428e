"""The nodes and edges of a debate, which the solver and the deliberation graph share.

A person may edit the state at any checkpoint, and LangGraph then runs the last node's edge again.
So each edge works out from the state alone who has yet to speak, and whatever reads the state first
has the machines evaluate what was edited.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from langgraph.types import Send

from ..engine.domain.evaluator import Evaluator
from ..engine.roles import debate, debate_turns
from ..engine.roles.debate import Update
from ..engine.roles.ruling import edited_ruling
from ..engine.runtime.run import Run
from ..state.debate import DebateQuestion, Lookup, Objection, Proposal, Testimony
from ..state.decision_input import DecisionInput
from ..state.errors import InputError, PauseRun, RedFlag
from ..state.schemas import DebateState
from ..storage.texts import unpacked

_ITEMS = {
    "proposals": Proposal,
    "raised": Objection,
    "questions": DebateQuestion,
    "testimony": Testimony,
    "lookups": Lookup,
}


def worker(given: Any, run: Run) -> Update:
    """One worker proposes an action. If a budget has run out, it marks its wave as cut short."""
    update = _agent(debate.propose, given, run)
    if "halts" in update:
        cut = {"seat": given["seat"], "wave": given["wave"], "action": None, "halted": True}
        return {**update, "proposals": [cut]}
    return update


def screen(state: DebateState, run: Run) -> Update:
    """Merge equal proposals and veto illegal ones, before any critique is paid for."""
    return {"findings": examined(state, run)["findings"]}


def group(state: DebateState, run: Run) -> Update:
    """The consolidator groups the answers that mean the same, so that they count as one vote."""
    return _consolidating(debate.group, state, run)


def advocate(given: Any, run: Run) -> Update:
    """One devil's advocate attacks the candidates."""
    return _agent(debate.critique, given, run)


def world_model(state: DebateState, run: Run) -> Update:
    """Predict what each alternative and each revised proposal would lead to."""
    state = _opened(state, run)
    with explaining_edits(state, state["case"], run):
        return {} if state["halts"] else debate.simulate(state, run)


def verifier(state: DebateState, run: Run) -> Update:
    """Check those predictions, and drop the objections that their own evidence refutes."""
    return debate.verify(examined(state, run), run)


def interrogate(state: DebateState, run: Run) -> Update:
    """The consolidator asks a round of questions."""
    return _consolidating(debate.interrogate, state, run)


def testify(given: Any, run: Run) -> Update:
    """One worker or advocate answers a question."""
    return _agent(debate.testify, given, run)


def consolidator(state: DebateState, run: Run) -> Update:
    """Rule, unless a budget has run out or a person has already written the ruling."""
    return {} if state["halts"] or state["ruling"] else _consolidating(debate.rule, state, run)


def to_workers(state: DebateState, run: Run) -> list[Send] | str:
    """The way into a debate: its opening wave, unless that has been drawn."""
    if state["proposals"]:
        return "screen"
    return sends("worker", debate_turns.next_proposers(_opened(state, run), run), state)


def after_screen(state: DebateState, run: Run) -> list[Send] | str:
    is_grouped = not debate_turns.needs_grouping(examined(state, run), run)
    return after_group(state, run) if is_grouped else "group"


def after_group(state: DebateState, run: Run) -> list[Send] | str:
    """More workers until the vote has a quorum or no hope of one, then the advocates."""
    current = examined(state, run)
    if state["critics"] or state["round"]:
        return "world_model"
    return (
        sends("worker", debate_turns.next_proposers(current, run), state)
        or sends("advocate", debate_turns.next_advocates(current, run), state)
        or "world_model"
    )


def after_verifier(state: DebateState, run: Run) -> str:
    current = verified(state, run)
    if debate_turns.needs_grouping(current, run):
        return "group"
    is_open = current["ruling"] is None and debate_turns.may_question(current, run)
    return "interrogate" if is_open else "consolidator"


def after_interrogate(state: DebateState, run: Run) -> list[Send] | str:
    current = examined(state, run)
    if state["halts"] or not state["questions"]:
        return "consolidator"
    return sends("testify", debate_turns.next_witnesses(current, run), state) or "world_model"


def sends(node: str, agents: Iterable[Mapping[str, Any]], state: DebateState) -> list[Send]:
    """One branch for each agent, whose input holds nothing that its role may not see."""
    shared = {"header": state["header"], "case": debate_turns.shown_to_agents(state["case"])}
    return [Send(node, {**shared, **given}) for given in agents]


def examined(state: DebateState, run: Run) -> DebateState:
    """The debate with an evaluation of every action, and a whole ruling if it has one."""
    state = _opened(state, run)
    with explaining_edits(state, state["case"], run):
        state["findings"] = debate.screen(state, run)["findings"]
    if (ruling := state["ruling"]) is None:
        return state
    if not isinstance(ruling, dict) or "action" not in ruling:
        raise InputError("""`ruling` must have an action, as in {"action": "value = 1"}.""")
    if (action := ruling["action"]) is not None:
        if not isinstance(action, str) or action not in state["findings"]:
            evaluator = run.evaluator(state["case"])
            action = _read(evaluator, action)
            state["findings"] = {action: evaluator.examine(action), **state["findings"]}
        if veto := state["findings"][action]["veto"]:
            raise InputError(f"The ruling cannot be `{action}`, which is vetoed: {veto}.")
    return {**state, "ruling": edited_ruling(ruling, action)}


def verified(state: DebateState, run: Run) -> DebateState:
    """The examined debate, with the verifier's verdict on every objection as it now reads."""
    state = examined(state, run)
    verdicts = debate.verify(state, run)
    return {**state, "findings": verdicts["findings"], "refuted": verdicts["refuted"]}


@contextmanager
def explaining_edits(state: DebateState, case: DecisionInput, run: Run) -> Iterator[None]:
    """Raise `InputError` for an edit that lacks a field, or on which the domain fails.

    Unlike a model's, an edited action has not been parsed.
    """
    for key, kind in _ITEMS.items():
        for item in state.get(key, ()):
            if missing := kind.__required_keys__ - {*(item if isinstance(item, dict) else ())}:
                lacks = ", ".join(sorted(missing))
                raise InputError(f"An item of `{key}` lacks {lacks}: {item!r:.200}")
    try:
        yield
    except Exception:
        offered = (objection["alternative"] for objection in state["raised"])
        for action in filter(None, [*(p["action"] for p in state["proposals"]), *offered]):
            _read(run.evaluator(case), action)
        raise


def _read(evaluator: Evaluator, action: object) -> str:
    try:
        if not isinstance(action, str):
            raise RedFlag("it is not text")
        return evaluator.read(evaluator.entries(action))
    except RedFlag as flag:
        raise InputError(f"{action!r:.200} cannot be read as an action: {flag}.") from None


def _opened(state: DebateState, run: Run) -> DebateState:
    """A copy of the state whose case is whole, since a long one is kept in the journal."""
    if state.get("discredited"):
        run.discredited.set()
    return {**state, "case": unpacked(state["case"], run.journal)}


def _agent(turn: Callable[[Any, Evaluator, Run], Update], given: Any, run: Run) -> Update:
    """Take an agent's turn. A pause is not raised, as that would cancel the sibling branches."""
    try:
        return turn(given, run.evaluator(unpacked(given["case"], run.journal)), run)
    except PauseRun as pause:
        return {"halts": [str(pause)]}


def _consolidating(
    turn: Callable[[DebateState, Run], Update], state: DebateState, run: Run
) -> Update:
    """Take a turn of the consolidator's, and store what the machines say of any edit."""
    current = verified(state, run)
    edits = {key: current[key] for key in ("findings", "refuted") if current[key] != state[key]}
    try:
        return edits | turn(current, run)
    except PauseRun as pause:
        return {"halts": [str(pause)]}
