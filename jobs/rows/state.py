"""The keys that a job over rows adds to the solver's checkpointed state and to a decision."""

from typing import Any, NotRequired, cast

from ...state.decision_input import DecisionInput

# A row as `RowSet.literal` writes it, and its label as `values.dump` text.
LabelledRow = tuple[str, str]


class RowInput(DecisionInput):
    """The decision on one row. Its `situation` is the preface, and then the row."""

    row: int  # the row's index
    preface: list[str]  # the running state, and how code reads the row
    examples: NotRequired[list[LabelledRow]]  # similar rows that the user labelled
    shared: NotRequired[dict[str, dict[str, Any]]]  # its replies from batched calls, by sample


def row_input(case: DecisionInput) -> RowInput:
    return cast(RowInput, case)
