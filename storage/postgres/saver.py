"""LangGraph's Postgres saver and store, on a session that reconnects."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import Op, Result
from langgraph.store.postgres import PostgresStore
from psycopg.rows import tuple_row

from .. import retention
from .session import Connection, PostgresSession

T = TypeVar("T")

PAGE = 50

_THREAD = "thread_id = %(thread_id)s AND checkpoint_ns = %(checkpoint_ns)s"
_DIALECT = retention.Dialect("%s", "(metadata ->> 'step')::bigint", "checkpoint_writes")
# A blob is shared by all the checkpoints in which its channel is unchanged. EXCEPT, unlike a join,
# cannot be planned as a quadratic loop when the table's statistics are stale.
_DROP_UNUSED_BLOBS = f"""
    DELETE FROM checkpoint_blobs WHERE ctid = ANY(ARRAY(
        SELECT (
            SELECT ctid FROM checkpoint_blobs
            WHERE {_THREAD} AND channel = unused.channel AND version = unused.version
        ) FROM (
            SELECT channel, version FROM checkpoint_blobs WHERE {_THREAD}
            EXCEPT
            SELECT key, value FROM checkpoints, jsonb_each_text(checkpoint -> 'channel_versions')
            WHERE {_THREAD}
        ) AS unused
    ))
"""


def _in_one_transaction(migrations: Sequence[str]) -> list[str]:
    """A concurrent index cannot be built in a transaction, and deadlocks with a second setup."""
    return [migration.replace(" CONCURRENTLY", "") for migration in migrations]


@dataclass(frozen=True)
class _Blob:
    """Steers a value away from the checkpoint's JSONB, where the saver puts strings and numbers."""

    value: str | float


class _BlobSerializer(JsonPlusSerializer):
    """Stores the value that a `_Blob` holds."""

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        return super().dumps_typed(obj.value if isinstance(obj, _Blob) else obj)


def _guarded(value: Any) -> Any:
    """JSONB refuses NUL, NaN and what the server's encoding lacks, and makes 1e20 an integer."""
    is_odd_text = isinstance(value, str) and ("\0" in value or not value.isascii())
    return _Blob(value) if is_odd_text or isinstance(value, float) else value


class _OnSession:
    """Makes each call of a saver or a store on the connection that its session has by then."""

    conn: Any
    _session: PostgresSession

    def _call(self, method: Callable[..., T], *arguments: Any) -> T:
        def work(connection: Connection) -> T:
            self.conn = connection
            return method(*arguments)

        return self._session.call(work)


class ReconnectingSaver(PostgresSaver, _OnSession):
    """A saver that outlasts an outage, and deletes the checkpoints that `retention` lets go."""

    MIGRATIONS = _in_one_transaction(PostgresSaver.MIGRATIONS)

    def __init__(self, session: PostgresSession) -> None:
        super().__init__(session.connection, serde=_BlobSerializer())
        self._session = session

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._call(super().get_tuple, config)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        values = {name: _guarded(value) for name, value in checkpoint["channel_values"].items()}
        guarded = {**checkpoint, "channel_values": values}
        saved = self._call(super().put, config, guarded, metadata, new_versions)
        if retention.is_due(metadata):
            self._call(self._thin, saved)
        return saved

    def _thin(self, saved: RunnableConfig) -> None:
        connection = self._session.connection
        with connection.transaction(), connection.cursor(row_factory=tuple_row) as cursor:
            execute = partial(cursor.execute, prepare=False)
            if retention.thin(execute, saved, _DIALECT):
                execute(_DROP_UNUSED_BLOBS, saved.get("configurable"))

    def put_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        self._call(super().put_writes, config, writes, task_id, task_path)

    def delete_thread(self, thread_id: str) -> None:
        self._call(super().delete_thread, thread_id)

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        """Read a page at a time, which bounds memory and frees the connection in between."""
        listing = super().list

        def read(before: RunnableConfig | None, size: int) -> Sequence[CheckpointTuple]:
            return [*listing(config, filter=filter, before=before, limit=size)]

        while limit is None or limit > 0:
            page = self._call(read, before, min(PAGE, limit or PAGE))
            yield from page
            if len(page) < PAGE:
                return
            before, limit = page[-1].config, limit and limit - PAGE


class ReconnectingStore(PostgresStore, _OnSession):
    """A store that outlasts an outage."""

    MIGRATIONS = _in_one_transaction(PostgresStore.MIGRATIONS)

    def __init__(self, session: PostgresSession) -> None:
        super().__init__(session.connection)
        self._session = session

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return self._call(super().batch, list(ops))
