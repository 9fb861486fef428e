"""What is said in a debate, and what follows from it. All of it is plain JSON."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict

from .cross_check import CrossCheck
from .tally import commonest, is_split, lead, ranked

# The agent index of an objection that the world model raised.
WORLD_MODEL = -1
# An answer whose workers are less sure than this does not count as agreed.
LEAST_CONFIDENCE = 0.5


class Proposal(TypedDict):
    """One worker's sample. If its reply was unusable, it has no action, and `flag` says why."""

    seat: int  # the worker's index in a debate, and the sample's number in a step's vote
    wave: int
    action: str | None
    flag: NotRequired[str]
    plain: NotRequired[bool]  # it was asked for as a vote's sample, within a debate
    overran: NotRequired[bool]  # its prompt or its reply was too long, and would be again
    reasoning: NotRequired[str]
    assumptions: NotRequired[list[str]]
    evidence: NotRequired[str]
    confidence: NotRequired[float]
    halted: NotRequired[bool]  # the run paused before it was drawn
    # Only in a step's vote.
    later: NotRequired[list[str]]  # its actions for the steps after this one
    calls: NotRequired[int]  # if it counts as more than one
    reply: NotRequired[str]  # as JSON text, if the settings keep samples


class Objection(TypedDict):
    """An advocate's attack on an action. Evidence that was not given is empty."""

    id: str
    seat: int
    against: str
    flaw: str
    quote: str
    check: str
    alternative: str


class DebateQuestion(TypedDict):
    to: Literal["worker", "advocate"]
    seat: int
    round: int
    text: str


class Testimony(DebateQuestion):
    answer: str
    revised: NotRequired[str]
    withdrawn: NotRequired[bool]


class Lookup(TypedDict):
    """A call of a read-only tool that one agent asked for, and its result."""

    id: str
    role: Literal["worker", "advocate", "consolidator"]
    seat: int
    call: str
    result: str


class Evaluation(TypedDict):
    """What the machines say of one action: the world model first, then the verifier."""

    key: str
    predicted: str | None  # the belief after the action, as text
    summary: str
    veto: str | None
    missing: NotRequired[str]  # the fact that the action asks the user for
    breaks: NotRequired[str]  # an invariant that a prescribed step breaks when done this way
    verified: NotRequired[bool]
    rest: NotRequired[str]  # if the veto is only of some outputs: the belief without those
    # The key under which it is counted, once the consolidator has grouped answers by meaning.
    group: NotRequired[str]
    # What matters most of it, such as an answer's main fields, or a call without its wording.
    # A split vote is counted on it first.
    core: NotRequired[str]
    unforeseen: NotRequired[str]  # why the user's world model said nothing of it
    forecast: NotRequired[str]
    value: NotRequired[float]


class Ruling(TypedDict):
    """How a debate ended. With no action, `reason` says why."""

    action: str | None
    reason: str
    agreed: bool  # false when neither a quorum nor a steady consolidator stands behind it
    standing: str | None  # what the votes chose, before the consolidator ruled
    upheld: list[str]  # the objections to `standing` that hold
    dissent: list[str]
    upheld_of_rivals: NotRequired[list[str]]  # likewise, the objections to other candidates
    opinion: NotRequired[str]  # the consolidator's reasoning
    preferred: NotRequired[str]  # says that it would have chosen otherwise, and why
    rewritten: NotRequired[bool]  # the action is its synthesis
    unsure: NotRequired[float]  # the confidence of the action's workers, if it is low
    by_user: NotRequired[bool]  # a person wrote it into the state
    won: NotRequired[bool]  # the action won a vote, whatever was upheld against it
    rung: NotRequired[str]  # the decider that answered, if no debate was held
    reasoning: NotRequired[str]  # likewise, that of the model which gave the answer
    channels: NotRequired[CrossCheck | None]


