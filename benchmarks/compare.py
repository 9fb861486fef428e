"""Compare strategies on any model, real or simulated, and draw success against cost.

Several --model values make a sweep. Run n of each cell has seed n, for the engine and for a
simulated model alike. `tac-x` is tac with x taken out.
"""

import argparse
import statistics
from collections import Counter
from pathlib import Path
from typing import Any

from paired import Paired
from tasks import ARMS, TASKS, Trial, trial, wilson

from tachava import InputError
from tachava.models.simulated.chat_model import parse_rates
from tachava.state.tally import least_margin

HEADER = (
    "| model | task | strategy | solved (95% interval) | honestly failed | confidently wrong "
    "| calls a step | tokens a step |\n|---|---|---|---|---|---|---|---|"
)
MAKER_TARGET = 0.95
MAKER_MARGIN = 3

Cell = tuple[str, str, str]  # model, task, strategy


def run_cell(cell: Cell, options: argparse.Namespace) -> list[Trial]:
    model, task, arm = cell
    size = options.disks if task == "hanoi" else options.steps
    steps = 2**size - 1 if task == "hanoi" else size
    settings: dict[str, Any] = {
        "actions_per_call": options.actions_per_call,
        "margin": options.margin,
        "max_calls": options.calls_per_step * steps + 200,
    }
    simulated = model.startswith("sim:")
    if arm in ("maker", "vote+verifier") and options.margin is None:
        # MAKER measures the error rate beforehand and fixes k, so it is told the true one.
        error = parse_rates(model[4:]).error if simulated else None
        known = error is not None and error < 0.5
        settings["margin"] = least_margin(1 - error, steps, MAKER_TARGET) if known else MAKER_MARGIN
    if arm in ("single", "maker"):
        settings["actions_per_call"] = 1

    def seeded(seed: int) -> Any:
        if simulated:
            return f"{model},seed={seed}"
        return Paired(spec=model) if model.startswith("local:") else model

    seeds = range(1, options.runs + 1)
    return [
        trial(task, size, arm, seeded(seed), options.checked, seed=seed, **settings)
        for seed in seeds
    ]


def calls_per_step(trials: list[Trial]) -> float:
    return statistics.fmean(t.calls / t.steps for t in trials)


def row(cell: Cell, trials: list[Trial]) -> str:
    outcomes, runs = Counter(t.outcome for t in trials), len(trials)
    low, high = wilson(outcomes["solved"], runs)
    calls = f"{calls_per_step(trials):.2f}"
    if runs > 1:
        calls += f" ± {1.96 * statistics.stdev(t.calls / t.steps for t in trials) / runs**0.5:.2f}"
    cells = (
        cell[0].replace("sim:", "simulated: "),
        *cell[1:],
        f"{outcomes['solved']}/{runs} ({low:.0%} to {high:.0%})",
        outcomes["honestly_failed"],
        outcomes["confidently_wrong"],
        calls,
        f"{statistics.fmean(t.tokens / t.steps for t in trials):,.0f}",
    )
    return f"| {' | '.join(map(str, cells))} |"


def draw(results: dict[Cell, list[Trial]], path: Path) -> None:
    from matplotlib.figure import Figure

    panels = list(dict.fromkeys(cell[:2] for cell in results))
    figure = Figure(figsize=(7, 3.6 * len(panels)), layout="constrained")
    for panel, (axes,) in zip(panels, figure.subplots(len(panels), squeeze=False), strict=True):
        for (*where, arm), trials in results.items():
            if tuple(where) != panel:
                continue
            outcomes = Counter(t.outcome for t in trials)
            share, (low, high) = (
                outcomes["solved"] / len(trials),
                wilson(outcomes["solved"], len(trials)),
            )
            axes.errorbar(
                calls_per_step(trials),
                share,
                yerr=[[max(0, share - low)], [max(0, high - share)]],
                fmt="X" if outcomes["confidently_wrong"] else "o",
                capsize=3,
                label=f"{arm} ({outcomes['confidently_wrong']} confidently wrong)",
            )
        title = f"{panel[1]}, {panel[0].replace('sim:', 'simulated: ')}"
        axes.set(title=title, xlabel="calls per step of the task", ylabel="share solved")
        axes.set(xlim=(0, None), ylim=(-0.05, 1.05))
        axes.legend(fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", default=["sim:error=0.0022,traps=0.001"])
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=["hanoi"])
    parser.add_argument("--strategies", nargs="+", choices=list(ARMS), default=list(ARMS))
    parser.add_argument("--disks", type=int, default=10)
    parser.add_argument("--steps", type=int, default=100, help="for the tasks other than hanoi")
    parser.add_argument("--checked", action="store_true", help="give those tasks a goal")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--margin", type=int)
    parser.add_argument("--actions-per-call", type=int, default=1)
    parser.add_argument("--calls-per-step", type=int, default=100, help="the budget of a run")
    parser.add_argument("--plot", type=Path, help="a .png or .svg file to draw")
    options = parser.parse_args(arguments)
    for name in ("disks", "steps", "runs", "actions_per_call", "calls_per_step", "margin"):
        if (value := getattr(options, name)) is not None and value < 1:
            parser.error(f"--{name.replace('_', '-')} must be at least 1, not {value}")

    print(HEADER, flush=True)
    results: dict[Cell, list[Trial]] = {}
    for cell in (
        (m, t, a) for m in options.model for t in options.tasks for a in options.strategies
    ):
        try:
            results[cell] = run_cell(cell, options)
        except InputError as error:
            parser.exit(2, f"{error}\n")
        print(row(cell, results[cell]), flush=True)
    if options.plot:
        draw(results, options.plot)


if __name__ == "__main__":
    main()
