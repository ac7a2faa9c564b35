"""The limits of a turn, and every check against them."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from reactgraph.graphs.state import State, StopReason, Usage, add_usage

# The part of the time limit that tools and further steps leave for the closing answer.
_CLOSING_SHARE = 0.2
_LONGEST_CLOSING_SECONDS = 30
_SHORTEST_REPLY_TOKENS = 64
# Shares of the context window: make room at the first, down to the second, so that it is rare.
_NEARLY_FULL = 0.85
ROOMY = 0.6
# Estimates err high, so a question is refused unsent only when it is clearly too long.
_CLEARLY_TOO_LONG = 1.25

# Dollars for so many input and output tokens, or None if the price is unknown.
Price = Callable[[int, int], float | None]


@dataclass(frozen=True)
class Budget:
    """Limits for one turn, retries, critiques and samples included. `None` means no limit.

    Attributes:
        max_iterations: Visits to `reason` in one attempt.
        max_total_tokens: Input and output tokens of all model calls.
        max_cost: Dollars.
        timeout: Seconds, not counting time spent paused.
        tool_timeout: Seconds for one tool call.
        model_timeout: Seconds for which a model may stay silent, however long its reply takes.
        max_observation_chars: The model sees this much of a result, and can ask for the rest.
            By default 8,000, and fewer under the small-model steps.
        context_window: Tokens; by default from the model's profile.
        prices: Dollars per million tokens, `{"input": 0.15, "output": 0.6}`, or such entries by
            model name. By default from genai-prices.
    """

    max_iterations: int = 10
    max_total_tokens: int | None = None
    max_cost: float | None = None
    timeout: float | None = None
    tool_timeout: float | None = 60
    max_observation_chars: int | None = None
    context_window: int | None = None
    prices: Mapping[str, Any] | None = None
    model_timeout: float | None = 600

    def __post_init__(self) -> None:
        require_positive("max_iterations", self.max_iterations, whole=True)
        counts = ("max_total_tokens", "max_observation_chars", "context_window")
        for name in (*counts, "max_cost", "timeout", "tool_timeout", "model_timeout"):
            if (value := getattr(self, name)) is not None:
                require_positive(name, value, whole=name in counts)
        if self.prices is not None and not (
            _is_price(self.prices)
            or (isinstance(self.prices, Mapping) and all(map(_is_price, self.prices.values())))
        ):
            raise ValueError(
                "prices must be dollars per million tokens, such as "
                f'{{"input": 0.15, "output": 0.6}}, not {self.prices!r}'
            )

    def price_of(self, model_name: str | None) -> Mapping[str, float] | None:
        """The user's own price for a model."""
        prices = self.prices or {}
        is_for_any_model = isinstance(prices.get("input"), int | float)
        return prices if is_for_any_model else prices.get(model_name or "")


def require_positive(name: str, value: object, *, whole: bool) -> None:
    number = isinstance(value, int) or (isinstance(value, float) and not whole)
    if isinstance(value, bool) or not number or not 0 < value < math.inf:  # type: ignore[operator]
        kind = "a whole number" if whole else "a number"
        raise ValueError(f"{name} must be {kind} above 0, not {value!r}")


def _is_price(entry: object) -> bool:
    return (
        isinstance(entry, Mapping)
        and entry.keys() == {"input", "output"}
        and all(isinstance(rate, int | float) and rate >= 0 for rate in entry.values())
    )


class ModelCall(TypedDict):
    """What one model call took."""

    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float | None


class OutOfBudget(BaseException):
    """Not an `Exception`, or a retrying middleware would catch it."""

    def __init__(self, reason: StopReason) -> None:
        super().__init__(reason)
        self.reason = reason


