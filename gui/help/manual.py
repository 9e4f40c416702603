"""The manual: the pages of docs/, shown offline."""

from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import (
    QColor,
    QDesktopServices,
    QImage,
    QTextBlock,
    QTextCursor,
    QTextFrameFormat,
    QTextTable,
)
from PySide6.QtWidgets import QDialog, QListWidget, QTextBrowser, QWidget

from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import frame, hbox

DOCS_FOLDER = Path(__file__).resolve().parents[2] / "docs"
PICTURE = "\N{OBJECT REPLACEMENT CHARACTER}"
MANUAL_PAGES = (
    *("first-circuit", "first-model", "first-lab", "window", "circuits", "exercises", "lessons"),
    *("reading-tables", "training", "results", "explaining", "best-and-smallest", "comparing"),
    *("pictures", "inside", "formats", "devices-and-web"),
    *("command-line", "python", "installing", "performance", "architecture"),
)


class ManualBrowser(QTextBrowser):
    def loadResource(self, kind: int, name: QUrl | str) -> QImage:
        """A picture, no wider than the page. Qt's own scaling would make its text ragged."""
        image, ratio = QImage(str(DOCS_FOLDER / QUrl(name).path())), self.devicePixelRatioF()
        width = min(image.width(), self.viewport().width() - 70)
        image = image.scaledToWidth(round(width * ratio), Qt.TransformationMode.SmoothTransformation)
        image.setDevicePixelRatio(ratio)
        return image


class ManualDialog(QDialog):
    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Neuroloom manual")
        self._texts = [(DOCS_FOLDER / f"{name}.md").read_text("utf-8") for name in MANUAL_PAGES]
        self.contents, self.page = QListWidget(), ManualBrowser(openLinks=False)
        self.contents.setAccessibleName("Contents")
        self.contents.addItems([text.partition("\n")[0].lstrip("# ") for text in self._texts])
        self.contents.setFixedWidth(round(220 * theme.scale))
        self.contents.setSpacing(3)
        self.contents.setWordWrap(True)
        self.page.setAccessibleName("Page")
        self.page.setFrameShape(QTextBrowser.Shape.NoFrame)
        self.setLayout(hbox(self.contents, frame(role="rule"), self.page, spacing=0))
        self.contents.currentRowChanged.connect(self._show)
        self.page.anchorClicked.connect(self._follow)
        self.resize(min(1200, window.width() - 80), window.height() - 60)
        self.show()
        self.contents.setCurrentRow(0)

    def _show(self, position: int) -> None:
        self.page.setMarkdown(self._texts[position])
        document = self.page.document()
        document.setDocumentMargin(20)
        # Qt's Markdown comes with no spacing, and with heavy table borders.
        for table in document.rootFrame().childFrames():
            if isinstance(table, QTextTable):
                look = table.format()
                look.setBorderCollapse(True)
                look.setBorderStyle(QTextFrameFormat.BorderStyle.BorderStyle_Solid)
                look.setBorderBrush(QColor(theme.colours.border))
                look.setCellPadding(5)
                look.setBottomMargin(8)
                table.setFormat(look)
        for block in self._blocks():
            spacing = block.blockFormat()
            if spacing.headingLevel():
                spacing.setTopMargin(16)
                spacing.setBottomMargin(6)
            elif block.text() == PICTURE:
                spacing.setTopMargin(10)
                spacing.setBottomMargin(14)
            elif spacing.nonBreakableLines():
                spacing.setNonBreakableLines(False)
                spacing.setBackground(QColor(theme.colours.hover))
            QTextCursor(block).setBlockFormat(spacing)

    def _blocks(self) -> list[QTextBlock]:
        document = self.page.document()
        return [document.findBlockByNumber(number) for number in range(document.blockCount())]

    def _follow(self, link: QUrl) -> None:
        name = Path(link.path()).stem
        if not link.isRelative():
            QDesktopServices.openUrl(link)
            return
        if name in MANUAL_PAGES:
            self.contents.setCurrentRow(MANUAL_PAGES.index(name))
        if link.fragment():
            self.page.moveCursor(QTextCursor.MoveOperation.End)
            for block in self._blocks():
                if (
                    block.blockFormat().headingLevel()
                    and block.text().lower().replace(" ", "-") == link.fragment()
                ):
                    self.page.setTextCursor(QTextCursor(block))
