"""Runs a scenario, and writes down all that it did in a form that is the same on any machine."""

import json
import tempfile
from collections.abc import Callable
from contextlib import chdir
from dataclasses import asdict, dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any
from unittest.mock import patch

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from tachava import Settings, create_solver
from tachava.storage.journal import Journal
from tachava.storage.ledger import Ledger
from tachava.storage.records import StepRecord

EXPECTED = Path(__file__).with_name("expected.json")
THREAD = {"configurable": {"thread_id": "recorded"}}
# The engine works in slices of time. Here only a request takes any, so slices always end alike.
SECONDS_A_REQUEST = 0.01
# A longer run reports a step now and then, by the clock.
LONGEST_REPORTED = 200
PLAIN = ("status", "reason", "result", "step_count", "rollbacks", "assurance", "assumptions")
# The branches of a debate run side by side, even on a model that takes one call at a time.
BRANCH_EVENTS = ("proposal", "critique")


@dataclass
class Scenario:
    model: Any
    given: dict
    domain: Any = None
    settings: dict = field(default_factory=dict)
    replies: tuple = ()  # one for each pause, in turn
    world: Callable[[], Any] = lambda: None  # what the tools did
    graph: Callable = create_solver


def text_of(value, **layout):
    return json.dumps(value, default=repr, **layout)


def _settled(items, key, racing):
    """In their order, except within a wave."""
    ordered = []
    for kind, group in groupby(items, lambda item: item[key]):
        ordered += sorted(group, key=text_of if kind in racing else lambda _: 0)
    return ordered


def _listen(models, requests):
    kind = type(models[0])
    generate = kind._generate

    def listening(self, messages, stop=None, run_manager=None, **options):
        said = [[message.type, message.content] for message in messages]
        seat = getattr(self, "seat", 0)
        requests.append({"seat": seat, "messages": said, **dict(sorted(options.items()))})
        return generate(self, messages, stop, run_manager, **options)

    return patch.object(kind, "_generate", listening)


def _events(events, is_serial):
    events = [{name: event[name] for name in sorted(event) if name != "run_id"} for event in events]
    events = [e for e in events if e["event"] != "step" or e["total"] <= LONGEST_REPORTED]
    if is_serial:
        # Which branches of a wave were answered before a budget ran out is a race.
        while events and events[-1]["event"] in BRANCH_EVENTS:
            events.pop()
        return _settled(events, "event", BRANCH_EVENTS)
    # Rows are taken in order, while the debates over later ones go on beside them.
    events = [{name: said for name, said in e.items() if name != "calls"} for e in events]
    beside = [e for e in events if e["event"] in (*BRANCH_EVENTS, "question", "ruling")]
    return [e for e in events if e not in beside] + sorted(beside, key=text_of)


def _journal(journal, state):
    """With no key of a record, and no trace of where one segment ends and the next begins."""
    chain = list(journal.backwards(state["memory"]["log"]))[::-1]
    places = {key: place for place, (key, _) in enumerate(chain)}
    log = [{name: entry[name] for name in sorted(entry) if name != "prev"} for _, entry in chain]

    def whole(row):
        fields = asdict(StepRecord.from_row(row)).items()
        record = {"tier" if name == "decided_by" else name: value for name, value in fields}
        del record["question"]  # `problem` has the same text
        record["debate"] = record["debate"] and f"log entry {places[record['debate']]}"
        if record["ballot"]:
            record["ballot"]["frame"] = journal.read(record["ballot"]["frame"])
        return {
            name: value for name, value in record.items() if value or name not in ("rule", "origin")
        }

    steps = []
    for segment in journal.forwards(state["head"]):
        steps += [{"step": whole(row)} for row in segment["rows"]]
        steps += [{"aside": whole(row)} for row in segment.get("asides", ())]
        steps += [{"reached": goal} for goal in segment.get("reached", ())]
        steps += [{"pinned": segment["pinned"]}] if "pinned" in segment else []
    effects = [asdict(effect) for effect in Ledger(journal).backwards()][::-1]
    for effect in effects:
        effect["key"] = effect["key"].replace(state["header"]["nonce"], "NONCE")
    return {"steps": [*steps, {"belief": state["belief"]}], "log": log, "effects": effects}


def _play(scenario):
    models = scenario.model["default"] if isinstance(scenario.model, dict) else scenario.model
    models = models if isinstance(models, list) else [models]
    is_solver, is_serial = scenario.graph is create_solver, models[0].serial
    store, requests, events, outputs = InMemoryStore(), [], [], []
    graph = scenario.graph(
        scenario.model,
        settings=Settings(**{"seed": 1, **scenario.settings}),
        checkpointer=InMemorySaver(),
        **({"domain": scenario.domain, "store": store} if is_solver else {}),
    )

    def call(given, **options):
        chunks = list(graph.stream(given, THREAD, stream_mode=["custom"], **options))
        events.extend(_events([chunk for _, chunk in chunks], is_serial))
        state = graph.get_state(THREAD)
        output = {name: state.values.get(name) for name in sorted(graph.output_channels)}
        output["messages"] = [message.content for message in output["messages"] or ()]
        output["asks"] = [interrupt.value for interrupt in state.interrupts]
        output.pop("run_id", None)
        outputs.append(output)
        return state.values

    clock = patch("time.monotonic", lambda: len(requests) * SECONDS_A_REQUEST)
    with _listen(models, requests), clock:
        state = call(scenario.given)
        for reply in scenario.replies:
            if state["status"] != "paused":
                break
            if isinstance(reply, Settings):
                state = call(Command(resume=True), context=reply)
            else:
                state = call(Command(resume=reply() if callable(reply) else reply))

    # The calls of one wave race. A request's seed names its decision, so sorting loses little.
    requests.sort(key=text_of)
    for output in outputs:
        usage = output["usage"]
        # The tokens that were spent by the time of a pause depend on the same race.
        output["usage"] = usage["calls"] if output["status"] == "paused" else _ordered(usage)
    full = {"outputs": outputs, "requests": requests, "events": events}
    if is_solver:
        full |= _journal(Journal(store, state["run_id"]), state)
        files = {file.name: file.read_text("utf-8") for file in sorted(Path().glob("*.*"))}
        full["world"] = {"tools": scenario.world(), "files": files}
    return full


def _ordered(value):
    return json.loads(text_of(value, sort_keys=True))


def record(make):
    """The full text of each part of what happened."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return json.loads(text_of(_play(make())))


def summary(full):
    """How the run ended, and how many calls and resumes that took."""
    last = full["outputs"][-1]
    plain = {name: last[name] for name in (*PLAIN, "answer", "votes") if name in last}
    return {**plain, "calls": len(full["requests"]), "resumes": len(full["outputs"]) - 1}
