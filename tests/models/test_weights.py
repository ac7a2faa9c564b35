"""Finding, downloading and converting weights, on tiny made-up files."""

import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import gguf
import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import constants

from reactgraph.models import ChatLocal
from reactgraph.models.local import convert
from reactgraph.models.local.weights import DEFAULT_SOURCE, find_gguf

from support.loopback import LoopbackServer, Response, _Handler, json_response

QUERY = np.repeat(np.arange(32, dtype=np.float32), 32).reshape(32, 32)  # row n holds n
FILE_PATH = "/{repo_id}/resolve/{revision}/{filename}"
CONFIG = {
    "model_type": "llama",
    "vocab_size": 49152,
    "hidden_size": 32,
    "intermediate_size": 32,
    "max_position_embeddings": 256,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1e4,
}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REACTGRAPH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "tiny"
    folder.mkdir()
    return folder


class Hub(LoopbackServer):
    """Serves a folder as every repository but those in `closed`."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.closed = folder, []

    def respond(self, request):
        if any(name in request.path for name in self.closed):
            return Response(status=403)
        if request.path.startswith("/api/models/"):
            siblings = [{"rfilename": file.name} for file in self.folder.iterdir()]
            return json_response({"id": "any", "siblings": siblings})
        if not (file := self.folder / request.path.rpartition("/")[2]).is_file():
            return Response(status=404)
        data = file.read_bytes()
        headers = {"ETag": hashlib.sha256(data).hexdigest(), "X-Repo-Commit": "a" * 40}
        headers["Content-Length"] = str(len(data))
        return Response(data if request.method == "GET" else b"", headers=headers)

    @property
    def fetched(self):
        downloads = (r for r in self.requests if r.method == "GET" and "/resolve/" in r.path)
        return [request.path.rpartition("/")[2] for request in downloads]


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(_Handler, "do_HEAD", _Handler.do_GET, raising=False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    with Hub(folder) as server:
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + FILE_PATH)
        yield server


def write_safetensors(folder, **config):
    data = (QUERY.view(np.uint32) >> 16).astype("<u2").tobytes()
    entry = {"dtype": "BF16", "shape": QUERY.shape, "data_offsets": [0, len(data)]}
    header = json.dumps({"model.layers.0.self_attn.q_proj.weight": entry}).encode()
    (folder / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data)
    (folder / "config.json").write_text(json.dumps(CONFIG | config))
    vocabulary = {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"]}
    (folder / "tokenizer.json").write_text(json.dumps({"model": vocabulary, "added_tokens": []}))


def write_ggufs(folder, *names):
    for name in names:
        (folder / name).write_bytes(b"GGUF, but no more: " + name.encode())


def test_conversion_interleaves_the_halves_of_each_head(folder):
    write_safetensors(folder)
    (tensor,) = gguf.GGUFReader(find_gguf(str(folder))).tensors
    rows = gguf.dequantize(tensor.data, tensor.tensor_type)[:, 0].round()
    assert tensor.name == "blk.0.attn_q.weight"
    assert rows[:10].tolist() == [0, 4, 1, 5, 2, 6, 3, 7, 8, 12]


def test_a_changed_folder_is_converted_again(folder):
    write_safetensors(folder)
    first = find_gguf(str(folder))
    assert find_gguf(str(folder)) == first
    write_safetensors(folder, rope_theta=123456.0)
    assert find_gguf(str(folder)) != first


def test_racing_callers_download_once_and_then_need_no_hub(folder, hub, capsys):
    write_safetensors(folder)
    with ThreadPoolExecutor() as pool:
        (found,) = set(pool.map(find_gguf, ["owner/tiny"] * 3))
    assert hub.fetched.count("model.safetensors") == 1
    printed = capsys.readouterr()
    assert "Converting the model" in printed.err
    assert not printed.out
    hub.requests.clear()
    assert find_gguf("owner/tiny") == found
    assert hub.requests == []


def test_an_interrupted_conversion_leaves_no_half_file(folder, cache, monkeypatch):
    def interrupted(source, target):
        target.write_bytes(b"GGUF")
        raise KeyboardInterrupt

    write_safetensors(folder)
    monkeypatch.setattr(convert, "convert", interrupted)
    with pytest.raises(KeyboardInterrupt):
        find_gguf(str(folder))
    assert {file.suffix for file in cache.rglob("*.*")} <= {".lock"}


def test_another_family_is_refused_before_its_weights_are_fetched(folder, hub):
    write_safetensors(folder, model_type="qwen3")
    with pytest.raises(ValueError, match=r"owner/other has no GGUF file.*only SmolLM2"):
        find_gguf("owner/other")
    assert "model.safetensors" not in hub.fetched


@pytest.mark.parametrize("kept", [0, 20, -100])
def test_cut_off_safetensors_are_named(folder, kept):
    write_safetensors(folder)
    file = folder / "model.safetensors"
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(ValueError, match=r"model\.safetensors is damaged"):
        find_gguf(str(folder))


@pytest.mark.parametrize(
    ("variant", "fetched"),
    [
        ("", ["m-Q4_K_M.gguf"]),
        (":q8_0", ["m-Q8_0.gguf"]),
        (":F16", ["m-F16-00001-of-00002.gguf", "m-F16-00002-of-00002.gguf"]),
    ],
)
def test_only_the_chosen_gguf_is_fetched_and_only_once(folder, hub, variant, fetched):
    write_ggufs(folder, "m-Q4_K_M.gguf", "m-Q8_0.gguf", "mmproj-F16.gguf")
    write_ggufs(folder, "m-F16-00001-of-00002.gguf", "m-F16-00002-of-00002.gguf")
    for _ in range(2):
        assert find_gguf(f"owner/m-GGUF{variant}").name == fetched[0]
    assert sorted(hub.fetched) == fetched


def test_an_unknown_variant_lists_the_choices(folder, hub):
    write_ggufs(folder, "m-Q8_0.gguf")
    with pytest.raises(ValueError, match=r"It has: m-Q8_0\.gguf"):
        find_gguf("owner/m:Q2_K")


def test_a_failed_download_is_one_line(hub):
    hub.closed = ["owner/m"]
    with pytest.raises(OSError, match=r"^Cannot download owner/m from Hugging Face \(403[^\n]*$"):
        find_gguf("owner/m")


def test_the_default_is_its_published_file_and_the_size_is_said_first(folder, hub, capsys):
    (folder / "SmolLM3-Q4_K_M.gguf").write_bytes(b"GGUF" * 500_000)
    assert find_gguf(DEFAULT_SOURCE).name == "SmolLM3-Q4_K_M.gguf"
    assert not any(DEFAULT_SOURCE in request.path for request in hub.requests)
    assert "SmolLM3-Q4_K_M.gguf (2 MB) from ggml-org/SmolLM3-3B-GGUF" in capsys.readouterr().err


def test_failing_that_it_is_converted_and_the_weights_are_not_kept(folder, hub, tmp_path):
    hub.closed = ["-GGUF"]
    write_safetensors(folder, model_type="smollm3", vocab_size=128256)
    added = [{"id": 3, "content": "<think>", "special": False}]
    tokenizer = json.loads((folder / "tokenizer.json").read_text()) | {"added_tokens": added}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    fields = gguf.GGUFReader(find_gguf(DEFAULT_SOURCE)).fields
    assert fields["general.architecture"].contents() == "smollm3"
    assert fields["tokenizer.ggml.tokens"].contents() == ["a", "b", "ab", "<think>"]
    assert list(tmp_path.rglob("*.safetensors")) == [folder / "model.safetensors"]


def test_a_full_disk_is_found_before_the_download(folder, hub, monkeypatch):
    write_ggufs(folder, "m.gguf")
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=3))
    with pytest.raises(OSError, match=r"The model needs .* is free"):
        find_gguf("owner/m")
    assert hub.fetched == []


def test_what_another_program_downloaded_works_without_the_hub(folder, hub):
    write_ggufs(folder, "m-Q8_0.gguf")
    huggingface_hub.HfApi().hf_hub_download("owner/m", "m-Q8_0.gguf")
    hub.closed = ["/"]
    assert find_gguf("owner/m").name == "m-Q8_0.gguf"
    with pytest.raises(OSError, match="Cannot download"):
        find_gguf("owner/m:Q4_0")


def test_unusable_folders_and_files_say_why(folder):
    with pytest.raises(ValueError, match=r"holds no \.gguf"):
        find_gguf(str(folder))
    write_ggufs(folder, "a.gguf", "b.GGUF")
    with pytest.raises(ValueError, match=r"several GGUF files: a\.gguf, b\.GGUF"):
        find_gguf(str(folder))
    with pytest.raises(ValueError, match=r"cannot load .*a\.gguf"):
        ChatLocal(model=str(folder / "a.gguf")).load()
    (folder / "a.gguf").write_text("<html>")
    with pytest.raises(ValueError, match="not a GGUF file"):
        find_gguf(str(folder / "a.gguf"))
