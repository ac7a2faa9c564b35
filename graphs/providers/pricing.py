"""What a model call used, and its price."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage

from reactgraph.graphs.budget import ModelCall
from reactgraph.graphs.messages import estimate_text, estimate_tokens
from reactgraph.graphs.protocols.thinking import reasoning_fields
from reactgraph.graphs.providers import Provider


class Tokens(NamedTuple):
    """`input` includes those read from a cache and `stored` in one, some of them for an hour.

    `searches` are the provider's own, and `tier` is the service tier that answered.
    """

    input: int
    output: int
    cached: int = 0
    stored: int = 0
    stored_for_an_hour: int = 0
    searches: int = 0
    tier: str | None = None

    def costing(self, cost: float | None) -> ModelCall:
        return ModelCall(
            input_tokens=self.input, output_tokens=self.output, cached_tokens=self.cached, cost=cost
        )


def reported_tokens(reply: AIMessage) -> Tokens | None:
    usage: Any = reply.usage_metadata
    if not usage or not usage.get("input_tokens"):
        return None
    details = usage.get("input_token_details", {})

    def count(*endings: str) -> int:  # OpenAI puts the service tier first
        return sum(tokens or 0 for key, tokens in details.items() if key.endswith(endings))

    # Mistral's client leaves its count among the raw fields.
    raw = (reply.response_metadata.get("token_usage") or {}).get("prompt_tokens_details") or {}
    cached = min(count("cache_read") or raw.get("cached_tokens") or 0, usage["input_tokens"])
    hour = count("1h_input_tokens")
    stored = count("5m_input_tokens") + hour or count("cache_creation")
    stored = min(stored, usage["input_tokens"] - cached)
    counts = (usage["input_tokens"], usage["output_tokens"], cached, stored, min(hour, stored))
    return Tokens(*counts, _searches(reply), reply.response_metadata.get("service_tier"))


def _searches(reply: AIMessage) -> int:
    """As counted by the provider. A stream has no count, so there its calls are counted."""
    meta = reply.response_metadata
    if counted := (meta.get("usage") or {}).get("server_tool_use"):
        return int(counted.get("web_search_requests") or 0)
    queries = (meta.get("grounding_metadata") or {}).get("web_search_queries") or ()
    blocks: Any = () if isinstance(reply.content, str) else reply.content_blocks
    calls = [b for b in blocks if (b["type"], b.get("name")) == ("server_tool_call", "web_search")]
    return max(len(queries), len(calls))


def estimated_tokens(prompt_tokens: int, reply: AIMessage) -> Tokens:
    fields = reply.additional_kwargs and reasoning_fields(reply.additional_kwargs)
    reasoning = map(estimate_text, fields.values())
    return Tokens(prompt_tokens, estimate_tokens([reply]) + max(reasoning, default=0))


def cost_of(
    tokens: Tokens,
    model: str | None,
    own_price: Mapping[str, float] | None,
    provider: type[Provider],
    address: str | None = None,
) -> float | None:
    """Dollars for one call, since some rates rise with the prompt's size. None if unknown."""
    if own_price is not None:
        cost = (tokens.input * own_price["input"] + tokens.output * own_price["output"]) / 1e6
        if tokens.searches:  # which a price for tokens does not cover
            cost += cost_of(Tokens(0, 0, searches=tokens.searches), model, None, provider) or 0
        return cost
    if model is None:
        return None
    if provider.is_free(model):
        return 0.0
    import genai_prices  # slow to import, and a model without a name never needs it

    more = {"cache_write_1h_tokens": tokens.stored_for_an_hour, "web_searches": tokens.searches}
    usage = genai_prices.Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cached,
        cache_write_tokens=tokens.stored,
        **{unit: count for unit, count in more.items() if count},
    )
    tier = {"service_tier": tokens.tier} if tokens.tier else None
    price = partial(genai_prices.calc_price, usage, model, price_context=tier)
    if address:
        with suppress(LookupError):
            return float(price(provider_api_url=address).total_price)
    # Behind a gateway the name is all there is to go by, but one with a tag is self-hosted.
    if address and ":" in model and not model.startswith("ft:"):
        return None
    with suppress(LookupError):
        return float(price(provider_id=provider.price_list).total_price)
    return None
