"""Each rule of a run, with its evidence and the steps of the result that it decided."""

from typing import Any

from ...state.rules import Rule
from .stored import StoredRun


def rules_of(run: StoredRun) -> list[dict[str, Any]]:
    return [rule for part in run.parts() for rule in _rules(part)]


def _rules(run: StoredRun) -> list[dict[str, Any]]:
    kept: list[Rule] = run.state["memory"].get("rules", []) if run.state else []
    found = {rule["number"]: _told(rule) for rule in kept if rule["status"] != "draft"}
    for segment in run.journal.forwards(run.head) if found else ():
        for number, row in enumerate(segment["rows"], segment["first"] + 1):
            if isinstance(row, dict) and (told := found.get(row.get("rule", 0))):
                told["steps"], told["last"] = told["steps"] + 1, run.in_file(number)
                told["first"] = told["first"] or told["last"]
    return [
        {**told, "subject": run.prefix + told["subject"], "evidence": _evidence(told)}
        for told in found.values()
    ]


def _told(rule: Rule) -> dict[str, Any]:
    keys = ("number", "subject", "status", "code", "matched", "audits", "flaw")
    return {**{key: rule[key] for key in keys}, "steps": 0, "first": None, "last": None}


def _evidence(rule: dict[str, Any]) -> list[str]:
    said = []
    if rule["code"]:
        audits = f", and {_many(rule['audits'], 'audit')} by one sample" * bool(rule["audits"])
        matched = _many(rule["matched"], "decision")
        said.append(f"It matched {matched} that it was not built from{audits}.")
    if rule["flaw"]:
        said.append(f"{rule['flaw']}.")
    if rule["steps"] > 1:
        span = f"from step {rule['first']:,} to step {rule['last']:,}"
        return [*said, f"It decided {rule['steps']:,} steps, {span}."]
    return [
        *said,
        f"It decided step {rule['first']:,}." if rule["steps"] else "It decided no step.",
    ]


def _many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
