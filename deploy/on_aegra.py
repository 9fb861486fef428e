"""Aegra's app, serving the project's langgraph.json, with one run at a time on a thread."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any

from aegra_api.core.database import db_manager
from aegra_api.main import app
from aegra_api.services.langgraph_service import LangGraphService
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from sqlalchemy.exc import IntegrityError

_INDEX = "tachava_one_run_a_thread"
_aegras_lifespan = app.router.lifespan_context


async def _imported(service: LangGraphService, graph_id: str, entry: dict[str, str]) -> Any:
    """langgraph.json names its graphs by module, and Aegra would look for a file of that name."""
    return getattr(import_module(entry["file_path"]), entry["export_name"])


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


LangGraphService._load_graph_from_file = _imported
app.router.lifespan_context = _lifespan