class Meter:
    """What a turn has spent of its budget, as one node sees it.

    Attributes:
        usage, thread_usage: Those of the whole turn and thread.
        is_metered: The size of a prompt matters to some budget.
    """

    def __init__(
        self,
        budget: Budget,
        state: State,
        *,
        seconds: float,
        price: Price,
        model_window: Callable[[int | None], int | None],
        parent: "Allowance | None",
    ) -> None:
        self.budget = budget
        self.usage, self.thread_usage = state["usage"], state["thread_usage"]
        self.longest_reply = state["turn"]["longest_reply"]
        is_own = budget.max_total_tokens is not None or budget.max_cost is not None
        self.is_metered: bool = is_own or (parent is not None and parent.meter.is_metered)
        self._model_window = model_window
        self._began = time.monotonic() - seconds
        self._price = price
        self._parent = parent
        self._lock = threading.Lock()

    def pay(self, call: ModelCall, *, is_new: bool = True) -> None:
        """`is_new` is false for a call from before a pause, which outer agents have counted."""
        cost = call["cost"]
        if cost is None and self.budget.max_cost is not None:  # or the limit would lapse
            cost = self._price(call["input_tokens"], call["output_tokens"])
        self.add(Usage(model_calls=1, tool_calls=0, **{**call, "cost": cost}))  # type: ignore[typeddict-item]
        if self._parent and is_new:
            self._parent.pay(call)

    def add(self, more: Usage) -> None:
        with self._lock:
            self.usage = add_usage(self.usage, more)
            self.thread_usage = add_usage(self.thread_usage, more)

    @property
    def window(self) -> int | None:
        """A server's may become known in the middle of a step."""
        return self._model_window(self.budget.context_window)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def seconds_left(self, *, keeping_room: bool = False) -> float | None:
        """`keeping_room` leaves time for a closing answer."""
        least, share = math.inf, _CLOSING_SHARE if keeping_room else 0
        spans = [(self.budget.timeout, self._began)]
        if self._parent:
            spans.append((self._parent.seconds, self._parent.began))
            # A hook or a middleware has no time limit of its own, but its agent has.
            outer = self._parent.meter.seconds_left(keeping_room=keeping_room)
            least = math.inf if outer is None else outer
        for whole, began in spans:
            if whole is not None:
                room = min(whole * share, _LONGEST_CLOSING_SECONDS)
                least = min(least, began + whole - time.monotonic() - room)
        return None if least == math.inf else least

    def shortfall(self, prompt_tokens: int, calls: int = 1) -> StopReason | None:
        """The budget, if any, that cannot pay for `calls` more calls with such a prompt."""
        if self.is_metered:
            reply_tokens = max(self.longest_reply, _SHORTEST_REPLY_TOKENS)
            tokens, dollars = self._left()
            if calls * (prompt_tokens + reply_tokens) > tokens:
                return "token_budget"
            if dollars < math.inf and (
                calls * (self._price(prompt_tokens, reply_tokens) or 0) > dollars or dollars <= 0
            ):
                return "cost_budget"
        # A call is worth starting until the deadline; one that needs another after it is not.
        seconds = self.seconds_left(keeping_room=calls > 1)
        return "timeout" if seconds is not None and seconds <= 0 else None

    def require(self, prompt_tokens: int, calls: int = 1) -> None:
        if reason := self.shortfall(prompt_tokens, calls):
            raise OutOfBudget(reason)

    def reply_limit(self, prompt_tokens: int, price: Price, calls: int = 1) -> int | None:
        """The most tokens that each of `calls` replies may have."""
        tokens, dollars = self._left()
        limit = tokens / calls - prompt_tokens
        if dollars < math.inf and (per_token := (price(0, 1000) or 0) / 1000):
            limit = min(limit, (dollars / calls - (price(prompt_tokens, 0) or 0)) / per_token)
        return None if limit == math.inf else max(1, int(limit))

    def _left(self) -> tuple[float, float]:
        """Tokens and dollars, under this budget and those of outer agents."""
        tokens, dollars = self._parent.meter._left() if self._parent else (math.inf, math.inf)
        budget, usage = self.budget, self.usage
        if budget.max_total_tokens is not None:
            spent = usage["input_tokens"] + usage["output_tokens"]
            tokens = min(tokens, budget.max_total_tokens - spent)
        if budget.max_cost is not None:
            dollars = min(dollars, budget.max_cost - (usage["cost"] or 0))
        return tokens, dollars

    def share_that_fits(self, prompt_tokens: int) -> float | None:
        """How much of a prompt to keep, if it is close to filling the window."""
        if (window := self.window) and prompt_tokens > window * _NEARLY_FULL:
            return window * ROOMY / prompt_tokens
        return None

    def cannot_fit(self, prompt_tokens: int) -> bool:
        return self.window is not None and prompt_tokens > self.window * _CLEARLY_TOO_LONG


class Allowance:
    """What a tool or a hook may spend of its agent's budget on models and agents of its own.

    Attributes:
        check: Raises once nobody waits for the work.
        calls: Those made so far.
    """

    def __init__(self, meter: Meter, seconds: float | None, check: Callable[[], None]) -> None:
        self.meter = meter
        self.seconds = seconds
        self.check = check
        self.calls: list[ModelCall] = []
        self.began = time.monotonic()

    def pay(self, call: ModelCall) -> None:
        self.calls.append(call)
        self.meter.pay(call)
