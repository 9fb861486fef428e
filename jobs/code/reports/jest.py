"""Reads the JSON report of jest, which vitest writes too."""

from pydantic import BaseModel, Field, ValidationError

from .cases import WITHIN, Case, Status

_RAN: dict[str, Status] = {"passed": "passed", "failed": "failed"}


class _Test(BaseModel):
    groups: list[str] = Field(alias="ancestorTitles")
    title: str
    status: str


class _File(BaseModel):
    name: str
    status: str
    tests: list[_Test] = Field(alias="assertionResults")


class _Report(BaseModel):
    files: list[_File] = Field(alias="testResults")


def read(document: str) -> list[Case] | None:
    try:
        report = _Report.model_validate_json(document)
    except ValidationError:
        return None
    cases: list[Case] = []
    for file in sorted(report.files, key=lambda file: file.name):
        for test in file.tests:
            name = WITHIN.join(filter(None, (file.name, *test.groups, test.title)))
            cases.append(Case(name, _RAN.get(test.status, "skipped")))
        if file.status == "failed" and all(test.status != "failed" for test in file.tests):
            cases.append(Case(file.name, "unloaded"))
    return cases
