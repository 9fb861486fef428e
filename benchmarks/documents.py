"""How time and memory grow with a PDF's pages, when the engine reads it in parts.

A fee stands nine tenths of the way through. A stand-in for a model gives it if its part has it,
and the run must trace it to that page. Each size runs in a process of its own, with SQLite on.
"""

import argparse
import json
import multiprocessing
import random
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from million import peak_mb
from reportlab.pdfgen.canvas import Canvas
from stand_ins import StandIn

from tachava import Rows, Settings, create_solver
from tachava.jobs.rows.checked import checked_rows
from tachava.storage.connect import open_database
from tachava.storage.database import thread

WORDS = "the parties agree that each notice under this contract must reach their usual office"


class FeeReader(StandIn):
    def _reply(self, prompt: str, fields: dict[str, Any], rng: random.Random) -> dict[str, Any]:
        found = re.search(r"The fee is ([\d,]+)", prompt)
        return {"row_1": {"fee": found and int(found[1].replace(",", ""))}}


def write_contract(path: Path, pages: int, fee_page: int) -> None:
    """Pages of 50 lines. The first has the fee's digits too, in another sense."""
    canvas, rng = Canvas(str(path)), random.Random(1)
    for page in range(1, pages + 1):
        lines = [" ".join(rng.sample(WORDS.split(), 11)) for _ in range(49)]
        lines.append({1: "Order 48,250", fee_page: "The fee is 48,250."}.get(page, "Continued"))
        text = canvas.beginText(50, 790)
        text.textLines(lines)
        canvas.drawText(text)
        canvas.showPage()
    canvas.save()


def measure(pdf: Path, window: int) -> dict[str, Any]:
    rows = Rows(pdf, outputs={"fee": {"type": "int", "from_text": True}})
    with open_database(pdf.with_suffix(".db"), create=True) as database:
        solver = create_solver(
            FeeReader(policy=lambda prompt, rng: []),
            domain=rows,
            settings=Settings(seed=1, profile={"max_input_tokens": window}),
            checkpointer=database.saver,
            store=database.store,
        )
        before, began = peak_mb(), time.monotonic()
        run_id = solver.invoke({"task": "Find the fee."}, thread("pdf"))["run_id"]
        seconds, state = time.monotonic() - began, solver.get_state(thread("pdf")).values
        (row,) = checked_rows(database.journal(run_id), state["head"])
    return {
        "fee": row["outputs"]["fee"],
        "page": row["details"]["fee"]["source"]["page"],
        "calls": state["usage"]["calls"],
        "seconds": round(seconds, 2),
        "peak_mb": peak_mb(),
        "added_mb": peak_mb() - before,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, nargs=2, default=[100, 1000])
    parser.add_argument("--window", type=int, default=32_000, help="in tokens")
    options, results = parser.parse_args(), []
    for pages in options.pages:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            write_contract(pdf := Path(folder, "contract.pdf"), pages, pages * 9 // 10)
            results.append(result := process.submit(measure, pdf, options.window).result())
        print(json.dumps({"pages": pages, **result}))
        if (result["fee"], result["page"]) != (48250, pages * 9 // 10):
            raise SystemExit("The fee was not traced to its page.")
    small, large = results
    print(
        f"{options.pages[1] / options.pages[0]:g} times the pages take "
        f"{large['seconds'] / small['seconds']:.1f} times the time and "
        f"{large['peak_mb'] / small['peak_mb']:.2f} times the peak memory."
    )


if __name__ == "__main__":
    main()
