"""The runs that are recorded. Each entry builds its scenario afresh.

A script draws its chances from the request's seed, and never from the order of calls, which races.
"""

import random
import re
from functools import partial
from pathlib import Path

import yaml
from outage_tools import TOOLS as OUTAGE_TOOLS
from recordings.recorder import Scenario
from scripted import Parallel, Scripted, asking, choosing, objecting, reading, says
from shop import POLICY, Shop

from tachava import (
    Domain,
    Illegal,
    Instructions,
    Pomdp,
    Rows,
    Settings,
    Tools,
    create_deliberation,
    create_vote,
)
from tachava.jobs.planning.hanoi import Hanoi
from tachava.models.simulated.answers import read_puzzle
from tachava.models.simulated.chat_model import ErrorRates, SimulatedModel

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
ALL = ("tac", "debate", "vote", "single")
MORE_CALLS = Settings(max_calls=99_999)
SCENARIOS = {}


def scenario(*strategies, **variants):
    """Record a run under each strategy, and under `tac` with each variant's arguments."""

    def with_strategy(make, strategy):
        made = make()
        made.settings = {"strategy": strategy, **made.settings}
        return made

    def register(make):
        for strategy in strategies:
            SCENARIOS[f"{make.__name__}-{strategy}"] = partial(with_strategy, make, strategy)
        for name, arguments in variants.items():
            SCENARIOS[f"{make.__name__}-{name}"] = partial(make, **arguments)

    return register


def sim(**rates):
    return SimulatedModel(rates=ErrorRates(**{"seed": 1, **rates}), key=read_puzzle)


def any_of(*replies):
    return lambda call: random.Random(call.seed).choice(replies)


def sums(count):
    return [f"Add {number}" for number in range(1, count + 1)]


def total(count):
    return count * (count + 1) // 2


# Lists of steps


@scenario(
    *ALL,
    every={"checks": "every"},
    tail={"checks": "tail"},
    unreviewed={"checks": "none"},
    several={"actions_per_call": 3},
    kept={"keep_samples": True},
)
def steps(**settings):
    model = sim(error=0.15, traps=0.25, malformed=0.05, recall=0.8)
    return Scenario(model, {"steps": sums(6)}, Instructions(), settings, ("As it says",))


@scenario(*ALL, no_repairs={"max_repairs": 0}, one_repair={"max_repairs": 1})
def checked_steps(**settings):
    listed = sums(7)
    listed[2] = {"do": listed[2], "check": "value == 6"}
    listed[4] = {"do": listed[4], "critical": True}
    domain = Instructions(None, ["value >= 0"], f"value == {total(7)}")
    model = sim(error=0.1, traps=0.25, recall=0.8)
    return Scenario(model, {"steps": listed}, domain, settings, (True,) * 3)


@scenario("tac", several={"actions_per_call": 4})
def light_steps(**settings):
    listed = [
        {"do": do, "check": f"value == {total(n)}"} if n % 5 == 0 else do
        for n, do in enumerate(sums(70), 1)
    ]
    return Scenario(sim(error=0.03), {"steps": listed}, Instructions(), settings)


@scenario("tac")
def long_steps():
    domain = Instructions(goal=f"value == {total(210)}")
    return Scenario(sim(error=0.02), {"steps": sums(210)}, domain)


@scenario("tac")
def state_outgrows_its_check():
    listed = [{"do": "Add 1", "check": f"value == {n}"} for n in range(1, 31)]
    listed += ["Add 1", "other = 5", {"do": "Add 1", "check": "value == 32"}]
    return Scenario(Scripted(), {"steps": listed}, Instructions())


@scenario("tac", "vote", early={"calls": 7}, later={"calls": 44})
def steps_on_a_budget(calls=20):
    model = sim(error=0.15, traps=0.25, recall=0.8)
    settings = {"max_calls": calls}
    return Scenario(model, {"steps": sums(6)}, Instructions(), settings, (MORE_CALLS,))


