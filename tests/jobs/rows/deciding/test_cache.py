"""What is remembered of a row, and when it is forgotten."""

from itertools import count
from pathlib import Path

import pytest
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from panels import TEAMS, THREAD, answering, saved, tickets
from scripted import Parallel, Scripted, choosing, objecting

from tachava import Rows, Settings, create_solver
from tachava.engine.deciders.cascade import Decision
from tachava.jobs.rows.checked import decided
from tachava.jobs.rows.deciding.cache import DecisionCache, key_of
from tachava.jobs.rows.workflow import RowList
from tachava.storage.journal import Journal
from tachava.storage.labels import Labels
from tachava.storage.records import StepRecord

KINDS = pytest.mark.parametrize("kind", [Scripted, Parallel])


class Runs:
    """Runs that share a store."""

    def __init__(self):
        self.store = InMemoryStore()

    def __call__(self, model, rows, settings=None, name="one", **job):
        given = {"outputs": TEAMS, "save_as": "out.csv", "on_unresolved": "flag", **job}
        if isinstance(model, Scripted):
            model.model_name = name
            model.calls.clear()
        solver = create_solver(
            model,
            domain=Rows(rows, **given),
            settings=Settings(**{"seed": 1, **(settings or {})}),
            checkpointer=InMemorySaver(),
            store=self.store,
        )
        output = solver.invoke({"task": "Route it."}, THREAD)
        head = solver.get_state(THREAD).values["head"]
        self.records = list(decided(Journal(self.store, output["run_id"]), head))
        return output


@pytest.fixture
def run():
    return Runs()


def asked(model):
    return {row["n"] for call in model.asked("sample") for row in call.rows}


@KINDS
def test_identical_rows_share_a_decision_and_say_where_it_is_from(run, kind):
    model = answering("tech", kind)
    first = run(model, tickets(2) * 3, {"margin": 3})
    assert (first["decided_by"], model.count("sample")) == ({"memory": 4, "vote": 2}, 6)
    assert [len(call.reviewed) for call in model.asked("review")] == [2] * 3
    assert [record.origin for record in run.records] == [None, None, *["row 1", "row 2"] * 2]
    run(model, tickets(3)[::-1], {"margin": 3})
    assert (asked(model), run.records[1].origin) == ({2}, f"row 2 of run {first['run_id']}")


def test_without_reuse_a_run_still_shares_within_itself_and_later_runs_take_its_word(run):
    run(answering("tech"), tickets(1))
    assert run(answering("billing"), tickets(1) * 2, {"reuse": False})["decided_by"]["memory"] == 1
    run(answering("returns"), tickets(1))
    assert saved("team") == ["billing"]


@pytest.mark.parametrize("strategy", ["vote", "single", "debate"])
def test_the_other_strategies_remember_nothing(run, strategy):
    for _ in range(2):
        output = run(answering("tech"), tickets(1) * 2, {"strategy": strategy})
        assert "memory" not in output["decided_by"]


def test_a_model_with_no_name_is_not_taken_for_another(run):
    run(answering("tech"), tickets(1), name=None)
    run(answering("billing"), tickets(1), name=None)
    assert saved("team") == ["billing"]


def test_a_changed_table_or_state_is_decided_anew(run):
    model, job = (
        Scripted(worker="x = t[0]['a'] * rate"),
        {"outputs": {"x": int}, "independent": True},
    )
    for cell, rate, is_reused in [(1, 2, False), (1, 2, True), (5, 2, False), (5, 3, False)]:
        run(model, tickets(1), data={"t": [{"a": cell}]}, state={"rate": rate}, **job)
        assert (saved("x"), not model.calls) == ([str(cell * rate)], is_reused)


def test_rows_with_a_running_state_are_each_decided(run):
    output = run(Scripted(worker="team = 'tech'; seen += 1"), tickets(1) * 3, state={"seen": 0})
    assert (output["result"], output["decided_by"]) == ({"seen": 3}, {"vote": 3})


@KINDS
def test_a_remembered_answer_must_keep_the_invariants_of_its_new_row(run, kind):
    rows = [{"text": "a", "n": 0, "barred": team} for team in ("returns", "tech", "billing")]
    job = {"use": ["text", "n"], "invariants": ["team != row['barred']"]}
    run(answering("tech", kind), rows, **job)
    assert saved("assurance", "decided_by") == [
        ("agreed", "vote"),
        ("flagged", ""),
        ("agreed", "memory"),
    ]
    run(answering("tech", kind), rows[1:], {"reuse": False}, **job)
    assert saved("assurance", "decided_by") == [("flagged", ""), ("agreed", "vote")]


@KINDS
def test_an_unresolved_row_flags_its_twins_for_nothing_and_is_tried_again_later(run, kind):
    models = [answering("tech", kind), answering("billing", kind)]
    for name, model in zip("ab", models, strict=True):
        model.model_name = name
    for calls in (2, 2):
        output = run(models, tickets(1) * 3)
        assert (output["flagged"], output["usage"]["calls"]) == (3, calls)
        assert all("tied" in problem for problem in saved("problem"))


