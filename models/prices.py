"""What a model's tokens cost, from the offline tables of genai-prices."""

from typing import NamedTuple

from langchain_core.language_models import BaseChatModel


class Price(NamedTuple):
    """US dollars for one token."""

    input: float
    output: float


FREE = Price(0.0, 0.0)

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


def price_of(model: BaseChatModel) -> Price | None:
    """None when the price is unknown. A model may state its own, as `usd_per_million_tokens`."""
    if stated := getattr(model, "usd_per_million_tokens", None):
        return Price(stated[0] / 1e6, stated[1] / 1e6)
    described = model._get_ls_params()
    provider, name = described.get("ls_provider", ""), described.get("ls_model_name")
    url = str(getattr(model, "openai_api_base", None) or "")
    return price_named(provider, name, url) if name else None


def price_named(provider: str, name: str, url: str = "") -> Price | None:
    """The price of a model that need not be built, and so needs no key."""
    if provider in ("local", "sim"):
        return FREE
    if provider == "ollama":
        return None if name.endswith("cloud") else FREE

    from genai_prices import Usage, calc_price  # takes a second, which local runs are spared

    usage = Usage(input_tokens=_SAMPLE_TOKENS, output_tokens=_SAMPLE_TOKENS)
    name = name.removeprefix("models/")
    for lookup in (
        lambda: calc_price(usage, name, provider_api_url=url) if url else None,
        lambda: calc_price(usage, name, provider_id=_PROVIDER_IDS.get(provider, provider) or None),
    ):
        try:
            found = lookup()
        except LookupError:
            continue
        if found:
            return Price(
                float(found.input_price / _SAMPLE_TOKENS),
                float(found.output_price / _SAMPLE_TOKENS),
            )
    return None
