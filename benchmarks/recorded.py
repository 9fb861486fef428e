"""Replays what hosted models really answered, through the real engine.

Usage: python benchmarks/recorded.py FOLDER [--sets NAME…]

FOLDER holds a folder for each set, with a data.jsonl of {"text", "label", "answers": {model: …}}.
A replayed model ignores the prompt, and always gives its one recorded answer. Dollars are list
prices for the tokens of our prompts and replies, at four characters a token, with no hidden
reasoning.
"""

import argparse
import ast
import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.store.memory import InMemoryStore

from tachava import Rows, Settings, create_solver
from tachava.jobs.rows.checked import checked_rows
from tachava.models.prices import price_named
from tachava.storage.journal import Journal

_ACTS = ("gpt-4.1-mini-2025-04-14", "gemini-2.0-flash", "claude-3-5-haiku-20241022")
_OLDER = ("gpt-4o-mini-2024-07-18", "gemini-1.5-flash", "claude-3-5-haiku-20241022")
# Each set's task, panel and expert, and whether its answers are from a fixed list.
SETS = {
    "uk-acts-policy": ("Give the Act's policy topic.", _ACTS, "gpt-5-2025-08-07", True),
    "laws-da": ("Give the law's policy topic.", _ACTS, "o3-2025-04-16", True),
    "laws-nl": ("Give the law's policy topic.", _ACTS, "o3-2025-04-16", True),
    "uk-acts-technology": (
        "Say whether the Act is on technology.",
        _ACTS,
        "gpt-5-2025-08-07",
        True,
    ),
    "cruxeval": ("Answer the question.", _OLDER, "o1-preview-2024-09-12", False),
    "gsm8k": ("Answer the question.", _OLDER, "claude-3-5-sonnet-20241022", False),
}
_MAKERS = {
    "gpt": "openai",
    "o1": "openai",
    "o3": "openai",
    "gemini": "google",
    "claude": "anthropic",
}
# A row, and below it its text if that has several lines.
_SHOWN = r'(.*)(?:\n<document name="text">\n((?s:.*?))\n</document>)?'
_ROW = re.compile(rf"^row = {_SHOWN}", re.MULTILINE)
_KEYED = re.compile(rf"^(row_\d+): {_SHOWN}", re.MULTILINE)

Row = dict[str, Any]


