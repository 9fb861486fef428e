import codecs
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from public_data import ROOT

from tachava import InputError, Pomdp
from tachava.jobs.planning.pomdp.reader import read_pomdp

TIGER = (ROOT / "examples" / "doors.pomdp").read_text()
HEAD = "discount: 0.9\nvalues: reward\nstates: a b c\nactions: go\nobservations: x y\n"
WHOLE = "T: * identity\nO: * uniform\n"


def read(text):
    return read_pomdp(text, "m.pomdp")


@pytest.mark.parametrize(
    ("line", "start"),
    [
        ("", {0: 1 / 3, 1: 1 / 3, 2: 1 / 3}),
        ("start: uniform", {0: 1 / 3, 1: 1 / 3, 2: 1 / 3}),
        ("start: 0.25 0 .75", {0: 0.25, 2: 0.75}),
        ("start: 0 1 0", {1: 1}),
        ("start: b", {1: 1}),
        ("start: 2", {2: 1}),
        ("start include: a 2", {0: 0.5, 2: 0.5}),
        ("start exclude: a", {1: 0.5, 2: 0.5}),
    ],
)
def test_each_form_of_start(line, start):
    assert read(f"{HEAD}{line}\n{WHOLE}").start == pytest.approx(start)


@pytest.mark.parametrize(
    "entry",
    [
        "T: go : a : a 0.5\nT: go : a : b 5e-1",
        "T:0:0:0:0.5 T:0:0:1:0.5",
        "T: go : a\n0.5 0.5 0",
        "T: go\n0.5 0.5 0\n0 1 0\n0 0 1",
        "T: * : a : * 0.5\nT: * : a : c 0",
        "T: go : a reset",
    ],
)
def test_each_form_of_transition(entry):
    tables = read(f"{HEAD}start include: a b\n{WHOLE}{entry}")
    assert tables.transitions == [[{0: 0.5, 1: 0.5}, {1: 1}, {2: 1}]]


@pytest.mark.parametrize(
    "entry",
    [
        "R: go : a : b : y 7",
        "R: go : a : b\n0 7",
        "R: go : a\n0 0\n0 7\n0 0",
        "R: * : * : * : * 7\nR: go : * : * : x 0",
    ],
)
def test_each_form_of_reward_and_the_last_rule_counts(entry):
    rewards = read(f"{HEAD}{WHOLE}{entry}").rewards
    assert (rewards.of(0, 0, 1, 1), rewards.of(0, 0, 1, 0)) == (7, 0)


def test_a_cost_is_a_negative_reward():
    text = f"{HEAD.replace('reward', 'cost')}{WHOLE}R: * : * : * : * 3"
    assert read(text).expected_reward(0, 0) == -3


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + TIGER.replace("\n", "\r\n").encode(),
        TIGER.encode("utf-16"),
        TIGER.upper().encode(),
        TIGER.lower().replace("\n", " # T: a note\n").encode(),
        TIGER.replace("T: listen", "t:LISTEN").encode(),
    ],
)
def test_comments_case_and_encodings_make_no_difference(saved, tmp_path):
    (tmp_path / "m.pomdp").write_bytes(saved)
    ours, clean = Pomdp(tmp_path / "m.pomdp")._tables, read(TIGER)
    assert (ours.transitions, ours.emissions) == (clean.transitions, clean.emissions)
    assert ours.rewards == clean.rewards


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1: `states:` must be declared"),
        (f"{HEAD}{WHOLE}T: go : b : a 0.5", ":8: for action go in state b, .* sum to 1.5"),
        (f"{HEAD}T: * identity", "no O: entry covers action go in state a"),
        (f"{HEAD}{WHOLE}T: gp : a : a 1", ":8: 'gp' is not one of the 1 actions"),
        (f"{HEAD}{WHOLE}T: go : 3 : a 1", ":8: '3' is not one of the 3 states"),
        (f"{HEAD}{WHOLE}T: go : a : a -1", ":8: -1 is no probability"),
        (f"{HEAD}{WHOLE}T: go : a : a nan", ":8: a probability should be here"),
        (f"{HEAD}{WHOLE}T: go : a 1 0\nR: go : a : a : x 1", ":8: a row ends after 2 of its 3"),
        (f"{HEAD}{WHOLE}T: go : a 1 0 0\n0", ":9: '0' is out of place"),
        (f"{HEAD}start: 0.5 0.5\n{WHOLE}", ":6: start has 2 probabilities for 3 states"),
        (f"{HEAD}start: 0.5 0.4 0\n{WHOLE}", ":6: start's probabilities sum to 0.9"),
        ("discount: 1.5", ":1: the discount must be from 0 to 1"),
        ("states: a b\nactoins: go", ":2: 'actoins' is no heading"),
        ("states: 1000000000000", ":1: 1000000000000 states are too many"),
        ("states: 90000\nactions: 90000", ":2: states times actions"),
        ("states: 90000\nactions: 2\nobservations: 2\nT: * uniform", ":4: .* too many to hold"),
    ],
)
def test_a_fault_is_named_with_its_line(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


WORDS = st.sampled_from(
    [
        *TIGER.split(),
        "start",
        "start:",
        "include:",
        "reset",
        "1e999",
        "-0",
        "9" * 5000,
        "\n",
        "#",
        "²",
    ]
)


@settings(max_examples=400)
@given(
    st.lists(
        st.tuples(st.integers(0, 200), st.integers(0, 3), st.lists(WORDS, max_size=3)), max_size=4
    )
)
def test_a_damaged_file_is_refused_by_line_or_read_as_a_valid_model(edits):
    words = TIGER.replace("\n", " \n ").split(" ")
    for place, length, new in edits:
        words[place % len(words) : place % len(words) + length] = new
    try:
        tables = read(" ".join(words))
    except InputError as error:
        assert str(error).split(":")[1].isdigit()
        return
    rows = [tables.start, *(row for t in (*tables.transitions, *tables.emissions) for row in t)]
    assert all(math.fsum(row.values()) == pytest.approx(1) for row in rows)


@given(st.data())
def test_any_mixture_of_forms_reads_back_the_table_that_it_was_written_from(data):
    count = data.draw(st.integers(2, 4))
    weights = st.lists(st.integers(0, 9), min_size=count, max_size=count).filter(any)
    rows = [[w / sum(row) for w in row] for row in data.draw(st.tuples(*[weights] * count))]
    lines = [f"states: {count}", "actions: 1", "observations: 1", "O: * uniform", "T: * uniform"]
    for state, row in enumerate(rows):
        if data.draw(st.booleans()):
            lines += [f"T: 0 : {state}", *map(repr, row)]
        else:
            lines += [f"T: * : {state} : {after} {p:e}" for after, p in enumerate(row)]
    found = read(data.draw(st.sampled_from([" ", "\n", " # note\n"])).join(lines)).transitions[0]
    for ours, row in zip(found, rows, strict=True):
        assert [ours.get(after, 0) for after in range(count)] == pytest.approx(row, abs=1e-5)
