"""A slip in a model or in a limit is refused, and never turns a safeguard off in silence."""

import pytest
from public_data import ROOT
from scripted import Scripted

from tachava import InputError, PartlyObserved, Pomdp, Settings, Tools, create_solver
from tachava.files.textfile import Source

DOORS = ROOT / "examples" / "doors.pomdp"
RARE = """discount: 1 values: cost states: 2 actions: go observations: o start: 0.9992 0.0008
T: go identity O: go uniform R: go : 1 : * : * 100"""


@pytest.mark.parametrize(
    ("file", "risk", "cause"),
    [
        (DOORS, 'state == "tiger_left"', "Did you mean tiger-left"),
        (DOORS, 'action in ("listen", "Open-Left")', "no action is 'Open-Left'"),
        (DOORS, "reward < -1000", "can never happen"),
        (Source("r.pomdp", RARE), "state == 1", "in quotes"),
        (Source("r.pomdp", RARE), "reward >= 100", "A cost counts as a reward below 0"),
    ],
)
def test_a_risk_that_could_never_be_met_is_refused(file, risk, cause):
    with pytest.raises(InputError, match=cause):
        Pomdp(file, risks={risk: 0.05})


def test_a_risk_may_test_part_of_a_name():
    doors = Pomdp(DOORS, risks={'"open" in action': 0.05})
    assert doors.forecast(doors.start(), "open-left").risks == {'"open" in action': 1}


def test_a_small_risk_is_stated_in_full_and_particles_are_owned_up_to():
    def play(**options):
        domain = Pomdp(Source("r.pomdp", RARE), steps=2, risks={'state == "1"': 0.0001}, **options)
        settings = Settings(strategy="vote", seed=1)
        return create_solver(Scripted(worker="go"), domain=domain, settings=settings).invoke({})

    assert "a 0.08% risk" in play()["reason"]
    assert play(particles=10)["assumptions"] == [
        "Step 1: The belief has 10 particles, and may miss rarer states and risks"
    ]


def test_names_parted_by_commas_are_refused():
    with pytest.raises(InputError, match="by spaces alone"):
        Pomdp(Source("r.pomdp", RARE.replace("states: 2", "states: a, b")))


class Coin(PartlyObserved[int]):
    rules, task, choices, step_budget = "Look.", "Look.", ("look",), 1

    def prior(self, rng):
        return {0: 1, 1: 3}

    def observations(self, action, state):
        return {"heads" if state else "tails": 1.0}

    def perform(self, belief, action, predicted):
        return "heads"


def look(**changes):
    return create_solver(Scripted(worker="look"), domain=type("C", (Coin,), changes)()).invoke({})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"risks": {"tail": 0.1}}, "Did you mean tails"),
        ({"prior": lambda *_: {0: -0.5, 1: 1.5}}, "none less"),
        ({"observations": lambda *_: {"heads": 0.9, "tails": 0.9}}, "must sum to 1"),
        ({"transitions": lambda *_: {0: 0.5}}, "must sum to 1"),
        ({"transitions": lambda *_: {0: -1, 1: 2}}, "none may be below 0"),
    ],
)
def test_a_faulty_model_of_the_world_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        look(**changes)


def test_an_observation_that_no_state_allows_is_passed_over():
    output = look(perform=lambda *_: "Heads")
    assert "No state allows the observation 'Heads'" in output["assumptions"][0]
    assert output["result"]["belief"] == "1 75%, 0 25%"


def diagnose(probed, worker, outcome="result['ok'] == False"):
    done = []

    def probe():
        done.append("probe")
        return probed

    def fix(part):
        return lambda: done.append(part) or "ok"

    fix_app, fix_dns = fix("app"), fix("dns")
    fix_app.__name__, fix_dns.__name__ = "fix_app", "fix_dns"

    def up() -> bool:
        return "dns" in done

    beliefs = {
        "hypotheses": ["app", "dns"],
        "probes": {"probe": {outcome: {"app": 0.99, "dns": 0.01}}},
        "remedies": {"fix_app": "app", "fix_dns": "dns"},
    }
    policy = {name: {"effect": "read"} for name in ("probe", "up")}
    domain = Tools([probe, fix_app, fix_dns, up], policy=policy, goal="up()", beliefs=beliefs)
    return create_solver(Scripted(worker=worker), domain=domain).invoke({"task": "Mend it."}), done


def likeliest(call):
    cause = call.last.partition("Cause: ")[2][:3]
    return "probe()" if "Untried" in call.last else f"fix_{cause}()"


@pytest.mark.parametrize(
    ("probed", "outcome"), [({"ok": False}, "result['ok'] == False"), ([], "result == []")]
)
def test_a_declared_outcome_is_evidence_and_a_failed_remedy_rules_its_cause_out(probed, outcome):
    output, done = diagnose(probed, likeliest, outcome)
    assert (output["status"], done) == ("succeeded", ["probe", "app", "dns"])
    assert (output["result"]["belief"], output["assumptions"]) == ({"dns": 1}, [])


def test_a_probes_condition_reads_only_its_result_and_arguments():
    with pytest.raises(InputError, match="cannot read days"):
        diagnose(1, likeliest, "days < 0")