class Replayed(BaseChatModel):
    """Has one model's answers, and no labels. As a critic it backs its own answer."""

    serial: ClassVar[bool] = True
    accepts_request_options: ClassVar[bool] = True

    model_name: str
    answers: Any
    usd_per_million_tokens: tuple[float, float] | None
    seen: Any  # the texts that it was asked about

    @property
    def _llm_type(self) -> str:
        return "replayed"

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        text = json.dumps(self._reply(messages[-1].text, options["response_schema"]["properties"]))
        read, written = sum(len(message.text) for message in messages) // 4, len(text) // 4
        usage: Any = {
            "input_tokens": read,
            "output_tokens": written,
            "total_tokens": read + written,
        }
        reply = AIMessage(text, usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _answer(self, cells: str, document: str) -> str | None:
        self.seen.add(text := document or ast.literal_eval(cells)["text"])
        return self.answers[text]

    def _reply(self, prompt: str, fields: dict[str, Any]) -> dict[str, Any]:
        if "objections" in fields or "questions" in fields:
            return {"objections": [], "questions": []}  # it would only give its answer again
        if "row_1" in fields:
            said = {key: self._answer(*shown) for key, *shown in _KEYED.findall(prompt)}
            return {key: {"answer": answer} for key, answer in said.items() if answer is not None}
        answer = self._answer(*_ROW.findall(prompt)[-1])
        action = f"answer = {answer!r}"
        if "choice" in fields:
            labels = (n for n, a in re.findall(r"^([A-Z]): (.*)$", prompt, re.M) if a == action)
            return {"choice": next(labels, "none"), "upheld": []}
        return {} if answer is None else {"actions": [action]}


def replayed(name: str, rows: Sequence[Row]) -> Replayed:
    price = price_named(_MAKERS.get(name.partition("-")[0], ""), name)
    return Replayed(
        model_name=name,
        answers={row["text"]: row["answers"][name] for row in rows},
        usd_per_million_tokens=price and (price.input * 1e6, price.output * 1e6),
        seen=set(),
    )


@dataclass(frozen=True)
class Outcome:
    right: list[bool]
    calls: int
    dollars: float | None
    to_expert: float  # the share of the rows that it saw
    output: dict[str, Any]
    confidence: list[float | None]


def job(
    name: str,
    rows: Sequence[Row],
    workers: Sequence[str],
    expert: str | None = None,
    labelled: Collection[int] = (),
) -> tuple[Rows, dict[str, Any]]:
    """A set as a job over rows, and its models by role."""
    *_, is_listed = SETS[name]
    given = [
        {"text": row["text"], "checked": row["label"] if index in labelled else None}
        for index, row in enumerate(rows)
    ]
    allowed = {answer for row in rows for answer in (row["label"], *row["answers"].values())}
    domain = Rows(
        given,
        outputs={"answer": sorted(allowed - {None}) if is_listed else str},
        labels={"answer": "checked"},
        independent=True,
        on_unresolved="flag",
    )
    models: dict[str, Any] = {"worker": [replayed(worker, rows) for worker in workers]}
    models |= {"expert": replayed(expert, rows)} if expert else {}
    return domain, models


def run(
    name: str,
    rows: Sequence[Row],
    workers: Sequence[str],
    expert: str | None = None,
    labelled: Collection[int] = (),
    **settings: Any,
) -> Outcome:
    """The engine is given the labels of the rows in `labelled`, and no others."""
    domain, models = job(name, rows, workers, expert, labelled)
    store = InMemoryStore()
    solver = create_solver(
        models, domain=domain, settings=Settings(seed=1, **settings), store=store
    )
    keys = ["run_id", "head", "usage", "quality", "decided_by", "expert_audit"]
    output = solver.invoke({"task": SETS[name][0]}, output_keys=keys)
    found = list(checked_rows(Journal(store, output["run_id"]), output["head"]))
    right = [f["outputs"].get("answer") == row["label"] for f, row in zip(found, rows, strict=True)]
    seen = sum(row["text"] in models["expert"].seen for row in rows) if expert else 0
    usage = output["usage"]
    sure = [row["confidence"] for row in found]
    return Outcome(right, usage["calls"], usage["cost_usd"], seen / len(rows), output, sure)


def cascade(rows: Sequence[Row], panel: Sequence[str], expert: str) -> tuple[list[bool], float]:
    """With no engine: the panel's answer if all agree, and otherwise the expert's."""
    said = [[row["answers"][model] for model in panel] for row in rows]
    split = [len(set(answers)) > 1 or answers[0] is None for answers in said]
    answers = (
        r["answers"][expert] if up else a[0] for r, a, up in zip(rows, said, split, strict=True)
    )
    return [answer == row["label"] for answer, row in zip(answers, rows, strict=True)], fmean(split)


def report(name: str, rows: Sequence[Row]) -> None:
    _, panel, expert, _ = SETS[name]

    def line(what: str, accuracy: float, outcome: Outcome, more: str = "") -> None:
        cost = "unknown" if outcome.dollars is None else f"{1000 * outcome.dollars / len(rows):.2f}"
        print(
            f"| {what} | {100 * accuracy:.1f} | {outcome.calls / len(rows):.2f} | {cost} | {more} |"
        )

    print(f"\n{name}, {len(rows)} rows\n| who | right, % | calls a row | $ for 1,000 rows | |")
    alone = {model: run(name, rows, [model], strategy="single") for model in (*panel, expert)}
    for model, outcome in alone.items():
        line(f"{model}, one call", fmean(outcome.right), outcome)
    one = run(name, rows, panel[1:2])
    line(f"tac on {panel[1]}", fmean(one.right), one)
    three = run(name, rows, panel)
    backed = [Counter(row["answers"][m] for m in panel)[row["label"]] >= 2 for row in rows]
    lost = sum(two and not right for two, right in zip(backed, three.right, strict=True))
    line("the panel", fmean(three.right), three, f"{lost} wrong where two are right")
    ours, (plain, sent) = run(name, rows, panel, expert), cascade(rows, panel, expert)
    against = f"cascade {100 * fmean(plain):.1f}, sends {sent:.1%}; we send {ours.to_expert:.1%}"
    line("and the expert", fmean(ours.right), ours, f"{against}; {ours.output['expert_audit']}")


def read(folder: Path, name: str) -> list[Row]:
    lines = (folder / name / "data.jsonl").read_text("utf-8").split("\n")
    return [json.loads(line) for line in lines if line]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    options = parser.parse_args()
    for name in options.sets:
        report(name, read(options.folder, name))


if __name__ == "__main__":
    main()
