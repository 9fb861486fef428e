"""Aegra's app, serving the project's langgraph.json."""

from importlib import import_module
from typing import Any

from aegra_api.main import app
from aegra_api.services.langgraph_service import LangGraphService

__all__ = ["app"]


async def _imported(service: LangGraphService, graph_id: str, entry: dict[str, str]) -> Any:
    return getattr(import_module(entry["file_path"]), entry["export_name"])


# langgraph.json names its graphs by module, and Aegra would look for a file of that name.
LangGraphService._load_graph_from_file = _imported
