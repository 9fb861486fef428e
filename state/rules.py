"""A rule as a checkpoint holds it."""

from typing import Literal

from typing_extensions import TypedDict


class Rule(TypedDict):
    number: int
    subject: str  # the decisions that it is for, such as a wording
    context: str  # a digest of what the workers were told of the task
    status: Literal["trial", "adopted", "retired", "failed"]
    code: str
    rivals: list[str]  # other workers' code, which no decision has told from it yet
    suspects: list[str]  # conditions under which advocates doubt it
    cases: list[tuple[int, str]]  # decided steps, each with its key in the journal
    kinds: list[str]  # the branches and the kinds of case on which the models agreed with it
    matched: int  # decisions that it was not built from, and that it predicted
    audits: int  # samples that agreed with it since
    uses: int
    since: int | None  # the first step that it or a predecessor decided
    flaw: str  # why it was retired, or failed
