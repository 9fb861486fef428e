"""What a tool job has been given and has seen stays in its prompts for as long as it fits."""

import json
import re
import threading
from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.store.memory import InMemoryStore
from pydantic import BaseModel, Field
from scripted import Scripted, choosing, objecting

from tachava import Illegal, Rows, Settings, Tools, create_solver
from tachava.engine.domain.base import RunContext
from tachava.jobs.tools.excerpts import LEAST, shares
from tachava.jobs.tools.toolbox.functions import tools_from
from tachava.state.context_window import tokens_in
from tachava.storage.journal import Journal

READ = {"effect": "read"}
WINDOW = 4000
SMALL = {"profile": {"max_input_tokens": WINDOW}}
PADDING = "some more words " * 300


def search(n: int):
    return f"{PADDING}the part is {n * n}. {PADDING}"


def searching(count, then):
    return [*(f"search({n})" for n in range(1, count + 1)), then]


def adding(call):
    """Adds up the parts that its prompt shows."""
    if call.steps == ["Add them up"]:
        return f"total = {sum(map(int, re.findall(r'the part is ([0-9]+)', call.last)))}"


def test_eleven_results_stay_in_the_prompt_whole(run):
    steps, model = searching(11, "Add them up"), Scripted(worker=adding)
    job = run(steps, model, tools=[search], policy={"search": READ})
    assert (job.output["result"]["total"], job.output["shortened"]) == (506, [])
    assert all(job.told(search(n)) for n in range(1, 12))


def test_a_row_keeps_its_own_results_and_not_those_of_the_row_before(tmp_path):
    def worker(call):
        parts = [*map(int, re.findall(r"the part is (\d+)", call.last))]
        return f"done(total={sum(parts)})" if len(parts) == 11 else f"search({len(parts) + 1})"

    tools, saved = Tools([search], policy={"search": READ}), tmp_path / "out.csv"
    rows = Rows([{"name": "a"}, {"name": "b"}], outputs={"total": int}, tools=tools, save_as=saved)
    model, settings = Scripted(worker=worker), Settings(seed=1, margin=1)
    create_solver(model, domain=rows, settings=settings).invoke({"task": "Add up 11 searches"})
    assert saved.read_text().count(",506,") == 2
    assert sum("Did:" not in call.last.rpartition("'b'")[2] for call in model.asked("sample")) >= 2


def test_a_full_window_keeps_short_and_new_results_whole_and_lists_the_others(run):
    def note():
        return "the door code is 4711"

    steps = ["note()", *searching(4, "n = 1")]
    policy, settings = {"search": READ, "note": READ}, {"profile": {"max_input_tokens": 8000}}
    job = run(steps, tools=[search, note], policy=policy, settings=settings)
    last = job.model.asked("sample")[-1].last
    assert "the door code is 4711" in last and search(4) in last and search(1) not in last
    assert "write read_on(seen_" in last and "the result of `search(1)`" in job.output["shortened"]
    assert max(tokens_in(call.text) for call in job.model.calls) < 8000


def test_entries_that_no_longer_fit_at_all_can_be_read_again(run):
    def fetch(n: int):
        return f"part {n} has the code {n + 7000}. " + "words " * 55

    def worker(call):
        if call.steps == ["Note the first code"]:
            code = re.search(r"part 0 has the code (\d+)", call.last)
            return (
                f"code = {code[1]}" if code else re.search(r"write (\S+ start=0\))", call.last)[1]
            )

    steps = [*(f"fetch({n})" for n in range(40)), "Note the first code"]
    settings = {**SMALL, "margin": 1, "checks": "none"}
    job = run(
        steps, Scripted(worker=worker), tools=[fetch], policy={"fetch": READ}, settings=settings
    )
    assert job.output["result"]["code"] == 7000 and job.told("earlier entries left out")
    assert "the earliest actions and their results" in job.output["shortened"]


