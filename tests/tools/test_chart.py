import base64
import errno
import io
import warnings
from pathlib import Path

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from langchain_core.tools import ToolException
from matplotlib import font_manager
from matplotlib.figure import Figure
from PIL import Image

from reactgraph.tools import Chart
from reactgraph.tools.chart.palette import Palette

SALES = {"kind": "bar", "title": "Sales", "labels": ["North", "South"], "values": [3, 1]}


def call(tool, **changes):
    return tool.invoke({"type": "tool_call", "id": "1", "name": "chart", "args": SALES | changes})


def picture(message):
    return Image.open(io.BytesIO(base64.b64decode(message.artifact["base64"]))).convert("RGB")


@pytest.mark.parametrize("kind", ["bar", "Line", "scatter", "pie"])
def test_saves_a_png_and_returns_it_as_an_artifact(tmp_path, kind):
    message = call(Chart(tmp_path / "new"), kind=kind, labels=[2024, 2025])
    path = tmp_path / "new" / "sales.png"
    assert message.content == f"Saved the chart to {path}"
    assert message.artifact == {
        "type": "image",
        "mime_type": "image/png",
        "base64": base64.b64encode(path.read_bytes()).decode(),
        "path": str(path),
    }
    assert any(blue > red + 100 for _, (red, _, blue) in picture(message).getcolors(10**6))


def test_a_series_keeps_its_colour_from_chart_to_chart(tmp_path):
    (tmp_path / "t.csv").write_text("year,region,n\n2025,North,1\n2025,South,9\n2025,West,5")
    tool = Chart(tmp_path, database=tmp_path / "t.csv")

    def largest(kind, query):
        colours = sorted(picture(call(tool, kind=kind, query=query)).getcolors(10**6), reverse=True)
        return next(colour for _, colour in colours if len(set(colour)) > 1)

    south = largest("bar", "FROM t WHERE region != 'West' ORDER BY n")
    assert largest("bar", "FROM t WHERE region != 'North' ORDER BY n DESC") == south
    assert largest("pie", "SELECT region, n FROM t ORDER BY region DESC") == south
    assert largest("bar", "FROM t WHERE region = 'South'") == south
    assert largest("bar", "FROM t WHERE region = 'West'") != south


def test_no_chart_has_a_colour_twice_once_all_are_given_out():
    palette = Palette()
    palette.colours([f"a{n}" for n in range(20)])
    palette.colours([f"b{n}" for n in range(20)])
    assert len(set(palette.colours([f"{x}{n}" for x in "ab" for n in range(10)]))) == 20


def test_bars_are_as_tall_as_their_values(tmp_path):
    image = picture(call(Chart(tmp_path)))
    left, right = (
        sum(image.getpixel((x, y)) == (0x2F, 0x6F, 0xB0) for y in range(image.height))
        for x in (image.width // 4, image.width * 3 // 4)
    )
    assert left / right == pytest.approx(3, rel=0.05)


def test_parallel_calls_never_overwrite_or_follow_a_link(tmp_path):
    folder = tmp_path / "charts"
    folder.mkdir()
    (folder / "sales.png").symlink_to(tmp_path / "outside.png")
    assert len(set(Chart(folder).batch([SALES] * 3))) == 3
    assert len({path.read_bytes() for path in folder.glob("sales-?.png")}) == 1
    assert not (tmp_path / "outside.png").exists()


@pytest.mark.parametrize("title", ["../../up", "", r"$\oops{ to $5"])
def test_title_is_only_text(tmp_path, title):
    message = call(Chart(tmp_path), title=title, labels=[title, "_b"], unit=title)
    assert Path(message.artifact["path"]).parent == tmp_path


def test_chinese_needs_a_font_and_uses_one(tmp_path, monkeypatch):
    installed = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: installed)
    chinese = {"title": "台北", "labels": ["台", "北"], "unit": "台"}
    assert "A font is missing, so 台北" in call(Chart(tmp_path), **chinese).content

    installed.append(make_font(tmp_path / "sample.ttf", "台北"))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        for kind in ("bar", "pie"):
            assert "missing" not in call(Chart(tmp_path), kind=kind, **chinese).content


