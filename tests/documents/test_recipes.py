"""An embeddings model is used as it declares."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from reactgraph.tools import SearchDocuments
from reactgraph.tools.search_documents import embeddings
from reactgraph.tools.search_documents.embeddings import OnnxEmbeddings

from support.documents import folder

WORDS = {"[UNK]": (0, 0), "plum": (1, 0), "slate": (0, 1), "ask": (4, 0), "text": (0, 4)}
POOLING, GENERAL = "1_Pooling/config.json", "config_sentence_transformers.json"


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Makes a model's folder. Its network gives each token the vector of its word."""
    table = np.array(list(WORDS.values()), np.float32)
    session = SimpleNamespace(
        get_inputs=lambda: [SimpleNamespace(name="input_ids")],
        get_outputs=lambda: [SimpleNamespace(name="last_hidden_state")],
        run=lambda _, inputs: [table[inputs["input_ids"]]],
    )
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    monkeypatch.setattr("onnxruntime.InferenceSession", lambda *_: session)
    vocabulary = {word: at for at, word in enumerate(WORDS)}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]"},
    }

    def make(files):
        embeddings._local_model.cache_clear()
        files = {"tokenizer.json": tokenizer, "model.onnx": "", **files}
        return str(folder(tmp_path / "model", {k: json.dumps(v) for k, v in files.items()}))

    yield make
    embeddings._local_model.cache_clear()


@pytest.mark.parametrize(
    ("pooling", "vector"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, [1, 0]),
        ({"pooling_mode_mean_tokens": True}, [0.25, 0.75]),
        ({"pooling_mode_lasttoken": True}, [0, 1]),
        ({"pooling_mode": "max"}, [1, 1]),
        ({"pooling_mode": ["cls", "weightedmean"]}, [1, 0, 0.1, 0.9]),
    ],
)
def test_pooling(model, caplog, pooling, vector):
    found = OnnxEmbeddings(model({POOLING: pooling})).embed_query("plum slate slate slate")
    assert (found, caplog.text) == (pytest.approx(vector), "")


def test_prefixes_and_the_token_limit(model, caplog):
    files = {GENERAL: {"prompts": {"query": "ask ", "document": "text "}}}
    limited = OnnxEmbeddings(model(files | {"tokenizer_config.json": {"model_max_length": 400}}))
    assert "declares no pooling" in caplog.text
    assert limited.embed_query("plum") == [2.5, 0]
    assert limited.embed_documents(["plum"]) == [[0.5, 2]]
    assert limited.embed_query("plum " * 398 + "slate " * 9)[1] == pytest.approx(1 / 400)
    short = OnnxEmbeddings(model({"sentence_bert_config.json": {"max_seq_length": 2}}))
    assert short.embed_query("plum slate") == [2.5, 0]


def test_an_export_is_used_as_its_original_declares(monkeypatch):
    hub = {
        ("export/small", "config.json"): {"_name_or_path": "maker/small"},
        ("maker/small", POOLING): {"pooling_mode_cls_token": True},
    }
    monkeypatch.setattr(embeddings, "_settings", lambda *file: hub.get(file))
    assert embeddings._recipe("export/small").poolings == ("cls_token",)


def test_vectors_that_were_made_in_another_way_are_made_again(model, tmp_path):
    docs = folder(tmp_path / "docs", {"a.txt": "plum slate slate", "b.txt": "slate plum plum"})

    def best(pooling):
        name = model({POOLING: {"pooling_mode": pooling}})
        return SearchDocuments(docs, embeddings=name, max_passages=1).invoke("ask")[1:6]

    assert (best("mean"), best("cls")) == ("b.txt", "a.txt")
