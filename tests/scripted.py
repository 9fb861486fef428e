"""A chat model that follows a script and records every prompt.

    model = Scripted(worker=lambda call: "value = 1", critique=objecting(alternative="value = 2"))
    create_solver(model).invoke({"steps": ["Add 1"]})
    assert model.count("sample") == 3

A handler is named after the title of the reply schema that it answers: sample, proposal, critique,
review, ruling, or another key of `QUIET`. `worker` and `planner` stand in for a sample, a
proposal and a testimony. It is a reply, or a function from the `Call` to one. A reply is a dict,
an `AIMessage` that is sent as it is, or the action (or the list of them) alone. With no handler,
or when one returns None, the role does its job correctly and raises no doubts. Rows that
share a call go to the handler one by one, unless the handler `together` answers for them all.
"""

import ast
import json
import re
import threading
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from tachava.sandbox.prelude import parse
from tachava.state.blocks import media_of

WORKERS = ("sample", "proposal", "testimony")
ADVOCATES = ("critique", "review", "defence")
CONSOLIDATOR = ("interrogation", "ruling")

_DOCUMENTS = r"(?:\n<document (?s:.*?)\n</document>)*"
_ROW = rf"(?m)^(row_\d+): (.*{_DOCUMENTS})"
_VERBS = {
    "start with": "value = {}",
    "add": "value = value + {}",
    "subtract": "value = value - {}",
    "multiply by": "value = value * {}",
}
QUIET = {
    "critique": {"objections": []},
    "review": {"objections": []},
    "grouping": {"groups": []},
    "interrogation": {"questions": []},
    "defence": {"answer": "It stands.", "withdraw": False},
    "ruling": {"choice": "A", "upheld": []},
    "function": {"code": ""},
    "suspects": {"conditions": []},
    "likelihood": {"likelihood": "even"},
    "triage": {"needs": "nothing", "kind": "orders"},
    "lack": {"lacks": "something"},
    "told": {"stated": "no"},
    "program": {"program": []},
    "preference": {"better": "A"},
    "length": {"words": 50},
    "outline": {"facts": [], "parts": []},
    "draft": {"text": "A draft."},
    "attack": {"objections": []},
    "notes": {"facts": []},
    "patch": {"actions": []},
    "tests": {"tests": []},
}


@dataclass(frozen=True)
class Call:
    """One request, as the model received it."""

    contents: tuple[str, ...]
    schema: dict
    seed: int | None = None
    seat: int = 0  # known only to the models from `Scripted.seats`
    number: int = 0  # calls with the same title before this one
    media: tuple[dict, ...] = ()

    @property
    def title(self) -> str:
        return self.schema["title"]

    @property
    def text(self) -> str:
        return "\n".join(self.contents)

    @property
    def last(self) -> str:
        return self.contents[-1]

    @property
    def plans(self) -> bool:
        return "steps" in self.schema["properties"]

    @property
    def steps(self) -> list[str]:
        return re.findall(r"^Step: (.*)$", self.last, re.MULTILINE)

    @property
    def row(self) -> dict:
        """Through the locked parser, since rows are decided in several threads."""
        shown = re.search(rf"(?m)^(?:row_1: |row = )+(.*)({_DOCUMENTS})", self.last)
        documents = re.findall(r'(?s)<document name="(.*?)">\n(.*?)\n</document>', shown[2])
        return ast.literal_eval(parse(shown[1], "eval")) | dict(documents)

    @property
    def apart(self) -> dict[str, "Call"]:
        """By its key, each row of a sample as a call of its own."""
        fields, rest = self.schema["properties"], re.sub(rf"{_ROW}\n?", "", self.last)
        schema = {**self.schema, "properties": {"row_1": fields.get("row_1")}}
        return {
            key: replace(
                self,
                contents=(*self.contents[:-1], f"{rest.rstrip()}\nrow_1: {row}"),
                schema=schema,
            )
            for key, row in re.findall(_ROW, self.last)
        }

    @property
    def rows(self) -> list[dict]:
        return [own.row for own in self.apart.values()]

    @property
    def candidates(self) -> dict[str, str]:
        """Each candidate's action, by its label."""
        return dict(re.findall(r"^([A-Z]): (.*)$", self.last, re.MULTILINE))

    @property
    def reviewed(self) -> dict[str, str]:
        """The line of each step under review, by its number."""
        return dict(re.findall(r"^(\d+)\. (.*)$", self.last, re.MULTILINE))

    @property
    def objections(self) -> list[str]:
        """The ids that a ruling may uphold."""
        upheld = self.schema["properties"].get("upheld")
        return upheld["items"]["enum"] if upheld else []


def action_for(step: str) -> str:
    """The right action for "Add 3" and the like. Any other step is taken to be Python already."""
    match = re.fullmatch(rf"({'|'.join(_VERBS)}) (\S+)", step, re.IGNORECASE)
    return _VERBS[match[1].lower()].format(match[2]) if match else step


def plan_for(call: Call) -> list[str]:
    task = re.findall(r"^Task: (.*)$", call.last, re.MULTILINE)[-1]
    return re.split(r", (?:then )?", task)


