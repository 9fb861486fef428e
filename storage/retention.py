"""Bounds a thread's checkpoints: all of the newest, and an even spread of the older ones."""

from collections.abc import Sequence

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata
from langgraph.checkpoint.sqlite import SqliteSaver

NEWEST = 300
OLDER = 600
THIN_EVERY = 100
# The supersteps up to this one hold the input and the opening state.
OPENING = 1

_THREAD = "thread_id = ? AND checkpoint_ns = ?"


class ThinningSaver(SqliteSaver):
    """Safe for graphs whose every checkpoint holds the whole state, as the solver's does."""

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        saved = super().put(config, checkpoint, metadata, new_versions)
        if is_due(metadata):
            where = saved.get("configurable", {})
            self._thin(str(where["thread_id"]), where["checkpoint_ns"])
        return saved

    def _thin(self, *thread: str) -> None:
        with self.cursor() as cursor:
            older = cursor.execute(
                "SELECT checkpoint_id, json_extract(CAST(metadata AS TEXT), '$.step') "
                f"FROM checkpoints WHERE {_THREAD} ORDER BY checkpoint_id DESC LIMIT -1 OFFSET ?",
                (*thread, NEWEST),
            ).fetchall()
            dropped = [(*thread, key) for key in surplus(older)]
            for table in ("checkpoints", "writes"):
                cursor.executemany(
                    f"DELETE FROM {table} WHERE {_THREAD} AND checkpoint_id = ?", dropped
                )


def is_due(metadata: CheckpointMetadata) -> bool:
    return metadata.get("step", 0) % THIN_EVERY == 0


def surplus(older: Sequence[tuple[str, int]]) -> list[str]:
    """The ids to drop, given the id and the superstep of each checkpoint but the newest."""
    stride = _stride([step for _, step in older if step > OPENING])
    return [key for key, step in older if step > OPENING and step % stride]


def _stride(steps: Sequence[int]) -> int:
    """A power of two, so that what one thinning keeps includes all that a later one wants."""
    stride, last = 1, max(steps, default=0)
    # A rollback repeats step numbers, so the last of them does not tell how many there are.
    while last > stride * OLDER or sum(step % stride == 0 for step in steps) > OLDER:
        stride *= 2
    return stride
