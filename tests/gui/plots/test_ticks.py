import itertools
from datetime import date

import pytest
from PySide6.QtCore import QRectF
from PySide6.QtGui import QImage, QPainter

from neuroloom.engine.reports.ticks import date_ticks, nice_ticks
from neuroloom.gui.plots.plot import Plot


def labels(ticks):
    return [label for _, label in ticks]


def day(*parts):
    return (date(*parts) - date(1970, 1, 1)).days


def test_numbers_get_round_ticks_and_whole_numbers_no_halves():
    assert labels(nice_ticks(0.8, 3.2, 6)) == ["1.0", "1.5", "2.0", "2.5", "3.0"]
    assert labels(nice_ticks(2006.8, 2009.2, 6, integer=True)) == ["2007", "2008", "2009"]
    assert labels(nice_ticks(-210_000, 210_000, 3)) == ["−200,000", "0", "200,000"]


def test_dates_get_ticks_at_the_starts_of_years_months_weeks_and_hours():
    assert date_ticks(day(2003, 5, 9), day(2019, 2, 1), 4) == [
        (day(n, 1, 1), str(n)) for n in (2005, 2010, 2015)
    ]
    assert labels(date_ticks(day(2017, 12, 3), day(2018, 11, 30), 4)) == [
        f"2018-{n:02}" for n in (1, 4, 7, 10)
    ]
    assert labels(date_ticks(day(2024, 3, 1), day(2024, 3, 20), 3)) == [
        f"2024-03-{n:02}" for n in (4, 11, 18)
    ]
    assert labels(date_ticks(day(2024, 3, 1) - 0.1, day(2024, 3, 1) + 0.6, 3)) == [
        "2024-03-01",
        "06:00",
        "12:00",
    ]


@pytest.mark.parametrize("side", ["bottom", "left"])
@pytest.mark.parametrize("count", [4, 60])
def test_category_labels_never_overprint(qtbot, side, count):
    plot = Plot("Names")
    qtbot.addWidget(plot)
    plot.resize(380, 260)
    plot.set_view_range((-0.5, count - 0.5), (-0.5, count - 0.5))
    plot.set_tick_labels(side, [(n, f"{n} Research and Development") for n in range(count)])
    plot.show()
    qtbot.wait(30)
    image = QImage(1, 1, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        texts = plot.plot_item.getAxis(side).generateDrawSpecs(painter)[2]
        metrics = painter.fontMetrics()
    boxes = [
        QRectF(box.x(), box.y() + text.count("\n") * metrics.height(), box.width(), 0.8 * metrics.height())
        for box, _, text in texts
    ]
    assert len(boxes) >= 4
    assert not any(first.intersects(second) for first, second in itertools.combinations(boxes, 2))


def test_a_number_at_the_end_of_an_axis_is_whole_or_absent(qtbot):
    plot = Plot("Shares")
    qtbot.addWidget(plot)
    plot.resize(380, 260)
    plot.set_view_range((0, 1), (0, 1))
    plot.set_tick_labels("bottom", [(0.5, "50%"), (0.98, "99.9999%")])
    plot.show()
    qtbot.wait(30)
    image = QImage(1, 1, QImage.Format.Format_RGB32)
    with QPainter(image) as painter:
        texts = plot.plot_item.getAxis("bottom").generateDrawSpecs(painter)[2]
    assert [text for _, _, text in texts] == ["50%"]
