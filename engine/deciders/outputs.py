"""A vote for each output, so that one which is split or freely worded never weakens the others."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from statistics import median_low
from typing import NamedTuple

from ...state.debate import Evaluation
from ...state.escalation import LEAST_UNCHECKED_MARGIN
from ...state.tally import SCATTERED, commonest, is_thin, lead
from ...state.text import SENTENCE
from ..domain.base import ABSENT, WHOLE, Part
from ..domain.evaluator import Evaluator

# Words from which a text is a passage, which samples do not word alike by chance.
PASSAGE = 25


class _Vote(NamedTuple):
    action: str
    weight: float
    part: Part


def keys_of(parts: Sequence[Part], fewest: int) -> tuple[Sequence[str], bool]:
    """The keys by which the samples of one output are counted, and whether those are loose ones.

    Order and wording count for as long as two thirds agree on them, or fewer than `fewest` have
    been heard. Short texts, which may be names, count until they scatter.
    """
    if not parts or (among := parts[0].keys_among) is None:
        return [part.key for part in parts], False
    if median_low(part.words for part in parts) >= PASSAGE:
        fewest = min(fewest, LEAST_UNCHECKED_MARGIN)
    strict, unordered, loosest = among([part.voted for part in parts])
    if len(parts) < fewest or 3 * _most(strict) >= 2 * len(parts):
        return strict, False
    is_scattered = is_thin(Counter(unordered).values()) and len(parts) >= LEAST_UNCHECKED_MARGIN
    if is_scattered and _most(loosest) > _most(unordered):
        return loosest, True
    return (unordered, True) if _most(unordered) > _most(strict) else (strict, False)


class OutputVotes:
    """The votes on each output. An outcome that has no parts is one output.

    `cast` has each vote's action and weight. An action that is vetoed for some outputs still votes
    on the rest. From `fewest` votes on, values that vary in order or wording count as one.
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
        #: The outputs that are counted by loose keys.
        self.varied: set[str] = set()
        # By output: its votes, and the same by what counts as one value.
        self._votes: dict[str, list[_Vote]] = {}
        self._backers: dict[str, dict[str, list[_Vote]]] = {}
        for name in next(iter(self._parts.values()), ()):
            votes = (
                _Vote(action, weight, self._parts[action][name]) for action, weight in self._cast
            )
            own = [vote for vote in votes if vote.part is not ABSENT]
            if any(vote.part.is_free for vote in own):
                continue
            keys, is_loose = keys_of([vote.part for vote in own], fewest)
            self.varied |= {name} if is_loose else set()
            self._votes[name], self._backers[name] = own, {}
            for key, vote in zip(keys, own, strict=True):
                self._backers[name].setdefault(key, []).append(vote)
        #: The texts on which few agree, and which are therefore left out of the count.
        self.worded = {name for name in self._backers if self._is_worded(name)}
        self.firm = [name for name in self._backers if name not in self.worded] or [*self._backers]

    @property
    def names(self) -> list[str]:
        """Those of all outputs but free text."""
        return [*self._backers]

    @property
    def may_vary(self) -> bool:
        return any(vote.part.keys_among for votes in self._votes.values() for vote in votes)

    def _is_worded(self, name: str) -> bool:
        """Text on which few agree. Single words must scatter further, as they may be codes."""
        if not (votes := self._votes[name]):
            return False
        most, cast = max(self.counts(name)), len(votes)
        is_prose = self._words(name) > 1
        is_scattered = 3 * most <= cast or (most == 1 and cast == 2)
        if self._is_text(name, PASSAGE):
            return lead(self.counts(name)) < min(len(self._cast), LEAST_UNCHECKED_MARGIN)
        return all(v.part.is_text for v in votes) and is_scattered and (is_prose or cast >= 5)

    def _is_text(self, name: str, words: int) -> bool:
        """Whether an output is text of at least so many words."""
        is_text = all(vote.part.is_text for vote in self._votes[name])
        return name != WHOLE and is_text and self._words(name) >= words

    @property
    def has_passage(self) -> bool:
        return any(self._is_text(name, PASSAGE) for name in self._backers)

    @property
    def is_prose(self) -> bool:
        """Whether the samples differ only in sentences, which may all be right."""
        differing = [name for name, backers in self._backers.items() if len(backers) != 1]
        return bool(differing) and all(self._is_text(name, SENTENCE) for name in differing)

    @property
    def is_all_worded(self) -> bool:
        return self.worded == self._backers.keys()

    def typical(self) -> str:
        """The action that has most in common with the others, so never one that is far off."""
        whole = [(a, weight) for a, weight in self._cast if "rest" not in self._evaluations[a]]
        likeness = _likeness(whole or self._cast)
        return max(likeness, key=lambda action: likeness[action])

    def _words(self, name: str) -> int:
        return median_low([vote.part.words for vote in self._votes[name]] or [0])

    def counts(self, name: str) -> list[int]:
        return [len(backers) for backers in self._backers[name].values()]

    def backing(self, name: str, part: Part) -> int:
        """The votes for a value of an output."""
        return len(self._group(name, part))

    def _group(self, name: str, part: Part | None) -> list[_Vote]:
        groups = self._backers[name].values() if part else ()
        return next((g for g in groups if any(v.part.key == (part and part.key) for v in g)), [])

    @property
    def weakest(self) -> str:
        return min(self.firm, key=lambda name: lead(self.counts(name)))

    def split(self, *, exactly: bool) -> list[str]:
        """The outputs on which the votes differ. `exactly` counts spellings and short texts too."""
        if not exactly:
            return [name for name in self.firm if len(self._backers[name]) != 1]

        def spellings(name: str) -> int:
            parts = [vote.part for vote in self._votes[name]]
            is_counted = name == WHOLE or any(part.keys_among for part in parts)
            if is_counted and name not in self.varied:
                return len(self.counts(name))
            return len({part.exact for part in parts})

        names = (n for n in self._backers if n in self.firm or self._words(n) < SENTENCE)
        return [name for name in names if spellings(name) != 1]

    def leader(self, name: str) -> Part | None:
        """An output's leading value. None if it is tied, or has no vote."""
        groups = sorted(self._backers[name].values(), key=_weight, reverse=True)
        is_tied = groups[1:] and _weight(groups[0]) == _weight(groups[1])
        if not groups or (is_tied and name not in self.worded):
            return None
        return self._spelling(name, groups[0]).part

    def rivals(self, name: str) -> list[tuple[Part, int]]:
        """Each value of an output with its votes, the commonest first."""
        groups = sorted(self._backers[name].values(), key=len, reverse=True)
        return [(self._spelling(name, group).part, len(group)) for group in groups]

    def winner(self, given: Mapping[str, str] | None = None) -> str | None:
        """An action with each output's leading value, or with that of its action in `given`.

        None if one is tied. It may be one that nobody proposed, and is then yet to be examined.
        """
        chosen = ((n, self._parts[a][n]) for n, a in (given or {}).items() if n in self._backers)
        wanted = {name: self.leader(name) for name in self.firm}
        wanted |= {name: part for name, part in chosen if part is not ABSENT}
        known = {name: part for name, part in wanted.items() if part}
        if len(known) < len(wanted):
            return None
        base = self.nearest(known)
        for name in self.worded - known.keys():
            if self._parts[base][name] is ABSENT and (part := self.leader(name)):
                known[name] = part
        return with_values(self._evaluator, base, self._evaluations[base], known)

    def nearest(self, wanted: Mapping[str, Part]) -> str:
        """The sample that has most of these values. Its free text goes with them."""
        shares = Counter(action for action, _ in self._cast)

        def distance(action: str) -> tuple[bool, int, bool, int]:
            missed = _missed(self._parts[action], wanted)
            return (
                WHOLE in missed,
                len(missed),
                "rest" in self._evaluations[action],
                -shares[action],
            )

        return min(shares, key=distance)

    def _spelling(self, name: str, backers: list[_Vote]) -> _Vote:
        """The vote that stands for a group of them."""
        key = next(key for key, group in self._backers[name].items() if group is backers)
        if name in self.varied:
            backers = _most_typical(backers)
        # Values within a tolerance are counted under the key of the one in their middle.
        backers = [vote for vote in backers if vote.part.key == key] or backers
        votes = {vote.action: vote for vote in backers}
        return votes[commonest(Counter(v.action for v in backers), lambda a: votes[a].part.exact)]

    def votes(self, winner: str | None) -> dict[str, int]:
        """Those on the weakest output, each value under one action that has it."""
        name = self.weakest
        parts = self._evaluator.parts({winner: self._evaluations[winner]})[winner] if winner else {}
        won = self._group(name, parts.get(name))
        return {
            winner if winner and group is won else self._spelling(name, group).action: len(group)
            for group in self._backers[name].values()
        }


