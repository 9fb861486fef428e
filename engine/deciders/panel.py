"""The deciders that ask different models: a panel with one vote for each, and then the expert."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ...state.prompts import Speaker
from ...storage.records import StepRecord
from ..domain.evaluator import Evaluator
from ..roles import worker
from ..runtime.run import Run
from .cascade import Decision, NextStep, counted, standing
from .early_stop import early_winner
from .outputs import OutputVotes
from .vote import VoteCount, read

# Of one model on one step: those that may be unusable, and those in which it may waver.
TRIES, MOST_SAMPLES = 2, 4


@dataclass(frozen=True)
class Panel:
    """Asks each of several worker models, and gives each one vote.

    With `confirms`, as on a chain of steps, a model that dissents is asked until it repeats
    itself, which tells a slip from an opinion. So are all, if they are fewer than the margin.
    """

    confirms: bool = False

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        if (
            step.first_decider in ("expert", "debate")
            or step.case.get("many_ways")
            or not run.has_panel
        ):
            return step
        evaluator, count = run.vote_evaluator(step.own_case(), step.belief), VoteCount()
        said = self._poll(evaluator, run, count, list(run.sampler.gateway.panel))
        count.by_model = {name: actions[-1] for name, actions in said.items() if actions}
        count.is_panel = True
        if inquiry := _inquiry(evaluator, count, said):
            count.winner, count.is_worded = inquiry, True
            count.votes = dict(Counter(count.by_model.values()))
        elif count.by_model:
            cast = [(action, 1) for action in count.by_model.values()]
            outputs = OutputVotes(evaluator, count.evaluations, cast, fewest=2)
            count.declare(evaluator, outputs, outputs.winner())
            is_short = len(cast) < (len(said) if run.has_expert else 2)
            count.split = outputs.firm if is_short else outputs.split(exactly=run.has_expert)
        agreed = not (count.split or count.is_worded)
        record = StepRecord(count.winner or "", "vote", count.votes, agreed)
        found = counted(replace(step, actions_per_call=1), run, evaluator, count, record)
        if isinstance(found, Decision):
            keys = [[count.evaluations[a]["key"] for a in actions] for actions in said.values()]
            slips = sum(key != own[-1] for own in keys for key in own)
            found.errors = (slips, count.valid)
        return found

    def _poll(
        self, evaluator: Evaluator, run: Run, count: VoteCount, asked: list[str]
    ) -> dict[str, list[str]]:
        """Each model's answers, in order."""
        said: dict[str, list[str]] = {name: [] for name in asked}
        agents, margin = run.sampler.gateway.panel, evaluator.case["margin"]
        while asked:
            jobs = [(_tag(agents[name], len(said[name])), agents[name]) for name in asked]
            given = zip(asked, _answers(evaluator, run, count, "worker", jobs), strict=True)
            answers = {name: action for name, action in given if action}
            for name, action in answers.items():
                said[name].append(action)
            is_open = self.confirms and not _inquiry(evaluator, count, said)
            asked = _unconfirmed(list(answers), said, count, margin) if is_open else []
        return said


def _inquiry(evaluator: Evaluator, count: VoteCount, said: dict[str, list[str]]) -> str | None:
    """The action to take, if the models differ only in how they would fetch information."""
    latest = [actions[-1] for actions in said.values() if actions]
    is_split = len({count.evaluations[action]["key"] for action in latest}) > 1
    return early_winner(evaluator, count.evaluations, latest) if is_split else None


def _tag(agent: int, answers: int) -> str:
    return f"panel {agent} {answers}"


def first_sample(agent: int) -> str:
    """The name of a member's first try at its first answer."""
    return f"{_tag(agent, 0)} 0"


def _unconfirmed(
    names: Sequence[str], said: dict[str, list[str]], count: VoteCount, margin: int
) -> list[str]:
    keys = {name: [count.evaluations[action]["key"] for action in said[name]] for name in said}
    latest = [own[-1] for own in keys.values() if own]
    return [
        name
        for name in names
        if keys[name][-1] not in keys[name][:-1]
        and len(keys[name]) < MOST_SAMPLES
        and (2 * latest.count(keys[name][-1]) <= len(latest) or count.valid < margin)
    ]


