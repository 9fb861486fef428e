"""What models see of a row: each cell as the user wrote it, and the row whole."""

import ast
import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from panels import answering, run, saved, tickets
from scripted import Scripted, asking, objecting

from tachava import InputError, Tools
from tachava.jobs.rows.table import columns

CELLS = {
    "usd": "$12.00",
    "eur": "€12.00",
    "day": "31/01/2024",
    "code": "007",
    "kilos": "1,50",
    "rate": "12%",
    "stock": "N/A",
    "paid": "TRUE",
    "note": " two  spaces ",
}
SAME = {"same": bool}


def table(rows):
    with open("rows.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, [*rows[0]])
        writer.writeheader()
        writer.writerows(rows)
    return "rows.csv"


def numbered(count, **more):
    return table([{"n": n, **CELLS, **more} for n in range(count)])


def shows_cells(call):
    return all(repr(cell) in call.last for cell in CELLS.values())


def test_workers_shared_calls_and_reviews_see_the_cells_and_no_parsed_value():
    model = answering(lambda row: {"same": row["usd"] == row["eur"]})
    run(model, numbered(12), outputs=SAME)
    assert saved("same") == ["false"] * 12
    assert model.count("review") and any(len(call.rows) > 1 for call in model.asked("sample"))
    assert all(shows_cells(call) and "2024-01-31" not in call.text for call in model.calls)


def test_the_expert_and_every_role_of_a_debate_see_them_too():
    def coin(call):
        return f"same = {call.number % 2 == 0}"

    model = Scripted(worker=coin, critique=objecting(), interrogation=asking("W1", "D1"))
    run(model, numbered(1), {"strategy": "debate"}, outputs=SAME)
    titles = {call.title for call in model.calls}
    assert titles >= {"proposal", "critique", "interrogation", "testimony", "defence", "ruling"}
    assert "Code cannot read row['usd']" in model.asked("proposal")[0].last
    expert = answering({"same": False})
    run({"worker": Scripted(worker=coin), "expert": expert}, numbered(1), outputs=SAME)
    assert expert.calls and all(map(shows_cells, [*model.calls, *expert.calls]))


@pytest.mark.parametrize("more", [{}, {"state": {"total": 0}}], ids=["independent", "chained"])
def test_a_worker_who_writes_code_is_told_what_the_code_reads(more):
    model = Scripted(worker="cents = row['usd'] * 100 + row['owed']")
    run(model, numbered(9, owed="(3.00)"), outputs={"cents": int}, **more)
    assert saved("cents") == ["1197"] * 9
    for call in model.calls:
        assert shows_cells(call) and "row['owed'] is -3" in call.last
        assert "row['day'] is '2024-01-31'" in call.last and "row['n'] is" not in call.last


def test_a_later_stage_a_row_with_tools_and_a_labelled_example_have_them_as_written():
    stages = [{"task": "A.", "outputs": {"a": bool}}, {"task": "B.", "outputs": {"b": bool}}]
    staged = answering({"a": True, "b": True})
    run(staged, numbered(1), outputs=None, stages=stages)
    assert "Task: B." in staged.calls[-1].text

    def price(query: str):
        return 5

    tooled = Scripted(worker="done(same=False)")
    tools = Tools([price], policy={"price": {"effect": "read"}})
    run(tooled, numbered(1), outputs=SAME, tools=tools)
    assert all(map(shows_cells, [*staged.calls, *tooled.calls])) and tooled.calls

    taught = answering({"same": False})
    rows = table([{"usd": "$7.50", "mine": "no"}, {"usd": "$8.00", "mine": ""}])
    run(taught, rows, outputs=SAME, labels={"same": "mine"})
    assert any("'$7.50'" in call.text for call in taught.calls if "'$8.00'" in call.last)


def test_rows_that_differ_only_in_spelling_are_each_decided():
    model = answering(lambda row: {"iso": "-" in row["day"]})
    run(model, table([{"day": "31/01/2024"}, {"day": "2024-01-31"}]), outputs={"iso": bool})
    assert saved("iso") == ["false", "true"]


def test_a_date_that_can_be_read_in_two_ways_comes_with_the_files_order():
    model = answering({"april": True})
    rows = table([{"day": "03/04/2024"}, {"day": "31/01/2024"}])
    run(model, rows, {"strategy": "single"}, outputs={"april": bool})
    assert ["have the day first" in call.last for call in model.calls] == [True, False]


def test_a_heading_is_told_where_its_name_in_code_loses_something():
    model = answering("tech")
    run(model, table([{"Power (mW)": 5, "Unit price": 2}]), {"strategy": "single"})
    assert "The headings as written: 'power_(mw)' is 'Power (mW)'.\n" in model.calls[0].text


@pytest.mark.parametrize("cells", [["$5", "€5"], ["2024-01-31", "31/01/2024", "soon"]])
def test_a_column_that_code_could_not_read_is_no_obstacle_to_a_model(cells):
    model = answering(lambda row: {"copy": row["route"]})
    run(model, table([{"route": cell} for cell in cells]), outputs={"copy": str})
    assert saved("copy") == cells


def test_dates_of_unknown_order_are_still_refused_where_a_date_is_asked_for():
    with pytest.raises(InputError, match="may mean"):
        run(Scripted(), table([{"route": "03/04/2024"}]), outputs={"due": "date"})


@given(
    st.text("0123456789.,-$%/ eTRUE\"'\\") | st.sampled_from([*CELLS.values(), "True", "None"]),
    st.sampled_from(["text", "decimal_point", "decimal_comma", "dmy", "bool"]),
)
def test_any_cell_can_be_read_back_from_its_literal(text, form):
    cell = columns.cell_of(text, text, form)
    shown = columns.row_literal({"a": cell})
    assert shown == f"{{'a': {text or None}}}" or ast.literal_eval(shown) == {"a": text}


def test_a_long_document_is_whole_in_every_prompt_of_a_model_that_can_take_it():
    text = "Ordinary words of a long report. " * 12_200 + "The end."
    Path("in").mkdir()
    for name in "ab":
        Path("in", f"{name}.txt").write_text(text)
    model = answering("tech")
    output = run(model, "in", {"margin": 2, "profile": {"max_input_tokens": 200_000}})
    assert len(text) > 400_000 and (output["status"], output["shortened"]) == ("succeeded", [])
    assert all(call.last.count(text) == 1 for call in model.calls) and model.count("review") == 6


@pytest.mark.parametrize("policy", ["stop", "flag"])
def test_a_row_that_does_not_fit_is_flagged_with_the_cause_and_costs_no_call(policy):
    rows, model = [{"text": "hi"}, {"text": "word " * 9000}, {"text": "bye"}], answering("tech")
    output = run(model, rows, {"profile": {"max_input_tokens": 8000}}, on_unresolved=policy)
    assert (output["status"], saved("assurance")) == ("failed", ["agreed", "flagged", "agreed"])
    assert "too long for the model's window" in saved("problem")[1]
    assert not any("word word" in call.text for call in model.calls)


def test_a_long_state_is_shown_whole():
    model = Scripted(worker="seen = seen + [row['n']]")
    run(model, tickets(1), outputs={}, state={"seen": list(range(1000, 1300))})
    assert all("1298, 1299]" in call.last for call in model.asked("sample"))


def test_a_small_models_profile_gives_each_row_its_own_call_and_more_examples():
    computed = {"x": {"type": int, "computed": True}}

    def prompts(**profile):
        model = Scripted(worker="x = row['n']")
        run(model, tickets(12), {"profile": profile, "checks": "none"}, outputs=computed)
        return max(len(call.rows) for call in model.calls), "Hedge" in model.calls[0].text

    assert prompts() == (3, False)
    assert prompts(one_row_per_call=True, needs_examples=True) == (1, True)
