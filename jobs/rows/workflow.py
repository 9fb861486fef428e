"""The workflow for rows without tools. Each is one step, and they are reviewed in batches.

Rows may be decided side by side, so their debates and reviews cannot be handed to the graph in
turn, and are held on the spot.
"""

import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from ...engine.deciders.cascade import Decision, NextStep, run_cascade
from ...engine.deciders.deciders import Vote
from ...engine.deciders.outputs import OutputVotes
from ...engine.deciders.panel import Expert, Panel, Plurality, ask_expert
from ...engine.loop import role_sampling
from ...engine.loop.commit import failure_of
from ...engine.loop.environment import Failure, Observed
from ...engine.loop.revise import revise
from ...engine.loop.workflow import Learner
from ...engine.rules.functions import RowFunction
from ...engine.rules.rules import Rules
from ...engine.runtime.run import Run
from ...engine.runtime.working_state import SHORT_RUN, WorkingState
from ...state import values
from ...state.goals import WORK, NextNode
from ...state.schemas import seed_of
from ...state.tiers import RANGE
from ...storage.labels import comparable
from ...storage.records import StepRecord
from . import base_workflow, prefetch
from .advice import RowAdvice
from .breaker import Tripped
from .cache_store import DecisionCache
from .cases import Batch, RowCases, accepted, debated, note_spent, outputs_in
from .kept_rows import KeptRows, keep
from .labels.quality import weights
from .reviews import chosen_rows, has_reviews, is_reviewed, seats_for
from .schedule import Deciding, Plan
from .student.learner import students

# The expert audits one row of each so many.
AUDIT_EVERY = 40

# The rows that were reviewed, and those that came out differently.
Review = tuple[list[int], dict[int, Decision]]