def test_a_doubted_decision_is_as_doubted_when_it_is_reused(run):
    turns, settings = count(), {"margin": 4}
    model = answering(lambda row: ("tech", "billing")[next(turns) % 2])
    model.handlers["critique"] = objecting("team", "Neither.", alternative="team = 'returns'")
    model.handlers["ruling"] = choosing("team = 'returns'")
    first = run(model, tickets(1) * 2, settings)
    doubts = run.records[0].assumptions
    assert doubts == run.records[1].assumptions != []
    assert run(model, tickets(1), settings)["assumptions"] == first["assumptions"][:1]
    assert (run.records[0].assumptions, model.calls) == (doubts, [])


@KINDS
def test_a_review_that_overturns_a_row_changes_its_copies_here_and_in_later_runs(run, kind):
    right = "team = 'billing'"
    doubt = objecting("'n': 1} => team = 'tech'", alternative=right)
    model = answering("tech", kind, review=doubt, ruling=choosing(right))
    rows = [*tickets(3), *tickets(30), *tickets(3)]
    for _ in range(2):
        run(model, rows)
        assert saved("team") == ["billing" if row["n"] == 1 else "tech" for row in rows]
    assert not model.calls


def test_a_row_is_not_shared_with_other_runs_before_its_review(run):
    model = answering("tech")
    assert run(model, tickets(3), {"margin": 3, "max_calls": 9})["step_count"] == 3
    assert run(model, tickets(3), {"margin": 3})["decided_by"] == {"vote": 3}


def test_what_a_run_decided_goes_with_its_journal(run):
    first = run(answering({"note": "private words"}), tickets(1), outputs={"note": str})
    for item in run.store.search(("tachava", "journal", first["run_id"]), limit=999):
        run.store.delete(item.namespace, item.key)
    left = str([item.value for item in run.store.search(("tachava",), limit=999)])
    assert first["run_id"] in left and "private" not in left and "Ticket" not in left
    run(answering({"note": "other"}), tickets(1), outputs={"note": str})
    assert saved("note") == ["other"]


class Hasty:
    """A learner that takes the odd rows from the 10th on, and owns up at the 50th."""

    def __init__(self):
        self.is_retired = False

    def prepare(self, working):
        if working.step == 50 and not self.is_retired:
            self.is_retired = True
            return 10
        return None

    def decide(self, step, run):
        is_taken = step.index % 2 and step.index >= 10 and not self.is_retired
        return Decision(StepRecord("team = 'returns'", "rule")) if is_taken else step

    def observe(self, working, before, record):
        assert record.outputs


@KINDS
def test_a_learners_rows_are_taken_back_and_the_models_rows_are_not_paid_again(
    run, kind, monkeypatch
):
    monkeypatch.setattr(RowList, "new_learners", lambda self: [Hasty()])
    model = answering("tech", kind)
    output = run(model, tickets(60), {"margin": 3, "rows_per_call": 1, "advocates": 1})
    assert (saved("team"), output["decided_by"]) == (["tech"] * 60, {"vote": 60})
    assert model.count("sample") == 180
    reviewed = [number for call in model.asked("review") for number in call.reviewed]
    assert {*reviewed} == {str(n) for n in range(1, 61)} and reviewed.count("11") == 1


