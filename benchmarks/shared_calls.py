"""Banking77 rows on a real small model, at one row a call and at several.

Usage: python benchmarks/shared_calls.py FILE [--sizes 1 8] [--margin 1], with FILE as for
intents.py. With a margin of 1 each row gets one sample, so the accuracy is that of the calls.
"""

import argparse
import ast
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from intents import LARGE, drawn
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatResult
from langgraph.store.memory import InMemoryStore
from paired import Paired

from tachava import Rows, Settings, create_solver
from tachava.jobs.rows.checked import checked_rows
from tachava.storage.journal import Journal


class Overheard(Paired):
    """Notes each row's answer under the size of its call, also where the run then discards it."""

    heard: Any

    def _generate(self, messages: list[BaseMessage], *more: Any, **options: Any) -> ChatResult:
        result = super()._generate(messages, *more, **options)
        rows = re.findall(r"^(row_\d+): (.*)$", messages[-1].text, re.MULTILINE)
        for key, shown in rows:
            said = re.search(rf'"{key}":\s*{{\s*"intent":\s*"([^"]*)"', result.generations[0].text)
            self.heard[len(rows)].append((ast.literal_eval(shown)["text"], said and said[1]))
        return result


def measure(path: Path, spec: str, count: int, size: int, margin: int, seed: int) -> dict[str, Any]:
    rows = drawn(path, seed)[0][:count]
    truth = {row["text"]: row["label"] for row in rows}
    domain = Rows(
        [{"text": row["text"]} for row in rows],
        outputs={"intent": sorted({*truth.values()})},
        on_unresolved="flag",
    )
    model, store = Overheard(spec=spec, name=spec, heard=defaultdict(list)), InMemoryStore()
    settings = Settings(
        margin=margin,
        rows_per_call=size,
        checks="none",
        seed=seed,
        profile={"one_row_per_call": False},
    )
    output = create_solver(model, domain=domain, settings=settings, store=store).invoke(
        {"task": "Give the intent of the bank customer's message."},
        output_keys=["run_id", "head", "usage"],
    )
    found = zip(checked_rows(Journal(store, output["run_id"]), output["head"]), rows, strict=True)
    return {
        "rows_per_call": size,
        "right": sum(ours["outputs"].get("intent") == row["label"] for ours, row in found),
        "rows": len(rows),
        "right_by_size_of_call": {
            own: f"{sum(truth[text] == said for text, said in answers)} of {len(answers)}"
            for own, answers in model.heard.items()
        },
        **{name: output["usage"][name] for name in ("calls", "input_tokens", "output_tokens")},
        "cpu_seconds": round(model.seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", default=LARGE)
    parser.add_argument("--rows", type=int, default=40)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 8])
    parser.add_argument("--margin", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    for size in given.sizes:
        found = measure(given.file, given.model, given.rows, size, given.margin, given.seed)
        print(json.dumps(found), flush=True)


if __name__ == "__main__":
    main()
