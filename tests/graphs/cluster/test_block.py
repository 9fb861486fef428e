"""What `map_rows` does with each block, without Ray."""

import datetime
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from loopback import BAD_KEY, DAILY_QUOTA, NOT_FOUND, Loopback
from postgres_server import MISSING, PostgresServer, dump
from pydantic import BaseModel

pa = pytest.importorskip("pyarrow")

DOUBLE = {"task": "Double it: `twice = row['n'] * 2`", "outputs": {"twice": int}}
KEY = "sk-made-up-0123456789abcdef"


def numbers(count, size):
    return [pa.table({"n": range(first, first + size)}) for first in range(0, count, size)]


def messages(count, size):
    texts = [f"Order {n}: {'my card' if n % 2 else 'the app'} fails." for n in range(count)]
    return [pa.table({"text": texts[first : first + size]}) for first in range(0, count, size)]


def team(row):
    return {"team": "billing" if "card" in row["text"] else "tech"}


def done(rows):
    return [row for row in rows if row["assurance"] != "pending"]


@pytest.fixture
def server(answering):
    with Loopback(answering(team)) as server:
        yield server


def test_the_inputs_columns_come_through_untouched(blocks):
    table = pa.table(
        {
            "N": pa.array([1, 2], pa.int8()),
            "Unit Price": pa.array([Decimal("1.50"), None], pa.decimal128(5, 2)),
            "at": pa.array([1, 2], pa.timestamp("ns", "UTC")),
            "photo": [b"\xff\x00", b""],
            "kind": pa.array(["a", "b"]).dictionary_encode(),
            "twice": [" 007", "=1"],
            "problem": [[0.5], None],
        }
    )
    out = blocks([table], "sim:error=0", **DOUBLE).decide(table)
    assert out.select(table.column_names).equals(table)
    assert (out["new_twice"].to_pylist(), out["new_problem"].to_pylist()) == ([2, 4], [None] * 2)


def test_every_block_has_the_jobs_schema(blocks):
    tables = [
        pa.table({"n": [1, 2], "note": ["a", "b"]}),
        pa.table({"n": [60], "note": [None]}),  # flagged, and with no type for the note
        pa.table({"n": [2**62]}),  # its answer is too large for the column
        pa.table({"n": pa.array([], pa.int64())}),
    ]
    job = blocks(tables, "sim:error=0", **DOUBLE, invariants=["twice != 120"])
    outs = [*map(job.decide, tables)]
    assert all(out.schema.equals(job.job.schema) for out in outs)
    rows = pa.concat_tables(outs).to_pylist()
    assert [row["twice"] for row in rows] == [2, 4, None, None]
    assert [row["assurance"] == "flagged" for row in rows] == [False, False, True, True]
    assert str(2**63) in rows[3]["problem"]


def test_each_type_of_output_has_an_arrow_type(blocks, answering):
    class Line(BaseModel):
        item: str
        price: Decimal

    class Order(BaseModel):
        day: datetime.date
        lines: list[Line]
        tags: set[str]
        paid: bool | None
        code: int | str

    given = {"day": "2025-03-04", "lines": [{"item": "tea", "price": 2}], "tags": ["a"]}
    with Loopback(answering(lambda row: {**given, "paid": None, "code": 7})) as server:
        job = blocks(messages(1, 1), server.model("openai"), outputs=Order)
        (row,) = job.rows()
    assert {name: row[name] for name in Order.model_fields} == {
        **given,
        **{"day": datetime.date(2025, 3, 4), "paid": None, "code": "7"},
    }
    assert job.job.schema.field("paid").type == pa.bool_()
    assert job.job.schema.field("lines").type.value_type.field("price").type == pa.float64()


def test_a_block_with_no_numbers_is_asked_for_code_like_the_others(blocks):
    """Alone, the first block would be asked for values, since its column has only nulls."""
    tables = [pa.table({"price": [None], "text": ["a"]}), pa.table({"price": [2.5], "text": ["b"]})]
    with Loopback(lambda *_: {"actions": ["total = 1"]}) as server:
        job = blocks(tables, server.model("openai"), "Add up.", {"total": int})
        first = job.decide(tables[0])
    assert first["total"].to_pylist() == [1]
    assert "actions" in str(server.requests[0].schema)


