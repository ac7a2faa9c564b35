"""What the web tools share: settings, forgiving arguments and one time limit for a whole call."""

import os
from abc import abstractmethod
from contextlib import closing
from datetime import date, timedelta
from typing import Annotated, Any

from langchain_core.tools import ToolException
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from reactgraph.extras import MissingExtraError
from reactgraph.tools.base import ReadOnlyTool
from reactgraph.tools.web.http import Session, parse_url
from reactgraph.workers import in_thread

# Below the graph's default limit on an observation, so that nothing is cut a second time.
MAX_OUTPUT_CHARS = 7900
_MAX_ARGUMENT_CHARS = 2000
_DAY_OFFSETS = {"yesterday": -1, "today": 0, "now": 0, "tomorrow": 1}


def from_env(name: str, default: Any, **constraints: Any) -> Any:
    """A setting whose default is the environment variable REACTGRAPH_`name`, if that is set."""
    return Field(
        default_factory=lambda: os.getenv(f"REACTGRAPH_{name}", "").strip() or default,
        validate_default=True,
        **constraints,
    )


def _check_url(url: str) -> str:
    try:
        parse_url(url.replace("{language}", "en"))
    except ToolException as error:
        raise ValueError(str(error)) from error
    return url.rstrip("/")


ServiceUrl = Annotated[str, AfterValidator(_check_url)]


class Arguments(BaseModel):
    # An invented argument is refused: ignoring it would answer another question.
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, given: Any) -> Any:
        """Small models fill the arguments that they do not need with null or an empty string."""
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value is not None and value != ""}


class WebTool(ReadOnlyTool):
    """A read-only tool whose whole call, from DNS to parsing, ends within `timeout` seconds."""

    timeout: float = Field(default=20, gt=0, le=86_400)
    user_agent: str = from_env("USER_AGENT", "reactgraph/0.2", pattern=r"^[!-~]([ -~]*[!-~])?$")

    @abstractmethod
    def _answer(self, session: Session, *args: Any, **kwargs: Any) -> str:
        """Do the tool's work."""

    def _run(self, *args: Any, **kwargs: Any) -> str:
        for value in (*args, *kwargs.values()):
            if isinstance(value, str) and len(value) > _MAX_ARGUMENT_CHARS:
                raise ToolException(f"Keep each argument under {_MAX_ARGUMENT_CHARS} characters.")
        session = Session(self.user_agent, self.timeout)

        def work() -> str:
            with closing(session):
                return self._answer(session, *args, **kwargs)

        # Socket timeouts cover neither DNS nor a reply that drips in, so the caller keeps the time.
        try:
            return shorten(in_thread(work).result(self.timeout), MAX_OUTPUT_CHARS)
        except TimeoutError as error:
            session.close()
            raise ToolException(
                f"{self.name} got no complete reply in {self.timeout:g} s. Use another source."
            ) from error
        except MissingExtraError as error:
            raise ToolException(str(error)) from error


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def one_line(text: str, limit: int) -> str:
    return shorten(" ".join(text.split()), limit)


def parse_day(text: str, today: date) -> date:
    """Read an ISO date or a word such as "tomorrow". 01/02/2026 is ambiguous, so it is refused."""
    if text.lower() in _DAY_OFFSETS:
        return today + timedelta(_DAY_OFFSETS[text.lower()])
    try:
        return date.fromisoformat(text.partition("T")[0].replace("/", "-"))
    except ValueError as error:
        raise ToolException(
            f"{text[:40]!r} is not a date. Write it as YYYY-MM-DD; today is {today}."
        ) from error
