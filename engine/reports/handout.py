"""The handout of a worked training step: every page of a `Walkthrough` in one HTML file."""

from collections.abc import Callable

from neuroloom.engine.errors import InputError
from neuroloom.engine.inspection.stepper.walkthrough import Walkthrough, page_html, style_sheet
from neuroloom.engine.reports.templating import render_template

MAX_PARAMETERS = 1000


def handout_html(walkthrough: Walkthrough, subtitle: str, draw_png: Callable[[], bytes]) -> str:
    """Returns a self-contained page. `draw_png` draws the network, once its size has been accepted."""
    row = walkthrough.row
    if len(row.weights) > MAX_PARAMETERS:
        raise InputError(
            f"A handout holds up to {MAX_PARAMETERS:,} weights and biases, "
            f"and this network has {len(row.weights):,}."
        )
    sections, explained = [], set()
    for number, heading in enumerate(walkthrough.titles):
        page = walkthrough.page(number)
        # On paper, an explanation is needed only once.
        shown = page._replace(prose="") if page.prose in explained else page
        sections.append((heading, page_html(shown, row.digits)))
        explained.add(page.prose)
    return render_template(
        "handout.html",
        subtitle=subtitle,
        figure=draw_png(),
        digits=row.digits,
        sections=sections,
        step_style=style_sheet("#555555", "black"),
    )