@scenario(review={"calls": 4}, recheck={"calls": 4, "goal": "value == 4"})
def budget_ends_in(calls, goal=None):
    settings = {"max_calls": calls, "margin": 2}
    return Scenario(sim(), {"steps": sums(2)}, Instructions(goal=goal), settings, (MORE_CALLS,))


@scenario(*ALL)
def broken_invariant():
    listed = ["Add 5", "Subtract 8", "Add 10"]
    return Scenario(sim(), {"steps": listed}, Instructions(None, ["value >= 0"]))


@scenario("tac", "vote", unknown={"goal": "sum_of == 3"})
def goal_that_cannot_hold(goal="value == 4"):
    return Scenario(sim(), {"steps": sums(2)}, Instructions(goal=goal))


@scenario("tac", "vote")
def missing_fact():
    def worker(call):
        if call.steps != ["Add my age"]:
            return None
        return "value = value + 41" if "41" in call.text else "ask('What is your age?')"

    given = {"steps": ["Add 1", "Add my age"]}
    return Scenario(Scripted(worker=worker), given, Instructions(), {}, (True, "41"))


@scenario("tac", "vote")
def undecided_step():
    model = Scripted(
        worker=lambda call: "value = 1" if "Use unity" in call.text else "value = 1 / 0"
    )
    return Scenario(model, {"steps": ["Do it"]}, Instructions(), {}, ("Use unity",))


@scenario("tac", no_repairs={"max_repairs": 0})
def reviewed_step(**settings):
    right = "value = value + 2"
    model = Scripted(
        sample=reading({"Add 2": "value = value + 20"}),
        review=objecting("+ 20", alternative=right),
        interrogation=asking("W1", "D1"),
        ruling=choosing(right),
    )
    return Scenario(model.seats(3), {"steps": sums(3)}, Instructions(), settings)


# Tasks in words

TASK = "Start with 10, add 5, multiply by 3, then subtract 4"


@scenario(*ALL, with_goal={"goal": "value == 41"}, replanned={"goal": "value == 40"})
def planned(goal=None):
    return Scenario(sim(error=0.2, traps=0.1, recall=0.8), {"task": TASK}, Instructions(goal=goal))


@scenario("tac", "vote")
def planned_on_a_budget():
    return Scenario(sim(), {"task": TASK}, Instructions(), {"max_calls": 2}, (MORE_CALLS,))


@scenario("tac")
def plan_that_cannot_be_carried_out():
    def planner(call):
        return ["Add 1", "Add 1" if "This plan failed" in call.text else "value = 1 / 0"]

    return Scenario(Scripted(planner=planner), {"task": "Add 1, then add 1"}, Instructions())


@scenario("tac", "single")
def no_plan():
    return Scenario(Scripted(planner=[]), {"task": "Add 2"}, Instructions())


# Goals with waypoints


@scenario(*ALL, several={"actions_per_call": 4})
def hanoi(**settings):
    disks = 5 if settings else 3
    model = sim(error=0.1, traps=0.15, recall=0.8)
    return Scenario(model, {}, Hanoi(disks), settings, (True,))


@scenario("tac", "vote", "single", trapped={"traps": 0.1}, on_a_budget={"max_calls": 30})
def split_hanoi(traps=0, **settings):
    model = sim(error=0.1, traps=traps, recall=0.8)
    return Scenario(model, {}, Hanoi(4), settings, (MORE_CALLS,))


@scenario("tac", several={"actions_per_call": 8})
def long_hanoi(**settings):
    return Scenario(sim(error=0.01, traps=0.004), {}, Hanoi(8), settings)


@scenario("tac", "vote")
def impossible_hanoi():
    game = Hanoi(4)
    game.step_budget -= 1
    return Scenario(sim(), {}, game, {"max_repairs": 3, "advocates": 1}, (True,))


class Corridor(Domain[int]):
    """A goal with no planner. The floor slips at 0."""

    rules, task, goal, step_budget = "Go left or right.", "Reach the door.", "5", 12

    def start(self):
        return 0

    def predict(self, belief, action):
        if action not in ("left", "right"):
            raise Illegal("go left or right")
        return belief + (1 if action == "right" else -1)

    def perform(self, belief, action, predicted):
        return predicted + (belief == 0)

    def holds(self, check, belief):
        return belief == int(check)


