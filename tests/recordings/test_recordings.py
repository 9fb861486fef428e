"""Each seeded run ends as it did when it was recorded, after as many model calls.

After a change that is meant to alter that, run `write.py` and review the diff of expected.json.
"""

import json

import pytest
from recordings.recorder import EXPECTED, record, summary
from recordings.scenarios import SCENARIOS

RECORDED = json.loads(EXPECTED.read_text("utf-8"))


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_seeded_run_goes_as_it_was_recorded(name):
    assert summary(record(SCENARIOS[name])) == RECORDED[name]


def test_no_recording_has_lost_its_scenario():
    assert list(RECORDED) == list(SCENARIOS)
