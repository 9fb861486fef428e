"""The student in a run, on rows that are compared by their words."""

import ast
import json
import random
import re
from collections import Counter

import pytest
from langgraph.types import Command
from panels import THREAD, build, saved
from scripted import Parallel, Scripted

from tachava import Rows, Settings, create_solver
from tachava.jobs.rows.labels.quality import doubt
from tachava.jobs.rows.student import policy, vectors
from tachava.jobs.rows.student.learner import StudentDecider
from tachava.jobs.rows.student.policy import described
from tachava.jobs.rows.workflow import RowList
from tachava.sandbox.prelude import parse
from tachava.storage.journal import Journal
from tachava.storage.labels import Labels
from tachava.storage.records import StepRecord

WORDS = {
    "billing": ["invoice", "charge", "payment", "price", "receipt", "tax"],
    "tech": ["login", "crash", "password", "screen", "error", "update"],
    "returns": ["parcel", "broken", "exchange", "label", "courier", "box"],
}
FILLER = [first + second for first in "bcdfghjklm" for second in ("a", "e", "i", "o", "u")]
OLD = ("billing", "tech")
TEAMS = {"team": OLD}
LOOSE = {"max_disagreement": 0.1, "checks": "none", "margin": 2, "rows_per_call": 1}


def tickets(count, teams=OLD, seed=1):
    """Each text with its team."""
    rng, found = random.Random(seed), {}
    while len(found) < count:
        team = rng.choice(teams)
        found[" ".join([*rng.sample(WORDS[team], 4), *rng.sample(FILLER, 2)])] = team
    return found


def knowing(truth, kind=Scripted):
    def worker(call):
        found = {key: truth[text] for key, text in rows_in(call)}
        return {key: own if isinstance(own, dict) else {"team": own} for key, own in found.items()}

    return kind(worker=worker)


def rows_in(call):
    shown = re.findall(r"^(row_\d+): (?:row = )?(\{.*)$", call.last, re.MULTILINE)
    return [(key, ast.literal_eval(parse(row, "eval"))["text"]) for key, row in shown]


def asked(model):
    return Counter(text for call in model.asked("sample") for _, text in rows_in(call))


def solve(truth, settings=None, kind=Scripted, rows=None, **domain):
    model, rows = knowing(truth, kind), rows or [{"text": text} for text in truth]
    solver = build(model, rows, {**LOOSE, **(settings or {})}, **{"outputs": TEAMS, **domain})
    output = solver.invoke({"task": "Route it."}, THREAD)
    return output, student_of(solver), model


def student_of(solver):
    return solver.get_state(THREAD).values["memory"].get("student")


@pytest.fixture
def embedded(monkeypatch):
    texts, words = [], vectors._words
    monkeypatch.setattr(vectors, "_words", lambda text: texts.append(text) or words(text))
    return texts


@pytest.mark.parametrize("kind", [Scripted, Parallel])
def test_it_takes_rows_without_a_call_and_does_not_call_them_agreed(kind):
    truth = tickets(500)
    output, student, model = solve(truth, {"concurrency": 8}, kind)
    taken = output["decided_by"]["student"]
    assert taken == student["taken"] == output["assurance"]["unchecked"] > 150
    assert saved("team") == [*truth.values()] and len(asked(model)) == 500 - taken
    assert student["loss"] <= 0.1 and 0 < student["audits"] < taken / 3
    assert described(student).startswith(f"The student decided {taken} rows. Trained on")
    assert len(json.dumps(student)) < 600


def test_it_learns_several_outputs_at_once():
    truth = {t: {"team": own, "money": own == "billing"} for t, own in tickets(300).items()}
    output, _, _ = solve(truth, outputs={"team": OLD, "money": bool})
    assert output["decided_by"]["student"] > 50
    assert {*saved("team", "money")} == {("billing", "true"), ("tech", "false")}


@pytest.mark.parametrize(
    ("count", "settings", "domain"),
    [
        (200, {}, {}),
        (250, {"max_disagreement": 0}, {}),
        (250, {"strategy": "vote"}, {}),
        (250, {}, {"outputs": {"team": str}}),
    ],
)
def test_a_job_that_is_not_for_it_pays_nothing_for_it(count, settings, domain, embedded):
    output, student, _ = solve(tickets(count), settings, **domain)
    assert (output["decided_by"], student, embedded) == ({"vote": count}, None, [])


def with_amounts(count, share):
    """Whatever its words, a ticket over 10,000 is fraud. The student does not see numbers."""
    rng, found = random.Random(1), {}
    for text, team in tickets(count).items():
        amount = rng.randint(10_001, 20_000) if rng.random() < share else rng.randint(5, 10_000)
        found[f"{text} {amount}"] = "fraud" if amount > 10_000 else team
    return found


