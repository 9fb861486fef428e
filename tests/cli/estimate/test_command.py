import json

import pytest
from typer.testing import CliRunner

from tachava.cli.app import app


def estimate(flags):
    return CliRunner().invoke(app, ["estimate", *flags.split()])


def test_voting_is_given_as_k_calls_and_success():
    data = json.loads(estimate("--accuracy 0.9978 --steps 1048575 --target 0.95 --json").stdout)
    assert data == {"k": 3, "calls": 3159628, "success": pytest.approx(0.9888, abs=1e-4)}


def test_a_model_adds_its_cost_and_needs_no_key():
    flags = "--model google_genai:gemini-3.5-flash-lite --input-tokens 1000 --output-tokens 100"
    data = json.loads(estimate(f"--accuracy 1 --steps 1000 {flags} --json").stdout)
    assert data["cost_usd"] == pytest.approx(0.30 + 0.25)


def test_silent_errors_are_given_for_the_placement_and_for_each_aim():
    flags = "--accuracy 0.965 --steps 12 --silent 0.6 --trip 0.22 --checks all --json"
    data = json.loads(estimate(flags).stdout)
    assert data["success"] == pytest.approx(0.939, abs=1e-3)
    assert data["best"]["confidently_wrong"]["last_steps"] == 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--accuracy 0.5 --steps 10", "above 0.5"),
        ("--accuracy 0.9 --steps 10 --target 1", "below 1"),
        ("--accuracy 0.9 --steps 10 --model openai:no-such-model", "price"),
        ("--accuracy 0.9 --steps 10 --silent 0.5", "Give both"),
        ("--accuracy 0.9 --steps 10 --silent 5 --trip 0.1", "--silent is a share"),
        ("--accuracy 0.9 --steps 10 --silent 0.5 --trip 0.1 --checks 11", "outside steps"),
        ("--accuracy 0.9 --steps 10 --silent 0.5 --trip 0.1 --checks late", "--checks cannot"),
        ("--accuracy 0.9 --steps 10 --checks 3", "belongs to"),
    ],
)
def test_a_bad_number_gets_one_message_and_exit_code_2(flags, cause):
    result = estimate(flags)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
