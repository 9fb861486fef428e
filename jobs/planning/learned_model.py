"""A world model that is fitted to observed transitions, and tested on those it has not seen."""

from collections import Counter, deque

from ...state.beliefs import normalised

# The outcomes kept for a state and action, and the fewest that make a prediction.
KEPT, FEWEST = 40, 3
# The latest held-back transitions that count, and the fewest that earn any trust.
WINDOW, FEWEST_TESTS = 20, 10
# A Brier score: 0 is perfect, a fair coin that is known to be one gets 0.5, and a sure miss 2.
WORST_SCORE = 0.6
MOST_PAIRS = 10_000


class Learned:
    """Each transition is held back and predicted first, and only then is it learned."""

    def __init__(self) -> None:
        self._seen: dict[str, dict[str, deque[str]]] = {}
        self._pairs = 0
        self._scores: deque[float] = deque(maxlen=WINDOW)

    def observe(self, state: str, action: str, outcome: str) -> None:
        if chances := self._chances(state, action):
            misses = (p - (other == outcome) for other, p in {outcome: 0.0, **chances}.items())
            self._scores.append(sum(miss * miss for miss in misses))
        if action not in self._seen.get(state, ()):
            if self._pairs >= MOST_PAIRS:
                return
            self._pairs += 1
        self._seen.setdefault(state, {}).setdefault(action, deque(maxlen=KEPT)).append(outcome)

    @property
    def is_trusted(self) -> bool:
        scores = self._scores
        return len(scores) >= FEWEST_TESTS and sum(scores) / len(scores) <= WORST_SCORE

    def predictions(self, state: str) -> dict[str, tuple[int, dict[str, float]]]:
        """For each action, how often it was tried here and what came of it. None if untrusted."""
        tried = self._seen.get(state, {}) if self.is_trusted else {}
        return {
            action: (len(outcomes), chances)
            for action, outcomes in tried.items()
            if (chances := self._chances(state, action))
        }

    def _chances(self, state: str, action: str) -> dict[str, float]:
        outcomes = self._seen.get(state, {}).get(action, ())
        return normalised(Counter(outcomes)) if len(outcomes) >= FEWEST else {}
