"""The first decider of a search: it takes a worker's whole plan, if that reaches the goal."""

from dataclasses import dataclass, replace
from itertools import takewhile

from ...engine.deciders.cascade import Decision, NextStep
from ...engine.deciders.deciders import Light, StepDecider
from ...engine.domain.evaluator import Evaluator
from ...engine.roles import worker
from ...engine.runtime.run import Run
from ...models.request import Reply
from ...state.decision_input import DecisionInput
from ...state.errors import Illegal, RedFlag
from ...state.text import digest
from .routes import Move, Plan, Routes, Walk

# Plans that are asked for before a search goes step by step.
MOST_PLANS = 100
# Workers who have given each of their plans this often, on average, have no others.
REPEATS = 8
TOKENS_PER_ACTION = 10


@dataclass(slots=True)
class SearchStep(NextStep):
    goal: str = ""
    steps_left: int = 0
    plans: int = 0  # the most that may be asked for


class WholePlan(StepDecider):
    """It hands actions on as a carried sample, so they are examined again as they are taken."""

    def settle(self, step: NextStep, run: Run) -> Decision | NextStep:
        if not isinstance(step, SearchStep) or not step.plans or step.first_decider != "light":
            return step
        if step.carried:
            return replace(step, case=_unbarred(step.case))
        planning = _Planning(step, run)
        if way := planning.find_way():
            step = replace(step, case=_unbarred(step.case), carried=[way])
        elif beginning := planning.beginning():
            step = replace(step, carried=[beginning])
        found = Light().settle(step, run)
        ballot = found.record.ballot if isinstance(found, Decision) else None
        if ballot is not None and run.settings.keep_samples:
            said = (reply.data or reply.flag or "" for reply in planning.replies)
            ballot["samples"] = [*said, *ballot.get("samples", ())]
        return found


def situation(state: str, goal: str) -> str:
    return f"{state}\nGoal: {goal}"


def _unbarred(case: DecisionInput) -> DecisionInput:
    """A dead end is a guess, which a way through it to the goal refutes."""
    return {**case, "avoid": {}}


class _Planning:
    """All the plans of one decision. After a pause, its replies come back from the journal."""

    def __init__(self, step: SearchStep, run: Run) -> None:
        self.step, self.run = step, run
        self.routes = Routes(step.case["belief"], self._examine)
        self.replies: list[Reply] = []
        self.first: tuple[Plan, Walk] = (), Walk([], "")
        self.reach = max(2, run.reply_tokens // TOKENS_PER_ACTION)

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
        """What the first plan gives to a search by steps. A refused action is told as any other."""
        (plan, walk), avoided = self.first, {*self.step.case.get("avoid", ())}

        def is_open(state: str) -> bool:
            is_seen = (key := digest(state)) in avoided
            avoided.add(key)
            return not is_seen

        count = len([*takewhile(is_open, walk.states[: self.run.settings.actions_per_call])])
        return plan[: max(1, count)]

    def _ask(self, number: int, origin: str, left: int, note: str) -> Plan:
        domain, case = self.run.domain, self.step.case.copy()
        belief, most = domain.load(origin), min(self.reach, left)
        shown = self.run.shown(belief, case["context"], self.step.goal, note)
        case["situation"] = (
            f"{situation(shown, self.step.goal)}\nGive the whole plan: every action "
            f"from here to the goal, in order, or the first {most} if there are more."
        )
        if origin != self.routes.start:
            case["notes"] = []
        evaluator = Evaluator(domain, case, belief)
        reply = worker.sample(evaluator, self.run, f"plan {number}", "light", number, [note], most)
        self.replies.append(reply)
        if reply.overrun == "reply":
            self.reach = max(1, most // 2)
        plan: list[str] = []
        try:
            for entry in worker.entries(evaluator, reply)[: self.step.steps_left]:
                plan.append(evaluator.read([entry]))
        except RedFlag:
            pass  # the plan stops short of what cannot be read
        return tuple(plan)

    def _examine(self, state: str, action: str) -> Move:
        domain = self.run.domain
        evaluation = Evaluator(domain, _unbarred(self.step.case), domain.load(state)).examine(
            action
        )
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
