"""Keeps the cases that the models decided, and tests code against them with no model call."""

from collections.abc import Sequence
from typing import Any

from ...state.errors import Cancelled, Illegal, MissingFact, RedFlag
from ...state.rules import Rule
from ..domain.base import Domain
from ..runtime.run import Run
from ..runtime.working_state import WorkingState
from .subject import Decided, Instance, Subject

# A rule keeps its earliest cases, which its writers may have seen, and its latest.
FIRST_CASES, LAST_CASES = 16, 8
MOST_KINDS = 1000


def outcome(domain: Domain[Any], belief: Any, action: str) -> str | None:
    try:
        return domain.key(action, domain.predict(belief, action))
    except (Illegal, RedFlag, MissingFact):
        return None


def same(domain: Domain[Any], belief: Any, action: str, other: str) -> bool:
    """Whether two actions have the same outcome."""
    return action == other or outcome(domain, belief, action) == outcome(domain, belief, other)


def keep(run: Run, rule: Rule, case: Decided, *, refutes: bool = False) -> None:
    """Store a decided case with a rule. One that `refutes` the rule comes first."""
    at, action = case
    key = run.journal.add([at.step, run.domain.dump(at.belief), at.detail, action])
    kept = [(at.step, key), *rule["cases"]] if refutes else [*rule["cases"], (at.step, key)]
    rule["cases"] = [*kept[:FIRST_CASES], *kept[FIRST_CASES:][-LAST_CASES:]]


def cases_of(run: Run, rule: Rule) -> list[Decided]:
    stored = (run.journal.read(key) for _, key in rule["cases"])
    return [(Instance(step, run.domain.load(b), text), action) for step, b, text, action in stored]


def take_back(rule: Rule, step: int, trial: int) -> bool:
    """Forget the decisions from a step on, and tell whether there were any."""
    standing = [case for case in rule["cases"] if case[0] < step]
    if lost := len(rule["cases"]) - len(standing):
        rule["cases"], rule["matched"] = standing, max(0, rule["matched"] - lost)
        if rule["status"] == "adopted" and rule["matched"] < trial:
            rule["status"] = "trial"
    return lost > 0


def note_kinds(rule: Rule, kinds: Sequence[str]) -> None:
    rule["kinds"] = list(dict.fromkeys([*rule["kinds"], *kinds]))[:MOST_KINDS]


def fits(run: Run, subject: Subject, rule: Rule, code: str, cases: Sequence[Decided]) -> bool:
    """Whether code is wrong on none of the cases, and passes up no more than half."""
    passed = 0
    for at, action in cases:
        if (own := subject.apply(rule, code, at).action) is None:
            passed += 1
        elif not same(run.domain, at.belief, own, action):
            return False
    return 2 * passed <= len(cases)


def first_void(
    working: WorkingState, subject: Subject, heir: Rule, forebears: set[int]
) -> int | None:
    """The first step of a retired rule that its successor does not repeat."""
    run, first = working.run, max(heir["since"] or 0, subject.unconfirmed(working))
    for step, text, record in working.history(first):
        if run.stop.is_set():
            raise Cancelled
        if record.rule not in forebears:
            continue
        at = Instance(step, run.domain.load(text), subject.detail(working, step))
        own = subject.apply(heir, heir["code"], at).action if heir["code"] else None
        if own is None or not same(run.domain, at.belief, own, record.action):
            return step
    return None
