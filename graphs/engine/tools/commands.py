"""Pass on the `Command`s that tools returned: state updates, and handoffs to a parent graph."""

from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage
from langgraph.types import Command

from reactgraph.graphs.runtime import Runtime


def commands_of(
    runtime: Runtime,
    reply: AIMessage,
    messages: Sequence[BaseMessage],
    given: Sequence[dict[str, Any]],
) -> list[Command[Any]]:
    """`messages` are the results of the whole step, and `given` the fields of their commands."""
    if any(each["graph"] == Command.PARENT for each in given):
        return [_handoff(given, reply, messages)]
    commands: list[Command[Any]] = []
    for each in given:
        update = each["update"]
        if isinstance(update, dict):
            if unknown := sorted(update.keys() - runtime.parts.schemas.keys):
                text = f"A tool set {', '.join(unknown)}, which state_schema does not declare."
                runtime.record("notice", text=text)
            listed = update.get("messages", ())
            # A tool that rewrites the log says where the results stand in it.
            stand_ins = messages if any(isinstance(m, RemoveMessage) for m in listed) else ()
            update = {**update, "messages": _filled(listed, stand_ins)}
        commands.append(Command(update=update, goto=each["goto"] or ()))
    return commands


def _filled(listed: Iterable[BaseMessage | None], results: Sequence[Any]) -> list[BaseMessage]:
    return [each for message in listed for each in (results if message is None else [message])]


def _handoff(
    given: Sequence[dict[str, Any]], reply: AIMessage, results: Sequence[BaseMessage]
) -> Command[Any]:
    """One command for the parent. It must learn every result, or a call could be made again."""
    handoffs = [each for each in given if each["graph"] == Command.PARENT]
    update: dict[str, Any] = {}
    log: dict[object, BaseMessage | None] = {}
    for each in given:
        fields = dict(each["update"] or {})
        log |= {m and (m.id or id(m)): m for m in fields.pop("messages", ())}
        update |= fields
    listed = list(log.values())
    if len(results) > 1 and reply.id not in log:
        listed.insert(listed.index(None) if None in listed else 0, reply)
    if None not in listed and reply in listed and len(results) > 1:
        listed.insert(listed.index(reply) + 1, None)
    if listed:
        update["messages"] = _filled(listed, results)
    gotos = [each["goto"] for each in handoffs]
    targets = [t for goto in gotos for t in (goto if isinstance(goto, list | tuple) else [goto])]
    return Command(
        graph=Command.PARENT, update=update, goto=gotos[0] if len(gotos) == 1 else targets
    )
