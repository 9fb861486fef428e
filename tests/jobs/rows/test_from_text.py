"""A `from_text` value is looked for in its row's text, and vetoed if it is not there."""

from fractions import Fraction
from pathlib import Path

from extracting import cycling, extract
from langgraph.store.memory import InMemoryStore
from panels import answering
from scripted import Scripted

TEXT = "Acme BV\nDatum 4 maart 2025\nIBAN NL91 ABNA 0417 1643 00\nTotaal € 4.904,94"
IBAN, INVENTED = "NL91ABNA0417164300", "NL91ABNA0417164301"
TRUE = {"iban": IBAN, "total": 4904.94, "day": "2025-03-04"}
OUTPUTS = {
    name: {"type": kind, "from_text": True}
    for name, kind in (("iban", "str | None"), ("total", "float"), ("day", "date"))
}


def places(found):
    sources = {name: own["source"] for name, own in found.details.items() if own["source"]}
    assert all(TEXT[s["start"] : s["end"]] == s["text"] for s in sources.values())
    return {name: source["text"] for name, source in sources.items()}


def test_each_value_has_its_place_and_is_agreed_but_not_verified():
    found = extract(model := cycling(TRUE), TEXT, OUTPUTS)
    written = {"iban": "NL91 ABNA 0417 1643 00", "total": "4.904,94", "day": "4 maart 2025"}
    assert places(found) == written and {*found.assurances.values()} == {"agreed"}
    assert not found.output["assumptions"] and TEXT in model.calls[0].last


def test_an_invented_value_is_flagged_in_six_calls_and_the_others_stand():
    found = extract(model := cycling(TRUE | {"iban": INVENTED}), TEXT, OUTPUTS)
    assert found.assurances == {"iban": "flagged", "total": "agreed", "day": "agreed"}
    assert "iban" not in found.values and places(found).keys() == {"total", "day"}
    assert found.row["problem"] == f"iban = '{INVENTED}' is not in the text"
    assert len(model.calls) == 6


def test_the_only_output_is_flagged_with_that_cause():
    found = extract(cycling({"iban": INVENTED}), TEXT, {"iban": OUTPUTS["iban"]})
    assert found.row["problem"] == f"iban = '{INVENTED}' is not in the text"


def test_a_value_that_is_there_beats_a_commoner_one_that_is_not():
    model = cycling(TRUE | {"iban": INVENTED}, TRUE, TRUE | {"iban": INVENTED})
    assert extract(model, TEXT, OUTPUTS).values["iban"] == IBAN


def test_workers_are_told_of_a_refusal_only_while_no_sample_passes():
    extract(model := cycling(TRUE | {"iban": INVENTED}, *[TRUE] * 9), TEXT, OUTPUTS)
    assert not any("refused" in call.last for call in model.calls)
    extract(model := cycling(TRUE | {"iban": INVENTED}), TEXT, OUTPUTS)
    assert model.calls[-1].last.endswith(f"refused: iban = '{INVENTED}' is not in the text")


def test_one_invented_sample_costs_no_assurance():
    found = extract(cycling(TRUE | {"iban": INVENTED}, *[TRUE] * 9), TEXT, OUTPUTS)
    assert (found.values["iban"], found.row["assurance"]) == (IBAN, "agreed")


def test_an_answer_that_came_only_after_a_refusal_is_unchecked():
    def sample(call):
        return {"row_1": TRUE | {"iban": None if "not in the text" in call.last else INVENTED}}

    found = extract(Scripted(sample=sample), TEXT, OUTPUTS)
    assert found.assurances == {"iban": "unchecked", "total": "agreed", "day": "agreed"}
    assert found.values["iban"] is None and INVENTED in found.output["assumptions"][0]


def test_a_panel_keeps_the_other_outputs_of_members_that_invent_one():
    panel = [answering(TRUE | {"iban": INVENTED}) for _ in range(3)]
    found = extract({"default": panel[0], "worker": panel}, TEXT, OUTPUTS)
    assert found.assurances == {"iban": "flagged", "total": "agreed", "day": "agreed"}


def test_each_value_within_a_list_is_traced_but_not_a_judgement_beside_it():
    fields = {"amount": "float", "kind": ["fee", "goods"], "why": "text"}
    outputs = {"lines": {"type": "list", "fields": fields, "from_text": True}}
    line = {"amount": 4904.94, "kind": "goods", "why": "It says so."}
    (source,) = extract(cycling({"lines": [line]}), TEXT, outputs).details["lines"]["sources"]
    assert (source["path"], source["text"]) == ("[0].amount", "4.904,94")
    found = extract(cycling({"lines": [line, line | {"amount": 5}]}), TEXT, outputs)
    assert found.row["problem"] == "lines[1].amount = 5 is not in the text"


def test_a_value_is_not_found_in_a_column_that_holds_the_label():
    rows = [{"subject": "Order 1207", "body": "Thanks", "mine": INVENTED}]
    outputs = {"order": {"type": "int", "from_text": True}, "iban": OUTPUTS["iban"]}
    model = cycling({"order": 1207, "iban": INVENTED})
    found = extract(model, rows, outputs, labels={"iban": "mine"})
    assert found.details["order"]["source"]["column"] == "subject"
    assert found.output["quality"]["iban"]["wrong"] == 1


def test_a_job_with_a_state_is_checked_too():
    outputs, state = {"total": OUTPUTS["total"]}, {"spent": 0}
    good = extract(Scripted(worker="total = 4904.94; spent += total"), TEXT, outputs, state=state)
    bad = extract(Scripted(worker="total = 4904.95; spent += total"), TEXT, outputs, state=state)
    assert good.values["total"] == Fraction("4904.94") and places(good) == {"total": "4.904,94"}
    assert "not in the text" in bad.row["problem"] and bad.output["result"] == {"spent": 0}


def test_a_row_from_the_cache_and_a_stage_keep_their_sources():
    Path("in").mkdir()
    Path("in/a.txt").write_text(TEXT)
    model, store = cycling(TRUE).seats(1)[0], InMemoryStore()
    stages = [{"task": "Read it.", "outputs": OUTPUTS}]
    first, again = (extract(model, Path("in"), None, store=store, stages=stages) for _ in range(2))
    assert again.row["decided_by"] == "memory" and again.details == first.details
    assert places(again).keys() == OUTPUTS.keys()