@scenario(*ALL)
def corridor():
    def dithers(call):
        return "left" if re.search("^4$", call.last, re.M) and "earlier" not in call.last else step

    step = any_of(*["right"] * 6, "up")
    return Scenario(Scripted(worker=dithers), {}, Corridor())


# Search


class Maze(Domain[str]):
    rules, task, goal, step_budget = "Name the next room.", "Find the exit.", "exit", 6
    backtracks = True

    def __init__(self, doors):
        self.doors = doors

    def start(self):
        return "hall"

    def predict(self, belief, action):
        if action not in self.doors[belief]:
            raise Illegal("no door leads there")
        return action

    def holds(self, check, belief):
        return belief == check


@scenario(*ALL, no_way={"last": "hall"}, several={"actions_per_call": 2})
def search(last="exit", **settings):
    doors = {
        "hall": ["cellar", "stairs"],
        "cellar": ["vault"],
        "vault": ["cellar"],
        "stairs": ["hall", "attic"],
        "attic": [last],
    }

    def worker(call):
        room = re.search(r"(\w+)\W*\nGoal:", call.last)[1]
        return "cellar" if room == "hall" and "Refused" not in call.last else any_of(*doors[room])

    return Scenario(Scripted(worker=worker), {}, Maze(doors), {"advocates": 1, **settings})


# Episodes

TIGER = """discount: 0.95
states: left right
actions: listen open-left open-right
observations: hear-left hear-right
T: listen identity
T: open-left uniform
T: open-right uniform
O: listen 0.85 0.15 0.15 0.85
O: open-left uniform
O: open-right uniform
R: listen : * : * : * -1
R: open-left : left : * : * -100
R: open-left : right : * : * 10
R: open-right : left : * : * 10
R: open-right : right : * : * -100
"""


@scenario(*ALL, risk={"risks": {"reward <= -100": 0.05}}, on_a_budget={"max_calls": 25})
def episode(risks=None, **settings):
    Path("tiger.pomdp").write_text(TIGER)
    model = Scripted(worker=any_of("listen", "listen", "listen", "open-left", "open-right"))
    domain = Pomdp("tiger.pomdp", steps=4, risks=risks)
    return Scenario(model, {}, domain, settings, (MORE_CALLS,))


class Ledge(Domain[int]):
    """The domain believes that a dash is safe. In its world, one in two ends in a fall."""

    rules, task, step_budget, undoable = "Write dash or walk.", "Get along.", 30, False
    risks = {"fallen": 0.1}  # noqa: RUF012

    def __init__(self):
        self.rng = random.Random(1)

    def start(self):
        return 0

    def predict(self, belief, action):
        if action not in ("dash", "walk"):
            raise Illegal("dash or walk")
        return 0

    def perform(self, belief, action, predicted):
        return int(action == "dash" and self.rng.random() < 0.5)

    def holds(self, check, belief):
        return belief == 1


@scenario("tac", "vote")
def learned_episode():
    model = Scripted(worker=lambda call: "walk" if "risk of fallen" in call.last else "dash")
    return Scenario(model, {}, Ledge(), {"margin": 2, "advocates": 1})


@scenario("tac", "vote")
def undecided_episode():
    ledge = Ledge()
    ledge.step_budget, ledge.goal = 2, "fallen"
    model = Scripted(worker=lambda call: "walk" if "Go slowly" in call.text else "fly")
    return Scenario(model, {}, ledge, {}, ("Go slowly",))


# Tools

LOOK = "o = order(customer='Kim')"
RESERVE = "reserve(item='a')"
REFUND = "r = refund(order_id='a', amount=5)"
ASK_FIRST = {"refund": {"approve": True, "require": "amount <= 100"}}


def stocked(faults=None, policy=None, **domain):
    shop = Shop()
    shop.faults.update({tool: list(listed) for tool, listed in (faults or {}).items()})
    rules = {n: {**POLICY.get(n, {}), **(policy or {}).get(n, {})} for n in shop.names}

    def world():
        return {"log": shop.log, "keys": [key.rpartition("-")[2] for key in shop.keys]}

    return Tools(shop.tools, policy=rules, **domain), world


