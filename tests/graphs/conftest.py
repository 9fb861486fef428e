import sqlite3
from contextlib import closing

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore

from tachava import Instructions, Settings, create_solver


@pytest.fixture
def solve():
    """Runs a list of steps or a task in words, with nothing stored."""

    def solve(model, job, *, state=None, invariants=(), goal=None, **settings):
        domain = Instructions(state, invariants, goal)
        solver = create_solver(model, domain=domain, settings=Settings(seed=1, **settings))
        return solver.invoke({"task": job} if isinstance(job, str) else {"steps": job})

    return solve


@pytest.fixture
def thread():
    return {"configurable": {"thread_id": "thread"}}


@pytest.fixture
def memory():
    return {"checkpointer": InMemorySaver(), "store": InMemoryStore()}


@pytest.fixture
def sqlite():
    """A real serializer and real SQL, which `memory` would hide the faults of."""

    def connect():
        return closing(sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None))

    with connect() as checkpoints, connect() as journal:
        store = SqliteStore(journal)
        store.setup()
        yield {"checkpointer": SqliteSaver(checkpoints), "store": store}
