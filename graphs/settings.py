"""What a user chooses for an agent. It is data: `parts.py` builds from it what the nodes use."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.runtime import Runtime

from reactgraph.graphs.budget import Budget
from reactgraph.graphs.reflexion import Reflexion
from reactgraph.graphs.strategies import Strategy
from reactgraph.prompts import Prompts

ProtocolName = Literal["auto", "native", "text", "json", "small"]
BudgetLike = Budget | Callable[[Runtime[Any]], Budget]
ToolLike = BaseTool | Callable[..., Any]
# True, False, or a function of a call's arguments, and of the turn's messages if it takes two.
ApprovalRule = bool | Callable[..., object]
Approvals = Iterable[str] | Mapping[str, ApprovalRule]


@dataclass(frozen=True, eq=False)
class Settings:
    """The model, the tools and the rules of an agent. The fields are as in `create_agent`."""

    model: BaseChatModel | str
    tools: Iterable[ToolLike | dict[str, Any]] | None = ()
    _: KW_ONLY
    system_prompt: str | SystemMessage | None = None
    protocol: ProtocolName = "auto"
    strategy: str | Strategy = "react"
    budget: BudgetLike = Budget()  # noqa: RUF009 - frozen
    reflexion: Reflexion | None = None
    approve: Approvals = ()
    middleware: Iterable[AgentMiddleware[Any, Any, Any]] = ()
    response_format: Any = None
    prompts: Prompts = Prompts()  # noqa: RUF009 - frozen
    state_schema: type[Any] | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        require_model(self.model)
        require("system_prompt", self.system_prompt, str | SystemMessage | None, "a string")
        require("budget", self.budget, Budget | Callable, "a Budget, or a function that gives one")
        require("prompts", self.prompts, Prompts, "a Prompts")
        require("reflexion", self.reflexion, Reflexion | None, "Reflexion(evaluator)")
        require("state_schema", self.state_schema, type | None, "a TypedDict")
        if isinstance(self.tools, BaseTool | str | dict) or callable(self.tools):
            raise TypeError("tools must be a list, even of one tool.")
        if isinstance(self.middleware, AgentMiddleware):
            raise TypeError("middleware must be a list, even of one middleware.")
        names = [self.approve] if isinstance(self.approve, str) else self.approve
        rules = dict(names) if isinstance(names, Mapping) else dict.fromkeys(names, True)
        # Copies, since a generator is read once and a list can change.
        vars(self).update(
            tools=tuple(self.tools or ()), middleware=tuple(self.middleware), approve=rules
        )


def require(name: str, value: object, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {wanted}, not {value!r}.")


def require_model(model: object) -> None:
    require("model", model, Runnable | str, 'a LangChain chat model, "provider:name" or "local"')