def shopping(job, model=None, replies=(), settings=None, **shop):
    tools, world = stocked(**shop)
    given = {"task": job} if isinstance(job, str) else {"steps": job}
    return Scenario(model or Scripted(), given, tools, settings or {}, replies, world)


@scenario(*ALL, every={"checks": "every"}, tail={"checks": "tail"}, unreviewed={"checks": "none"})
def tool_steps(**settings):
    calls = [LOOK, "reserve(item='a1')", "label(box=1, text='x')", "reserve(item='b2')", "n = 1"]
    listed = [f"Call `{call}`" for call in [*calls, "refund(order_id=o['id'], amount=5)"]]
    model = sim(error=0.1, traps=0.3, recall=0.9, seed=3)
    faults = {"order": [RuntimeError("busy")]}
    return shopping(listed, model, (True, "approve"), settings, faults=faults)


def gives_up(call):
    return "done()" if "A check then failed" in call.last else None


def mends(call):
    return "reserve(item='b')" if "A check then failed" in call.last else None


def looks_up(call):
    if "K-17" in call.last:
        return "refund(order_id=o['id'], amount=5)"
    return LOOK if "gave 'K-99'" in call.last else "refund(order_id='K-99', amount=5)"


def overturning(wrong, right, **handlers):
    return Scripted(
        review=objecting(wrong, alternative=right),
        ruling=lambda call: choosing(right)(call) if right in call.last else None,
        **handlers,
    )


DOWN = RuntimeError("down")
DECLINED = Illegal("declined")
HAPPENED = {"happened": {"status": "late"}}
TOOL_CASES = {
    "unknown_outcome": lambda: shopping(
        [REFUND, REFUND], None, (True, HAPPENED, "retry"), faults={"refund": [TimeoutError()] * 2}
    ),
    "safe_to_repeat": lambda: shopping(["label(1, 'a')"], faults={"label": [TimeoutError()]}),
    "approval": lambda: shopping(
        [RESERVE, REFUND, REFUND],
        Scripted(critique=objecting(flaw="It is a lot.")),
        ("maybe", "approve", {"action": "refund('a', 500)"}, {"action": "refund('a', 3)"}),
        policy=ASK_FIRST,
    ),
    "rejection": lambda: shopping(
        ["Refund a"],
        Scripted(worker=lambda call: "refund('a', 2)" if "too much" in call.last else REFUND),
        ({"reject": "too much"}, "approve"),
        policy=ASK_FIRST,
    ),
    "keeps_failing": lambda: shopping([RESERVE], None, (True,), faults={"reserve": [DOWN] * 4}),
    "taken_over": lambda: shopping(
        ["Set a aside"],
        Scripted(worker=lambda call: "label(1, 'a')" if "left out" in call.last else RESERVE),
        faults={"reserve": [DOWN] * 9},
    ),
    "hollow_result": lambda: shopping(["h = held()", LOOK], faults={"order": ["Error: busy"]}),
    "failed_ensure": lambda: shopping(
        [RESERVE, REFUND],
        None,
        (HAPPENED,),
        faults={"refund": [{"status": "pending"}]},
        policy={
            "reserve": {"ensure": "result['id'] > 1"},
            "refund": {"ensure": "result['status'] != 'pending'"},
        },
    ),
    "made_up_id": lambda: shopping(["Refund Kim 5"], Scripted(worker=looks_up)),
    "id_kept_to": lambda: shopping(
        ["Refund Kim"], Scripted(worker="refund(order_id='K-99', amount=5)"), ("approve",)
    ),
    "forbidden": lambda: shopping(["refund(order_id='a', amount=500)"], policy=ASK_FIRST),
    "not_yet_allowed": lambda: shopping(
        [REFUND], None, (True,), policy={"refund": {"require": "'a' in held()"}}
    ),
    "mended": lambda: shopping(
        [{"do": RESERVE, "check": "len(held()) == 2"}, LOOK], Scripted(worker=mends)
    ),
    "barrier": lambda: shopping(
        [RESERVE, REFUND, "reserve(item='b')", "reserve(item='c')"],
        Scripted(worker=gives_up),
        (True,),
        goal="'z' in held()",
    ),
    "rechecked": lambda: shopping(
        ["Reserve a"],
        Scripted(sample=lambda call: gives_up(call) or "reserve(item='b')", proposal=RESERVE),
        goal="held() == ['a']",
    ),
    "failed_undo": lambda: shopping(
        [RESERVE],
        Scripted(worker=gives_up),
        (True, {"retry": True}, {"happened": None}),
        faults={"release": [TimeoutError(), DECLINED]},
        goal="held() == ['z']",
    ),
    "broken_invariant": lambda: shopping(
        [RESERVE, "reserve(item='b')", REFUND],
        Scripted(worker=gives_up),
        invariants=["len(held()) < 2"],
    ),
    "overturned": lambda: shopping(
        ["Look Kim up", RESERVE, "refund(order_id=o['id'], amount=5)"],
        overturning("Lee", LOOK, worker=reading({"Look Kim up": "o = order(customer='Lee')"})),
    ),
    "overturned_too_late": lambda: shopping(
        [REFUND], overturning("", "refund(order_id='a', amount=50)"), (True,)
    ),
    "waits": lambda: shopping([RESERVE, "wait_until(held() == ['a'])"]),
    "undo_needs_approval": lambda: shopping(
        [RESERVE],
        Scripted(worker=gives_up),
        ("approve",),
        policy={"release": {"approve": True}},
        goal="held() == ['z']",
    ),
    "replacement_fails": lambda: shopping(
        [REFUND],
        None,
        ({"action": "refund('a', 3)"}, "approve"),
        faults={"refund": [DECLINED]},
        policy=ASK_FIRST,
    ),
    "stopped_by_advocates": lambda: shopping(
        [RESERVE, REFUND], Scripted(critique=objecting(), ruling=choosing(None)), ("Go on",)
    ),
    "on_a_budget": lambda: shopping(
        [RESERVE, REFUND], None, (MORE_CALLS,), {"max_calls": 7, "margin": 3}
    ),
}
SCENARIOS |= {f"tool_steps-{name}": make for name, make in TOOL_CASES.items()}


