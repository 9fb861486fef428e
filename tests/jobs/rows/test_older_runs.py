"""Older runs kept a missed goal and a missing fact only inside their messages."""

import pytest

from tachava.storage import migrations
from tachava.storage.records import StepRecord

MISSED = "The goal, `total == 1`, does not hold: {'total': 14}."
ENDING = {"to": "finish", "why": f"1 of 3 rows was flagged and set aside: 2. {MISSED}"}


def test_a_missed_goal_is_taken_from_the_ending_only_of_a_run_that_has_no_field_for_it():
    assert migrations.goal_failure({"missed": True}, ENDING) == MISSED
    assert migrations.goal_failure({"goal_failure": ""}, ENDING) == ""


@pytest.mark.parametrize(
    ("fields", "question"),
    [
        ({"problem": "it lacks a fact: Which rate?"}, "Which rate?"),
        ({"problem": "in other words", "question": "Which rate?"}, "Which rate?"),
        ({"problem": "objection: it lacks a fact: the rate"}, None),
    ],
)
def test_a_missing_fact_is_taken_from_the_field_or_else_from_the_problem(fields, question):
    assert migrations.question_of(StepRecord("", **fields)) == question
