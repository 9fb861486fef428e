"""Rules for the steps of a list that differ only in their numbers and quoted texts.

Such steps share a wording. Workers write one template of code for the wording, which then decides
its other steps with no model call.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

from ...engine.domain.evaluator import Evaluator
from ...engine.roles import worker
from ...engine.rules.advice import LEAST_SHARE, SUGGESTED_SETTING, Advice, Outlook
from ...engine.rules.rules import MOST_RULES
from ...engine.rules.subject import EDGE, Answer, Decided, Drafts, Instance, Subject, is_allowed
from ...engine.runtime.working_state import SHORT_RUN, WorkingState
from ...sandbox import branches, inspection, python
from ...state import values
from ...state.errors import RedFlag
from ...state.rules import Rule, expected_audits
from ...state.settings import Settings
from ...state.text import digest
from . import numerals
from .prompts import ANY_NUMBERS
from .templates import filled, is_numbered, mark, marks, masked, templates, wording
from .workflow import confirmable, pinned_ahead, root_of

# A shorter list, or a rarer wording, is not worth the risk of one decision for many steps.
SHORTEST_LIST, LEAST_USES = SHORT_RUN + 1, 50
# How often a wording recurs is judged by this many of the coming steps.
WINDOW = 2000
MOST_WATCHED = 4
# Under a check, a number that a rule leaves out is taken to be a label after so many values.
LABEL_VALUES = 8


class Wordings(Subject):
    """The subject of a list's rules: each recurring wording gets a rule of its own."""

    needs, trial, tries = 0, 3, 3
    is_chained, is_checked = True, False

    def __init__(self) -> None:
        self._window: tuple[object, range, Counter[str]] = (None, range(0), Counter())
        self._varying: dict[str, set[int]] = {}  # by wording, the places of its numbers that do
        self._is_pinned = False  # a check lies ahead of the step at hand
        self._facts: Sequence[str] | None = None
        self._given = ""  # all that the user said besides the steps

    def may_answer(self, working: WorkingState) -> bool:
        run, root, facts = working.run, root_of(working), working.memory["facts"]
        if "steps" not in root or root["end"] < SHORTEST_LIST:
            return False
        if facts is not self._facts:
            given = [run.header.get("system", ""), run.header["task"], *facts]
            self._facts, self._given = facts, "\n".join(given)
        is_open = root.get("rules_from", 0) <= working.step < root["end"]
        self._is_pinned = is_open and bool(pinned_ahead(working, working.step)[0])
        return is_allowed(run.settings, is_checked=self._is_pinned)

    def detail(self, working: WorkingState, step: int) -> str:
        root = working.goals[0]
        return working.listed(step).do if "steps" in root and step < root["end"] else ""

    def name(self, detail: str) -> str:
        return wording(detail)[0]

    def recurs(self, working: WorkingState, name: str) -> bool:
        if not name:
            return False
        end, (key, window, counts) = working.goals[0]["end"], self._window
        if key != working.steps["key"] or working.step not in window[: WINDOW // 2]:
            window = range(working.step, min(end, working.step + WINDOW))
            counts = Counter(
                self.name(text)
                for text, is_checked in confirmable(working, window)
                if is_allowed(working.run.settings, is_checked=is_checked)
            )
            self._window = (working.steps["key"], window, counts)
        return counts[name] > 3 and counts[name] * (end - working.step) >= LEAST_USES * len(window)

    def write(self, working: WorkingState, rule: Rule, cases: Sequence[Decided]) -> Drafts:
        """Ask workers for code for one step, and turn their code into templates.

        The variables' values are hidden, so that a worker cannot answer a condition with only the
        branch at hand. The step's own numbers are hidden too. Where a check confirms every answer,
        they are shown at every other attempt, since small models write better code for a concrete
        step.
        """
        run, domain = working.run, working.run.domain
        at = (
            cases[-1][0]
            if cases
            else Instance(0, working.belief, self.detail(working, working.step))
        )
        is_masked = run.settings.max_disagreement or rule["writes"] % 2
        names = self._names(working, at) if is_masked else {}
        form = _types_of({**dict.fromkeys(names.values(), 0), **at.belief})
        lines = [ANY_NUMBERS] if names else []
        situation = "\n".join([*lines, form, f"Step: {masked(at.detail, names)}"])
        case = working.case("step", domain.dump(at.belief), situation, run.settings.workers)
        case["id"], case["prescribed"] = f"{case['id']} rule {rule['writes']}", True
        evaluator, actions = Evaluator(domain, case, at.belief), Counter[str]()
        agents = range(run.settings.workers)
        asked = [partial(worker.sample, evaluator, run, agent, "rule", agent) for agent in agents]
        for reply in run.sampler.gateway.gather(asked):
            with suppress(RedFlag):
                actions[evaluator.read(worker.entries(evaluator, reply))] += 1
        found = (code for a, _ in actions.most_common() for code in templates(a, at.detail, names))
        # Code that uses more of the step's numbers is less likely to have dropped a part of it.
        return Drafts(sorted(dict.fromkeys(found), key=lambda c: -len(marks(c))), at.detail)

    def _names(self, working: WorkingState, at: Instance) -> dict[int, str]:
        """By its place, an unused name for each number that differs among the wording's steps."""
        name, slots = wording(at.detail)
        if name not in self._varying:
            coming = (other for other, _ in self._window[2].most_common(WINDOW // 4))
            self._varying |= _varying(working, {name, *coming})
        taken, tail = {*at.belief, *re.findall(r"\w+", f"{self._given} {at.detail}")}, ""
        while any(f"n{place + 1}{tail}" in taken for place in range(len(slots))):
            tail += "_"
        numbers = (place for place in sorted(self._varying[name]) if slots[place][0].isdigit())
        return {place: f"n{place + 1}{tail}" for place in numbers}

    def apply(self, rule: Rule, code: str, instance: Instance) -> Answer:
        action, changed, left_out, tests = _for_step(code, rule["origin"], instance.detail)
        if code != rule["code"]:
            return Answer(action)
        belief = instance.belief
        kinds = [
            *changed,
            *(kind for p, kind in left_out.items() if not self._is_label(rule, instance, p)),
            f"variables {_names(tuple(belief))}",
            *_edges(instance),
            *_mentions(instance, self._given),
        ]
        if tests and sum(kind.startswith("branch ") for kind in rule["kinds"]) < 2 * tests:
            try:
                taken = python.execute(branches.traced(action)[0], belief)[branches.TAKEN]
            except python.CodeError:
                return Answer()
            kinds += [f"branch {number}" for number in taken]
        return Answer(action, kinds)

    def _is_label(self, rule: Rule, instance: Instance, place: int) -> bool:
        """Whether a number that the rule leaves out only names its step."""
        if place == 0 and is_numbered(instance.detail, instance.step):
            return True
        seen = (kind for kind in rule["kinds"] if kind.startswith(f"{mark(place)} is "))
        return self._is_pinned and len([*seen]) >= LABEL_VALUES

    def unconfirmed(self, working: WorkingState) -> int:
        return working.goals[0].get("settled", 0)


def _types_of(belief: Mapping[str, Any]) -> str:
    """Describe the variables without any of their values."""
    return ", ".join(f"{name} is any {_form(value)}" for name, value in belief.items())


def _form(value: Any) -> str:
    if isinstance(value, dict):
        keys = f" with keys such as {values.show([*value][:12])}" if value else ""
        return f"dict{keys}"
    if isinstance(value, list):
        return f"list, each item a {_form(value[0])}" if value else "list"
    if isinstance(value, bool):
        return "bool"
    return "text" if isinstance(value, str) else "value" if value is None else "number"


def _varying(working: WorkingState, names: Collection[str]) -> dict[str, set[int]]:
    """For each of these wordings, the places whose value is not the same all through the list."""
    found: dict[str, set[int]] = {name: set() for name in names}
    firsts: dict[str, tuple[str, ...]] = {}
    for index in range(working.goals[0]["end"]):
        name, slots = wording(working.listed(index).do)
        if name in found and slots != (first := firsts.setdefault(name, slots)):
            found[name].update(place for place, slot in enumerate(slots) if slot != first[place])
    return found


@lru_cache(maxsize=4096)
def _for_step(code: str, origin: str, step: str) -> tuple[str, list[str], dict[int, str], int]:
    """The action, the kinds for the new numbers that it uses and leaves out, and its tests.

    Code that leaves out a number has drawn some conclusion from it, which may hold of no other.
    A number that only repeats one that it uses is not left out.
    """
    slots, first = wording(step)[1], wording(origin)[1]
    used = {(first[place], slot) for place, slot in enumerate(slots) if mark(place) in code}
    new = {place: slot for place, slot in enumerate(slots) if slot != first[place]}
    left_out = {p: f"{mark(p)} is {_short(s)}" for p, s in new.items() if (first[p], s) not in used}
    changed = [f"another {mark(place)}" for place in new if place not in left_out]
    return filled(code, slots), changed, left_out, _tests(filled(code, first))


def _short(slot: str) -> str:
    return slot if len(slot) <= 80 else digest(slot)


@lru_cache(maxsize=256)
def _tests(action: str) -> int:
    return branches.traced(action)[1] if "ask" not in inspection.called(action) else 0


@lru_cache(maxsize=64)
def _names(names: tuple[str, ...]) -> str:
    return digest(" ".join(sorted(names)))


def _watched(belief: Mapping[str, Any]) -> list[tuple[str, int | Fraction]]:
    return [pair for pair in belief.items() if isinstance(pair[1], int | Fraction)][:MOST_WATCHED]


@lru_cache(maxsize=4096)
def _bounds(step: str) -> list[Fraction]:
    """The numbers of a step that has a condition, in the order of their size."""
    return sorted(numerals.written(step))[-MOST_WATCHED:] if numerals.has_branches(step) else []


def _edges(instance: Instance) -> Iterator[str]:
    """The kinds of case in which a condition that was left out, or is off by one, would show."""
    bounds = _bounds(instance.detail)
    for name, value in _watched(instance.belief) if bounds else ():
        if value < 0:
            yield f"{EDGE}{name} is negative"
        for place, bound in enumerate(bounds):
            if value >= bound:
                yield f"{EDGE}{name} {'is' if value == bound else 'is over'} number {place}"
            if bound > 1 and value > bound and value % bound == 0:
                yield f"{EDGE}{name} is a multiple of number {place}"


@lru_cache(maxsize=4)
def _stated(given: str) -> tuple[list[Fraction], str]:
    return sorted(numerals.written(given)), given.casefold()


def _mentions(instance: Instance, given: str) -> Iterator[str]:
    """The kinds of case in which a condition of the task would show: its numbers and words."""
    (bounds, words), slots = _stated(given), wording(instance.detail)[1]
    for place, slot in enumerate(slots):
        if not slot[0].isdigit() and slot[1:-1].casefold() in words:
            yield f"{EDGE}{mark(place)} is {_short(slot)}"
    if bounds:
        own = [(mark(p), Fraction(slot)) for p, slot in enumerate(slots) if slot[0].isdigit()]
        for name, value in [*own, *_watched(instance.belief)]:
            place = bisect_left(bounds, value)
            relation = "is" if value in bounds[place : place + 1] else "is under"
            yield f"{EDGE}{name} {relation} the task's number {place}"


def by_wordings(steps: Iterable[str], settings: Settings) -> Outlook | None:
    """What rules leave to the models, if the first rule for each recurring wording holds."""
    counts = Counter(wording(step)[0] for step in steps)
    uses = [count for _, count in counts.most_common(MOST_RULES) if count >= LEAST_USES]
    if counts.total() < SHORTEST_LIST or not uses:
        return None
    calls = sum(settings.workers + expected_audits(count) for count in uses)
    return Outlook(counts.total() - sum(uses) + Wordings.trial * len(uses), round(calls))


class StepAdvice(Advice):
    """Says what rules could save on a list, if a check could confirm their answers."""

    def saving(self, working: WorkingState, share: float) -> tuple[int, str] | None:
        root = working.goals[0]
        steps = [text for text, checked in confirmable(working, range(root["end"])) if not checked]
        left = by_wordings(steps, working.run.settings)
        if left is None or len(steps) - left.decisions < LEAST_SHARE * len(steps):
            return None
        saved = round((len(steps) - left.decisions) * share)
        check = (
            "a check that fixes every variable, before each step that overwrites, caps or rounds"
            if "rules_from" in root
            else "a goal that fixes every variable, such as `value == 42`"
        )
        return saved, (
            f"Rules could decide up to {saved:,} of these {root['end']:,} steps without a model "
            f"call. Give {check}, so that their answers are confirmed. Or set {SUGGESTED_SETTING} "
            "to accept them unchecked."
        )
