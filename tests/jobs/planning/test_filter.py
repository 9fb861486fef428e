import math
import random
import re
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.store.memory import InMemoryStore
from public_data import DATA, ROOT, needs_data

from tachava import InputError, PartlyObserved, Pomdp
from tachava.engine.domain.base import RunContext
from tachava.jobs.planning.bayes import resampled, values_of
from tachava.state import beliefs
from tachava.storage.journal import Journal

TIGER = ROOT / "examples" / "doors.pomdp"
FILES = [path for path in sorted(DATA.glob("pomdp*/*.[pP]*[pP]")) if "paint" not in path.name]


def opened(domain, seed="1"):
    return domain._open(
        RunContext("r", Journal(InMemoryStore(), "r"), threading.Event(), None, seed)
    )


def dense(path):
    """A second reader, which shares nothing with the first: whole entries into numpy arrays."""
    text = re.sub(r"#.*", "", path.read_text())
    parts = re.split(
        r"^(discount|values|states|actions|observations|start|T|O|R):", text, flags=re.M
    )
    entries = list(zip(parts[1::2], parts[2::2], strict=True))
    names = {key: body.split() for key, body in entries}
    states, actions, seen = (
        [str(i) for i in range(int(words[0]))] if words[0].isdigit() else words
        for words in (names["states"], names["actions"], names["observations"])
    )
    count = len(states)
    tables = {"T": np.zeros((len(actions), count, count))}
    tables["O"] = np.zeros((len(actions), count, len(seen)))
    for key, body in entries:
        if key in tables:
            *before, last = body.split(":", 2)
            first, *numbers = last.replace(":", " ").split()
            axes = (actions, states, states if key == "T" else seen)
            at = tuple(
                slice(None) if word == "*" else int(word) if word.isdigit() else axis.index(word)
                for word, axis in zip([*map(str.strip, before), first], axes, strict=False)
            )
            block = np.eye(count) if numbers == ["identity"] else np.array(numbers, float)
            tables[key][at] = block.reshape(tables[key].shape[len(at) :])
    start = np.array(names.get("start", [1] * count), float)
    t, o = (table / table.sum(axis=2, keepdims=True) for table in tables.values())
    return actions, seen, start / start.sum(), t, o


def walk(path, seed, steps=25, **options):
    """Our belief and the matrices' own, after each step of a random episode."""
    actions, seen, exact, t, o = dense(path)
    domain, rng = opened(Pomdp(path, **options), str(seed)), random.Random(seed)
    belief = domain.start()
    for _ in range(steps):
        action = rng.choice(actions)
        observed = domain.perform(belief, action, belief)
        belief = domain.load(domain.dump(domain.update(belief, action, observed)))
        exact = (
            exact @ t[actions.index(action)] * o[actions.index(action)][:, seen.index(observed[0])]
        )
        exact /= exact.sum()
        ours = domain.chances(belief)
        yield np.array([ours.get(state, 0.0) for state in range(len(exact))]), exact


@needs_data
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_beliefs_equal_an_independent_computation(path):
    assert len(FILES) >= 7
    assert max(abs(ours - exact).max() for s in range(5) for ours, exact in walk(path, s)) < 1e-12


@needs_data
@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_the_particle_filter_converges_to_the_exact_belief(path):
    def error(particles):
        pairs = [pair for seed in range(5) for pair in walk(path, seed, particles=particles)]
        return np.mean([abs(ours - exact).sum() / 2 for ours, exact in pairs])

    few, many = error(7), error(7001)
    assert many < 0.003
    assert many < few / 10


@needs_data
def test_a_published_file_whose_rows_sum_to_two_is_refused():
    with pytest.raises(InputError, match=r"paint.POMDP:\d+: .* state TERM.* sum to 2,"):
        Pomdp(DATA / "pomdp" / "paint.POMDP")


