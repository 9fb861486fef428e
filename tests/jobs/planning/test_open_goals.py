"""Goals that are reached through waypoints: splitting, the light tier, and repair."""

import json
import re
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from tasks import solution

from tachava import Domain, Illegal, Settings, create_solver
from tachava.jobs.planning.hanoi import Hanoi
from tachava.models.simulated.answers import read_puzzle
from tachava.models.simulated.chat_model import ErrorRates, SimulatedModel
from tachava.storage.journal import Journal

CONFIG = {"configurable": {"thread_id": "goal"}}


class Tampered(SimulatedModel):
    """A flawless simulated model, except where `tamper(prompt, fields)` gives a reply."""

    tamper: Any
    prompts: list[str]

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.prompts.append(prompt := re.sub(r"^Task: .*\n", "", messages[-1].text))
        reply = self.tamper(prompt, options["response_schema"]["properties"])
        if reply is None:
            return super()._generate(messages, **options)
        return ChatResult(generations=[ChatGeneration(message=AIMessage(json.dumps(reply)))])


class Solved:
    def __init__(self, domain, tamper=lambda prompt, fields: None, **settings):
        self.model = Tampered(rates=ErrorRates(), key=read_puzzle, tamper=tamper, prompts=[])
        self.store = InMemoryStore()
        self.solver = create_solver(
            self.model,
            domain=domain,
            settings=Settings(**{"seed": 1, "advocates": 0, **settings}),
            checkpointer=InMemorySaver(),
            store=self.store,
        )
        self.result = self.solver.invoke({"task": None}, CONFIG)

    @property
    def steps(self):
        head = self.solver.get_state(CONFIG).values["head"]
        return list(Journal(self.store, self.result["run_id"]).steps(head))

    @property
    def actions(self):
        return [step.action for step in self.steps]


def test_steps_go_light_once_the_error_rate_is_known_and_some_are_still_audited():
    run = Solved(Hanoi(9))
    tiers = [step.decided_by for step in run.steps]
    assert tiers[0] == "vote"
    assert [index for index in range(100, 511) if tiers[index] == "vote"] == [199, 299, 399, 499]
    assert run.result["assurance"] == {"verified": 511, "agreed": 0, "unchecked": 0}


def test_light_steps_stay_unchecked_until_the_trusted_goal_is_reached():
    run = Solved(Hanoi(8), max_calls=200)
    assert run.result["status"] == "paused"
    assert run.result["assurance"]["verified"] == 0 < run.result["assurance"]["unchecked"]
    run.result = run.solver.invoke(Command(resume=True), CONFIG, context=Settings(max_calls=9999))
    assert run.actions == list(solution(8))


def test_a_step_that_fools_every_sample_is_narrowed_down_and_refused():
    def fooled(prompt, fields):
        here = prompt.startswith("A=[4,3] B=[] C=[2,1]") and "actions" in fields
        return {"actions": ["1 C B"]} if here and "Refused: `1 C B`" not in prompt else None

    run = Solved(Hanoi(4), fooled)
    assert run.actions == list(solution(4))
    assert run.result["rollbacks"] >= 2


def test_a_wrong_waypoint_that_can_be_reached_is_derived_afresh():
    wrong = ["A=[4] B=[] C=[3,2,1] in 7", "A=[] B=[] C=[4,3,2,1] in 8"]

    def misled(prompt, fields):
        at_root = "steps" in fields and "C=[4,3,2,1] in 15" in prompt
        return {"steps": wrong} if at_root and "Refused" not in prompt else None

    run = Solved(Hanoi(4), misled)
    assert any(prompt.startswith("A=[4] B=[] C=[3,2,1]") for prompt in run.model.prompts)
    assert run.actions == list(solution(4))


def test_a_plan_that_overspends_its_budget_is_vetoed_and_told_why():
    def lavish(prompt, fields):
        plan = ["A=[4] B=[3,2,1] C=[] in 9", "A=[] B=[] C=[4,3,2,1] in 9"]
        first = "steps" in fields and "in 15" in prompt and "Refused" not in prompt
        return {"steps": plan} if first else None

    run = Solved(Hanoi(4), lavish)
    assert any("take 18 steps, and the goal has only 15" in p for p in run.model.prompts)
    assert (run.result["status"], run.result["rollbacks"]) == ("succeeded", 0)


def test_a_goal_that_nobody_can_split_is_run_whole():
    run = Solved(Hanoi(4), lambda prompt, fields: {"steps": ["?"]} if "steps" in fields else None)
    assert run.actions == list(solution(4))


def test_an_impossible_goal_fails_after_bounded_repair():
    game = Hanoi(5)
    game.step_budget -= 1
    run = Solved(game, max_repairs=1000)
    assert run.result["status"] == "failed"
    assert "repair gave up" in run.result["reason"]
    assert run.result["usage"]["calls"] < 3000


def test_the_run_pauses_when_its_repairs_are_used_up():
    game = Hanoi(5)
    game.step_budget -= 1
    result = Solved(game, max_repairs=2).result
    assert result["status"] == "paused"
    assert "its 2 repairs" in result["reason"]


def test_only_the_legal_prefix_of_several_actions_is_kept():
    def trailing(prompt, fields):
        first = prompt.startswith("A=[3,2,1]") and "actions" in fields
        return {"actions": ["1 A C", "3 A B"]} if first else None

    run = Solved(Hanoi(3), trailing, actions_per_call=4)
    assert run.actions == list(solution(3))
    assert run.result["rollbacks"] == 0


def test_the_actions_asked_for_grow_to_the_setting_and_no_further():
    prompts = Solved(Hanoi(8), actions_per_call=8).model.prompts
    asked = [int(p.split()[-2]) for p in prompts if p.endswith(" actions.")]
    assert (asked[0], max(asked)) == (2, 8)


def test_prompts_do_not_grow_with_the_run():
    lengths = [len(prompt) for prompt in Solved(Hanoi(9)).model.prompts]
    assert max(lengths[-100:]) <= max(lengths[:100]) + 5


class Corridor(Domain[int]):
    """A domain with a goal and no planner. The floor slips once, at 1."""

    rules = "Go left or right."
    task, goal, step_budget = "Reach the door.", "4", 20

    def __init__(self, slips=False):
        self.slips = slips

    def start(self):
        return 0

    def predict(self, belief, action):
        if action not in ("left", "right"):
            raise Illegal("go left or right")
        return belief + (1 if action == "right" else -1)

    def perform(self, belief, action, predicted):
        return predicted + 1 if self.slips and belief == 0 else predicted

    def holds(self, check, belief):
        return belief == int(check)


def test_walking_in_a_circle_is_noticed_and_retried_with_a_note():
    def dithers(prompt, fields):
        back = prompt.startswith("2\n") and "earlier attempt" not in prompt
        return {"actions": ["left" if back else "right"]}

    run = Solved(Corridor(), dithers)
    assert run.actions == ["right"] * 4
    assert any("a state came again at step 3" in prompt for prompt in run.model.prompts)


def test_the_belief_follows_the_observation_and_a_surprise_brings_a_debate():
    run = Solved(Corridor(slips=True), lambda prompt, fields: {"actions": ["right"]})
    assert run.result["result"] == 4
    assert [step.decided_by for step in run.steps] == ["vote", "debate", "vote"]
