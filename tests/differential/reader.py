"""A model that knows nothing but its prompt: it is right if the facts are there, and else guesses.

It understands a few kinds of sentence, wherever they stand in a prompt. One instance serves every
job and every role, so it cannot be told an answer in any other way.
"""

import ast
import json
import re
from typing import ClassVar

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from tachava.sandbox.prelude import parse

GUESS = "unknown"
TEAMS = {
    "billing": ["invoice", "charge", "payment", "price", "receipt", "tax"],
    "tech": ["login", "crash", "password", "screen", "error", "update"],
    "returns": ["parcel", "broken", "exchange", "label", "courier", "box"],
}
FREE = ("free", "waived", "no charge")


def last(pattern, text):
    """What is said later overrides what was said before."""
    return [None, *re.findall(pattern, text, re.MULTILINE)][-1]


def row_outputs(prompt, row):
    if "Route the ticket." in prompt:
        limit = last(r"An amount over (\d+) is fraud\.", prompt)
        if limit and int(row["amount"]) > int(limit):
            return {"team": "fraud"}
        return {"team": max(TEAMS, key=lambda team: len({*TEAMS[team]} & {*row["text"].split()}))}
    if rate := last(r"The fee is (\d+) a kilo unless the note says it is free\.", prompt):
        is_free = any(words in row["note"] for words in FREE)
        return {"fee": 0 if is_free else int(rate) * int(row["kilos"])}
    if "Say whether the two cells are written alike." in prompt:
        return {"alike": str(row["left"]) == str(row["right"])}
    if "Say whether the day is an ISO date." in prompt:
        return {"iso": bool(re.fullmatch(r"\d{4}-\d\d-\d\d", str(row["day"])))}
    if locker := last(r"Find the code of locker (\d+)\.", prompt):
        return {"code": code_of(locker, row["text"])}
    if "Put the text in capitals." in prompt:
        return {"capitals": row["text"].upper()}
    if "Book the expense." in prompt:
        return {"account": "travel" if "ticket" in row["text"] else "supplies"}
    return {}


def code_of(locker, text):
    return last(rf"The code of locker {locker} is (\w+)\.", text) or GUESS


def row_function(prompt):
    """It is plausible: it follows the task's words, and fits the usual rows."""
    if rate := last(r"The fee is (\d+) a kilo", prompt):
        fee = f"0 if 'free' in row['note'] else {rate} * row['kilos']"
        return f"def decide(row):\n    return {{'fee': {fee}}}"
    return ""


def step_action(prompt, step):
    """It works out what it can see. For a name in the place of a number, it writes each case."""
    if found := re.fullmatch(r"Till (\w+): add (\w+)", step):
        till, amount = found.groups()
        if till.isdigit():
            return f"till_{till} = till_{till} + {amount}"
        return "\n".join(f"if {till} == {n}: till_{n} = till_{n} + {amount}" for n in (1, 2))
    if found := re.fullmatch(r"Withdraw (\w+)\. Then add (\w+)", step):
        return f"balance = balance - {found[1]} + {found[2]}"
    if found := re.fullmatch(r"Bill (\w+) units", step):
        units = found[1]
        terms = last(
            r"A bill of up to (\d+) units costs (\d+) a unit, and a larger one (\d+)\.", prompt
        )
        most, low, high = terms or ("0", "1", "1")
        if units.isdigit():
            return f"total = total + {units} * {low if int(units) <= int(most) else high}"
        return f"total = total + {units} * ({low} if {units} <= {most} else {high})"
    if found := re.fullmatch(r"Add the price of (\w+), as the memo gives it", step):
        return f"total = total + {last(rf'{found[1]} costs ([0-9]+)[.]', prompt) or 1}"
    return "pass"


def actions(prompt, matter):
    if steps := re.findall(r"^Step: (.*)$", matter, re.MULTILINE):
        return [step_action(prompt, step) for step in steps]
    if row := last(r"^row = (\{.*)$", matter):
        return [assignments(row_outputs(prompt, literal(row)))]
    return [code_of(last(r"What is the code of locker (\d+)\?", prompt), prompt)]


def assignments(outputs):
    return "; ".join(f"{name} = {value!r}" for name, value in outputs.items())


def literal(text):
    """Through the locked parser, since rows are decided in several threads."""
    return ast.literal_eval(parse(text, "eval"))


def reply_to(prompt, matter, schema):
    """`matter` is the last message. Critics raise no doubt, and the judge backs its own answer."""
    fields, reply = schema["properties"], blank(schema)
    for key, row in re.findall(r"^(row_\d+): (?:row = )?(\{.*)$", matter, re.MULTILINE):
        if key in fields:
            outputs = row_outputs(prompt, literal(row))
            is_code = "actions" in fields[key]["properties"]
            reply[key] = {"actions": [assignments(outputs)]} if is_code else outputs
    if "actions" in fields:
        reply["actions"] = actions(prompt, matter)
    if "choice" in fields:
        own, offered = actions(prompt, matter)[0], re.findall(r"^([A-Z]): (.*)$", matter, re.M)
        reply["choice"] = next((name for name, line in offered if own in line), "none")
    if "code" in fields:
        reply["code"] = row_function(prompt)
    if "needs" in fields:
        reply |= {"needs": "nothing", "kind": "question"}
    return reply


def blank(schema):
    if "enum" in schema:
        return schema["enum"][0]
    if "properties" in schema:
        return {name: blank(own) for name, own in schema["properties"].items()}
    return {"array": [], "number": 1, "integer": 1, "boolean": False}.get(
        str(schema.get("type")), ""
    )


class Reader(BaseChatModel):
    """As with a provider, calls run side by side, and a reply is cut off at its token limit."""

    accepts_request_options: ClassVar[bool] = True

    model_name: str = "reader"

    @property
    def _llm_type(self):
        return "reader"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        texts = [text_in(message) for message in messages]
        text = json.dumps(reply_to("\n".join(texts), texts[-1], options["response_schema"]))
        room = 4 * (options.get("max_tokens") or len(text))
        ending = {"finish_reason": "length" if len(text) > room else "stop"}
        reply = AIMessage(text[:room], response_metadata=ending)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def text_in(message):
    return "\n".join(block.get("text", "") for block in message.content_blocks)
