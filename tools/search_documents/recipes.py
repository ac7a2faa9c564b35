"""How a sentence-transformers model says that it is to be used."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

# Gives one of the model's JSON files by its name, or None.
Read = Callable[[str], Any]

_USUAL_TOKENS = 512
_POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cls_token": lambda tokens: tokens[0],
    "max_tokens": lambda tokens: tokens.max(axis=0),
    "mean_tokens": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=0) / np.sqrt(len(tokens)),
    "weightedmean_tokens": lambda tokens: np.average(tokens, 0, range(1, len(tokens) + 1)),
    "lasttoken": lambda tokens: tokens[-1],
}


class Recipe(NamedTuple):
    poolings: tuple[str, ...] = ("mean_tokens",)
    query_prefix: str = ""
    passage_prefix: str = ""
    max_tokens: int = _USUAL_TOKENS
    pools_prefix: bool = True
    lower_case: bool = False
    later_layers: str = ""

    def pool(self, tokens: np.ndarray, skipped: int) -> np.ndarray:
        """One vector from those of the tokens. `skipped` is the length of a prefix to leave out."""
        rest = tokens[min(skipped, len(tokens) - 1) :]
        return np.concatenate(
            [_POOLINGS[name](tokens if name == "cls_token" else rest) for name in self.poolings]
        )


def _modules(read: Read) -> dict[str, str]:
    return {each["type"].rpartition(".")[2]: each["path"] for each in read("modules.json") or ()}


def _pooling(read: Read) -> dict[str, Any]:
    return read(f"{_modules(read).get('Pooling', '1_Pooling')}/config.json") or {}


def declares_pooling(read: Read) -> bool:
    return bool(_pooling(read))


def read_recipe(read: Read) -> Recipe:
    modules, pooling = _modules(read), _pooling(read)
    general = read("config_sentence_transformers.json") or {}
    transformer = read("sentence_bert_config.json") or {}
    prompts = general.get("prompts") or {}
    default = prompts.get(general.get("default_prompt_name"), "")
    for_passages = (prompts.get(name) for name in ("document", "passage", "corpus"))
    return Recipe(
        poolings=_poolings(pooling),
        query_prefix=prompts.get("query") or default,
        passage_prefix=next(filter(None, for_passages), default),
        max_tokens=transformer.get("max_seq_length") or _token_limit(read),
        pools_prefix=pooling.get("include_prompt", True),
        lower_case=transformer.get("do_lower_case", False),
        later_layers=", ".join(sorted(modules.keys() - {"Transformer", "Pooling", "Normalize"})),
    )


def _poolings(declared: dict[str, Any]) -> tuple[str, ...]:
    """Newer files name the modes, as in "cls". Older ones have a switch for each."""
    modes = declared.get("pooling_mode") or ()
    chosen: list[str] = []
    for mode in [modes] if isinstance(modes, str) else modes:
        spellings = _POOLINGS.keys() & {mode, f"{mode}_token", f"{mode}_tokens"}
        if not spellings:
            raise ValueError(f"its pooling, {mode}, is not one of {', '.join(_POOLINGS)}")
        chosen += spellings
    switched = [name for name in _POOLINGS if declared.get(f"pooling_mode_{name}")]
    return tuple(chosen or switched or ["mean_tokens"])


def _token_limit(read: Read) -> int:
    limits = [
        (read("tokenizer_config.json") or {}).get("model_max_length"),
        (read("config.json") or {}).get("max_position_embeddings"),
    ]
    # A tokenizer without a limit writes 1e30.
    return min((int(each) for each in limits if each and 0 < each < 10**7), default=_USUAL_TOKENS)
