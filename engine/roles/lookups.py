"""Asks an agent of a debate for its reply, and lets it look things up first if there are tools.

A call is made once, whoever asks for it. Its arguments are its agent's own words, so an agent is
shown only the lookups of those whom it may see: a worker its own, an advocate also the workers',
and the consolidator all. Nobody is told who asked.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from textwrap import indent
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage

from ...models.request import Reply
from ...state.debate import Lookup
from ...state.errors import Illegal
from ...state.prompts import Role
from ...state.text import storable
from ..domain.evaluator import Evaluator
from ..runtime.run import Run
from .instructions import LOOK_UP
from .prompts import TEXT, array, prompt, record

# In one turn of an agent: the times that it may look things up, and the calls each time.
MOST_ROUNDS, MOST_CALLS = 4, 5


def visible_to(role: str, agent: int, lookups: Iterable[Lookup]) -> list[Lookup]:
    """The lookups that an agent may be shown."""
    others = {"advocate": ("worker",), "consolidator": ("worker", "advocate")}.get(role, ())
    return [
        own
        for own in lookups
        if own["role"] in others or (own["role"], own["seat"]) == (role, agent)
    ]


def _fetch(fetch: Callable[[str], tuple[str, str]], call: str) -> tuple[str, str | Illegal]:
    try:
        return fetch(call)
    except Illegal as error:
        return storable(" ".join(call.split())), error


@dataclass
class Agent:
    """One worker, advocate or consolidator, for one turn of a debate."""

    evaluator: Evaluator
    run: Run
    role: Role  # whose model it has
    index: int = 0
    seen: Sequence[Lookup] = ()  # from earlier turns
    made: list[Lookup] = field(default_factory=list)
    # Texts that were no call, each with its error. They are not evidence, so nobody else sees them.
    malformed: dict[str, str] = field(default_factory=dict)

    def ask(
        self,
        tag: str,
        fixed: Sequence[BaseMessage],
        parts: Sequence[str],
        schema: Mapping[str, Any],
        max_tokens: int | None = None,
    ) -> Reply:
        """The agent's reply to a prompt of `fixed` messages and then `parts`."""

        def ask(tag: str, fixed: Sequence[BaseMessage], schema: Mapping[str, Any]) -> Reply:
            messages, decision = (
                prompt(fixed, *parts, *self._results(parts)),
                self.evaluator.case["id"],
            )
            return self.run.sampler.ask(
                decision, tag, self.role, messages, schema, self.index, max_tokens
            )

        if (tools := self.evaluator.tools) is None:
            return ask(tag, fixed, schema)
        told = LOOK_UP.for_model(self.run.profile(self.role)).format(tools=tools.signatures)
        with_tools = (SystemMessage(f"{fixed[0].text}\n\n{told}"), *fixed[1:])
        # A model that chooses its lookups before it reasons finds out too late what it lacks.
        fields = schema["properties"]
        first = {"reasoning": TEXT} if "reasoning" in fields else {}
        offering = record(
            schema["title"], **{**first, "lookups": array(TEXT, MOST_CALLS), **fields}
        )
        for round_ in range(MOST_ROUNDS):
            reply = ask(f"{tag} lookup {round_}", with_tools, offering)
            calls = (reply.data or {}).get("lookups")
            calls = (
                [c for c in calls if isinstance(c, str) and c.strip()]
                if isinstance(calls, list)
                else []
            )
            if not calls:
                return reply
            fetched = self.run.sampler.gateway.gather(
                [partial(_fetch, tools.fetch, c) for c in calls[:MOST_CALLS]]
            )
            if not self._note(tag, dict(fetched)):
                break
        return ask(tag, fixed, schema)

    def _note(self, tag: str, results: Mapping[str, str | Illegal]) -> bool:
        """Keep the results that the agent has not seen, and tell whether there were any."""
        known = {lookup["call"] for lookup in (*self.seen, *self.made)} | set(self.malformed)
        role: Any = self.role
        new = {call: result for call, result in results.items() if call not in known}
        for call, result in new.items():
            if isinstance(result, Illegal):
                self.malformed[call] = storable(f"Error: {result}")
                continue
            self.run.emit("lookup", role=role, call=call)
            name = f"{tag} {len(self.made)}"
            self.made.append(Lookup(id=name, role=role, seat=self.index, call=call, result=result))
        return bool(new)

    def _results(self, beside: Sequence[str]) -> list[str]:
        results = {lookup["call"]: lookup["result"] for lookup in (*self.seen, *self.made)}
        shown = [
            (f"Looked up: {call}\n{indent(result, '  ')}", f"the result of {call}")
            for call, result in (results | self.malformed).items()
        ]
        return self.run.window.fit_all(shown, *beside) if shown else []
