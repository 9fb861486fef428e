"""A pilot's forecast beside the run itself, where memory, shared calls and rules save calls."""

import pytest
from scripted import Call, reply_to


@pytest.fixture
def model():
    def script(messages, schema):
        call = Call(tuple(message["content"] for message in messages), schema)
        is_row = "row_1" in schema["properties"]
        return reply_to(call, {"worker": {"row_1": {"team": "tech"}}} if is_row else {})

    return script


@pytest.fixture
def tickets(write):
    def tickets(count, copies=1):
        lines = (f"Ticket {number} is about the login\n" * copies for number in range(count))
        write("rows.csv", "text\n" + "".join(lines))
        job = {"task": "Route it.", "for_each": "rows.csv", "outputs": {"team": ["tech", "tax"]}}
        return write("task.json", job)

    return tickets


@pytest.mark.parametrize(("count", "copies"), [(100, 5), (400, 1), (1, 50)])
def test_repeated_rows_and_shared_calls_are_counted_and_so_is_an_earlier_run(
    data, tickets, count, copies
):
    job = ("-f", tickets(count, copies))
    forecast, usage = data("estimate", *job), data("run", *job)["usage"]
    assert (forecast["repeated"], forecast["remembered"]) == (count * (copies - 1), 0)
    assert forecast["calls"] == pytest.approx(usage["calls"], rel=0.2, abs=3)
    assert forecast["cost_usd"] == pytest.approx(usage["cost_usd"], rel=0.3)
    again = data("estimate", *job)
    assert (again["remembered"], again["calls"], again["cost_usd"]) == (count, 0, 0)
    assert data("estimate", *job, "--fresh")["calls"] == forecast["calls"]


def test_a_list_is_forecast_with_its_rules_and_without(cli, data, write):
    steps = [f"{verb} {number}" for number in range(400) for verb in ("Add", "Subtract")]
    job = ("-f", write("task.json", {"steps": steps}))
    forecast = data("estimate", *job)
    assert forecast["calls"] == pytest.approx(data("run", *job)["usage"]["calls"], rel=0.35)
    assert forecast["otherwise"]["no_rules"]["calls"] > 2 * len(steps)
    assert "if the workers cannot write rules" in cli("estimate", *job).stdout


def test_a_long_file_is_told_what_a_rule_or_a_student_could_save(data, tickets):
    forecast = data("estimate", "-f", tickets(5000))
    rule, student = (forecast["otherwise"][name]["calls"] for name in ("rule", "student"))
    assert rule < student < forecast["calls"] / 2
    assert data("estimate", "-f", tickets(300))["otherwise"] == {}
