"""The prompts for a question: one for an answer in words, and one for a program."""

from ...engine.domain.base import Example
from ...engine.roles.prompts import opening

RULES = (
    "Answer the question. The action is the answer alone, "
    "as short as the question and the user allow."
)
EXAMPLES = (
    Example(
        "Question: A box holds 6 eggs. How many are in 4 boxes?",
        "24",
        "4 boxes of 6 is 4 * 6 = 24.",
        mistake="10",
        flaw="It adds, where each box counts 6.",
        quote="A box holds 6 eggs",
        check="answer == 4 * 6",
    ),
    Example("Question: Which is heavier, a cat or a horse?", "a horse", "Horses are larger."),
)

_PROGRAM_RULES = (
    "Write Python that works out the answer and puts it in `answer`. Copy the question's facts "
    "one by one, and leave all calculating to Python. If there is nothing to work out, write no "
    "lines."
)
WRITE_PROGRAM = opening(
    _PROGRAM_RULES,
    (
        (f"Question: {question}", {"program": lines})
        for question, lines in (
            ("Who painted the Mona Lisa?", []),
            (
                "A lamp is off. Ed flips its switch, and then Flo flips it. Is it on?",
                ["on = False", "on = not on  # Ed", "on = not on  # Flo", "answer = on"],
            ),
            (
                "Uma, Vic and Wes queue in that order. The first goes to the back. Who is second?"
                "\nChoices: Uma; Vic; Wes",
                ["q = ['Uma', 'Vic', 'Wes']", "q.append(q.pop(0))", "answer = q[1]"],
            ),
            ("What is (240 + 60) * 17 / 100?", ["answer = (240 + 60) * 17 / 100"]),
            (
                "Pens cost $2. Al buys 7 and pays with $20. What is his change?",
                ["price = 2", "cost = 7 * price", "answer = 20 - cost"],
            ),
        )
    ),
)
