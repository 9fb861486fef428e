"""Draws jobs at random, with rare classes, thresholds, long inputs and odd cells.

Each function takes a random generator, and whether the job is to be large. A large job has enough
steps or rows for a rule or the student, or enough text to pass a small limit on a prompt.
"""

from differential.jobs import Chat, StepList, Table
from differential.reader import FREE, TEAMS
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

WORDS = [first + rest for first in "bcdfghjklm" for rest in ("ane", "eld", "ist", "ort", "ung")]
# The cells of a group read as one value, and are written differently.
LOOK_ALIKES = [
    ["$12.00", "€12.00", "£12", "12", "12.0"],
    ["1,000.50", "1000.5", "1000.50"],
    ["(5.00)", "-5", "5.00 DR"],
    ["007", "7", "07"],
    ["TRUE", "true", "True"],
    ["2024-01-31", "31/01/2024", "31 Jan 2024"],
    ["3", "n/a", "NA", "-", "null"],
    ["1e+03", "1000", "1 000"],
    ["two words", "two  words", "Two words", "two\nwords", "two\u00a0words"],
    ["it's", 'say "it"', "a,b", "a\\b", "row_2: {'left': 1}"],
]


def prose(rng, length):
    sentences = (" ".join(rng.choices(WORDS, k=9)).capitalize() + "." for _ in range(length // 45))
    return " ".join(sentences)


def buried(rng, fact, length):
    """A long text with the fact in its middle or at its end, where a cut would lose it."""
    before = rng.choice([length // 2, length])
    return f"{prose(rng, before)} {fact} {prose(rng, length - before)}".strip()


def rare(rng, count, share=0.01):
    """The places of the exceptions, none of them among the first that a learner sees."""
    return set(rng.sample(range(count // 3, count), max(1, round(share * count))))


def secret(rng):
    locker, code = rng.randint(1, 99), f"k{rng.randint(1000, 9999)}"
    return locker, code, f"The code of locker {locker} is {code}."


def step_count(rng, is_large):
    return rng.randint(210, 260) if is_large else rng.randint(3, 40)


def tills(rng, is_large):
    odd = rare(rng, count := step_count(rng, is_large))
    steps = [f"Till {1 + (n in odd)}: add {rng.randint(3, 900)}" for n in range(count)]
    return StepList({"till_1": 0, "till_2": 0}, steps)


def withdrawals(rng, is_large):
    odd = rare(rng, count := step_count(rng, is_large))
    amounts = (rng.randint(1000, 9000) if n in odd else 50 for n in range(count))
    steps = [f"Withdraw {amount}. Then add {rng.randint(60, 900)}" for amount in amounts]
    return StepList({"balance": 10_000}, steps, has_goal=not is_large)


def tariff(rng, is_large):
    odd, most = rare(rng, count := step_count(rng, is_large)), rng.choice([100, 500, 2000])
    low, high = rng.sample(range(2, 10), 2)
    units = (most + rng.randint(1, 50) if n in odd else rng.randint(10, most) for n in range(count))
    task = f"A bill of up to {most} units costs {low} a unit, and a larger one {high}."
    return StepList({"total": 0}, [f"Bill {number} units" for number in units], task)


def tariff_with_goal(rng, is_large):
    job = tariff(rng, is_large)
    return StepList(job.state, job.steps, job.task, has_goal=True)


def memo(rng, is_large):
    """The prices are in a long variable, or in a long task."""
    items = rng.sample(WORDS, 3)
    prices = " ".join(f"{item} costs {rng.randint(2, 900)}." for item in items)
    text = buried(rng, prices, 30_000 if is_large else rng.randint(0, 5000))
    steps = [f"Add the price of {item}, as the memo gives it" for item in items]
    if is_large or rng.random() < 0.5:
        return StepList({"total": 0, "memo": text}, steps)
    return StepList({"total": 0}, steps, f"The memo: {text}")


def ticket_rows(rng, count, limit):
    odd, teams = rare(rng, count, 0.01 if count > 100 else 0.3), rng.choices([*TEAMS], k=count)
    return [
        {
            "text": " ".join([*rng.sample(TEAMS[team], 4), *rng.sample(WORDS, 2)]),
            "amount": limit + rng.randint(1, 5000) if n in odd else rng.randint(5, limit),
        }
        for n, team in enumerate(teams)
    ]


def tickets(rng, is_large):
    limit = rng.choice([500, 10_000])
    rows = ticket_rows(rng, rng.randint(800, 900) if is_large else rng.randint(3, 60), limit)
    task = f"Route the ticket. An amount over {limit} is fraud."
    return Table(task, rows, "team", [*TEAMS, "fraud"], in_file=rng.random() < 0.5)


def changed_policy(rng, is_large):
    """The same rows under one system message, then under another, then under the first."""
    rows = ticket_rows(rng, rng.randint(3, 12), 1000) * 2
    first, second = (f"An amount over {limit} is fraud." for limit in (1000, 9000))
    systems = (first, second, first)
    return Table("Route the ticket.", rows, "team", [*TEAMS, "fraud"], systems=systems)


def fees(rng, is_large):
    count = rng.randint(1050, 1100) if is_large else rng.randint(3, 60)
    odd = rare(rng, count, 0.003)
    usual = ["fragile", "leave at the door", "free", "call first"]
    notes = (rng.choice(FREE[1:] if n in odd else usual) for n in range(count))
    rows = [{"kilos": rng.randint(1, 150), "note": note} for note in notes]
    task = f"The fee is {rng.randint(2, 9)} a kilo unless the note says it is free."
    return Table(task, rows, "fee", int, in_file=rng.random() < 0.5)


def odd_cells(rng, is_large):
    """A column is read by what its cells have in common, so a file has one group or a few."""
    groups = LOOK_ALIKES[:3] if is_large else rng.sample(LOOK_ALIKES, rng.choice([1, 1, 3]))
    pairs = (rng.choices(rng.choice(groups), k=2) for _ in range(rng.randint(8, 30)))
    rows = [{"left": left, "right": right} for left, right in pairs]
    return Table("Say whether the two cells are written alike.", rows, "alike", bool, in_file=True)


def dates(rng, is_large):
    forms = ["2024-{1:02}-{0:02}", "{0:02}/{1:02}/2024", "{0:02}.{1:02}.2024", "2024/{1}/{0}"]
    days = (rng.choice(forms).format(rng.randint(13, 28), rng.randint(1, 12)) for _ in range(12))
    rows = [{"shop": rng.choice(WORDS), "day": day} for day in days]
    return Table("Say whether the day is an ISO date.", rows, "iso", bool, in_file=True)


def like_totals(rng, is_large):
    """One row has a blank note, and its weight happens to be the sum of those above it."""
    kilos = [rng.randint(1, 20) for _ in range(rng.randint(2, 4))]
    rows = [{"kilos": own, "note": rng.choice(WORDS)} for own in kilos]
    rows += [{"kilos": sum(kilos), "note": ""}, {"kilos": rng.randint(1, 20), "note": "fragile"}]
    task = "The fee is 2 a kilo unless the note says it is free."
    return Table(task, rows, "fee", int, in_file=True)


def documents(rng, is_large):
    locker, lengths = rng.randint(1, 99), [rng.randint(0, 20_000) for _ in range(3)]
    facts = (f"The code of locker {locker} is k{rng.randint(1000, 9999)}." for _ in range(4))
    sizes = [*lengths, 150_000 if is_large else 0]
    rows = [{"text": buried(rng, fact, size)} for fact, size in zip(facts, sizes, strict=True)]
    return Table(f"Find the code of locker {locker}.", rows, "code", str)


def long_answers(rng, is_large):
    sizes = [rng.randint(50, 6000), 20_000 if is_large else rng.randint(50, 6000)]
    rows = [{"text": prose(rng, size)} for size in sizes]
    return Table("Put the text in capitals.", rows, "capitals", str)


def few_labels(rng, is_large):
    """The user books a shop's large orders as assets, and its small ones as the models do."""
    large, trips = rng.choice([3, 5, 10, 20]), rng.choice([0, 25, 35, 45])
    amounts = [*rng.sample(range(2000, 9000), large), *rng.sample(range(5, 200), 60)]
    rows = [{"text": "Order from Office World", "amount": amount} for amount in amounts]
    labels = dict.fromkeys(range(large), "asset")
    labels |= dict.fromkeys(range(len(rows), len(rows) + trips), "travel")
    rows += [{"text": f"Train ticket to {town}", "amount": 30} for town in rng.sample(WORDS, trips)]
    accounts = ["asset", "supplies", "travel"]
    return Table("Book the expense.", rows, "account", accounts, labels=labels)


def long_question(rng, is_large):
    locker, code, fact = secret(rng)
    text = buried(rng, fact, 100_000 if is_large else rng.randint(0, 20_000))
    choices = rng.choice([None, rng.sample([code, "k1", "k2", "unknown"], 4)])
    return Chat(f"{text}\nWhat is the code of locker {locker}?", choices=choices)


def chat_with(holder):
    """A kind of chat, in which `holder` makes the messages that hold the fact."""

    def draw(rng, is_large):
        locker, _, fact = secret(rng)
        earlier = holder(buried(rng, fact, 8000 if is_large else rng.randint(0, 3000)))
        for _ in range(rng.choice([0, 1, 20])):
            earlier += [HumanMessage(prose(rng, 90)), AIMessage(prose(rng, 90))]
        return Chat(f"What is the code of locker {locker}?", earlier)

    return draw


def _tool_result(text):
    call = AIMessage("", tool_calls=[{"name": "look_up", "args": {}, "id": "1"}])
    return [
        HumanMessage("Look it up."),
        call,
        ToolMessage(text, tool_call_id="1"),
        AIMessage("Ok."),
    ]


def _file(text):
    block = {"type": "text-plain", "mime_type": "text/plain", "text": text}
    return [HumanMessage([{"type": "text", "text": "Keep this."}, block]), AIMessage("Ok.")]


_CHATS = {
    "system_message": lambda text: [SystemMessage(text)],
    "earlier_request": lambda text: [HumanMessage(text), AIMessage("Ok.")],
    "earlier_reply": lambda text: [HumanMessage("Go on."), AIMessage(text)],
    "tool_result": _tool_result,
    "attached_file": _file,
}
_OTHERS = (
    *(tills, withdrawals, tariff, tariff_with_goal, memo, tickets, changed_policy, fees),
    *(odd_cells, dates, like_totals, documents, long_answers, few_labels, long_question),
)
KINDS = {draw.__name__: draw for draw in _OTHERS} | {n: chat_with(h) for n, h in _CHATS.items()}
