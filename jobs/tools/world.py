"""The belief, the world model and the verifier of a job with tools. None of them calls one."""

import ast
import copy
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, Self

from ...engine.deciders.cascade import NextStep
from ...engine.deciders.doubts import Doubt
from ...engine.domain.base import Fields, RunContext
from ...engine.domain.chain import Chain
from ...sandbox import inspection, python
from ...state import values
from ...state.beliefs import entropy
from ...state.context_window import CHARACTERS_PER_TOKEN, ContextWindow
from ...state.debate import Evaluation, Kind
from ...state.errors import Illegal, InputError, MissingFact, RedFlag
from ...state.forecast import described
from ...state.text import suggestion
from ..steps.domain import Instructions
from ..steps.misreading import omitted_number
from . import excerpts, history, notebook, prompts, provenance, viewing
from .acting import Call, OpenLikelihood, ToolDomain, written
from .checks import Checker
from .diagnosis import Diagnosis, Evidence, no_evidence
from .forms import Form, arguments_of, form_of, plain_arguments
from .notebook import Intended, ToolBelief, account
from .toolbox.connections import Connections
from .toolbox.policy import policy_of
from .toolbox.servers import address_of
from .toolbox.toolbox import Toolbox
from .waiting import Wait, wait_in

# A debate shows a prediction for each candidate, so one takes only this part of the window.
_PREDICTION_SHARE = 32
_SHORTEST_LOOK = 400


class _ToolFields(Fields):
    def reads(self, action: str) -> frozenset[str]:
        return inspection.variables(action)

    def is_free_text(self, before: ToolBelief, after: ToolBelief) -> bool:
        return _intended(after)["wordy"] or _intended(after)["kind"] in ("read", "look")

    def nature(self, predicted: ToolBelief) -> tuple[Kind, str]:
        return _intended(predicted)["kind"], _intended(predicted)["tool"]


