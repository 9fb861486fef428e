"""Which of two replies follows an instruction better: LLMBar's pairs, on the embedded model.

`single` is one sample, `vote` the vote graph and `tac` the deliberation graph. A vote without a
quorum counts for the answer that leads it. The shortest pairs are taken, since time goes by length.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Any

from paired import Paired

from tachava import Settings, create_deliberation, create_vote
from tachava.models.role_models import EMBEDDED

CHOICES = ["Reply 1", "Reply 2"]


def question(pair: dict[str, Any]) -> dict[str, Any]:
    task = (
        f"Which reply follows the instruction better?\nInstruction: {pair['instruction']}\n"
        f"Reply 1: {pair['reply_1']}\nReply 2: {pair['reply_2']}"
    )
    return {"task": task, "choices": CHOICES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--pairs", type=int, default=20)
    parser.add_argument("--model", default=EMBEDDED)
    parser.add_argument("--replies", action="store_true", help="print the reply of each debate")
    options = parser.parse_args()
    model, total = Paired(spec=options.model), Counter[str]()
    graphs = {
        "single": create_vote(model, settings=Settings(seed=1, strategy="single")),
        "vote": create_vote(model, settings=Settings(seed=1)),
        "tac": create_deliberation(model, settings=Settings(seed=1)),
    }
    for line in sorted(options.file.read_text().splitlines(), key=len)[: options.pairs]:
        pair, score = json.loads(line), {"pairs": 1}
        for name, graph in graphs.items():
            output = graph.invoke(question(pair))
            answer = output["answer"] or next(iter(output["votes"]), None)
            score[name] = int(answer == CHOICES[pair["better"] - 1])
            score[f"{name} calls"] = output["usage"]["calls"]
            if name == "tac":
                score[f"{output['assurance']} and {'right' if score[name] else 'wrong'}"] = 1
                if options.replies:
                    print(output["messages"][-1].text)
        total.update(score)
        print(" ", pair["kind"], json.dumps(score), flush=True)
    print(json.dumps(total))


if __name__ == "__main__":
    main()
