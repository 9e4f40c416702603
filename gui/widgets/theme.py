"""The colours, fonts and icons of widgets, canvas and plots."""

import importlib.util
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from importlib import resources
from pathlib import Path
from string import Template

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QPainter, QPalette, QPixmap
from PySide6.QtWidgets import QApplication

from neuroloom.engine.reports.colours import DARK as DARK
from neuroloom.engine.reports.colours import LIGHT as LIGHT

ICON_SIZES = (16, 32, 64)
ICON_BASELINE = 7 / 8


@cache
def _icon_font() -> tuple[str, dict[str, str]]:
    """Loads QtAwesome's Material Design font, and returns its family and each icon's code point."""
    package = importlib.util.find_spec("qtawesome")
    assert package is not None and package.origin is not None
    folder = Path(package.origin).with_name("fonts")
    [font], [codes] = (folder.glob(f"materialdesignicons6-*.{suffix}") for suffix in ("ttf", "json"))
    [family] = QFontDatabase.applicationFontFamilies(QFontDatabase.addApplicationFont(str(font)))
    return family, json.loads(codes.read_bytes())


@cache
def glyph_icon(name: str, colour: str, disabled_colour: str) -> QIcon:
    """Returns a Material Design icon, drawn once at a few sizes.

    QtAwesome itself would load twelve fonts at launch, and draw a glyph afresh each time that it is painted.
    """
    family, codes = _icon_font()
    icon, font = QIcon(), QFont(family)
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    font.setStyleStrategy(QFont.StyleStrategy.NoFontMerging | QFont.StyleStrategy.NoSubpixelAntialias)
    for size in ICON_SIZES:
        font.setPixelSize(size * 15 // 16)
        for mode, pen_colour in ((QIcon.Mode.Normal, colour), (QIcon.Mode.Disabled, disabled_colour)):
            pixmap = QPixmap(size, size)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                painter.setFont(font)
                painter.setPen(QColor(pen_colour))
                painter.drawText(0, round(ICON_BASELINE * size), chr(int(codes[name], 16)))
            icon.addPixmap(pixmap, mode)
    return icon


CLASS_SYMBOLS = ("o", "s", "t1", "d", "t", "p", "star", "h", "t2", "t3", "+")
"""pyqtgraph's names. There is one more than there are colours, so pairs stay distinct past ten classes."""
THEME_MODES = {"system": "Follow the system", "light": "Light", "dark": "Dark"}
FONT_PIXELS = 13
PRESENTATION_SCALE = 1.35


class Theme(QObject):
    """The current colours, and the scale of presentation mode. `theme` is the one instance."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.mode = "system"
        self.is_presenting = False
        self.colours = LIGHT

    @property
    def scale(self) -> float:
        return PRESENTATION_SCALE if self.is_presenting else 1.0

    def apply(self, mode: str | None = None, presenting: bool | None = None) -> None:
        """Styles the application. What is not given stays as it is."""
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        self.mode = mode if mode in THEME_MODES else self.mode
        self.is_presenting = self.is_presenting if presenting is None else presenting
        system_is_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
        self.colours = DARK if self.mode == "dark" or (self.mode == "system" and system_is_dark) else LIGHT
        sheet = self._style_sheet()
        if sheet != application.styleSheet():
            if not application.styleSheet():
                application.setStyle("Fusion")
            application.setPalette(self._palette())
            application.setFont(self.font())
            application.setStyleSheet(sheet)
            self.changed.emit()

    @contextmanager
    def print_colours(self) -> Iterator[None]:
        """Switches to the light colours for a block, since paper is white in any theme."""
        previous, self.colours = self.colours, LIGHT
        try:
            yield
        finally:
            self.colours = previous

    def font(self, pixels: float = FONT_PIXELS, bold: bool = False) -> QFont:
        font = QFont()
        font.setPixelSize(round(pixels * self.scale))
        font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
        return font

    def canvas_font(self, units: float = FONT_PIXELS, bold: bool = False) -> QFont:
        """Returns a font without presentation mode's scale, since the canvas grows by zooming."""
        return self.font(units / self.scale, bold)

    def icon(self, name: str, colour: str | None = None) -> QIcon:
        """Returns a Material Design icon in the current colours. Ask again when the theme changes."""
        return glyph_icon(name, colour or self.colours.muted, self.colours.faint)

    def class_colour(self, number: int) -> str:
        return self.colours.classes[number % len(self.colours.classes)]

    def _palette(self) -> QPalette:
        colours, role = self.colours, QPalette.ColorRole
        palette = QPalette(QColor(colours.surface), QColor(colours.window))
        for roles, colour in (
            ((role.Base, role.Button, role.ToolTipBase), colours.surface),
            ((role.AlternateBase,), colours.canvas),
            ((role.WindowText, role.Text, role.ButtonText, role.ToolTipText), colours.text),
            ((role.Highlight, role.Link, role.Accent), colours.accent),
            ((role.HighlightedText,), colours.on_accent),
            ((role.PlaceholderText,), colours.faint),
        ):
            for target in roles:
                palette.setColor(target, QColor(colour))
        for target in (role.WindowText, role.Text, role.ButtonText):
            palette.setColor(QPalette.ColorGroup.Disabled, target, QColor(colours.faint))
        return palette

    def _style_sheet(self) -> str:
        folder = resources.files("neuroloom.resources")
        sizes = {
            name: round(pixels * self.scale) for name, pixels in (("small", 12), ("body", 13), ("large", 15))
        }
        template = Template((folder / "style.qss").read_text("utf-8"))
        return template.substitute(asdict(self.colours), **sizes, folder=str(folder).replace("\\", "/"))


def with_alpha(colour: str, opacity: float) -> QColor:
    tinted = QColor(colour)
    tinted.setAlphaF(opacity)
    return tinted


theme = Theme()
