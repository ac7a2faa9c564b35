"""Give the local model's weights to a running Ollama."""

from pathlib import Path

from reactgraph.extras import require
from reactgraph.graphs.providers import internals
from reactgraph.models.local.weights import DEFAULT_SOURCE, find_gguf
from reactgraph.models.servers.ollama import Ollama

# SmolLM3 thinks at length unless each of its turns opens with an empty thought.
NO_THOUGHT = "<think>\n\n</think>\n"
# Ollama cannot use the Jinja template in the file, and wants one in Go's language.
TEMPLATE = """{{- if or .System .Tools }}<|im_start|>system
{{ .System }}
{{- if .Tools }}

### Tools

You may call these functions:
<tools>
{{- range .Tools }}
{{ json .Function }}
{{- end }}
</tools>

Write each call as:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>
{{- end }}<|im_end|>
{{ end }}
{{- range .Messages }}
{{- if eq .Role "assistant" }}<|im_start|>assistant
<think>

</think>
{{ .Content }}
{{- if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|im_end|>
{{ else if ne .Role "system" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ end }}
{{- end }}<|im_start|>assistant
<think>

</think>
"""
# As parameters of the model, they also hold by base URL, where no request can set the last two.
_PARAMETERS = {"stop": ["<|im_end|>"], "temperature": 0, "repeat_penalty": 1.0, "num_ctx": 8192}


def add_to_ollama(name: str, *, file: Path | None = None, threads: int | None = None) -> str:
    """Create the model at OLLAMA_HOST, fetching the weights if need be. Returns its spec."""
    with require("ollama", "ollama").Client() as client:
        server = Ollama(internals.http_client_of(client), name, {}, None)
        try:
            client.list()  # before gigabytes are downloaded
        except ConnectionError as error:
            raise ConnectionError(server.advice(error)) from None
        digest = client.create_blob(file or find_gguf(DEFAULT_SOURCE))
        parameters = _PARAMETERS | ({"num_thread": threads} if threads else {})
        client.create(name, files={"model.gguf": digest}, template=TEMPLATE, parameters=parameters)
    return f"ollama:{name}"
