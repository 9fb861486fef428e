"""Should we sign this contract? A debate on a document, with a reply format and a verifier.

    python examples/contract_review.py [MODEL] [CONTRACT]

Section 5 of `contract.md` limits liability, and a sentence in its schedule on support undoes that.
"""

import sys
from pathlib import Path
from typing import Any

from langchain_core.documents import Document
from pydantic import BaseModel, Field

from tachava import create_deliberation

CONTRACT = Path(__file__).with_name("contract.md")
POLICY = (
    "You advise the Customer. It signs only if its own liability is limited, and if the fees are "
    "at most EUR 30,000 a year."
)


class Verdict(BaseModel):
    sign: bool = Field(description="Whether the Customer should sign the contract as it stands.")
    yearly_fees: int = Field(description="In euros.")
    advice: str = Field(description="Two or three sentences, with the clauses that decide it.")


def within_budget(verdict: Verdict) -> str | None:
    if verdict.sign and verdict.yearly_fees > 30_000:
        return "It says to sign, although the fees are above the budget."
    return None


def review(model: Any, contract: Path = CONTRACT, **options: Any) -> dict[str, Any]:
    graph = create_deliberation(
        model,
        system_prompt=POLICY,
        response_format=Verdict,
        personas={
            "worker": ["You are a commercial lawyer.", "You are the head of finance."],
            "advocate": ["You are the Customer's insurer.", "You litigate hosting contracts."],
        },
        verifiers=[within_budget],
        **options,
    )
    document = Document(contract.read_text("utf-8"), metadata={"source": contract.name})
    return graph.invoke({"task": "Should we sign this contract?", "documents": [document]})


if __name__ == "__main__":
    model = sys.argv[1] if len(sys.argv) > 1 else None
    output = review(model, *map(Path, sys.argv[2:3]))
    print(output["messages"][-1].text)
