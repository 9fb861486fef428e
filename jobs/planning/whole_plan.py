"""The first decider of a search: it takes a worker's whole plan, if that plan reaches the goal.

Every plan is simulated, and the legal parts of failed plans are kept in `Routes`, where they may
add up to a way to the goal.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from typing import NamedTuple

from ...engine.deciders.cascade import Decision, Light, NextStep
from ...engine.roles import worker
from ...engine.runtime.run import Run
from ...models.request import Reply
from ...state.decision_input import DecisionInput
from ...state.errors import Illegal, RedFlag
from ...state.text import digest
from .evaluators import GoalStepInput

Plan = tuple[str, ...]

# Actions of earlier plans that are tried after each new one. It keeps joining from being a search.
MOST_JOINED = 1000
# Plans that are asked for before a search goes step by step.
MOST_PLANS = 100
# Workers who have given each of their plans this often, on average, have no others.
REPEATS = 8
TOKENS_PER_ACTION = 10


class Move(NamedTuple):
    """What the world model and the verifier make of one action. States are texts."""

    state: str | None
    veto: str = ""
    reaches_goal: bool = False


class Walk(NamedTuple):
    """A plan's legal beginning."""

    states: list[str]  # after each of its actions
    veto: str  # of the action that comes next, if there is one


class Routes:
    """The graph of the moves that were tried. It has only actions that a worker gave."""

    def __init__(self, start: str, examine: Callable[[str, str], Move]) -> None:
        self.start = start
        self._examine = examine
        self._moves: dict[str, dict[str, Move]] = {}
        self._plans: dict[Plan, None] = {}
        self._goals: set[str | None] = set()

    def add(self, origin: str, plan: Plan) -> Walk:
        """Try a plan without its refused actions, and the ends of plans from where it stopped."""
        states = list(self._follow(origin, plan))
        self._plans[plan] = None
        stop, rest = states[-1] if states else origin, plan[len(states) :]
        state = stop
        for action in rest:
            state = self._move(state, action).state or state
        deque(islice(self._joins(stop), MOST_JOINED), maxlen=0)
        return Walk(states, self._move(stop, rest[0]).veto if rest else "")

    def way_to(self, state: str | None = None) -> Plan | None:
        """The shortest known plan that leads to a state, or else to the goal."""
        came: dict[str, tuple[str, str] | None] = {self.start: None}
        queue = deque([self.start])
        while queue and state not in came:
            here = queue.popleft()
            for action, move in self._moves.get(here, {}).items():
                if move.state is not None and move.state not in came:
                    came[move.state] = here, action
                    queue.append(move.state)
                    if state is None and move.reaches_goal:
                        state = move.state
        if state is None or state not in came:
            return None
        way: list[str] = []
        while link := came[state]:
            state, action = link
            way.append(action)
        return tuple(reversed(way))

    def _joins(self, state: str) -> Iterator[str]:
        for plan in reversed(self._plans):
            for place in range(len(plan)):
                yield state  # an end that is refused at once is work too
                yield from self._follow(state, plan[place:])

    def _follow(self, state: str, plan: Sequence[str]) -> Iterator[str]:
        for action in plan:
            if (after := self._move(state, action).state) is None:
                return
            yield (state := after)

    def _move(self, state: str, action: str) -> Move:
        if state in self._goals:  # a domain need not know of any action from there
            return Move(None, "the goal is reached already")
        known = self._moves.setdefault(state, {})
        if action not in known:
            known[action] = self._examine(state, action)
            if known[action].reaches_goal:
                self._goals.add(known[action].state)
        return known[action]


@dataclass(slots=True)
class SearchStep(NextStep):
    goal: str = ""
    steps_left: int = 0
    plans: int = 0  # the most that may be asked for


class WholePlan:
    """Hands a plan on as buffered actions, so that each is examined again as it is taken."""

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        if not isinstance(step, SearchStep) or not step.plans or step.first_decider != "light":
            return step
        if step.buffered_actions:
            return replace(step, case=_unbarred(step.case))
        planning = _Planning(step, run)
        if way := planning.find_way():
            step = replace(step, case=_unbarred(step.case), buffered_actions=[way])
        elif beginning := planning.beginning():
            step = replace(step, buffered_actions=[beginning])
        found = Light().decide(step, run)
        ballot = found.record.ballot if isinstance(found, Decision) else None
        if ballot is not None and run.settings.keep_samples:
            said = (reply.data or reply.flag or "" for reply in planning.replies)
            ballot["samples"] = [*said, *ballot.get("samples", ())]
        return found


