"""LangChain's `AgentMiddleware`, as the nodes use it."""
