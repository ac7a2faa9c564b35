"""A picture of an agent's graph, made with no network. All lengths are in points."""

from functools import partial
from types import SimpleNamespace

import matplotlib.pyplot as plt
from grandalf.graphs import Edge, Graph, Vertex
from grandalf.layouts import SugiyamaLayout, VertexViewer
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

GAP = 26


def draw_graph(agent):
    """Choices are dashed, and edges that go back are orange."""
    graph = agent.get_graph()
    boxes, paths = lay_out(graph)
    corners = [
        (b.xy[0] + s * b.w / 2, b.xy[1] + s * b.h / 2) for b in boxes.values() for s in (-1, 1)
    ]
    xs, ys = zip(*corners, *(point for path in paths.values() for point in path), strict=True)
    left, right, top, bottom = min(xs) - 10, max(xs) + 10, min(ys) - 10, max(ys) + 10
    axes = plt.figure(figsize=((right - left) / 72, (bottom - top) / 72)).add_axes((0, 0, 1, 1))
    axes.set(xlim=(left, right), ylim=(bottom, top))
    axes.axis("off")
    for box in boxes.values():
        corner = (box.xy[0] - box.w / 2, box.xy[1] - box.h / 2)
        colours = {"facecolor": "#e8f0fc", "edgecolor": "#0a62c9"}
        axes.add_patch(
            FancyBboxPatch(corner, box.w, box.h, "round,pad=0,rounding_size=5", **colours)
        )
        axes.text(*box.xy, box.label, ha="center", va="center", family="monospace", size=9)
    for edge in graph.edges:
        path = paths[edge.source, edge.target]
        style = {
            "color": "#444" if path[0][1] < path[-1][1] else "#c25e00",
            "linestyle": "--" if edge.conditional else "-",
        }
        axes.add_patch(
            FancyArrowPatch(path=Path(path), arrowstyle="-|>", mutation_scale=10, **style)
        )
    plt.show()


def lay_out(graph):
    """The box of each node, and the points of each edge by its two ends."""
    nodes = {name: Vertex(name) for name in graph.nodes}
    for name, node in nodes.items():
        lines = name.strip("_").split(".")  # a hook is named "Middleware.before_model"
        node.view = VertexViewer(5.5 * max(map(len, lines)) + 24, 11 * len(lines) + 10)
        node.view.label = "\n".join(lines)
    ends = [(edge.source, edge.target) for edge in graph.edges]
    # A node that no edge leads to hangs below the start, by an edge that is not drawn.
    loose = nodes.keys() - {b for a, b in ends if a != b} - {"__start__"}
    unseen = [("__start__", name) for name in sorted(loose)]
    links = {(a, b): Edge(nodes[a], nodes[b]) for a, b in ends + unseen if a != b}
    centres = {}
    for pair, link in links.items():
        link.view = SimpleNamespace(setpath=partial(centres.__setitem__, pair))
    layout = SugiyamaLayout(Graph(list(nodes.values()), list(links.values())).C[0])
    layout.xspace, layout.yspace = 16, GAP
    layout.init_all(roots=[nodes["__start__"]])
    layout.draw(3)
    boxes = {name: node.view for name, node in nodes.items()}
    return boxes, {(a, b): _path(boxes, boxes[a], boxes[b], centres.get((a, b))) for a, b in ends}


def _path(boxes, start, end, centres):
    """Straight past each row of boxes, and slanting only between rows."""
    if start is end:
        x, y = start.xy[0] + start.w / 2, start.xy[1]
        return [(x, y + 5), (x + 12, y + 5), (x + 12, y - 5), (x, y - 5)]
    down = 1 if end.xy[1] > start.xy[1] else -1
    bends = sorted(centres[1:-1], key=lambda point: down * point[1])
    points = []
    for x, y in bends:
        half = max((box.h for box in boxes.values() if abs(box.xy[1] - y) < 1), default=0) / 2
        points += [(x, y - down * half), (x, y + down * half)]

    def port(box, side, towards):
        """Edges fan out along the side, and two that join the same boxes stay apart."""
        reach = box.w / 2 - 8
        lean = max(-reach, min(reach, (towards[0] - box.xy[0]) / 4))
        return box.xy[0] + lean + 4 * (down < 0), box.xy[1] + side * box.h / 2

    first, last = (points[0], points[-1]) if points else (end.xy, start.xy)
    return [port(start, down, first), *points, port(end, -down, last)]
