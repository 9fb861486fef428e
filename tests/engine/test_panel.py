"""Several models with one vote each, the expert, and a vote for each output."""

import pytest
from langgraph.types import Command
from panels import TEAMS, THREAD, answering, build, run, saved, tickets
from scripted import Parallel, Scripted, choosing, in_turn

from tachava import InputError, Settings, create_deliberation, create_solver, create_vote

VERDICT = ("team", "assurance", "decided_by")


def panel(*answers, kind=Scripted):
    return [answering(answer, kind) for answer in answers]


def test_a_panel_that_agrees_costs_one_call_of_each_and_none_of_the_expert():
    workers, expert = panel("tech", "tech", "tech"), answering("billing")
    output = run({"worker": workers, "expert": expert}, tickets(30), {"rows_per_call": 1})
    assert [len(model.calls) for model in (*workers, expert)] == [30, 30, 30, 0]
    assert (output["decided_by"], output["quality"]) == ({"vote": 30}, {})
    assert saved(*VERDICT)[0] == ("tech", "agreed", "vote")


@pytest.mark.parametrize("role", ["expert", "consolidator"])
def test_where_it_splits_the_expert_answers_as_a_worker_and_sees_no_other(role):
    workers, expert = panel("tech", "tech", "billing"), answering("billing")
    output = run({"worker": workers, role: expert}, tickets(1))
    assert saved(*VERDICT, "votes") == [("billing", "agreed", "expert", "2 of 4")]
    assert [call.contents for call in expert.calls] == [workers[0].calls[0].contents]
    assert output["usage"]["by_role"]["expert"]["calls"] == 1


def test_an_answer_that_is_the_experts_alone_is_unchecked():
    run({"worker": panel("tech", "billing"), "expert": answering("returns")}, tickets(1))
    assert saved(*VERDICT) == [("returns", "unchecked", "expert")]


@pytest.mark.parametrize("strategy", ["tac", "vote"])
def test_with_no_expert_the_plurality_is_unchecked_and_a_tie_is_unresolved(strategy):
    workers = panel("tech", lambda row: ("tech", "returns")[row["n"]], "billing")
    output = run(workers, tickets(2), {"strategy": strategy})
    assert saved(*VERDICT) == [("tech", "unchecked", "vote"), ("", "flagged", "")]
    assert output["usage"]["calls"] == 6 and "panel was tied" in saved("problem")[1]


def test_an_expert_that_gives_nothing_usable_leaves_the_plurality():
    run({"worker": panel("tech", "tech", "billing"), "expert": answering("sales")}, tickets(1))
    assert saved(*VERDICT) == [("tech", "unchecked", "vote")]


def test_a_member_is_told_of_a_value_that_is_not_allowed_and_then_abstains():
    workers = panel("tech", "tech", "sales")
    run(workers, tickets(1))
    assert saved("team", "votes") == [("tech", "2 of 2")]
    assert ["must be one of" in call.last for call in workers[2].calls] == [False, True]


def test_the_expert_audits_one_unanimous_row_in_forty_and_the_vote_stands():
    output = run({"worker": panel("tech", "tech"), "expert": answering("billing")}, tickets(130))
    assert output["expert_audit"] == {"rows": 3, "differed": 3}
    assert (set(saved("team")), output["assurance"]["unchecked"]) == ({"tech"}, 3)


def test_two_clients_of_one_model_are_no_panel():
    model = answering("tech")
    run(model.seats(2), tickets(1), {"margin": 3, "checks": "none"})
    assert saved("votes") == ["3 of 3"]


def test_the_expert_is_one_model():
    with pytest.raises(InputError, match="takes one model"):
        run({"worker": answering("tech"), "expert": panel("tech", "tech")}, tickets(1))


@pytest.mark.parametrize("kind", [Scripted, Parallel])
def test_a_spent_budget_has_no_member_asked_twice(kind):
    workers = panel("tech", "tech", lambda row: ("tech", "billing")[row["n"] % 2], kind=kind)
    models = {"worker": workers, "expert": answering("billing", kind)}
    solver = build(models, tickets(30), {"max_calls": 50, "rows_per_call": 1})
    assert solver.invoke({"task": "Route it."}, THREAD)["status"] == "paused"
    output = solver.invoke(Command(resume=True), THREAD, context=Settings(max_calls=999))
    assert (output["usage"]["calls"], output["decided_by"]) == (105, {"vote": 15, "expert": 15})


MIXED = {"order": str, **TEAMS, "summary": str}


def said(order, team, summary):
    return {"order": order, "team": team, "summary": f"The customer {summary}"}


def test_a_summary_does_not_weaken_one_models_vote_on_the_order_beside_it():
    def sample(call):
        return {"row_1": said("A-1042" if call.number else "A-1024", "tech", "x" * call.number)}

    model = Scripted(sample=sample)
    run(model, tickets(1), {"margin": 3}, outputs=MIXED)
    assert saved("order", "votes", "assurance") == [("A-1042", "4 of 5", "unchecked")]
    assert not model.asked("proposal")


