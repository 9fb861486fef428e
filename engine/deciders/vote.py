"""The vote on a step: samples are drawn in waves until one outcome leads by a margin.

`Tally` holds the whole policy, and calls no model. In a long run, `vote` draws each wave for it in
a plain loop. In a short run the solver's `worker` nodes draw the waves, and it is fed their
proposals from the checkpointed state.
"""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from typing_extensions import TypedDict

from ...models.replies import BLOCKED, REFUSED
from ...models.request import Reply
from ...state import allowance
from ...state.debate import Evaluation, Proposal
from ...state.decision_input import DecisionInput
from ...state.errors import RedFlag, TachavaError
from ...state.escalation import LEAST_UNCHECKED_MARGIN
from ...state.tally import (
    FIRST_SAMPLES,
    SCATTERED,
    commonest,
    is_scattered,
    is_split,
    lead,
    next_wave,
)
from ..domain.base import Part
from ..domain.evaluator import Evaluator
from ..roles import worker
from ..roles.prompts import text_of
from ..runtime.run import Run
from .early_stop import early_winner
from .outputs import PASSAGE, OutputVotes

MOST_RESTARTS = 3
MOST_REFUSALS = 6

# The actions of one sample that have not been used yet.
Sample = Sequence[str]


class Voter(TypedDict):
    """One sample that is to be drawn."""

    number: int  # among all the samples of its vote
    wave: int
    seat: int  # the worker's index, which picks its model
    notes: list[str]  # why this worker's own earlier samples were vetoed


class OpenVote(TypedDict):
    """The solver's `agenda` while its nodes hold a vote."""

    to: Literal["worker"]
    case: DecisionInput
    buffered_actions: list[list[str]]
    actions_per_call: int
    wave: list[Voter]  # the samples to draw next
    in_order: bool  # the model answers one call at a time, so the calls must not race


class SamplesNeeded(TachavaError):
    """A vote wants samples that the graph's nodes have yet to draw."""

    def __init__(self, vote: OpenVote) -> None:
        self.vote = vote


@dataclass(slots=True)
class VoteCount:
    """The outcome of a vote on one step, with what became of its samples."""

    winner: str | None = None
    votes: dict[str, int] = field(default_factory=dict)  # under one action for each outcome
    evaluations: dict[str, Evaluation] = field(default_factory=dict)
    tails: list[Sample] = field(default_factory=list)  # later actions of the winner's backers
    refusals: list[str] = field(default_factory=list)
    vetoes: int = 0
    valid: int = 0
    untold: list[str] = field(default_factory=list)  # from samples that knew of no refusal
    reasons: dict[str, str] = field(default_factory=dict)
    replies: list[Reply] = field(default_factory=list)  # if the settings keep them
    calls: int = 0  # that its samples took, and the expert's
    overruns: int = 0  # samples whose prompt or reply was too long, or failed the server
    least_overruns: int = 1  # from which they can end the vote
    is_prose: bool = False  # the winner is one wording of several
    is_worded: bool = False  # some output has a wording or an order on which few agree
    is_panel: bool = False
    by_model: dict[str, str] = field(default_factory=dict)  # a panel's answers
    split: list[str] = field(default_factory=list)  # the outputs on which a panel is not at one
    expert: str | None = None  # its answer
    outputs: OutputVotes | None = None  # the votes on each output, if the samples differ

    def admit(self, proposal: Proposal) -> Sample:
        """Note what a proposal cost, and return its actions. An unusable one has none."""
        self.calls += proposal.get("calls", 1)
        self.overruns += "overran" in proposal
        if "reply" in proposal:
            self.replies.append(Reply(*json.loads(proposal["reply"])))
        if not (action := proposal["action"]):
            self.refusals.append(proposal.get("flag", "the reply has no action"))
            return ()
        if "reasoning" in proposal:
            self.reasons.setdefault(action, proposal["reasoning"])
        return [action, *proposal.get("later", ())]

    def examine(self, evaluator: Evaluator, action: str, *, is_told: bool) -> str | None:
        """Count a sample. If it is vetoed, this gives the note that tells its worker why."""
        if not is_told:
            self.untold.append(action)
        if (evaluation := self.evaluations.get(action)) is None:
            evaluation = self.evaluations[action] = evaluator.examine(action)
        if evaluation["veto"] is None:
            self.valid += 1
            return None
        self.vetoes += 1
        self.refusals.append(f"`{evaluator.show(action)}`: {evaluation['veto']}")
        # Shown its other outputs, the worker would copy them, and they would count twice.
        shown = "" if "rest" in evaluation else evaluator.show(action)
        return worker.refusal(shown, evaluation["veto"])

    def declare(self, evaluator: Evaluator, outputs: OutputVotes, winner: str | None) -> None:
        """A winner that was put together from several samples is examined like any of them."""
        if winner is not None and winner not in self.evaluations:
            self.evaluations[winner] = evaluator.examine(winner)
        self.winner = None if winner is None or self.evaluations[winner]["veto"] else winner
        self.outputs, self.votes = outputs, outputs.votes(self.winner)
        self.is_worded = bool(outputs.worded or outputs.varied)

    @property
    def is_contested(self) -> bool:
        """Throwing away most of the samples can manufacture a consensus among the rest."""
        if self.is_panel:
            return bool(self.split)
        is_divided = is_split(self.votes.values()) and not self.is_prose
        return is_divided or self.vetoes > max(1, self.valid, *self.votes.values())

    @property
    def is_overrun(self) -> bool:
        """Most samples were too long. A lone one may only have rambled."""
        return self.overruns >= max(self.least_overruns, self.valid + self.vetoes + 1)

    @property
    def is_refused(self) -> bool:
        """The prompt was turned down, or overran, so often that asking again would be in vain."""
        is_always = not self.valid and {*self.refusals} <= {BLOCKED, REFUSED}
        is_too_long = self.is_overrun and self.winner is None
        return is_too_long or (is_always and len(self.refusals) >= MOST_REFUSALS)

    def why_undecided(self) -> str:
        if self.votes and not self.is_overrun:
            counts = ", ".join(f"{count} for `{a}`" for a, count in list(self.votes.items())[:4])
            return f"the {'panel was tied' if self.is_panel else 'vote had no quorum'} ({counts})"
        few = "too few samples were" if self.votes else "no sample was"
        return f"{few} usable ({'; '.join(list(dict.fromkeys(self.refusals))[:3])})"


