"""Tells whether two calls are the same job, so that the second may go on with the first's run."""

import hashlib
import inspect
import pickle
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ...engine.runtime.run import Run
from ...engine.runtime.session import OWNER
from ...jobs.rows.deciding.cache import VERSION
from ...jobs.rows.domain import Rows
from ...state.settings import LIMITS
from ...storage.records import SPEND

_NO_BEARING = {*LIMITS, "reuse", "keep_samples", "service_tier"}
_OF_ONE_RUN = ("id", "nonce", "settings", "defaults")


def job_identity(
    rows: Rows, state: Mapping[str, Any], run: Run, records: Mapping[str, Any], solver: str
) -> str:
    """A digest of a run that has just begun, whose journal's `records` hold its rows and labels.

    A model that has no name is known only by the `solver` that holds it.
    """
    models = {
        role: [model.stamp() if model.is_named else solver for model in own]
        for role, own in run.sampler.gateway.endpoints.items()
    }
    grounds = [
        VERSION,
        {key: value for key, value in run.header.items() if key not in _OF_ONE_RUN},
        run.settings.model_dump(exclude=_NO_BEARING),
        models,
        [state["belief"], state["memory"]["facts"]],
        rows._spec(),
        [_of_functions(own) for own in (rows, *(stage.domain for stage in rows.stages))],
        *sorted(pair for pair in records.items() if pair[0] not in (OWNER, SPEND)),
    ]
    found = hashlib.blake2b(digest_size=16)
    for ground in grounds:
        found.update(ascii(ground).encode())
    return found.hexdigest()


def _of_functions(rows: Rows) -> list[Any]:
    """What the stored description of a job leaves out: its checks and validators in Python."""
    dataset = rows.dataset
    schemas = [output.adapter.core_schema for output in dataset.outputs if output.adapter]
    schemas += [dataset.model.__pydantic_core_schema__] if dataset.model else []
    checks = [check.function for check in rows.plain._functions.checks.values()]
    marks = [_mark(function, set()) for function in (*checks, *_validators(schemas))]
    return [dataset.independent, dataset.model and dataset.model.__doc__, marks]


def _validators(schema: Any) -> Iterator[Any]:
    if isinstance(schema, dict):
        if callable(function := schema.get("function")):
            yield function
        schema = [*schema.values()]
    for part in schema if isinstance(schema, list | tuple) else ():
        yield from _validators(part)


def _mark(value: Any, seen: set[int]) -> Any:
    """Equal for a function that is defined again alike, and that reads the same values."""
    if value is None or isinstance(value, str | bytes | int | float):
        return value
    if isinstance(value, ModuleType | type):
        return value.__name__
    if id(value) in seen:
        return "itself"
    mark = partial(_mark, seen=seen | {id(value)})
    if isinstance(value, MethodType):
        return mark([value.__func__, value.__self__])
    if isinstance(value, partial):
        return mark([value.func, value.args, value.keywords])
    if isinstance(value, FunctionType):
        if value.__module__ != "__main__" and "<locals>" not in value.__qualname__:
            return mark([value.__module__, value.__code__])
        names = sorted({*_names(value.__code__)} & value.__globals__.keys())
        read = [inspect.getclosurevars(value).nonlocals, [value.__globals__[n] for n in names]]
        return mark([value.__code__, value.__defaults__, value.__kwdefaults__, read])
    if isinstance(value, CodeType):
        return mark([value.co_code, value.co_names, value.co_consts])
    if isinstance(value, dict | list | tuple):
        return [*map(mark, value.items() if isinstance(value, dict) else value)]
    if isinstance(value, set | frozenset):
        return sorted(ascii(mark(member)) for member in value)
    try:
        return hashlib.blake2b(pickle.dumps(value)).hexdigest()
    except Exception:  # such as a connection, and each class may refuse in its own way
        return [type(value).__name__, id(value)]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
