import pandas
import pytest
from scripted import Parallel, Scripted

from tachava import Rows, Settings, create_solver
from tachava.graphs.rows import kept, solver


class Desk:
    """A job that routes tickets, with a named model that counts its calls."""

    def __init__(self):
        self.model = self.scripted()

    def answer(self, call):
        text = call.row["text"]
        name = "next" if "Set next" in call.text else "team"
        return f"{name} = {'legal' if 'odd' in text else 'billing' if 'card' in text else 'tech'!r}"

    def scripted(self, name="one", kind=Scripted):
        return kind(worker=lambda call: self.answer(call)).model_copy(update={"model_name": name})

    def in_parallel(self):
        self.model = self.scripted(kind=Parallel)

    def tickets(self, count=6):
        texts = [f"{'Lost card' if n % 2 else 'No login'} {n}" for n in range(count)]
        return pandas.DataFrame({"text": texts})

    def build(self, table=None, settings=(), **keys):
        table = self.tickets() if table is None else table
        rows = Rows(table, **{"outputs": {"team": ["billing", "tech"]}, **keys})
        own = Settings(seed=1, checks="none", **dict(settings))
        return rows, create_solver(self.model, domain=rows, settings=own)

    def cell(self, table=None, task="Route it", **keys):
        """Build everything anew and run it. Returns the rows, the output and the calls made."""
        (rows, graph), before = self.build(table, **keys), len(self.model.calls)
        output = graph.invoke({"task": task})
        return rows, output, len(self.model.calls) - before


@pytest.fixture(autouse=True)
def _own_database(monkeypatch, tmp_path):
    monkeypatch.setenv("TACHAVA_DB", str(tmp_path / "runs.db"))


@pytest.fixture
def desk():
    return Desk()


@pytest.fixture
def kernel(monkeypatch):
    """A new kernel. Its value lists what is displayed, as (text, HTML)."""
    shown = []

    class Handle:
        def update(self, bundle, **_):
            shown.append((bundle["text/plain"], bundle["text/html"]))
            return self

    monkeypatch.setattr(solver, "in_kernel", lambda: True)
    monkeypatch.setattr(kept, "IN_KERNEL", kept.KernelRuns())
    monkeypatch.setattr("IPython.display.display", Handle().update)
    return shown
