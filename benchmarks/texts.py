"""Five texts with three checks each on the embedded model, and one whose check cannot be met."""

import argparse
import json
import re

from paired import Paired

from tachava import Settings, Writing, create_solver
from tachava.models.role_models import EMBEDDED

TEXTS = {
    "A four-line poem about a kettle": (
        "len(text.splitlines()) == 4",
        "'steam' in text.lower()",
        "len(text.split()) <= 32",
    ),
    "A text message that cancels Friday's dinner with Sam": (
        "len(text) <= 120",
        "'Friday' in text and 'Sam' in text",
        "text.endswith('?')",
    ),
    "A shop's description of a wool blanket that costs $49": (
        "25 <= len(text.split()) <= 40",
        "'$49' in text",
        "'perfect' not in text.lower() and '!' not in text",
    ),
    "Three tips for sleeping well, as a list": (
        "len(re.findall(r'(?m)^- ', text)) == 3",
        "max(len(line.split()) for line in text.splitlines()) <= 12",
        "'coffee' in text.lower()",
    ),
    "Explain to a child why the sky is blue": (
        "text.count('.') == 2",
        "len(text.split()) <= 35",
        "'wavelength' not in text.lower()",
    ),
}
IMPOSSIBLE = {
    "A motto for a bakery": ("len(text) < 40", "len(text.split()) > 50", "'bread' in text")
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strategies", nargs="+", default=["single", "tac"])
    parser.add_argument("--model", default=EMBEDDED)
    options = parser.parse_args()
    model = Paired(spec=options.model)
    for task, checks in (TEXTS | IMPOSSIBLE).items():
        for strategy in options.strategies:
            settings = Settings(strategy=strategy, seed=1)
            solver = create_solver(model, domain=Writing(checks), settings=settings)
            output = solver.invoke({"task": task})
            text = output["result"]["text"]
            # Python itself, and not the product's sandbox, is the judge.
            passed = sum(bool(eval(check, {"text": text, "re": re})) for check in checks)
            row = {"strategy": strategy, "status": output["status"], "passed": passed}
            told = {"calls": output["usage"]["calls"], "reason": output["reason"], "text": text}
            print(json.dumps(row | told), flush=True)


if __name__ == "__main__":
    main()
