"""From chat turns to tokens, by the model's own template."""

import secrets
from collections.abc import Callable
from typing import Any

Turns = list[dict[str, Any]]
"""Messages in OpenAI's shape, each with text as its content."""
Ask = Callable[[str, dict[str, Any]], Any]
"""Post a body to a path of the llama.cpp server and return its reply."""

NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


def tokenize(ask: Ask, turns: Turns, tools: list[dict[str, Any]] | None = None) -> list[int]:
    """A last assistant turn is left open, for the model to continue."""
    cut = secrets.token_hex()
    turns, prefill = split_markers(ask, turns, cut), ""
    if turns[-1]["role"] == "assistant":
        turns, prefill = turns[:-1], turns[-1]["content"]
    chat = {"messages": turns, **NO_THINKING, **({"tools": tools} if tools else {})}
    prompt = ask("/apply-template", chat)["prompt"] + prefill
    return list(ask("/tokenize", {"content": prompt.split(cut), "add_special": True})["tokens"])


def split_markers(ask: Ask, turns: Turns, separator: str) -> Turns:
    """Text such as <|im_end|> must not end a turn, so `separator` goes inside it."""
    for special in _special_tokens(ask, "\n".join(turn["content"] for turn in turns)):
        parts = special[0] + separator + special[1:]
        turns = [{**turn, "content": turn["content"].replace(special, parts)} for turn in turns]
    return turns


def shared_length(first: list[int], second: list[int]) -> int:
    """Count the tokens with which two prompts both begin."""
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def _special_tokens(ask: Ask, text: str) -> set[str]:
    def pieces(*, parse_special: bool) -> set[str]:
        body = {"content": text, "with_pieces": True, "parse_special": parse_special}
        tokens = ask("/tokenize", body)["tokens"]
        return {token["piece"] for token in tokens if isinstance(token["piece"], str)}

    found = pieces(parse_special=True) - pieces(parse_special=False)
    # Neighbouring words can be split differently too. Those are not markup.
    return {piece for piece in found if len(piece) > 2 and not piece.strip().isalnum()}