def situation(state: str, goal: str) -> str:
    return f"{state}\nGoal: {goal}"


def _unbarred(case: DecisionInput) -> GoalStepInput:
    """A dead end is a guess, which a way through it to the goal refutes."""
    return {**case, "avoid": {}}


class _Planning:
    """All the plans of one decision. After a pause, its replies come back from the journal."""

    def __init__(self, step: SearchStep, run: Run) -> None:
        self.step, self.run = step, run
        self.routes = Routes(step.case["belief"], self._examine)
        self.replies: list[Reply] = []
        self.first: tuple[Plan, Walk] = (), Walk([], "")
        self.most_actions = max(2, run.reply_tokens // TOKENS_PER_ACTION)

    def find_way(self) -> Plan | None:
        """Go on from where a plan stopped, if that is new ground, and otherwise start again.

        A state that took several plans to reach is worth as many tries.
        """
        routes, left = self.routes, self.step.steps_left
        origin, depth, chained, tries = routes.start, 0, 0, 0
        visited, given, notes = {origin}, set[tuple[str, Plan]](), dict[str, str]()
        for number in range(self.step.plans):
            plan = self._ask(number, origin, left - depth, notes.get(origin, ""))
            walk = routes.add(origin, plan)
            if (way := routes.way_to()) and len(way) <= left:
                return way
            if not number:
                self.first = plan, walk
            given.add((origin, plan))
            if number + 1 >= REPEATS * len(given):
                break
            stop = walk.states[-1] if walk.states else origin
            notes |= _notes(origin, stop, plan, walk)
            is_new = stop not in visited
            visited.update(walk.states)
            if is_new and (further := len(routes.way_to(stop) or ())) < left:
                origin, depth, chained, tries = stop, further, chained + 1, 0
            elif (tries := tries + 1) >= chained:
                origin, depth, chained, tries = routes.start, 0, 0, 0
        return None

    def beginning(self) -> Plan:
        """What the first plan gives to a search by steps. A refused first action is kept."""
        (plan, walk), avoided = self.first, {*self.step.case.get("avoid", ())}

        def is_open(state: str) -> bool:
            is_seen = (key := digest(state)) in avoided
            avoided.add(key)
            return not is_seen

        count = len([*takewhile(is_open, walk.states[: self.run.settings.actions_per_call])])
        return plan[: max(1, count)]

    def _ask(self, number: int, origin: str, left: int, note: str) -> Plan:
        domain, case = self.run.domain, self.step.case.copy()
        belief, most = domain.load(origin), min(self.most_actions, left)
        shown = self.run.shown(belief, case["context"], self.step.goal, note)
        case["situation"] = (
            f"{situation(shown, self.step.goal)}\nGive the whole plan: every action "
            f"from here to the goal, in order, or the first {most} if there are more."
        )
        if origin != self.routes.start:
            case["notes"] = []
        evaluator = self.run.vote_evaluator(case, belief)
        reply = worker.sample(evaluator, self.run, f"plan {number}", "light", number, [note], most)
        self.replies.append(reply)
        if reply.overrun == "reply":
            self.most_actions = max(1, most // 2)
        plan: list[str] = []
        try:
            for entry in worker.entries(evaluator, reply)[: self.step.steps_left]:
                plan.append(evaluator.read([entry]))
        except RedFlag:
            pass  # the plan stops short of what cannot be read
        return tuple(plan)

    def _examine(self, state: str, action: str) -> Move:
        domain = self.run.domain
        evaluator = self.run.vote_evaluator(_unbarred(self.step.case), domain.load(state))
        evaluation = evaluator.examine(action)
        if evaluation["veto"] is not None or (after := evaluation["predicted"]) is None:
            return Move(None, evaluation["veto"] or evaluation.get("missing", ""))
        try:
            return Move(after, reaches_goal=domain.holds(self.step.goal, domain.load(after)))
        except Illegal:
            return Move(after)


def _notes(origin: str, stop: str, plan: Plan, walk: Walk) -> dict[str, str]:
    """What a worker is told when it is next asked at either end of a plan that failed."""
    if not plan:
        return {}
    if len(walk.states) == len(plan):
        return {origin: worker.refusal(", ".join(plan), "it does not reach the goal")}
    tried = plan[: len(walk.states) + 1]
    return {
        origin: worker.refusal(", ".join(tried), f"at its last action, {walk.veto}"),
        stop: worker.refusal(tried[-1], walk.veto),
    }
