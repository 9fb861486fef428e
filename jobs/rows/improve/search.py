"""The search for a better wording, which GEPA steers, and the test of what it finds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ....engine.domain.evaluator import Evaluator
from ....engine.roles import worker
from ....engine.runtime.replay import Replaying
from ....engine.runtime.run import Run
from ....state.errors import InputError, PauseRun, RedFlag
from .. import prompts
from ..state import RowInput
from . import wording
from .verdict import BATCH, LEAST_ROWS, Comparison, split
from .wording import Answered, Wording

MOST_ROUNDS = 60


@dataclass(frozen=True)
class Found:
    wording: Wording
    comparison: Comparison | None  # None if nothing did better even on the search's own rows
    calls: int


def _context(run: Run) -> str:
    dataset = run.dataset
    return f"Task: {run.header['task']}\n{dataset.instructions()}\n{dataset.headings()}".rstrip()


def _answered(run: Run, index: int, label: dict[str, Any]) -> Answered:
    """A row has the same seed and the same model under every wording."""
    domain, dataset = run.domain, run.dataset
    belief = dataset.turned_to(domain.start(), index)
    preface = prompts.code_notes(index, dataset, run)
    case: RowInput = {
        "row": index,
        "preface": preface,
        "id": f"row {index}",
        "purpose": "step",
        "belief": domain.dump(belief),
        "context": _context(run),
        "situation": "\n".join([*preface, dataset.text(index)]),
        "margin": 1,
        "prescribed": True,
        "step": index,
    }
    evaluator, row = Evaluator(domain, case, belief), dataset.text(index).removeprefix("row = ")
    reply = worker.sample(evaluator, run, 0, "light", index)
    try:
        evaluation = evaluator.examine(evaluator.read(worker.entries(evaluator, reply)))
    except RedFlag as flag:
        return Answered(row, {}, label, str(flag))
    given = domain.load(evaluation["predicted"])["out"] if evaluation["predicted"] else {}
    fault = evaluation["veto"] or evaluation.get("breaks") or evaluation.get("missing") or ""
    is_wrong = any(given.get(name, ...) != value for name, value in label.items())
    return Answered(row, given, label, fault or "it differs from the label" * is_wrong)


class Search:
    """GEPA's adapter. `run_with` gives the job in another wording, on the same rows."""

    def __init__(
        self,
        run_with: Callable[[Wording], Run],
        described: Sequence[str],
        most_calls: int,
        tell: Callable[[str], None],
    ) -> None:
        self._run_with, self._described = run_with, described
        self._most, self._tell = most_calls, tell
        self._run = run = run_with(Wording())
        assert isinstance(run.sampler, Replaying)
        self._sampler, self._labels = run.sampler, dict(run.dataset.labels())
        rows = self._labels if run.dataset.has_labels else range(run.dataset.count)
        # A copy of a held-out row must not be among those that the search sees.
        distinct = {run.dataset.words(i): i for i in rows if not run.dataset.problem(i)}
        if len(distinct) < LEAST_ROWS:
            kind = "labelled rows" if run.dataset.has_labels else "rows"
            raise InputError(
                f"The task has {len(distinct)} different {kind}. No gain could be shown with "
                f"fewer than {LEAST_ROWS}, and 100 or more are better."
            )
        self.split = split([*distinct.values()], most_calls, run.settings.seed or 0)
        self._best, self._rounds = -1, 0
        self._stopped: Exception | None = None

    def _answers(self, worded: Wording, rows: Sequence[int]) -> list[Answered]:
        run = self._run_with(worded)
        jobs = [partial(_answered, run, index, self._labels.get(index, {})) for index in rows]
        return run.sampler.gateway.gather(jobs)

    def evaluate(
        self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False
    ) -> Any:
        from gepa.core.adapter import EvaluationBatch

        answers = self._answers(Wording.of(candidate), batch)
        right = [float(not answer.fault) for answer in answers]
        if batch == self.split.ranking and sum(right) > self._best:
            who = "The task as it is" if self._best < 0 else "A new wording"
            self._best = int(sum(right))
            self._tell(f"{who} gets {self._best} of {len(batch)} rows right")
        return EvaluationBatch(answers, right, answers)

    def make_reflective_dataset(
        self, candidate: dict[str, str], batch: Any, components: list[str]
    ) -> dict[str, list[dict[str, Any]]]:
        return {name: [vars(answer) for answer in batch.trajectories] for name in components}

    def propose_new_texts(
        self, candidate: dict[str, str], seen: Mapping[str, Sequence[Any]], components: list[str]
    ) -> dict[str, str]:
        (name,), old = components, Wording.of(candidate)
        rows, context = [Answered(**row) for row in seen[name]], _context(self._run_with(old))
        self._tell(f"Round {self._rounds}: new {name}, after {self._sampler.calls:,} calls")
        changes = {
            "examples": partial(wording.examples, self._run, old, rows),
            "instructions": partial(wording.instructions, self._run, context, old, rows),
            "descriptions": partial(
                wording.descriptions, self._run, context, old, rows, self._described
            ),
        }
        try:
            return {name: Wording(**{name: changes[name]()}).texts()[name]}
        except (PauseRun, InputError) as error:  # GEPA would log it, and go on
            self._stopped = error
            return {name: candidate[name]}

    def _is_over(self, _: Any) -> bool:
        if self._stopped:
            raise self._stopped
        self._rounds += 1
        ranking, held = len(self.split.ranking), len(self.split.held_out)
        needed = self._sampler.calls + 2 * BATCH + 1 + ranking + 2 * held
        return needed > self._most or self._best == ranking or self._rounds > MOST_ROUNDS

    def _parts(self) -> list[str]:
        """Examples are values, so they would mislead a worker that must write a formula."""
        dataset = self._run.dataset
        outputs = dataset.value_schemas or {}
        is_whole = outputs and all(own.keys() == outputs.keys() for own in self._labels.values())
        has_examples = bool(dataset.has_labels and is_whole)
        return [
            "instructions",
            *["examples"] * has_examples,
            *["descriptions"] * bool(self._described),
        ]

    def find(self) -> Found:
        import gepa

        parts, blank = self._parts(), Wording()
        result = gepa.optimize(  # pyright: ignore[reportPrivateImportUsage]
            {name: blank.texts()[name] for name in parts},
            self.split.taught,
            self.split.ranking,
            adapter=self,  # pyright: ignore[reportArgumentType]
            reflection_minibatch_size=BATCH,
            stop_callbacks=self._is_over,  # pyright: ignore[reportArgumentType]
            logger=_Silent(),
            seed=self._run.settings.seed or 0,
        )
        best = Wording.of(result.candidates[result.best_idx])
        if best == blank:
            return Found(blank, None, self._sampler.calls)
        self._tell(f"Trying both on the {len(self.split.held_out)} rows that were held out")
        before, after = (
            [not answer.fault for answer in self._answers(own, self.split.held_out)]
            for own in (blank, best)
        )
        return Found(best, Comparison.of(before, after), self._sampler.calls)


class _Silent:
    def log(self, message: str) -> None:
        return None
