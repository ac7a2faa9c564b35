"""The HTML view. It loads nothing, and runs no script but that of its own controls."""

import base64
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from reactgraph.trace.citations import Citations
from reactgraph.trace.cycles import Cycle
from reactgraph.trace.rows import Row, Tone, duration, first_line, image_in, plain_text

if TYPE_CHECKING:
    from jinja2 import Environment

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")
_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]+")
# In an attribute, and not a script element, so that it works wherever a fragment goes. Links need
# it too: Jupyter follows them itself, and opens no step.
_ON_CLICK = (
    "const trace = this.closest('.rg-trace'), {value} = event.target;"
    " if (value) for (const each of trace.querySelectorAll('details'))"
    " each.open = value === 'open' || each.matches('.rg-attempt');"
    " const link = event.target.closest('.rg-jump'),"
    " target = link && trace.querySelector(link.hash);"
    " for (let each = target; each && each !== trace; each = each.parentNode) each.open = true;"
    " target?.querySelector('details')?.setAttribute('open', '');"
    " if (target) target.scrollIntoView()"
)


@dataclass(frozen=True)
class Turn:
    """A turn as the template lays it out. `outcome` stands above the steps."""

    title: str
    summary: list[str]
    tone: Tone
    outcome: list[Row]
    cycles: list[Cycle]

    def rows(self) -> list[Row]:
        return [*(row for cycle in self.cycles for row in cycle.rows), *self.outcome]


@cache
def stylesheet() -> str:
    """The CSS for `Trace.to_fragment()`. It styles nothing outside a trace."""
    return files("reactgraph.trace").joinpath("templates/trace.css").read_text(encoding="utf-8")


def page(title: str, body: str, *, style: str = "", handlers: Sequence[str] = ()) -> str:
    """A page around HTML that `render` made. Of event handlers, only those given can run."""
    return render(
        "reactgraph.trace",
        "page.html",
        title=title,
        body=body,
        style=stylesheet() + style,
        scripts=script_policy(handlers),
        made=datetime.now().astimezone(),
    )


def script_policy(handlers: Sequence[str] = ()) -> str:
    """What a content security policy's `script-src` needs for a fragment's controls to work."""
    digests = (hashlib.sha256(each.encode()).digest() for each in (_ON_CLICK, *handlers))
    hashes = (f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    return " ".join(["'unsafe-hashes'", *hashes])


def fragment(turns: Sequence[Turn], *, collapsed: bool, steps_only: bool) -> str:
    return render(
        "reactgraph.trace",
        "trace.html",
        turns=turns,
        collapsed=collapsed,
        steps_only=steps_only,
        anchor=_anchor(turns, collapsed),
        on_click=_ON_CLICK,
        citations_in=Citations,
    ).strip()


def source_targets(turn: Turn, *, collapsed: bool) -> list[str | None]:
    citations = Citations(turn.rows(), f"{_anchor([turn], collapsed)}-1")
    return [citations.target(source) for row in turn.outcome for source in row.sources]


def _anchor(turns: Sequence[Turn], collapsed: bool) -> str:
    """Links must lead to this trace, and not to another on the same page."""
    return f"rg-{hashlib.sha256(ascii((turns, collapsed)).encode()).hexdigest()[:10]}"


def render(package: str, template: str, /, **values: Any) -> str:
    """Fill a template of `package`. Text is escaped, and control characters are spelled out."""
    return _environment(package).get_template(template).render(values)


@cache
def _environment(package: str) -> "Environment":
    # Slow to import, and most commands make no page.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from reactgraph.trace.markdown import to_html

    environment = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        finalize=lambda value: value if hasattr(value, "__html__") else plain_text(value),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "duration": duration,
        "first_line": first_line,
        "image_in": image_in,
        "image_source": _image_source,
        "markdown": to_html,
    }
    return environment


def _image_source(image: dict[str, Any]) -> str | None:
    kind, data = image.get("mime_type"), image.get("base64")
    is_safe = kind in _IMAGE_TYPES and isinstance(data, str) and _BASE64.fullmatch(data)
    return f"data:{kind};base64,{data}" if is_safe else None
