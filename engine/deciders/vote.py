"""The light and vote tiers: first-to-ahead-by-k in a plain loop, where light is k = 1."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from ...models.replies import BLOCKED, REFUSED
from ...models.request import Reply
from ...state import allowance
from ...state.debate import Evaluation
from ...state.errors import RedFlag
from ...state.tally import SCATTERED, commonest, is_scattered, is_split, lead, next_wave
from ...state.tiers import LEAST_UNCHECKED_MARGIN
from ..domain.base import Part
from ..domain.evaluator import Evaluator
from ..roles import worker
from ..roles.prompts import text_of
from ..runtime.run import Run
from .outputs import PASSAGE, OutputVotes

MOST_RETALLIES = 3
MOST_REFUSALS = 6

# The actions of one sample that have not been used yet.
Sample = Sequence[str]
# A worker's seat, and what it was told: its own refusals, and no other's.
Voter = tuple[int, tuple[str, ...]]


@dataclass(slots=True)
class VoteCount:
    """The count for one step."""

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
        return worker.refusal(evaluator.show(action), evaluation["veto"])

    def declare(self, evaluator: Evaluator, tally: OutputVotes, winner: str | None) -> None:
        """A winner that was put together from several samples is examined like any of them."""
        if winner is not None and winner not in self.evaluations:
            self.evaluations[winner] = evaluator.examine(winner)
        self.winner = None if winner is None or self.evaluations[winner]["veto"] else winner
        self.votes, self.is_worded = tally.votes(self.winner), bool(tally.worded or tally.varied)

    @property
    def is_contested(self) -> bool:
        """Throwing away most of the samples can manufacture a consensus among the rest."""
        if self.is_panel:
            return bool(self.split)
        is_divided = is_split(self.votes.values()) and not self.is_prose
        return is_divided or self.vetoes > max(1, self.valid)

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


def vote(
    evaluator: Evaluator, run: Run, carried: Sequence[Sample] = (), reach: int = 1
) -> VoteCount:
    """Draw waves until an action leads by the case's margin, or the cap is reached.

    A sample of several actions votes on one step after another, for as long as it backs each
    winner; `carried` are those that are left from the step before.
    """
    margin = evaluator.case["margin"]
    tier = "light" if margin == 1 else "vote"
    single = run.settings.strategy == "single"
    most_calls = _most_calls(evaluator, run)
    result = VoteCount()
    if run.settings.max_reply_tokens:
        # Under the user's limit, a few long replies are to be expected. A step's ends in a pause.
        result.least_overruns = MOST_REFUSALS if most_calls is None else LEAST_UNCHECKED_MARGIN
    backers: dict[str, list[Sample]] = {}
    first: dict[str, str] = {}
    samples: list[tuple[Sample, Voter]] = [(sample, (0, ())) for sample in carried]
    retries: list[Voter] = []
    drawn = tallies = 0
    while True:
        for sample, (seat, notes) in samples:
            if note := result.examine(evaluator, sample[0], is_told=bool(notes)):
                retries.append((seat, notes if note in notes else (*notes, note)[-2:]))
            else:
                key = result.evaluations[sample[0]]["key"]
                backers.setdefault(first.setdefault(key, sample[0]), []).append(sample)
        counts = [len(backing) for backing in backers.values()]
        if tally := _by_output(evaluator, result, backers):
            counts = tally.counts(tally.weakest)
        if margin > LEAST_UNCHECKED_MARGIN and _has_passage(evaluator, run, result, backers):
            margin = LEAST_UNCHECKED_MARGIN
        if lead(counts) >= margin and tally:
            result.declare(evaluator, tally, tally.winner())
            return result
        if tally and _is_free_wording(tally, run, sum(counts), margin):
            return _worded(evaluator, result, tally)
        if lead(counts) >= margin:
            result.winner = max(backers, key=lambda action: len(backers[action]))
            result.tails = [sample[1:] for sample in backers[result.winner] if len(sample) > 1]
            break
        if len(retries) > sum(counts) and tallies < MOST_RETALLIES:
            # Samples that are told of a refusal answer another question, so the count restarts.
            backers, counts, tally, tallies = {}, [], None, tallies + 1
        wanted = next_wave(counts, margin, drawn)
        if not drawn:  # where calls are scarce, the first few tell how many it takes
            first_wave = worker.format_of(evaluator.domain).first_wave
            wanted = min(wanted, first_wave if most_calls is None else LEAST_UNCHECKED_MARGIN)
        if tally and tally.may_vary and sum(counts) < SCATTERED:
            wanted = min(wanted, SCATTERED - sum(counts))  # so many may end the vote
        if most_calls is not None:
            wanted = max(0, min(wanted, most_calls - result.calls))
        is_in_vain = result.is_refused or (run.repairs and is_scattered(counts))
        if not wanted or (single and drawn) or is_in_vain:
            break
        voters = retries[:wanted] + [(drawn + i, ()) for i in range(len(retries), wanted)]
        del retries[:wanted]
        replies = run.sampler.gateway.gather(
            [
                partial(worker.sample, evaluator, run, number, tier, *voter, reach)
                for number, voter in enumerate(voters, drawn)
            ]
        )
        drawn += wanted
        if run.settings.keep_samples:
            result.replies += replies
        given = (read(evaluator, reply, reach, result) for reply in replies)
        samples = [(sample, voter) for sample, voter in zip(given, voters, strict=True) if sample]
        if reach > 1 and not samples:
            break  # too much was asked for, and the caller will ask for less
    if tally and result.winner is None and tally.is_prose and not run.has_expert:
        return _worded(evaluator, result, tally)
    if tally:
        result.declare(evaluator, tally, None)
        return result
    result.votes = {
        _spelling(backing, result.evaluations): len(backing) for backing in backers.values()
    }
    if result.winner is not None:
        result.winner = _spelling(backers[result.winner], result.evaluations)
    return result


def _most_calls(evaluator: Evaluator, run: Run) -> int | None:
    calls = evaluator.case.get("calls")
    if calls is None:
        return None
    return allowance.vote_calls(calls, run.settings, has_expert=run.has_expert)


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
    evaluator: Evaluator, count: VoteCount, backers: Mapping[str, Sequence[Sample]]
) -> OutputVotes | None:
    """None where the vote on whole outcomes is the same thing."""
    parts = _parts(evaluator, count, backers) if len(backers) > 1 else ()
    if len(parts) < 2 and not any(part.is_text or part.looser for part in parts):
        return None
    cast = ((sample[0], 1) for backing in backers.values() for sample in backing)
    return OutputVotes(evaluator, count.evaluations, cast)


def _has_passage(
    evaluator: Evaluator, run: Run, count: VoteCount, backers: Mapping[str, Sequence[Sample]]
) -> bool:
    """Such samples are dear, and their slips never coincide, so the least margin will do."""
    parts = _parts(evaluator, count, backers) if run.settings.margin is None else ()
    return any((part.is_text or part.looser) and part.words >= PASSAGE for part in parts)


def _is_free_wording(tally: OutputVotes, run: Run, cast: int, margin: int) -> bool:
    """Whether there is nothing left to vote on. An expert has the last word on a short text."""
    if not tally.is_all_worded:
        return False
    if tally.has_passage:
        return cast >= min(margin, LEAST_UNCHECKED_MARGIN)
    return tally.is_prose and cast >= SCATTERED and not run.has_expert


def _worded(evaluator: Evaluator, count: VoteCount, tally: OutputVotes) -> VoteCount:
    count.declare(evaluator, tally, tally.typical())
    count.is_worded = count.is_prose = True
    return count


def _spelling(backing: Sequence[Sample], evaluations: Mapping[str, Evaluation]) -> str:
    if len(backing) < 3:
        return backing[0][0]
    return commonest(
        Counter(sample[0] for sample in backing), lambda a: evaluations[a]["predicted"]
    )


def read(evaluator: Evaluator, reply: Reply, reach: int, result: VoteCount) -> Sample:
    """The actions of a reply, or none if any part of it raises a red flag."""
    result.calls += allowance.OVERRUN_CALLS if reply.overrun == "reply" else 1
    result.overruns += reply.overrun is not None
    try:
        entries = worker.entries(evaluator, reply)
        if reach == 1:
            sample = [evaluator.read(entries)]
        elif evaluator.case.get("prescribed") and len(entries) != reach:
            raise RedFlag(f"the reply has {len(entries)} actions for {reach} steps")
        else:
            sample = [evaluator.read([entry]) for entry in entries[:reach]]
    except RedFlag as flag:
        result.refusals.append(str(flag))
        return ()
    if evaluator.domain.reasons:
        result.reasons.setdefault(sample[0], text_of(reply.data or {}, "reasoning", 4000))
    return sample