class RowList(base_workflow.RowWorkflow):
    cascade = (Panel(), Vote(), Expert(), Plurality(is_last=True))

    def new_learners(self) -> Sequence[Learner]:
        learners: list[Learner] = [
            Rules(RowFunction(self.run)),
            RowAdvice(),
            *students(self.run, base_workflow.label_index(self.run).labels.given),
        ]
        return learners if self.run.dataset.stands_alone else ()

    def stop(self) -> None:
        prefetch.end(self.run)

    def redo(self, working: WorkingState, index: int) -> None:
        """What the models had decided is taken as it was."""
        prefetch.end(working.run)
        if index < working.step:
            self.take_again(working, index, None)

    def take_again(self, working: WorkingState, index: int, terms: str | None) -> None:
        run, root = working.run, working.goals[0]
        if self.is_independent():
            keep(working, terms)
            run.scratch.pop("kept", None)
        self.go_back(working, index)
        root["reviewed"] = min(root.get("reviewed", 0), index)

    def is_independent(self) -> bool:
        return (
            self.run.dataset.independent or self.run.dataset.stands_alone
        ) and "chained" not in self.run.scratch

    def prepare(self, working: WorkingState) -> None:
        super().prepare(working)
        run, root = working.run, working.goals[0]
        _ = self.learners  # they are made before any thread asks for them
        if "kept" not in run.scratch:
            left = working.memory.get("left", ())
            run.scratch["kept"] = KeptRows(
                run, left, base_workflow.terms_of(working) if left else ""
            )
        base_workflow.breaker(working)
        run.sampler.release(min(root.get("reviewed", 0), root.get("rechecked", root["end"])))
        run.scratch["cases"] = RowCases(
            run, base_workflow.context(working), working.memory["epoch"], *_learned(working)
        )
        if base_workflow.label_index(run).labels.given and not run.scratch.get("compared"):
            run.scratch["compared"] = True
            if lacks := base_workflow.label_index(run).likeness.lacks:
                run.emit("notice", text=f"Rows are compared by their words alone, as {lacks}.")

    def check_goals(self, working: WorkingState) -> NextNode | None:
        root, next_node = working.goals[0], None
        while next_node is None:
            batch = next(self._batches(working), None)
            if batch and working.step == batch.stop:
                next_node = self._close(working, batch)
            elif working.step == root["end"]:
                next_node = base_workflow.pause_for_row(working) or self._finish(working)
            else:
                return self._pause_if_failing(working)
        return next_node

    def _pause_if_failing(self, working: WorkingState) -> NextNode | None:
        """Independent rows are first taken up to the one that the breaker did not let begin."""
        breaker, scratch = base_workflow.breaker(working), working.run.scratch
        if self.is_independent():
            return base_workflow.pause_for_all(working, 0) if scratch.get("tripped") else None
        is_failing = breaker.trips(partial(scratch["cases"].step, working.belief))
        return base_workflow.pause_for_all(working, breaker.first_failed) if is_failing else None

    def next_step(self, working: WorkingState, reach: int) -> NextStep:
        return _current(working).step(working.belief, working.step)

    def decided_ahead(
        self, working: WorkingState
    ) -> Callable[[], Decision | NextStep | None] | None:
        if (plan := self._plan(working)) is None:
            return None
        _current(working)
        if plan.extend(working) or working.step == working.goals[0].get("reviewed"):
            self._review_ahead(working, plan)
        return partial(_take, plan, working)

    def _plan(self, working: WorkingState) -> Plan | None:
        """None unless the rows are independent."""
        run, scratch = working.run, working.run.scratch
        if not self.is_independent():
            return None
        state = run.domain.result(working.belief)
        if scratch.setdefault("state", state) != state:
            scratch["chained"] = True
            prefetch.end(run)
            run.emit("notice", text="A row changed the state, so the rest run one by one.")
            return None
        if _planned(run) is None:
            by_models = partial(self._by_models, run=run)
            how = Deciding(lambda: scratch["cases"], scratch["kept"], self.shortcuts(), by_models)
            scratch["plan"] = Plan(working, how)
        return scratch["plan"]

    def decide(self, step: NextStep) -> Decision | NextStep:
        if why := base_workflow.obstacle(self.run, step.case["context"], step.index):
            return Decision(StepRecord("", "vote"), problem=why)
        found = run_cascade(self.shortcuts(), [step], self.run)[0]
        return found if isinstance(found, Decision) else self._by_models(found, self.run)

    def _by_models(self, step: NextStep, run: Run) -> Decision | NextStep:
        def step_for(index: int) -> NextStep | None:
            is_kept = run.scratch["kept"].has(index)
            return None if is_kept else run.scratch["cases"].step(step.belief, index)

        return run.scratch["breaker"].decide(step, partial(self._run_cascade, run=run), step_for)

    def _run_cascade(self, step: NextStep, run: Run) -> Decision | NextStep:
        found = run_cascade(self.cascade, [step], run)[0]
        if isinstance(found, NextStep):
            if not run.repairs:
                return found
            step, found = found, debated(found, run)
        if _is_audited(run, step.index):
            audit(step, run, found)
        note_spent(step, run, found)
        return accepted(step, run, found)

    def completes(self, working: WorkingState, seen: Observed) -> bool:
        seen.record.outputs = working.run.dataset.outputs(seen.belief)
        seen.record.assumptions = list(dict.fromkeys(seen.record.assumptions))
        _note_skill(working, seen.record)
        if plan := _planned(working.run):
            plan.note(working.step, working.belief, seen.record)
        return True

    def is_refuted(self, working: WorkingState, index: int, decision: Decision) -> bool:
        return not _fits_label(working.run, index, outputs_in(working.run, decision.evaluation))

    def on_failure(self, working: WorkingState, failure: Failure) -> NextNode | None:
        """A row that breaks an invariant when done as the task says is a finding about the data."""
        assert failure.record is not None
        _note_skill(working, failure.record)
        if plan := _planned(working.run):
            plan.note_failure(working.step, failure)
        said = {"broken": f"after `{failure.action}`, ", "missing": base_workflow.LACKS}
        problem = said.get(failure.kind, "") + failure.why
        return self.unresolved(working, failure.record, problem, is_broken=failure.kind == "broken")

    def go_back(self, working: WorkingState, index: int) -> None:
        """The later rows keep their replies, and are paid for again only if the state differs."""
        run, epoch = working.run, working.memory["epoch"]
        if (plan := _planned(run)) and index >= plan.start:
            plan.go_back(index)
        else:
            prefetch.end(run)
            DecisionCache(run.journal, run.header["id"]).cut(index)
        super().go_back(working, index)
        working.memory["epoch"] = epoch

    def _revise(self, working: WorkingState, index: int, new: Decision) -> NextNode | None:
        next_node = revise(working, self, index, new)
        _mark_reviewed(working)
        return next_node

    def _batches(self, working: WorkingState) -> Iterator[range]:
        """The rows of the coming reviews."""
        first, end = working.goals[0].get("reviewed", 0), working.goals[0]["end"]
        if plan := self._plan(working):
            return plan.batches(first)
        size = 1 if working.run.settings.checks == "every" else RANGE
        stop = min(end, max(working.step, (first // size + 1) * size))
        return iter([range(first, stop)])

    def _review_ahead(self, working: WorkingState, plan: Plan) -> None:
        """Only as far as it is certain that the reviews will be held."""
        run, belief, cases = working.run, working.belief, working.run.scratch["cases"]
        if not has_reviews(run) or run.sampler.gateway.is_serial:
            return
        held, helped = working.memory.get("earned", {}).get("review", (0, 0))
        is_on_trial = run.settings.checks == "auto" and not helped and held < role_sampling.TRIAL

        def review(seats: Sequence[int], found: dict[int, Decision | NextStep]) -> Review:
            done = {i: d for i, d in found.items() if isinstance(d, Decision) and not failure_of(d)}
            rows = chosen_rows(working, {i: (belief, done[i].record) for i in done})
            return [*rows], cases.review(rows, seats)

        for batch in islice(
            self._batches(working), role_sampling.TRIAL - held if is_on_trial else None
        ):
            if is_reviewed(working, batch) and plan.awaits_review(batch):
                plan.ahead.after(batch, partial(review, seats_for(working, batch, plan)))

    def _close(self, working: WorkingState, batch: range) -> NextNode | None:
        """Review a batch. The first row that comes out differently is taken again."""
        run, plan, changes = working.run, _planned(working.run), {}
        rows = chosen_rows(working, _taken(working, batch)) if is_reviewed(working, batch) else {}
        if rows:
            future = plan and plan.ahead.begun_on(batch)
            if (ahead := prefetch.awaited(working, future) if future else ([], {})) is None:
                return WORK
            reviewed, changes = ahead
            if reviewed != [*rows]:
                run.emit("review", first=min(rows) + 1, last=max(rows) + 1)
                changes = _current(working).review(rows, seats_for(working, batch, plan))
        if changes:
            index = min(changes)
            is_new = changes[index].record.action != rows[index][1].action
            helped = is_new and not self.is_refuted(working, index, changes[index])
            role_sampling.note(working, "review", helped=helped)
            return self._revise(working, index, changes[index])
        role_sampling.note(working, "review", held=bool(rows))
        _mark_reviewed(working)
        working.flush()
        return None

    def _finish(self, working: WorkingState) -> NextNode | None:
        """A goal that fails has rows decided again, by workers who never see it."""
        run, root = working.run, working.goals[0]
        if "rechecked" not in root and (pause := base_workflow.pause_at_end(working)):
            return pause
        goal, is_short = root["check"], root["end"] <= SHORT_RUN
        problem = self.environment.check(working, goal).problem if goal else None
        if goal and not problem:
            working.flush(run.domain.pins(goal))
        may_recheck = problem and run.repairs and run.settings.max_repairs != 0
        if not may_recheck or ("rechecked" not in root and base_workflow.flagged(working)):
            return base_workflow.finish(working, problem)
        cases = _current(working)
        for index, belief, record in working.history(root.setdefault("rechecked", 0)):
            if working.is_due:
                return WORK
            is_open = not record.problem and (is_short or len(record.votes) > 1)
            new = cases.again(run.domain.load(belief), index, record) if is_open else None
            root["rechecked"] = index + 1
            if new:
                return self._revise(working, index, new)
        which = "Each row" if is_short else "Each row with a divided vote"
        return base_workflow.finish(
            working, problem, f" {which} was decided again. Look at the data."
        )


def _current(working: WorkingState) -> RowCases:
    """With what the run has learned so far."""
    run, old = working.run, working.run.scratch["cases"]
    cases = run.scratch["cases"] = RowCases(run, old.context, old.epoch, *_learned(working))
    return cases


def _take(plan: Plan, working: WorkingState) -> Decision | NextStep | None:
    try:
        return plan.take(working)
    except Tripped:
        working.run.scratch["tripped"] = True
        return None


def _planned(run: Run) -> Plan | None:
    plan = run.scratch.get("plan")
    return plan if plan and plan.ahead is run.scratch.get("ahead") else None


def _taken(working: WorkingState, batch: range) -> Batch:
    if plan := _planned(working.run):
        return plan.taken
    return {i: (working.run.domain.load(b), r) for i, b, r in working.history(batch.start)}


def _mark_reviewed(working: WorkingState) -> None:
    working.goals[0]["reviewed"] = working.step
    if plan := _planned(working.run):
        plan.settle(working.step)


def _is_audited(run: Run, index: int) -> bool:
    """One row at random in each full block, so that the share is the same in every run."""
    block, place = divmod(index, AUDIT_EVERY)
    if not run.has_expert or (block + 1) * AUDIT_EVERY > run.dataset.count:
        return False
    return place == zlib.crc32(f"{block} {seed_of(run.header)}".encode()) % AUDIT_EVERY


def _learned(working: WorkingState) -> tuple[int, bool, dict[str, float] | None]:
    skill = working.memory.get("skill")
    panel = weights(skill, [*working.run.sampler.gateway.panel]) if skill else None
    return base_workflow.margin(working), role_sampling.is_downsampled(working, "debate"), panel


def _fits_label(run: Run, index: int, outputs: str | None) -> bool:
    """True of any answer to a row that has no label."""
    own, found = (
        base_workflow.label_index(run).labels.given.get(index, {}),
        values.load(outputs or "{}"),
    )
    return all(
        name in found and comparable(found[name]) == comparable(label)
        for name, label in own.items()
    )


def _note_skill(working: WorkingState, record: StepRecord) -> None:
    is_labelled = working.step in base_workflow.label_index(working.run).labels.given
    if record.panel and is_labelled and not working.run.scratch["kept"].has(working.step):
        skill = working.memory["skill"] = dict(working.memory.get("skill", {}))
        for name, outputs in record.panel.items():
            right, rows = skill.get(name, (0, 0))
            skill[name] = [right + _fits_label(working.run, working.step, outputs), rows + 1]


def audit(step: NextStep, run: Run, decision: Decision) -> None:
    """Ask the expert about a vote that was not split. The vote stands, in doubt if they differ."""
    count, record = decision.count, decision.record
    if count is None or record.decided_by != "vote" or not record.agreed:
        return
    evaluator, count.expert = ask_expert(step, run, count)
    if count.expert is not None:
        tally = OutputVotes(evaluator, count.evaluations, [(record.action, 1), (count.expert, 1)])
        record.audit = bool(tally.split(exactly=False))
        if record.audit:
            decision.doubt = (
                f"`{record.action}` is right, although the expert gave `{count.expert}`"
            )
