"""The outside world of `two_servers.py`: payments in a SQLite file that outlives any server."""

import os
import sqlite3
import time
from contextlib import closing
from typing import Any

FILE_VARIABLE = "BANK_FILE"
# Seconds each way, so that a kill can fall on either side of a payment.
TRAVEL = 0.5


def query(sql: str, *parameters: Any) -> list[Any]:
    with closing(sqlite3.connect(os.environ[FILE_VARIABLE], timeout=60)) as bank, bank:
        return bank.execute(sql, parameters).fetchall()


def create() -> None:
    query("PRAGMA journal_mode=WAL")
    query("CREATE TABLE payments (account, entry, cents, key UNIQUE)")
    query("CREATE TABLE repeats (key)")


def _pay(account: int, entry: int, cents: int, key: str | None) -> str:
    time.sleep(TRAVEL)
    query("INSERT OR IGNORE INTO payments VALUES (?, ?, ?, ?)", account, entry, cents, key)
    time.sleep(TRAVEL)
    return "paid"


def pay(account: int, entry: int, cents: int) -> str:
    """Pay into an account. Every call pays."""
    return _pay(account, entry, cents, None)


def pay_once(account: int, entry: int, cents: int, idempotency_key: str) -> str:
    """Pay into an account, unless this key has paid before."""
    if query("SELECT 1 FROM payments WHERE key = ?", idempotency_key):
        query("INSERT INTO repeats VALUES (?)", idempotency_key)
    return _pay(account, entry, cents, idempotency_key)


def balance(account: int) -> int:
    """The cents in an account."""
    return int(query("SELECT total(cents) FROM payments WHERE account = ?", account)[0][0])