@scenario(*ALL)
def tool_goal():
    def worker(call):
        item = "b" if "held() -> ['a']" in call.last else "a"
        return any_of(*[f"reserve(item='{item}')"] * 7, LOOK)

    faults = {"reserve": [None, DOWN]}
    goal = "held() == ['a', 'b']"
    return shopping("Reserve a and b", Scripted(worker=worker), faults=faults, goal=goal)


def until_done(call):
    return "done(r['id'])" if "Did:" in call.last else "r = reserve('a')"


@scenario(*ALL, true_at_the_start={"goal": "len(held()) < 5"})
def tool_task(**domain):
    return shopping("Reserve a", Scripted(worker=until_done), **domain)


@scenario("tac", "vote", loop={"worker": LOOK}, barrier={"worker": REFUND})
def tool_goal_never_holds(worker=until_done):
    replies = ("approve", "Try again")
    return shopping("Reserve b", Scripted(worker=worker), replies, goal="held() == ['b']")


@scenario("tac")
def tool_task_overturned():
    return shopping("Reserve b", overturning("'a'", "r = reserve('b')", worker=until_done))


@scenario("tac")
def tool_goal_on_variables():
    model = Scripted(worker="total = order('Kim')['total']")
    return shopping("Find Kim's total", model, goal="total == 40")


@scenario(*ALL, on_a_budget={"max_calls": 1})
def diagnosis(**settings):
    job = yaml.safe_load((EXAMPLES / "outage.yaml").read_text("utf-8"))

    def hasty(call):
        if probe := re.search(r"probe first, with (\w+)", call.last):
            return f"{probe[1]}()"
        cause = re.search(r"Cause: (\w+)", call.last)[1]
        return next(f"{tool}()" for tool, h in job["beliefs"]["remedies"].items() if h == cause)

    model = Scripted(worker=hasty, likelihood={"likelihood": "unlikely"})
    policy = job["tools"]["policy"]
    domain = Tools(OUTAGE_TOOLS, policy=policy, goal=job["goal"], beliefs=job["beliefs"])
    return Scenario(model, {"task": job["task"]}, domain, settings, (MORE_CALLS,))


