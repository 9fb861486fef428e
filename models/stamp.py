"""Identifies a model across processes, so that cached decisions are reused only for that model."""

from typing import Any

from pydantic import BaseModel

from .endpoint import Endpoint

# Fields of a client that have no bearing on its answers.
_ASIDE = {
    *("timeout", "request_timeout", "max_retries", "client_args", "client_kwargs"),
    *("default_headers", "metadata", "profile", "service_tier", "verbose", "_type"),
}


def stamp_of(endpoint: Endpoint) -> list[Any]:
    """Its name, address and options, as JSON. A key is no part of it."""
    model = endpoint.model
    address = getattr(getattr(model, "root_client", None), "base_url", "")
    # What a client caches on itself comes and goes, and may hold its key.
    fields = {name: value for name, value in vars(model).items() if not name.startswith("_client")}
    given = {**fields, **model.asdict()}
    options = {name: _plain(value) for name, value in given.items() if name not in _ASIDE}
    return [type(model).__qualname__, endpoint.name, str(address), options]


def is_named(endpoint: Endpoint) -> bool:
    """Two models of one class that have no name cannot be told apart."""
    return isinstance(endpoint.identity, str)


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel | dict):
        fields = vars(value) if isinstance(value, BaseModel) else value
        return {str(name): _plain(own) for name, own in fields.items()}
    if isinstance(value, list | tuple):
        return [own for own in value if isinstance(own, str | int | float)]
    return value if isinstance(value, str | int | float) else None
