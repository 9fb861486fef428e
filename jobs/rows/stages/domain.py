"""A stage: a job over the rows of a file, with the outputs of the earlier stages as columns."""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ....files.source import column_name
from ....files.table import Layout
from ....sandbox import inspection, python
from ....state import values
from ....state.errors import Illegal, InputError
from ....state.settings import Settings
from ....state.text import digest, suggestion
from ....storage.labels import Outputs
from ..outputs import Output
from ..table import intake
from ..table.columns import columns_read, respelt
from ..table.dataset import RowSet, record_of
from ..table.stored_rows import StoredRows

if TYPE_CHECKING:
    from ..domain import Rows

# The keys that a stage may have. The job's own stands in for each of the last four.
KEYS = (
    *("task", "where", "outputs", "state", "invariants", "goal", "prompts", "labels"),
    *("use", "data", "independent", "on_unresolved"),
)
MOST_STAGES = 20


@dataclass
class Stage:
    """One of several jobs over the same rows. It does those for which `where` holds."""

    task: str
    where: str | None
    prompts: dict[str, Any]
    domain: "Rows"
    earlier: list[str]  # the outputs of the stages before it
    hidden: list[str] = field(default_factory=list)  # the columns that hold labels

    def __post_init__(self) -> None:
        self.dataset = self.domain.dataset
        self.outputs = [output.name for output in self.dataset.outputs]

    def require_usable(self, file: StoredRows) -> None:
        """Raises `InputError` unless the stage can work on the file's rows."""
        read = (name for code in self._code for name in columns_read(code))
        if leak := next((n for n in (*read, *(self.dataset.use or ())) if self._is_label(n)), None):
            raise InputError(f"{leak!r} holds labels, which may steer no answer.")
        layout, tables = self._layout(file), self._tables(file)
        intake.require_usable(self.dataset, self.task, layout, tables, *self._code)

    def takes(self, file: StoredRows, index: int, earlier: Outputs) -> bool:
        """Whether the stage does a row that has these outputs so far. Raises `Illegal`."""
        if self.where is None:
            return True
        row = record_of(file.cells(index), file.contents["layout"])
        row = {name: value for name, value in row.items() if name not in self.hidden}
        row |= {column_name(name): earlier.get(name) for name in self.earlier}
        try:
            found = python.execute_resident(f"takes = ({self.where}\n)", {"row": row})["takes"]
        except python.CodeError as error:
            raise Illegal(f"`{self.where}` cannot be worked out ({error})") from None
        return bool(found)

    def mark(self, earlier: Outputs) -> str:
        """A digest of the earlier outputs that it sees. An answer holds while this is the same."""
        read = [name for check in self.dataset.invariants for name in columns_read(check)]
        names = self.dataset.use and {*self.dataset.use, *read}
        names = None if self.dataset.checks_any_column else names
        seen = {n: earlier.get(n) for n in self.earlier if not names or column_name(n) in names}
        return digest(values.canonical(seen))

    def store_rows(self, own: RowSet, file: StoredRows, rows: dict[int, Outputs]) -> None:
        """Give a pass's `own` dataset these rows of the file, each with its outputs so far."""
        places, unread = self._places(file), file.contents.get("unread", {})

        def cells() -> Iterator[list[str]]:
            for index, earlier in rows.items():
                given = file.whole_cells(index)
                added = (values.to_json(earlier.get(name)) for name in self.earlier)
                yield [*(given[place] for place in places), *added]

        for name in own.data:
            own.stored.store_table(name, list(file.table(name)))
        problems = {n: unread[str(index)] for n, index in enumerate(rows) if str(index) in unread}
        table = intake.GivenRows(self._layout(file), problems, cells)
        intake.store_rows(own, self.task, table, self._tables(file), [*map(file.number, rows)])

    @property
    def _code(self) -> list[str]:
        return [*self.dataset.invariants, *filter(None, [self.where])]

    def _is_label(self, name: str) -> bool:
        return name in self.hidden and name not in map(column_name, self.earlier)

    def _places(self, file: StoredRows) -> list[int]:
        """An output takes the place of a column that has its name."""
        gone = {*self.hidden, *map(column_name, self.earlier)}
        return [n for n, name in enumerate(file.contents["layout"]["names"]) if name not in gone]

    def _layout(self, file: StoredRows) -> Layout:
        given, places = file.contents["layout"], self._places(file)
        kept = [given["names"][place] for place in places]
        return Layout(
            headings=[*(given["headings"][place] for place in places), *self.earlier],
            names=[*kept, *map(column_name, self.earlier)],
            forms=[*(given["forms"][place] for place in places), *["json"] * len(self.earlier)],
            doubts={name: why for name, why in given.get("doubts", {}).items() if name in kept},
            notes=[],
            file=None,
            digest=None,
        )

    def _tables(self, file: StoredRows) -> dict[str, Layout]:
        return {name: file.contents["tables"][name] for name in self.dataset.data}


