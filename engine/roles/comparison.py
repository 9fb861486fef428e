"""The consolidator's choice between two. Order sways a model, so it is asked in both."""

from functools import partial

from ..runtime.run import Run
from .prompts import one_of, opening, prompt, record

_SCHEMA = record("preference", better=one_of("AB"))


def preferred(run: Run, decision: str, tag: str, matter: str, pair: tuple[str, str]) -> int | None:
    """The place of the better one, or None if the choice depended on the order."""
    rules = "You are the consolidator. Say which of two replies does the task better."
    fixed = opening(run.own_prompt("consolidator", rules) or rules, ())

    def choice(order: tuple[int, int]) -> int | None:
        shown = (f"Reply {name}:\n{pair[place]}\n" for name, place in zip("AB", order, strict=True))
        messages = prompt(fixed, f"{matter}\n", *shown, "Which is better, A or B?")
        reply = run.sampler.ask(decision, f"{tag} {order[0]}", "consolidator", messages, _SCHEMA)
        name = (reply.data or {}).get("better")
        return order["AB".index(name)] if name in ("A", "B") else None

    first, second = run.sampler.gateway.gather([partial(choice, o) for o in ((0, 1), (1, 0))])
    return first if first == second else None
