"""Bound the number of a thread's checkpoints.

All of the newest are kept, and an even spread of the older ones. That is safe only for a graph
whose every checkpoint holds the whole state, as the solver's does.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointMetadata

NEWEST = 300
OLDER = 600
THIN_EVERY = 100
# The supersteps up to this one hold the input and the opening state.
OPENING = 1


class Dialect(NamedTuple):
    """The SQL in which LangGraph's savers differ."""

    placeholder: str
    step: str  # an expression for a checkpoint's superstep
    writes: str  # the table of pending writes


def is_due(metadata: CheckpointMetadata) -> bool:
    return metadata.get("step", 0) % THIN_EVERY == 0


def thin(execute: Callable[..., Any], saved: RunnableConfig, dialect: Dialect) -> bool:
    """Delete the surplus checkpoints of a thread, and say whether it had any.

    `execute` is a cursor's method, and `saved` the config of the thread's newest checkpoint.
    """
    place, mark = saved.get("configurable", {}), dialect.placeholder
    thread = [str(place["thread_id"]), place["checkpoint_ns"]]
    where = f"WHERE thread_id = {mark} AND checkpoint_ns = {mark}"
    listing = f"SELECT checkpoint_id, {dialect.step} FROM checkpoints {where} ORDER BY 1 DESC"
    older = execute(listing, thread).fetchall()[NEWEST:]
    stride = _stride([step for _, step in older if step > OPENING])
    dropped = [key for key, step in older if step > OPENING and step % stride]
    marks = ", ".join(mark for _ in dropped)
    for table in ("checkpoints", dialect.writes) if dropped else ():
        execute(f"DELETE FROM {table} {where} AND checkpoint_id IN ({marks})", thread + dropped)
    return bool(dropped)


def _stride(steps: Sequence[int]) -> int:
    """The gap between kept supersteps: a power of two, so a later gap is a multiple of it."""
    stride, last = 1, max(steps, default=0)
    # A rollback repeats step numbers, so the last of them does not tell how many there are.
    while last > stride * OLDER or sum(step % stride == 0 for step in steps) > OLDER:
        stride *= 2
    return stride
