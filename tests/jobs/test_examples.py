"""The examples that need no engine code of their own."""

import re
import runpy
from pathlib import Path

import pytest
from scripted import Scripted, in_turn

from tachava import Settings, create_solver
from tachava.jobs.taskfile.build import domain_of, read_files

EXAMPLES = Path(__file__).parents[2] / "examples"
TUTOR = runpy.run_path(str(EXAMPLES / "tutor.py"))


def solved(name, model, **settings):
    file = read_files([str(EXAMPLES / f"{name}.yaml")])
    domain = domain_of(file, str(EXAMPLES))
    solver = create_solver(model, domain=domain, settings=Settings(seed=1, **settings))
    return solver.invoke({"task": file.task, "steps": file.steps})


def test_the_story_keeps_its_form():
    parts = ("Once Mara kept a light.", 'Mara found a bottle: "Come."', "Would she go?")

    def draft(call):
        number = int(re.search(r"only part (.)", call.last)[1])
        return {"text": parts[number - 1] if "was refused" in call.last else "It was dark."}

    assert solved("story", Scripted(draft=draft))["result"] == {"text": "\n\n".join(parts)}


def test_the_week_keeps_to_the_timetable_and_the_budget():
    rest = ["pottery on Wed evening", "market on Sat morning"]
    plans = (
        ["swim on Fri evening", "cinema on Mon evening", *rest],
        ["swim on Mon evening", "cinema on Wed evening", "pottery on Sat morning"],
        ["swim on Wed morning", "cinema on Mon evening", *rest],
    )
    model = Scripted(worker=lambda call: plans[min(call.number, 2)][-call.last.count(" costs ") :])
    output = solved("week", model)
    assert (output["status"], output["result"]["cost"]) == ("succeeded", 43)
    assert output["result"]["plan"]["Wed morning"] == "swim"
    told = "\n".join(call.last for call in model.calls)
    assert "Fri evening is not free" in told


def test_a_week_that_cannot_be_afforded_is_vetoed():
    week = domain_of(read_files([str(EXAMPLES / "week.yaml")]), str(EXAMPLES))
    before, action = {"swim": "Mon evening", "cinema": "Wed evening"}, "pottery on Sat morning"
    assert week.verify(before, action, week.predict(before, action)) == [
        "it goes 8 over the budget"
    ]


def test_the_crossword_backtracks_from_a_dead_end():
    def worker(call):
        if "1 down is" not in call.last:
            return "1 down: meat" if "dead end" in call.last else "1 down: tame"
        return "2 down: nest" if "1 across is" in call.last else "1 across: melon"

    output = solved("crossword", Scripted(worker=worker))
    assert output["result"] == {"1 down": "meat", "1 across": "melon", "2 down": "nest"}
    assert output["rollbacks"] == 1


@pytest.mark.parametrize(
    ("action", "why"),
    [
        ("1 down: meaty", "has 4 letters"),
        ("1 down: milk", "rearrange the letters of team"),
        ("1 down: tame", "crossing words need m..."),
    ],
)
def test_the_crossword_checks_lengths_anagrams_and_crossings(action, why):
    model = Scripted(worker=in_turn(["1 across: melon", action], ["1 down: meat", "2 down: nest"]))
    assert solved("crossword", model)["status"] == "succeeded"
    assert why in model.calls[1].last


def test_the_tutor_finds_the_first_wrong_step_and_keeps_the_answer_back(capsys):
    model = Scripted(
        worker=lambda call: re.search(r"\d[-+*/ \d]+= \d+", call.steps[0])[0],
        draft=in_turn({"text": "It is 68."}, {"text": "Sixty-eight."}, {"text": "Subtract again."}),
    )
    TUTOR["main"](str(EXAMPLES / "pupil.txt"), model)
    assert capsys.readouterr().out.splitlines() == [
        "Look at step 2: So the jacket costs 80 - 12 = 78 pounds.",
        "Subtract again.",
    ]


def test_the_tutor_passes_working_that_is_right():
    model = Scripted(worker=in_turn("none", "none", "10 / 3 = 3.33; 2 * -4 = -8"))
    assert TUTOR["first_mistake"](["Call it x.", "10 / 3 = 3.33, and 2 * -4 = -8"], model) is None
