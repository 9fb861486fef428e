"""A job that stops because its replies outran their limit names the setting to raise."""

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from scripted import ADVOCATES, CONSOLIDATOR, WORKERS, Scripted, objecting

from tachava import (
    DeliberationMiddleware,
    Instructions,
    Rows,
    Settings,
    create_deliberation,
    create_solver,
    create_vote,
)

SETTINGS = Settings(max_reply_tokens=123)
ADVICE = "raise max_reply_tokens from 123"
CUT = AIMessage('{"a', response_metadata={"finish_reason": "MAX_TOKENS"})
overruns = pytest.mark.parametrize("reply", [CUT, AIMessage("and so on " * 999)])


def ring(times: int) -> str:
    """Ring the bell."""
    return "rung"


class Agent(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


@overruns
@pytest.mark.parametrize(
    ("create", "options", "job"),
    [
        (create_solver, {}, {"steps": ["Add 1"]}),
        (create_solver, {}, {"task": "Add 1, then add 2"}),
        (create_solver, {"domain": Instructions(goal="value == 3")}, {"task": "Reach 3"}),
        (create_solver, {"domain": Rows([{"a": 1}], outputs={"b": "int"})}, {"task": "Double a"}),
        (create_solver, {"tools": [ring]}, {"steps": ["Ring twice"]}),
        (create_solver, {"tools": [ring]}, {"task": "Ring twice"}),
        (create_vote, {}, {"task": "Two twos?"}),
        (create_deliberation, {}, {"task": "Two twos?"}),
    ],
)
def test_the_final_reason_names_the_setting_and_its_value(reply, create, options, job):
    model = Scripted(**dict.fromkeys((*WORKERS, *ADVOCATES, *CONSOLIDATOR), reply))
    assert ADVICE in create(model, settings=SETTINGS, **options).invoke(job)["reason"]


@overruns
@pytest.mark.parametrize("role", ["critique", "ruling"])
def test_the_middlewares_refusal_names_the_setting_and_its_value(reply, role):
    asks = AIMessage("", tool_calls=[{"name": "ring", "args": {"times": 2}, "id": "1"}])
    model = Scripted(**{"critique": objecting(), role: reply})
    guard = DeliberationMiddleware(model, samples=0, settings=SETTINGS)
    agent = create_agent(Agent(messages=iter([asks, "Done."])), [ring], middleware=[guard])
    refusal = agent.invoke({"messages": [("user", "Ring twice")]})["messages"][2]
    assert refusal.status == "error" and ADVICE in refusal.text


def test_a_planners_wider_limit_is_told_apart_from_the_setting(start):
    run = start(Scripted(critique=CUT), max_reply_tokens=123)
    flag = run.ask("planner", schema={"title": "critique"}, max_tokens=200).flag
    assert flag == f"the reply was cut off at 200 tokens, so {ADVICE} (--max-reply-tokens)"


def test_a_model_that_is_sent_no_limit_was_cut_off_by_its_own(start):
    reply = start(GenericFakeChatModel(messages=iter([CUT]))).ask()
    assert "raise the model's own limit" in reply.flag and reply.overrun == "reply"
