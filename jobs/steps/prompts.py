"""The prompts and worked examples for a task in words and for its steps."""

from ...engine.domain.base import Example, SmallModelExample
from ...engine.roles.prompts import opening

RULES = (
    "Write the step as Python that updates the variables. Give the formula, not its result. "
    "To go up or down by an amount is to add or subtract it. "
    'Estimate a missing public fact; for one that only the user knows, write ask("question").'
)
# A small model leans on the last examples, so the steps that it most often misreads go there.
EXAMPLES = (
    Example("value = 4\nStep: Add my age", 'ask("What is your age?")', "It is not given."),
    Example(
        "names = ['Al'], n = 6\nStep: Put Bo in names if n is over 5",
        "if n > 5: names.append('Bo')",
        "It depends on n.",
    ),
    Example(
        "n = 12\nStep: If n is over 10, halve it; if it is not, add 7",
        "n = n / 2 if n > 10 else n + 7",
        "There are two cases.",
    ),
    Example("value = 0\nStep: Turn 5 feet into inches", "value = 5 * 12", "A foot is 12."),
    SmallModelExample("value = 8\nStep: Begin at 40", "value = 40", "It is set."),
    Example(
        "x = 2, y = 5\nStep: Make y 3 less",
        "y = y - 3",
        "y falls by 3.",
        mistake="y = y / 3",
        flaw="It divides, where it should subtract.",
        quote="3 less",
        check="y == 5 - 3",
    ),
    SmallModelExample(
        "value = 5120\nStep: Raise the total by 764", "value = value + 764", "It grows."
    ),
    SmallModelExample(
        "value = 9036\nStep: Subtract 251 from it", "value = value - 251", "It falls."
    ),
    SmallModelExample(
        "value = 3150\nStep: Subtract it from 8264", "value = 8264 - value", "8264 falls."
    ),
)

PLANNING = (
    "Split the task into its steps, in order, one operation each. Keep the task's own words "
    "and numbers. Add no step, and do not work anything out."
)
PLANNING_EXAMPLES = (
    Example(
        "Task: Begin with 8, triple it and take away 4",
        "Begin with 8\nTriple it\nTake away 4",
        "Three operations.",
        mistake="Begin with 8\nTake away 4\nTriple it",
        flaw="Tripling comes before taking away.",
        quote="triple it and take away 4",
    ),
    Example("Task: Turn 3 miles into km", "Turn 3 miles into km", "One operation."),
    Example(
        "Task: Take the word 'stop'. Reverse it, then put it in capitals.",
        "Set the value to the word 'stop'\nReverse it\nPut it in capitals",
        "Three operations.",
    ),
)

# A small model that is simply shown the task does all of it in each step.
PART_OF_TASK = "Task: {}\nDo only this one step of it."
# For a worker who writes a rule, and is shown names in the place of the step's numbers.
ANY_NUMBERS = "The step recurs with other numbers. Write code that is right for all of them."

# The planner's first questions: what kind of task is this, and can it be done at all?
_SORTING = (
    "Sort the task. Do not do it.\n"
    "needs: what it takes besides all that you are shown, reasoning and general knowledge.\n"
    "kind: orders to work on a number, word or list; a question with a short answer; or writing, "
    "such as a poem, a letter or an explanation."
)
SORT_TASK = opening(
    _SORTING,
    (
        (f"Task: {task}", {"needs": needs, "kind": kind})
        for task, needs, kind in (
            ("Tell Bob that the party is off", "to act in the world", "orders"),
            ("Proofread essay.docx", "a file", "writing"),
            ("Who is winning the match?", "live data", "question"),
            ("What is half my rent?", "a private fact", "question"),
            ("Who wrote Hamlet?", "nothing", "question"),
            ("Draft a toast for my sister", "nothing", "writing"),
            ("Sort the letters of 'cloud'", "nothing", "orders"),
            ("Ann has 4 bags of 9 nuts. How many nuts is that?", "nothing", "question"),
        )
    ),
)
NAME_LACK = opening(
    "Say in a few words what you would need for the task, and do not have.",
    (
        ("Task: Book me a taxi", {"lacks": "a way to book a taxi"}),
        ("Task: How far is it from my house to the station?", {"lacks": "where your house is"}),
    ),
)
# Whether the earlier turns hold a fact after all. A narrow question gets a better answer.
FIND_FACT = opening(
    "Say whether the conversation states a fact, or all that it takes to work it out.", ()
)
