"""How outputs are written: in a task file, as type hints, and as a pydantic model."""

import datetime
import enum
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Literal

import pytest
import yaml
from extracting import cycling, extract
from pydantic import AwareDatetime, BaseModel, Field, field_validator, model_validator

from tachava import InputError
from tachava.jobs.rows.output_specs import outputs_of


def read(written):
    (output,) = outputs_of(yaml.safe_load(f"x: {written}"))
    return output


def asked(model):
    return model.calls[0].schema["properties"]["row_1"]["properties"]


@pytest.mark.parametrize(
    ("written", "told"),
    [
        ("{type: str, description: The IBAN}", "Set x to text. The IBAN"),
        ("{type: str | None, from_text: true}", "text, copied exactly from the text, or None."),
        ("{type: [a, b], description: Which}", "Set x to one of 'a', 'b'. Which"),
        ("{type: set, of: {a: First, b: Last}}", "each item one of 'a' (First), 'b' (Last)"),
        ("{type: list, of: date}", "a list, each item a date"),
        ("{type: list, of: {name: str}}", "a list, each item a record {'name': text}"),
        ("{name: str, type: [a, b]}", "a record {'name': text; 'type': one of 'a', 'b'}"),
        ("{type: record, fields: {type: str}}", "a record {'type': text}"),
        ("{type: On the type of card, fee: On fees}", "- 'type': On the type of card"),
        ("{note: Text, day: Date}", "- 'day': Date"),
    ],
)
def test_a_task_file_is_read_as_it_is_meant(written, told):
    assert told in read(written).instruction and read(written).schema


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("[[a, b]]", "type: set, of"),
        ("[str]", "type: list, of"),
        ("[{name: str}]", "single values"),
        ("{type: str, descripton: IBAN}", "Did you mean description"),
        ("{type: flaot, description: Sum}", "Did you mean float"),
        ("{description: The IBAN}", "needs a type"),
        ("{type: str, tolerance: 1}", "only a number"),
        ("{type: float, tolerance: 5%}", "a number of 0 or more"),
        ("{type: float, tolerance: -1}", "a number of 0 or more"),
        ("{type: str, from_text: maybe}", "true or false"),
        ("{type: bool, from_text: true}", "do not stand in a text"),
        ("{type: text, from_text: true}", "use the type str"),
        ("{type: str, of: [a, b]}", "set or list"),
        ("{type: set, of: []}", "allows no value"),
        ("{type: list, fields: {a: strr}}", "x.a has the unknown type"),
    ],
)
def test_a_mistake_is_named_before_any_call(written, message):
    with pytest.raises(InputError, match=message):
        read(written)


class Unit(enum.Enum):
    KG = "kg"
    BOX = "box"


class Line(BaseModel):
    """One line of the order."""

    unit: Unit | None


class Invoice(BaseModel):
    """An invoice from a supplier."""

    price: float = Field(multiple_of=0.01)
    code: str = Field(pattern=r"^\p{Lu}+$")
    total: Decimal = Field(ge=0)
    sent: AwareDatetime
    kind: Literal["new", "repeat"] | None
    lines: list[Line]

    @field_validator("code", mode="before")
    @classmethod
    def _upper(cls, code):
        return code.strip().upper()


INVOICE = {
    "price": 19.99,
    "code": " éb ",
    "total": 1234.5,
    "sent": "2025-03-04T09:30:00+01:00",
    "kind": None,
    "lines": [{"unit": "kg"}],
}


def test_a_model_is_validated_by_pydantic_and_keeps_what_its_validators_made():
    found = extract(cycling(INVOICE), "?", Invoice)
    numbers = {"price": Fraction("19.99"), "total": Fraction("1234.5")}
    assert (found.row["assurance"], found.values) == ("agreed", INVOICE | numbers | {"code": "ÉB"})


def test_all_that_a_model_says_of_its_fields_reaches_the_prompt_or_the_schema():
    extract(model := cycling(INVOICE), "?", Invoice)
    for told in ("An invoice from a supplier.", "One line of the order.", "offset from UTC"):
        assert told in model.calls[0].text
    assert asked(model)["total"] == {"type": "number"}
    assert asked(model)["kind"]["anyOf"][0]["enum"] == ["new", "repeat"]
    assert asked(model)["lines"]["items"]["properties"]["unit"]["anyOf"][0]["enum"] == ["kg", "box"]


def test_a_field_that_pydantic_refuses_leaves_the_others_standing():
    found = extract(cycling(INVOICE | {"sent": "2025-03-04T09:30:00"}), "?", Invoice)
    assert "timezone" in found.details["sent"]["problem"] and found.values["price"]


def test_a_label_is_checked_by_the_same_rules():
    price, code, *_ = outputs_of(Invoice)
    assert price.labelled("19.99") == {"price": Fraction("19.99")}
    assert code.labelled("ÉB") == {"code": "ÉB"}


def test_a_validator_that_raises_costs_its_row_and_not_the_run():
    class Country(BaseModel):
        code: str

        @field_validator("code")
        @classmethod
        def _known(cls, code):
            return {"UK": "GB"}[code]

    model = cycling({"code": "UK"})
    model.handlers["sample"] = lambda call: {"row_1": {"code": call.row["text"]}}
    model.handlers["proposal"] = lambda call: f"code = {call.row['text']!r}"
    good, bad = extract(model, [{"text": "UK"}, {"text": "Narnia"}], Country).rows
    assert good["outputs"] == {"code": "GB"} and "KeyError: 'Narnia'" in bad["problem"]


def test_a_validator_runs_once_on_an_answer_that_is_put_together_from_several_samples():
    class Payment(BaseModel):
        cents: int
        a: int
        b: int
        c: int
        d: int

        @model_validator(mode="after")
        def _in_cents(self):
            self.cents *= 100
            return self

    right = dict.fromkeys(Payment.model_fields, 1)
    found = extract(cycling(*(right | {name: 2} for name in right)), "?", Payment)
    assert found.values == right | {"cents": 100}


def test_a_type_hint_is_validated_by_pydantic_too():
    outputs = {"price": Annotated[float, Field(multiple_of=0.01)], "days": set[datetime.date]}
    found = extract(cycling({"price": 19.99, "days": ["2025-03-05", "2025-03-04"]}), "?", outputs)
    assert found.values == {"price": Fraction("19.99"), "days": ["2025-03-04", "2025-03-05"]}


def test_a_field_takes_our_keys_in_its_json_schema_extra():
    class Receipt(BaseModel):
        total: float = Field(json_schema_extra={"from_text": True})
        why: str = Field(json_schema_extra={"free_text": True})

    model = cycling(*({"total": 9, "why": f"Reason {n}"} for n in range(3)))
    found = extract(model, "Total 9.00", Receipt)
    assert (found.row["assurance"], found.details["total"]["source"]["text"]) == ("agreed", "9.00")
