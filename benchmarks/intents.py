"""Banking77 rows of six intents on real small models: one sample, a panel, an expert, and labels.

Usage: python benchmarks/intents.py FILE [--arms …], where FILE has lines of {"text", "label"}.
The intents and the rows are drawn by a seed. The labelled rows are others, and are not scored.
"""

import argparse
import json
import random
from pathlib import Path
from typing import Any

from langgraph.store.memory import InMemoryStore
from paired import Paired

from tachava import Rows, Settings, create_solver
from tachava.jobs.rows.checked import checked_rows
from tachava.storage.journal import Journal

LARGE, SMALL = (f"local:HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("1.7B", "360M"))
EXPERT = "local:HuggingFaceTB/SmolLM3-3B"
INTENTS, SCORED, LABELLED = 6, 10, 3
# The models by role, the strategy, and whether there are labels.
ARMS: dict[str, tuple[dict[str, list[str]], str, bool]] = {
    "1.7B": ({"worker": [LARGE]}, "single", False),
    "360M": ({"worker": [SMALL]}, "single", False),
    "3B": ({"worker": [EXPERT]}, "single", False),
    "panel": ({"worker": [LARGE, SMALL]}, "tac", False),
    "expert": ({"worker": [LARGE, SMALL], "expert": [EXPERT]}, "tac", False),
    "labels": ({"worker": [LARGE, SMALL], "expert": [EXPERT]}, "tac", True),
}


def drawn(path: Path, seed: int) -> tuple[list[dict[str, str]], list[dict[str, str]]]:
    rows, rng = [json.loads(line) for line in path.open(encoding="utf-8")], random.Random(seed)
    scored, labelled = [], []
    for intent in rng.sample(sorted({row["label"] for row in rows}), INTENTS):
        own = rng.sample([row for row in rows if row["label"] == intent], SCORED + LABELLED)
        scored, labelled = scored + own[:SCORED], labelled + own[SCORED:]
    return rng.sample(scored, len(scored)), rng.sample(labelled, len(labelled))


def measure(arm: str, path: Path, seed: int) -> dict[str, Any]:
    roles, strategy, has_labels = ARMS[arm]
    scored, labelled = drawn(path, seed)
    given = [{"text": row["text"], "checked": None} for row in scored]
    given += [{"text": row["text"], "checked": row["label"]} for row in labelled * has_labels]
    domain = Rows(
        given,
        outputs={"intent": sorted({row["label"] for row in labelled})},
        labels={"intent": "checked"},
        independent=True,
        on_unresolved="flag",
    )
    models = {role: [Paired(spec=s, name=s) for s in specs] for role, specs in roles.items()}
    store, settings = InMemoryStore(), Settings.model_validate({"strategy": strategy, "seed": seed})
    output = create_solver(models, domain=domain, settings=settings, store=store).invoke(
        {"task": "Give the intent of the bank customer's message."},
        output_keys=["run_id", "head", "usage", "decided_by", "quality"],
    )
    found = zip(
        checked_rows(Journal(store, output["run_id"]), output["head"]), scored, strict=False
    )
    verdicts = [
        (r["assurance"], r["outputs"].get("intent") == truth["label"]) for r, truth in found
    ]
    return {
        "arm": arm,
        "right": sum(right for _, right in verdicts),
        "wrong_and_agreed": verdicts.count(("agreed", False)),
        "flagged": verdicts.count(("flagged", False)),
        "calls": output["usage"]["calls"],
        "decided_by": output["decided_by"],
        "quality": output["quality"],
        "cpu_seconds": round(sum(model.seconds for own in models.values() for model in own)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--arms", nargs="+", choices=list(ARMS), default=list(ARMS))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for arm in options.arms:
        print(json.dumps(measure(arm, options.file, options.seed)), flush=True)


if __name__ == "__main__":
    main()
