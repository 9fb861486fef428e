"""A result that is too long for the context window is read in parts."""

import ast
import random
import re

import pytest
from scripted import Scripted

from tachava import Rows, Settings, Tools, create_solver
from tachava.jobs.tools import excerpts
from tachava.state import values
from tachava.state.context_window import tokens_in

WINDOW = 4000
SMALL = {"profile": {"max_input_tokens": WINDOW}}
READ = {"fetch": {"effect": "read"}}
OFFER = re.compile(r"for the other [\d,]+, write (read_on_?\(.*?, start=\d+\))\]")
FILLER = "nothing to see here\n"
RESULTS = {
    "text": FILLER * 900 + "the code is 4711",
    "list": [*({"n": n, "note": "plain"} for n in range(500)), {"note": "the code is 4711"}],
    "record": {**{f"k{n}": "plain" for n in range(900)}, "last": "the code is 4711"},
    "nested": [{"body": FILLER * 900 + "the code is 4711"}],
}


def fetching(result, **settings):
    def fetch():
        return result

    return {"tools": [fetch], "policy": READ, "settings": {**SMALL, **settings}}


def reader(answer):
    """A worker who knows only its prompt, and reads on until it sees the code."""

    def worker(call):
        if "Did:" not in call.last:
            return "doc = fetch()"
        code = re.search(r"the code is (\d+)", call.last)
        return answer.format(code[1]) if code else OFFER.search(call.last)[1]

    return worker


def in_order(*actions):
    """A worker who gives the next action each time that its prompt has changed."""
    prompts = []

    def worker(call):
        prompts.extend({call.last} - {*prompts})
        return actions[min(prompts.index(call.last), len(actions) - 1)]

    return worker


@pytest.mark.parametrize("kind", RESULTS)
def test_a_listed_step_reads_on_until_it_can_be_done(run, kind):
    model = Scripted(worker=reader("code = {}"))
    job = run(["Fetch it", "Note its code"], model, **fetching(RESULTS[kind]))
    assert (job.status, job.output["result"]["code"]) == ("succeeded", 4711)
    assert (job.output["step_count"], list(job.output["result"])) == (2, ["doc", "code"])
    assert max(tokens_in(call.text) for call in model.calls) < WINDOW
    assert job.output["shortened"] == ["the result of `doc = fetch()`"]


def test_a_goal_reads_more_parts_than_it_has_steps(run):
    model = Scripted(worker=reader("code = {}"))
    long = fetching(FILLER * 21_000 + "the code is 4711", margin=1)
    job = run("Find the code", model, goal="code == 4711", **long)
    assert (job.status, job.output["step_count"], job.output["rollbacks"]) == ("succeeded", 2, 0)
    assert "Variables: doc = 'nothing to see" in model.asked("sample")[-1].last


def rows_job(worker, result, tmp_path):
    tools = Tools(fetching(result)["tools"], policy=READ)
    rows = Rows([{"name": "a"}], outputs={"code": int}, tools=tools, save_as=tmp_path / "out.csv")
    solver = create_solver(Scripted(worker=worker), domain=rows, settings=Settings(seed=1, **SMALL))
    return solver.invoke({"task": "Find the code"})


def test_a_row_reads_and_takes_notes_past_its_limit_of_actions(tmp_path):
    def worker(call):
        is_unnoted = re.findall(r"(?m)^Did: (\w+)", call.last)[-1:] == ["read_on"]
        is_found = "the code is" in call.last
        return "found = False" if is_unnoted and not is_found else reader("done(code={})")(call)

    output = rows_job(worker, FILLER * 5000 + "the code is 4711", tmp_path)
    assert output["status"] == "succeeded", output["reason"]
    assert "a,4711," in (tmp_path / "out.csv").read_text()