def _answers(
    evaluator: Evaluator, run: Run, count: VoteCount, role: Speaker, jobs: Sequence[tuple[str, int]]
) -> list[str | None]:
    """A legal action for each tag and agent. An agent without one is told why, and tries again."""
    found: list[str | None] = [None] * len(jobs)
    notes: list[tuple[str, ...]] = [()] * len(jobs)
    occasion = "vote" if role == "worker" else "expert"
    overran = set[int]()
    for attempt in range(TRIES):
        places = [p for p, action in enumerate(found) if action is None and p not in overran]
        ask = partial(worker.sample, evaluator, run, role=role)
        calls = [
            partial(ask, f"{jobs[p][0]} {attempt}", occasion, jobs[p][1], notes[p]) for p in places
        ]
        for place, reply in zip(places, run.sampler.gateway.gather(calls), strict=True):
            count.replies += [reply] * run.settings.keep_samples
            overran |= {place} if reply.overrun else set()
            if sample := read(evaluator, reply, 1, count):
                refusal = count.examine(evaluator, sample[0], is_told=bool(notes[place]))
                # In the end, an action that is vetoed for some outputs votes on the others.
                if attempt == TRIES - 1 and "rest" in count.evaluations[sample[0]]:
                    refusal = None
                found[place], notes[place] = (None, (refusal,)) if refusal else (sample[0], ())
    return found


class Expert:
    """Asks a stronger model where the votes split, without showing it any of them."""

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        count = step.count
        if count is None or step.first_decider != "expert" or not run.has_expert:
            return step
        if count.winner is None and (step.actions_per_call > 1 or not step.debates):
            return step
        evaluator, own = ask_expert(step, run, count)
        if own is None:
            return step
        votes = count.by_model.values() or [a for a, n in count.votes.items() for _ in range(n)]
        outputs = OutputVotes(evaluator, count.evaluations, [(a, 1) for a in (*votes, own)])
        heard = replace(count, expert=own, tails=[])
        # An output on which a panel agrees keeps that value.
        asked = [*(count.split or outputs.firm), *outputs.worded]
        heard.declare(evaluator, outputs, outputs.winner(dict.fromkeys(asked, own)))
        if heard.winner is None:
            return step
        agreed = heard.votes.get(heard.winner, 0) > 1 and not heard.is_worded
        record = StepRecord(heard.winner, "expert", heard.votes, agreed)
        return standing(step, run, evaluator, heard, record)


def ask_expert(step: NextStep, run: Run, count: VoteCount) -> tuple[Evaluator, str | None]:
    """The step's evaluator, and the expert's action if it gave a usable one."""
    evaluator = run.vote_evaluator(step.alone() if step.alone else step.case, step.belief)
    own = VoteCount(evaluations=count.evaluations, reasons=count.reasons)
    (answer,) = _answers(evaluator, run, own, "expert", [("expert", 0)])
    count.calls += own.calls
    return evaluator, None if answer and count.evaluations[answer]["veto"] else answer


@dataclass(frozen=True)
class Plurality:
    """Lets the leading action stand, where a debate would do no better or is not worth its calls.

    A cheap consolidator is at chance where cheap models split. With `is_last`, as on a row or a
    question, a panel's step goes no further, and a tie leaves it unresolved.
    """

    is_last: bool = False

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        if (count := step.count) is None:
            return step
        is_last = self.is_last and count.is_panel
        record = StepRecord(count.winner or "", "vote", count.votes)
        if count.winner is None:
            return Decision(record, count=count, problem=count.why_undecided()) if is_last else step
        is_debated = step.question or (step.debates_splits and not count.is_panel)
        if run.repairs and not is_last and (step.first_decider == "debate" or is_debated):
            return step
        record.agreed = not (count.split or count.is_worded) and (
            count.is_panel or step.case["margin"] > 1
        )
        evaluator = run.vote_evaluator(step.case, step.belief)
        return standing(step, run, evaluator, count, record, is_last=is_last)
