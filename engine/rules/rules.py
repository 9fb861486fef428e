"""The learner that replaces a recurring decision with code.

Workers write a rule, which is tried on decisions that it was not built from. Once adopted, the rule
answers by itself, and models still audit some of its answers. A rule that they contradict is
retired, and its successor works its steps out again.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...state.errors import Cancelled, Illegal, MissingFact, RedFlag
from ...state.escalation import LEARNED
from ...state.rules import Rule, audit_rate, is_drawn, new_rule, successor
from ...state.schemas import seed_of
from ...storage.records import StepRecord
from ..deciders.cascade import Decision, NextStep, counted
from ..deciders.vote import vote
from ..domain.base import Domain
from ..runtime.run import Run
from ..runtime.working_state import WorkingState
from .subject import EDGE, Answer, Decided, Drafts, Instance, Subject

MOST_RULES = 200
MOST_WRITES = 6  # for one subject
MOST_RIVALS = 5
MOST_REVIVED = 24  # rules of a run, after which one that failed is not begun again

# The lead of a vote that agrees with a rule. One that does not goes on to the step's own margin.
CHECKING_MARGIN = 3
# Rivals that have agreed with a rule on this many steps are taken to be the same rule.
RIVAL_USES = 2000

# A rule keeps its earliest cases, which its writers may have seen, and its latest.
FIRST_CASES, LAST_CASES = 16, 8
MOST_KINDS = 1000


class Rules:
    """Learns and applies the rules for one `Subject`.

    The rules are kept in the run's memory, so that they go back in time with a checkpoint.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._working: WorkingState | None = None
        self._step = 0
        self._rules: list[Rule] = []
        self._latest: dict[str, Rule] = {}  # by subject
        self._due: list[Rule] = []
        self._may_answer = False

    def decide(self, step: NextStep, run: Run) -> Decision | NextStep:
        rule = self._may_answer and self._latest.get(self._subject.name(step.detail))
        return _answer(step, run, self._subject, rule) if rule else step

    def prepare(self, working: WorkingState) -> int | None:
        self._follow(working)
        self._may_answer = self._subject.may_answer(working)
        if not self._may_answer:
            return None
        name = self._subject.name(self._subject.detail(working, working.step))
        is_new = name not in self._latest and len(self._rules) < MOST_RULES
        if is_new and self._subject.recurs(working, name):
            self._add(working, new_rule(len(self._rules) + 1, name, len(working.memory["facts"])))
        for rule in self._due:
            is_at_hand = rule["cases"] or rule["subject"] == name
            if rule["status"] == "draft" and is_at_hand and self._has_cases(rule):
                self._draft(working, rule)
            if rule["inherits"]:
                own = (r["number"] for r in self._rules if r["subject"] == rule["subject"])
                void = _first_void(working, self._subject, rule, {*own})
                rule["inherits"] = False
                if rule["code"]:  # what refuted its predecessor outlasts this rollback
                    rule["cases"] = [(-1, rule["cases"][0][1]), *rule["cases"][1:]]
                return working.step if void is None else void
        self._due = [rule for rule in self._due if rule["status"] == "draft"]
        return None

    def observe(self, working: WorkingState, before: Any, record: StepRecord) -> None:
        step, subject = working.step - 1, self._subject
        self._follow(working, step)
        self._step = working.step
        if not self._latest:
            return
        at = Instance(step, before, subject.detail(working, step))
        if (rule := self._latest.get(subject.name(at.detail))) is None:
            return
        if record.rule is not None:
            rule["uses"], rule["audits"] = rule["uses"] + 1, rule["audits"] + bool(record.votes)
            rule["since"] = step if rule["since"] is None else min(step, rule["since"])
            if record.votes:
                _note_kinds(rule, subject.apply(rule, rule["code"], at).kinds)
        elif record.decided_by not in LEARNED and record.agreed and rule["status"] != "failed":
            self._compare(working, rule, (at, record.action))

    def _follow(self, working: WorkingState, step: int | None = None) -> None:
        """Copy the rules for each node, and forget what was learned from steps taken back."""
        step, facts = working.step if step is None else step, len(working.memory["facts"])
        if working is not self._working:
            self._rules = [rule.copy() for rule in working.memory.get("rules", ())]
            self._latest = {r["subject"]: r for r in self._rules if r["facts"] == facts}
            self._due = [
                r for r in self._latest.values() if r["status"] == "draft" or r["inherits"]
            ]
            if self._rules:
                working.memory["rules"] = self._rules
        elif step >= self._step:
            return
        self._working, self._step = working, step
        for rule in [*self._latest.values()]:
            if _take_back(rule, step, self._subject.trial) and rule["status"] == "failed":
                self._revive(working, rule)

    def _revive(self, working: WorkingState, failed: Rule) -> None:
        """Begin a failed rule again, since the decision that no code fitted has been taken back."""
        if self._subject.is_checked and len(self._rules) < MOST_REVIVED:
            heir = successor(failed, len(self._rules) + 1)
            heir["rivals"] = list(dict.fromkeys(r["code"] for r in self._rules[::-1] if r["code"]))
            heir["writes"], heir["inherits"] = 0, False
            self._add(working, heir)

    def _add(self, working: WorkingState, rule: Rule) -> None:
        self._rules.append(rule)
        self._due.append(rule)
        self._latest[rule["subject"]], working.memory["rules"] = rule, self._rules

    def _has_cases(self, rule: Rule) -> bool:
        return len(rule["cases"]) >= self._subject.needs or rule["inherits"]

    def _compare(self, working: WorkingState, rule: Rule, case: Decided) -> None:
        """Hold a rule against a decision of the models, and retire the rule if they differ."""
        run, subject, (at, action) = working.run, self._subject, case
        if not rule["code"]:
            return _keep_case(run, rule, case)
        subject.note_case(rule, case)
        answer = subject.apply(rule, rule["code"], at)
        if answer.action is None:
            return self._count(working, rule, 0)
        rule["rivals"] = [
            code
            for code in rule["rivals"]
            if (own := subject.apply(rule, code, at).action) is None
            or _is_same(run.domain, at.belief, own, action)
        ]
        is_right = _is_same(run.domain, at.belief, answer.action, action)
        _keep_case(run, rule, case, refutes=not is_right)
        if is_right:
            _note_kinds(rule, answer.kinds)
            return self._count(working, rule, 1)
        flaw = f"At step {at.step + 1:,} it gave `{answer.action}`, and the models `{action}`"
        self._add(working, successor(rule, len(self._rules) + 1))
        rule["cases"] = []
        return _end(working, rule, "retired", flaw[:600])

    def _count(self, working: WorkingState, rule: Rule, matched: int) -> None:
        """Add to the decisions that a rule has predicted, and adopt it once its trial is over."""
        rule["matched"] += matched
        if rule["status"] == "trial" and self._subject.has_passed_trial(rule):
            rule["status"] = "adopted"
            working.run.emit("rule", rule=rule["number"], status="adopted", subject=rule["subject"])

    def _draft(self, working: WorkingState, rule: Rule) -> None:
        """Find code that fits the decided cases: a rival of the last rule, or else new code."""
        run, subject, cases = working.run, self._subject, _cases_of(working.run, rule)
        drafts, tries = Drafts(rule["rivals"], rule["origin"], subject.needs // 2), subject.tries
        while True:
            rule["origin"] = drafts.origin
            if codes := [c for c in drafts.codes if _fits(run, subject, rule, c, cases)]:
                break
            if not tries or rule["writes"] >= MOST_WRITES:
                why = "No worker's code fitted the decided cases"
                return _end(
                    working, rule, "failed", why if drafts.codes else "Workers gave no code"
                )
            rule["rivals"], drafts = [], subject.write(working, rule, cases)
            rule["writes"], tries = rule["writes"] + 1, tries - 1
        suspects = subject.attack(working, {**rule, "code": codes[0]}, cases)
        rule["code"], rule["rivals"], rule["suspects"] = codes[0], codes[1:][:MOST_RIVALS], suspects
        rule["status"] = "trial"
        answers = [subject.apply(rule, codes[0], at) for at, _ in cases]
        _note_kinds(rule, [kind for answer in answers for kind in answer.kinds])
        unseen = answers[drafts.shown :]
        return self._count(working, rule, sum(answer.action is not None for answer in unseen))


def _answer(step: NextStep, run: Run, subject: Subject, rule: Rule) -> Decision | NextStep:
    """A rule's answer to a step, unless the models are to be asked as well."""
    if (
        step.first_decider in ("expert", "debate")
        or step.case.get("notes")
        or rule["status"] == "failed"
    ):
        return step
    if not rule["code"]:
        return replace(step, first_decider="vote")
    at = Instance(step.index, step.belief, step.detail)
    answer = subject.apply(rule, rule["code"], at)
    if answer.action is None:
        return step
    record = StepRecord(answer.action, "rule", rule=rule["number"])
    if not (margin := _margin(run, subject, rule, at, answer)):
        # The numbers of a row's outputs were worked out by the function, and are no assumptions.
        return Decision(record, given="" if subject.is_chained else answer.action)
    return _checked(step, run, record, margin) if subject.is_chained else step


def _margin(run: Run, subject: Subject, rule: Rule, at: Instance, answer: Answer) -> int:
    """By how many samples the models must agree with an answer, before it stands."""
    new = [kind for kind in answer.kinds if kind not in rule["kinds"]]
    if rule["status"] == "trial" or any(not kind.startswith(EDGE) for kind in new):
        return CHECKING_MARGIN
    for code in rule["rivals"] if rule["uses"] < RIVAL_USES else ():
        other = subject.apply(rule, code, at).action
        if other is not None and not _is_same(run.domain, at.belief, answer.action or "", other):
            return CHECKING_MARGIN
    seed = f"{seed_of(run.header)} {rule['number']}"
    return int(bool(new) or is_drawn(seed, at.step, audit_rate(rule["uses"])))


def _checked(step: NextStep, run: Run, record: StepRecord, margin: int) -> Decision | NextStep:
    """Hold a rule's answer against a few samples.

    The samples are the first of a vote, so if they differ the next decider reuses them.
    """
    alone = replace(
        step,
        case=step.own_case(),
        actions_per_call=1,
        buffered_actions=(),
        alone=None,
        first_decider="vote",
    )
    lead = min(margin, alone.case["margin"])
    evaluator = run.vote_evaluator({**alone.case, "margin": lead}, step.belief)
    count = vote(evaluator, run)
    if count.winner is None or not _is_same(run.domain, step.belief, count.winner, record.action):
        return alone
    if margin == 1:
        return Decision(replace(record, votes={record.action: count.votes[count.winner]}))
    voted = StepRecord(count.winner, "vote", count.votes, lead > 1 and not count.is_worded)
    return counted(alone, run, evaluator, count, voted)


def _end(working: WorkingState, rule: Rule, status: Any, flaw: str) -> None:
    rule["status"], rule["flaw"], rule["rivals"] = status, flaw, []
    working.run.emit("rule", rule=rule["number"], status=status, subject=rule["subject"])


def _outcome(domain: Domain[Any], belief: Any, action: str) -> str | None:
    try:
        return domain.key(action, domain.predict(belief, action))
    except (Illegal, RedFlag, MissingFact):
        return None


def _is_same(domain: Domain[Any], belief: Any, action: str, other: str) -> bool:
    """Whether two actions have the same outcome."""
    return action == other or _outcome(domain, belief, action) == _outcome(domain, belief, other)


def _keep_case(run: Run, rule: Rule, case: Decided, *, refutes: bool = False) -> None:
    """Store a decided case with a rule. One that `refutes` the rule comes first."""
    at, action = case
    key = run.journal.add([at.step, run.domain.dump(at.belief), at.detail, action])
    kept = [(at.step, key), *rule["cases"]] if refutes else [*rule["cases"], (at.step, key)]
    rule["cases"] = [*kept[:FIRST_CASES], *kept[FIRST_CASES:][-LAST_CASES:]]


def _cases_of(run: Run, rule: Rule) -> list[Decided]:
    stored = (run.journal.read(key) for _, key in rule["cases"])
    return [(Instance(step, run.domain.load(b), text), action) for step, b, text, action in stored]


def _take_back(rule: Rule, step: int, trial: int) -> bool:
    """Forget the decisions from a step on, and tell whether there were any."""
    standing = [case for case in rule["cases"] if case[0] < step]
    if lost := len(rule["cases"]) - len(standing):
        rule["cases"], rule["matched"] = standing, max(0, rule["matched"] - lost)
        if rule["status"] == "adopted" and rule["matched"] < trial:
            rule["status"] = "trial"
    return lost > 0


def _note_kinds(rule: Rule, kinds: Sequence[str]) -> None:
    rule["kinds"] = list(dict.fromkeys([*rule["kinds"], *kinds]))[:MOST_KINDS]


def _fits(run: Run, subject: Subject, rule: Rule, code: str, cases: Sequence[Decided]) -> bool:
    """Whether code is wrong on none of the cases, and passes up no more than half."""
    passed = 0
    for at, action in cases:
        if (own := subject.apply(rule, code, at).action) is None:
            passed += 1
        elif not _is_same(run.domain, at.belief, own, action):
            return False
    return 2 * passed <= len(cases)


def _first_void(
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
        if own is None or not _is_same(run.domain, at.belief, own, record.action):
            return step
    return None
