"""Every colour and type size, for widgets, canvas and plots alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib import resources
from string import Template

import qtawesome
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QIcon, QPalette
from PySide6.QtWidgets import QApplication


@dataclass(frozen=True)
class Colours:
    window: str
    surface: str
    canvas: str
    border: str
    hover: str
    text: str
    muted: str
    faint: str
    accent: str
    accent_soft: str
    on_accent: str
    positive: str
    negative: str
    lit: str
    on_lit: str
    good: str
    warning: str
    warning_soft: str
    error: str
    error_soft: str
    classes: tuple[str, ...]
    """Okabe and Ito's colour-blind safe set comes first. Orange is the earlier class, blue the later."""
    ramp: tuple[str, ...] = ("#e8862a", "#f7d9b5", "#f3f1ee", "#b5d3ee", "#1f6fc0")
    """From low to high values."""


MORE_CLASSES = ("#009e73", "#cc79a7", "#56b4e9", "#c9b400", "#8c6bd8", "#a6611a", "#8a929c", "#88b840")
LIGHT = Colours(
    window="#f1f3f7",
    surface="#ffffff",
    canvas="#fbfcfe",
    border="#d9dee7",
    hover="#e8ecf4",
    text="#1c2433",
    muted="#5a6578",
    faint="#a9b2c1",
    accent="#4f46d8",
    accent_soft="#eceafd",
    on_accent="#ffffff",
    positive="#1f77c9",
    negative="#e8801a",
    lit="#ffd84d",
    on_lit="#1c2433",
    good="#137a4b",
    warning="#946200",
    warning_soft="#fff4d6",
    error="#c62839",
    error_soft="#fde8ea",
    classes=("#e69f00", "#0072b2", *MORE_CLASSES),
)
DARK = Colours(
    window="#151821",
    surface="#1e222d",
    canvas="#181c25",
    border="#333a49",
    hover="#2b3140",
    text="#e6e9f0",
    muted="#a0a9ba",
    faint="#5d6678",
    accent="#8f88ff",
    accent_soft="#2c2a52",
    on_accent="#14122e",
    positive="#55a8f5",
    negative="#ffa04a",
    lit="#ffd84d",
    on_lit="#1c2433",
    good="#5fd39a",
    warning="#f2c25b",
    warning_soft="#3b3218",
    error="#ff7b88",
    error_soft="#46222a",
    classes=("#f0ab1e", "#3d9be9", *MORE_CLASSES),
    ramp=("#ffa04a", "#8a5a30", "#2a2e38", "#2f5f8f", "#55a8f5"),
)
CLASS_SYMBOLS = ("o", "s", "t1", "d", "t", "p", "star", "h", "t2", "t3", "+")
"""pyqtgraph's names. There is one more than there are colours, so pairs stay distinct past ten classes."""
MODES = {"system": "Follow the system", "light": "Light", "dark": "Dark"}
TYPE_PIXELS = 13
PRESENTATION_SCALE = 1.35


class Theme(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.mode = "system"
        self.presenting = False
        self.colours = LIGHT

    @property
    def scale(self) -> float:
        return PRESENTATION_SCALE if self.presenting else 1.0

    def apply(self, mode: str | None = None, presenting: bool | None = None) -> None:
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        self.mode = mode if mode in MODES else self.mode
        self.presenting = self.presenting if presenting is None else presenting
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
    def on_paper(self) -> Iterator[None]:
        """Paper is white, whatever the window's theme."""
        shown, self.colours = self.colours, LIGHT
        try:
            yield
        finally:
            self.colours = shown

    def font(self, pixels: float = TYPE_PIXELS, bold: bool = False) -> QFont:
        font = QFont()
        font.setPixelSize(round(pixels * self.scale))
        font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
        return font

    def icon(self, name: str, colour: str | None = None) -> QIcon:
        """A Material Design icon. Ask again when the theme changes."""
        colour = colour or self.colours.muted
        icon: QIcon = qtawesome.icon(f"mdi6.{name}", color=colour, color_disabled=self.colours.faint)
        return icon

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
            for one in roles:
                palette.setColor(one, QColor(colour))
        for one in (role.WindowText, role.Text, role.ButtonText):
            palette.setColor(QPalette.ColorGroup.Disabled, one, QColor(colours.faint))
        return palette

    def _style_sheet(self) -> str:
        folder = resources.files("neuroloom.resources")
        sizes = {
            name: round(pixels * self.scale) for name, pixels in (("small", 12), ("body", 13), ("large", 15))
        }
        template = Template((folder / "style.qss").read_text("utf-8"))
        return template.substitute(asdict(self.colours), **sizes, folder=str(folder).replace("\\", "/"))


def tint(colour: str, opacity: float) -> QColor:
    tinted = QColor(colour)
    tinted.setAlphaF(opacity)
    return tinted


theme = Theme()
