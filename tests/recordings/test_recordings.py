"""Each workflow asks, decides, stores and reports just what it did when it was recorded.

`write.py` shows what differs, and records anew after a change that is meant to alter it.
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
