"""Models that each have an opinion on a row, and a way to run rows past them."""

import csv

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from scripted import Scripted

from tachava import Rows, Settings, create_solver

TEAMS = {"team": ["billing", "tech", "returns"]}
THREAD = {"configurable": {"thread_id": "1"}}


def answering(answer, kind=Scripted, **handlers):
    """`answer` is the outputs, or a team, or a function from the row to either."""

    def worker(call):
        given = answer(call.row) if callable(answer) else answer
        outputs = given if isinstance(given, dict) else {"team": given}
        if call.title == "sample":
            return {"row_1": outputs}
        return "; ".join(f"{name} = {value!r}" for name, value in outputs.items())

    return kind(worker=worker, **handlers)


def tickets(count):
    return [{"text": f"Ticket {number}", "n": number} for number in range(count)]


def build(models, rows, settings=None, **domain):
    given = {"outputs": TEAMS, "save_as": "out.csv", "on_unresolved": "flag", **domain}
    stored = {"checkpointer": InMemorySaver(), "store": InMemoryStore()}
    chosen = Settings(**{"seed": 1, **(settings or {})})
    return create_solver(models, domain=Rows(rows, **given), settings=chosen, **stored)


def run(models, rows, settings=None, **domain):
    return build(models, rows, settings, **domain).invoke({"task": "Route it."}, THREAD)


def saved(*columns, delimiter=","):
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    return [tuple(row[c] for c in columns) if columns[1:] else row[columns[0]] for row in rows]