@given(
    st.lists(
        st.tuples(st.sampled_from(["listen", "open-left"]), st.sampled_from("lr?")), max_size=40
    ),
    st.sampled_from([None, 1, 50]),
)
def test_a_belief_stays_normalised_whatever_is_observed(history, particles):
    domain = opened(Pomdp(TIGER, particles=particles))
    belief = domain.start()
    for action, seen in history:
        name = {"l": "hear-left", "r": "hear-right", "?": "never"}[seen]
        belief = domain.update(belief, action, (name, 0.0))
        assert math.fsum(domain.chances(belief).values()) == pytest.approx(1)
        assert any("passed over" in note for note in belief["notes"]) == (seen == "?")


def test_a_chance_that_underflows_is_no_division_by_zero():
    domain = opened(Pomdp(TIGER))
    belief = domain.start()
    for _ in range(600):
        belief = domain.update(belief, "listen", ("hear-left", 0.0))
    assert domain.chances(belief) == {0: 1.0}
    assert domain.update(belief, "listen", ("hear-right", 0.0))["entropy"] == 0


@given(st.lists(st.floats(1e-300, 1e3), min_size=1, max_size=30), st.integers(1, 500), st.randoms())
def test_resampling_gives_each_state_its_share_to_within_one_particle(weights, particles, rng):
    belief = beliefs.normalised(dict(enumerate(weights)))
    drawn = resampled(belief, particles, rng)
    assert math.fsum(drawn.values()) == pytest.approx(1)
    assert all(abs(drawn.get(s, 0) - p) <= 1.001 / max(1, particles - 1) for s, p in belief.items())


class Dial(PartlyObserved):
    """A number below a billion, of which each question tells one thing."""

    rules = ""

    def prior(self, rng):
        return {rng.randrange(10**9): 1 for _ in range(20_000)}

    def observations(self, action, state):
        return {"yes" if state < int(action) else "no": 1.0}

    def perform(self, belief, action, predicted):
        raise AssertionError


def test_a_large_space_is_sampled_by_seed_and_stays_out_of_the_checkpoint():
    def after(seed):
        domain = opened(Dial(), seed)
        belief = domain.update(domain.start(), str(10**8), "yes")
        assert len(domain.dump(belief)) < 500
        return domain.chances(belief)

    assert after("1") == after("1") != after("2")
    assert max(after("1")) < 10**8
    assert 150 < len(after("1")) < 250


def test_an_observation_that_the_belief_ruled_out_widens_it():
    domain = opened(Dial())
    belief = domain.update(domain.update(domain.start(), "500000000", "yes"), "900000000", "no")
    assert "widened" in belief["notes"][0] and belief["surprised"]
    assert min(domain.chances(belief)) >= 900_000_000
    assert "widened" in domain._noted(belief)[0]


def test_a_forecast_gives_outcomes_reward_risk_and_information():
    domain = opened(Pomdp(TIGER, risks={"reward <= -100": "5%"}))
    belief = domain.update(domain.start(), "listen", ("hear-left", -1.0))
    listen, door = (domain.forecast(belief, action) for action in ("listen", "open-right"))
    assert listen.outcomes["hear-left"] == pytest.approx(0.85**2 + 0.15**2)
    assert (listen.reward, door.reward) == pytest.approx((-1, -6.5))
    assert door.risks == {"reward <= -100": pytest.approx(0.15)}
    # 0.610 bits now; 0.195 after the same sound again, and 1 after the other.
    assert listen.information == pytest.approx(0.6098 - 0.745 * 0.1954 - 0.255, abs=1e-3)
    assert door.information == 0
    assert listen.value > door.value


def test_the_look_ahead_equals_a_value_worked_out_on_paper():
    domain = Pomdp(TIGER)
    found = values_of(
        domain, {0: 0.5, 1: 0.5}, domain.choices, depth=3, steps_left=3, discount=0.95
    )
    assert found["listen"] == pytest.approx(-1 - 0.95 + 0.95**2 * (7.225 - 2.25 - 0.255))
