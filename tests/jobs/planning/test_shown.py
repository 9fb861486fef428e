"""What the agents are shown of a world whose state is hidden."""

from scripted import Scripted

from tachava import PartlyObserved, Settings, create_solver

PADDING = "static " * 100


class Radio(PartlyObserved):
    rules, task, choices, step_budget, lookahead = "Listen.", "Listen in.", ("listen",), 12, 0

    def prior(self, rng):
        return {f"{'station ' * 12}{n}": 1 for n in range(20)}

    def observations(self, action, state):
        return {f"{PADDING}word {n}": 1 / 12 for n in range(12)}

    def perform(self, belief, action, predicted):
        return f"{PADDING}word {belief['step']}"


class Titled(Radio):
    def brief(self, belief):
        return f"The radio\n{super().brief(belief)}"


def listened(domain, **settings):
    model = Scripted(worker="listen")
    settings = Settings(seed=1, strategy="vote", margin=1, **settings)
    output = create_solver(model, domain=domain, settings=settings).invoke({"task": "Listen in."})
    return output, model.asked("sample")[-1].last


def test_every_observation_and_every_state_is_shown_whole():
    for domain in (Radio(), Titled()):
        output, last = listened(domain)
        assert all(f"saw {PADDING}word {n}\n" in last for n in range(11))
        assert all(f"{'station ' * 12}{n} 5%" in last for n in range(20))
        assert output["shortened"] == []
    assert "The radio\nDid listen" in last


def test_what_does_not_fit_is_marked_and_listed():
    output, last = listened(Radio(), profile={"max_input_tokens": 2000})
    assert "characters left out" in last and "word 0\n" in last and " more\n" in last
    assert {"step 1", "the less likely states of the belief"} <= {*output["shortened"]}


def test_a_long_observation_can_be_the_goal():
    domain = Radio()
    domain.goal = f"{PADDING}word 1"
    assert listened(domain)[0]["step_count"] == 2