class Transcript(TypedDict):
    """A finished debate, as the solver acts on it and the journal keeps it.

    Where a strategy votes in place of a debate, the keys from `earlier` to `findings` are left out.
    """

    ruling: Ruling
    votes: dict[str, int]
    assumptions: list[str]  # of the first worker who proposed the action that won
    earlier: dict[str, int]  # the votes that were cast before the debate
    proposals: list[Proposal]
    critics: NotRequired[list[int]]  # the advocates who were heard
    objections: list[Objection]
    refuted: dict[str, str]
    testimony: list[Testimony]
    findings: dict[str, Evaluation]
    purpose: str
    belief: str
    situation: str


@dataclass(frozen=True)
class Candidate:
    """All the actions that have one outcome, under the commonest of them."""

    key: str
    action: str
    votes: int  # independent samples
    support: int  # the same, after workers have revised
    proposed: bool  # by a worker, as opposed to an advocate alone


@dataclass(frozen=True)
class DebateView:
    """The state of a debate, as the candidates and objections that are still in play."""

    earlier: Mapping[str, int]  # votes by action, from before the debate
    proposals: Sequence[Proposal]
    objections: Sequence[Objection]
    testimony: Sequence[Testimony]
    evaluations: Mapping[str, Evaluation]
    refuted: Mapping[str, str]  # objection id -> why its own evidence contradicts it
    weights: Sequence[float] = ()  # of each advocate's objections, on a split vote
    lookups: Sequence[Lookup] = ()

    @classmethod
    def of(cls, debate: Mapping[str, Any]) -> "DebateView":
        """The view of a finished debate's `Transcript`."""
        keys = ("earlier", "proposals", "objections", "testimony", "findings", "refuted")
        return cls(*(debate[key] for key in keys))

    @cached_property
    def groups(self) -> dict[str, str]:
        """For each key that the consolidator has seen, that of the answers which mean the same."""
        return {e["key"]: e["group"] for e in self.evaluations.values() if "group" in e}

    def actions(self) -> list[str]:
        """Every action that anyone has put forward."""
        actions = [*self.earlier, *(proposal["action"] for proposal in self.proposals)]
        actions += [o[side] for o in self.objections for side in ("against", "alternative")]
        actions += [testimony.get("revised") for testimony in self.testimony]
        return [action for action in dict.fromkeys(actions) if action]

    def key(self, action: str | None) -> str | None:
        """The key under which an action is counted, or None if it has been vetoed."""
        evaluation = self.evaluations.get(action or "")
        if evaluation is None or evaluation["veto"] is not None:
            return None
        return self.groups.get(evaluation["key"], evaluation["key"])

    def live_objections(self) -> list[Objection]:
        withdrawn = {t["seat"] for t in self.testimony if t.get("withdrawn")}
        return [
            objection
            for objection in self.objections
            if objection["id"] not in self.refuted and objection["seat"] not in withdrawn
        ]

    def candidates(self) -> list[Candidate]:
        """The survivors, by falling votes."""
        revised = {t["seat"]: t["revised"] for t in self.testimony if "revised" in t}
        first: dict[str, str] = {}
        votes: dict[str, int] = {}
        support: dict[str, int] = {}

        def count(tally: dict[str, int], action: str | None, weight: int) -> None:
            if action and (key := self.key(action)) is not None:
                first.setdefault(key, action)
                votes.setdefault(key, 0)
                tally[key] = tally.get(key, 0) + weight

        for action, weight in self.earlier.items():
            count(votes, action, weight)
            count(support, action, weight)
        for proposal in self.proposals:
            count(votes, proposal["action"], 1)
        for proposal in self.proposals:
            revision = revised.get(proposal["seat"])
            kept = revision if self.key(revision) is not None else proposal["action"]
            count(support, kept, 1)
        proposed = set(first)
        cast = Counter(self.earlier) + Counter(p["action"] or "" for p in self.proposals)
        for key in votes:
            if alike := {action: n for action, n in cast.items() if self.key(action) == key}:
                first[key] = commonest(alike, lambda action: self.evaluations[action]["predicted"])
        for objection in self.live_objections():
            count(support, objection["alternative"], 0)

        candidates = [
            Candidate(key, first[key], votes[key], support.get(key, 0), key in proposed)
            for key in ranked(votes)
        ]
        # A step that breaks an invariant can win the vote, and so fail the run, but nobody may
        # choose it over the winner.
        return [
            candidate
            for place, candidate in enumerate(candidates)
            if place == 0 or "breaks" not in self.evaluations[candidate.action]
        ]

    def counts(self) -> list[int]:
        """Independent votes for each outcome."""
        votes: dict[str, int] = {}
        cast = [*self.earlier.items(), *((proposal["action"], 1) for proposal in self.proposals)]
        for action, weight in cast:
            if (key := self.key(action)) is not None:
                votes[key] = votes.get(key, 0) + weight
        return list(votes.values())

    def votes(self) -> dict[str, int]:
        """Independent votes, under one action for each outcome, the leader's first."""
        return {c.action: c.votes for c in self.candidates() if c.votes}

    def backers(self, action: str | None) -> list[Proposal]:
        """The proposals of the action, and of those with the same outcome."""
        key = self.key(action)
        return [p for p in self.proposals if key and self.key(p["action"]) == key]

    def stated_confidence(self, action: str | None) -> float | None:
        """The mean confidence of the workers who proposed an action, if any of them gave one."""
        stated = [p["confidence"] for p in self.backers(action) if "confidence" in p]
        return sum(stated) / len(stated) if stated else None

    def has_quorum(self, margin: int) -> bool:
        return lead(self.counts()) >= margin and not self._is_outweighed()

    def is_won(self, margin: int) -> bool:
        """Whether the leader has a quorum, or had one before the debate and is still ahead."""
        if self.has_quorum(margin):
            return True
        before = replace(self, proposals=(), testimony=(), weights=())
        if not before.has_quorum(margin) or not lead(self.counts()) or self._is_outweighed():
            return False
        return before.candidates()[0].key == self.candidates()[0].key

    def _is_outweighed(self) -> bool:
        """Whether the leader has a strong rival that the critics received so much better."""
        if not (self.weights and self.objections and is_split(self.counts())):
            return False
        first, *rivals = (c.votes * self.reception(c) for c in self.candidates())
        return any(rival > first for rival in rivals)

    def reception(self, candidate: Candidate) -> float:
        """The share of its votes that a candidate keeps on a split vote, after the objections."""
        objectors = {objection["seat"] for objection in self.objections_to(candidate)}
        return math.exp(-sum(w for agent, w in enumerate(self.weights) if agent in objectors))

    def weighed(self, candidate: Candidate) -> float:
        """A candidate's support, weighted by how the critics received it."""
        return round(candidate.support * self.reception(candidate), 9)

    def standing(self, margin: int) -> Candidate | None:
        """The winner of the vote, or on a split vote the candidate with most weighted support.

        Revisions count only where the vote had no quorum: a weak model changes its answer when
        questioned at all, and that must not undo a vote.
        """
        candidates = self.candidates()
        if not candidates or self.is_won(margin):
            return candidates[0] if candidates else None
        cores = {c: self.evaluations[c.action].get("core", c.key) for c in candidates}
        weighed = {c: self.weighed(c) for c in candidates}
        return max(
            candidates,
            key=lambda c: (
                sum(weighed[other] for other in candidates if cores[other] == cores[c]),
                weighed[c],
                self.evaluations[c.action].get("value", 0),
            ),
        )

    def objections_to(self, candidate: Candidate) -> list[Objection]:
        return [o for o in self.live_objections() if self.key(o["against"]) == candidate.key]

    def refusals(self) -> list[str]:
        """Why samples were thrown away, each reason once."""
        reasons = [proposal["flag"] for proposal in self.proposals if "flag" in proposal]
        reasons += [f"`{a}`: {f['veto']}" for a, f in self.evaluations.items() if f["veto"]]
        return list(dict.fromkeys(reasons))