def test_every_variable_is_shown_whole(run):
    state = {"terms": f"{PADDING}no refunds", **{f"v{n}": f"value {n}" for n in range(40)}}
    job = run(["a, b = terms + ' ever', 2", "n = 1"], state=state)
    assert job.told(f"terms = '{PADDING}no refunds', v0 = 'value 0'")
    assert job.told(f"a = '{PADDING}no refunds ever'")


@pytest.mark.parametrize("how", ["raised", "refused", "returned"])
def test_a_long_error_is_shown_whole_then_and_at_later_steps(run, how):
    error = f"Error: {PADDING[:1500]}use the region west. {PADDING[:1500]}"

    def fetch(region: str):
        if region != "west" and how != "returned":
            raise (ValueError if how == "raised" else Illegal)(error)
        return "fine" if region == "west" else {"error": error}

    def worker(call):
        return f"fetch('{'west' if 'use the region west' in call.last else 'east'}')"

    job = run(["Fetch", "Again"], Scripted(worker=worker), tools=[fetch], policy={"fetch": READ})
    assert job.status == "succeeded" and job.told(error.strip())
    assert job.model.asked("sample")[-1].last.count("Setback: ") == 1


def test_all_that_a_check_saw_is_shown_to_forward_repair(run):
    broken = {"web", "db"}

    def status(name: str):
        return f"{PADDING}{name} is {'down' if name in broken else 'up'}. {PADDING}"

    def restart(name: str):
        broken.discard(name)
        return "restarted"

    def worker(call):
        latest = dict(re.findall(r"(\w+) is (down|up)\.", call.last))
        down = [name for name in latest if latest[name] == "down"]
        return f"restart('{down[0]}')" if down else None

    check = "all([' is up' in status(name) for name in ['web', 'db', 'a', 'b', 'c']])"
    policy = {"status": READ, "restart": {"effect": "idempotent"}}
    steps = [{"do": "n = 1", "check": check}]
    job = run(steps, Scripted(worker=worker), tools=[status, restart], policy=policy)
    assert (job.status, broken) == ("succeeded", set())


def test_reviews_and_disputes_see_a_long_result_whole(run):
    objection = objecting("search(2)", quote="the part is 4.", alternative="search(3)")

    def review(call):
        return objection(call) if search(2) in call.last else None

    job = run(
        searching(2, "n = 1"), Scripted(review=review), tools=[search], policy={"search": READ}
    )
    disputes = job.model.asked("critique")
    assert disputes and all(search(1) in c.last and search(2) in c.last for c in disputes)


def test_storage_and_checkpoints_do_not_grow_with_the_history(run):
    def pay(n: int):
        return search(n)

    job = run([f"pay({n})" for n in range(12)], tools=[pay], settings={"margin": 1})
    assert job.status == "succeeded" and search(0) in job.model.asked("ruling")[-1].last
    states = [state for state in job.solver.get_state_history(job.thread) if state.next]
    assert max(len(json.dumps(state.values, default=str)) for state in states) < 12_000
    stored = json.dumps([item.value for item in job.store.search(("tachava",), limit=10**6)])
    assert stored.count("the part is 0.") <= 5


def test_an_id_from_the_system_message_is_not_challenged():
    def refund(order_id: str):
        return "paid"

    messages = [("system", "The customer's order is A-17."), ("user", "Refund my order.")]
    model = Scripted(worker=lambda call: "done()" if "paid" in call.last else "refund('A-17')")
    output = create_solver(model, tools=[refund]).invoke({"messages": messages})
    assert (output["status"], output["assumptions"]) == ("succeeded", [])


@pytest.mark.parametrize(("uphold", "status"), [(True, "paused"), (False, "succeeded")])
def test_an_irreversible_call_with_an_upheld_objection_waits_for_the_user(run, uphold, status):
    paid = []

    def refund(amount: int):
        paid.append(amount)
        return "paid"

    doubt, ruling = objecting(flaw="It was delivered."), choosing("refund(40)", uphold=uphold)
    job = run(["refund(40)"], Scripted(critique=doubt, ruling=ruling), tools=[refund])
    assert (job.status, paid) == (status, [] if uphold else [40])
    if uphold:
        assert "It was delivered." in job.request["objections"] and "upheld" in job.reason
        assert (job.resume({"approve": True}).status, paid) == ("succeeded", [40])


