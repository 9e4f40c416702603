"""Material Design icons, from QtAwesome's font.

QtAwesome itself would load twelve fonts at launch, and draw a glyph afresh each time that it is painted.
"""

import importlib.util
import json
from functools import cache
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QPainter, QPixmap

ICON_SIZES = (16, 32, 64)
ICON_BASELINE = 7 / 8


@cache
def _icon_font() -> tuple[str, dict[str, str]]:
    """Its family, and each icon's code point."""
    package = importlib.util.find_spec("qtawesome")
    assert package is not None and package.origin is not None
    folder = Path(package.origin).with_name("fonts")
    [font], [codes] = (folder.glob(f"materialdesignicons6-*.{suffix}") for suffix in ("ttf", "json"))
    [family] = QFontDatabase.applicationFontFamilies(QFontDatabase.addApplicationFont(str(font)))
    return family, json.loads(codes.read_bytes())


@cache
def glyph_icon(name: str, colour: str, disabled_colour: str) -> QIcon:
    family, codes = _icon_font()
    icon, font = QIcon(), QFont(family)
    font.setHintingPreference(QFont.HintingPreference.PreferNoHinting)
    font.setStyleStrategy(QFont.StyleStrategy.NoFontMerging | QFont.StyleStrategy.NoSubpixelAntialias)
    for size in ICON_SIZES:
        font.setPixelSize(size * 15 // 16)
        for mode, ink in ((QIcon.Mode.Normal, colour), (QIcon.Mode.Disabled, disabled_colour)):
            pixmap = QPixmap(size, size)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                painter.setFont(font)
                painter.setPen(QColor(ink))
                painter.drawText(0, round(ICON_BASELINE * size), chr(int(codes[name], 16)))
            icon.addPixmap(pixmap, mode)
    return icon
