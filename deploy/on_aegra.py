"""Aegra's app, serving the project's langgraph.json, with one run at a time on a thread."""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from aegra_config import translated
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from sqlalchemy.exc import IntegrityError

_folder = tempfile.TemporaryDirectory(prefix="tachava-aegra-")
_source = Path(os.environ.get("AEGRA_CONFIG", "langgraph.json"))
os.environ["AEGRA_CONFIG"] = str(translated(_source, Path(_folder.name)))

# Aegra reads its settings as it is imported.
from aegra_api.core.database import db_manager  # noqa: E402
from aegra_api.main import app  # noqa: E402

_INDEX = "tachava_one_run_a_thread"
_aegras_lifespan = app.router.lifespan_context


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[Any]:
    """Aegra ignores `multitask_strategy`, and two runs of one thread would each make its calls."""
    async with _aegras_lifespan(app) as state:
        async with db_manager.get_engine().begin() as database:
            await database.exec_driver_sql(
                f"CREATE UNIQUE INDEX IF NOT EXISTS {_INDEX} ON runs (thread_id) "
                "WHERE status IN ('pending', 'running')"
            )
        yield state


@app.exception_handler(IntegrityError)
async def _busy(request: Request, error: IntegrityError) -> JSONResponse:
    if _INDEX not in str(error.orig):
        raise error
    message = "This thread has a run under way. Wait for it, or cancel it."
    return JSONResponse({"error": "conflict", "message": message}, status_code=409)


app.router.lifespan_context = _lifespan