class Tally:
    """The count of one vote as its samples come in.

    `wave` lists the samples to draw next. Once it is empty, `count` is the outcome.

    A sample may give several actions, as many as `actions_per_call`. It then votes on one step
    after another, for as long as it backs each winner. `buffered_actions` holds what is left of
    such samples from the step before.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        run: Run,
        buffered_actions: Sequence[Sample] = (),
        actions_per_call: int = 1,
    ) -> None:
        self._evaluator, self._run, self._actions_per_call = evaluator, run, actions_per_call
        self._margin, calls = evaluator.case["margin"], evaluator.case.get("calls")
        self._most_calls = (
            None
            if calls is None
            else allowance.vote_calls(calls, run.settings, has_expert=run.has_expert)
        )
        self._backers: dict[str, list[Sample]] = {}  # by the first action with each outcome
        self._first: dict[str, str] = {}  # that action, by the outcome's key
        self._partial: list[str] = []  # the actions that are vetoed for only some outputs
        self._outputs: OutputVotes | None = None
        self._retries: list[tuple[int, list[str]]] = []  # each vetoed worker's index and notes
        self._drawn = self._waves = self._restarts = 0
        self.count = VoteCount()
        if run.settings.max_reply_tokens:
            # Under the user's limit, a few long replies are to be expected.
            self.count.least_overruns = MOST_REFUSALS if calls is None else LEAST_UNCHECKED_MARGIN
        self.wave = self._after((sample, 0, []) for sample in buffered_actions)

    def add(self, proposals: Iterable[Proposal]) -> None:
        """Count the proposals of the present wave, one for each of its voters."""
        self._drawn, self._waves = self._drawn + len(self.wave), self._waves + 1
        samples = [
            (sample, voter["seat"], voter["notes"])
            for proposal, voter in zip(proposals, self.wave, strict=True)
            if (sample := self.count.admit(proposal))
        ]
        # If no sample of several actions is usable, the caller will ask for fewer.
        self.wave = (
            self._after(samples) if samples or self._actions_per_call == 1 else self._give_up()
        )

    def replay(self, drawn: Sequence[Proposal]) -> list[Voter]:
        """Count each whole wave among these proposals, and return the voters still missing."""
        held = {proposal["seat"]: proposal for proposal in drawn}
        while self.wave and all(voter["number"] in held for voter in self.wave):
            self.add([held[voter["number"]] for voter in self.wave])
        return [voter for voter in self.wave if voter["number"] not in held]

    def votes(self) -> dict[str, int]:
        """The votes so far, under the commonest action for each outcome."""
        evaluations = self.count.evaluations
        return {_spelling(backing, evaluations): len(backing) for backing in self._backers.values()}

    def _after(self, samples: Iterable[tuple[Sample, int, list[str]]]) -> list[Voter]:
        """Count these samples, and return the next wave."""
        evaluator, run, count, backers = self._evaluator, self._run, self.count, self._backers
        for sample, agent, notes in samples:
            if note := count.examine(evaluator, sample[0], is_told=bool(notes)):
                is_partial = "rest" in count.evaluations[sample[0]]
                self._partial += [sample[0]] * is_partial
                if not (is_partial and notes):
                    self._retries.append((agent, notes if note in notes else [*notes, note][-2:]))
            else:
                first = self._first.setdefault(count.evaluations[sample[0]]["key"], sample[0])
                backers.setdefault(first, []).append(sample)
        outputs = self._outputs = _by_output(evaluator, count, backers, self._partial)
        counts = outputs.counts(outputs.weakest) if outputs else [*map(len, backers.values())]
        if self._margin > LEAST_UNCHECKED_MARGIN and _has_passage(evaluator, run, count, backers):
            self._margin = LEAST_UNCHECKED_MARGIN
        if lead(counts) >= self._margin:
            return self._declare()
        cast = [sample[0] for backing in backers.values() for sample in backing]
        if not outputs and (winner := early_winner(evaluator, count.evaluations, cast)):
            return self._declare_early(winner)
        if outputs and _is_free_wording(outputs, run, sum(counts), self._margin):
            return self._declare_typical(outputs)
        if len(self._partial) >= MOST_REFUSALS and not counts:
            return self._give_up()
        if self._partial and counts:
            self._retries.clear()  # some pass untold, and a worker who is told tends to repeat
        is_told = len(self._retries) > sum(counts) and not self._partial
        if is_told and self._restarts < MOST_RESTARTS:
            # Samples that are told of a refusal answer another question, so the count restarts.
            self._backers, self._outputs, counts = {}, None, []
            self._restarts += 1
        return self._voters(self._wanted(counts)) or self._give_up()

    def _wanted(self, counts: list[int]) -> int:
        """How many samples to draw at once."""
        run, most_calls = self._run, self._most_calls
        is_in_vain = self.count.is_refused or (run.repairs and is_scattered(counts))
        if is_in_vain or (self._drawn and run.settings.strategy == "single"):
            return 0
        wanted = next_wave(counts, self._margin, self._drawn)
        if not self._drawn:  # where calls are scarce, the first few tell how many it takes
            first_wave = worker.format_of(self._evaluator.domain).first_wave
            wanted = min(wanted, first_wave if most_calls is None else LEAST_UNCHECKED_MARGIN)
            if self._evaluator.case.get("open_choice"):
                wanted = min(wanted, FIRST_SAMPLES)
        if self._outputs and self._outputs.may_vary and sum(counts) < SCATTERED:
            wanted = min(wanted, SCATTERED - sum(counts))  # so many may end the vote
        return wanted if most_calls is None else min(wanted, most_calls - self.count.calls)

    def _voters(self, wanted: int) -> list[Voter]:
        """Workers whose samples were vetoed try again before any new worker is asked."""
        voters: list[Voter] = []
        for number in range(self._drawn, self._drawn + wanted):
            agent, notes = self._retries.pop(0) if self._retries else (number, [])
            voters.append({"number": number, "wave": self._waves, "seat": agent, "notes": notes})
        return voters

    def _declare(self) -> list[Voter]:
        count = self.count
        if self._outputs:
            count.declare(self._evaluator, self._outputs, self._outputs.winner())
        else:
            backing = max(self._backers.values(), key=len)
            count.winner, count.votes = _spelling(backing, count.evaluations), self.votes()
            count.tails = [sample[1:] for sample in backing if len(sample) > 1]
        return []

    def _declare_early(self, winner: str) -> list[Voter]:
        count = self.count
        backing = self._backers[self._first[count.evaluations[winner]["key"]]]
        count.winner, count.votes = _spelling(backing, count.evaluations), self.votes()
        count.is_worded = count.is_prose = len(count.votes) > 1
        return []

    def _declare_typical(self, outputs: OutputVotes) -> list[Voter]:
        self.count.declare(self._evaluator, outputs, outputs.typical())
        self.count.is_worded = self.count.is_prose = True
        return []

    def _give_up(self) -> list[Voter]:
        if self._outputs is None:
            self.count.votes = self.votes()
        elif self._outputs.is_prose and not self._run.has_expert:
            self._declare_typical(self._outputs)
        else:
            self.count.declare(self._evaluator, self._outputs, None)
        return []


def vote(
    evaluator: Evaluator,
    run: Run,
    buffered_actions: Sequence[Sample] = (),
    actions_per_call: int = 1,
    drawn: Sequence[Proposal] | None = None,
) -> VoteCount:
    """Hold a vote to its end.

    Given the proposals that nodes have `drawn`, it calls no model, and raises `SamplesNeeded` if
    they are too few.
    """
    tally = Tally(evaluator, run, buffered_actions, actions_per_call)
    if drawn is None:
        while tally.wave:
            jobs = [partial(draw, evaluator, run, voter, actions_per_call) for voter in tally.wave]
            tally.add(run.sampler.gateway.gather(jobs))
    elif wave := tally.replay(drawn):
        is_serial, kept = run.sampler.gateway.is_serial, [*map(list, buffered_actions)]
        raise SamplesNeeded(
            OpenVote(
                to="worker",
                case=evaluator.case,
                buffered_actions=kept,
                actions_per_call=actions_per_call,
                wave=wave,
                in_order=is_serial,
            )
        )
    return tally.count


def draw(evaluator: Evaluator, run: Run, voter: Voter, actions_per_call: int) -> Proposal:
    """Ask a worker for one sample. Raises `PauseRun`."""
    number, occasion = voter["number"], "light" if evaluator.case["margin"] == 1 else "vote"
    reply = worker.sample(
        evaluator, run, number, occasion, voter["seat"], voter["notes"], actions_per_call
    )
    proposal = _as_proposal(evaluator, reply, actions_per_call, number, voter["wave"])
    if run.settings.keep_samples:
        proposal["reply"] = json.dumps([reply.data, reply.flag])
    return proposal


def read(evaluator: Evaluator, reply: Reply, actions_per_call: int, count: VoteCount) -> Sample:
    """The actions of a reply that was drawn outside a vote, or none if it is unusable."""
    return count.admit(_as_proposal(evaluator, reply, actions_per_call, 0, 0))


def _as_proposal(
    evaluator: Evaluator, reply: Reply, actions_per_call: int, number: int, wave: int
) -> Proposal:
    """A red flag on any action of a reply makes all of it unusable."""
    proposal: Proposal = {"seat": number, "wave": wave, "action": None}
    if reply.overrun:
        proposal["overran"] = True
        proposal["calls"] = allowance.OVERRUN_CALLS if reply.overrun == "reply" else 1
    try:
        entries = worker.entries(evaluator, reply)
        if actions_per_call == 1:
            proposal["action"] = evaluator.read(entries)
        elif evaluator.case.get("prescribed") and len(entries) != actions_per_call:
            raise RedFlag(f"the reply has {len(entries)} actions for {actions_per_call} steps")
        else:
            proposal["action"], *proposal["later"] = [
                evaluator.read([e]) for e in entries[:actions_per_call]
            ]
    except RedFlag as flag:
        return {**proposal, "flag": str(flag)}
    if evaluator.domain.reasons:
        proposal["reasoning"] = text_of(reply.data or {}, "reasoning")
    return proposal


def _parts(
    evaluator: Evaluator, count: VoteCount, backers: Mapping[str, Sequence[Sample]]
) -> list[Part]:
    """The outputs of the first outcome, if it has any."""
    predicted = count.evaluations[next(iter(backers))]["predicted"] if backers else None
    return (
        [*evaluator.domain._fields.parts(evaluator.domain.load(predicted)).values()]
        if predicted
        else []
    )


def _by_output(
    evaluator: Evaluator,
    count: VoteCount,
    backers: Mapping[str, Sequence[Sample]],
    partial: Sequence[str],
) -> OutputVotes | None:
    """None where the vote on whole outcomes is the same thing."""
    parts = _parts(evaluator, count, backers) if len(backers) > 1 else ()
    if not (partial or parts[1:] or any(part.is_text or part.keys_among for part in parts)):
        return None
    whole = (sample[0] for backing in backers.values() for sample in backing)
    return OutputVotes(evaluator, count.evaluations, ((action, 1) for action in (*whole, *partial)))


def _has_passage(
    evaluator: Evaluator, run: Run, count: VoteCount, backers: Mapping[str, Sequence[Sample]]
) -> bool:
    """Such samples are dear, and their slips never coincide, so the least margin will do."""
    parts = _parts(evaluator, count, backers) if run.settings.margin is None else ()
    return any((part.is_text or part.keys_among) and part.words >= PASSAGE for part in parts)


def _is_free_wording(outputs: OutputVotes, run: Run, cast: int, margin: int) -> bool:
    """Whether there is nothing left to vote on. An expert has the last word on a short text."""
    if not outputs.is_all_worded:
        return False
    if outputs.has_passage:
        return cast >= min(margin, LEAST_UNCHECKED_MARGIN)
    return outputs.is_prose and cast >= SCATTERED and not run.has_expert


def _spelling(backing: Sequence[Sample], evaluations: Mapping[str, Evaluation]) -> str:
    if len(backing) < 3:
        return backing[0][0]
    return commonest(
        Counter(sample[0] for sample in backing), lambda a: evaluations[a]["predicted"]
    )
