"""Ollama, through its own API."""

from collections.abc import Mapping
from typing import Any, ClassVar

from reactgraph.graphs.providers import internals
from reactgraph.graphs.providers.base import Arguments, Provider, Wording

_OPTIONS = ("temperature", "seed", "num_predict")


class Ollama(Provider):
    name = "ollama"
    client_class = "langchain_ollama.ChatOllama"
    price_list = "ollama"
    wording: ClassVar[Wording] = {"overflow": "exceeds the context length"}
    limit_names = ("num_predict",)
    always_names_ending = True

    @classmethod
    def thinking_settings(cls, model: str, budget: int | None) -> Arguments | None:
        return {"reasoning": True}

    @classmethod
    def is_free(cls, model: str) -> bool:
        return not model.endswith("cloud")

    def adopted(self) -> Any:
        return self.client.model_copy()

    def http_clients(self) -> list[Any]:
        return list(map(internals.http_client_of, internals.sdks_of(self.client)))

    @property
    def takes_images_in_results(self) -> bool:
        return False

    def setting(self, name: str, given: Mapping[str, Any]) -> Any:
        return super().setting(name, given.get("options") or {})

    def arguments(self, arguments: Arguments, bound: Mapping[str, Any]) -> Arguments:
        """Sampling and limits go in `options`, which replace all of the model's own."""
        rest = dict(arguments)
        if changes := {name: rest.pop(name) for name in _OPTIONS if name in rest}:
            own = (
                rest.get("options") or bound.get("options") or internals.ollama_options(self.client)
            )
            rest["options"] = {**own, **changes}
        return rest
