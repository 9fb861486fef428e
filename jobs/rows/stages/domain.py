"""A stage: a job over the rows of a file, with the outputs of the earlier stages as columns."""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

from ....files.source import column_name
from ....sandbox import inspection, python, resident
from ....state import values
from ....state.errors import Illegal, InputError
from ....state.settings import Settings
from ....state.sheet import Layout, Shown, StoredRows
from ....state.text import suggestion
from .. import intake
from ..columns import columns_read, respelt
from ..dataset import RowSet, record_of
from ..outputs import Output

# What a stage may have. The job's own stands in for each of the last four.
KEYS = (
    *("task", "where", "outputs", "state", "invariants", "goal", "prompts", "labels"),
    *("use", "data", "independent", "on_unresolved"),
)
MOST_STAGES = 20

Outputs = dict[str, Any]


@dataclass
class Stage:
    task: str
    where: str | None
    prompts: dict[str, Any]
    domain: Any  # its own `Rows`
    earlier: list[str]  # the outputs of the stages before it
    hidden: list[str] = field(default_factory=list)  # the columns that hold labels

    def __post_init__(self) -> None:
        self.dataset: RowSet = self.domain.dataset
        self.outputs = [output.name for output in self.dataset.wanted]

    def require_usable(self, sheet: StoredRows) -> None:
        read = (name for code in self._code for name in columns_read(code))
        if leak := next((n for n in (*read, *(self.dataset.use or ())) if self._is_label(n)), None):
            raise InputError(f"{leak!r} holds labels, which may steer no answer.")
        layout, tables = self._layout(sheet), self._tables(sheet)
        intake.require_usable(self.dataset, self.task, layout, tables, *self._code)

    def takes(self, sheet: StoredRows, index: int, earlier: Outputs) -> bool:
        if self.where is None:
            return True
        row = record_of(sheet.cells(index), sheet.contents["layout"])
        row = {name: value for name, value in row.items() if name not in self.hidden}
        row |= {column_name(name): earlier.get(name) for name in self.earlier}
        try:
            found = resident.execute(f"takes = ({self.where}\n)", {"row": row})["takes"]
        except python.CodeError as error:
            raise Illegal(f"`{self.where}` cannot be worked out ({error})") from None
        return bool(found)

    def seen(self, earlier: Outputs) -> Outputs:
        read = [name for check in self.dataset.checks for name in columns_read(check)]
        names = self.dataset.use and {*self.dataset.use, *read}
        return {n: earlier.get(n) for n in self.earlier if not names or column_name(n) in names}

    def take_in(self, dataset: Any, sheet: StoredRows, rows: dict[int, Outputs]) -> None:
        own, places, unread = (
            cast(RowSet, dataset),
            self._places(sheet),
            sheet.contents.get("unread", {}),
        )

        def cells() -> Iterator[list[str]]:
            for index, earlier in rows.items():
                given = list(map(Shown.of, sheet.cells(index), sheet.shown(index)))
                added = (values.to_json(earlier.get(name)) for name in self.earlier)
                yield [*(given[place] for place in places), *added]

        for name in own.data:
            own.sheet.store_table(name, list(sheet.table(name)))
        problems = {n: unread[str(index)] for n, index in enumerate(rows) if str(index) in unread}
        table = _Given(self._layout(sheet), problems, cells)
        intake.take_in(own, self.task, table, self._tables(sheet), [i + 1 for i in rows])

    @property
    def _code(self) -> list[str]:
        return [*self.dataset.checks, *filter(None, [self.where])]

    def _is_label(self, name: str) -> bool:
        return name in self.hidden and name not in map(column_name, self.earlier)

    def _places(self, sheet: StoredRows) -> list[int]:
        """An output takes the place of a column that has its name."""
        gone = {*self.hidden, *map(column_name, self.earlier)}
        return [n for n, name in enumerate(sheet.contents["layout"]["names"]) if name not in gone]

    def _layout(self, sheet: StoredRows) -> Layout:
        given, places = sheet.contents["layout"], self._places(sheet)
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

    def _tables(self, sheet: StoredRows) -> dict[str, Layout]:
        return {name: sheet.contents["tables"][name] for name in self.dataset.data}


@dataclass
class _Given:
    layout: Layout
    unread: dict[int, str]
    rows: Callable[[], Iterator[list[str]]]


def stages_of(
    given: Sequence[Mapping[str, Any]], shared: Mapping[str, Any], build: Callable[..., Any]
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
            _gather(whole, "outputs", {output.name: output for output in stage.dataset.wanted})
            _gather(whole, "state", stage.dataset.start)
            _gather(whole, "data", stage.dataset.data)
            whole["labels"] |= keys.get("labels") or {}
        except InputError as error:
            raise InputError(f"Stage {number}: {error}") from None
    return stages, whole


def _stage(
    keys: Mapping[str, Any],
    shared: Mapping[str, Any],
    earlier: list[str],
    build: Callable[..., Any],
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
