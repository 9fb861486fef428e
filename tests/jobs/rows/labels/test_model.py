"""The label model, and the confidence that it gives each row."""

import random

import numpy as np
import pytest
from extracting import extract
from panels import answering

from tachava.jobs.rows.labels.model import LabelModel, Vote
from tachava.jobs.rows.labels.similarity import Similarity

TEAMS = {"team": ["billing", "returns", "tech"]}
LABELS = {"labels": {"team": "mine"}}
WORDS = {"billing": "invoice charge", "returns": "parcel broken", "tech": "login password"}


def tickets(count, labelled):
    """Every third ticket is vague: its team is a matter of chance."""
    rng, rows = random.Random(1), []
    for n in range(count):
        team = rng.choice(TEAMS["team"])
        text = f"{'hello anyone' if n % 3 == 0 else WORDS[team]} {rng.getrandbits(24):x}"
        rows.append({"text": text, "mine": team if n < labelled else None})
    return rows


def sensible(row):
    return next((team for team, words in WORDS.items() if words in row["text"]), "tech")


@pytest.mark.parametrize(
    ("known", "text"),
    [
        (["Lov om ændring af skatteloven", "Lov om folkeskolen"], "ændret skattelov"),
        (["Закон о налогах", "Закон о школах"], "налоговый кодекс"),
        (["所得税法の改正について", "学校教育法の施行について"], "所得税法施行令"),
    ],
)
def test_rows_are_compared_in_any_language(known, text):
    assert Similarity(known).to([text])[0].argmax() == 0


def test_the_model_learns_whose_vote_to_trust():
    rng = random.Random(1)
    labels = rng.choices("abc", k=60)
    votes = [{"good": Vote(own), "x": (bad := Vote(rng.choice("abc"))), "y": bad} for own in labels]
    model = LabelModel(votes, labels, np.eye(60), "abc")
    new = {"good": Vote("a"), "x": Vote("b"), "y": Vote("b")}
    assert model.probabilities([new], np.zeros((1, 60)))[0]["a"] > 0.8


def test_where_labels_are_noise_no_row_is_predicted_from_its_own():
    rng, right = np.random.default_rng(1), []
    for _ in range(30):
        vectors = np.abs(rng.normal(size=(60, 4)))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        labels = [str(rng.choice(["a", "b"])) for _ in range(60)]
        model = LabelModel([{"": Vote("a")}] * 60, labels, vectors @ vectors.T, "ab")
        found = (next(iter(own)) for own in model.held_out)
        right += [guess == label for guess, label in zip(found, labels, strict=True)]
    assert np.mean(right) < 0.56


def test_confidence_tells_vague_rows_from_clear_ones_although_every_vote_is_unanimous():
    rows = extract(answering(sensible), tickets(120, 60), TEAMS, **LABELS).rows
    vague = [row["confidence"] for row in rows[60::3]]
    clear = [row["confidence"] for row in rows[61::3]]
    assert max(vague) < min(clear) and np.mean(vague) < 0.6 < 0.85 < np.mean(clear)
    assert rows[61]["details"]["team"]["confidence"] == clear[0]
    assert {row["confidence"] for row in rows[:60]} == {None}


@pytest.mark.parametrize("labelled", [0, 29])
def test_with_too_few_labels_nothing_is_shown_as_a_probability(labelled):
    done = extract(answering(sensible), tickets(45, labelled), TEAMS, **LABELS)
    assert {row["details"]["team"]["confidence"] for row in done.rows} == {None}
    assert {record["confidence"] for record in done.records} == {None}


def test_the_expert_gets_the_rows_of_low_confidence_and_no_clear_one():
    expert = answering("billing")
    models = {"worker": answering(sensible), "expert": expert}
    extract(models, tickets(120, 60), TEAMS, **LABELS)
    asked = [call.row["text"] for call in expert.calls]
    assert 30 <= len(asked) <= 54 and sum("hello" in text for text in asked) >= 0.9 * len(asked)