class Part(BaseModel):
    size: Annotated[int, Field(ge=3, description="In inches, never in centimetres.")]
    parts: list["Part"] = []


class Address(BaseModel):
    zip: Annotated[str, Field(pattern="^[0-9]{5}$", description="With its leading zeros.")]


Colour = Literal[tuple(f"colour{n}" for n in range(60))]


def order(
    part: Part,
    colour: Annotated[Colour, Field(description=f"{PADDING}Ask for matt.")],
    to: Address | None = None,
    note: str = f"{PADDING}by default",
):
    return "ordered"


order.__doc__ = f"Order a part.\n\n{PADDING}\n  Never on Sundays."


def test_a_tool_is_described_with_all_that_its_schema_says():
    (tool,) = tools_from(order, None, lambda: None)
    said = [order.__doc__, "Ask for matt.", "'colour59'", "by default'"]
    said += ["to.zip: With its leading zeros.", "^[0-9]{5}$", '"minimum": 3', "in centimetres"]
    said += ["Part is {'size': int, 'parts': list[Part] = []}"]
    assert [text for text in said if text not in tool.signature] == []


def test_a_description_that_does_not_fit_can_be_read_on(run):
    def worker(call):
        if "Never on Sundays" in call.text:
            return "n = 1"
        return re.findall(r"write (read_on\(\w+, start=\d+\))", call.text)[-1]

    job = run(["Read the terms"], Scripted(worker=worker), tools=[order], settings=SMALL)
    assert job.status == "succeeded"
    assert job.output["shortened"] == ["the description of the tool order"]
    assert max(tokens_in(call.text) for call in job.model.calls) < WINDOW


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=60), st.integers(2 * LEAST, 20_000))
def test_shares_fill_no_more_than_the_room_and_leave_out_only_the_oldest(sizes, room):
    given = shares(sizes, room)
    assert sum(given) <= room and (given == sizes) == (sum(sizes) <= room)
    kept = list(zip(given, sizes, strict=True))[given.count(0) :]
    assert kept and all(min(size, LEAST) <= share <= size for share, size in kept)
    assert given[-1] == sizes[-1] or sizes[-1] > room - max(LEAST, room // 4)


def test_a_long_answer_and_long_variables_are_whole_in_the_result(run):
    def worker(call):
        return "done(doc + 'the end')" if "Did:" in call.last else "doc = search(1)"

    job = run("Report it", Scripted(worker=worker), tools=[search], policy={"search": READ})
    assert job.output["result"] == {"doc": search(1), "answer": f"{search(1)}the end"}
    assert job.output["messages"][-1].text.count("the part is 1.") == 1


def test_a_belief_of_the_first_release_keeps_its_lines_and_its_long_results():
    place = RunContext("run", Journal(InMemoryStore(), "run"), threading.Event())
    domain, key = Tools([search])._open(place), place.journal.add(json.dumps(search(1)))
    part = {"text": PADDING[:200], "quoted": True, "start": 0, "size": len(search(1)), "count": ""}
    long = {"did": "search(1) -> ", "part": part, "source": "seen_abc123", "key": key}
    old = {"variables": {}, "shelved": {}, "results": None, "recent": ["n = 1 -> n = 1", long]}
    belief, _ = domain.absorb(old, "size = len(seen_abc123)", None)
    assert domain._shown(belief, place.window).split("\n")[:3] == [
        "Did: n = 1 -> n = 1",
        f"Did: search(1) -> {search(1)!r}",
        f"Did: size = len(seen_abc123) -> size = {len(search(1))}",
    ]
    assert "Did: (undone) size" in domain.brief(domain.scratchpad.rewound(old, belief))