def test_reading_that_never_ends_is_stopped(run, tmp_path):
    def stuck(call):
        return "read_on(doc, 10)" if "Did:" in call.last else "doc = fetch()"

    job = run(["Fetch it", "Use it"], Scripted(worker=stuck), **fetching(RESULTS["text"]))
    assert job.status == "paused" and "has been read 3 times" in job.reason

    def creeping(call):
        if "Did:" not in call.last:
            return "doc = fetch()"
        starts = re.findall(r"(?m)^Did: read_on\(doc, start=(\d+)", call.last) or [0]
        is_unnoted = re.findall(r"(?m)^Did: (\w+)", call.last)[-1] == "read_on"
        return "n = 1" if is_unnoted else f"read_on(doc, {int(starts[-1]) + 1})"

    assert rows_job(creeping, FILLER * 750, tmp_path)["status"] != "succeeded"


@pytest.mark.parametrize(
    "look",
    [
        "read_on(doc[0]['body'], start=-100)",
        "read_on('doc', -100)",
        "part = read_on(doc, start=18000)",
        "doc[0]['body'][17000:]",
        "print(doc[0]['body'][doc[0]['body'].find('the code'):])",
    ],
)
def test_any_part_can_be_asked_for(run, look):
    model = Scripted(worker=in_order("doc = fetch()", look, "n = 1"))
    job = run(["Fetch it", "Use it"], model, **fetching(RESULTS["nested"]))
    assert list(job.output["result"]) == ["doc", "n"]
    assert job.told("the code is 4711") and not job.told("Refused")


@pytest.mark.parametrize(
    ("look", "why"),
    [
        ("read_on(doc, 99999)", "it ends after 18,016 characters"),
        ("read_on(doc, 'end')", "whole number"),
        ("read_on(doc, 1, 2)", "write read_on(VALUE, start=N)"),
        ("doc = read_on(doc, 9)", "stores nothing"),
    ],
)
def test_a_bad_look_is_told_why(run, look, why):
    model = Scripted(worker=in_order("doc = fetch()", look, "n = 1"))
    assert run(["Fetch it", "Use it"], model, **fetching(RESULTS["text"])).told(why)


def test_a_result_that_lost_its_name_and_its_room_can_still_be_read(run):
    results = [FILLER * 150 + "the code is 4711", "aaa " * 1990, "bbb " * 1990]

    def fetch(n: int):
        return results[n]

    def worker(call):
        if call.steps != ["Note the code"]:
            return None
        return reader("code = {}")(call)

    steps = ["fetch(0)", "fetch(1)", "fetch(2)", "Note the code"]
    job = run(steps, Scripted(worker=worker), tools=[fetch], policy=READ, settings=SMALL)
    assert job.output["result"]["code"] == 4711
    assert job.told(" of 3,016; for the other ") and job.told("write read_on(seen_")


def test_a_tool_keeps_the_name_read_on(run):
    def read_on():
        return RESULTS["text"]

    def worker(call):
        return reader("code = {}")(call).replace("fetch", "read_on")

    job = run(
        ["Fetch it", "Note its code"], Scripted(worker=worker), tools=[read_on], settings=SMALL
    )
    assert job.output["result"]["code"] == 4711


def test_a_result_that_fits_is_shown_as_it_is(run):
    job = run(["doc = fetch()", "n = 1"], **fetching("x" * 400_000, profile={}))
    assert job.told(f"Did: doc = fetch() -> '{'x' * 400_000}'\nVariables: ")
    assert job.output["shortened"] == []
    assert not any("read_on" in call.text for call in job.model.calls)


@pytest.mark.parametrize("seed", range(5))
def test_the_parts_fit_and_add_up_to_the_whole(seed):
    rng = random.Random(seed)
    text = "".join(rng.choices("ab1 \n\\'\"\0é😀", weights=rng.sample(range(11), 11), k=9000))
    for value in (text, [text, *range(999)], {"a": {"b": text}}):
        read, size = "", 1
        while len(read) < size:
            part = excerpts.excerpt_of(value, 4000, len(read))
            shown, size = excerpts.shown(part), part["size"]
            assert 0 < len(shown) <= 4000
            read += ast.literal_eval(shown) if value is text else shown
        assert read == (text if value is text else values.show(value, 10**6))
