"""The manual: the pages of docs/, shown offline."""

from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QColor, QDesktopServices, QTextBlock, QTextCursor, QTextFrameFormat, QTextTable
from PySide6.QtWidgets import QDialog, QListWidget, QTextBrowser, QWidget

from neuroloom.gui.theme import theme
from neuroloom.gui.widgets import frame, row

FOLDER = Path(__file__).resolve().parents[2] / "docs"
PAGES = (
    *("window", "circuits", "training", "reading-tables", "inside", "comparing", "lessons", "formats"),
    *("command-line", "python", "performance", "architecture"),
)


class Manual(QDialog):
    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setWindowTitle("Neuroloom manual")
        self._texts = [(FOLDER / f"{name}.md").read_text("utf-8") for name in PAGES]
        self.contents, self.page = QListWidget(), QTextBrowser(openLinks=False)
        self.contents.setAccessibleName("Contents")
        self.contents.addItems([text.partition("\n")[0].lstrip("# ") for text in self._texts])
        self.contents.setFixedWidth(round(220 * theme.scale))
        self.contents.setSpacing(3)
        self.contents.setWordWrap(True)
        self.page.setAccessibleName("Page")
        self.page.setFrameShape(QTextBrowser.Shape.NoFrame)
        self.setLayout(row(self.contents, frame(role="rule"), self.page, spacing=0))
        self.contents.currentRowChanged.connect(self._show)
        self.page.anchorClicked.connect(self._follow)
        self.contents.setCurrentRow(0)
        self.resize(min(1040, window.width() - 80), window.height() - 60)
        self.show()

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
        if name in PAGES:
            self.contents.setCurrentRow(PAGES.index(name))
        if link.fragment():
            self.page.moveCursor(QTextCursor.MoveOperation.End)
            for block in self._blocks():
                if (
                    block.blockFormat().headingLevel()
                    and block.text().lower().replace(" ", "-") == link.fragment()
                ):
                    self.page.setTextCursor(QTextCursor(block))
