"""A pilot's forecast beside the run itself, where memory, shared calls and rules save calls."""

import os

import pytest
from scripted import Scripted

from tachava.models import schemes


class Metered(Scripted):
    """A token is four characters."""

    usd_per_million_tokens: tuple[float, float] = (1, 4)

    def _generate(self, messages, *arguments, **options):
        result = super()._generate(messages, *arguments, **options)
        reply = result.generations[0].message
        read, written = sum(len(m.text) for m in messages) // 4, len(reply.text) // 4
        tokens = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        reply.usage_metadata = tokens
        return result


@pytest.fixture(autouse=True)
def metered(server, monkeypatch):
    def worker(call):
        return {"row_1": {"team": "tech"}} if "row_1" in call.schema["properties"] else None

    monkeypatch.setitem(schemes.SCHEMES, "s", lambda *_: Metered(worker=worker))
    os.environ["TACHAVA_MODEL"] = "s:metered"


@pytest.fixture
def tickets(write):
    def tickets(count, copies=1, **more):
        lines = (f"Ticket {number} is about the login\n" * copies for number in range(count))
        write("rows.csv", "text\n" + "".join(lines))
        job = {"task": "Route it.", "for_each": "rows.csv", "outputs": {"team": ["tech", "tax"]}}
        return write("task.json", job | more)

    return tickets


@pytest.mark.parametrize(("count", "copies"), [(100, 5), (400, 1), (1, 50)])
def test_repeated_rows_and_shared_calls_are_counted_and_so_is_an_earlier_run(
    data, tickets, count, copies
):
    job = ("-f", tickets(count, copies))
    forecast, usage = data("estimate", *job), data("run", *job)["usage"]
    assert (forecast["repeated"], forecast["remembered"]) == (count * (copies - 1), 0)
    assert forecast["calls"] == pytest.approx(usage["calls"], rel=0.2, abs=3)
    assert forecast["cost_usd"] == pytest.approx(usage["cost_usd"], rel=0.2)
    again = data("estimate", *job)
    assert (again["remembered"], again["calls"], again["cost_usd"]) == (count, 0, 0)


STEPS = [f"{verb} {number}" for number in range(400) for verb in ("Add", "Subtract")]


def test_a_list_with_no_check_is_forecast_without_rules_and_told_of_them(cli, data, write):
    job = ("-f", write("task.json", {"steps": STEPS, "goal": "value >= 0"}))
    forecast = data("estimate", *job)
    assert forecast["calls"] > 2 * len(STEPS) > 10 * forecast["otherwise"]["rules"]["calls"]
    assert "or with --max-disagreement 0.02" in cli("estimate", *job).stdout
    assert data("estimate", *job, "--max-disagreement", 0.02)["calls"] < len(STEPS) / 5


@pytest.mark.parametrize(
    "more",
    [{"goal": "value == 0"}, {"steps": [*STEPS, {"do": "Add 1", "check": "value == 1"}]}],
)
def test_a_list_with_a_check_is_forecast_with_its_rules_and_without(cli, data, write, more):
    job = ("-f", write("task.json", {"steps": STEPS} | more))
    forecast = data("estimate", *job)
    assert forecast["calls"] == pytest.approx(data("run", *job)["usage"]["calls"], rel=0.35)
    assert forecast["otherwise"]["no_rules"]["calls"] > 2 * len(STEPS)
    assert "if the workers cannot write rules" in cli("estimate", *job).stdout


def test_a_long_file_is_told_what_a_rule_or_a_student_could_save(data, tickets):
    forecast = data("estimate", "-f", tickets(5000))
    rule, student = (forecast["otherwise"][name]["calls"] for name in ("rule", "student"))
    assert rule < student < forecast["calls"] / 2
    assert data("estimate", "-f", tickets(300))["otherwise"] == {}