def test_a_learners_answer_is_not_reviewed(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(RowList, "new_learners", lambda self: [Hasty()])
        model = answering("tech")
        assert run(model, tickets(14))["decided_by"] == {"vote": 12, "rule": 2}
        assert not any(
            "returns'" in line for c in model.asked("review") for line in c.reviewed.values()
        )


def test_a_fresh_run_does_not_displace_the_users_correction():
    store = InMemoryStore()

    def shelf(run):
        return DecisionCache(Journal(store, run), run)

    entry = {"row": 0, "votes": {}, "agreed": True, "assumptions": []}
    shelf("first").put({"a": {**entry, "action": "mine", "by_user": True}})
    shelf("fresh").put({key: {**entry, "action": "theirs"} for key in "ab"})
    found = shelf("next").get("ab", everywhere=True)
    assert [found[key]["action"] for key in "ab"] == ["mine", "theirs"]
    shelf("fresh").put({"a": {**entry, "action": "mine again", "by_user": True}})
    assert shelf("next").get("a", everywhere=True)["a"]["action"] == "mine again"


@KINDS
def test_a_shortcuts_answer_is_not_kept_for_a_later_run_or_an_identical_row(run, kind, monkeypatch):
    model = answering("tech", kind)
    with monkeypatch.context() as patch:
        patch.setattr(RowList, "new_learners", lambda self: [Hasty()])
        run(model, [*tickets(14), tickets(14)[11]], {"max_disagreement": 0.1})
        assert [r.decided_by for r in run.records[11:]] == ["rule", "vote", "rule", "vote"]
    assert run(model, tickets(14))["decided_by"] == {"memory": 13, "vote": 1}
    assert (saved("team"), asked(model)) == (["tech"] * 14, {13})


ENTRY = {"row": 0, "action": "team = 'tech'", "votes": {}, "agreed": True, "assumptions": []}
WHOLE, PART = {0: {"team": "tech", "urgent": True}}, {0: {"team": "tech"}}


@pytest.mark.parametrize(
    ("entry", "labels", "is_used"),
    [
        ({}, {}, True),
        ({"learned": "rule"}, {}, False),
        ({"learned": "student"}, {}, False),
        ({"by_user": True}, {"given": PART}, True),
        ({"by_user": True, "learned": "rule"}, {"given": WHOLE}, True),
        ({"by_user": True, "learned": "rule"}, {"given": PART}, False),
        ({"by_user": True}, {"given": PART, "precedents": {0: {"urgent": [False, True]}}}, False),
    ],
)
def test_of_stored_entries_only_those_of_the_models_and_the_user_are_used(entry, labels, is_used):
    journal = Journal(InMemoryStore(), "old")
    Labels(["team", "urgent"], **labels).save(journal)
    DecisionCache(journal, "old").put({"a": {**ENTRY, **entry}})
    for name in ("old", "new"):
        assert bool(DecisionCache(journal.of(name), name).get("a", everywhere=True)) == is_used


def test_a_precedents_answer_is_not_kept(run):
    rows = [{"text": "a", "n": 0, "mine": mine} for mine in ("billing", None)]
    for _ in range(2):
        run(answering("tech"), rows, labels={"team": "mine"})
        assert saved("team", "assurance", "decided_by")[1] == ("billing", "unchecked", "precedent")


def test_an_unchecked_answer_comes_back_unchecked(run):
    model = answering("tech")
    for decided_by in ({"vote": 1, "memory": 1}, {"memory": 2}):
        output = run(model, tickets(1) * 2, {"margin": 1})
        assert (output["decided_by"], output["assurance"]["unchecked"]) == (decided_by, 2)


@pytest.mark.parametrize(
    ("settings", "is_reused"),
    [
        ({"max_disagreement": 0.1}, True),
        ({"max_reply_tokens": 5000}, True),
        ({"actions_per_call": 4, "keep_samples": True, "max_calls": 50}, True),
        ({"margin": 5}, False),
        ({"thinking_level": "high"}, False),
        ({"profile": {"max_input_tokens": 2000}}, True),
    ],
)
def test_only_a_setting_that_bears_on_answers_has_rows_decided_anew(run, settings, is_reused):
    run(answering("tech"), tickets(1))
    assert ("memory" in run(answering("tech"), tickets(1), settings)["decided_by"]) == is_reused


def test_a_decision_on_a_shortened_state_is_not_used_with_a_larger_window(run):
    model, job = (
        Scripted(worker="team = 'tech'"),
        {"state": {"a": "x " * 4000}, "independent": True},
    )
    assert run(model, tickets(1), {"profile": {"max_input_tokens": 2000}}, **job)["shortened"]
    assert run(model, tickets(1), **job)["decided_by"] == {"vote": 1}


def priced(*cells):
    Path("in.csv").write_text("\n".join(["item,price", *(f"Pen,{c}" for c in cells)]), "utf-8")
    return "in.csv"


def test_cells_that_are_written_differently_do_not_share_a_decision(run):
    model = answering(lambda row: "billing" if "$" in row["price"] else "tech")
    for cell, team, by in [
        ("$", "billing", "vote"),
        ("€", "tech", "vote"),
        ("$", "billing", "memory"),
    ]:
        run(model, priced(f"{cell}12.00"))
        assert saved("team", "decided_by") == [(team, by)]


@pytest.mark.parametrize(
    ("by_user", "cell", "team"),
    [(True, "$12.00", "returns"), (True, "€12.00", "tech"), (False, "$12.00", "tech")],
)
def test_under_parsed_cells_only_a_correction_of_the_same_cells_is_used(run, by_user, cell, team):
    name = run(answering("tech"), priced("$12.00"))["run_id"]
    shelf = DecisionCache(Journal(run.store, name), name)
    shelf.cut(0)
    key = key_of(shelf.jobs[-1], "row = {'item': 'Pen', 'price': 12}")
    shelf.put({key: {**ENTRY, "action": "team = 'returns'", "by_user": by_user}})
    run(answering("tech"), priced(cell))
    assert saved("team") == [team]


def test_another_attachment_has_rows_decided_anew():
    model, store = answering("tech"), InMemoryStore()
    model.model_name, model.handlers["worker"] = "one", {"row_1": {"team": "tech"}}

    def decided_by(image):
        blocks = [
            {"type": "text", "text": "Route it."},
            {"type": "image", "base64": image, "mime_type": "image/png"},
        ]
        solver = create_solver(model, domain=Rows(tickets(1), outputs=TEAMS), store=store)
        return [*solver.invoke({"messages": [HumanMessage(blocks)]})["decided_by"]]

    assert [*map(decided_by, ["AAAA", "BBBB", "AAAA"])] == [["vote"], ["vote"], ["memory"]]
