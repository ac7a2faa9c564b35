"""SIGTERM and SIGHUP end a command as Ctrl-C does, so that it saves its work and its page."""

import signal
from collections.abc import Callable
from types import FrameType

_ENDINGS = [signal.SIGTERM, *filter(None, [getattr(signal, "SIGHUP", None)])]
_received: list[int] = []


def run_interruptibly(command: Callable[[], int]) -> int:
    """The command's exit status, or the shell's for the signal that ended it."""
    # One that is ignored stays so, as under `nohup`.
    heeded = [each for each in _ENDINGS if signal.getsignal(each) is signal.SIG_DFL]
    for number in heeded:
        signal.signal(number, _interrupt)
    try:
        status = command()
        return 128 + _received[0] if _received else status
    finally:
        _received.clear()
        for number in heeded:
            signal.signal(number, signal.SIG_DFL)


def must_end() -> bool:
    """For a command that would go on after Ctrl-C."""
    return bool(_received)


def _interrupt(number: int, frame: FrameType | None) -> None:
    _received.append(number)
    if len(_received) > 1:  # a terminal that closes sends several, while the page is being saved
        return
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    (on_ctrl_c if callable(on_ctrl_c) else signal.default_int_handler)(signal.SIGINT, frame)
