"""Questions from BIG-Bench Hard (.json) and GSM8K (.jsonl) on the embedded model.

`single` is one sample in words, and `tac` is the deliberation graph. `vote` is the commonest of as
many samples in words as `tac` made calls on that question, and the earliest of them in a tie.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from langgraph.runtime import Runtime
from paired import Paired

from tachava import Settings, create_deliberation
from tachava.engine.deciders.vote import VoteCount, read
from tachava.engine.roles import worker
from tachava.engine.runtime.session import Session
from tachava.jobs.question.workflow import case_of
from tachava.jobs.taskfile.questions import question_setup
from tachava.models.role_models import EMBEDDED


def tasks_of(path: Path) -> list[tuple[str, list[str], str]]:
    """Each question, its choices and its answer."""
    if path.suffix == ".jsonl":
        rows = [json.loads(line) for line in path.read_text().splitlines()]
        return [(row["question"], [], row["ground_truth"].rpartition("A: ")[2]) for row in rows]
    rows, tasks = json.loads(path.read_text())["examples"], []
    for row in rows:
        question, _, options = row["input"].removeprefix("Question: ").partition("\nOptions:")
        named = dict(re.findall(r"^(\(\w\)) (.*)", options, re.MULTILINE))
        choices = ["Yes", "No"] if row["target"] in ("Yes", "No") else [*named.values()]
        tasks.append((question, choices, named.get(row["target"], row["target"])))
    return tasks


def is_right(answer: str | None, target: str) -> bool:
    numbers = re.findall(r"-?\d+(?:\.\d+)?", (answer or "").rpartition("=")[2].replace(",", ""))
    if re.fullmatch(r"-?[\d,]+", target):
        return len(numbers) == 1 and float(numbers[0]) == float(target.replace(",", ""))
    return (answer or "").casefold() == target.casefold()


def in_words(model: Paired, question: str, choices: list[str], samples: int) -> str | None:
    """The commonest of a vote's first samples."""
    session = Session(question_setup(model, Settings(seed=1)), saved=False)
    run = session.run(session.header(question, Runtime(), choices), Runtime())
    evaluator, votes, spelt = run.evaluator(case_of(run, [], 1)), Counter[str](), {}
    for agent in range(samples):
        reply = worker.sample(evaluator, run, agent, "vote", agent)
        for answer in read(evaluator, reply, 1, VoteCount()):
            votes[spelt.setdefault(evaluator.examine(answer)["key"], answer)] += 1
        first, second = [*sorted(votes.values(), reverse=True), 0, 0][:2]
        if first - second >= samples - agent:  # the rest could not change it
            break
    return votes.most_common(1)[0][0] if votes else None


def scored(model: Paired, arms: list[str], question: str, choices: list[str], target: str) -> Any:
    score = {"questions": 1, "single": is_right(in_words(model, question, choices, 1), target)}
    if "tac" in arms:
        graph = create_deliberation(model, settings=Settings(seed=1))
        output = graph.invoke({"task": question, "choices": choices})
        agreed, calls = (output["channels"] or {}).get("agreed", False), output["usage"]["calls"]
        right = is_right(output["answer"], target)
        score |= {
            "tac": right,
            "calls": calls,
            "agreed": agreed,
            "agreed_wrong": agreed and not right,
        }
        score["no_program"] = not output["channels"]
        if "vote" in arms:
            score["vote"] = is_right(in_words(model, question, choices, calls), target)
    return {name: int(value) for name, value in score.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--strategies", nargs="+", default=["single", "vote", "tac"])
    parser.add_argument("--tasks", type=int, default=20, help="of each file")
    parser.add_argument("--skip", type=int, default=0, help="the tasks to pass over first")
    parser.add_argument("--model", default=EMBEDDED)
    options = parser.parse_args()
    model = Paired(spec=options.model)
    for path in options.files:
        total = Counter[str]()
        for task in tasks_of(path)[options.skip :][: options.tasks]:
            total.update(score := scored(model, options.strategies, *task))
            print(" ", json.dumps(score), flush=True)
        print(json.dumps({"set": path.stem, **total}), flush=True)


if __name__ == "__main__":
    main()
