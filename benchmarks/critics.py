"""The deliberation graph on recorded samples and critics' verdicts, against a plain vote.

Each question has 16 recorded answers, and six critics' verdicts on each. A worker gives the next
answer in a seeded order, under a new name. An advocate objects to a candidate if its critic did not
approve the first sample that gave it. Nothing was recorded of a consolidator, so it is scripted in
three ways. The vote takes the commonest of as many samples as the graph made calls on average.
"""

import argparse
import json
import random
import re
import statistics
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from tachava import Settings, create_deliberation

CRITICS = ("other", "one other", "own", "random")
JUDGES = ("votes", "objections", "position")
OWN = 5  # the place of the workers' own model among the verdicts


class Replay:
    """One question. `names` hides which answer is the right one."""

    def __init__(
        self, samples: Sequence[dict[str, Any]], seed: str, critic: str, judge: str
    ) -> None:
        self.random, self.critic, self.judge = random.Random(seed), critic, judge
        self.samples = self.random.sample(list(samples), len(samples))
        self.names = [str(number) for number in self.random.sample(range(100, 1000), 17)]
        briefs = self.random.sample(range(OWN), 3)
        self.briefs = {"other": briefs, "one other": briefs[:1] * 3, "own": [OWN] * 3}.get(critic)
        self.drawn = self.heard = 0

    def name(self, sample: dict[str, Any]) -> list[str]:
        return [] if sample["answer"] is None else [self.names[sample["answer"]]]

    def reply(self, title: str, prompt: str) -> dict[str, Any]:
        candidates = dict(re.findall(r"(?m)^([A-Z]): (\d+)$", prompt))
        if title == "proposal":
            self.drawn += 1
            return {"actions": self.name(self.samples[(self.drawn - 1) % len(self.samples)])}
        if title == "critique":
            self.heard += 1
            wrong = (label for label, name in candidates.items() if not self.approves(name))
            return {"objections": [{"candidate": own, "flaw": "It is wrong."} for own in wrong]}
        return self.ruling(candidates, prompt) if title == "ruling" else {}

    def approves(self, name: str) -> bool:
        if self.briefs is None:
            return self.random.random() < 0.5
        sample = next(own for own in self.samples if self.name(own) == [name])
        return bool(sample["approved"][self.briefs[self.heard - 1]])

    def ruling(self, candidates: dict[str, str], prompt: str) -> dict[str, Any]:
        """It sides with the votes, or believes every objection, or also takes the first label."""
        votes = Counter(name for own in self.samples[: self.drawn] for name in self.name(own))
        raised = dict(re.findall(r"(?m)^(\w+) by D\d+ against ([A-Z]):", prompt))
        objected = Counter(raised.values() if self.judge == "objections" else ())
        order = [*votes]

        def rank(label: str) -> tuple[int, int, int]:
            return objected[label], -votes[candidates[label]], order.index(candidates[label])

        choice = "A" if self.judge == "position" else min(candidates, key=rank)
        return {"choice": choice, "upheld": [] if self.judge == "votes" else [*raised]}

    def plain_vote(self, samples: int) -> bool:
        votes = Counter(
            own["answer"] for own in self.samples[:samples] if own["answer"] is not None
        )
        return bool(votes) and votes.most_common(1)[0][0] == 0


class Replayed(BaseChatModel):
    """Answers for the question that `current` holds."""

    serial: ClassVar[bool] = True
    accepts_request_options: ClassVar[bool] = True

    model_name: str
    current: Any

    @property
    def _llm_type(self) -> str:
        return "replayed"

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        reply = self.current[0].reply(options["response_schema"]["title"], str(messages[-1].text))
        return ChatResult(generations=[ChatGeneration(message=AIMessage(json.dumps(reply)))])


def measure(
    questions: Sequence[dict[str, Any]], critic: str, judge: str, seeds: range
) -> dict[str, float]:
    """The percent that are right, the mean calls, and the gain with its standard error."""
    current: list[Replay] = []
    workers = Replayed(model_name="workers", current=current)
    advocates = workers if critic == "own" else Replayed(model_name="critic", current=current)
    graph = create_deliberation(
        {"default": workers, "advocate": advocates}, settings=Settings(seed=1)
    )
    replays, right, calls = list[Replay](), list[bool](), list[int]()
    for seed in seeds:
        for own in questions:
            current[:] = [replay := Replay(own["samples"], f"{seed} {own['id']}", critic, judge)]
            output = graph.invoke({"task": "What is the answer?"})
            replays.append(replay)
            right.append(output["answer"] == replay.names[0])
            calls.append(output["usage"]["calls"])
    voted = [replay.plain_vote(round(statistics.mean(calls))) for replay in replays]
    gains = [100 * (own - other) for own, other in zip(right, voted, strict=True)]
    by_question = [statistics.mean(gains[n :: len(questions)]) for n in range(len(questions))]
    return {
        "debate": 100 * statistics.mean(right),
        "vote": 100 * statistics.mean(voted),
        "calls": statistics.mean(calls),
        "gain": statistics.mean(gains),
        "error": statistics.stdev(by_question) / len(questions) ** 0.5,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--critics", nargs="+", choices=CRITICS, default=CRITICS)
    parser.add_argument("--judges", nargs="+", choices=JUDGES, default=JUDGES[:1])
    options = parser.parse_args()
    questions = [json.loads(line) for line in options.file.read_text().splitlines()]
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for judge in options.judges:
        for critic in options.critics:
            found = {k: round(v, 2) for k, v in measure(questions, critic, judge, seeds).items()}
            print(json.dumps({"critic": critic, "judge": judge, **found}), flush=True)


if __name__ == "__main__":
    main()
