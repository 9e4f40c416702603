"""The Jinja2 environment that renders every HTML page from `templates`.

Autoescaping is on, so users' text stays text. Pages that are also printed keep to the subset of HTML and
CSS that `QTextDocument` draws.
"""

import base64
import re
from functools import cache
from typing import TYPE_CHECKING

import msgspec

from neuroloom.engine.formatting import format_count, format_number, quoted
from neuroloom.engine.reports.colours import LIGHT

if TYPE_CHECKING:
    import jinja2

PAGE_WIDTH = 680
"""The width of a printed page's text, in CSS pixels."""
INVALID_IN_HTML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
"""Control characters, and the surrogates that stand for stray bytes in a file's name."""


def render_template(template: str, /, **context: object) -> str:
    """Returns the HTML of a file in `templates`, filled in from `context`."""
    return INVALID_IN_HTML.sub(" ", _environment().get_template(template).render(context))


@cache
def _environment() -> "jinja2.Environment":
    import jinja2  # Here, so that launching does not wait for it.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("neuroloom.engine.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(count_of=format_count, number=format_number, quoted=quoted, image=_image)
    environment.globals.update(colours=LIGHT, page_width=PAGE_WIDTH)
    # The standard library would write NaN, which is no JSON.
    environment.policies["json.dumps_function"] = lambda value, **_: msgspec.json.encode(value).decode()
    return environment


def _image(png: bytes, max_height: int, max_scale: float = 1) -> dict[str, object]:
    """Returns the attributes of an `img` element that holds the PNG, scaled to fit the page."""
    width, height = (int.from_bytes(png[start : start + 4]) for start in (16, 20))  # PNG's header
    scale = min(PAGE_WIDTH / width, max_height / height, max_scale)
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return {"width": round(width * scale), "height": round(height * scale), "src": source}
