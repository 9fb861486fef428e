"""The nodes that a step passes through: `work`, its vote, and what carries it out or repairs it."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, cast

from langgraph.types import Send

from ..engine.deciders.vote import OpenVote, Tally, draw
from ..engine.loop.review import review_steps
from ..engine.loop.revise import answer_failure, recheck
from ..engine.loop.steps import commit, take_steps
from ..engine.roles.debate import Update
from ..engine.runtime import listing
from ..engine.runtime.run import Run
from ..engine.runtime.working_state import WorkingState
from ..jobs.choose import reviewable_of, workflow_of
from ..state.errors import InputError, PauseRun
from ..state.goals import WORK, NextNode, pausing
from ..state.schemas import SolverState, no_debate
from ..storage.texts import packed, unpacked
from . import debate
from .deliberate import case_of, ruled_debate


def work(state: SolverState, run: Run) -> Update:
    """Run the step loop. If the state's `agenda` names another node, only pass it on."""
    if state["agenda"]["to"] != "work":
        return {"agenda": state["agenda"]}
    working = WorkingState(state, run)
    update = working.update(_small(take_steps(working, workflow_of(working), ()), run))
    listing.keep_copy(run, {**state, **update, "status": "running"}, may_wait=True)
    # A person may have sent the run here from the middle of a vote or a debate.
    return no_debate() | update if state["proposals"] or state.get("case") else update


def to_voters(state: SolverState) -> list[Send]:
    """A branch for each sample of the vote's present wave that has not been drawn."""
    if state.get("ruling"):
        raise InputError(
            "This step is being voted on, so it has no `ruling`. Edit its `proposals`."
        )
    vote, held = cast(OpenVote, state["agenda"]), {p.get("seat") for p in state["proposals"]}
    wave = [voter for voter in vote["wave"] if voter["number"] not in held]
    shared = {key: vote[key] for key in ("case", "actions_per_call", "in_order")}
    turns = (wave[: n + 1] if vote["in_order"] else [voter] for n, voter in enumerate(wave))
    return [Send("worker", {**shared, "header": state["header"], "voters": own}) for own in turns]


def worker(given: Any, run: Run) -> Update:
    """Draw one sample of a vote, or else make one proposal in a debate."""
    if "voters" not in given:
        return debate.worker(given, run)
    evaluator, count = (
        run.evaluator(unpacked(given["case"], run.journal)),
        given["actions_per_call"],
    )
    try:
        # The last voter is this branch's own. To keep calls in order, it is given those before it
        # too: whichever branch comes first draws them, and the sampler keeps their replies.
        with run.sampler.serial_calls if given["in_order"] else nullcontext():
            return {"proposals": [draw(evaluator, run, v, count) for v in given["voters"]][-1:]}
    except PauseRun as pause:
        return {"halts": [str(pause)]}


def tally(state: SolverState, run: Run) -> Update:
    """Count the vote, and name the samples that it still needs."""
    if state["halts"]:
        return {"halts": [], "agenda": pausing(state["halts"][0], state["agenda"])}
    vote, case = cast(OpenVote, state["agenda"]), unpacked(case_of(state), run.journal)
    evaluator = run.evaluator(case).without_foresight()
    with debate.explaining_edits(state, case, run):
        counting = Tally(evaluator, run, vote["buffered_actions"], vote["actions_per_call"])
        wave = counting.replay(state["proposals"])
    vetoed = {a: found for a, found in counting.count.evaluations.items() if found["veto"]}
    return {"votes": counting.votes(), "findings": vetoed, "agenda": {**vote, "wave": wave}}


def execute(state: SolverState, run: Run) -> Update:
    """Take the step that a vote or a debate has decided."""
    workflow, case = workflow_of(working := WorkingState(state, run)), case_of(state)
    try:
        workflow.prepare(working)
        step = workflow.next_step(working, 1)
        if step.case["belief"] != case["belief"]:
            next_node = WORK  # a person has edited the belief, so the step is decided anew
        elif state["agenda"]["to"] == "worker":
            with debate.explaining_edits(state, case, run):
                next_node = take_steps(working, workflow, state["proposals"])
        else:
            decision = workflow.ruled(step, ruled_debate(state, run))
            next_node = commit(working, workflow, decision) or WORK
    except PauseRun as pause:
        return working.update(pausing(pause, state["agenda"]))
    update = working.update(_small(next_node, run))
    needs_more = next_node["to"] == "worker" and next_node.get("case", case)["id"] == case["id"]
    return update if needs_more else no_debate() | update


def _small(next_node: NextNode, run: Run) -> NextNode:
    """For a checkpoint: the long situation of a vote or a debate goes to the journal."""
    if "case" not in next_node:
        return next_node
    return {**next_node, "case": packed(next_node["case"], run.journal)}


def _node(
    body: Callable[[WorkingState, Any], NextNode],
) -> Callable[[SolverState, Run], dict[str, Any]]:
    """Make a node of a function of a `NextNode`. If a budget runs out, the run resumes at it."""

    def node(state: SolverState, run: Run) -> dict[str, Any]:
        working = WorkingState(state, run)
        try:
            return working.update(_small(body(working, state["agenda"]), run))
        except PauseRun as pause:
            return working.update(pausing(pause, state["agenda"]))

    node.__name__ = body.__name__
    return node


@_node
def act(working: WorkingState, next_node: Any) -> NextNode:
    """Make the call of a tool that was decided, once a checkpoint holds the decision."""
    return workflow_of(working).environment.perform(working, next_node)


@_node
def undo(working: WorkingState, next_node: Any) -> NextNode:
    """Undo the effects of the steps that the run has gone back from."""
    return workflow_of(working).environment.undo(working, next_node)


@_node
def review(working: WorkingState, next_node: Any) -> NextNode:
    """Have advocates read finished steps, and name those to decide again."""
    review_steps(working, reviewable_of(working))
    return WORK if working.memory["disputes"] else next_node.get("then", WORK)


@_node
def repair(working: WorkingState, next_node: Any) -> NextNode:
    """Answer a failure, or go on deciding earlier steps again to find its cause."""
    if "why" in next_node:
        return answer_failure(working, workflow_of(working), next_node["why"])
    assert working.memory["recheck"] is not None
    return recheck(working, reviewable_of(working), working.memory["recheck"])
