"""The price of a model call."""

from collections.abc import Mapping


def cost_of(
    model_name: str | None,
    own_price: Mapping[str, float] | None,
    input_tokens: int,
    output_tokens: int,
    cached: int = 0,
) -> float | None:
    """Dollars for one call, since some rates rise with the prompt's size. None if unknown."""
    if own_price is not None:
        return (input_tokens * own_price["input"] + output_tokens * own_price["output"]) / 1e6
    if model_name is None:
        return None
    import genai_prices  # slow to import, and a model without a name never needs it

    usage = genai_prices.Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=min(cached, input_tokens),
    )
    try:
        return float(genai_prices.calc_price(usage, model_ref=model_name).total_price)
    except LookupError:
        return None
