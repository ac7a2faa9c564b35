"""Folders of documents, and an embeddings model that a test can reason about."""

import re

from langchain_core.embeddings import Embeddings

TOPICS = ("holiday vacation leave", "salary wage pay", "dog puppy pet")


def folder(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


class TopicEmbeddings(Embeddings):
    """One dimension for each topic, and one for none. `embedded` lists the passages it saw."""

    def __init__(self, topics=TOPICS, model="topics"):
        self.topics, self.model, self.embedded = topics, model, []

    def embed_documents(self, texts):
        self.embedded += texts
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        words = set(re.findall(r"\w+", text.lower()))
        counts = [float(len(words & set(topic.split()))) for topic in self.topics]
        return [*counts, float(not any(counts))]
