"""The first node of each graph: it checks the input, and sets every channel to its start."""

from typing import Any

from ..domains.acting import ToolDomain
from ..domains.tabular import RowDomain
from ..runtime.run import Run
from ..state.case import Case
from ..state.errors import InputError
from ..state.goals import WORK, Retained, new_goal
from ..state.outside import untouched
from ..state.schemas import opening
from ..state.steps import Step
from ..state.tiers import ErrorRate, margin_for
from ..workflows import step_list
from . import sheet


def begin(steps: list[Step], run: Run) -> dict[str, Any]:
    """The solver's opening state."""
    domain, prior = run.domain, ErrorRate()
    belief = domain.dump(domain.start())
    root = new_goal(domain.goal, {"belief": belief, "step": 0, "head": None}, 0)
    acts = isinstance(domain, ToolDomain)
    if acts and domain.changes_world() and run.forgetful:
        raise InputError(
            "Tools that change things need a store beside the checkpointer, or a resumed run "
            "could not tell which calls were made. Pass store= as well."
        )
    if isinstance(domain, RowDomain):
        if steps:
            raise InputError("A job over rows does its task for each row, so it takes no steps.")
        sheet.take_in(run, root)
    elif not domain.undoable:
        if steps:
            raise InputError("A domain whose steps cannot be undone takes no list of steps.")
        root["end"] = domain.step_budget
    elif not steps and (acts or (domain.goal is not None and not domain._lists_steps)):
        root["end"] = domain.step_budget
    elif steps or not (domain._lists_steps and domain.planning):
        listed = steps or [Step.model_construct(do=run.header["task"])]
        root["steps"], root["end"] = step_list.store(run, listed, planned=False), len(listed)
    memory: Retained = {
        "errors": prior.errors,
        "trials": prior.trials,
        "reach": min(2, run.settings.actions_per_call),
        "carried": [],
        "light": 0,
        "epoch": 0,
        "repairs": 0,
        "failures": {},
        "facts": [],
        "trail": {},
        "surprised": False,
        "disputes": [],
        "recheck": None,
        "log": None,
    }
    if acts:
        memory["outside"] = untouched()
    run.emit("begin", run_id=run.header["id"], total=root["end"] or None)
    return {
        **dict.fromkeys(("task", "steps", "reason", "result", "head", "debate")),
        "header": run.header,
        "run_id": run.header["id"],
        "status": "running",
        "belief": belief,
        "step_count": 0,
        "rollbacks": 0,
        "goals": [root],
        "memory": memory,
        "agenda": WORK,
        "assurance": {},
        "assumptions": [],
        "usage": {},
    }


def pose(run: Run, *, debate: bool) -> dict[str, Any]:
    """The opening state of a vote or a debate on one question."""
    settings, header = run.settings, run.header
    margin = margin_for(settings, ErrorRate(), 1)
    lines = [f"Question: {header['task']}"]
    if choices := run.domain.choices:
        lines.append(f"Choices: {'; '.join(choices)}")
    case: Case = {
        "id": "question",
        "purpose": "question",
        "belief": run.domain.dump(run.domain.start()),
        "context": "",
        "situation": "\n".join(lines),
        "margin": min(margin, settings.margin or settings.workers) if debate else margin,
        "thorough": True,
    }
    return {**opening(header, case), "task": None, "choices": None, "status": "running"}
