"""The prompts for a question: one for an answer in words, and one for a program."""

from ...engine.domain.base import SmallModelExample
from ...engine.roles.instructions import Instruction
from ...engine.roles.prompts import opening

_ANSWER = (
    "Answer the user's question. Where there are documents, read them to the end: a clause, a "
    "footnote or an annex can undo what the main text says."
)
RULES = Instruction(
    f"{_ANSWER} The one entry of `actions` is the answer itself, as the user will read it, and "
    "not something to do. If the question has a short answer, such as a number, a name, one of "
    "its choices, or yes or no, give just that, and keep the explanation for `reasoning`. If it "
    "asks for advice, an explanation or a text, give all of it, as you would to the person who "
    "asked, with the conclusion first.",
    "Answer the question. The action is the answer alone, "
    "as short as the question and the user allow.",
)
RULES_WITH_FORMAT = f"{_ANSWER} Give your answer in `answer`, in the format that its schema sets."
STYLES = (
    "Keep closely to what the question and its sources say.",
    "Begin with what the person who asks needs to know.",
    "Look first for what would make the obvious answer wrong.",
    "Weigh the strongest case for each possible answer.",
    "Find the answer in two ways, and compare them.",
)
EXAMPLES = (
    SmallModelExample(
        "Question: A box holds 6 eggs. How many are in 4 boxes?",
        "24",
        "4 boxes of 6 is 4 * 6 = 24.",
        mistake="10",
        flaw="It adds, where each box counts 6.",
        quote="A box holds 6 eggs",
        check="answer == 4 * 6",
    ),
    SmallModelExample(
        "Question: Which is heavier, a cat or a horse?", "a horse", "Horses are larger."
    ),
)

WRITE_PROGRAM = opening(
    "If the question's answer can be computed, as with arithmetic, dates, counting or tracking "
    "states, write Python that works it out and puts it in `answer`. Give one line of code in each "
    "entry of `program`, and import nothing. Copy the question's facts one by one, and leave all "
    "calculating to Python. If the answer takes knowledge, reading or judgement, leave `program` "
    "empty, and do not write an opinion as code.",
    (),
)
_PROGRAM_RULES = (
    "Write Python that works out the answer and puts it in `answer`. Copy the question's facts "
    "one by one, and leave all calculating to Python. If there is nothing to work out, or the "
    "answer is an opinion, write no lines."
)
WRITE_PROGRAM_BY_EXAMPLE = opening(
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
            (
                "Which note is the kinder?\nNote 1: Go away.\nNote 2: Come back soon.\n"
                "Choices: Note 1; Note 2",
                [],
            ),
            ("What is (240 + 60) * 17 / 100?", ["answer = (240 + 60) * 17 / 100"]),
            (
                "Pens cost $2. Al buys 7 and pays with $20. What is his change?",
                ["price = 2", "cost = 7 * price", "answer = 20 - cost"],
            ),
        )
    ),
)