def make_font(path, characters):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((400, 800))
    pen.lineTo((800, 0))
    pen.closePath()
    names = [".notdef", "triangle"]
    font = FontBuilder(1000, isTTF=True)
    font.setupGlyphOrder(names)
    font.setupCharacterMap({ord(character): "triangle" for character in characters})
    font.setupGlyf(dict.fromkeys(names, pen.glyph()))
    font.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Sample Triangles", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return str(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"values": [1]}, "2 labels and 1 values"),
        ({"labels": [], "values": []}, "0 labels"),
        ({"values": [1, float("nan")]}, "finite"),
        ({"kind": "pie", "values": [1, -1]}, "bar chart"),
        ({"labels": ["a"] * 1001, "values": [1] * 1001}, "at most 1000"),
    ],
)
def test_bad_data_writes_nothing(tmp_path, changes, message):
    with pytest.raises(ToolException, match=message):
        call(Chart(tmp_path), **changes)
    assert not list(tmp_path.iterdir())


def test_unusable_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(NotADirectoryError):
        Chart(tmp_path / "file")
    with pytest.raises(ToolException, match="Cannot save"):
        call(Chart(tmp_path / "file" / "below"))


def test_a_full_disk_leaves_no_file(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(ToolException, match=r"No space.*sales\.png"):
        call(Chart(tmp_path))
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def chart(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    (folder / "sales.csv").write_text(
        "day,region,amount,cost\n2026-02-01,N,3000,1\n2026-01-01,N,1000,2\n"
        "2026-01-01,_S,2000,3\n2026-02-01,_S,-500,4\n"
    )
    return Chart(folder / "charts", database=folder / "sales.csv")


@pytest.fixture
def drawn(chart, monkeypatch):
    """Draws a query, and returns the axes."""
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: figures.append(f) or save(f, *a, **k))

    def draw(kind, query):
        chart.invoke({"kind": kind, "title": "Sales", "query": query})
        return figures[-1].axes[0]

    return draw


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_a_query_gives_series_with_a_legend_dates_and_thousands(drawn):
    axes = drawn("stacked bar", "SELECT day, region, amount FROM sales")
    assert texts(axes.get_legend().get_texts()) == ["N", "_S"]
    assert texts(axes.get_xticklabels()) == ["Jan\n2026", "Feb"]
    assert "2,000" in texts(axes.get_yticklabels())
    bars = [(bar.get_y(), bar.get_height()) for bar in axes.patches]
    assert bars == [(0, 1000), (0, 3000), (1000, 2000), (0, -500)]

    grouped = drawn("bar", "SELECT region, max(amount), sum(cost) FROM sales GROUP BY 1 ORDER BY 1")
    left_to_right = sorted(grouped.patches, key=lambda bar: bar.get_x())
    assert [bar.get_height() for bar in left_to_right] == [3000, 3, 2000, 7]

    lines = drawn("line", "SELECT region, day, amount FROM sales").lines
    assert [list(line.get_ydata()) for line in lines] == [[1000, 3000], [2000, -500]]


@pytest.mark.parametrize(
    ("kind", "query", "message"),
    [
        ("bar", "SELECT region, amount FROM sales", "Several rows are for N"),
        ("bar", "SELECT amount, region FROM sales", "Select a label and then numbers"),
        ("bar", "SELECT day, amount FROM sales WHERE false", "no rows"),
        ("pie", "SELECT day, region, cost FROM sales", "one value for each label"),
        ("line", "SELECT 1, 'n' || range, 1 FROM range(21)", "21 series"),
        ("line", "SELECT day, price FROM sales", "price"),
    ],
)
def test_a_query_that_cannot_be_drawn_says_why(drawn, kind, query, message):
    with pytest.raises(ToolException, match=message):
        drawn(kind, query)


def test_the_model_is_told_the_values_if_they_are_few(chart):
    def told(query):
        return chart.invoke({"kind": "bar", "title": "Sales", "query": query})

    assert "It shows t: N 4000, _S 1500." in told(
        "SELECT region, sum(amount) t FROM sales GROUP BY 1"
    )
    assert "It shows n at 13 labels." in told("SELECT x, x n FROM range(13) AS r(x)")
