"""A vote for each output, so that a freely worded one never weakens the vote beside it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from statistics import median_low

from ..domains.base import WHOLE
from ..state.debate import Finding
from ..state.tally import commonest, lead
from ..state.tiers import LEAST_UNCHECKED_MARGIN
from .evaluator import Evaluator

# Words from which a text is a sentence. A shorter one may be a name, which has one right form.
SENTENCE = 4
# Words from which it is a passage, which samples do not word alike by chance.
PASSAGE = 25

# What counts of an answer where two are compared.
Gist = tuple[str, ...]


def gist_of(evaluator: Evaluator, action: str, finding: Finding) -> Gist:
    """A sentence is left out, as its wording always varies."""
    parts = evaluator.parts({action: finding})[action].values()
    return tuple("" if part.is_text and part.words >= SENTENCE else part.key for part in parts)


class OutputVotes:
    """`cast` has each vote's action and weight. An outcome that has no parts is one output."""

    def __init__(
        self,
        evaluator: Evaluator,
        findings: Mapping[str, Finding],
        cast: Iterable[tuple[str, float]],
    ) -> None:
        self._evaluator, self._findings, self._cast = evaluator, findings, list(cast)
        self._parts = evaluator.parts({action: findings[action] for action, _ in self._cast})
        # By output, and by what counts as one value of it: the actions that gave it.
        self._backers: dict[str, dict[str, list[tuple[str, float]]]] = {}
        for action, weight in self._cast:
            for name, part in self._parts[action].items():
                self._backers.setdefault(name, {}).setdefault(part.key, []).append((action, weight))
        self.worded = {name for name in self._backers if self._is_worded(name)}
        self.firm = [name for name in self._backers if name not in self.worded] or [*self._backers]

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
        grams = {a: {a[n : n + 4] for n in range(len(a))} for a, _ in self._cast}

        def likeness(own: set[str]) -> float:
            return sum(w * len(own & grams[a]) / len(own | grams[a]) for a, w in self._cast)

        return max(grams, key=lambda action: likeness(grams[action]))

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
        return self._evaluator.amended(base, self._findings[base], changes) if changes else base

    def _leader(self, name: str) -> str | None:
        groups = sorted(self._backers[name].values(), key=_weight, reverse=True)
        if groups[1:] and _weight(groups[0]) == _weight(groups[1]) and name not in self.worded:
            return None
        return self._spelling(name, groups[0])

    def _spelling(self, name: str, backers: list[tuple[str, float]]) -> str:
        return commonest(Counter(a for a, _ in backers), lambda a: self._parts[a][name].exact)

    def votes(self, winner: str | None) -> dict[str, int]:
        """Those on the weakest output, each value under one action that has it."""
        name = self.weakest
        own = winner and self._evaluator.parts({winner: self._findings[winner]})[winner].get(name)
        return {
            winner if winner and own and key == own.key else self._spelling(name, backers): len(
                backers
            )
            for key, backers in self._backers[name].items()
        }


def _weight(backers: list[tuple[str, float]]) -> float:
    return sum(weight for _, weight in backers)
