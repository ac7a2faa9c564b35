"""Turn SmolLM2 and SmolLM3 safetensors into a GGUF file, without torch."""

import json
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from reactgraph.progress import Progress

_Quant = gguf.GGMLQuantizationType
_Kind = gguf.TokenType
_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
# The families that we convert, by model type and vocabulary size, and how each splits its text.
_PRE_TOKENIZERS = {("llama", 49152): "smollm", ("smollm3", 128256): "smaug-bpe"}
# Narrower models (135M, 360M) lose too much at four bits, and are fast enough at eight.
_FOUR_BIT_WIDTH = 2048
_ROWS_AT_ONCE = 256


class _Tensor(NamedTuple):
    name: str
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]


def read_config(file: Path, source: str) -> dict[str, Any]:
    """Read a model's config.json, refusing every family that we would convert wrongly."""
    config = _read_json(file)
    if _family(config) not in _PRE_TOKENIZERS or config.get("rope_scaling"):
        raise ValueError(
            f"{source} has no GGUF file, and only SmolLM2 and SmolLM3 are converted from "
            "safetensors. Use a GGUF build of it: such repositories usually end in -GGUF."
        )
    return config


def _family(config: dict[str, Any]) -> tuple[Any, Any]:
    return str(config.get("model_type")), config.get("vocab_size")


def convert(folder: Path, target: Path) -> None:
    """Write the model in `folder` to `target`."""
    config = read_config(folder / "config.json", str(folder))
    writer = gguf.GGUFWriter(target, config["model_type"])
    try:
        _add_shape(writer, config)
        _add_tokenizer(writer, folder, _PRE_TOKENIZERS[_family(config)])
        _write_tensors(writer, folder, config)
    except KeyError as error:
        raise ValueError(f"{folder} is not a whole SmolLM model: {error} is missing.") from error
    finally:
        writer.close()


def _read_json(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise ValueError(f"Cannot read {file}: {error}") from error


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config.get("rope_theta") or config["rope_parameters"]["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, folder: Path, pre_tokenizer: str) -> None:
    tokenizer = _read_json(folder / "tokenizer.json")
    added = tokenizer["added_tokens"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens = sorted(ids, key=ids.get)
    kinds = {
        token["content"]: _Kind.CONTROL if token["special"] else _Kind.USER_DEFINED
        for token in added
    }
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, _Kind.NORMAL) for token in tokens])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def _write_tensors(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    """List every tensor in the header, then write one at a time, so that little is in memory."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    wide = config["hidden_size"] >= _FOUR_BIT_WIDTH
    planned = []
    for tensor in (
        each for file in sorted(folder.glob("*.safetensors")) for each in _tensors(file)
    ):
        name = names.get_name(tensor.name, try_suffixes=(".weight",))
        if name is None:
            raise ValueError(f"{folder} is not a SmolLM model: it has a tensor {tensor.name!r}.")
        matrix_kind = _Quant.Q4_0 if wide and name.startswith("blk.") else _Quant.Q8_0
        kind = _Quant.F32 if len(tensor.shape) == 1 else matrix_kind
        shape = gguf.quant_shape_to_byte_shape(tensor.shape, kind)
        writer.add_tensor_info(name, shape, np.dtype(np.uint8), prod(shape), raw_dtype=kind)
        planned.append((tensor, kind))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    what = "Converting the model"
    with Progress(what, has_bar=True) as progress:
        for done, (tensor, kind) in enumerate(track(planned, what, console=Console(stderr=True))):
            progress.what = f"{what}: {done} of {len(planned)} tensors"
            writer.write_tensor_data(_quantized(tensor, kind, heads))


def _quantized(tensor: _Tensor, kind: _Quant, heads: dict[str, int]) -> NDArray[Any]:
    stored = np.fromfile(tensor.file, tensor.dtype, prod(tensor.shape), offset=tensor.offset)
    rows = stored.reshape(-1, tensor.shape[-1])
    if count := heads.get(tensor.name.split(".")[-2]):
        # llama.cpp rotates neighbouring pairs; transformers rotates the two halves of a head.
        rows = rows.reshape(count, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)
    pieces = (rows[at : at + _ROWS_AT_ONCE] for at in range(0, len(rows), _ROWS_AT_ONCE))
    return np.concatenate([gguf.quantize(_as_float32(piece), kind) for piece in pieces])


def _tensors(file: Path) -> list[_Tensor]:
    """List the tensors of a safetensors file."""
    size = file.stat().st_size
    try:
        with file.open("rb") as data:
            start = 8 + int.from_bytes(data.read(8), "little")
            if start > size:
                raise ValueError("the header is longer than the file")
            header = json.loads(data.read(start - 8))
        header.pop("__metadata__", None)
        tensors = []
        for name, entry in header.items():
            begin, end = entry["data_offsets"]
            if start + end > size:
                raise ValueError(f"{name} is cut off")
            dtype = _STORED_AS[entry["dtype"]]
            tensors.append(_Tensor(name, file, start + begin, dtype, tuple(entry["shape"])))
    except (ValueError, KeyError) as error:
        raise ValueError(f"{file} is damaged or holds no float weights: {error}") from error
    return tensors


def _as_float32(stored: NDArray[Any]) -> NDArray[np.float32]:
    if stored.dtype == np.uint16:  # bfloat16 is the upper half of a float32
        return np.asarray(np.left_shift(stored, 16, dtype=np.uint32)).view(np.float32)
    return stored.astype(np.float32)
