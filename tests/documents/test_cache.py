import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from reactgraph.extras import MissingExtraError
from reactgraph.files.documents import READERS
from reactgraph.tools import SearchDocuments
from reactgraph.tools.search_documents import cache as cache_module
from reactgraph.tools.search_documents import indexing, progress

from support.documents import TOPICS, TopicEmbeddings, folder

NOTES = {"a.txt": "Leave is 27 days.", "b.txt": "Salary is paid monthly.", "c.txt": "No dog."}
ROWS = {"a.csv": "\n".join(["id,pay", *(f"{n},{n}" for n in range(200))])}


def start(path, **model_settings):
    model = TopicEmbeddings(**model_settings)
    return SearchDocuments(path, embeddings=model), model.embedded


def saved(cache):
    (file,) = cache.rglob("*.sqlite")
    return file


def test_a_second_start_opens_only_what_changed_and_sees_it(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(indexing, "_SETTLED_NANOSECONDS", -(10**9))
    first, _ = start(folder(tmp_path, NOTES))
    opened, path_open = set(), Path.open

    def spy(path, *args, **options):
        if path.parent == tmp_path:
            opened.add(path.name)
        return path_open(path, *args, **options)

    monkeypatch.setattr(Path, "open", spy)
    same, embedded = start(tmp_path)
    assert (opened, embedded, same.fingerprint) == (set(), [], first.fingerprint)

    folder(tmp_path, {"a.txt": "Leave is thirty days."})
    (tmp_path / "c.txt").unlink()
    opened.clear()
    changed, embedded = start(tmp_path)
    assert (opened, embedded) == ({"a.txt"}, ["Leave is thirty days."])
    assert changed.invoke("vacation") == "[a.txt] Leave is thirty days."
    assert changed.invoke("dog").startswith("No passage")
    assert changed.fingerprint != first.fingerprint
    assert b"No dog" not in saved(cache).read_bytes()
    assert first.invoke("dog") == "[c.txt] No dog."


def test_an_edit_that_keeps_size_and_time_is_seen(tmp_path):
    file = folder(tmp_path, NOTES) / "a.txt"
    before = file.stat()
    start(tmp_path)
    file.write_text("Leave is 31 days.")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "31" in start(tmp_path)[0].invoke("vacation")


def test_vectors_follow_content_and_model_not_names(tmp_path):
    start(folder(tmp_path / "old", NOTES))
    moved = Path(shutil.move(tmp_path / "old", tmp_path / "new"))
    (moved / "a.txt").rename(moved / "z.txt")
    tool, embedded = start(moved)
    assert (tool.invoke("vacation"), embedded) == ("[z.txt] Leave is 27 days.", [])
    assert len(start(moved, model="other")[1]) == 3
    same_name_other_vectors, embedded = start(moved, topics=("sunday", *TOPICS[:2]))
    assert len(embedded) == 3
    assert same_name_other_vectors.invoke("vacation").startswith("[z.txt]")


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"not a database" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
        lambda data: data.replace(b"27 days", b"99 days"),
    ],
    ids=["replaced", "cut short", "overwritten", "one word changed"],
)
def test_a_damaged_cache_is_rebuilt(tmp_path, cache, damage, caplog):
    start(folder(tmp_path, NOTES))
    saved(cache).write_bytes(damage(saved(cache).read_bytes()))
    assert start(tmp_path)[0].invoke("vacation") == "[a.txt] Leave is 27 days."
    assert (start(tmp_path)[1], caplog.messages) == ([], [])


def test_a_cache_that_cannot_be_written_is_named_once(tmp_path, cache, caplog):
    (cache / "documents-v1").touch()
    assert start(folder(tmp_path, NOTES))[0].invoke("vacation").startswith("[a.txt]")
    assert [str(cache) in message for message in caplog.messages] == [True]


def test_a_folder_that_goes_unused_is_forgotten(tmp_path, cache, monkeypatch):
    start(folder(tmp_path / "old", NOTES))
    later = cache_module._today() + 31
    monkeypatch.setattr(cache_module, "_today", lambda: later)
    start(folder(tmp_path / "new", ROWS))
    assert b"27 days" not in saved(cache).read_bytes()


def test_a_file_is_read_once_its_package_is_installed(tmp_path, monkeypatch):
    def missing(path, warn):
        raise MissingExtraError("not installed")

    with monkeypatch.context() as patch:
        patch.setitem(READERS, ".md", missing)
        start(folder(tmp_path, NOTES | {"d.md": "tea"}))
    assert SearchDocuments(tmp_path).invoke("tea") == "[d.md] tea"


def test_indexing_shows_progress_and_ctrl_c_keeps_what_was_done(tmp_path, monkeypatch, capsys):
    class Interrupted(TopicEmbeddings):
        def embed_documents(self, texts):
            if len(self.embedded) >= 128:
                raise KeyboardInterrupt
            return super().embed_documents(texts)

    Interrupted.__qualname__ = TopicEmbeddings.__qualname__
    with pytest.raises(KeyboardInterrupt):
        SearchDocuments(folder(tmp_path, ROWS), embeddings=Interrupted())
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    assert len(start(tmp_path)[1]) == 72
    assert "by meaning: 64 of 72" in capsys.readouterr().err


def test_processes_can_start_at_once(tmp_path):
    code = (
        "import sys; from reactgraph.tools import SearchDocuments;"
        "from support.documents import TopicEmbeddings; print(flush=True); input();"
        "print(SearchDocuments(sys.argv[1], embeddings=TopicEmbeddings()).invoke('vacation'))"
    )
    command = [sys.executable, "-c", code, folder(tmp_path, NOTES | ROWS)]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    runs = [subprocess.Popen(command, env=env, text=True, **pipes) for _ in range(2)]
    for run in runs:
        run.stdout.readline()
    for run in runs:
        print(file=run.stdin, flush=True)
    assert [run.communicate() for run in runs] == [("[a.txt] Leave is 27 days.\n", "")] * 2
    assert start(tmp_path)[1] == []
