"""The compiled graph, and the guarantees that live in it and not in the nodes."""
