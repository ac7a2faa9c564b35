"""What the nodes of one `invoke` or `stream` share, and that is never saved."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from reactgraph.graphs.budget import Allowance
from reactgraph.redaction import Redactor

KEY = "__reactgraph_invocation"


class Stopped(BaseException):
    """Nobody waits for this run any more. No `except Exception` may swallow that."""


class Invocation:
    """
    Attributes:
        parent: What an outer agent allows, when this one runs inside its tool.
        wants_drafts: Someone listens to the "custom" stream.
        is_exclusive: The thread's lock keeps other processes out too.
        trusts_journal: Moreover, the checkpointer has been seen to keep the journal's entries.
        decided_at: The checkpoint from which `reason` has just run.
        host_key: Set while the host graph has still to be told where this run is saved.
        results: The latest tool messages by id, for streaming the steps that point to them.
    """

    def __init__(
        self,
        secret_holders: Sequence[object],
        hide: Callable[[str], str] | None,
        parent: Allowance | None,
        *,
        wants_drafts: bool,
    ) -> None:
        self.hide = hide
        self.parent = parent
        self.wants_drafts = wants_drafts
        self.began = time.time()
        self.is_stopped = False
        self.is_exclusive = self.trusts_journal = False
        self.decided_at = ""
        self.host_key: str | None = None
        self.results: dict[str | None, BaseMessage] = {}
        self.running_tools = 0
        self.release: Callable[[], None] | None = None
        self._secret_holders = secret_holders
        self._lock = threading.Lock()

    @classmethod
    def of(cls, config: RunnableConfig) -> "Invocation | None":
        found: Invocation | None = config.get("configurable", {}).get(KEY)
        return found

    @cached_property
    def redact(self) -> Redactor:
        return Redactor(self._secret_holders)

    def check(self) -> None:
        if self.is_stopped:
            raise Stopped
        if self.parent:
            self.parent.check()

    @contextmanager
    def running_tool(self) -> Iterator[None]:
        """Keep the thread locked until the tool's result is saved, even if the run is stopped."""
        with self._lock:
            self.check()
            self.running_tools += 1
        try:
            yield
        finally:
            with self._lock:
                self.running_tools -= 1
            self._release_if_idle()

    def keep_until_stopped(self, release: Callable[[], None]) -> bool:
        """False if the run has ended already."""
        with self._lock:
            if not self.is_stopped:
                self.release = release
            return not self.is_stopped

    def stop(self) -> None:
        self.is_stopped = True
        self._release_if_idle()

    def _release_if_idle(self) -> None:
        with self._lock:
            if not self.is_stopped or self.running_tools:
                return
            release, self.release = self.release, None
        if release:
            release()
