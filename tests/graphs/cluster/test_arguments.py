"""Wrong arguments fail on the driver, before Ray is started."""

import subprocess
import sys
import threading

import pytest

from tachava import InputError, Settings, map_rows
from tachava.models.schemes import build

pa = pytest.importorskip("pyarrow")
ray = pytest.importorskip("ray")

LOCK = threading.Lock()


def refund(order: int) -> str:
    """Pays an order back."""
    return "done"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "must be a Ray Dataset"),
        ({"task": " "}, "`task` must say"),
        ({"task": None}, "`task` must be text"),
        ({"outputs": {}}, "`outputs` must name"),
        ({"outputs": {"team": "colour"}}, "colour"),
        ({"invariants": ["teem != 'a'"]}, "cannot read teem"),
        ({"invariants": [lambda state, lock=LOCK: None]}, "cannot be sent to the workers"),
        ({"model": "nowhere:model"}, "Unknown model"),
        ({"model": "gemini-3.5-flash-lite"}, "needs a key"),
        ({"model": {"worker": [build("sim:error=0", Settings())]}}, "carry its key"),
        ({"model": None}, "as strings"),
        (
            {"model": "openai:m@http://127.0.0.1:9/v1", "settings": Settings(max_cost=1)},
            "price",
        ),
        ({"settings": Settings(max_disagreement=0.02)}, "depend on its block"),
        ({"max_calls": 5}, r"settings=Settings"),
        ({"rows_per_block": 0}, "rows_per_block"),
        ({"db": "runs.db"}, "postgresql://"),
        ({"state": {"balance": 0}}, "no row can depend on another"),
        ({"goal": "balance == 1"}, "no row can depend on another"),
        ({"labels": {"team": "checked"}}, "each block is a run of its own"),
        ({"labels_from": ["january.xlsx"]}, "each block is a run of its own"),
        ({"tools": [refund]}, "as refund may.*made twice"),
        ({"tools": [refund], "policy": {"refund": {"effect": "idempotent"}}}, "changes things"),
        ({"tools": [refund], "policy": {"refund": {"effect": "read", "approve": True}}}, "approv"),
    ],
)
def test_a_wrong_argument_is_refused_with_the_reason(arguments, message):
    usual = {"model": "sim:error=0", "task": "Route it.", "outputs": {"team": ["a", "b"]}}
    with pytest.raises(InputError, match=message):
        map_rows([{"text": "a"}], **usual | arguments)
    assert not ray.is_initialized()


@pytest.mark.parametrize("arguments", [{"use": ["txet"]}, {"invariants": ["row['txet'] != team"]}])
def test_a_column_that_is_not_there_is_refused_before_any_block(blocks, arguments):
    with pytest.raises(InputError, match=r"txet.*no column"):
        blocks([pa.table({"text": ["a"]})], "sim:error=0", **arguments)


def test_blocks_whose_types_conflict_are_refused(blocks):
    with pytest.raises(InputError, match="no schema in common"):
        blocks([pa.table({"n": ["a"]}), pa.table({"n": [1]})], "sim:error=0")


def test_importing_map_rows_imports_neither_ray_nor_arrow():
    code = "import sys; from tachava import map_rows; print({'ray', 'pyarrow'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
