"""What each kind of server says of a model, and where it says it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

# Takes a path from the server's root and, for a POST, a body. Gives {} for a refusal.
Fetch = Callable[[str, dict[str, Any] | None], dict[str, Any]]

OLLAMA, LLAMA_CPP, VLLM, LM_STUDIO = "Ollama", "llama.cpp", "vLLM", "LM Studio"
_SMALL_PARAMETERS = 4e9
_UNITS = {"M": 1e6, "B": 1e9, "T": 1e12}


@dataclass(frozen=True)
class Facts:
    """None stands for what the server does not say.

    Attributes:
        kind: Which server it is, if it is one that we know.
        models: The names that it lists.
        window: The tokens that it holds now.
        longest_window: Those that it can be asked to hold.
        may_change: The model is not there or not loaded, so ask again later.
    """

    kind: str | None = None
    models: tuple[str, ...] = ()
    parameters: float | None = None
    takes_tools: bool | None = None
    thinks: bool | None = None
    window: int | None = None
    longest_window: int | None = None
    may_change: bool = False

    @property
    def is_small(self) -> bool:
        return bool(self.parameters and self.parameters < _SMALL_PARAMETERS)

    def __str__(self) -> str:
        said = []
        if count := self.parameters:
            size = f"{count / 1e9:.1f}B" if count >= 1e9 else f"{count / 1e6:.0f}M"
            said.append(f"has {size} parameters")
        if self.takes_tools is not None:
            said.append("takes tools" if self.takes_tools else "takes no tools")
        if not said:
            return f"{self.kind or 'the server'} does not give the model's size"
        return f"{self.kind} says that the model {' and '.join(said)}"


def from_ollama(fetch: Fetch, model: str) -> Facts:
    # A GET comes first, so that nothing is ever posted to another kind of server.
    if "models" not in (running := fetch("api/ps", None)):
        return Facts()
    if not (shown := fetch("api/show", {"model": model})):
        names = tuple(each["name"] for each in fetch("api/tags", None).get("models") or ())
        return Facts(OLLAMA, names, may_change=True)
    info, can = shown.get("model_info") or {}, shown.get("capabilities")
    longest = info.get(f"{info.get('general.architecture')}.context_length")
    own = re.search(r"^num_ctx\s+(\d+)", shown.get("parameters") or "", re.MULTILINE)
    window = int(own[1]) if own else ollama_window(running, model)
    return Facts(
        OLLAMA,
        parameters=info.get("general.parameter_count"),
        takes_tools="tools" in can if can else None,
        thinks="thinking" in can if can else None,
        window=longest if shown.get("remote_host") else window and min(window, longest or window),
        longest_window=longest,
    )


def ollama_window(running: dict[str, Any], model: str) -> int | None:
    """From `api/ps`, which lists a model only while it is loaded."""
    names = (model.lower(), f"{model.lower()}:latest")
    found = (each for each in running.get("models") or () if each["name"].lower() in names)
    return next((each.get("context_length") for each in found), None)


def from_base_url(fetch: Fetch, api: str, model: str) -> Facts:
    """`api` is the path of the OpenAI-compatible routes, such as "v1/"."""
    if "data" not in (listing := fetch(f"{api}models", None)):
        return Facts()
    entries = {each["id"]: each for each in listing["data"] or ()}
    # With one model loaded, llama.cpp answers to any name.
    entry = entries.get(model) or (next(iter(entries.values())) if len(entries) == 1 else {})
    if entry.get("owned_by") == "llamacpp":
        facts = _from_llama_cpp(entry.get("meta") or {}, fetch("props", None))
    elif entry.get("max_model_len"):
        facts = Facts(VLLM, window=entry["max_model_len"])
    elif not api:
        facts = Facts()
    elif not (facts := from_ollama(fetch, model)).kind:
        facts = _from_lm_studio(fetch("api/v1/models", None), model)
    return replace(facts, models=tuple(entries))


def _from_llama_cpp(meta: dict[str, Any], props: dict[str, Any]) -> Facts:
    return Facts(
        LLAMA_CPP,
        parameters=meta.get("n_params"),
        takes_tools=props.get("chat_template_caps", {}).get("supports_tools"),
        window=props.get("default_generation_settings", {}).get("n_ctx") or meta.get("n_ctx"),
    )


def _from_lm_studio(listing: dict[str, Any], model: str) -> Facts:
    for entry in listing.get("models") or ():
        instances = {each["id"]: each["config"] for each in entry.get("loaded_instances", ())}
        if model == entry.get("key") or model in instances:
            config: Any = instances.get(model) or next(iter(instances.values()), {})
            # Of a mixture of experts it may say "8x7B", which is no total.
            size = re.match(r"(\d+(?:\.\d+)?)([MBT])", entry.get("params_string") or "")
            return Facts(
                LM_STUDIO,
                parameters=float(size[1]) * _UNITS[size[2]] if size else None,
                takes_tools=entry.get("capabilities", {}).get("trained_for_tool_use"),
                window=config.get("context_length"),
                may_change=not instances,
            )
    return Facts()
