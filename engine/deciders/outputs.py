"""A vote for each output, so that a freely worded one never weakens the vote beside it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from statistics import median_low

from ...state.debate import Evaluation
from ...state.escalation import LEAST_UNCHECKED_MARGIN
from ...state.tally import SCATTERED, commonest, lead
from ...state.text import SENTENCE
from ..domain.base import WHOLE, Part
from ..domain.evaluator import Evaluator

# Words from which a text is a passage, which samples do not word alike by chance.
PASSAGE = 25


def looseness(parts: list[Part], fewest: int) -> int | None:
    """Which of their looser keys the samples of one output are counted by, if by any.

    Order and wording count for as long as two thirds agree on them, or fewer than `fewest` have
    been heard. Short texts, which may be names, count until they scatter.
    """
    if not all(part.looser for part in parts):
        return None
    if median_low(part.words for part in parts) >= PASSAGE:
        fewest = min(fewest, LEAST_UNCHECKED_MARGIN)
    keys = zip(*((part.key, *part.looser) for part in parts), strict=True)
    (strict, unordered, textless), cast = (max(Counter(k).values()) for k in keys), len(parts)
    if cast < fewest or 3 * strict >= 2 * cast:
        return None
    if textless > unordered and 3 * unordered <= cast + 1 and cast >= LEAST_UNCHECKED_MARGIN:
        return 1
    return 0 if unordered > strict else None


class OutputVotes:
    """`cast` has each vote's action and weight. An outcome that has no parts is one output.

    From `fewest` votes on, lists and records that vary in order or wording count as one value.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        evaluations: Mapping[str, Evaluation],
        cast: Iterable[tuple[str, float]],
        fewest: int = SCATTERED,
    ) -> None:
        self._evaluator, self._evaluations, self._cast = evaluator, evaluations, list(cast)
        self._parts = evaluator.parts({action: evaluations[action] for action, _ in self._cast})
        # The outputs that are counted by a looser key, each with the place of that key.
        self.varied: dict[str, int] = {}
        for name in next(iter(self._parts.values()), ()):
            parts = [self._parts[action][name] for action, _ in self._cast]
            if (level := looseness(parts, fewest)) is not None:
                self.varied[name] = level
        # By output, and by what counts as one value of it: the actions that gave it.
        self._backers: dict[str, dict[str, list[tuple[str, float]]]] = {}
        for action, weight in self._cast:
            for name, part in self._parts[action].items():
                groups = self._backers.setdefault(name, {})
                groups.setdefault(self._key(name, part), []).append((action, weight))
        self.worded = {name for name in self._backers if self._is_worded(name)}
        self.firm = [name for name in self._backers if name not in self.worded] or [*self._backers]

    def _key(self, name: str, part: Part) -> str:
        return part.looser[self.varied[name]] if name in self.varied else part.key

    @property
    def may_vary(self) -> bool:
        return any(part.looser for parts in self._parts.values() for part in parts.values())

    def _is_worded(self, name: str) -> bool:
        """Text on which few agree. Single words must scatter further, as they may be codes."""
        parts = [self._parts[action][name] for action, _ in self._cast]
        most, cast = max(self.counts(name)), len(parts)
        is_prose = self._words(name) > 1
        is_scattered = 3 * most <= cast or (most == 1 and cast == 2)
        if self._is_text(name, PASSAGE):
            return lead(self.counts(name)) < min(cast, LEAST_UNCHECKED_MARGIN)
        return all(part.is_text for part in parts) and is_scattered and (is_prose or cast >= 5)

    def _is_text(self, name: str, words: int) -> bool:
        """Whether an output is text of at least so many words."""
        is_text = all(parts[name].is_text for parts in self._parts.values())
        return name != WHOLE and is_text and self._words(name) >= words

    @property
    def has_passage(self) -> bool:
        return any(self._is_text(name, PASSAGE) for name in self._backers)

    @property
    def is_prose(self) -> bool:
        """Whether the samples differ only in sentences, which may all be right."""
        differing = [name for name, backers in self._backers.items() if len(backers) > 1]
        return bool(differing) and all(self._is_text(name, SENTENCE) for name in differing)

    @property
    def is_all_worded(self) -> bool:
        return self.worded == self._backers.keys()

    def typical(self) -> str:
        """The action that has most in common with the others, so never one that is far off."""
        likeness = _likeness(self._cast)
        return max(likeness, key=lambda action: likeness[action])

    def _words(self, name: str) -> int:
        return median_low(self._parts[action][name].words for action, _ in self._cast)

    def counts(self, name: str) -> list[int]:
        return [len(backers) for backers in self._backers[name].values()]

    @property
    def weakest(self) -> str:
        return min(self.firm, key=lambda name: lead(self.counts(name)))

    def split(self, *, exactly: bool) -> list[str]:
        """The outputs on which the votes differ. `exactly` counts spellings and short texts too."""
        if not exactly:
            return [name for name in self.firm if len(self._backers[name]) > 1]
        names = (n for n in self._backers if n in self.firm or self._words(n) < SENTENCE)
        return [
            name
            for name in names
            if len({p[name].key if name == WHOLE else p[name].exact for p in self._parts.values()})
            > 1
        ]

    def winner(self, given: Mapping[str, str] | None = None) -> str | None:
        """An action with each output's leading value, or with that of its action in `given`.

        None if one is tied. It may be one that nobody proposed, and is then yet to be examined.
        """
        sources = {name: self._leader(name) for name in self.firm} | {
            n: a for n, a in (given or {}).items() if n in self._backers
        }
        wanted = {name: self._parts[action][name] for name, action in sources.items() if action}
        if len(wanted) < len(sources):
            return None
        shares = Counter(action for action, _ in self._cast)

        def missed(action: str) -> list[str]:
            return [n for n, part in wanted.items() if self._parts[action][n].exact != part.exact]

        base = min(shares, key=lambda a: (WHOLE in missed(a), len(missed(a)), -shares[a]))
        changes = {name: wanted[name].value for name in missed(base)}
        return self._evaluator.amended(base, self._evaluations[base], changes) if changes else base

    def _leader(self, name: str) -> str | None:
        groups = sorted(self._backers[name].values(), key=_weight, reverse=True)
        if groups[1:] and _weight(groups[0]) == _weight(groups[1]) and name not in self.worded:
            return None
        return self._spelling(name, groups[0])

    def _spelling(self, name: str, backers: list[tuple[str, float]]) -> str:
        if name in self.varied:
            texts = [(self._parts[action][name].exact, weight) for action, weight in backers]
            likeness = _likeness(texts)
            shares = {own: _weight([pair for pair in texts if pair[0] == own]) for own in likeness}
            typical = max(likeness, key=lambda text: (shares[text], likeness[text]))
            backers = [pair for pair in backers if self._parts[pair[0]][name].exact == typical]
        return commonest(Counter(a for a, _ in backers), lambda a: self._parts[a][name].exact)

    def votes(self, winner: str | None) -> dict[str, int]:
        """Those on the weakest output, each value under one action that has it."""
        name = self.weakest
        own = winner and self._evaluator.parts({winner: self._evaluations[winner]})[winner].get(
            name
        )
        won = self._key(name, own) if own else None
        return {
            winner if winner and key == won else self._spelling(name, backers): len(backers)
            for key, backers in self._backers[name].items()
        }


def _likeness(texts: list[tuple[str, float]]) -> dict[str, float]:
    """How much each of some weighted texts has in common with them all."""
    grams = {text: {text[n : n + 4] for n in range(len(text))} for text, _ in texts}
    return {
        text: sum(w * len(own & grams[other]) / len(own | grams[other]) for other, w in texts)
        for text, own in grams.items()
    }


def _weight(backers: list[tuple[str, float]]) -> float:
    return sum(weight for _, weight in backers)
