import threading
from functools import partial

import numpy as np
import pytest
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda

from tachava import InputError
from tachava.jobs.tools.checks import Checker
from tachava.jobs.tools.toolbox.policy import policy_of
from tachava.jobs.tools.toolbox.toolbox import Toolbox

CHAT = [HumanMessage("Refund A-17.")]


def refund(order: str, amount: float, rate: float = 0.5) -> str:
    """Pay money back."""
    return "paid"


def checker_of(**policy):
    box = Toolbox([refund], {}, {"refund": policy_of("refund", policy)}, None)
    checker = Checker(box, threading.Event(), messages=CHAT)
    return checker, box.call("refund", ["A-17", 40], {})


def unmet(require):
    checker, call = checker_of(require=require)
    return checker.unmet(call)


def test_a_function_gets_plain_arguments_with_defaults_and_the_messages():
    got = []
    assert unmet(lambda args, messages: got.append((args, messages))) is None
    assert got == [({"order": "A-17", "amount": 40, "rate": 0.5}, CHAT)]
    assert type(got[0][0]["rate"]) is float


async def later(args, messages):
    return f"{args['amount']} is too much"


def limited(args, limit=10):
    return args["amount"] <= limit


@pytest.mark.parametrize(
    ("require", "why"),
    [
        (later, "`later`, which does not hold: 40 is too much"),
        (limited, "`limited`, which does not hold"),
        (partial(limited, limit=20), "`limited`, which does not hold"),
        (lambda a, m: m[0].text, "Refund A-17."),
        (lambda messages: messages[0].text, "Refund A-17."),
        (lambda args, *, messages: messages[0].text, "Refund A-17."),
        (lambda args: args["missing"], "cannot be evaluated (KeyError: 'missing')"),
        (lambda args: np.float64(args["amount"]) < 3, "does not hold"),
        (lambda args: 0, "it returned 0"),
        (lambda args: ["one", "two"], "one; two"),
        (RunnableLambda(limited), "does not hold"),
        (["amount > 0", lambda args: True, later, "amount < 0"], "40 is too much"),
    ],
)
def test_a_function_refuses_a_call_with_its_reason(require, why):
    assert why in unmet(require)


@pytest.mark.parametrize("said", [None, True, "", [], np.True_])
def test_a_function_with_nothing_to_say_passes(said):
    assert unmet(lambda args: said) is None


@pytest.mark.parametrize("require", [5, lambda: None, lambda a, b, c: None, ["amount > 0", {}]])
def test_a_check_that_cannot_be_called_is_refused_at_once(require):
    with pytest.raises(InputError, match=r"its require.*takes \(args, messages\)"):
        unmet(require)


def test_a_function_may_read_the_world_so_no_sample_runs_it():
    checker, call = checker_of(require=later)
    assert checker.watches_world("refund")
    assert checker.unmet(call, may_call=False) is None
    assert not checker_of(require="amount < 5")[0].watches_world("refund")


def test_ensure_takes_a_function_of_the_arguments_and_the_result():
    checker, call = checker_of(ensure=lambda args, result: result == "paid" or "not paid")
    assert checker.doubt(call, "paid") is None
    assert "not paid" in checker.doubt(call, "queued").why
    assert not checker.shows_effect(call)
