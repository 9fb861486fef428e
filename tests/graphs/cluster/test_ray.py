"""`map_rows` on a real cluster of two nodes. `on_ray.py` runs the jobs, away from the network."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from ray_cluster import isolated, missing

pytestmark = pytest.mark.xdist_group("ray")


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    if why := missing():
        pytest.skip(why)
    home = tmp_path_factory.mktemp("ray")
    command = [sys.executable, Path(__file__).with_name("on_ray.py"), home / "seen.json"]
    done = subprocess.run(**isolated(command, home), capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-5000:]
    return {**json.loads((home / "seen.json").read_text()), "printed": done.stdout + done.stderr}


def kind_of(row):
    return ["even", "odd"][row["id"] % 2]


def test_two_nodes_keep_to_one_budget_and_return_every_row(seen):
    job = seen["spent"]
    assert job["calls"] == job["requests"] == 50
    assert [row["id"] for row in job["rows"]] == [*range(120)]
    pending = [row for row in job["rows"] if row["assurance"] == "pending"]
    assert 0 < len(pending) < 120 and all("budget" in row["problem"] for row in pending)
    assert all(row["kind"] == kind_of(row) for row in job["rows"] if row not in pending)
    assert f"{len(pending)} rows were not done" in seen["printed"]


def test_a_bad_key_stops_the_job_with_its_cause(seen):
    assert "was refused" in seen["bad key"]


def test_the_job_and_its_limiter_outlive_a_worker_node(seen):
    job = seen["killed"]
    assert job["nodes"] == 1 and job["calls"] >= job["requests"]
    assert [(row["id"], row["kind"]) for row in job["rows"]] == [
        (n, kind_of({"id": n})) for n in range(120)
    ]


def test_a_result_that_is_read_again_after_its_node_died_costs_nothing(seen):
    again = seen["spent, read again"]
    assert (again["rows"], again["requests"]) == (seen["spent"]["rows"], 0)


def test_the_key_is_in_none_of_rays_files_and_in_no_message(seen):
    assert seen["files"]["read"] > 10 and seen["files"]["with the key"] == []
    assert "0123456789abcdef" not in str(seen)


def test_the_manuals_examples_pass_their_assertions(seen):
    assert seen["examples"] == 2
