"""What the notebooks share: a recorded or a live model, and a picture of the graph."""

import os
from pathlib import Path

import matplotlib.pyplot as plt

from reactgraph.models import load_model
from reactgraph.trace.recording import Recording, ReplayError

RECORDINGS = Path(__file__).parent / "recordings"


class NotRecorded(ReplayError):
    def __str__(self):
        return 'This needs a live model: set live="local" in the first cell, and run all cells.'

    def _render_traceback_(self):
        """IPython shows these lines in place of a traceback."""
        return [str(self)]


def notebook_model(name, live=None):
    """The model `live`, which is a name or a chat model. With none, the recorded replies."""
    if live is None and os.environ.get("REACTGRAPH_NOTEBOOKS_LIVE") == "1":
        live = "local"
    if live is not None:
        print("Running a live model.")
        return load_model(live) if isinstance(live, str) else live

    model = Recording.load(RECORDINGS / f"{name}.json").model(repeat=True)
    (recorded_reply,) = model.replies

    def reply(request):
        try:
            return recorded_reply(request)
        except ReplayError as error:
            raise NotRecorded from error

    model.replies = [reply]
    print(f"Replaying the replies of {model.model_name}. Everything else runs for real.")
    return model


def draw_graph(agent):
    """Draw with no network. Choices are dashed; edges that go back run below."""
    graph = agent.get_graph()
    names = sorted(graph.nodes, key=lambda name: (name == "__end__", name == "finish"))
    _, axes = plt.subplots(figsize=(1.35 * len(names), 2.8))
    axes.set(xlim=(-0.5, len(names) - 0.5), ylim=(-1, 1))
    axes.axis("off")
    style = {"boxstyle": "round,pad=0.5", "facecolor": "#e8f0fc", "edgecolor": "#0a62c9"}
    boxes = [
        axes.text(x, 0, name.strip("_"), ha="center", va="center", bbox=style)
        for x, name in enumerate(names)
    ]
    for edge in graph.edges:
        start, end = names.index(edge.source), names.index(edge.target)
        arrow = {
            "arrowstyle": "-|>",
            "color": "#444",
            "linestyle": "--" if edge.conditional else "-",
            "connectionstyle": f"arc3,rad={0 if end == start + 1 else -0.4}",
            "patchA": boxes[start].get_bbox_patch(),
            "patchB": boxes[end].get_bbox_patch(),
        }
        axes.annotate("", (end, 0), (start, 0), arrowprops=arrow)
    plt.show()
