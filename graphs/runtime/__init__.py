"""What nodes run on: the sync bridge, one invocation, and LangGraph's private names."""