def test_nor_does_it_send_a_panels_row_to_the_expert():
    expert = answering(said("B", "billing", "left"))
    workers = panel(*(said("A-1", "tech", word) for word in ("asks us", "wants it", "needs it")))
    run({"worker": workers, "expert": expert}, tickets(1), outputs=MIXED)
    assert (saved("order", "team"), expert.calls) == ([("A-1", "tech")], [])


def test_a_name_on_which_no_two_agree_goes_to_the_expert():
    workers = panel(*({"name": name, "team": "tech"} for name in ("Al Ray", "Bo Day", "Cy May")))
    expert = answering({"name": "Bob Ray", "team": "billing"})
    run({"worker": workers, "expert": expert}, tickets(1), outputs={"name": str, **TEAMS})
    assert saved("name", "team", "assurance") == [("Bob Ray", "tech", "unchecked")]


def test_the_winners_of_each_output_are_put_together_and_verified():
    answers = [("a", "x", "q"), ("a", "y", "p"), ("b", "x", "p")]
    outputs = {"i": ["a", "b"], "j": ["x", "y"], "k": ["p", "q"]}
    workers = panel(*(dict(zip(outputs, answer, strict=True)) for answer in answers))
    run(workers, tickets(1), outputs=outputs)
    assert saved(*outputs) == [("a", "x", "p")]
    run(workers, tickets(1), outputs=outputs, invariants=["i + j + k != 'axp'"])
    assert saved("assurance") == ["flagged"]


def test_the_expert_decides_only_the_outputs_that_are_split():
    outputs = {**TEAMS, "urgent": bool}
    workers = panel(*({"team": team, "urgent": True} for team in ("tech", "billing")))
    expert = answering({"team": "billing", "urgent": False})
    run({"worker": workers, "expert": expert}, tickets(1), outputs=outputs)
    assert saved("team", "urgent") == [("billing", "true")]


def test_a_running_state_has_a_vote_of_its_own():
    actions = [f"team = '{t}'; total += {n}" for t, n in (("tech", 9), ("billing", 5), ("tech", 5))]
    output = run([Scripted(worker=action) for action in actions], tickets(2), state={"total": 0})
    assert (output["result"], saved("team")) == ({"total": 10}, ["tech", "tech"])


def chain(models, steps=("Add 5",), **settings):
    solver = create_solver(models, settings=Settings(**{"checks": "none", "margin": 3, **settings}))
    return solver.invoke({"steps": list(steps)})


def test_on_a_chain_a_model_that_repeats_itself_is_not_asked_again():
    workers, expert = (
        [Scripted(worker="value = 6"), Scripted(worker="value = 6"), Scripted()],
        Scripted(),
    )
    output = chain({"worker": workers, "expert": expert})
    assert (output["result"], output["decided_by"]) == ({"value": 5}, {"expert": 1})
    assert [len(model.calls) for model in (*workers, expert)] == [1, 1, 2, 1]


def test_on_a_chain_a_slip_needs_no_expert():
    expert = Scripted()
    workers = [Scripted(), Scripted(), Scripted(worker=in_turn("value = 6", "value = 5"))]
    output = chain({"worker": workers, "expert": expert})
    assert (output["assurance"]["agreed"], expert.calls) == (1, [])


def test_on_a_chain_with_no_expert_the_plurality_is_unchecked():
    output = chain([Scripted(), Scripted(), Scripted(worker="value = 6")])
    assert (output["result"], output["assurance"]["unchecked"]) == ({"value": 5}, 1)
    assert output["usage"]["calls"] == 4


def test_one_models_split_vote_goes_to_the_expert_and_not_to_a_debate():
    worker = Scripted(worker=lambda call: f"value = {6 + call.number % 2}")
    output = chain({"worker": worker, "expert": Scripted()})
    assert (output["result"], worker.count("proposal")) == ({"value": 5}, 0)


def test_a_critical_step_is_debated_all_the_same():
    right = "value = value + 5"
    workers = [Scripted(ruling=choosing(right)), Scripted()]
    output = chain({"worker": workers, "expert": Scripted()}, [{"do": "Add 5", "critical": True}])
    assert output["decided_by"] == {"debate": 1}


@pytest.mark.parametrize("create", [create_deliberation, create_vote])
@pytest.mark.parametrize(
    ("answers", "expert", "answer", "decider"),
    [
        ("aaa", "b", "a", "vote"),
        ("aab", "b", "b", "expert"),
        ("aab", None, "a", "vote"),
        ("abc", None, None, None),
    ],
)
def test_a_question_takes_the_same_cascade(create, answers, expert, answer, decider):
    workers = [Scripted(worker=given) for given in answers]
    models = {"worker": workers} | ({"expert": Scripted(worker=expert)} if expert else {})
    output = create(models).invoke({"task": "Which?", "choices": list("abc")})
    assert (output["answer"], output["decided_by"]) == (answer, {decider: 1} if decider else {})
    assert [len(model.calls) for model in workers] == [1, 1, 1]


@pytest.mark.parametrize("create", [create_deliberation, create_vote])
def test_a_questions_spent_budget_fails_with_the_reason(create):
    graph = create([Scripted(worker="a"), Scripted(worker="a")], settings=Settings(max_calls=1))
    assert "budget" in graph.invoke({"task": "Which?"})["reason"]