FRAUD = {"outputs": {"team": [*OLD, "fraud"]}}
QUICK = {"rows_per_call": 16}


def test_by_default_a_large_job_has_no_student(embedded):
    truth = with_amounts(700, 0.01)
    solver = build(knowing(truth), [{"text": text} for text in truth], **FRAUD)
    assert solver.invoke({"task": "Route it."}, THREAD)["decided_by"] == {"vote": 700}
    assert (saved("team"), embedded) == ([*truth.values()], [])


@pytest.mark.parametrize("share", [0, 0.01])
def test_it_takes_no_rows_while_a_value_is_too_rare_to_test(share, embedded):
    truth = with_amounts(500, share)
    output, student, _ = solve(truth, QUICK, **FRAUD)
    assert (output["decided_by"], saved("team"), embedded) == ({"vote": 500}, [*truth.values()], [])
    assert "too few rows have team = 'fraud'" in described(student)


def test_a_value_that_it_cannot_see_loses_no_more_than_the_limit(monkeypatch):
    monkeypatch.setattr(policy, "FOLDS", 2)
    truth = with_amounts(700, 0.06)
    _, student, _ = solve(truth, {**QUICK, "max_disagreement": 0.25}, **FRAUD)
    ended = zip(saved("team"), truth.values(), strict=True)
    fraud = [team for team, own in ended if own == "fraud"]
    assert student["trained"] and fraud.count("fraud") >= 0.75 * len(fraud) > 0


def test_it_gives_up_on_answers_that_the_text_does_not_tell(embedded, monkeypatch):
    monkeypatch.setattr(policy, "FEWEST_FOR_DESPAIR", 100)
    monkeypatch.setattr(policy, "FOLDS", 2)
    rng = random.Random(1)
    output, student, _ = solve({text: rng.choice(OLD) for text in tickets(800)})
    assert output["decided_by"] == {"vote": 800} and len(embedded) < 700
    assert "gave up: it differs from the models too often" in described(student)


@pytest.mark.parametrize("kind", [Scripted, Parallel])
def test_when_audits_differ_its_rows_are_decided_again_and_no_others(kind):
    swapped = {t: OLD[own == "billing"] for t, own in tickets(200, seed=2).items()}
    truth = tickets(400) | swapped
    _, student, model = solve(truth, {"concurrency": 8}, kind)
    assert saved("team") == [*truth.values()] and max(asked(model).values()) == 2
    assert student["steps_back"] == 1 and "audits from row" in student["why"]
    assert student["taken"] == saved("decided_by").count("student") > 0


def test_it_waits_for_a_value_that_comes_late_and_then_takes_its_rows_too():
    teams = (*OLD, "returns")
    truth = tickets(250) | tickets(350, teams, seed=2)
    _, student, _ = solve(truth, outputs={"team": teams})
    assert saved("team") == [*truth.values()] and student["since"] > 250
    assert ("returns", "student") in saved("team", "decided_by")


def test_its_answers_are_not_kept_for_a_later_run():
    truth = tickets(300)
    model, rows = knowing(truth), [{"text": text} for text in truth]
    model.model_name = "one"
    solver = build(model, rows, LOOSE, outputs=TEAMS)
    taken = solver.invoke({"task": "Route it."}, THREAD)["decided_by"]["student"]
    again = solver.invoke(
        {"task": "Route it."},
        {"configurable": {"thread_id": "2"}},
        context=Settings(max_disagreement=0),
    )
    assert again["decided_by"] == {"memory": 300 - taken, "vote": taken}


def test_a_stored_student_whose_checks_tell_no_values_must_pass_the_test_anew():
    truth = tickets(400)
    settings = {**LOOSE, "max_calls": 360}
    solver = build(knowing(truth), [{"text": text} for text in truth], settings, outputs=TEAMS)
    journal = Journal(solver.store, solver.invoke({"task": "Route it."}, THREAD)["run_id"])
    memory = solver.get_state(THREAD).values["memory"]
    notes = journal.read(memory["student"]["notes"])
    checks = [[row, odds, guess, False, audit] for row, odds, guess, _, audit in notes["checks"]]
    old = {**memory["student"], "notes": journal.add({**notes, "checks": checks}), "basis": "old"}
    solver.update_state(THREAD, {"memory": {**memory, "student": old}})
    solver.invoke(Command(resume=True), THREAD, context=Settings(max_calls=366))
    assert (old["status"], student_of(solver)["status"]) == ("adopted", "learning")


