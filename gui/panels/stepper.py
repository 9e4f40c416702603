"""One step of training, worked through page by page."""

from neuroloom.gui.panel import Panel


class StepperPanel(Panel):
    def applies(self) -> bool:
        return False