def stages_of(
    given: Sequence[Mapping[str, Any]], shared: Mapping[str, Any], build: Callable[..., "Rows"]
) -> tuple[list[Stage], dict[str, Any]]:
    """The stages, and the keys of the job that they make up. `build` makes a stage's `Rows`."""
    if not isinstance(given, list | tuple) or not 0 < len(given) <= MOST_STAGES:
        raise InputError(f"stages must be a list of 1 to {MOST_STAGES} mappings.")
    stages: list[Stage] = []
    whole: dict[str, Any] = {key: {} for key in ("outputs", "state", "data", "labels")}
    for number, keys in enumerate(given, 1):
        try:
            stages.append(stage := _stage(keys, shared, [*whole["outputs"]], build))
            _require_allowed(stage.where or "True", whole["outputs"].values())
            _gather(whole, "outputs", {output.name: output for output in stage.dataset.outputs})
            _gather(whole, "state", stage.dataset.state)
            _gather(whole, "data", stage.dataset.data)
            whole["labels"] |= keys.get("labels") or {}
        except InputError as error:
            raise InputError(f"Stage {number}: {error}") from None
    return stages, whole


def _stage(
    keys: Mapping[str, Any],
    shared: Mapping[str, Any],
    earlier: list[str],
    build: Callable[..., "Rows"],
) -> Stage:
    if not isinstance(keys, Mapping):
        raise InputError("It must be a mapping, with a task and its outputs.")
    if unknown := next((key for key in keys if key not in KEYS), None):
        raise InputError(f"It takes no {unknown!r}. {suggestion(str(unknown), KEYS, 'keys')}")
    task, where = keys.get("task"), keys.get("where")
    if not isinstance(task, str) or not task.strip():
        raise InputError("It has no task. Say in words what is to be done for each row.")
    prompts: Any = Settings(prompts=keys.get("prompts") or {}).prompts
    own = {key: keys[key] for key in keys.keys() - {"task", "where", "prompts", "labels"}}
    if shared.get("use") and "use" not in own:
        use = shared["use"]
        own["use"] = [*([use] if isinstance(use, str) else use), *earlier]
    where = None if where is None else _condition(where)
    return Stage(task.strip(), where, {**prompts}, build(**{**shared, **own}), earlier)


def _condition(where: Any) -> str:
    advice = "Write a condition such as row['team'] == 'billing'."
    try:
        python.check_syntax(where := respelt(where).strip(), "eval")
    except (python.CodeError, TypeError) as error:
        raise InputError(f"where cannot be used: {error}. {advice}") from None
    if (names := inspection.variables(where)) != {"row"}:
        read = min(names - {"row"}, default="no column")
        raise InputError(f"where reads {read}, and can read only the row. {advice}")
    return where


def _require_allowed(where: str, outputs: Iterable[Output]) -> None:
    """A value that an earlier output is compared with must be one that it can have."""
    listed = {f"row[{column_name(o.name)!r}]": o for o in outputs if o.choices}
    for node in ast.walk(inspection.tree(f"({where}\n)")):
        if not isinstance(node, ast.Compare) or not (output := listed.get(ast.unparse(node.left))):
            continue
        other, is_equality = node.comparators[0], isinstance(node.ops[0], ast.Eq | ast.NotEq)
        for item in [other] if is_equality else getattr(other, "elts", ()):
            if isinstance(text := getattr(item, "value", None), str) and text not in output.choices:
                hint = suggestion(text, [*map(str, output.choices)], "values")
                raise InputError(
                    f"where compares {output.name} with {text!r}, which it never is. {hint}"
                )


def _gather(whole: dict[str, Any], key: str, own: Mapping[str, Any]) -> None:
    for name, value in own.items():
        if name in whole[key] and not (key == "data" and intake.is_same(whole[key][name], value)):
            raise InputError(f"An earlier stage has {name} under {key} too. Rename one.")
        whole[key][name] = value
