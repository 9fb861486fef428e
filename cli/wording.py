"""Phrases that several commands print."""

import os
import shlex
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from ..journal.location import PostgresUrl, locate


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cost(usd: float | None) -> str:
    if usd is None:
        return "cost unknown"
    return f"${usd:,.2f}" if usd == 0 or usd >= 1 else f"${usd:.4f}"


def usage(spent: Mapping[str, Any]) -> str:
    tokens = f"{spent['input_tokens']:,} tokens in, {spent['output_tokens']:,} out"
    return f"{count(spent['calls'], 'call')}, {tokens}, {cost(spent['cost_usd'])}"


def assurance(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{number:,} {level}" for level, number in counts.items() if number)


def steps(result: Mapping[str, Any]) -> str:
    levels = assurance({**result["assurance"], "flagged": result["flagged"]})
    return count(result["step_count"], "step") + (f" ({levels})" if levels else "")


def models(by_role: Mapping[str, Sequence[str]]) -> str:
    return ", ".join(
        name if role == "default" else f"{role}={name}"
        for role, names in by_role.items()
        for name in names
    )


def local_time(stamp: str) -> str:
    return f"{datetime.fromisoformat(stamp).astimezone():%Y-%m-%d %H:%M}"


def unbroken(action: str) -> str:
    return action.replace("\r", "\\r").replace("\n", "\\n")


def resume_command(run_id: str, db: str | None, *more: str) -> str:
    return command("resume", run_id, db, *more)


def command(name: str, run_id: str, db: str | None, *more: str) -> str:
    place = [] if db is None else ["--db", _database(db)]
    return shlex.join(["tachava", name, run_id, *place, *more])


def _database(db: str) -> str:
    """A URL loses its password. A path is made absolute, so that it works from any folder."""
    location = locate(db)
    if isinstance(location, PostgresUrl):
        return location.public
    return os.path.abspath(os.path.expanduser(db))
