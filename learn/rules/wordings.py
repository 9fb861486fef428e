"""Steps of a list that differ only in their numbers and quoted texts. They are decided blind."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache, partial

from ...decide import worker
from ...decide.evaluator import Evaluator
from ...domains import numerals
from ...runtime.cursor import SHORT_RUN, Cursor
from ...sandbox import branches, inspection, python
from ...state.errors import RedFlag
from ...state.rules import Rule
from ...state.text import digest
from .subject import EDGE, Answer, Decided, Drafts, Instance
from .templates import filled, mark, marks, templates, wording

# A shorter list, or a rarer wording, is not worth the risk of one decision for many steps.
SHORTEST_LIST, LEAST_USES = SHORT_RUN + 1, 50
# How often a wording recurs is judged by this many of the coming steps.
WINDOW = 2000
MOST_WATCHED = 4


class Wordings:
    needs, trial, tries = 0, 3, 3
    is_chained, is_checked = True, False

    def __init__(self) -> None:
        self._window: tuple[str, range, Counter[str]] = ("", range(0), Counter())

    def detail(self, cursor: Cursor, step: int) -> str:
        root = cursor.goals[0]
        return cursor.listed(step).do if "steps" in root and step < root["end"] else ""

    def name(self, detail: str) -> str:
        return wording(detail)[0]

    def recurs(self, cursor: Cursor, name: str) -> bool:
        end = cursor.goals[0]["end"]
        if end < SHORTEST_LIST or not name:
            return False
        key, window, counts = self._window
        if key != cursor.steps["key"] or cursor.step not in window[: WINDOW // 2]:
            window = range(cursor.step, min(end, cursor.step + WINDOW))
            counts = Counter(self.name(cursor.listed(step).do) for step in window)
            self._window = (cursor.steps["key"], window, counts)
        return counts[name] > 3 and counts[name] * (end - cursor.step) >= LEAST_USES * len(window)

    def write(self, cursor: Cursor, rule: Rule, cases: Sequence[Decided]) -> Drafts:
        """With no value in sight, a worker cannot answer a condition with the branch at hand."""
        run, domain = cursor.run, cursor.run.domain
        assert domain._wording is not None
        at = cases[-1][0] if cases else Instance(0, cursor.belief, self.detail(cursor, cursor.step))
        situation = f"{domain._wording.blind(at.belief)}\nStep: {at.detail}"
        case = cursor.case("step", domain.dump(at.belief), situation, run.settings.workers)
        case["id"], case["prescribed"] = f"{case['id']} rule {rule['writes']}", True
        evaluator, actions = Evaluator(domain, case, at.belief), Counter[str]()
        seats = range(run.settings.workers)
        asked = [partial(worker.sample, evaluator, run, seat, "rule", seat) for seat in seats]
        for reply in run.sampler.gateway.gather(asked):
            with suppress(RedFlag):
                actions[evaluator.read(worker.entries(evaluator, reply))] += 1
        found = (code for a, _ in actions.most_common() for code in templates(a, at.detail))
        # Code that uses more of the step's numbers is less likely to have dropped a part of it.
        return Drafts(sorted(dict.fromkeys(found), key=lambda c: -len(marks(c))), at.detail)

    def attack(self, cursor: Cursor, rule: Rule, cases: Sequence[Decided]) -> list[str]:
        return []

    def apply(self, rule: Rule, code: str, instance: Instance) -> Answer:
        action, kinds, tests = _for_step(code, rule["origin"], instance.detail)
        if code != rule["code"]:
            return Answer(action)
        belief = instance.belief
        kinds = [*kinds, f"variables {_names(tuple(belief))}", *_edges(instance)]
        if sum(kind.startswith("branch ") for kind in rule["kinds"]) < 2 * tests:
            try:
                taken = python.execute(branches.traced(action)[0], belief)[branches.TAKEN]
            except python.CodeError:
                return Answer()
            kinds += [f"branch {number}" for number in taken]
        return Answer(action, kinds)

    def unconfirmed(self, cursor: Cursor) -> int:
        return cursor.goals[0].get("settled", 0)


@lru_cache(maxsize=4096)
def _for_step(code: str, origin: str, step: str) -> tuple[str, list[str], int]:
    """The action, what is new about the step's numbers, and how many tests the action makes.

    Code that leaves out a number has drawn some conclusion from it, which may hold of no other.
    A number that only repeats one that it uses is not left out.
    """
    slots, first = wording(step)[1], wording(origin)[1]
    used = {(first[place], slot) for place, slot in enumerate(slots) if mark(place) in code}
    kinds = [
        f"another {mark(place)}"
        if (first[place], slot) in used
        else f"{mark(place)} is {slot[:80]}"
        for place, slot in enumerate(slots)
        if slot != first[place]
    ]
    return filled(code, slots), kinds, _tests(filled(code, first))


@lru_cache(maxsize=256)
def _tests(action: str) -> int:
    return branches.traced(action)[1] if "ask" not in inspection.called(action) else 0


@lru_cache(maxsize=64)
def _names(names: tuple[str, ...]) -> str:
    return digest(" ".join(sorted(names)))


@lru_cache(maxsize=4096)
def _bounds(step: str) -> list[Fraction]:
    """The numbers of a step that has a condition, in the order of their size."""
    return sorted(numerals.written(step))[-MOST_WATCHED:] if numerals.has_branches(step) else []


def _edges(instance: Instance) -> Iterator[str]:
    """Where a condition that was left out, or is off by one, would show."""
    bounds = _bounds(instance.detail)
    held = (pair for pair in instance.belief.items() if isinstance(pair[1], int | Fraction))
    for name, value in [*held][:MOST_WATCHED] if bounds else ():
        if value < 0:
            yield f"{EDGE}{name} is negative"
        for place, bound in enumerate(bounds):
            if value >= bound:
                yield f"{EDGE}{name} {'is' if value == bound else 'is over'} number {place}"
            if bound > 1 and value > bound and value % bound == 0:
                yield f"{EDGE}{name} is a multiple of number {place}"
