"""A new decider answers for every kind of job, with no change to the engine."""

import pytest
from scripted import Scripted, choosing
from shop import POLICY, Shop

from tachava import Instructions, Rows, Settings, Tools
from tachava.engine.deciders.cascade import Decision
from tachava.engine.runtime.setup import GraphSetup, Job
from tachava.graphs.deliberation import deliberation_graph
from tachava.graphs.solver import solver_graph
from tachava.jobs.taskfile.questions import question_job
from tachava.models.role_models import RoleModels
from tachava.storage.records import StepRecord


class Table:
    """Answers with the action of the first entry whose text is in the situation."""

    def __init__(self, actions):
        self.actions = actions

    def decide(self, step, run):
        found = [action for text, action in self.actions.items() if text in step.case["situation"]]
        return Decision(StepRecord(found[0], "table", agreed=True)) if found else step


def solve(model, domain, table, given, **settings):
    job = Job(lambda _: domain, Settings(**{"advocates": 0, **settings}))
    return solver_graph(GraphSetup(RoleModels(model), job, deciders=[Table(table)])).invoke(given)


def test_it_answers_listed_steps_and_passes_the_others_up():
    model = Scripted()
    output = solve(model, Instructions(), {"Twice": "value *= 2"}, {"steps": ["Add 4", "Twice"]})
    assert output["result"] == {"value": 8}
    assert {call.steps[0] for call in model.calls} == {"Add 4"}


def test_it_answers_rows():
    rows = Rows([{"n": 2}, {"n": 5}], state={"total": 0})
    output = solve(Scripted(), rows, {"row": "total += row['n']"}, {"task": "Add them up"})
    assert (output["result"], output["usage"]["calls"]) == ({"total": 7}, 0)


def test_it_answers_rows_with_tools():
    tools = Tools([Shop().order], policy={"order": POLICY["order"]})
    rows = Rows([{"name": "Ann"}, {"name": "Bo"}], state={"total": 0}, tools=tools)
    table = {"Did:": "done(total=total + it['total'])", "row": "it = order(customer=row['name'])"}
    output = solve(Scripted(), rows, table, {"task": "Add up their orders"})
    assert (output["result"], output["usage"]["calls"]) == ({"total": 80}, 0)


@pytest.mark.parametrize(("answer", "is_asked"), [("NO", False), ("perhaps", True)])
def test_it_answers_questions_with_one_of_their_choices(answer, is_asked):
    model = Scripted(worker="no")
    setup = GraphSetup(
        RoleModels(model), question_job(Settings()), deciders=[Table({"91": answer})]
    )
    output = deliberation_graph(setup).invoke({"task": "Is 91 prime?", "choices": ["yes", "no"]})
    assert (output["answer"], bool(model.calls)) == ("no", is_asked)


@pytest.mark.parametrize("action", ["value = ", "value = 1 / 0", "value = -1"])
def test_an_answer_that_the_evaluator_refuses_is_passed_up(action):
    domain = Instructions(invariants=["value >= 0"])
    assert solve(Scripted(), domain, {"Add": action}, {"steps": ["Add 4"]})["result"] == {
        "value": 4
    }


@pytest.mark.parametrize(
    ("step", "strategy"), [("Add 4", "vote"), ({"do": "Add 4", "critical": True}, "tac")]
)
def test_it_decides_no_step_of_a_baseline_and_none_that_is_critical(step, strategy):
    table = {"Add": "value = 9"}
    output = solve(Scripted(), Instructions(), table, {"steps": [step]}, strategy=strategy)
    assert output["result"] == {"value": 4}


def test_it_never_decides_an_irreversible_call():
    shop, right = Shop(), "refund(order_id='A-17', amount=40)"
    model = Scripted(worker=right, ruling=choosing(right))
    table = {"Refund": "refund(order_id='A-17', amount=900)"}
    solve(model, Tools([shop.refund]), table, {"steps": ["Refund 40 on A-17"]})
    assert shop.log == ["refund A-17 40"]
