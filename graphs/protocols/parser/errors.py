"""How the parts of the reader give up."""

from reactgraph.graphs.protocols.step import Problem, ProblemKind

MAX_DETAIL = 200


class Unreadable(ValueError):
    """Carries a `Problem` up to the public functions, which return it."""

    def __init__(self, kind: ProblemKind, detail: str = "") -> None:
        if len(detail) > MAX_DETAIL:
            detail = detail[: MAX_DETAIL - 1] + "…"
        detail = " ".join(detail.split())
        super().__init__(detail)
        self.problem = Problem(kind, detail)

    @property
    def cut_off(self) -> bool:
        return self.problem.kind == "cut_off"
