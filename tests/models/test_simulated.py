import json
from collections import Counter
from itertools import islice

import pytest
from langchain_core.messages import HumanMessage
from tasks import solution

from tachava import InputError, Settings, create_deliberation, create_solver
from tachava.engine.roles.prompts import TEXT, array, record
from tachava.jobs.planning.hanoi import Hanoi
from tachava.models.schemes import build

WORKER = record(actions=array(TEXT, 1))
ADVOCATE = record(objections=array(record(candidate=TEXT)))
START = "A=[3,2,1] B=[] C=[]\nGoal: A=[] B=[] C=[3,2,1]"


def replies(rates, prompt, schema=WORKER, count=2000):
    model = build(f"sim:{rates}", Settings())
    calls = (model._generate([HumanMessage(prompt)], response_schema=schema) for _ in range(count))
    return [call.generations[0].text for call in calls]


def moves(rates, prompt, count=2000):
    return Counter(json.loads(text)["actions"][0] for text in replies(rates, prompt, count=count))


def test_errors_come_at_the_stated_rate_and_are_legal():
    counts = moves("error=0.2", START)
    assert counts.keys() == {"1 A C", "1 A B"}
    assert counts["1 A B"] / 2000 == pytest.approx(0.2, abs=0.03)


def test_at_a_trap_every_sample_is_wrong_together_until_that_answer_is_refused():
    assert moves("traps=1", START) == {"1 A B": 2000}
    assert moves("traps=1", f"{START}\nRefused: `2 A B`: no") == {"1 A B": 2000}
    told = moves("traps=1", f"{START}\nRefused: `1 A B`: no")
    assert told["1 A C"] / 2000 == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("escape", [0, 0.2, 1])
def test_a_refusal_leads_out_of_a_trap_at_the_stated_rate(escape):
    told = moves(f"traps=1,escape={escape}", f"{START}\nRefused: `1 A B`: no")
    assert told["1 A C"] / 2000 == pytest.approx(escape, abs=0.03 if 0 < escape < 1 else 0)


def test_the_stated_share_of_states_are_traps():
    game, model = Hanoi(12), build("sim:traps=0.05,seed=3", Settings())
    belief, trapped = game.start(), 0
    for move in islice(solution(12), 4000):
        prompt = [HumanMessage(f"{game.brief(belief)}\nGoal: {game.goal}")]
        trapped += move not in model._generate(prompt, response_schema=WORKER).generations[0].text
        belief = game.predict(belief, move)
    assert trapped / 4000 == pytest.approx(0.05, abs=0.012)


@pytest.mark.parametrize(("candidate", "share"), [("1 A B", 0.3), ("1 A C", 0.08)])
def test_an_advocate_objects_at_its_recall_or_its_false_alarm_rate(candidate, share):
    texts = replies("recall=0.3", f"{START}\nA: {candidate}", ADVOCATE)
    objected = sum(bool(json.loads(text)["objections"]) for text in texts)
    assert objected / 2000 == pytest.approx(share, abs=0.03)


def test_malformed_replies_are_thrown_away_by_the_same_red_flags():
    def run(rates):
        solver = create_solver(f"sim:{rates}", settings=Settings(strategy="vote", margin=2, seed=1))
        return solver.invoke({"steps": ["Add 1"] * 30})

    sound, flawed = run("malformed=0"), run("malformed=0.3")
    assert sound["result"] == flawed["result"] == {"value": 30}
    assert sound["usage"]["calls"] == 60 < flawed["usage"]["calls"]


def test_it_plans_and_solves_a_simple_task_in_words():
    task = "Start with 0, add 10, multiply by 2, then subtract 5"
    result = create_solver("sim:error=0.05", settings=Settings(seed=1)).invoke({"task": task})
    assert (result["result"], result["step_count"]) == ({"value": 15}, 4)


def test_a_question_outside_its_key_is_refused_and_not_guessed():
    with pytest.raises(InputError, match="knows only"):
        create_deliberation("sim:error=0").invoke({"task": "What is the capital of Peru?"})


@pytest.mark.parametrize("rates", ["error=2", "eror=0.1", "error=lots", "traps=nan", "recall"])
def test_a_bad_rate_is_named(rates):
    with pytest.raises(InputError, match=rates.partition("=")[0]):
        build(f"sim:{rates}", Settings())
