"""The label model: the probability of each value of an output, fitted to the user's labels.

It is a softmax over a row's candidate values, with one weight for each feature:

- each model's vote;
- the value's share of the labels on similar rows, on rows that the models answered alike, on rows
  that are both, and on all rows;
- a kernel ridge regression of where the labels depart from the votes;
- whether it stands for a value that nobody gave.

A labelled row never counts for itself. Values are texts that are equal for equal values.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

# The most values that are candidates in every row. Others are where a model gives them.
MOST_VALUES = 300
FOLDS = 5
# Each weight is pulled toward 1, which these scale to a sensible start.
RIDGE_SCALE, RIDGE_PENALTY = 3.0, 1.0


class Vote(NamedTuple):
    """One model's answer, and the share of its samples that gave it."""

    value: str
    share: float = 1.0


# By the model's name.
Votes = Mapping[str, Vote]
# The probability of the likeliest value, which comes first, and of each value that has a vote.
Probabilities = dict[str, float]


class LabelModel:
    """Fitted to labelled rows, given their votes and their similarity to each other.

    `allowed` lists every value that the output may have, if those can be listed.
    """

    def __init__(
        self,
        votes: Sequence[Votes],
        labels: Sequence[str],
        similarity: np.ndarray,
        allowed: Sequence[str] = (),
    ) -> None:
        self.voters = sorted({name for own in votes for name in own})
        self._is_closed = 0 < len(allowed) <= MOST_VALUES
        recurring = [label for label, n in Counter(labels).most_common(MOST_VALUES) if n > 1]
        self._values = [*dict.fromkeys([*allowed, *labels])] if self._is_closed else recurring
        self._places = {value: place for place, value in enumerate(self._values)}
        # After those values come one place for each voter's own, and one for any other.
        self._width = len(self._values) + len(self.voters) + 1
        self._given = self._placed(votes)
        right = np.array([*map(self._place, labels, votes)])
        self._labels = np.eye(self._width)[right]

        kernel = _kernel(similarity, _alike(self._given, self._given))
        inverse = np.linalg.inv(kernel + RIDGE_PENALTY * np.eye(len(labels)))
        departures = self._labels - self._shares(self._given)
        self._ridge = inverse @ departures
        left_out = departures - self._ridge / np.diag(inverse)[:, None]
        features, mask = self._features(votes, similarity, 1 - np.eye(len(labels)), left_out)
        self._weights = _fitted(features, mask, right)

        found, folds = np.zeros(mask.shape), np.arange(len(labels)) % FOLDS
        for fold in np.unique(folds):
            own = folds == fold
            weights = _fitted(features[~own], mask[~own], right[~own])
            found[own] = _softmax(features[own] @ weights, mask[own])
        #: For each labelled row, what the model would have made of it without its label.
        self.held_out = list(self._named(found, votes))

    def probabilities(self, votes: Sequence[Votes], similarity: np.ndarray) -> list[Probabilities]:
        """For other rows, given their similarity to the labelled ones."""
        features, mask = self._features(votes, similarity, np.ones(similarity.shape), None)
        return list(self._named(_softmax(features @ self._weights, mask), votes))

    def _place(self, value: str, votes: Votes) -> int:
        givers = (
            n for n, name in enumerate(self.voters) if name in votes and votes[name].value == value
        )
        own = len(self._values) + next(givers, len(self.voters))
        return self._places.get(value, own)

    def _placed(self, votes: Sequence[Votes]) -> np.ndarray:
        """By row and voter, the place of its value, or -1."""
        places = [
            [self._place(own[name].value, own) if name in own else -1 for name in self.voters]
            for own in votes
        ]
        return np.array(places, int).reshape(len(votes), len(self.voters))

    def _one_hot(self, given: np.ndarray) -> np.ndarray:
        """By row, place and voter."""
        return given[:, None, :] == np.arange(self._width)[None, :, None]

    def _shares(self, given: np.ndarray) -> np.ndarray:
        return self._one_hot(given).sum(2) / np.maximum(1, (given >= 0).sum(1))[:, None]

    def _features(
        self,
        votes: Sequence[Votes],
        similarity: np.ndarray,
        counts: np.ndarray,
        ridge: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The features by row and place, and which places hold a candidate.

        `counts` says which labelled rows count for which row.
        """
        given = self._placed(votes)
        voted, alike = self._one_hot(given), _alike(given, self._given)
        shares = [[own[name].share if name in own else 0 for name in self.voters] for own in votes]
        found = []
        # The constant keeps a few faint neighbours from counting as much as close ones.
        for near, constant in (
            (similarity**4, 1e-3),
            (similarity**2 * alike, 1e-2),
            (alike, 1),
            (1, 1),
        ):
            weights = near * counts
            found.append(weights @ self._labels / (weights.sum(1, keepdims=True) + constant))
        ridge = _kernel(similarity, alike) @ self._ridge if ridge is None else ridge
        is_other = np.broadcast_to(np.arange(self._width) == self._width - 1, ridge.shape)
        rest = np.stack([*found, RIDGE_SCALE * ridge, -1.0 * is_other], axis=2)
        mask = voted.any(2) | (np.arange(self._width) < len(self._values))
        mask[:, -1] = not self._is_closed
        return np.concatenate([voted * np.array(shares)[:, None, :], rest], axis=2), mask

    def _named(self, found: np.ndarray, votes: Sequence[Votes]) -> Iterator[Probabilities]:
        for line, own in zip(found, votes, strict=True):
            places = {vote.value: self._place(vote.value, own) for vote in own.values()}
            if self._values:
                best = int(line[: len(self._values)].argmax())
                places[self._values[best]] = best
            ranked = sorted(places, key=lambda value: -line[places[value]])
            yield {value: float(line[places[value]]) for value in ranked}


def _alike(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each pair of rows, the share of the models that answered both which answered alike."""
    both, same = np.zeros((2, len(some), len(others)))
    for one, other in zip(some.T, others.T, strict=True):
        answered = (one >= 0)[:, None] & (other >= 0)
        both += answered
        same += answered & (one[:, None] == other)
    return same / np.maximum(1, both)


def _kernel(similarity: np.ndarray, alike: np.ndarray) -> np.ndarray:
    return similarity * (1 + alike) / 2


def _softmax(scores: np.ndarray, mask: np.ndarray) -> np.ndarray:
    scores = np.where(mask, scores, -np.inf)
    powers = np.exp(scores - scores.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def _fitted(features: np.ndarray, mask: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The weights that make the labels likeliest, with a pull toward 1."""
    from scipy.optimize import minimize

    rows = np.arange(len(right))

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        found, pull = _softmax(features @ weights, mask), weights - 1
        slope = np.einsum("rp,rpf->f", found, features) - features[rows, right].sum(0)
        return pull @ pull / 2 - np.log(found[rows, right] + 1e-300).sum(), slope + pull

    return minimize(loss, np.ones(features.shape[2]), jac=True, method="L-BFGS-B").x
