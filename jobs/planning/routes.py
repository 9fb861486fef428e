"""Where a search's plans have led, so that the sound parts of failed ones add up to a way."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

Plan = tuple[str, ...]

# Actions of earlier plans that are tried after each new one. It keeps joining from being a search.
MOST_JOINED = 1000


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
    """The moves that were tried. It follows actions that a worker gave, and thinks up none."""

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
        """The shortest that is known to a state, or else to the goal."""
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
