"""The tools that an agent was given, checked once."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool

from reactgraph.graphs.protocols.step import ToolSpec
from reactgraph.graphs.settings import ApprovalRule, ToolLike
from reactgraph.graphs.state import View
from reactgraph.graphs.toolbox.functions import as_tool
from reactgraph.graphs.toolbox.invoker import Invoker
from reactgraph.graphs.toolbox.pager import make_pager
from reactgraph.prompts import Prompts

__all__ = ["Entry", "ToolLike", "Toolbox"]


@dataclass(frozen=True)
class Entry:
    """
    Attributes:
        tool: As it was given. `spec.tool` is as it is offered.
        rules: A call waits for a person if any of them says so.
    """

    tool: BaseTool
    spec: ToolSpec
    invoker: Invoker
    rules: Sequence[ApprovalRule]
    simulated: bool

    def with_defaults(self, args: Mapping[str, Any]) -> dict[str, Any]:
        fields = self.spec.parameters.get("properties", {}).items()
        known = {k: v["default"] for k, v in fields if isinstance(v, dict) and "default" in v}
        return known | dict(args)

    def needs_approval(self, args: Mapping[str, Any], messages: Sequence[BaseMessage]) -> bool:
        for rule in self.rules:
            if not callable(rule):
                return True
            given = (self.with_defaults(args), messages)
            try:
                if rule(*given[: _arity(rule)]):
                    return True
            except Exception:  # a rule that cannot tell leaves it to a person
                return True
        return False


class Toolbox:
    """
    Attributes:
        offered: The tools as given, a provider's own included.
        stand_ins: Each runs in place of the tool of its name, whoever brings that, as in a replay.
        pager, run_again: Our own tools, which the model gets once it has a use for them.
    """

    def __init__(
        self,
        tools: Iterable[ToolLike | dict[str, Any]],
        approve: Mapping[str, ApprovalRule] | None = None,
        guarded_elsewhere: Iterable[str] = (),
        prompts: Prompts = Prompts(),  # noqa: B008 - frozen
    ) -> None:
        self._rules, self._guarded_elsewhere = approve or {}, set(guarded_elsewhere)
        self.offered: list[BaseTool | dict[str, Any]] = []
        self.tools: dict[str, Entry] = {}
        self.stand_ins: dict[str, Invoker] = {}
        for tool in tools:
            if isinstance(tool, dict):
                self.offered.append(tool)
            elif ((tool := as_tool(tool)).metadata or {}).get("stands_in"):
                self.stand_ins[tool.name] = Invoker(tool)
            else:
                self.offered.append(self._add(tool))
        if unknown := self._rules.keys() - self.tools.keys():
            raise ValueError(
                f"approve names {', '.join(sorted(map(repr, unknown)))}, but the tools are: "
                f"{', '.join(self.tools) or 'none'}."
            )
        pager, again = (name + "_" * (name in self.tools) for name in ("read_more", "run_again"))
        self.pager = self._add(make_pager(pager, prompts))
        self.run_again = self._add(_make_run_again(again, prompts))

    def _add(self, tool: BaseTool) -> BaseTool:
        if tool.name in self.tools:
            raise ValueError(f"Two tools are named {tool.name!r}.")
        self.tools[tool.name] = self.entry(tool)
        return tool

    def due(self, view: View) -> list[BaseTool]:
        return [*[self.pager] * ("paging" in view), *[self.run_again] * ("repeating" in view)]

    def describe(self, tool: BaseTool) -> ToolSpec:
        return self.entry(tool).spec

    def entry(self, tool: BaseTool) -> Entry:
        """Also for a tool that middleware supplies or changes."""
        known = self.tools.get(tool.name)
        if known and (known.tool is tool or known.spec.tool is tool):
            return known
        metadata = tool.metadata or {}
        given = (self._rules.get(tool.name), metadata.get("needs_approval"))
        rules = [_checked(tool.name, rule) for rule in given if rule]
        is_guarded = True in rules or tool.name in self._guarded_elsewhere
        idempotent = bool(metadata.get("idempotent") or metadata.get("simulated"))
        invoker = Invoker(tool)
        function = convert_to_openai_tool(invoker.offered)["function"]
        spec = ToolSpec(
            tool.name,
            tool.description,
            {"type": "object", "properties": {}, **function.get("parameters", {})},
            side_effect=bool(
                metadata.get("side_effect") or is_guarded or (rules and not idempotent)
            ),
            idempotent=idempotent,
            repeats_calls=bool(metadata.get("repeats_calls")),
            tool=invoker.offered,
        )
        return Entry(tool, spec, invoker, rules, simulated=bool(metadata.get("simulated")))


def _make_run_again(name: str, prompts: Prompts) -> BaseTool:
    """A call of it is read as the calls that it stands for, so it runs only if there are none."""

    def run_again() -> str:
        raise ToolException(prompts.fill("nothing_to_repeat"))

    metadata = {"idempotent": True, "repeats_calls": True}
    return StructuredTool.from_function(
        run_again, None, name, prompts.fill("run_again"), metadata=metadata
    )


def _checked(name: str, rule: object) -> ApprovalRule:
    if inspect.iscoroutinefunction(rule) or not (callable(rule) or rule == 1):
        raise TypeError(
            f"The approval rule of {name!r} must be True, False or a plain function of the "
            f"arguments, not {rule!r}."
        )
    return rule if callable(rule) else True


def _arity(rule: Callable[..., object]) -> int:
    parameters = inspect.signature(rule).parameters.values()
    needed = [each for each in parameters if each.default is each.empty]
    return 2 if sum(each.kind <= each.POSITIONAL_OR_KEYWORD for each in needed) == 2 else 1
