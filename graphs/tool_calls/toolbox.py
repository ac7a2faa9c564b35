"""The tools that an agent was given, checked once."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from reactgraph.graphs.protocols.step import ToolSpec
from reactgraph.graphs.tool_calls.functions import as_tool
from reactgraph.graphs.tool_calls.invoker import Invoker

ToolLike = BaseTool | Callable[..., Any]
# True, False, or a function of a call's arguments, and of the turn's messages if it takes two.
ApprovalRule = bool | Callable[..., object]
Approvals = Iterable[str] | Mapping[str, ApprovalRule]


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
    """

    def __init__(
        self,
        tools: Iterable[ToolLike | dict[str, Any]],
        approve: Approvals = (),
        guarded_elsewhere: Iterable[str] = (),
        from_middleware: Iterable[ToolLike] = (),
    ) -> None:
        if isinstance(tools, BaseTool | str | dict) or callable(tools):
            raise TypeError("tools must be a list, even of one tool.")
        names = [approve] if isinstance(approve, str) else approve
        self._rules = dict(names) if isinstance(names, Mapping) else dict.fromkeys(names, True)
        self._guarded_elsewhere = set(guarded_elsewhere)
        given = [*from_middleware, *tools]
        self.offered = [each if isinstance(each, dict) else as_tool(each) for each in given]
        self.tools: dict[str, Entry] = {}
        for tool in self.offered:
            if isinstance(tool, BaseTool):
                self.add(tool)
        if unknown := self._rules.keys() - self.tools.keys():
            raise ValueError(
                f"approve names {', '.join(sorted(map(repr, unknown)))}, but the tools are: "
                f"{', '.join(self.tools) or 'none'}."
            )

    def add(self, tool: BaseTool) -> None:
        if tool.name in self.tools:
            raise ValueError(f"Two tools are named {tool.name!r}.")
        self.tools[tool.name] = self.entry(tool)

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
            tool=invoker.offered,
        )
        return Entry(tool, spec, invoker, rules, simulated=bool(metadata.get("simulated")))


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
