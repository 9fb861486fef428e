"""Categorising 50 bank transactions on the embedded model, against one sample a row.

The transactions are invented and model-labelled. Strategies share their samples (see `paired`).
"""

import argparse
import json
import random
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from paired import Paired

from tachava import Rows, Settings, create_solver
from tachava.journal.checked import checked_rows
from tachava.journal.journal import Journal
from tachava.models.roster import EMBEDDED

LABELLED = {
    "food": "Corner bakery; Freshway supermarket; Pizza delivery; Fish market; Coffee and bagel; "
    "Greengrocer; Noodle bar; Butcher; Office canteen; Ice cream van",
    "transport": "City rail pass; Airport taxi; Petrol station; Bus fare; Car park; Ferry ticket; "
    "Bridge toll; Bike hire; Tram top-up; Flight to Rome",
    "housing": "Monthly rent; Mortgage payment; Roof repair; Landlord deposit; Plumber; "
    "Home insurance; Property tax; Letting agent fee; Locksmith; Boiler service",
    "health": "Pharmacy; Dental check-up; Eye test; Physiotherapy; Flu jab; Hospital bill; "
    "Blood test; Hearing aid; Prescription; Doctor's visit",
    "leisure": "Cinema; Concert tickets; Video game; Bowling alley; Museum entry; Theme park; "
    "Film streaming; Theatre; Zoo pass; Board game shop",
}


def measure(strategy: Any, spec: str, checks: Any) -> dict[str, Any]:
    labelled = [(text, label) for label, texts in LABELLED.items() for text in texts.split("; ")]
    random.Random(1).shuffle(labelled)
    rows = Rows(
        [{"payee": text} for text, _ in labelled],
        outputs={"category": list(LABELLED)},
        independent=True,
        on_unresolved="flag",
    )
    model, store = Paired(spec=spec), InMemoryStore()
    settings = Settings(strategy=strategy, checks=checks, seed=1)
    solver = create_solver(
        model, domain=rows, settings=settings, checkpointer=InMemorySaver(), store=store
    )
    config: Any = {"configurable": {"thread_id": "benchmark"}}
    output = solver.invoke({"task": "Categorise the payment."}, config)
    checked = checked_rows(
        Journal(store, output["run_id"]), solver.get_state(config).values["head"]
    )
    found = [(row, label) for row, (_, label) in zip(checked, labelled, strict=True)]
    flagged = [row["row"] for row, _ in found if row["assurance"] == "flagged"]
    kept = [(row, label) for row, label in found if row["row"] not in flagged]
    wrong = [row for row, label in kept if row["outputs"]["category"] != label]
    return {
        "strategy": strategy,
        "right": len(kept) - len(wrong),
        "wrong": [row["row"] for row in wrong],
        "flagged": flagged,
        "divided": [row["row"] for row, _ in kept if len(row["votes"]) > 1],
        "calls": output["usage"]["calls"],
        "cpu_seconds": round(model.seconds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strategies", nargs="+", default=["single", "vote", "tac"])
    parser.add_argument("--checks", default="auto")
    parser.add_argument("--model", default=EMBEDDED)
    options = parser.parse_args()
    for strategy in options.strategies:
        print(json.dumps(measure(strategy, options.model, options.checks)), flush=True)


if __name__ == "__main__":
    main()