# Rows

ADD = "; total = total + row['n']"
KINDS = {"kind": ["odd", "even"]}
WRONG = "kind = 'odd'"


def table(count, **domain):
    rows = [{"n": n} for n in range(1, count + 1)]
    return Rows(rows, **{"outputs": KINDS, "save_as": "out.csv", **domain})


def sorter(more="", **special):
    """A worker who gets each row right, except those that `special` names as n3 and so on."""

    def worker(call):
        n = call.row["n"]
        return special.get(f"n{n}", f"kind = '{'odd' if n % 2 else 'even'}'{more}")

    return worker


def sorting(model, domain, replies=(), **settings):
    return Scenario(model, {"task": "Sort it."}, domain, settings, replies)


@scenario(
    *ALL,
    two_batches={"count": 23},
    every={"checks": "every"},
    tail={"checks": "tail"},
    unreviewed={"checks": "none"},
    kept={"keep_samples": True},
    on_a_budget={"max_calls": 15},
)
def running_rows(count=5, **settings):
    task = "Add it up: `total = total + row['n'] * 2; large = row['n'] > 3`"
    domain = table(count, outputs={"large": bool}, state={"total": 0}, on_unresolved="flag")
    model = sim(error=0.25, malformed=0.05, recall=0.8)
    return Scenario(model, {"task": task}, domain, settings, (MORE_CALLS,))


@scenario(*ALL)
def independent_rows():
    domain = table(5, outputs={"twice": int}, independent=True, on_unresolved="flag")
    return Scenario(sim(error=0.3), {"task": "Double it: `twice = row['n'] * 2`"}, domain)


@scenario("tac", "vote", every={"checks": "every"})
def overturned_row(**settings):
    workers = {"sample": sorter(ADD, n2=WRONG), "proposal": sorter(ADD)}
    model = overturning(f"2}} => {WRONG}", f"kind = 'even'{ADD}", **workers)
    return sorting(model, table(4, state={"total": 0}), **settings)


@scenario(*ALL, tail={"checks": "tail"}, every={"checks": "every", "count": 6})
def concurrent_rows(count=24, **settings):
    slips = any_of(*["kind = 'odd'"] * 3, "kind = 'even'")
    model = Parallel(worker=sorter(n3=slips, n5="kind = 'large'"))
    domain = table(count, independent=True, on_unresolved="flag")
    return sorting(model, domain, margin=2, advocates=1, workers=2, **settings)


@scenario(concurrent={"kind": Parallel}, serial={"kind": Scripted})
def overturned_independent_row(kind):
    right = "kind = 'even'"
    model = kind(
        sample=sorter(n22=WRONG),
        proposal=sorter(),
        review=objecting("22} => kind = 'odd'", alternative=right),
        ruling=choosing(right),
    )
    return sorting(model, table(30, independent=True), margin=2)


@scenario("tac")
def rows_wrongly_called_independent():
    """So few rows all begin at once, and the calls that are wasted do not depend on a race."""
    model = Parallel(worker=sorter(n3=f"kind = 'odd'{ADD}"))
    return sorting(model, table(4, state={"total": 0}, independent=True), margin=2)


@scenario(*ALL, alone={"outputs": {"note": str}})
def worded_rows(outputs=None):
    def worker(call):
        note = f"note = 'wording {call.seed}'"
        return note if outputs else f"kind = 'odd'; {note}"

    domain = table(2, outputs=outputs or {**KINDS, "note": str}, on_unresolved="flag")
    return sorting(Scripted(worker=worker), domain, margin=2)


