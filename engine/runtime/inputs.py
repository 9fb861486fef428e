"""Checks a caller's input, and reads the task, the steps and the chat from it.

`checked_input` runs before the input is checkpointed, so bad input cannot displace a paused run.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from langchain_core.messages import convert_to_messages
from langgraph.types import Command
from pydantic import ValidationError

from ...state import chat, documents
from ...state.blocks import require_taken, text_of
from ...state.context_window import tokens_in
from ...state.errors import Illegal, InputError
from ...state.schemas import KEYS, RunConfig
from ...state.steps import Step
from ...state.text import storable, suggestion
from ..domain.base import Domain
from .run import Run

# In characters. A task must also fit the model's window.
LONGEST_TASK = 10_000_000
MOST_CHOICES = 500

_OWN = ("task", "steps", "choices")


def checked_input(
    given: Any, keys: Collection[str], outputs: Collection[str], *, is_node: bool
) -> Any:
    """Return the input to run with. `keys` are the graph's input keys, and `outputs` its outputs.

    A graph that `is_node` is handed its parent's whole state, so there unknown keys are allowed.
    """
    if "task" not in keys or given is None or isinstance(given, Command):
        return given
    if not isinstance(given := _as_dict(given, keys), dict):
        if is_node:
            return given
        raise InputError(
            f'The input must be a dict, such as {{"task": …}}, not {type(given).__name__}.'
        )
    if not is_node:
        _require_known(given, keys, outputs)
    _require_messages(given.get("messages") or [])
    task = given.get("task")
    if task is not None and not isinstance(task, str):
        raise InputError(f"`task` must be text, not {type(task).__name__}.")
    for name in {"steps", "choices"} & {*keys}:
        if not isinstance(given.get(name) or [], list | tuple):
            raise InputError(f"`{name}` must be a list, not {type(given[name]).__name__}.")
    if task is None and not given.get("messages"):
        task = ""  # or the thread's last message, which has had its answer, would be the task
    # Keys that are left out are emptied, since input that a node refused is still on the thread.
    emptied = {name: None for name in _OWN if name in keys}
    if "documents" in keys and ("documents" in given or task is not None):
        # A chat's next message is about the same documents, and a new task is not.
        given["documents"] = [
            *map(documents.as_input, documents.documents_of(given.get("documents")))
        ]
    return {**emptied, **given, "task": task and storable(task)}


def _as_dict(given: Any, keys: Collection[str]) -> Any:
    """Convert a parent's state, which may be a dataclass or a pydantic model."""
    if isinstance(given, Mapping):
        return dict(given)
    held = {name: getattr(given, name) for name in keys if hasattr(given, name)}
    return {name: value for name, value in held.items() if value is not None} if held else given


def _require_known(given: dict[str, Any], keys: Collection[str], outputs: Collection[str]) -> None:
    """Refuse an unknown key, which no model would see, unless it is empty or is an output."""
    others = [name for name in given if name not in keys]
    if name := next((name for name in others if name in KEYS), None):
        raise InputError(
            f"`{name}` is a key of task files, and not of the input. Build the graph with it; on "
            "a server, the operator's jobs give it."
        )
    if others and len(others) == len(given):
        raise InputError(
            f"The input has {str(others[0])[:40]!r}, and none of {', '.join(keys)}. To reply to "
            "a pause, send Command(resume=…)."
        )
    for name in others:
        if name not in outputs and name != "__interrupt__" and not _is_empty(given[name]):
            raise InputError(
                f"The input has the unknown key {str(name)[:40]!r}, which no model would see. "
                f"{suggestion(str(name), keys, 'keys')} Put other facts in the task or a message."
            )


def _require_messages(messages: Any) -> None:
    """Refuse what `add_messages` would, which takes one message as well as a list."""
    try:
        convert_to_messages(messages if isinstance(messages, list) else [messages])
    except (NotImplementedError, TypeError, ValueError) as error:
        raise InputError(
            '`messages` must be LangChain messages, or pairs such as ("user", "Hello"). '
            + str(error).partition("\n")[0][:200]
        ) from None


def _is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def task_of(given: Mapping[str, Any], fallback: str | None = None) -> str:
    """Return the task's text, which may be empty only beside a list of steps."""
    request = chat.request_of(given)
    task = text_of(request) if request else given.get("task")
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
    """Put a job's own steps in the place of the input. A chat message only starts such a job."""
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


def with_chat(header: RunConfig, given: Mapping[str, Any]) -> RunConfig:
    """Add what every prompt is to hold: the chat's system messages, attachments and documents."""
    header = header.copy()
    held = header.get("system", "")
    if new := [
        text for text in chat.system_texts(given) if f"\n\n{text}\n\n" not in f"\n\n{held}\n\n"
    ]:
        header["system"] = "\n\n".join(filter(None, [held, *new]))
    if sources := documents.documents_of(given.get("documents")):
        header["documents"] = sources
    if media := chat.attachments(given):
        earlier = header.get("media", [])
        header["media"] = [*earlier, *(block for block in media if block not in earlier)]
    return header


def require_usable(run: Run) -> None:
    """Refuse a task, system messages or attachments that the models cannot take whole."""
    task, system = run.header["task"], run.header.get("system", "")
    if media := run.header.get("media"):
        require_taken(media, run.profile())
    if run.window.fits(task):
        return
    tokens, most = tokens_in(task) + tokens_in(system), run.profile().max_input_tokens
    if tokens > most:
        raise InputError(
            f"The task{' with the system messages' * bool(system)} has about {tokens:,} tokens, "
            f"and the model takes {most:,}. Shorten it, give a long job as a list of steps, or if "
            "the model takes more, set max_input_tokens in the setting `profile`."
        )


def fitted(run: Run, lines: Sequence[str]) -> list[str]:
    """Return the chat's earlier turns, shortened if they do not fit beside the task."""
    named = [(line, f"earlier turn {number}") for number, line in enumerate(lines, 1)]
    return run.window.fit_all(named, run.header["task"]) if lines else []