def test_the_margin_is_that_of_the_whole_job(blocks):
    (table,) = numbers(4, 4)
    alone, among = (blocks([table] * n, "sim:error=0", **DOUBLE) for n in (1, 100_000))
    assert among.decide(table)["margin"][0].as_py() > alone.decide(table)["margin"][0].as_py()


def test_models_see_only_the_columns_in_use(blocks, server):
    table = pa.table({"Text": ["my card"], "secret": ["hidden"]})
    (row,) = blocks([table], server.model("openai"), use=["Text"]).rows()
    assert (row["team"], row["secret"]) == ("billing", "hidden")
    assert "hidden" not in str([seen.body for seen in server.requests])


def test_a_cell_that_cannot_be_read_costs_only_its_row(blocks):
    table = pa.table({"n": [1, 2], "flags": [[True] * 1_000_001, []]})
    first, second = blocks([table], "sim:error=0", **DOUBLE).rows()
    assert (first["assurance"], second["twice"]) == ("flagged", 4)
    assert first["problem"].startswith("it cannot be read")


def test_a_block_that_ray_rebuilds_is_not_paid_for_again(blocks):
    job = blocks(numbers(40, 20), "sim:error=0", **DOUBLE)
    rows, calls = job.rows(), job.totals.usage["calls"]
    assert [row["twice"] for row in rows] == [*range(0, 80, 2)]
    assert (job.rows(), job.totals.usage["calls"]) == (rows, calls)


def test_blocks_side_by_side_keep_to_one_budget(blocks, server):
    job = blocks(messages(900, 300), server.model("openai"), settings={"max_calls": 90})
    with ThreadPoolExecutor(3) as pool:
        rows = job.rows(pool.map)
    assert len(server.requests) == job.totals.usage["calls"] == 90
    assert len(rows) == 900 > len(done(rows)) == 900 - job.totals.pending > 0
    for row in rows:
        is_done = row["assurance"] == "agreed" and row["team"] == team(row)["team"]
        assert is_done or (row["team"] is None and "budget of 90" in row["problem"])


@pytest.mark.parametrize("budget", [7, 25, 60])
def test_no_row_whose_vote_was_paid_for_is_lost(blocks, server, budget):
    settings = {"max_calls": budget, "margin": 3}
    rows = blocks(messages(400, 400), server.model("openai"), settings=settings).rows()
    votes = (seen for seen in server.requests if "row_1" in seen.schema["properties"])
    asked = Counter(t for s in votes for t in re.findall(r"Order \d+[^']*", str(s.messages[-1])))
    assert {row["text"] for row in done(rows)} >= {text for text, n in asked.items() if n >= 3}
    assert 0 < len(done(rows)) < 400


def test_a_vote_stands_if_the_expert_cannot_audit_it(blocks, server):
    server.gate = lambda seen: DAILY_QUOTA if seen.model == "gemini-3.8-flash" else None
    models = {
        "worker": server.model("gemini"),
        "expert": server.model("gemini", "gemini-3.8-flash"),
    }
    rows = blocks(messages(40, 40), models, settings={"margin": 3}).rows()
    assert any(seen.model == "gemini-3.8-flash" for seen in server.requests)
    assert len(done(rows)) == 40


def test_max_cost_holds_for_the_job(blocks, server):
    job = blocks(messages(400, 100), server.model("gemini"), settings={"max_cost": 0.002})
    rows = job.rows()
    assert 0.002 <= job.totals.usage["cost_usd"] < 0.004
    assert "cost budget" in rows[-1]["problem"] and done(rows)


def test_a_spent_quota_keeps_the_rows_so_far_and_spares_the_later_blocks(blocks, server):
    job = blocks(messages(60, 20), server.model("gemini"))
    first = job.decide(job.tables[0])
    server.gate = lambda seen: DAILY_QUOTA
    second, sent = job.decide(job.tables[1]), len(server.requests)
    third = job.decide(job.tables[2])
    assert len(server.requests) == sent and len(done(first.to_pylist())) == 20
    assert all("quota" in why for out in (second, third) for why in out["problem"].to_pylist())


