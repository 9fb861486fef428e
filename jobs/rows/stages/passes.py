"""A stage's passes over rows. Each is a job of its own that shares the run's models and budget."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, cast

from ....engine.domain.base import RunContext
from ....engine.loop.steps import take_steps
from ....engine.runtime.run import Run
from ....engine.runtime.working_state import WorkingState
from ....state import values
from ....state.goals import WORK, NextNode, Pass, new_goal, new_memory
from ....state.schemas import RunConfig
from ....state.sheet import StoredRows
from ....state.text import digest
from ....storage.labels import Labels, Outputs
from ....storage.records import StepRecord
from .. import base_workflow
from ..cache import correct
from ..checked import decided
from ..tabular import RowDomain, Stage
from ..workflow import RowList

_KEPT = ("belief", "step_count", "rollbacks", "goals", "memory", "head")


def stages_of(run: Run) -> list[Stage]:
    return list(cast(RowDomain, run.domain).stages)


def mark_of(stage: Stage, earlier: Outputs) -> str:
    """An answer holds for as long as this stays the same."""
    return digest(values.canonical(stage.seen(earlier)))


def begin(working: WorkingState, number: int, rows: dict[int, Outputs]) -> Pass:
    """`rows` are by their index in the file, each with its outputs so far."""
    run, stage = working.run, stages_of(working.run)[number]
    key = run.journal.add([[index, mark_of(stage, earlier)] for index, earlier in rows.items()])
    # A run that was taken back may come to the same place with other rows.
    name = f"{run.header['id']}~{number + 1}-{digest(f'{key} {len(passes_of(working))}')[:6]}"
    own = _run_of(run, name, number)
    stage.take_in(own.dataset, StoredRows(run.journal), rows)
    belief = own.domain.dump(own.domain.start())
    goal = new_goal(own.domain.goal, {"belief": belief, "step": 0, "head": None}, len(rows))
    if run.dataset.count < StoredRows(run.journal).contents["total"]:
        goal["check"] = None
    state = {"belief": belief, "step_count": 0, "rollbacks": 0, "head": None, "goals": [goal]}
    state["memory"] = new_memory(run.settings.actions_per_call)
    started = Pass(id=name, stage=number, rows=key, epoch=working.memory["epoch"], state=state)
    relabel(run, started)
    return started


def passes_of(working: WorkingState) -> list[Pass]:
    return working.memory.get("passes", [])


def work(working: WorkingState, current: Pass) -> tuple[Pass, NextNode]:
    """Until a checkpoint is due, or the pass pauses or ends.

    A pause for an unresolved row is kept as its ending, while later stages do the other rows.
    """
    run, memory = working.run, working.memory
    inner = WorkingState(cast(Any, current["state"]), _run_of(run, current["id"], current["stage"]))
    inner.memory["facts"] = memory["facts"]
    inner.memory["epoch"] += memory["epoch"] - current["epoch"]
    next_node = take_steps(inner, inner.run.workflows.setdefault(None, RowList(inner.run)))
    after = inner.update(next_node)
    working.rollbacks += after["rollbacks"] - current["state"]["rollbacks"]
    moved: Pass = {**current, "epoch": memory["epoch"], "state": {k: after[k] for k in _KEPT}}
    later = (stage.domain for stage in stages_of(run)[current["stage"] + 1 :])
    is_held = "question" in next_node and inner.step == inner.goals[0]["end"]
    if next_node["to"] != "finish" and (not is_held or any(d.result(d.start()) for d in later)):
        return moved, next_node
    run.sampler.release(inner.goals[0]["end"])
    return {**moved, "ending": next_node}, WORK


def relabel(run: Run, own: Pass) -> Labels:
    """Hand the pass the run's labels of its rows, and work out what they change in it."""
    inner, whole = _run_of(run, own["id"], own["stage"]), Labels.load(run.journal)
    outputs, head = stages_of(run)[own["stage"]].outputs, own["state"]["head"]
    places = {index: place for place, (index, _) in enumerate(run.journal.read(own["rows"]))}
    given = {
        places[index]: mine
        for index, labels in whole.given.items()
        if index in places and (mine := {n: labels[n] for n in outputs if n in labels})
    }
    drawn = [places[index] for index in whole.drawn if index in places]
    old = Labels.load(inner.journal)
    if old.outputs and (old.given, old.drawn) == (given, drawn) and (old.head == head or not given):
        return old
    labels = Labels(outputs, inner.dataset.stands_alone, given, drawn)
    labels.save(inner.journal)
    inner.scratch.pop("teacher", None)
    base_workflow.label_index(inner).refit(inner.journal, head, inner.domain)
    labels = base_workflow.label_index(inner).labels
    correct(inner, _corrected(inner, head, labels, old))
    return labels


def _corrected(
    inner: Run, head: str | None, labels: Labels, old: Labels
) -> Iterator[tuple[int, StepRecord]]:
    new = {index for index, own in labels.given.items() if own != old.given.get(index)}
    for index, given in enumerate(decided(inner.journal, head, labelled=False) if new else ()):
        if index in new and (now := labels.applied(index, given)).outputs != given.outputs:
            yield index, replace(now, agreed=now.agreed or labels.is_whole(index))


def _run_of(run: Run, name: str, number: int) -> Run:
    opened = run.parts
    if name not in opened:
        stage, journal = stages_of(run)[number], run.journal.of(name)
        header: RunConfig = {**run.header, "id": name, "task": stage.task}
        prompts = {**run.settings.prompts, **stage.prompts}
        opened[name] = replace(
            run,
            header=header,
            domain=stage.domain._open(RunContext(name, journal, run.stop, window=run.window)),
            settings=run.settings.model_copy(update={"prompts": prompts}),
            journal=journal,
            scratch={"files": True},
        )
    return opened[name]


def state_of(run: Run, own: Pass) -> dict[str, Any]:
    """The running state that the pass has come to."""
    domain = _run_of(run, own["id"], own["stage"]).domain
    return domain.result(domain.load(own["state"]["belief"]))
