"""The first node of each graph: it checks the input, and sets every channel to its start."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import HumanMessage
from pydantic import ValidationError

from ..domains.acting import Acting
from ..domains.base import Domain
from ..domains.tabular import Tabular
from ..state.case import Case
from ..state.errors import Illegal, InputError
from ..state.goals import WORK, Memory, new_goal
from ..state.outside import untouched
from ..state.schemas import opening
from ..state.steps import Step
from ..state.text import storable
from ..state.tiers import ErrorRate, margin_for
from . import sheet, step_list
from .run import Run

LONGEST_TASK = 100_000
MOST_CHOICES = 500


def task_of(given: Mapping[str, Any], fallback: str | None = None) -> str:
    """The task's text. It is empty only beside a list of steps."""
    task = given.get("task")
    if task is None and not given.get("steps"):
        asked = [m for m in given.get("messages") or () if isinstance(m, HumanMessage)]
        task = str(asked[-1].text) if asked else None
    task = storable((task or "").strip() or fallback or "")
    if not task and not given.get("steps"):
        raise InputError("The task is empty. Say in words what should be done.")
    if len(task) > LONGEST_TASK:
        raise InputError(
            f"The task has {len(task):,} characters, and the limit is {LONGEST_TASK:,}. "
            "Give a long job as a list of steps."
        )
    return task


def with_steps(given: dict[str, Any], task: str | None, steps: Sequence[Step]) -> dict[str, Any]:
    """A job's own list is run as it is, and a chat message only starts it."""
    if steps and (given.get("steps") or given.get("task")):
        raise InputError("This job has steps of its own. Give it no task and no steps.")
    return {"task": task, "steps": steps} if steps else given


def choices_of(given: Mapping[str, Any]) -> list[str]:
    choices = given.get("choices") or []
    if not all(isinstance(c, str) for c in choices):
        raise InputError("`choices` must be a list of texts.")
    if len(choices) > MOST_CHOICES:
        raise InputError(f"There are {len(choices):,} choices, and the limit is {MOST_CHOICES}.")
    return [storable(choice) for choice in choices]


def steps_of(given: Mapping[str, Any], domain: Domain[Any]) -> list[Step]:
    entries = given.get("steps") or []
    steps: list[Step] = []
    for number, entry in enumerate(entries, 1):
        try:
            step = Step(do=entry) if isinstance(entry, str) else Step.model_validate(entry)
            if step.check is not None:
                step = step.model_copy(update={"check": domain.parse_check(step.check)})
        except ValidationError as error:
            problem = error.errors()[0]
            where = "".join(f" `{part}`" for part in problem["loc"])
            raise InputError(f"Step {number}{where}: {problem['msg']}.") from None
        except Illegal as error:
            raise InputError(f"The check of step {number} does not parse: {error}") from None
        steps.append(step)
    return steps


def begin(steps: list[Step], run: Run) -> dict[str, Any]:
    """The solver's opening state."""
    domain, prior = run.domain, ErrorRate()
    belief = domain.dump(domain.start())
    root = new_goal(domain.goal, {"belief": belief, "step": 0, "head": None}, 0)
    acts = isinstance(domain, Acting)
    if acts and domain.changes_world() and run.forgetful:
        raise InputError(
            "Tools that change things need a store beside the checkpointer, or a resumed run "
            "could not tell which calls were made. Pass store= as well."
        )
    if isinstance(domain, Tabular):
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
    memory: Memory = {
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
