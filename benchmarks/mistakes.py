"""The tutor of examples/tutor.py on BIG-Bench Mistake's traces, beside one sample in words."""

import argparse
import json
import runpy
from collections import Counter
from pathlib import Path

from paired import Paired

from tachava import Settings, create_vote
from tachava.models.role_models import EMBEDDED

TUTOR = runpy.run_path(str(Path(__file__).parents[1] / "examples/tutor.py"))


def one_sample(model: Paired, problem: str, steps: list[str]) -> int | None:
    names = [f"step {number}" for number in range(1, len(steps) + 1)]
    working = "\n".join(f"{name}: {step}" for name, step in zip(names, steps, strict=True))
    task = f"A pupil worked out {problem}\n{working}\nWhich is the first wrong step, if any?"
    vote = create_vote(model, settings=Settings(strategy="single", seed=1))
    answer = vote.invoke({"task": task, "choices": [*names, "none"]})["answer"]
    return names.index(answer) if answer in names else None if answer == "none" else -1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--traces", type=int, default=20)
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--model", default=EMBEDDED)
    options = parser.parse_args()
    model, total = Paired(spec=options.model), Counter[str]()
    for line in options.file.read_text().splitlines()[options.skip :][: options.traces]:
        trace = json.loads(line)
        found = TUTOR["first_mistake"](trace["steps"], model, seed=1)
        given = {
            "tutor": found and found[0] - 1,
            "single": one_sample(model, trace["input"], trace["steps"]),
        }
        total.update(name for name, index in given.items() if index == trace["mistake_index"])
        print(
            " ", json.dumps({"label": trace["mistake_index"], **given, "claim": found}), flush=True
        )
    print(json.dumps(total))


if __name__ == "__main__":
    main()
