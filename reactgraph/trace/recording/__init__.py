"""Save a run's model replies and tool results, and replay them offline."""

from reactgraph.trace.recording.matching import ReplayError
from reactgraph.trace.recording.recorder import Recorder
from reactgraph.trace.recording.replay import Recording

__all__ = ["Recorder", "Recording", "ReplayError"]
