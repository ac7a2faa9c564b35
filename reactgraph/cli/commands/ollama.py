"""`reactgraph ollama`."""

from typing import Annotated

import typer

from reactgraph.cli.console import emit, say


def ollama_command(
    name: Annotated[str, typer.Argument(help="The model's name in Ollama.")] = "smollm3",
) -> None:
    """Add the local model, SmolLM3-3B, to a running Ollama.

    \b
    Examples:
      reactgraph ollama
      reactgraph ask "What is 15% of 1,240?" --model ollama:smollm3
    """
    from reactgraph.models.servers.smollm3 import add_to_ollama

    say("Adding SmolLM3-3B (1.9 GB) to Ollama.")
    emit(f"Ready. Use it with --model {add_to_ollama(name)}")