@pytest.mark.parametrize(("fault", "cause"), [(BAD_KEY, "key"), (NOT_FOUND, "does not know")])
def test_a_bad_key_or_an_unknown_model_halts_the_job(blocks, server, monkeypatch, fault, cause):
    monkeypatch.setenv("TACHAVA_API_KEY_127_0_0_1", KEY)
    server.gate = lambda seen: fault
    job = blocks(messages(400, 100), server.model("openai"))
    job.decide(job.tables[0])
    sent, rows, totals = len(server.requests), job.rows(), job.totals
    assert totals.halt.is_error and cause in totals.halt.reason and not totals.decided
    assert len(server.requests) == sent < 100 and not done(rows)
    assert server.requests[0].key == KEY and KEY not in str(rows)


def test_a_node_that_lacks_the_key_says_so(blocks, server, monkeypatch):
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.url)
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    job = blocks(messages(2, 2), "gemini-3.5-flash-lite")
    monkeypatch.delenv("GEMINI_API_KEY")
    assert not done(job.rows()) and job.totals.halt.is_error
    assert re.match(r"A node lacks.*GEMINI_API_KEY", job.totals.halt.reason)


def test_a_value_from_the_text_has_its_source_beside_it(blocks, answering):
    with Loopback(answering(lambda row: {"order": 0})) as server:
        outputs = {"order": {"type": "int", "from_text": True}}
        (row,) = blocks(messages(1, 1), server.model("openai"), outputs=outputs).rows()
    assert (row["order"], row["order_source"], row["margin"]) == (0, "line 1: 0", 3)


def test_a_job_whose_blocks_all_fail_halts_after_three(blocks):
    job = blocks(numbers(1200, 200), "sim:malformed=1", **DOUBLE)
    rows = job.rows()
    assert job.totals.usage["calls"] <= 3 * 160
    assert rows[-1]["assurance"] == "pending" and "Nearly every row" in rows[-1]["problem"]


def test_tools_that_only_read_are_called_until_the_budget_is_spent(blocks):
    def stock(n: int) -> int:
        """Counts the items."""
        return n + 10

    def script(messages, schema):
        if "actions" not in schema["properties"]:
            return {"objections": []}
        has_looked = "Did: " in messages[-1]["content"]
        return {"actions": ["done(left=found)" if has_looked else "found = stock(n=row['n'])"]}

    tools = {"tools": [stock], "policy": {"stock": {"effect": "read"}}}
    with Loopback(script) as server:
        arguments = {"outputs": {"left": int}, "settings": {"max_calls": 25}, **tools}
        rows = blocks(numbers(20, 10), server.model("openai"), **arguments).rows()
    assert [row["left"] for row in done(rows)] == [10 + n for n in range(len(done(rows)))]
    assert done(rows) and all("budget" in row["problem"] for row in rows[len(done(rows)) :])


@pytest.mark.skipif(bool(MISSING), reason=MISSING or "")
def test_postgres_lets_a_second_job_go_on_where_the_budget_ended(blocks, server, monkeypatch):
    monkeypatch.setenv("TACHAVA_API_KEY_127_0_0_1", KEY)
    with PostgresServer(fsync="off") as postgres:

        def run(size, **settings):
            tables = messages(200, size)
            job = blocks(tables, server.model("openai"), db=postgres.url, settings=settings)
            with ThreadPoolExecutor(2) as pool:
                return job.rows(pool.map), job.totals.usage["calls"]

        paid = {row["text"] for row in done(run(100, max_calls=40)[0])}
        # Other blocks, in which the cache is still read when the one call is spent.
        assert {row["text"] for row in done(run(40, max_calls=1)[0])} == paid != set()
        rows, _ = run(50)
        assert {row["text"] for row in rows if row["decided_by"] == "memory"} == paid
        rows, calls = run(200)
        assert calls == 0 and all(row["team"] == team(row)["team"] for row in rows)
        assert KEY.encode() not in b"".join(dump(postgres.url).values())
