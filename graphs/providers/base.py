"""What holds for a chat model unless its provider says otherwise."""

import sys
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from langchain_core.messages import AIMessage, BaseMessage

from reactgraph.graphs.providers import connection
from reactgraph.prompts import Prompts

Arguments = dict[str, Any]
Ending = Literal[
    "finished",
    "cut_off",
    "refused",
    "filtered",  # and what came before is not to be shown
    "paused",  # sent back as it is, the reply goes on
    "malformed",  # the provider could not read the model's call
    "failed",
]
Endings = Mapping[str, Ending]
Wording = Mapping[str, str]

# Where a client that we made or adopted keeps the user's `max_retries`, or None.
OWN_RETRIES = "_reactgraph_retries"
_RETRIES = 3


def loaded(*paths: str) -> tuple[type, ...]:
    """The classes at `module.Class`. One whose module is not imported has no instances."""
    places = (path.rpartition(".") for path in paths)
    found = (getattr(sys.modules.get(module), name, None) for module, _, name in places)
    return tuple(filter(None, found))


class Provider:
    """A provider's rules, applied to one client.

    Attributes:
        name: As in `provider:name`, and in a reply's `model_provider`.
        aliases: Its names in callbacks.
        client_class: LangChain's class, as `module.Class`.
        llm_type: Its name in a recording, by which a replay gets the same `messages`.
        keys: The variables of which one must hold a key.
        price_list: Its id in genai-prices.
        endings: Its words, in lower case, for a reply that is no finished answer.
        other_ending: What any other word means.
        wording: Patterns for its errors, by fault.
        connection_errors: The classes that a failed connection raises, as `module.Class`.
        limit_names: The settings that limit a reply. We send the first.
        always_names_ending: Even a reply that came in one piece is broken without one.
        needs_thinking_back: Also after the prompt before it has changed.
    """

    name: ClassVar[str] = ""
    aliases: ClassVar[tuple[str, ...]] = ()
    client_class: ClassVar[str] = ""
    llm_type: ClassVar[str] = ""
    keys: ClassVar[tuple[str, ...]] = ()
    default_model: ClassVar[str | None] = None
    price_list: ClassVar[str | None] = None
    endings: ClassVar[Endings] = {}
    other_ending: ClassVar[Ending] = "finished"
    wording: ClassVar[Wording] = {}
    connection_errors: ClassVar[tuple[str, ...]] = ()
    limit_names: ClassVar[tuple[str, ...]] = ("max_tokens",)
    always_names_ending: ClassVar[bool] = False
    needs_thinking_back: ClassVar[bool] = False

    def __init__(self, client: Any) -> None:
        self.client = client
        profile = getattr(client, "profile", None)  # no copy: a server's grows as we learn more
        self.profile: Mapping[str, Any] = {} if profile is None else profile

    @classmethod
    def thinking_settings(cls, model: str, budget: int | None) -> Arguments | None:
        """The client's settings that turn thinking on, if we know them."""
        return None

    @classmethod
    def is_free(cls, model: str) -> bool:
        return False

    @classmethod
    def reply_in(cls, error: Exception) -> AIMessage | None:
        """The reply, where the client raises for one that is the model's own doing."""
        return None

    def adopted(self) -> Any:
        """A copy of the client that does not retry, and that drops nothing."""
        return self.client

    def http_clients(self) -> list[Any]:
        """The httpx clients that it sends with."""
        return []

    def watch_connections(self) -> None:
        for each in self.http_clients():
            connection.watch(each)

    def status_of(self, error: BaseException) -> int | None:
        for holder in (error, getattr(error, "response", None)):
            if isinstance(status := getattr(holder, "status_code", None), int) and status > 0:
                return status
        return None

    def wait_in(self, error: BaseException) -> float | None:
        """The seconds that an error asks for, other than in its headers."""
        return None

    @property
    def address(self) -> str | None:
        """Set if the client may be aimed at another host, with other prices."""
        return None

    @property
    def own_retries(self) -> int | None:
        """The `max_retries` that the user gave the client."""
        is_given = "max_retries" in getattr(self.client, "model_fields_set", ())
        given: int | None = self.client.max_retries if is_given else None
        return given or getattr(self.client, "__dict__", {}).get(OWN_RETRIES, given)

    @property
    def retries(self) -> int:
        """A client that we cannot stop from retrying stays the only layer that does."""
        if not self.name and getattr(self.client, "max_retries", None):
            return 0
        return _RETRIES if (own := self.own_retries) is None else own

    @property
    def window(self) -> int | None:
        return self.profile.get("max_input_tokens")

    def window_for(self, asked: int | None) -> int | None:
        """A budget overrides the profile, but not past what a server says that it holds."""
        limits = (asked or self.window, self.profile.get("context_limit"))
        return min(filter(None, limits), default=None)

    @property
    def sees_images(self) -> bool:
        return self.profile.get("image_inputs") is not False

    @property
    def takes_images_in_results(self) -> bool:
        return bool(self.name) or self.profile.get("image_tool_message") is not False

    def known_profile(self) -> Mapping[str, Any]:
        """The client's profile with what we know better, so that a recording holds all of it."""
        if not self.name:
            return self.profile
        return {
            **self.profile,
            **({"max_input_tokens": self.window} if self.window else {}),
            "image_inputs": self.sees_images,
            "image_tool_message": self.takes_images_in_results,
        }

    def setting(self, name: str, given: Mapping[str, Any]) -> Any:
        """What a call with the arguments `given` would use."""
        own = getattr(self.client, "model_kwargs", None) or {}
        return given.get(name) or own.get(name) or getattr(self.client, name, None)

    def reply_limit(self, given: Mapping[str, Any]) -> int | None:
        limits = (self.setting(name, given) for name in self.limit_names)
        own = (limit for limit in limits if isinstance(limit, int) and limit > 0)
        return min(own, default=self.profile.get("max_output_tokens"))

    def limiting(self, tokens: int, given: Mapping[str, Any]) -> Arguments:
        """Arguments that hold a reply, thinking included, to `tokens`."""
        name = self.limit_names[0]
        return {name: tokens} if self.name or hasattr(self.client, name) else {}

    def caching(self) -> Arguments:
        """Arguments that ask for the prompt to be cached, where that must be asked for."""
        return {}

    def marked(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        """The prompt with the cache marks that go with `caching`."""
        return messages

    def enforcing_schema(self) -> Arguments:
        """What `bind_tools` needs beside a `response_format`."""
        return {}

    def arguments(self, arguments: Arguments, bound: Mapping[str, Any]) -> Arguments:
        """A call's arguments as this client takes them."""
        return arguments

    def messages(self, messages: list[BaseMessage], prompts: Prompts) -> list[BaseMessage]:
        """The prompt as this provider takes it."""
        return messages


def with_one_system_message(messages: list[BaseMessage]) -> list[BaseMessage]:
    """Join later system messages to the first."""
    systems = [each for each in messages if each.type == "system"]
    if len(systems) < 2:
        return messages
    content: Any = [block for each in systems for block in blocks_of(each)]
    if all(isinstance(each.content, str) for each in systems):
        content = "\n\n".join(each.text for each in systems)
    rest = (each for each in messages if each.type != "system")
    return [systems[0].model_copy(update={"content": content}), *rest]


def blocks_of(message: BaseMessage) -> list[dict[str, Any]]:
    blocks = [message.content] if isinstance(message.content, str) else message.content
    return [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks if b]
