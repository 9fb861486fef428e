"""Looks up the price of a model's tokens in the offline tables of genai-prices."""

from typing import Any, NamedTuple

from langchain_core.language_models import BaseChatModel

from .. import private_api


class Tokens(NamedTuple):
    """The tokens of a call. Those read from a cache, or written to it, are part of `input`."""

    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0


class Price(NamedTuple):
    """US dollars for one token."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def cost(self, tokens: Tokens) -> float:
        return (
            (tokens.input - tokens.cache_read - tokens.cache_write) * self.input
            + tokens.output * self.output
            + tokens.cache_read * self.cache_read
            + tokens.cache_write * self.cache_write
        )


FREE = Price(0.0, 0.0, 0.0, 0.0)

# LangChain's names for providers, where genai-prices has another.
_PROVIDER_IDS = {
    "google_genai": "google",
    "google_vertexai": "google",
    "amazon_bedrock": "aws",
    "mistralai": "mistral",
    "xai": "x-ai",
}
# Few enough to stay in the first tier of a model whose price rises with the prompt's length.
_SAMPLE_TOKENS = 1000


def price_of(model: BaseChatModel, *, flex: bool = False) -> Price | None:
    """A model's price, or None. A model may state its own, as `usd_per_million_tokens`."""
    if stated := getattr(model, "usd_per_million_tokens", None):
        read, written = stated[0] / 1e6, stated[1] / 1e6
        return Price(read, written, read, read)
    provider, name = private_api.provider_and_name(model)
    url = str(getattr(model, "openai_api_base", None) or "")
    return price_named(provider, name, url, flex=flex) if name else None


def price_named(provider: str, name: str, url: str = "", *, flex: bool = False) -> Price | None:
    """The price of a model that need not be built. With no rate for `flex`, it is the standard."""
    if provider in ("local", "sim"):
        return FREE
    if provider == "ollama":
        return None if name.endswith("cloud") else FREE
    name, known_as = name.removeprefix("models/"), _PROVIDER_IDS.get(provider, provider)
    places = [{"provider_api_url": url}] * bool(url) + [{"provider_id": known_as or None}]
    for place in places:
        try:
            standard = _looked_up(name, place)
        except LookupError:
            continue
        if not flex:
            return standard
        price = _looked_up(name, place, {"service_tier": "flex"})
        if price == standard and known_as == "google":
            # Google gives flex the discount of a batch, and for most models the tables list that.
            return _looked_up(name, place, {"processing": "batch"})
        return price
    return None


def _looked_up(name: str, place: dict[str, Any], context: Any = None) -> Price:
    from genai_prices import Usage, calc_price  # takes a second, which local runs are spared

    def each(*kinds: str) -> float:
        usage = Usage(**dict.fromkeys(kinds, _SAMPLE_TOKENS))
        found = calc_price(usage, name, price_context=context, **place)
        return float((found.input_price + found.output_price) / _SAMPLE_TOKENS)

    return Price(
        each("input_tokens"),
        each("output_tokens"),
        each("input_tokens", "cache_read_tokens"),
        each("input_tokens", "cache_write_tokens"),
    )
