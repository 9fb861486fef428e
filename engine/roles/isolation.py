"""Keeps the consolidator's questions from carrying one agent's words to another."""

import re
from collections.abc import Iterator

from ...state.debate import DebateQuestion, DebateView

# Shorter runs of words from a longer text occur by chance in an innocent question.
QUOTED_WORDS = 4
_ARGUMENT = re.compile(r"""(['"])(.+?)\1""")
_WORD = re.compile(r"\w+|[-+*/%=<>]+")


def redact_others(question: DebateQuestion, view: DebateView, known: str) -> DebateQuestion:
    """Strike other agents' words from a question. `known` is what everyone has been shown."""
    visible, hidden = [known], []
    for to, agent, text in _statements(view):
        mine = (to, agent) == (question["to"], question["seat"])
        # Advocates are meant to see the workers' candidates.
        (visible if mine or (to, question["to"]) == ("worker", "advocate") else hidden).append(text)
    seen = " | ".join(f" {' '.join(_words(text))} " for text in visible)
    secrets = {run for text in hidden for run in _runs(_words(text))}

    found = list(_WORD.finditer(question["text"]))
    words = [match[0].casefold() for match in found]
    struck: set[int] = set()
    for start in range(len(words)):
        for end in range(start + 1, min(start + QUOTED_WORDS, len(words)) + 1):
            run = " ".join(words[start:end])
            if run in secrets and f" {run} " not in seen:
                struck.update(range(start, end))
    text = question["text"]
    for index in sorted(struck, reverse=True):
        joined = index + 1 in struck
        end = found[index + 1].start() if joined else found[index].end()
        text = text[: found[index].start()] + ("" if joined else "[…]") + text[end:]
    return {**question, "text": text}


def _statements(view: DebateView) -> Iterator[tuple[str, int, str]]:
    for p in view.proposals:
        said = (p["action"], p.get("reasoning"), p.get("evidence"), *p.get("assumptions", ()))
        yield from (("worker", p["seat"], text) for text in said if text)
    for o in view.objections:
        said = (o["flaw"], o["check"], o["alternative"])
        yield from (("advocate", o["seat"], text) for text in said if text)
    for lookup in view.lookups:
        if lookup["role"] != "consolidator":
            arguments = (text for _, text in _ARGUMENT.findall(lookup["call"]))
            yield from ((lookup["role"], lookup["seat"], text) for text in arguments)
    for t in view.testimony:
        yield from ((t["to"], t["seat"], text) for text in (t["answer"], t.get("revised")) if text)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _runs(words: list[str]) -> Iterator[str]:
    """Every run of `QUOTED_WORDS` words, or the whole of a shorter text."""
    for start in range(max(1, len(words) - QUOTED_WORDS + 1)):
        yield " ".join(words[start : start + QUOTED_WORDS])