def test_a_labelled_row_keeps_its_label_and_measures_the_student():
    truth = tickets(400)
    rows = [{"text": text, "mine": None} for text in truth]
    for row in rows[-5:]:
        row["mine"] = OLD[truth[row["text"]] == "billing"]
    output, _, model = solve(truth, rows=rows, labels={"team": "mine"})
    assert saved("team", "decided_by")[-5:] == [(row["mine"], "user") for row in rows[-5:]]
    assert output["quality"]["team"]["wrong"] == 5
    assert any(row["text"] not in asked(model) for row in rows[-5:])


def test_it_learns_the_users_labels_and_not_the_models_answers():
    truth = tickets(240)
    mine = [OLD[own == "billing"] for own in truth.values()]
    rows = [{"text": t, "mine": mine[n] if n < 220 else None} for n, t in enumerate(truth)]
    solve(truth, rows=rows, labels={"team": "mine"})
    ended = zip(saved("team", "decided_by"), mine, strict=True)
    assert {team == own for (team, by), own in ended if by == "student"} == {True}


def resumed(solver, model, truth):
    """Another solver, which has nothing of the first but what that stored."""
    domain = Rows([{"text": text} for text in truth], outputs=TEAMS, save_as="out.csv")
    stored = {"checkpointer": solver.checkpointer, "store": solver.store}
    return create_solver(model, domain=domain, settings=Settings(seed=1, **LOOSE), **stored)


class Killed(BaseException):
    pass


def test_killed_and_resumed_it_is_kept_and_no_row_is_paid_for_twice(monkeypatch):
    monkeypatch.setattr("tachava.engine.runtime.working_state.SLICE", 0.0001)
    truth, prepare = tickets(320), StudentDecider.prepare

    def fatal(self, working):
        if working.step == 270:
            raise Killed
        return prepare(self, working)

    model = knowing(truth)
    solver = build(
        model, [{"text": text} for text in truth], LOOSE, outputs=TEAMS, on_unresolved="stop"
    )
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(StudentDecider, "prepare", fatal)
        solver.invoke({"task": "Route it."}, THREAD)
    before = student_of(solver)
    output, after = resumed(solver, model, truth).invoke(None, THREAD), student_of(solver)
    assert before["since"] == after["since"] is not None and max(asked(model).values()) == 2
    assert after["taken"] == output["decided_by"]["student"] > before["taken"]
    assert saved("decided_by")[270:280].count("student") > 5


def test_going_back_drops_what_it_learned_from_the_rows_taken_back(monkeypatch):
    prepare, met = StudentDecider.prepare, []

    class Relapse:
        decide = staticmethod(lambda steps, run: steps)
        observe = staticmethod(lambda *_: None)

        def prepare(self, working):
            return 130 if working.step == 260 and not met else None

    def watched(self, working):
        found = prepare(self, working)
        if working.rollbacks:
            met.append(working.memory["student"])
        return found

    learners = RowList.new_learners
    monkeypatch.setattr(RowList, "new_learners", lambda *own: [*learners(*own), Relapse()])
    monkeypatch.setattr(StudentDecider, "prepare", watched)
    output, student, _ = solve(tickets(300))
    assert met[0]["trained"] <= met[0]["seen"] <= 130 < student["trained"]
    assert student["taken"] == output["decided_by"]["student"]


@pytest.mark.parametrize("change", ["labels", "facts"])
def test_what_the_user_says_during_a_pause_undoes_its_evidence(change):
    truth, paid = tickets(900), 360
    model = knowing(truth)
    settings = {**LOOSE, "max_calls": paid}
    solver = build(model, [{"text": text} for text in truth], settings, outputs=TEAMS)
    output = solver.invoke({"task": "Route it."}, THREAD, output_keys=["run_id", "status"])
    before = student_of(solver)
    assert (output["status"], before["status"]) == ("paused", "adopted")
    if change == "labels":
        labels = Labels.load(journal := Journal(solver.store, output["run_id"]))
        labels.given = {
            row: {"team": OLD[[*truth.values()][row] == "billing"]} for row in range(60, 120)
        }
        labels.save(journal)
    else:
        memory = solver.get_state(THREAD).values["memory"]
        solver.update_state(THREAD, {"memory": {**memory, "facts": ["Refunds go to returns."]}})
    solver.invoke(Command(resume=True), THREAD, context=Settings(max_calls=paid + 6))
    after = student_of(solver)
    if change == "labels":
        assert after["checks"] < before["checks"] / 3  # the rows that it is still sure of
    else:
        assert after["status"] == "learning"


def test_a_review_picks_its_rows_after_every_other_doubt():
    split = StepRecord("a", "vote", {"a": 9, "b": 1}, agreed=True)
    assert doubt(StepRecord("a", "student"), "unchecked") > doubt(split, "agreed")
