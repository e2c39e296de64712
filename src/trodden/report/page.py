"""One self-contained HTML page. All text is escaped, and pictures are embedded."""

import base64
import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from jinja2 import Environment, PackageLoader
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trodden._core.files import PathLike, replacing
from trodden.report.verdict import Verdict

SIZE, LARGE = (4.0, 3.7), (5.2, 5.2)  # inches; panels of one width have text of one size


@dataclass(frozen=True)
class Panel:
    caption: str
    draw: Callable[[Axes], None]
    note: str = ""
    size: tuple[float, float] | None = None  # in inches. Default: whatever the drawing fills

    @property
    def is_large(self) -> bool:
        return self.size == LARGE

    def png(self) -> str:
        figure = Figure(self.size or (4, 4.4), layout="constrained" if self.size else None)
        buffer = io.BytesIO()
        with warnings.catch_warnings():
            # A letter that the font lacks is drawn as a box. The page's own text has it.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            self.draw(figure.add_subplot())
            figure.savefig(
                buffer, format="png", dpi=170, bbox_inches=None if self.size else "tight"
            )
        return base64.b64encode(buffer.getvalue()).decode()


@dataclass(frozen=True)
class Section:
    heading: str
    text: str
    panels: Sequence[Panel] = ()
    table: Sequence[Mapping[str, str]] = ()
    listings: Sequence[str] = ()
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)  # by model
    in_pairs: bool = False  # whether to keep to two panels in a row

    @property
    def is_empty(self) -> bool:
        return not (self.panels or self.table or self.listings or self.verdicts)


def write_page(path: PathLike, title: str, sections: Sequence[Section]) -> None:
    templates = Environment(loader=PackageLoader("trodden.report", "."), autoescape=True)
    html = templates.get_template("page.html").render(title=title, sections=sections)
    with replacing(path) as draft:
        draft.write_text(html, encoding="utf-8", errors="replace")
