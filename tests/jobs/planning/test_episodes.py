import json
import random

import hidden
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from scripted import Scripted, choosing, objecting
from stand_ins import StandIn

from tachava import Domain, Illegal, InputError, Pomdp, Settings, create_solver
from tachava.files.textfile import Source
from tachava.jobs.planning.episode_workflow import LearnedModel
from tachava.storage.journal import Journal

THREAD = {"configurable": {"thread_id": "t"}}


def play(model, domain, **settings):
    """The output, and each step's record."""
    store = InMemoryStore()
    solver = create_solver(
        model,
        domain=domain,
        settings=Settings(**{"seed": 1, **settings}),
        checkpointer=InMemorySaver(),
        store=store,
    )
    output = solver.invoke({}, THREAD)
    head = solver.get_state(THREAD).values["head"]
    return output, list(Journal(store, output["run_id"]).steps(head))


def test_the_loop_plays_tiger_as_the_optimal_policy_does_where_voting_loses():
    seeds = range(1, 4)
    best, vote, tac = (hidden.tiger(arm, seeds, 12)["return"] for arm in ("optimal", "vote", "tac"))
    assert tac == pytest.approx(best, abs=2)
    assert vote < best - 20


def test_no_agent_and_no_checkpoint_holds_the_hidden_state():
    """Two worlds that differ only in their hidden state get the same prompts and states."""
    text = (
        "states: a b\nactions: wait\nobservations: dark\nT: * identity\nO: * uniform\n"
        "R: * : a : * : * 1"
    )
    prompts, rewards = set(), set()
    for seed in range(6):
        model = Scripted(worker="wait")
        output, steps = play(model, Pomdp(Source("m", text), steps=2), seed=seed)
        prompts.add(frozenset(call.text for call in model.calls))
        rewards.add(output["result"]["reward"])
        assert json.loads(steps[-1].after)["weights"] == [[0, 0.5], [1, 0.5]]
    assert (len(prompts), rewards) == (1, {0, 2})


def test_the_world_model_is_heard_although_every_role_wants_the_door():
    model = Scripted(
        worker="open-left",
        critique=objecting("listen", alternative="open-left"),
        ruling=choosing("open-left"),
    )
    _, steps = play(model, Pomdp(hidden.TIGER, steps=1))
    assert [step.action for step in steps] == ["listen"]
    dossier = model.asked("ruling")[0].last
    assert "hear-left 50%" in dossier and "expected reward -1" in dossier
    assert "information 0.39 bits" in dossier and "value with look-ahead" in dossier


def test_a_chance_constraint_holds_even_for_a_plain_vote():
    model = Scripted(worker=lambda call: "listen" if "Refused" in call.last else "open-left")
    domain = Pomdp(hidden.TIGER, steps=1, risks={"reward <= -100": 0.05})
    _, steps = play(model, domain, strategy="vote")
    assert [step.action for step in steps] == ["listen"]
    assert "50% risk of reward <= -100, and at most 5%" in model.calls[-1].last


SURE = (
    "states: a b\nactions: look pay\nobservations: a b\nstart: {}\nT: * identity\n"
    "O: * 0.99 0.01 0.01 0.99\n"
)


@pytest.mark.parametrize(("start", "tier"), [("0.5 0.5", "debate"), ("0.99 0.01", "vote")])
def test_a_diffuse_belief_takes_a_debate(start, tier):
    _, steps = play(
        Scripted(worker="look"), Pomdp(Source("m", SURE.format(start) + "R:*:*:*:* 1"), steps=1)
    )
    assert steps[0].decided_by == tier


def test_a_surprising_observation_takes_a_debate_next():
    class Rigged(Pomdp):
        def perform(self, belief, action, predicted):
            return "ab"[belief["step"] == 1], 0.0

    domain = Rigged(Source("m", SURE.format("1 0") + "R:*:*:*:* 1"), steps=4)
    _, steps = play(Scripted(worker="look"), domain)
    assert [step.decided_by for step in steps] == ["vote", "vote", "debate", "vote"]


def test_a_paused_episode_goes_on_in_the_same_world():
    def solver(**settings):
        return create_solver(
            StandIn(policy=hidden.trusting),
            domain=Pomdp(hidden.TIGER, steps=8),
            settings=Settings(seed=3, **settings),
            checkpointer=InMemorySaver(),
        )

    broken = solver(max_calls=40)
    assert broken.invoke({}, THREAD)["status"] == "paused"
    resumed = broken.invoke(Command(resume=True), THREAD, context=Settings(max_calls=9999))
    assert resumed["result"] == solver().invoke({}, THREAD)["result"]


def test_mastermind_is_won_by_workers_that_overlook_clues():
    assert hidden.mastermind("tac", range(1, 3))["won"] == 2


class Ledge(Domain[int]):
    """The domain believes that a dash is safe. In its world, one in two ends in a fall."""

    rules, task, step_budget, undoable = "Write dash or walk.", "Get along.", 40, False
    risks = {"fallen": 0.1}  # noqa: RUF012

    def __init__(self):
        self.rng = random.Random(1)

    def start(self):
        return 0

    def predict(self, belief, action):
        return 0

    def perform(self, belief, action, predicted):
        return int(action == "dash" and self.rng.random() < 0.5)

    def holds(self, check, belief):
        return belief == 1


def test_a_learned_model_enforces_a_risk_once_it_has_predicted_held_back_steps():
    model = Scripted(worker=lambda call: "walk" if "risk of fallen" in call.last else "dash")
    output, steps = play(model, Ledge(), strategy="vote")
    actions = [step.action for step in steps]
    assert output["status"] == "succeeded"
    assert actions[:12] == ["dash"] * 12
    assert actions[-5:] == ["walk"] * 5


def test_a_learned_model_is_dropped_when_the_world_changes_and_never_trusts_noise():
    model, noise, rng = LearnedModel(), LearnedModel(), random.Random(1)
    for _ in range(40):
        model.observe("s", "go", "here")
        noise.observe("s", "go", str(rng.randrange(8)))
    assert model.predictions("s") == {"go": (40, {"here": 1.0})}
    assert noise.predictions("s") == {}
    for _ in range(10):
        model.observe("s", "go", "there")
    assert model.predictions("s") == {}


def test_what_cannot_be_undone_is_never_rolled_back():
    class Denied(Ledge):
        def update(self, belief, action, observation):
            if observation:
                raise Illegal("nobody can fall")
            return 0

    output, _ = play(Scripted(worker="dash"), Denied())
    assert (output["status"], output["rollbacks"]) == ("failed", 0)
    assert "nobody can fall" in output["reason"]
    with pytest.raises(InputError, match="no list of steps"):
        create_solver(Scripted(), domain=Ledge()).invoke({"steps": ["Dash"]})
