"""Embeddings models by name, and the small local one that is the default."""

import json
import logging
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings

from reactgraph.extras import require
from reactgraph.tools.search_documents.recipes import Recipe, declares_pooling, read_recipe

logger = logging.getLogger(__name__)

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

# As sentence-transformers/all-MiniLM-L6-v2 declares. Kept here, so that no more is downloaded.
_DEFAULT_RECIPE = Recipe(max_tokens=256)
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
# The size of BERT's English vocabulary, which the English MiniLM, BGE and E5 models share.
_ENGLISH_VOCABULARY = 30_522


class OnnxEmbeddings(Embeddings):
    """A sentence-transformers model in a folder or on Hugging Face, used as it declares."""

    def __init__(self, model: str, *, threads: int | None = None) -> None:
        # ONNX Runtime reports to Microsoft unless this is set before it loads.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        runtime = require("onnxruntime", "documents")
        tokenizers = require("tokenizers", "documents")
        self.model = model
        self._threads = threads or min(os.cpu_count() or 1, 8)
        weights = _model_file(model, _WEIGHTS)
        tokenizer = tokenizers.Tokenizer.from_file(_model_file(model, ("tokenizer.json",)))
        self._recipe = _DEFAULT_RECIPE if model == DEFAULT_MODEL else _recipe(model)
        self.recipe = str(self._recipe)  # Part of its name, so that another makes new vectors.
        tokenizer.padding = None
        tokenizer.truncation = tokenizers.Truncation(self._recipe.max_tokens)
        self._tokenizer = tokenizer.compile()
        self.is_english: bool = self._tokenizer.get_vocab_size() == _ENGLISH_VOCABULARY
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # Short texts gain more from running side by side.
        self._session = runtime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        # An export may hold its own pooling, and the layers after it.
        outputs = [each.name for each in self._session.get_outputs()]
        self._output = ["sentence_embedding" if "sentence_embedding" in outputs else outputs[0]]
        if self._recipe.later_layers and self._output != ["sentence_embedding"]:
            layers = self._recipe.later_layers
            logger.warning("%s runs without its %s, which its ONNX file lacks.", model, layers)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        # One text a run: in a quantised model, the others in a batch would change its vector.
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(partial(self._embed, self._recipe.passage_prefix), texts))

    def embed_query(self, text: str) -> list[float]:
        return self._embed(self._recipe.query_prefix, text)

    def _embed(self, prefix: str, text: str) -> list[float]:
        whole = prefix + text
        ids = np.array(
            [self._tokenizer.encode(whole.lower() if self._recipe.lower_case else whole).ids],
            np.int64,
        )
        inputs = {
            "input_ids": ids,
            "attention_mask": ids * 0 + 1,
            "token_type_ids": ids * 0,
            "position_ids": np.arange(ids.size)[None],
        }
        [output] = self._session.run(self._output, {name: inputs[name] for name in self._inputs})
        skipped = 0
        if prefix and not self._recipe.pools_prefix:
            skipped = len(self._tokenizer.encode(prefix).ids) - 1  # without its end mark
        pooled = output[0] if output.ndim == 2 else self._recipe.pool(output[0], skipped)
        vector: list[float] = pooled.tolist()
        return vector

    def knows(self, word: str) -> bool:
        return self._tokenizer.token_to_id(word.lower()) is not None


def embeddings_loader(choice: Embeddings | str | None) -> Callable[[], Embeddings] | None:
    """Check the choice now, and return what loads it, or None for keywords alone."""
    if not isinstance(choice, str):
        if choice is not None and not hasattr(choice, "embed_documents"):
            kind = type(choice).__name__
            raise TypeError(f"embeddings takes an Embeddings, a name or None, not {kind}.")
        return None if choice is None else lambda: choice
    if choice.lower() == "none":
        return None
    if choice and Path(choice).expanduser().is_dir():
        return partial(_local_model, str(Path(choice).expanduser().resolve()))
    if _HUB_NAME.fullmatch(choice):
        return partial(_local_model, choice)
    if re.match(r"\w\w+:.", choice):
        from langchain.embeddings import init_embeddings

        try:
            model = init_embeddings(choice)
        except Exception as error:  # Each provider has its own error for a missing key.
            raise ValueError(f"The embeddings model {choice!r} cannot be used: {error}") from error
        return lambda: model
    raise ValueError(
        f"There is no embeddings model {choice!r}. Give none, PROVIDER:MODEL, "
        "a folder, or a Hugging Face repository as OWNER/NAME."
    )


def model_name(model: Embeddings) -> str:
    """The class of a model, with its settings that are text. Its vectors tell the rest."""
    settings = sorted(getattr(model, "__dict__", {}).items())
    return f"{type(model).__qualname__} {[each for each in settings if isinstance(each[1], str)]}"


@lru_cache(maxsize=2)
def _local_model(model: str) -> Embeddings:
    return OnnxEmbeddings(model)


def _recipe(model: str) -> Recipe:
    read = partial(_settings, model)
    if declares_pooling(read):
        return read_recipe(read)
    # An ONNX export often leaves these files out, but names the model that it was made from.
    origin = (read("config.json") or {}).get("_name_or_path", "")
    if not Path(model).is_dir() and _HUB_NAME.fullmatch(origin):
        with suppress(OSError):
            if declares_pooling(read_origin := partial(_settings, origin)):
                return read_recipe(read_origin)
    logger.warning(
        "%s declares no pooling, so it gets the mean of its tokens. If it needs another, or "
        "prefixes, give a folder with its sentence-transformers files.",
        model,
    )
    return read_recipe(read)


def _settings(model: str, name: str) -> Any:
    """One of the model's JSON files, or None if it has no such file."""
    file = _find(model, (name,))
    return file and json.loads(Path(file).read_bytes())


def _model_file(model: str, names: tuple[str, ...]) -> str:
    if file := _find(model, names):
        return file
    raise OSError(f"{model} has no {' or '.join(names)}")


def _find(model: str, names: tuple[str, ...]) -> str | None:
    """The first of `names` that the model has. The network is used only if the disk cannot tell."""
    if Path(model).is_dir():
        return next((str(file) for name in names if (file := Path(model, name)).exists()), None)
    hub = require("huggingface_hub", "documents")
    cached = {name: hub.try_to_load_from_cache(model, name) for name in names}
    if on_disk := [file for file in cached.values() if isinstance(file, str)]:
        return on_disk[0]
    for name in (name for name in names if cached[name] is None):  # or it is known to be missing
        try:
            # A download retries for half a minute where there is no network. This does not.
            with suppress(hub.errors.RemoteEntryNotFoundError):
                hub.get_hf_file_metadata(hub.hf_hub_url(model, name), timeout=5)
            return str(hub.hf_hub_download(model, name))  # It notes a missing file, too.
        except hub.errors.RemoteEntryNotFoundError:
            continue
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise OSError(f"{model} could not be downloaded ({cause})") from error
    return None
