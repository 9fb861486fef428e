"""Reads what `launchers/reporter.cjs` writes for `node --test`."""

from pydantic import BaseModel, TypeAdapter, ValidationError

from .cases import WITHIN, Case


class _Result(BaseModel):
    file: str
    names: list[str]  # of its groups and itself; none if the result is the whole file's
    passed: bool
    skipped: bool = False  # or `todo`, whose failure node forgives
    suite: bool = False
    failure: str = ""
    declares: bool = False  # the file uses node:test


_REPORT = TypeAdapter(list[_Result])


def read(document: str) -> list[Case] | None:
    try:
        results = _REPORT.validate_json(document)
    except ValidationError:
        return None
    cases: list[Case] = []
    for result in results:
        name = WITHIN.join(filter(None, (result.file, *result.names)))
        if result.skipped:
            cases.append(Case(name, "skipped"))
        elif result.names and not result.suite:
            cases.append(Case(name, "passed" if result.passed else "failed"))
        elif not result.passed:
            if result.failure != "subtestsFailed":
                cases.append(Case(name, "unloaded"))
        # A plain script is one test. A file that left before its own tests is none.
        elif not (result.suite or result.declares):
            cases.append(Case(name, "passed"))
    return cases
