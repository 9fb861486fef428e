"""How many true values of receipts are traced to their text, and how many false ones pass.

FILE has a JSON object a line, with a receipt's `text` and its true `fields`: company, date, address
and total. Whether a value stands in a text is judged here too, by code that shares nothing with
the product's and knows only the spellings of these receipts.
"""

import argparse
import datetime
import json
import random
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from tachava import Rows, Settings, create_solver
from tachava.jobs.rows.checked import checked_rows
from tachava.storage.database import thread
from tachava.storage.journal import Journal
from tachava.storage.records import Source

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from scripted import Call, Scripted

Value = str | Fraction | datetime.date
OUTPUTS = {
    "company": {"type": "str", "description": "The name of the shop"},
    "date": {"type": "str", "description": "The date, as it is written"},
    "address": {"type": "str", "description": "The address of the shop"},
    "total": {"type": "str", "description": "The amount paid, as it is written"},
    "total_number": {"type": "float", "description": "The amount paid"},
    "iso_date": {"type": "date", "description": "The date of the purchase"},
}
KINDS = ("true", "changed", "invented")
DAY_FIRST = ("%d %m %Y", "%d %m %y", "%d %b %Y", "%d %b %y", "%d %B %Y")
OTHER_ORDERS = ("%m %d %Y", "%m %d %y", "%Y %m %d", "%y %m %d", "%b %d %Y")
UNPUNCTUATED = ("%Y%m%d", "%d%m%Y")
# The search was written with only so many receipts in view.
SEEN = 25


@dataclass(frozen=True)
class Trial:
    receipt: int
    kind: str
    output: str
    value: Value


def dates_of(text: str) -> list[datetime.date]:
    dates = []
    for form in (*DAY_FIRST, *OTHER_ORDERS, *UNPUNCTUATED):
        with suppress(ValueError):
            dates.append(datetime.datetime.strptime(re.sub(r"\W+", " ", text), form).date())
    return dates


def reads_as(span: str, value: Value) -> bool:
    if isinstance(value, datetime.date):
        return value in dates_of(span)
    if isinstance(value, Fraction):
        digits = re.fullmatch(r"(?:RM|\$)?(\d+(?:,\d{3})*(?:\.\d+)?|\.\d+)", span)
        return bool(digits) and Fraction(digits[1].replace(",", "")) == value
    ungrouped = (re.sub(r"(?<=\d),(?=\d{3}\.\d)", "", own.lower()) for own in (span, value))
    letters = [re.findall(r"\d+(?:\.\d+)*|[a-z]", own) for own in ungrouped]
    return letters[0] == letters[1]


def stands_at(text: str, source: Source, value: Value) -> bool:
    """Whether the span reads as the value, and is cut from no longer number."""
    start, end = source["start"], source["end"]
    is_cut = any(
        number.start() < at < number.end()
        for number in re.finditer(r"\d+(?:\.\d+)*", text)
        for at in (start, end)
    )
    return text[start:end] == source["text"] and reads_as(source["text"], value) and not is_cut


def true_values(fields: dict[str, str]) -> dict[str, Value]:
    total = Fraction(re.sub(r"[^\d.]", "", fields["total"]))
    return {**fields, "total_number": total, "iso_date": dates_of(fields["date"])[0]}


def with_a_digit_changed(value: Value, rng: random.Random) -> Iterator[Value]:
    """For each digit of the value, the value with another digit in that place."""
    text = f"{float(value):.2f}" if isinstance(value, Fraction) else str(value)
    for digit in re.finditer(r"\d", text):
        other = rng.choice([own for own in "0123456789" if own != digit[0]])
        changed = text[: digit.start()] + other + text[digit.end() :]
        with suppress(ValueError):  # no such day
            is_date = isinstance(value, datetime.date)
            yield datetime.date.fromisoformat(changed) if is_date else type(value)(changed)


