"""Picks the API key for a server, so that a provider's key is sent to that provider alone."""

import os
import re
from urllib.parse import urlsplit

# Each provider's own hosts, and the variables in which a user can name another address for it.
_HOMES = {
    "google_genai": (r"generativelanguage\.googleapis\.com", "GOOGLE_GEMINI_BASE_URL"),
    "openai": (r"(\w+\.)?api\.openai\.com", "OPENAI_API_BASE", "OPENAI_BASE_URL"),
    "anthropic": (r"api\.anthropic\.com", "ANTHROPIC_API_URL", "ANTHROPIC_BASE_URL"),
    "ollama": (r"ollama\.com", "OLLAMA_HOST"),
}


def key_from(*names: str) -> str | None:
    """The first of these environment variables that is not blank."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)


def variable_for(provider: str | None, url: str | None) -> str | None:
    """The variable that holds the key for this server. None if the provider's own key is due."""
    if url is None:
        return None
    address = urlsplit(url)
    if home := _HOMES.get(provider or ""):
        hosts, *variables = home
        is_own = address.scheme == "https" and re.fullmatch(hosts, address.hostname or "")
        origin = f"{address.scheme}://{address.netloc}/"
        if is_own or any(f"{key_from(name)}/".startswith(origin) for name in variables):
            return None
    return "TACHAVA_API_KEY_" + re.sub(r"[^A-Z0-9]", "_", (address.hostname or "").upper())


def advice_for(model: str) -> str:
    """What to do when the key for a model of this name is refused."""
    named = re.fullmatch(r"(?:(\w+):)?.*?@(https?://.*)", model)
    if named and (variable := variable_for(named[1], named[2])):
        return f"Set {variable} to this server's key. A provider's key is not sent to other hosts."
    return "Check the provider's API key variable."
