"""The limits of a turn, and every check against them."""

import math
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from reactgraph.graphs.state import StopReason, Usage, add_usage, no_usage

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
        context_window: Tokens; by default from the model's profile.
        prices: Dollars per million tokens, `{"input": 0.15, "output": 0.6}`, or such entries by
            model name. By default from genai-prices.
    """

    max_iterations: int = 10
    max_total_tokens: int | None = None
    max_cost: float | None = None
    timeout: float | None = None
    tool_timeout: float | None = 60
    max_observation_chars: int = 8000
    context_window: int | None = None
    prices: Mapping[str, Any] | None = None
    model_timeout: float | None = 600

    def __post_init__(self) -> None:
        for name in ("max_iterations", "max_observation_chars"):
            require_positive(name, getattr(self, name), whole=True)
        counts = ("max_total_tokens", "context_window")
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
        usage: That of the whole turn.
        added: The part that this node spent.
    """

    def __init__(
        self,
        budget: Budget,
        usage: Usage,
        *,
        seconds: float,
        longest_reply: int,
        price: Price,
        model_window: int | None,
        parent: "Allowance | None",
    ) -> None:
        self.budget = budget
        self.usage = usage
        self.added = no_usage()
        self.longest_reply = longest_reply
        self.window = budget.context_window or model_window
        self._began = time.monotonic() - seconds
        self._price = price
        self._parent = parent
        self._lock = threading.Lock()

    def pay(self, call: ModelCall, *, is_new: bool = True) -> None:
        """`is_new` is false for a call from before a pause, which outer agents have counted."""
        cost = call["cost"]
        if cost is None and self.budget.max_cost is not None:  # or the limit would lapse
            cost = self._price(call["input_tokens"], call["output_tokens"])
        self._add(Usage(model_calls=1, tool_calls=0, **{**call, "cost": cost}))  # type: ignore[typeddict-item]
        if self._parent and is_new:
            self._parent.pay(call)

    def count_tool_calls(self, count: int) -> None:
        self._add({**no_usage(), "tool_calls": count})

    def _add(self, more: Usage) -> None:
        with self._lock:
            self.usage, self.added = add_usage(self.usage, more), add_usage(self.added, more)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def is_metered(self) -> bool:
        """Whether the size of a prompt matters to any budget."""
        is_own = self.budget.max_total_tokens is not None or self.budget.max_cost is not None
        return is_own or (self._parent is not None and self._parent.meter.is_metered)

    def seconds_left(self, *, keeping_room: bool = False) -> float | None:
        """`keeping_room` leaves time for a closing answer."""
        limits = []
        if self.budget.timeout is not None:
            limits.append((self.budget.timeout, self.budget.timeout - self.seconds))
        if self._parent and self._parent.seconds is not None:
            limits.append((self._parent.seconds, self._parent.seconds_left() or 0))
        share = _CLOSING_SHARE if keeping_room else 0
        lefts = (left - min(whole * share, _LONGEST_CLOSING_SECONDS) for whole, left in limits)
        return min(lefts, default=None)

    def tool_seconds(self) -> float | None:
        limits = (self.budget.tool_timeout, self.seconds_left(keeping_room=True))
        return min((limit for limit in limits if limit is not None), default=None)

    def is_last_iteration(self, iteration: int) -> bool:
        return iteration >= self.budget.max_iterations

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
        if self.window and prompt_tokens > self.window * _NEARLY_FULL:
            return self.window * ROOMY / prompt_tokens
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
        self._began = time.monotonic()

    def seconds_left(self) -> float | None:
        return None if self.seconds is None else self.seconds - (time.monotonic() - self._began)

    def pay(self, call: ModelCall) -> None:
        self.calls.append(call)
        self.meter.pay(call)
