from langchain.agents import AgentState

LONG_AGO = {"thread_id": "t", "today": "2020-02-03"}


def _lasting(record):
    """Without times and ids, which differ from run to run."""
    kept = {k: v for k, v in record.items() if k not in ("seconds", "id", "tool_call_id")}
    return kept | {"sources": list(map(_lasting, kept.get("sources", ())))}


def essence(result):
    kept = list(map(_lasting, result["steps"]))
    return result["answer"], result["stop_reason"], result["usage"], kept


class StatusError(Exception):
    def __init__(self, status_code, message="no"):
        super().__init__(message)
        self.status_code = status_code
        self.response = type("Response", (), {"headers": {"retry-after": "0"}})


class Shopping(AgentState):
    shop: str
    basket: list[str]
