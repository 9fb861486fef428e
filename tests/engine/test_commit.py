"""Steps in a world that does not always do what its model predicts."""

from scripted import Scripted, choosing, objecting

from tachava import Domain, Illegal, create_solver


class Walk(Domain[int]):
    """The action is a distance. `slips` says how far short each move in turn falls."""

    rules = "Give the distance."

    def __init__(self, *slips):
        self.slips = iter(slips)
        self.performed = []

    def start(self):
        return 0

    def predict(self, belief, action):
        return belief + int(action)

    def perform(self, belief, action, predicted):
        self.performed.append(action)
        return predicted - next(self.slips, 0)

    def update(self, belief, action, observation):
        if observation < 0:
            raise Illegal("there is a wall at 0")
        return observation


def walk(model, domain, steps):
    return create_solver(model, domain=domain).invoke({"steps": steps})


def test_each_step_is_performed_once_however_many_samples_decide_it():
    model, domain = Scripted(), Walk()
    assert walk(model, domain, ["3", {"do": "4", "critical": True}])["result"] == 7
    assert domain.performed == ["3", "4"] and len(model.calls) > 6


def test_belief_follows_the_observation_and_a_surprise_has_the_next_step_debated():
    model = Scripted()
    assert walk(model, Walk(1), ["3", "4", "5"])["result"] == 11
    assert {call.steps[0] for call in model.asked("proposal")} == {"4"}


def test_rollback_restores_what_was_observed_and_not_what_was_predicted():
    model = Scripted(review=objecting("5", alternative="50"), ruling=choosing("50"))
    result = walk(model, Walk(1), ["3", "4", "5"])
    assert (result["result"], result["rollbacks"]) == (56, 1)


def test_impossible_observation_fails_the_run_and_names_the_step():
    result = walk(Scripted(), Walk(0, 99), ["3", "4"])
    assert (result["status"], result["result"]) == ("failed", 3)
    assert "step 2" in result["reason"] and "wall" in result["reason"]
