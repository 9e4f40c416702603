"""The loss history as CSV."""

import math

from neuroloom.engine.project.state import LossHistory


def history_csv(history: LossHistory) -> str:
    """The validation loss is empty where there were no validation rows."""
    lines = [
        f"{epoch:.0f},{training!r},{validation if math.isfinite(validation) else ''}\n"
        for epoch, training, validation in history.points.tolist()
    ]
    return "epoch,training_loss,validation_loss\n" + "".join(lines)
