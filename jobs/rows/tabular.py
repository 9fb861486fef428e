"""What the loop needs from a domain that does one task for each row of a table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from ...engine.domain.base import Domain
from ...state.sheet import Contents, StoredRows


class CheckedTable(Protocol):
    """The first `inputs` of its columns are the file's own."""

    headings: list[str]
    inputs: int

    def rows(self) -> Iterator[list[Any]]: ...


class RowSet(Protocol):
    """A job's rows. A belief knows the index of the row that comes next."""

    independent: bool
    flags: bool
    save_as: str | None

    def take_in(self, task: str) -> Contents:
        """Read every file into the journal. Raises `InputError`."""
        ...

    def keep(self, run_id: str, checked: CheckedTable) -> None:
        """Hold a run's checked rows for the caller."""
        ...

    def problem(self, index: int) -> str | None:
        """Why a row cannot be given to a model."""
        ...

    def number(self, index: int) -> int:
        """A row's, in the file."""
        ...

    @property
    def doubts(self) -> list[str]:
        """Why some columns may not be read."""
        ...

    def changes(self) -> list[str]:
        """A warning for each file that is no longer what was read."""
        ...

    def instructions(self) -> str:
        """What is to be set for each row, and what can be looked up."""
        ...

    def terms(self) -> str:
        """A digest of what an answer depends on that no prompt shows: the tables and the checks."""
        ...

    def headings(self) -> str:
        """Those that say more than the columns' names in code. Empty if there are none."""
        ...

    def text(self, index: int) -> str:
        """`row = {…}` on one line, with each cell whole and as the user wrote it."""
        ...

    def in_code(self, index: int) -> dict[str, str]:
        """By column, how code reads a cell that is shown otherwise: "is 12" for $12.00."""
        ...

    def conventions(self, index: int) -> list[str]:
        """A sentence for each cell that could be read in two ways, to say which is meant."""
        ...

    def identity(self, index: int) -> str:
        """Equal for rows that are written alike and meant alike."""
        ...

    def scope(self, index: int, code: str) -> dict[str, Any]:
        """The row and the tables, as far as the code reads them."""
        ...

    def words(self, index: int) -> str:
        """The row as bare text, which is equal for rows that are identical."""
        ...

    @property
    def count(self) -> int: ...

    @property
    def has_labels(self) -> bool: ...

    @property
    def choices(self) -> dict[str, list[tuple[Any, str]]]:
        """Each output's allowed values, described. Empty unless all outputs have such a list."""
        ...

    @property
    def listed(self) -> dict[str, list[Any]]:
        """The allowed values of each output that has a list of them."""
        ...

    @property
    def writes_text(self) -> bool:
        """Whether an answer may be as long as its row."""
        ...

    @property
    def stands_alone(self) -> bool:
        """Whether a row has no effect beyond its outputs."""
        ...

    def labels(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Those that came with the file, by row and output. Raises `InputError`."""
        ...

    def index(self, belief: Any) -> int: ...

    def turned_to(self, belief: Any, index: int) -> Any:
        """The running state at the start of the present row, moved to another row."""
        ...

    def outputs(self, belief: Any) -> str:
        """Those of the row before, as `values.dump` text."""
        ...


class Stage(Protocol):
    """One of several jobs over the same rows. It sees the outputs of those before it."""

    task: str
    prompts: dict[str, Any]
    outputs: list[str]

    @property
    def domain(self) -> Domain[Any]: ...

    def require_usable(self, sheet: StoredRows) -> None:
        """Raises `InputError` unless it can work on the file's rows."""
        ...

    def takes(self, sheet: StoredRows, index: int, earlier: dict[str, Any]) -> bool:
        """Whether a row with these outputs is for it. Raises `Illegal`."""
        ...

    def seen(self, earlier: dict[str, Any]) -> dict[str, Any]:
        """Of the outputs so far, those that its answer depends on."""
        ...

    def take_in(self, dataset: RowSet, sheet: StoredRows, rows: dict[int, dict[str, Any]]) -> None:
        """Give the stage's own `dataset` these rows of the file, each with its outputs so far."""
        ...


class RowDomain(ABC):
    stages: Sequence[Stage] = ()

    @property
    @abstractmethod
    def dataset(self) -> RowSet: ...