def trials(receipts: list[dict[str, Any]], seed: int) -> Iterator[Trial]:
    """An invented value is the true one of another receipt, so it is a plausible one."""
    rng, truths = random.Random(seed), [true_values(own["fields"]) for own in receipts]
    for receipt, truth in enumerate(truths):
        for output, value in truth.items():
            yield Trial(receipt, "true", output, value)
            for changed in with_a_digit_changed(value, rng):
                yield Trial(receipt, "changed", output, changed)
            others = [own[output] for own in truths if own.get(output, value) != value]
            for invented in rng.sample(others, min(2, len(others))):
                yield Trial(receipt, "invented", output, invented)


def extracted(texts: list[str], tried: list[Trial], output: str) -> Iterator[Source | None]:
    """Run a job with a row for each trial, on a model that gives the trial's value every time."""
    # In letters, since a value is looked for in every cell.
    keys = [f"{n:b}".replace("0", "q").replace("1", "z") for n in range(len(tried))]
    rows = [{"key": key, "text": texts[own.receipt]} for key, own in zip(keys, tried, strict=True)]
    answers = dict(zip(keys, (own.value for own in tried), strict=True))

    def worker(call: Call) -> Any:
        value = answers[call.row["key"]]
        said = float(value) if isinstance(value, Fraction) else str(value)
        return {"row_1": {output: said}} if call.title == "sample" else f"{output} = {said!r}"

    domain = Rows(
        rows, outputs={output: {**OUTPUTS[output], "from_text": True}}, on_unresolved="flag"
    )
    store, config = InMemoryStore(), thread("receipts")
    solver = create_solver(
        Scripted(worker=worker),
        domain=domain,
        settings=Settings(seed=1),
        checkpointer=InMemorySaver(),
        store=store,
    )
    result = solver.invoke({"task": "Read the receipt."}, config)
    if "__interrupt__" in result:  # most values are false, so the job pauses to say that rows fail
        solver.invoke(Command(resume=True), config)
    state = solver.get_state(config).values
    for row in checked_rows(Journal(store, state["header"]["id"]), state["head"]):
        source = row["details"][output]["source"]
        is_vetoed = "is not in the text" in (row["problem"] or "")
        if is_vetoed == bool(source):
            raise RuntimeError(f"A value was neither traced nor vetoed: {row}")
        yield source


def traced(texts: list[str], tried: list[Trial]) -> Iterator[tuple[Trial, Source | None]]:
    for output in OUTPUTS:
        if own := [trial for trial in tried if trial.output == output]:
            yield from zip(own, extracted(texts, own, output), strict=True)


def measure(
    receipts: list[dict[str, Any]], seed: int = 1, kinds: Collection[str] = KINDS
) -> tuple[Counter[str], list[str]]:
    """The counts, and a line for each true value that was missed and each false one that passed."""
    texts = [own["text"] for own in receipts]
    tried = [trial for trial in trials(receipts, seed) if trial.kind in kinds]
    counts, notes = Counter[str](), []
    for trial, source in traced(texts, tried):
        text, name = texts[trial.receipt], receipts[trial.receipt]["id"]
        said = f"{name} {trial.kind} {trial.output} {str(trial.value)!r}"
        counts[trial.kind] += 1
        if source is None:
            notes += [f"{said}: not found"] * (trial.kind == "true")
            continue
        stands = stands_at(text, source, trial.value)
        counts[f"{trial.kind}, {'in the text' if stands else 'wrongly passed'}"] += 1
        if trial.kind != "true" or not stands:
            around = text[max(source["start"] - 20, 0) : source["end"] + 10]
            notes.append(f"{said}: {'stands' if stands else 'WRONGLY PASSED'} in {around!r}")
    return counts, notes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    receipts = [json.loads(line) for line in options.file.read_text("utf-8").splitlines()]
    for name, part in (("seen", receipts[:SEEN]), ("unseen", receipts[SEEN:])):
        counts, notes = measure(part, options.seed)
        print(*notes, json.dumps({"receipts": name, **dict(sorted(counts.items()))}), sep="\n")


if __name__ == "__main__":
    main()
