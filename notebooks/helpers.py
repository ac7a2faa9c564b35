"""What the notebooks share: a recorded or a live model, and a picture of the graph."""

import os
from pathlib import Path

from drawing import draw_graph

from reactgraph.models import load_model
from reactgraph.trace.failures import without_traceback
from reactgraph.trace.recording import Recording, ReplayError

__all__ = ["draw_graph", "notebook_model"]

RECORDINGS = Path(__file__).parent / "recordings"


class NotRecorded(ReplayError):
    def __str__(self):
        return 'This needs a live model: set live="local" in the first cell, and run all cells.'

    def _render_traceback_(self):
        """IPython shows these lines in place of a traceback."""
        return [str(self)]


def _live_model(live):
    try:
        model = load_model(live) if isinstance(live, str) else live
    except Exception as error:  # such as a missing key or package
        without_traceback(error)
        raise
    print("Running a live model.")
    return model


def notebook_model(name, live=None):
    """The model `live`, which is a name or a chat model. With none, the recorded replies."""
    if live is None and os.environ.get("REACTGRAPH_NOTEBOOKS_LIVE") == "1":
        live = "local"
    if live is not None:
        return _live_model(live)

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
