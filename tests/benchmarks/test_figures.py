"""Small seeded versions of the benchmarks, on the simulated model."""

import json
import subprocess
import sys

import compare
import million
import pytest
import rows
import silent_errors
from families import FAMILIES
from tasks import solution, trial, wrong_moves


def test_the_scorer_counts_wrong_missing_and_surplus_moves():
    assert list(solution(2)) == ["1 A B", "2 A C", "1 B C"]
    assert wrong_moves(["1 A C", "2 A C"], 2) == 2
    assert wrong_moves([*solution(2), "1 C A"], 2) == 1


@pytest.mark.parametrize(
    ("rates", "reach", "most_calls"),
    [("error=0.0022", 1, 1.5), ("error=0.0022,traps=0.001", 1, 2.0), ("error=0.0022", 16, 0.3)],
)
def test_hanoi_too_short_for_a_rule_is_solved_within_its_calls_a_step(rates, reach, most_calls):
    run = trial("hanoi", 11, "tac", f"sim:{rates},seed=1", seed=1, actions_per_call=reach)
    assert run.outcome == "solved"
    assert run.rollbacks > 0
    assert run.calls / run.steps <= most_calls


def test_traps_defeat_voting_at_any_margin_but_not_the_whole_loop():
    def outcome(arm, margin=None):
        return trial("hanoi", 6, arm, "sim:traps=0.05,seed=1", seed=1, margin=margin).outcome

    assert outcome("maker", 3) == outcome("maker", 12) == "confidently_wrong"
    assert outcome("vote+verifier") == outcome("tac-rollback") == "honestly_failed"
    assert outcome("tac") == outcome("tac-advocates") == "solved"


@pytest.mark.parametrize("rates", ["error=0.3,traps=0.01,recall=0", "error=0.7", "traps=1"])
def test_a_hopeless_model_never_yields_a_wrong_success(rates):
    run = trial("hanoi", 4, "tac", f"sim:{rates},seed=2", seed=2, max_calls=1200)
    assert run.outcome != "confidently_wrong"


@pytest.mark.parametrize(("task", "size"), [("hanoi", 5), ("brokenCalculator", 20)])
def test_a_model_that_never_leaves_a_trap_cannot_get_a_wrong_result_past_a_check(task, size):
    model = "sim:traps=0.2,escape=0,seed=1"
    run = trial(task, size, "tac", model, checked=True, seed=1, max_calls=1500)
    assert run.outcome == "honestly_failed"


@pytest.mark.parametrize("family", FAMILIES)
def test_a_list_with_no_check_comes_out_right_at_under_five_calls_a_step(family):
    run = trial(family, 120, "tac", "sim:error=0.01,seed=1", seed=1)
    assert run.outcome == "solved"
    assert run.calls / run.steps < 5


def test_the_comparison_reports_each_outcome_and_draws_it(tmp_path, capsys):
    plot = tmp_path / "cost.svg"
    arguments = "--model sim:traps=0.2 --disks 4 --runs 2 --strategies maker tac --plot"
    compare.main([*arguments.split(), str(plot)])
    maker, tac = capsys.readouterr().out.splitlines()[2:]
    assert maker.startswith("| simulated: traps=0.2 | hanoi | maker | 0/2 (0% to 66%) | 0 | 2 |")
    assert "| tac | 2/2 (34% to 100%) | 0 | 0 |" in tac
    assert "confidently wrong" in plot.read_text()


def test_the_long_run_is_scored_from_its_database():
    found = million.measure(7, "sim:error=0.01,traps=0.01,seed=1", 1)
    assert (found["status"], found["steps"], found["wrong_moves"]) == ("succeeded", 127, 0)


@pytest.mark.parametrize("seed", [1, 2])
def test_a_goal_that_can_be_reached_is_not_given_up_when_its_splits_are_traps(seed):
    run = trial("hanoi", 5, "tac", f"sim:traps=0.5,seed={seed}", seed=seed, max_repairs=500)
    assert run.outcome == "solved"


def test_default_settings_stop_the_silent_errors_that_one_sample_ships():
    assert silent_errors.measure("permissive", "none", 15)["wrong"] > 0
    assert silent_errors.measure("permissive", "default", 15)["success"] == 15


def test_a_killed_runbook_makes_each_effect_once():
    script = [sys.executable, million.__file__.replace("million", "killed_runbook")]
    done = subprocess.run([*script, "--steps=20", "--kills=6"], capture_output=True, check=True)
    score = json.loads(done.stdout)
    assert (score["kills"], score["twice"], score["lost"]) == (6, 0, 0)
    assert score["of_those_paused"] == score["unknown_after_a_kill"] >= 2


def test_rows_with_an_error_of_3_percent_all_come_out_right_at_under_6_calls_each():
    score = rows.measure(400, 0.03, 0, independent=False)
    assert score["wrong_and_not_flagged"] == 0 and score["calls"] < 6 * 400
