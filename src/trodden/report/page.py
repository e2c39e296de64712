"""One self-contained HTML page. All text is escaped, and pictures are embedded."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trodden._core.files import PathLike, replacing


@dataclass(frozen=True)
class Panel:
    caption: str
    draw: Callable[[Axes], None]

    def png(self) -> str:
        figure, buffer = Figure(figsize=(4, 4.4)), io.BytesIO()
        self.draw(figure.add_subplot())
        figure.savefig(buffer, format="png", dpi=170, bbox_inches="tight")
        return base64.b64encode(buffer.getvalue()).decode()


@dataclass(frozen=True)
class Section:
    heading: str
    text: str
    panels: Sequence[Panel] = ()
    table: Sequence[Mapping[str, str]] = ()
    listings: Sequence[str] = ()


def write_page(path: PathLike, title: str, sections: Sequence[Section]) -> None:
    templates = Environment(loader=PackageLoader("trodden.report", "."), autoescape=True)
    html = templates.get_template("page.html").render(title=title, sections=sections)
    with replacing(path) as draft:
        draft.write_text(html, encoding="utf-8")
