"""How often the bound on the error holds, in simulated audits.

Each job is run once, on a simulated panel whose models share some wrong conventions and also slip.
Each audit then labels other rows, and compares the bound with the true error of the checked file.
It is also compared with that of the unlabelled rows alone, of which it claims nothing.
"""

import argparse
import json
import random
import threading
from operator import le
from statistics import fmean
from typing import Any

from langgraph.store.memory import InMemoryStore
from recorded import replayed

from tachava import Rows, Settings, create_solver
from tachava.engine.domain.base import RunContext
from tachava.jobs.rows.checked import decided
from tachava.jobs.rows.labels.index import LabelIndex
from tachava.jobs.rows.labels.quality import doubt, draw
from tachava.jobs.rows.labels.refit import refit
from tachava.state import values
from tachava.storage.assurance import assured
from tachava.storage.journal import Journal
from tachava.storage.labels import Labels

ROWS, TOPICS, SHEET = 400, 12, 80
VALUES = list("abcd")
PANEL = ("gpt-4o-mini", "gemini-2.0-flash", "claude-3-5-haiku")
# Whether doubtful rows are labelled too.
WAYS = {"random": False, "review": True}


def invented(seed: int) -> list[dict[str, Any]]:
    rng = random.Random(seed)
    foreign, noise, slips = (rng.uniform(0, most) for most in (0.5, 0.2, 0.2))
    words = ["".join(rng.choices("bdgklmnprst", k=6)) for _ in range(400)]
    truth = rng.choices(VALUES, k=TOPICS)
    custom = [rng.choice(VALUES) if rng.random() < foreign else value for value in truth]
    rows = []
    for _ in range(ROWS):
        topic = rng.randrange(TOPICS)
        text = " ".join(rng.sample(words[6 * topic : 6 * topic + 6], 4) + rng.sample(words, 4))
        said = {m: rng.choice(VALUES) if rng.random() < slips else custom[topic] for m in PANEL}
        label = rng.choice(VALUES) if rng.random() < noise else truth[topic]
        rows.append({"text": text, "label": label, "answers": said})
    return rows


def audit_job(seed: int, audits: int) -> dict[str, list[tuple[float, float, float]]]:
    """For each way of labelling, each audit's two true errors and its bound."""
    rows, store = invented(seed), InMemoryStore()
    given = [{"text": row["text"]} for row in rows]
    job = Rows(given, outputs={"answer": VALUES}, on_unresolved="flag")
    models = [replayed(name, rows) for name in PANEL]
    solver = create_solver(models, domain=job, settings=Settings(seed=seed), store=store)
    output = solver.invoke({"task": "Sort it."}, output_keys=["run_id", "head"])
    journal, head = Journal(store, output["run_id"]), output["head"]
    domain: Any = job._open(RunContext(output["run_id"], journal, threading.Event()))
    ranks = {
        i: found for i, record, level in assured(journal, head) if (found := doubt(record, level))
    }
    doubtful = sorted(ranks, key=lambda index: ranks[index])

    found: dict[str, list[tuple[float, float, float]]] = {way: [] for way in WAYS}
    for number in range(audits):
        for way, is_reviewed in WAYS.items():
            sheet = draw(ROWS, SHEET, f"{seed} {number}", doubtful if is_reviewed else ())
            own = {index: {"answer": rows[index]["label"]} for index in sheet.random + sheet.picked}
            labels = Labels(["answer"], given=own, drawn=sheet.drawn)
            refit(LabelIndex(labels, domain.dataset), domain.dataset, journal, head, domain)
            wrong = sum(
                values.load(record.outputs or "{}").get("answer") != row["label"]
                for row, record in zip(rows, decided(journal, head), strict=True)
            )
            bound = labels.quality["answer"]["error_at_most"]
            found[way].append((wrong / ROWS, wrong / (ROWS - len(own)), bound))
    return found


def measure(jobs: int, audits: int) -> dict[str, dict[str, float]]:
    found = [audit_job(seed, audits) for seed in range(jobs)]
    told = {}
    for way in WAYS:
        errors, rest, bounds = zip(*(audit for job in found for audit in job[way]), strict=True)
        told[way] = {
            "audits": len(bounds),
            "held": sum(map(le, errors, bounds)),
            "held_of_unlabelled": sum(map(le, rest, bounds)),
            "error": round(fmean(errors), 3),
            "bound": round(fmean(bounds), 3),
        }
    return told


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=20)
    parser.add_argument("--audits", type=int, default=50, help="for each job")
    print(json.dumps(measure(**vars(parser.parse_args())), indent=1))


if __name__ == "__main__":
    main()