def with_values(
    evaluator: Evaluator, action: str, evaluation: Evaluation, wanted: Mapping[str, Part]
) -> str:
    """An action that does the same, but for these values of some outputs."""
    parts = evaluator.parts({action: evaluation})[action]
    changes = {name: wanted[name].value for name in _missed(parts, wanted) if name != WHOLE}
    return evaluator.amended(action, evaluation, changes) if changes else action


def _missed(parts: Mapping[str, Part], wanted: Mapping[str, Part]) -> list[str]:
    return [name for name, part in wanted.items() if parts.get(name, part).exact != part.exact]


def _most(keys: Iterable[str]) -> int:
    return max(Counter(keys).values())


def _most_typical(votes: list[_Vote]) -> list[_Vote]:
    """The votes for the median of numbers, and else for the commonest or the most typical value."""
    if all(hasattr(vote.part.voted, "denominator") for vote in votes):
        middle = median_low(vote.part.voted for vote in votes)
        return [vote for vote in votes if vote.part.voted == middle]
    likeness = _likeness([(vote.part.exact, vote.weight) for vote in votes])
    groups = {text: [vote for vote in votes if vote.part.exact == text] for text in likeness}
    return groups[max(groups, key=lambda text: (_weight(groups[text]), likeness[text]))]


def _likeness(texts: list[tuple[str, float]]) -> dict[str, float]:
    """How much each of some weighted texts has in common with them all."""
    grams = {text: {text[n : n + 4] for n in range(len(text))} for text, _ in texts}
    return {
        text: sum(w * len(own & grams[other]) / len(own | grams[other]) for other, w in texts)
        for text, own in grams.items()
    }


def _weight(votes: list[_Vote]) -> float:
    return sum(vote.weight for vote in votes)
