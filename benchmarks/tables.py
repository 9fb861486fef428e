"""Large tables: a lookup in one, and a job from one workbook to another. The model is simulated."""

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

from million import peak_mb
from python_calamine import load_workbook
from rows import CATEGORIES, category_of, read_label

from tachava import Rows, Settings, create_solver
from tachava.files.export import SheetRow, write_workbook
from tachava.models.simulated.chat_model import ErrorRates, SimulatedModel
from tachava.storage.connect import open_database
from tachava.storage.database import thread

SEARCH = "cost = next(p['price'] for p in prices if p['sku'] == row['sku'])"


def lookup(folder: Path, size: int, rows: int = 500) -> dict[str, Any]:
    """The time includes reading the table, and everything else that the run does."""
    lines = (f"S-{n},Item {n},{n % 997}.50\n" for n in range(size))
    (folder / "prices.csv").write_text("sku,name,price\n" + "".join(lines))
    wanted = [n * 7919 % size for n in range(rows)]
    given = [{"sku": f"S-{n}"} for n in wanted]
    job = Rows(given, outputs={"cost": float}, data={"prices": folder / "prices.csv"})
    began = time.process_time(), time.monotonic()
    create_solver("sim:error=0", domain=job).invoke({"task": f"Price it: `{SEARCH}`"})
    cpu, elapsed = time.process_time() - began[0], time.monotonic() - began[1]
    costs = zip(job.records(), wanted, strict=True)
    return {
        "table": size,
        "wrong": sum(row["cost"] != n % 997 + 0.5 for row, n in costs),
        "cpu_ms_a_row": round(1000 * cpu / rows, 1),
        "elapsed_ms_a_row": round(1000 * elapsed / rows, 1),
    }


def workbooks(folder: Path, size: int) -> dict[str, Any]:
    given, saved = folder / "in.xlsx", folder / "out.xlsx"
    cells = (
        SheetRow([n, n % 97 + 0.25, f"Ticket {n} " + "about a parcel " * 6]) for n in range(size)
    )
    write_workbook(str(given), ["number", "amount", "text"], cells)
    job = Rows(given, outputs={"category": CATEGORIES}, on_unresolved="flag", save_as=saved)
    model = SimulatedModel(rates=ErrorRates(error=0.01), key=read_label)
    with open_database(folder / "runs.db", create=True) as database:
        stored: dict[str, Any] = {"checkpointer": database.saver, "store": database.store}
        settings = Settings(seed=1, max_disagreement=0)
        solver = create_solver(model, domain=job, settings=settings, **stored)
        output = solver.invoke({"task": "Categorise the row."}, thread("rows"))
    peak, seconds = peak_mb(), round(time.process_time())
    _, *rows = load_workbook(saved).get_sheet_by_index(0).to_python()
    return {
        "rows": len(rows),
        "wrong": sum(row[3] != category_of(n) for n, row in enumerate(rows)),
        "flagged": output["flagged"],
        "calls": output["usage"]["calls"],
        "cpu_seconds": seconds,
        "peak_mb": peak,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["lookup", "workbooks"])
    parser.add_argument("--size", type=int, help="rows: 20,000 to look up, 100,000 in a workbook")
    options = parser.parse_args()
    measure, size = (lookup, 20_000) if options.job == "lookup" else (workbooks, 100_000)
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), options.size or size)))


if __name__ == "__main__":
    main()
