import ast
import re
import threading

import pytest

from tachava import Settings
from tachava.models.shared_limits import JobLimits, SharedModels

TEAMS = {"team": ["billing", "tech"]}


class LocalLink:
    """Stands for Ray's actor, which also takes one call at a time."""

    def __init__(self, settings):
        self.limits, self.finished, self._lock = JobLimits(settings), {}, threading.Lock()
        self.recall, self.keep = self.finished.get, self.finished.__setitem__

    def ask(self, method, *arguments):
        with self._lock:
            return getattr(self.limits, method)(*arguments)

    tell = ask


class Blocks:
    """One job, whose blocks are each decided as if by a worker of their own."""

    def __init__(self, tables, model, task="Route the message.", outputs=TEAMS, **arguments):
        from tachava.graphs.cluster.job import RowTask, database, planned

        settings = Settings(**{"seed": 1, "retries": 0, **arguments.pop("settings", {})})
        db = database(arguments.pop("db", None))
        (rows := RowTask(model, task, outputs, settings=settings, db=db, **arguments)).check()
        self.tables, self.link = tables, LocalLink(settings)
        self.job = planned(rows, [table.schema for table in tables], sum(map(len, tables)))

    def decide(self, table):
        from tachava.graphs.cluster.block import decide_block

        return decide_block(
            table, self.job, SharedModels(self.job.rows.model, self.link), self.link
        )

    def rows(self, mapped=map):
        return [row for table in mapped(self.decide, self.tables) for row in table.to_pylist()]

    @property
    def totals(self):
        return self.link.limits.totals()


@pytest.fixture
def blocks():
    pytest.importorskip("pyarrow")
    return Blocks


@pytest.fixture
def answering():
    """Makes a loopback script from a function that gives a row's outputs."""

    def answering(answer):
        def script(messages, schema):
            if "row_1" not in schema["properties"]:
                return {"objections": []}
            rows = re.findall(r"(?m)^(row_\d+): (.*)$", messages[-1]["content"])
            return {key: answer(ast.literal_eval(row)) for key, row in rows}

        return script

    return answering
