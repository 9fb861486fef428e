"""Read what earlier versions of tachava stored.

A stored run is never rewritten. Its readers call these functions, each of which takes a part of a
run as it was stored, in any version, and returns that part as this version would have stored it.
`tests/releases/` holds runs that those versions wrote.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from ..state.errors import InputError
from .records import FORMAT, StepRecord

if TYPE_CHECKING:
    from .labels import Labels

_FIRST_EMBEDDED_MODEL = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
_FIRST_REPLY_LIMIT = 750


def require_format(stored: int) -> None:
    """Refuse a run or a record that a later version wrote in a newer format."""
    if stored > FORMAT:
        raise InputError(
            f"This run is stored in format {stored}, and this version of tachava reads up to "
            f"format {FORMAT}. Upgrade tachava to open it."
        )


def settings(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A run's frozen settings. Those with no `profile` hold a reply limit that nobody chose."""
    is_old_default = (
        "profile" not in stored and stored.get("max_reply_tokens") == _FIRST_REPLY_LIMIT
    )
    return {**stored, "max_reply_tokens": None} if is_old_default else {**stored}


def initial_limits(header: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    """The limits that a graph had when it began a run, given the limits that it has `now`.

    Older runs recorded fewer limits. One that is missing has changed only if the graph sets it,
    and to another value than the run has.
    """
    frozen = settings(header["settings"])
    return {name: value and frozen.get(name) for name, value in now.items()} | header["defaults"]


def embedded_model(header: Mapping[str, Any]) -> str:
    """The embedded model that was the default when a run began."""
    return header.get("embedded", _FIRST_EMBEDDED_MODEL)


def catalog_entry(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a run's entry in the catalog."""
    recipe = {"code": None, "notes": [], "files": [], **stored["recipe"]}
    return {**stored, "recipe": recipe, "settings": settings(stored["settings"])}


def job_record(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The record of a job under a parent graph. Older ones have a `path` of tasks and calls."""
    if not (path := stored.get("path")):
        return {**stored}
    outer = [f"{task}|{calls}" if calls else task for task, *_, calls in path[:-1]]
    kept = {name: stored[name] for name in ("run", "asked", "rules", "solver", "home")}
    return {**kept, "attempts": [("|".join([*outer, path[-1][0]]), stored["position"])]}


def answers(memory: Mapping[str, Any]) -> dict[str, str]:
    """The user's answers by question. Older runs kept them only as lines of their `facts`."""
    if "answers" in memory:
        return memory["answers"]
    parts = (fact.partition(" The user answered: ") for fact in memory["facts"])
    return {question: answer for question, found, answer in parts if found}


def tool_history_entry(line: str | Mapping[str, Any]) -> Any:
    """An entry of a tool job's history. Older runs kept the last few lines in the belief itself."""
    if isinstance(line, str):
        nothing = {"text": "", "quoted": False, "start": 0, "size": 0, "count": ""}
        return {"kind": "Did", "did": line, "part": nothing}
    entry = {"kind": "Did", "did": line["did"], "part": line["part"], "source": line["source"]}
    return {**entry, "key": line["key"]} if line["key"] else entry


def question_of(record: StepRecord) -> str | None:
    """The fact that a row which was set aside lacked. Older runs have it only in the problem."""
    before, _, question = (record.problem or "").partition("it lacks a fact: ")
    return record.question or (None if before else question or None)


def goal_failure(root: Mapping[str, Any], ending: Mapping[str, Any]) -> str:
    """The sentence on a goal that rows missed, or "". Older runs have it only in their ending."""
    if "goal_failure" in root or ending["to"] != "finish":
        return root.get("goal_failure", "")
    return "".join(ending.get("why", "").partition("The goal, `")[1:])


def student_checks(stored: list[list[Any]]) -> list[list[Any]]:
    """A student's checks, less the older ones that say only whether it differed, and not how."""
    return [check for check in stored if not isinstance(check[3], bool)]


def is_guessed(entry: Mapping[str, Any], labels: Callable[[], "Labels"]) -> bool:
    """Whether a cached decision is void: older runs cached what no model and no user gave."""
    if not entry.get("by_user"):
        return "learned" in entry
    is_mixed = "learned" in entry or entry["row"] in labels().precedents
    return is_mixed and not labels().is_whole(entry["row"])
