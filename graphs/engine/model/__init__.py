"""One model call: the prompt, retries, provider faults, streaming and usage."""
