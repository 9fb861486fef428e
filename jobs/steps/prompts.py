"""The planner's first question: what kind of task is this, and can it be done at all?"""

from collections import Counter
from functools import partial

from ...engine.roles.prompts import TEXT, one_of, opening, prompt, record, text_of
from ...engine.runtime.run import Run
from ...state.decision_input import DecisionInput
from ...state.tally import lead

_KINDS = {"orders": "steps", "question": "question", "writing": "text"}
_NEEDS = {
    "nothing": None,
    "a file": "tool",
    "live data": "tool",
    "to act in the world": "tool",
    "a private fact": "fact",
}
# The lead that wins. It takes more to turn a task down than to begin it.
TO_BEGIN, TO_REFUSE, MOST_SAMPLES = 2, 3, 7

_RULES = (
    "Sort the task. Do not do it.\n"
    "needs: what it takes besides all that you are shown, reasoning and general knowledge.\n"
    "kind: orders to work on a number, word or list; a question with a short answer; or writing, "
    "such as a poem, a letter or an explanation."
)
_OPENING = opening(
    _RULES,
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
_LACKS = opening(
    "Say in a few words what you would need for the task, and do not have.",
    (
        ("Task: Book me a taxi", {"lacks": "a way to book a taxi"}),
        ("Task: How far is it from my house to the station?", {"lacks": "where your house is"}),
    ),
)


def kind_of(run: Run, case: DecisionInput, but: str | None = None) -> str:
    """steps, question or text; or else what it lacks, tool or fact. With no usable reply, steps."""
    needs = [name for name, kind in _NEEDS.items() if kind is None or kind != but]
    schema = record("triage", needs=one_of(needs), kind=one_of(_KINDS))
    messages = prompt(_OPENING, case["context"], case["situation"])
    ask = partial(run.sampler.ask, case["id"], role="planner", messages=messages, schema=schema)
    votes, drawn, leader = Counter[str](), 0, "steps"
    while True:
        margin = min(case["margin"], TO_REFUSE if leader in _NEEDS.values() else TO_BEGIN)
        if (wanted := min(margin - lead(votes.values()), MOST_SAMPLES - drawn)) < 1:
            return leader
        seats = range(drawn, drawn := drawn + wanted)
        jobs = [
            partial(ask, f"triage {seat}" + " again" * bool(but), seat=seat, tier="vote")
            for seat in seats
        ]
        for reply in run.sampler.gateway.gather(jobs):
            need, kind = (text_of(reply.data or {}, field) for field in ("needs", "kind"))
            if need in needs and kind in _KINDS:
                votes[_NEEDS[need] or _KINDS[kind]] += 1
        if not votes:
            return leader
        leader = votes.most_common(1)[0][0]


def lacking(run: Run, case: DecisionInput) -> str:
    messages, schema = (
        prompt(_LACKS, case["context"], case["situation"]),
        record("lack", lacks=TEXT),
    )
    reply = run.sampler.ask(case["id"], "lacks", "planner", messages, schema, tier="light")
    return text_of(reply.data or {}, "lacks").rstrip(".")


def is_told(run: Run, case: DecisionInput, lacks: str) -> bool:
    """Whether the earlier turns hold a fact after all. A narrow question gets a better answer."""
    rules = "Say whether the conversation states a fact, or all that it takes to work it out."
    messages = prompt(opening(rules, ()), case["context"], f"\nFact: {lacks}")
    schema = record("told", stated=one_of(("yes", "no")))
    reply = run.sampler.ask(case["id"], "told", "planner", messages, schema, tier="light")
    return text_of(reply.data or {}, "stated") == "yes"
