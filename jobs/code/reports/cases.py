"""What the report of any runner comes down to."""

from typing import Literal, NamedTuple

Status = Literal["passed", "failed", "skipped", "unloaded"]
# Stands between a test's file or package, its groups and its own name.
WITHIN = " > "


class Case(NamedTuple):
    """A test, or with the status `unloaded` a file or package whose tests did not all run."""

    name: str  # empty where the runner only counts
    status: Status
