"""Embeddings models by name, and the small local one that is the default."""

import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from langchain_core.embeddings import Embeddings

from reactgraph.extras import require

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_MAX_TOKENS = 256
# The size of BERT's English vocabulary, which the English MiniLM, BGE and E5 models share.
_ENGLISH_VOCABULARY = 30_522
_NAMING_SETTING = re.compile("model|deployment|dimension|^size$")


class OnnxEmbeddings(Embeddings):
    """A sentence-transformers model with mean pooling, in a folder or on Hugging Face."""

    def __init__(self, model: str, *, threads: int | None = None) -> None:
        # ONNX Runtime reports to Microsoft unless this is set before it loads.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        runtime = require("onnxruntime", "documents")
        tokenizers = require("tokenizers", "documents")
        self.model = model
        self._threads = threads or min(os.cpu_count() or 1, 8)
        weights = _model_file(model, _WEIGHTS)
        tokenizer = tokenizers.Tokenizer.from_file(_model_file(model, ("tokenizer.json",)))
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        self.is_english: bool = self._tokenizer.get_vocab_size() == _ENGLISH_VOCABULARY
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # Short texts gain more from running side by side.
        self._session = runtime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        # One text a run: in a quantised model, the others in a batch would change its vector.
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(self.embed_query, texts))

    def embed_query(self, text: str) -> list[float]:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        output = self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0]
        vector: list[float] = np.atleast_2d(output).mean(axis=0).tolist()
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
    """The class of a model, with the settings that say which one it is."""
    settings = {
        name: value
        for name, value in sorted(getattr(model, "__dict__", {}).items())
        if _NAMING_SETTING.search(name) and isinstance(value, str | int)
    }
    return f"{type(model).__qualname__} {settings}"


@lru_cache(maxsize=2)
def _local_model(model: str) -> Embeddings:
    return OnnxEmbeddings(model)


def _model_file(model: str, names: tuple[str, ...]) -> str:
    """The first of `names` that the model has. The network is used only if none is on disk."""
    if Path(model).is_dir():
        on_disk = [str(file) for name in names if (file := Path(model, name)).exists()]
    else:
        hub = require("huggingface_hub", "documents")
        cached = (hub.try_to_load_from_cache(model, name) for name in names)
        on_disk = [file for file in cached if isinstance(file, str)]
        for name in () if on_disk else names:
            try:
                # A download retries for half a minute where there is no network. This does not.
                hub.get_hf_file_metadata(hub.hf_hub_url(model, name), timeout=5)
                return str(hub.hf_hub_download(model, name))
            except hub.errors.RemoteEntryNotFoundError:
                continue
            except Exception as error:
                cause = str(error).partition("\n")[0]
                raise OSError(f"{model} could not be downloaded ({cause})") from error
    if not on_disk:
        raise OSError(f"{model} has no {' or '.join(names)}")
    return on_disk[0]
