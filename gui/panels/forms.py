"""A two-column form whose rows come and go."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QFormLayout, QWidget

from neuroloom.gui.widgets import label, plain_tooltip


class FormLayout(QFormLayout):
    def __init__(self) -> None:
        super().__init__()
        self.setContentsMargins(0, 0, 0, 0)
        self.setHorizontalSpacing(8)
        self.setVerticalSpacing(5)
        self.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def add_field(self, title: str, field: QWidget, tip: str = "") -> None:
        field.setToolTip(plain_tooltip(tip))
        if title:
            name = label(title, "muted")
            name.setToolTip(field.toolTip())
            self.addRow(name, field)
        else:
            self.addRow(field)

    def set_field_visible(self, field: QWidget, is_shown: object) -> None:
        if self.isRowVisible(field) != bool(is_shown):
            self.setRowVisible(field, bool(is_shown))


def set_tristate(box: QCheckBox, flags: set[bool]) -> None:
    """Half ticked where the selected things differ."""
    states = Qt.CheckState
    box.setTristate(len(flags) > 1)
    box.setCheckState(
        states.PartiallyChecked if len(flags) > 1 else states.Checked if True in flags else states.Unchecked
    )
