"""How near a pilot's forecast of calls comes to the run's own, on recorded answers.

Usage: python benchmarks/forecasts.py FOLDER [--sets NAME…] [--cases NAME…] [--pilots N]
[--sample N]

Each job is run once, and forecast by pilots with the seeds 0, 1, …, of which 0 is the default.
A replayed model always repeats itself, so the model that wavers is simulated: it gives, at random,
the recorded answer of any model of the panel.
"""

import argparse
import random
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from recorded import SETS, Row, job, read

from tachava import Rows, Settings, create_solver
from tachava.graphs.estimate.forecast import forecast
from tachava.graphs.estimate.pilot import SAMPLE, run_pilot

LABELS, NEAR = 100, 0.25
# Whether each job has a panel, an expert and labels.
CASES = {
    "one": (False, False, False),
    "wavering": (False, False, False),
    "panel": (True, False, False),
    "panel+expert": (True, True, False),
    "one+expert+labels": (False, True, True),
    "panel+expert+labels": (True, True, True),
}


class Wavering:
    """Stands in for a replayed model's answers."""

    def __init__(self, rows: Sequence[Row], panel: Sequence[str], seed: int) -> None:
        self._answers = {row["text"]: [row["answers"][name] for name in panel] for row in rows}
        self._random = random.Random(seed)

    def __getitem__(self, text: str) -> str | None:
        return self._random.choice(self._answers[text])


def built(name: str, rows: Sequence[Row], case: str, seed: int) -> tuple[Rows, dict[str, Any]]:
    (_, panel, expert, _), (has_panel, has_expert, has_labels) = SETS[name], CASES[case]
    labelled = set(random.Random(0).sample(range(len(rows)), LABELS * has_labels))
    workers = panel if has_panel else panel[1:2]
    domain, models = job(name, rows, workers, expert if has_expert else None, labelled)
    if case == "wavering":
        models["worker"][0].answers = Wavering(rows, panel, seed)
    return domain, models


def report(name: str, rows: Sequence[Row], case: str, pilots: int, sample: int) -> None:
    given, (domain, models) = {"task": SETS[name][0]}, built(name, rows, case, 1)
    solver = create_solver(models, domain=domain, settings=Settings(seed=1))
    calls, found, spent = solver.invoke(given)["usage"]["calls"], [], []
    for seed in range(pilots):
        domain, models = built(name, rows, case, seed)
        trial = run_pilot(domain, given, models, Settings(seed=seed), sample)
        found.append(forecast(trial))
        spent.append(trial.state["usage"]["calls"])
    ratios = [own.calls / calls for own in found]
    near = sum(abs(ratio - 1) <= NEAR for ratio in ratios)
    held = sum(own.calls_between[0] <= calls <= own.calls_between[1] for own in found)
    print(
        f"| {name} | {case} | {calls:,} | {found[0].calls:,} ({ratios[0]:.2f}) "
        f"| {fmean(ratios):.2f} | {near} of {pilots} | {held} of {pilots} | {fmean(spent):.0f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    sets = ["uk-acts-policy", "laws-da", "laws-nl"]
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=sets)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--pilots", type=int, default=10)
    parser.add_argument("--sample", type=int, default=SAMPLE)
    options = parser.parse_args()
    print("| set | job | calls | forecast | mean ratio | within a quarter | in range | pilot |")
    for name in options.sets:
        rows = read(options.folder, name)
        for case in options.cases:
            report(name, rows, case, options.pilots, options.sample)


if __name__ == "__main__":
    main()
