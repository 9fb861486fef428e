"""Each kind of job, and two ways to do it: a plain loop, and tachava's defaults.

The plain loop sends each row, step or question to the model once and whole.
"""

import csv
import json
from dataclasses import dataclass, field
from pathlib import Path

from differential.reader import Reader
from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.store.memory import InMemoryStore

from tachava import Instructions, Rows, Settings, create_deliberation, create_solver, create_vote

GRAPHS = {"vote": create_vote, "deliberation": create_deliberation, "solver": create_solver}
_ACTIONS = {"properties": {"actions": {"type": "array"}}}


def ask(messages, schema):
    return json.loads(Reader().invoke(messages, response_schema=schema).text)


def require_success(output):
    assert output["status"] == "succeeded", output.get("reason")


@dataclass
class StepList:
    state: dict
    steps: list[str]
    task: str = "Keep the books."
    has_goal: bool = False  # a goal pins the result, so that rules may answer

    def plain(self):
        state = dict(self.state)
        for step in self.steps:
            shown = ", ".join(f"{name} = {value!r}" for name, value in state.items())
            reply = ask([HumanMessage(f"{self.task}\n{shown}\nStep: {step}")], _ACTIONS)
            exec(reply["actions"][0], {}, state)
        return state

    def by_tachava(self, seed):
        ends = (f"{name} == {end}" for name, end in self.plain().items() if isinstance(end, int))
        domain = Instructions(self.state, goal=" and ".join(ends) if self.has_goal else None)
        solver = create_solver(Reader(), domain=domain, settings=Settings(seed=seed))
        require_success(output := solver.invoke({"task": self.task, "steps": self.steps}))
        return output["result"]


@dataclass
class Table:
    """It is done once under each of the system messages, by runs that share a store."""

    task: str
    rows: list[dict]
    output: str
    values: object
    in_file: bool = False
    labels: dict[int, str] = field(default_factory=dict)
    systems: tuple[str, ...] = ("",)

    def plain(self):
        schema = {"properties": {"row_1": {"properties": {self.output: {}}}}}

        def answer(system, row):
            messages = [SystemMessage(system), HumanMessage(f"{self.task}\nrow_1: {row!r}")]
            return ask(messages, schema)["row_1"][self.output]

        return [
            self.labels.get(index) or answer(system, row)
            for system in self.systems
            for index, row in enumerate(self.rows)
        ]

    def by_tachava(self, seed):
        rows, labels, store, found = self.rows, None, InMemoryStore(), []
        if self.labels:
            rows = [{**row, "mine": self.labels.get(n)} for n, row in enumerate(rows)]
            labels = {self.output: "mine"}
        for system in self.systems:
            source = _written(rows) if self.in_file else rows
            domain = Rows(source, outputs={self.output: self.values}, labels=labels)
            solver = create_solver(
                Reader(), domain=domain, settings=Settings(seed=seed), store=store
            )
            chat = {"messages": [SystemMessage(system), HumanMessage(self.task)]}
            require_success(solver.invoke(chat if system else {"task": self.task}))
            found += [record[self.output] for record in domain.records()]
        return found


def _written(rows):
    with (path := Path("rows.csv")).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


@dataclass
class Chat:
    """A question, alone or after earlier messages. Each of the three graphs answers it."""

    question: str
    earlier: list = field(default_factory=list)
    choices: list[str] | None = None

    @property
    def messages(self):
        return [*self.earlier, HumanMessage(self.question)]

    def plain(self):
        return dict.fromkeys(GRAPHS, ask(self.messages, _ACTIONS)["actions"][0])

    def by_tachava(self, seed):
        return {name: self._answer(name, Settings(seed=seed)) for name in GRAPHS}

    def _answer(self, name, settings):
        given = {"messages": self.messages} if self.earlier else {"task": self.question}
        if self.choices and name != "solver":
            given["choices"] = self.choices
        require_success(output := GRAPHS[name](Reader(), settings=settings).invoke(given))
        return output["result"]["value"] if name == "solver" else output["answer"]
