"""Supports the providers' cheaper flex tier, and finds out whether a reply was served on it."""

import re
import threading
from typing import Any

from langchain_core.messages import AIMessage

from .faults import Fault

# Spare capacity comes back in minutes, so the waits between retries are this much longer.
FLEX_BACKOFF = 5

_NAMES_TIER = re.compile(r"service.?tier|\bflex\b", re.IGNORECASE)
_latest = threading.local()


def is_not_offered(fault: Fault) -> bool:
    """Whether a request was rejected for asking for the tier."""
    return fault.kind == "rejected" and _NAMES_TIER.search(fault.detail) is not None


def is_flex(message: AIMessage) -> bool:
    return str(message.response_metadata.get("service_tier")).lower() == "flex"


def with_tier(message: AIMessage) -> AIMessage:
    """Add the tier that a `GeminiClient` has just seen in this thread, if any."""
    if tier := vars(_latest).pop("tier", None):
        message.response_metadata.setdefault("service_tier", tier)
    return message


class GeminiClient:
    """Google's client, noting each reply's tier, which LangChain drops from `generateContent`."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_client"), name)

    @property
    def models(self) -> "GeminiClient":
        return self

    def generate_content(self, **request: Any) -> Any:
        response = self._client.models.generate_content(**request)
        _latest.tier = _tier_of(response)
        return response


def _tier_of(response: Any) -> str | None:
    """The tier of a Gemini response, from its usage, a header or Vertex's type of traffic."""
    usage = response.usage_metadata
    if getattr(usage, "traffic_type", None) == "ON_DEMAND_FLEX":
        return "flex"
    if tier := getattr(usage, "service_tier", None):
        return tier.value
    headers = getattr(response.sdk_http_response, "headers", None) or {}
    return headers.get("x-gemini-service-tier")