@scenario("tac", "vote", stop={"policy": "stop"})
def divided_row(policy="flag"):
    def second(call):
        return "kind = 'even'" if "Two" in call.text else f"kind = 'odd'; total = {call.seed % 5}"

    model = Scripted(worker=sorter(n2=second), critique=objecting(), ruling=choosing(None))
    domain = table(3, state={"total": 0}, on_unresolved=policy)
    return sorting(model, domain, ("Two is even",), margin=6)


@scenario("tac", "vote", stop={"policy": "stop"})
def row_lacks_a_fact(policy="flag"):
    def second(call):
        return "kind = 'even'" if "Two" in call.text else "ask('Is it even?')"

    model = Scripted(worker=sorter(n2=second))
    return sorting(model, table(3, on_unresolved=policy), ("Two is even",))


@scenario("tac", "vote", stop={"policy": "stop"})
def row_breaks_an_invariant(policy="flag"):
    domain = table(4, state={"total": 0}, invariants=["row['n'] != 3"], on_unresolved=policy)
    return sorting(Scripted(worker=sorter(ADD)), domain)


@scenario(*ALL, never={"goal": "total == 7"}, no_repairs={"max_repairs": 0})
def rows_miss_their_goal(goal="total == 6", **settings):
    model = Scripted(sample=sorter(ADD, n2="kind = 'even'"), proposal=sorter(ADD))
    return sorting(model, table(3, state={"total": 0}, goal=goal), **settings)


@scenario("tac")
def long_rows():
    divided = any_of("kind = 'even'", "kind = 'even'", f"kind = 'even'{ADD}")
    model = Scripted(sample=sorter(ADD, n2=divided, n204=divided), proposal=sorter(ADD))
    domain = table(205, state={"total": 0}, goal=f"total == {total(205)}")
    return sorting(model, domain, margin=2, advocates=1)


def refunder(call):
    if "Did: o =" not in call.last:
        return "o = order(customer=row['name'])"
    if "Did: refund" not in call.last:
        return "refund(order_id=o['id'], amount=row['amount'])"
    return "done(order_id=o['id'], paid=paid + row['amount'])"


@scenario(
    *ALL,
    stop={"on_unresolved": "stop"},
    faults={"faults": {"refund": [TimeoutError(), *[DECLINED] * 4]}},
    goal={"amount": 6, "goal": "paid == 18"},
    missed_goal={"amount": 6, "goal": "paid == 19"},
    invariant={"amount": 6, "invariants": ["paid < 12"]},
    endless={"worker": "order(customer=row['name'])"},
    asks={"worker": "ask('Which?')"},
)
def tool_rows(faults=None, amount=500, worker=refunder, **domain):
    tools, world = stocked(faults, {"refund": {"require": "amount <= 100"}})
    amounts = {"Kim": 5, "Lee": amount, "Ann": 7}
    job = {"outputs": {"order_id": str}, "state": {"paid": 0}, "on_unresolved": "flag", **domain}
    rows = [{"name": name, "amount": amount} for name, amount in amounts.items()]
    problem = Rows(rows, tools=tools, save_as="out.csv", **job)
    settings = {"margin": 2, "advocates": 1}
    model = Scripted(worker=worker)
    return Scenario(model, {"task": "Refund."}, problem, settings, (HAPPENED,), world)


# Questions

QUESTION = "A bat and a ball cost 110 cents. The bat costs 100 more. How many cents is the ball?"


@scenario(
    vote={"graph": create_vote},
    vote_on_choices={"graph": create_vote, "choices": ["5", "10"]},
    deliberation={"graph": create_deliberation},
    deliberation_on_choices={"graph": create_deliberation, "choices": ["5", "10"]},
)
def question(graph, **given):
    def worker(call):
        answer = any_of("10", "10", "5", "7")(call)
        return says(call, answer, reasoning="Half.", assumptions=["USD"])

    evidence = {"quote": "The bat costs 100 more", "check": "2 * answer + 100 == 110"}
    model = Scripted(
        worker=worker,
        critique=objecting("10", alternative="5", **evidence),
        interrogation=asking("W1", "D1"),
        ruling=choosing("5"),
    )
    return Scenario(model.seats(), {"task": QUESTION, **given}, graph=graph)