class ToolWorld(ToolDomain[ToolBelief]):
    """An action is one call, and its arguments are worked out by machine."""

    step_budget = 100
    _fields = _ToolFields()
    nature = _fields.nature
    examples = prompts.EXAMPLES
    _history: Chain  # once it is opened

    def __init__(
        self,
        tools: Sequence[Any] = (),
        *,
        mcp: Mapping[str, Mapping[str, Any]] | None = None,
        policy: Mapping[str, Mapping[str, Any]] | None = None,
        state: Mapping[str, Any] | None = None,
        invariants: Sequence[str] = (),
        goal: str | None = None,
        beliefs: Mapping[str, Any] | None = None,
        folder: str | os.PathLike[str] | None = None,
    ) -> None:
        self._plain = Instructions(state or {}, invariants, goal)
        self.goal = goal
        self._diagnosis = None if beliefs is None else Diagnosis(beliefs)
        self._sources = list(tools) if isinstance(tools, list | tuple) else [tools]
        self._addresses = {name: address_of(name, given) for name, given in (mcp or {}).items()}
        self._policies = {name: policy_of(name, given) for name, given in (policy or {}).items()}
        self._folder = None if folder is None else os.path.abspath(folder)
        self._connections = Connections(self._new_toolbox)
        self._workplace: RunContext | None = None
        self._toolbox: Toolbox | None = None
        self._lock = threading.Lock()
        if not self._addresses and not any(isinstance(source, str) for source in self._sources):
            self._new_toolbox()  # nothing has to be started, so mistakes are found at once

    def _open(self, workplace: RunContext) -> Self:
        bound = copy.copy(self)
        bound._workplace, bound._lock = workplace, threading.Lock()
        bound._history = Chain(workplace.shelf)
        workplace.closers.append(bound.close)
        return bound

    def close(self, *, paused: bool) -> None:
        if self._toolbox is not None:
            self._connections.give_back(self._place.run_id, self._toolbox, paused=paused)

    def changes_world(self) -> bool:
        return self._box.changes_world

    @property
    def _place(self) -> RunContext:
        assert self._workplace is not None
        return self._workplace

    @property
    def _box(self) -> Toolbox:
        with self._lock:
            if self._toolbox is None:
                self._toolbox = self._connections.take(self._place.run_id)
                self._toolbox.loop = self._place.loop
                self._toolbox.note_unseen = self._place.window.note
            return self._toolbox

    def _new_toolbox(self) -> Toolbox:
        box = Toolbox(self._sources, self._addresses, self._policies, self._folder)
        try:
            box.require_reads(self.goal, "The goal")
            for invariant in self._plain.invariants:
                box.require_reads(invariant, f"The invariant `{invariant}`")
            if self._diagnosis:
                self._diagnosis.require_tools(box.tools)
        except InputError:
            box.close()
            raise
        return box

    @cached_property
    def rules(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        return prompts.rules(self._box.tools, self._reader, self._place.window)

    @cached_property
    def _transcript(self) -> prompts.Transcript:
        return prompts.Transcript(self._place.shelf, self._place.window, self._reader)

    def _entries(self, belief: ToolBelief) -> list[history.Entry]:
        stored = self._history.records(belief["history"]) if "history" in belief else []
        return [*history.from_lines(belief.get("recent", ())), *stored]

    def _doubt(
        self, step: NextStep, action: str, evaluations: Mapping[str, Evaluation]
    ) -> Doubt | None:
        return omitted_number(step, action, evaluations)

    def start(self) -> ToolBelief:
        return notebook.opened(self._plain.start())

    def brief(self, belief: ToolBelief) -> str:
        if "intended" in belief:
            return belief["intended"]["summary"]
        lines = [self._cause(belief), notebook.brief(belief, self._entries(belief))]
        return "\n".join(filter(None, lines))

    def _shown(self, belief: ToolBelief, window: ContextWindow, *beside: str) -> str:
        if "intended" in belief:
            return self.brief(belief)
        return self.shown_since(belief, belief, *beside)

    def shown_since(self, earlier: ToolBelief, later: ToolBelief, *beside: str) -> str:
        cause, entries = self._cause(earlier), self._entries(later)
        window = self._place.window
        # However long the earlier turns of a chat are, the results keep some room.
        room = max(window.tokens_left(self.rules, cause, *beside), window.tokens_left() // 8)
        until = len(self._entries(earlier))
        lines = [cause, self._transcript.written(earlier, entries, room, until)]
        return "\n".join(filter(None, lines))

    def latest_result(self, belief: ToolBelief) -> str:
        room = self._place.window.tokens_left(self.rules) // 2
        return "".join(self._transcript.result(e, room) for e in self._entries(belief)[-1:])

    def description(self, tool: str) -> str:
        return self._box.tools[tool].signature

    def _cause(self, belief: ToolBelief) -> str:
        return self._diagnosis.brief(evidence_in(belief)) if self._diagnosis else ""

    @property
    def _longest_predicted(self) -> int:
        """The most characters of one value in a prediction."""
        share = self._place.window.profile.prompt_tokens * CHARACTERS_PER_TOKEN // _PREDICTION_SHARE
        return max(history.LARGEST_INLINE, share)

    def result(self, belief: ToolBelief) -> dict[str, Any]:
        variables = belief["variables"]
        if belief["shelved"]:
            variables = notebook.reported(belief, self._place.shelf)
        if self._diagnosis is None:
            return variables
        chances = self._diagnosis.chances(evidence_in(belief))
        return {**variables, "belief": {name: round(p, 4) for name, p in chances.items()}}

    def uncertainty(self, belief: ToolBelief) -> float | None:
        return entropy(self._diagnosis.chances(evidence_in(belief))) if self._diagnosis else None

    def surprise(self, predicted: ToolBelief, updated: ToolBelief) -> bool:
        return evidence_in(updated)["surprised"]

    def _noted(self, updated: ToolBelief) -> list[str]:
        evidence = evidence_in(updated)
        if self._diagnosis and evidence["surprised"] and self._diagnosis.is_widened(evidence):
            return ["No hypothesis allows what the probes returned, so the belief was widened"]
        return []

    def unweighed(self, belief: ToolBelief) -> list[OpenLikelihood]:
        return self._diagnosis.unweighed(evidence_in(belief)) if self._diagnosis else []

    def weighed(self, belief: ToolBelief, estimates: dict[str, float]) -> ToolBelief:
        return {
            **belief,
            "evidence": {**evidence_in(belief), "estimates": values.normalise(estimates)},
        }

    def missed(self, belief: ToolBelief) -> ToolBelief:
        if self._diagnosis is None or not evidence_in(belief)["remedy"]:
            return belief
        return {**belief, "evidence": values.normalise(self._diagnosis.missed(evidence_in(belief)))}

    def dump(self, belief: ToolBelief) -> str:
        return values.dump(belief)

    def parse(self, text: str) -> str:
        action = self._plain.parse(text)
        # Printing a tree rounds a long decimal to a float.
        if any(len(literal) > 15 for literal in inspection.literals(action)):
            return action
        try:
            return ast.unparse(inspection.tree(action)) or action
        except RecursionError:
            raise RedFlag("the action is nested too deeply") from None

    def parse_check(self, text: str) -> str:
        check = self._plain.parse_check(text)
        if self._workplace is not None:
            try:
                self._box.require_reads(check, f"`{check}`")
            except InputError as error:
                raise Illegal(str(error)) from None
        return check

    def predict(self, belief: ToolBelief, action: str) -> ToolBelief:
        form = self._form(belief, action)
        after = belief
        said = Intended(
            kind="code", tool="", key="", summary="", arguments={}, unmet=[], wordy=False
        )
        if form.function is None:
            changes = self._run(belief, form.code)
            after = notebook.assigned(after, changes, self._place.shelf)
            said["key"] = self._plain.key("", changes)
            said["summary"] = account(changes, self._longest_predicted)
            said["unmet"] = self._unmet_invariants(after)
        elif form.function == "ask":
            raise MissingFact(inspection.question(form.code, "ask"))
        elif form.function == "done":
            self._answer(belief, form)
            said["kind"], said["key"], said["summary"] = "done", "done", "the end of the job"
        elif form.function == self._reader:
            look, _ = self._look_in(belief, form)
            said["kind"], said["key"] = "look", look.stamp
            said["summary"] = f"only a look at {look.source}, {excerpts.place_of(look.part)}"
        elif form.function == "wait_until":
            condition = self._wait_in(belief, form).condition
            said["kind"], said["key"], said["summary"] = "wait", condition, "a wait"
        else:
            call = self._call(belief, form)
            # What a new result is called makes no difference to the world.
            overwrites = (
                form.target if form.target in belief["variables"].keys() - {"result"} else ""
            )
            said["kind"], said["tool"] = call.effect, call.tool
            said["key"] = f"{call.stamp} {overwrites} {form.then or ''}"
            shown = written(call.tool, call.arguments, self._longest_predicted)
            said["summary"] = call.prediction(shown)
            said["arguments"] = {
                name: value
                for name, value in call.arguments.items()
                if len(values.dump(value)) <= history.LARGEST_INLINE
            }
            said["wordy"] = any(" " in text for text in provenance.texts_of(call.arguments))
            said["unmet"] = list(filter(None, [self._checker(belief).unmet(call, looking=False)]))
            evidence = evidence_in(belief)
            if self._diagnosis and (forecast := self._diagnosis.forecast(evidence, call.tool)):
                said["summary"] += f"; {described(forecast)}"
                said["unmet"] += filter(None, [self._diagnosis.unmet(evidence, call.tool)])
        return {**after, "intended": said}

    def key(self, action: str, predicted: ToolBelief) -> str:
        return _intended(predicted)["key"]

    def verify(self, belief: ToolBelief, action: str, predicted: ToolBelief) -> list[str]:
        return _intended(predicted)["unmet"]

    def holds(self, check: str, belief: ToolBelief) -> bool:
        arguments = belief["intended"]["arguments"] if "intended" in belief else {}
        return self._plain.holds(check, {**self._scope(belief, check), **arguments})

    def call_in(self, belief: ToolBelief, action: str) -> Call | None:
        form = self._form(belief, action)
        return self._call(belief, form) if form.function in self._box.tools else None

    def challenge(self, belief: ToolBelief, action: str, given: str) -> str | None:
        if (call := self.call_in(belief, action)) is None:
            return None
        start = "\n".join(provenance.texts_of(self._plain.start()))
        about = self._box.tools[call.tool].signature
        known = chain([given, start, about], notebook.sources(belief, self._place.shelf))
        return provenance.challenge(call.arguments, known)

    def _form(self, belief: ToolBelief, action: str) -> Form:
        def test(condition: str) -> bool:
            return self._evaluate(belief, f"bool({condition})")

        known = {*self._box.tools, self._reader}
        form = form_of(action, known, test)
        if form.function is None:
            source = viewing.peeked_at(form.code, self._large_in(belief))
            return form_of(f"{self._reader}({source})", known, test) if source else form
        return form

    @property
    def _reader(self) -> str:
        return viewing.reader_among(self._box.tools)

    def _look_in(self, belief: ToolBelief, form: Form) -> tuple[viewing.Look, viewing.Looks]:
        """The look, and the count of looks with it."""

        def evaluate(code: str) -> Any:
            scope = self._scope(belief, code) if code.isidentifier() else {}
            if code in scope:
                return scope[code]
            return (
                self.description(code) if code in self._box.tools else self._evaluate(belief, code)
            )

        def held() -> int:
            keys = set(self._large_in(belief).values())
            return sum(len(self._place.shelf.read(key)) for key in keys)

        if form.target in belief["variables"]:
            raise Illegal(f"{self._reader} stores nothing, so write it without `{form.target} =`")
        # Ordinary text of this length takes half of the room.
        limit = max(_SHORTEST_LOOK, 2 * self._place.window.tokens_left(self.rules))
        look = viewing.look_in(form, evaluate, limit)
        return look, viewing.counted(belief.get("looks"), look, held)

    def _scope(self, belief: ToolBelief, code: str) -> dict[str, Any]:
        names = inspection.reads(code)
        if names <= belief["variables"].keys():
            return notebook.scope(belief, names, self._place.shelf)
        scope = notebook.scope(
            {**belief, "shelved": self._large_in(belief)}, names, self._place.shelf
        )
        if history.OVERVIEW in names:
            scope.setdefault(
                history.OVERVIEW, history.overview(self._entries(belief), self._reader)
            )
        return scope

    def _large_in(self, belief: ToolBelief) -> dict[str, str]:
        """The journal's key for each large value that has a name."""
        named = history.named_values(self._entries(belief)).items()
        return {n: key for n, key in named if n not in belief["variables"]} | belief["shelved"]

    def _evaluate(
        self, belief: ToolBelief, code: str, more: Mapping[str, Any] | None = None
    ) -> Any:
        try:
            return python.evaluate(code, {**self._scope(belief, code), **(more or {})})
        except python.CodeError as error:
            raise Illegal(str(error)) from None

    def _run(self, belief: ToolBelief, code: str) -> dict[str, Any]:
        """The variables that plain code sets."""
        before = self._scope(belief, code)
        try:
            after = python.execute(code, before)
        except python.Runaway as error:
            raise RedFlag(f"runaway code: {error}") from None
        except python.CodeError as error:
            name = getattr(error, "name", None)
            if name in inspection.called(code):
                hint = suggestion(str(name), self._box.tools, "tools")
                raise Illegal(f"there is no tool {name}. {hint}") from None
            raise Illegal(str(error)) from None
        if (
            all(isinstance(line, ast.Expr) for line in inspection.tree(code).body)
            and after == before
        ):
            raise Illegal("it calls no tool and stores nothing")
        assigned = inspection.written(code)
        return {n: v for n, v in after.items() if n in assigned or before.get(n, ...) != v}

    def _call(self, belief: ToolBelief, form: Form, more: Mapping[str, Any] | None = None) -> Call:
        assert form.call is not None and form.function is not None
        scope = {**self._scope(belief, form.code), **(more or {})}
        positional, named = plain_arguments(form.call, scope) or self._evaluate(
            belief, arguments_of(form.call), more
        )
        call = self._box.call(form.function, positional, named)
        if form.then and call.effect != "read":
            raise Illegal(f"keep what {call.tool} returns whole, as name = {call.tool}(…)")
        return replace(call, approve=False) if self.rehearses and call.effect != "read" else call

    def _answer(self, belief: ToolBelief, form: Form) -> dict[str, Any]:
        assert form.call is not None
        positional, named = self._evaluate(belief, arguments_of(form.call))
        answers = [*positional, *named.values()]
        return {"answer": answers[0]} if answers else {}

    def _wait_in(self, belief: ToolBelief, form: Form) -> Wait:
        return wait_in(form, self._box, partial(self._evaluate, belief))

    def _unmet_invariants(self, belief: ToolBelief) -> list[str]:
        pure = [check for check in self._plain.invariants if not self._box.called_in(check)]
        found = ((check, self.inspect(check, belief).problem) for check in pure)
        return [f"the invariant `{check}` {problem}" for check, problem in found if problem]

    def _checker(self, belief: ToolBelief) -> Checker:
        return Checker(self._box, self._place.stop, partial(self._scope, belief))


def _intended(predicted: ToolBelief) -> Intended:
    assert "intended" in predicted
    return predicted["intended"]


def evidence_in(belief: ToolBelief) -> Evidence:
    """A notebook's numbers are stored as exact ones."""
    evidence = belief.get("evidence") or no_evidence()
    return {**evidence, "estimates": {k: float(p) for k, p in evidence["estimates"].items()}}
