"""`reactgraph serve`."""

import os
import secrets
import socket
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from reactgraph.cli.console import say
from reactgraph.cli.errors import CommandError, UsageError, as_usage_error
from reactgraph.cli.options.agent import AgentOptions, with_agent_options
from reactgraph.cli.options.groups import option, with_options
from reactgraph.cli.options.run import DEFAULT_USER, Db, OutputOptions, User
from reactgraph.extras import require

_SERVER = "Server"
_TOKEN = "REACTGRAPH_TOKEN"
_SECONDS_TO_FINISH = 3


@dataclass(frozen=True)
class ServeOptions:
    host: str = option("127.0.0.1", _SERVER, "ADDRESS", "0.0.0.0 lets other machines in.")
    port: int = option(8765, _SERVER, "N", "0 takes any free port.")
    stdio: bool = option(False, _SERVER, None, "Speak MCP on standard input and output instead.")
    person: tuple[str, ...] = option(
        (), _SERVER, "NAME=VARIABLE", "Let NAME in with the token in that variable. Repeatable."
    )
    name: str = option("reactgraph", _SERVER, "TEXT", "Of the page, the model and the MCP server.")
    description: str = option("", _SERVER, "TEXT", "What it is for, to people and other agents.")
    thoughts: str = option("shown", _SERVER, "HOW", "shown, collapsed or hidden.")


@with_agent_options
@with_options("server", ServeOptions)
def serve_command(
    options: AgentOptions, server: ServeOptions, db: Db = None, user: User = None
) -> None:
    """Serve the agent as a chat page, OpenAI's API, MCP and AG-UI.

    Every request needs a token: REACTGRAPH_TOKEN, or one that is made and printed in a link.

    \b
    Examples:
      reactgraph serve --docs handbook/
      reactgraph serve --config agent.toml --person ann=ANN_TOKEN --person bo=BO_TOKEN
      reactgraph serve --config agent.toml --stdio
    """
    thoughts = OutputOptions(thoughts=server.thoughts).thought_view
    user = (user or "").strip() or DEFAULT_USER
    tokens = {} if server.stdio else _tokens(server, user)
    made = "" if tokens or server.stdio else tokens.setdefault(user, secrets.token_urlsafe(24))
    with as_usage_error():
        require("uvicorn", "serve")
        from reactgraph.serving import create_app
        from reactgraph.serving.gate import by_token

        sign_in = by_token(tokens) if tokens else None
    from reactgraph.cli.agents import building
    from reactgraph.cli.agents.people import agents_for
    from reactgraph.cli.storage.database import open_database
    from reactgraph.models import ChatLocal

    with ExitStack() as resources:
        listener = resources.enter_context(_listen(server)) if sign_in else None
        database = resources.enter_context(open_database(db, create=True))
        options, people = building.with_chosen_model(options), [*tokens] or [user]
        model, tools = building.build_model(options), building.build_tools(options)
        agents = agents_for(people, options, model, tools, database, bool(server.person))
        say(f"Protocol: {building.protocol_choice(agents[people[0]], model, options)}")
        say(f"Tools: {', '.join(tool.name for tool in tools) or 'none'}")
        building.load_weights(model)
        settings: dict[str, Any] = {
            "name": server.name,
            "description": server.description,
            "thoughts": thoughts,
            "runs_at_once": 1 if isinstance(model, ChatLocal) else None,
        }
        if listener and sign_in:
            app = create_app(agents.__getitem__, sign_in, **settings)
            _announce(listener, made)
            _serve_http(app, listener)
        else:
            _serve_stdio(agents[user], user, settings)


def _tokens(server: ServeOptions, user: str) -> dict[str, str]:
    tokens = {user: own} if (own := os.environ.get(_TOKEN, "").strip()) else {}
    for each in server.person:
        name, _, variable = (part.strip() for part in each.partition("="))
        if not (name and variable):
            raise UsageError("--person takes NAME=VARIABLE, such as ann=ANN_TOKEN.")
        if name in tokens:
            raise UsageError(f"--person names {name} twice.")
        tokens[name] = os.environ.get(variable, "").strip()
        if not tokens[name]:  # not quoted, since it may be the token itself
            raise UsageError(f"--person: the variable that should hold {name}'s token is not set.")
    return tokens


def _listen(server: ServeOptions) -> socket.socket:
    """Before the model loads, so that a taken port is known at once."""
    if not (server.host.strip() and 0 <= server.port <= 65535):
        raise UsageError("--host takes an address, and --port a number up to 65535.")
    family = socket.AF_INET6 if ":" in server.host else socket.AF_INET
    try:
        return socket.create_server((server.host, server.port), family=family)
    except OSError as error:
        raise CommandError(f"Cannot listen on that --host and --port: {error.strerror}.") from error


def _announce(listener: socket.socket, made_token: str) -> None:
    from ipaddress import ip_address

    host, port = listener.getsockname()[:2]
    address = ip_address(host)
    host = socket.gethostname() if address.is_unspecified else f"[{host}]" if ":" in host else host
    url = f"http://{host}:{port}"
    say(f"Chat:   {url}/" + (f"?token={quote(made_token)}" if made_token else ""))
    say(f"OpenAI: {url}/v1\nMCP:    {url}/mcp\nAG-UI:  {url}/agent")
    if made_token:
        say(f"The link's token lasts until Ctrl-C. Set {_TOKEN} to keep one.")
    if not address.is_loopback:
        say("Warning: plain HTTP shows tokens to the network. Put an HTTPS proxy in front.")


def _serve_http(app: Any, listener: socket.socket) -> None:
    import uvicorn

    from reactgraph.workers import in_loop

    # No access log, which would hold the link's token.
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    server = uvicorn.Server(config)
    serving = in_loop(server.serve([listener]))  # on the loop that the database is tied to
    try:
        serving.result()
    finally:
        server.should_exit = True
        with suppress(TimeoutError):
            serving.result(_SECONDS_TO_FINISH + 1)


def _serve_stdio(agent: Any, user: str, settings: dict[str, Any]) -> None:
    from reactgraph.cli.loop import wait_for
    from reactgraph.serving.faces.mcp import serve_stdio
    from reactgraph.serving.service import Service

    wait_for(serve_stdio(Service(agent, **settings), user))
