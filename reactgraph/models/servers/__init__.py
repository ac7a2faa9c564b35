"""Models on a server of the user's own: Ollama, llama.cpp, vLLM or LM Studio."""