def reply_to(call: Call, handlers: dict[str, Any]) -> dict | AIMessage:
    if "row_2" in call.schema.get("properties", ()):
        together = handlers.get("together")
        return (together and together(call)) or reply_to_each(call, handlers)
    role = ("planner" if call.plans else "worker") if call.title in WORKERS else None
    reply = handlers.get(call.title, handlers.get(role))
    while callable(reply):
        reply = reply(call)
    if role is None or isinstance(reply, dict | AIMessage):
        return reply or QUIET[call.title]
    if reply is None:
        reply = plan_for(call) if call.plans else [action_for(step) for step in call.steps]
    return says(call, reply)


def reply_to_each(call: Call, handlers: dict[str, Any]) -> dict | AIMessage:
    """Each row of a shared call is answered as if it had been asked alone."""
    replies = {key: reply_to(own, handlers) for key, own in call.apart.items()}
    if raw := next((reply for reply in replies.values() if isinstance(reply, AIMessage)), None):
        return raw
    return {key: reply.get("row_1", reply) for key, reply in replies.items()}


def says(call: Call, actions: str | list[str], **fields) -> dict:
    """A worker's reply, with just the fields that the call asks for."""
    listed = [actions] if isinstance(actions, str) else actions
    known = {"actions": listed, "steps": listed, "assumptions": [], "confidence": 0.9, **fields}
    known["row_1"] = {"actions": listed}
    return {name: known.get(name, "") for name in call.schema["properties"]}


def in_turn(*replies):
    """These replies in order, and then the last one for ever."""
    return lambda call: replies[min(call.number, len(replies) - 1)]


def by_seat(*replies):
    """A reply for each seat, and the last one for the seats beyond."""
    return lambda call: replies[min(call.seat, len(replies) - 1)]


def reading(actions: dict[str, str]):
    """A worker who has these actions for these steps, and gets all other steps right."""
    return lambda call: [actions.get(step) or action_for(step) for step in call.steps]


def objecting(to: str = "", flaw: str = "It is wrong.", **evidence):
    """An advocate who objects to each candidate or reviewed step whose line holds `to`."""

    def handler(call):
        field = "step" if call.title == "review" else "candidate"
        lines = call.reviewed if call.title == "review" else call.candidates
        said = {"flaw": flaw, "quote": "", "check": "", "alternative": "", **evidence}
        return {"objections": [{field: name, **said} for name in lines if to in lines[name]]}

    return handler


def choosing(action: str | None, *, uphold: bool = True):
    """A consolidator who picks this action under any label, or none if it is not on offer."""

    def handler(call):
        choice = next((name for name, shown in call.candidates.items() if shown == action), "none")
        return {"choice": choice, "upheld": call.objections if uphold else []}

    return handler


def first_label(call):
    """A consolidator with the worst position bias, who also believes every objection."""
    return {"choice": "A", "upheld": call.objections}


def grouping(*words: str):
    """A consolidator for whom the candidates that hold one of these words mean the same."""

    def handler(call):
        shown = call.candidates.items()
        return {"groups": [[name for name, said in shown if word in said] for word in words]}

    return handler


def asking(*names: str, text: str = "Are you sure?") -> dict:
    return {"questions": [{"to": name, "text": text} for name in names]}


class Scripted(BaseChatModel):
    """Answers one call at a time."""

    serial: ClassVar[bool] = True
    accepts_request_options: ClassVar[bool] = True

    handlers: Any
    calls: Any
    lock: Any
    seat: int = 0
    model_name: str | None = None
    profile_additions: Any = None

    def __init__(self, **handlers):
        unknown = {*handlers} - {*WORKERS, *QUIET, "worker", "planner", "together"}
        assert not unknown, f"no call has the title {unknown}"
        super().__init__(handlers=handlers, calls=[], lock=threading.Lock())

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def seats(self, count: int = 12) -> list["Scripted"]:
        """Clients of one model, which share this script and record but know their seat."""
        return [self.model_copy(update={"seat": n, "model_name": "one"}) for n in range(count)]

    def profiled(self, **profile) -> "Scripted":
        """The same script and record, as a model with these fields in its profile."""
        return self.model_copy(update={"profile_additions": profile})

    def asked(self, *titles: str) -> list[Call]:
        return [call for call in self.calls if call.title in titles]

    def count(self, *titles: str) -> int:
        return len(self.asked(*titles))

    def _generate(self, messages, stop=None, run_manager=None, **options):
        contents, schema = tuple(str(m.text) for m in messages), options["response_schema"]
        media = tuple(block for m in messages for block in media_of(m))
        with self.lock:
            number = self.count(schema["title"])
            call = Call(contents, schema, options["seed"], self.seat, number, media)
            self.calls.append(call)
        reply = reply_to(call, self.handlers)
        message = (
            reply.model_copy() if isinstance(reply, AIMessage) else AIMessage(json.dumps(reply))
        )
        return ChatResult(generations=[ChatGeneration(message=message)])


class Parallel(Scripted):
    """Takes any number of calls at once, as a provider does."""

    serial: ClassVar[bool] = False
