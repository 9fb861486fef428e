"""A POMDP as sparse tables."""

from dataclasses import dataclass, field
from itertools import product

Distribution = dict[int, float]
# An action, a state, a next state and an observation. None stands for all of them.
Pattern = tuple[int | None, int | None, int | None, int | None]


@dataclass
class RewardRules:
    """Rules with wildcards, of which the last that matches counts. A full table can be huge."""

    _rules: dict[Pattern, tuple[int, float]] = field(default_factory=dict)
    _shapes: set[tuple[bool, ...]] = field(default_factory=set)
    _count: int = 0

    def set(self, pattern: Pattern, reward: float) -> None:
        self._count += 1
        self._rules[pattern] = (self._count, reward)
        self._shapes.add(tuple(part is not None for part in pattern))

    def of(self, *event: int) -> float:
        latest = (0, 0.0)
        for shape in self._shapes:
            pattern = tuple(part if used else None for part, used in zip(event, shape, strict=True))
            latest = max(latest, self._rules.get(pattern, latest))  # pyright: ignore[reportCallIssue, reportArgumentType]
        return latest[1]

    def looks_at(self, place: int) -> bool:
        return any(shape[place] for shape in self._shapes)


@dataclass(frozen=True)
class PomdpTables:
    states: list[str]
    actions: list[str]
    observations: list[str]
    discount: float
    start: Distribution
    transitions: list[list[Distribution]]  # by action and state
    emissions: list[list[Distribution]]  # by action and next state
    rewards: RewardRules

    def events(self, state: int, action: int) -> list[tuple[float, int, int]]:
        """The chance of each next state with each observation."""
        return [
            (p * q, after, seen)
            for after, p in self.transitions[action][state].items()
            for seen, q in self.emissions[action][after].items()
        ]

    def expected_reward(self, state: int, action: int) -> float:
        of = self.rewards.of
        if self.rewards.looks_at(3):
            return sum(p * of(action, state, *rest) for p, *rest in self.events(state, action))
        if self.rewards.looks_at(2):
            row = self.transitions[action][state]
            return sum(p * of(action, state, after, 0) for after, p in row.items())
        return of(action, state, 0, 0)

    def is_final(self, state: int) -> bool:
        """Whether nothing can ever happen again."""
        return all(
            rows[state] == {state: 1.0} and self.expected_reward(state, action) == 0
            for action, rows in enumerate(self.transitions)
        )

    def worths(self, sweeps: int, most_work: int) -> list[float]:
        """What each state would earn in so many steps, if it could be seen."""
        states, actions = range(len(self.states)), range(len(self.actions))
        cells = sum(len(row) for rows in self.transitions for row in rows)
        worth = [0.0 for _ in states]
        if not (sweeps := min(sweeps, most_work // cells)):
            return worth
        rewards = {(s, a): self.expected_reward(s, a) for s, a in product(states, actions)}
        for _ in range(sweeps):
            worth = [
                max(
                    rewards[s, a]
                    + self.discount * sum(p * worth[t] for t, p in self.transitions[a][s].items())
                    for a in actions
                )
                for s in states
            ]
        return worth
