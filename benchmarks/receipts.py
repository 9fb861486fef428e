"""Four fields of real receipts, read by a real model: one sample against the defaults.

The one sample has no source check, as a plain call has none. Texts are compared by their letters
and digits. A value is *caught* if some sample gave it, it is wrong, and it is not in the text.
"""

import argparse
import datetime
import json
import re
from collections import Counter
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

from dateutil import parser as dates
from langchain_core.outputs import ChatResult
from paired import Paired

from tachava import Rows, Settings, create_solver
from tachava.jobs.rows.source_text import SourceText
from tachava.models.role_models import EMBEDDED

TASK = "Read the receipt."
FIELDS = {
    "company": ("str", "The name of the company that issued it."),
    "date": ("date", "The day of the sale. The receipt has the day before the month."),
    "address": ("str", "The company's whole address."),
    "total": ("float", "The amount to be paid."),
}


class Recording(Paired):
    answers: list[dict[str, Any]]

    def _generate(self, *args: Any, **options: Any) -> ChatResult:
        result = super()._generate(*args, **options)
        with suppress(ValueError, KeyError):
            self.answers.append(json.loads(result.generations[0].text)["row_1"])
        return result


def typed(name: str, value: Any, *, is_label: bool = False) -> Any:
    """A value as `SourceText` takes it, or None if it is none of its type."""
    with suppress(ValueError, TypeError):
        if name == "total":
            return Fraction(re.sub(r"[^\d.-]", "", str(value)))
        if name == "date" and is_label:
            return dates.parse(value, dayfirst=not re.match(r"\d{4}", value)).date()
        return datetime.date.fromisoformat(str(value)) if name == "date" else value
    return None


def is_right(name: str, value: Any, label: str) -> bool:
    given, wanted = typed(name, value), typed(name, label, is_label=True)
    if isinstance(given, str):
        return re.sub(r"\W", "", given).casefold() == re.sub(r"\W", "", wanted).casefold()
    return given is not None and given == wanted


def read(model: Paired, text: str, *, is_plain: bool) -> tuple[dict[str, Any], int]:
    outputs = {
        name: {"type": kind, "description": meaning, "from_text": not is_plain}
        for name, (kind, meaning) in FIELDS.items()
    }
    rows = Rows([{"text": text}], outputs=outputs, on_unresolved="flag")
    settings = Settings(seed=1, strategy="single" if is_plain else "tac")
    output = create_solver(model, domain=rows, settings=settings).invoke({"task": TASK})
    return rows.records()[0], output["usage"]["calls"]


def scored(model: Recording, receipt: dict[str, Any]) -> Counter[str]:
    text, labels, score = receipt["text"], receipt["fields"], Counter(receipts=1)
    for arm in ("single", "defaults"):
        model.answers.clear()
        row, score[f"{arm} calls"] = read(model, text, is_plain=arm == "single")
        for name in FIELDS:
            verdict = "right" if is_right(name, row[name], labels[name]) else "wrong"
            score[f"{arm} {'blank' if row[name] is None else verdict}"] += 1
    source = SourceText(text)
    for name, value in {(name, own.get(name)) for own in model.answers for name in FIELDS}:
        is_there = (own := typed(name, value)) is not None and source.find(own) is not None
        if not is_right(name, value, labels[name]):
            score["wrong values"] += 1
            score["caught"] += own is not None and not is_there
        elif not is_there:
            score["right values refused"] += 1
    return score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--receipts", type=int, default=12)
    parser.add_argument("--skip", type=int, default=0, help="the receipts to pass over first")
    parser.add_argument("--model", default=EMBEDDED)
    options = parser.parse_args()
    model, total = Recording(spec=options.model, answers=[]), Counter[str]()
    for line in options.file.read_text().splitlines()[options.skip :][: options.receipts]:
        total.update(score := scored(model, receipt := json.loads(line)))
        print(" ", receipt["id"], json.dumps(score), flush=True)
    print(json.dumps(total))


if __name__ == "__main__":
    main()
