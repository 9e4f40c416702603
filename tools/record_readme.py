"""Records the README's animation from the real window. Needs Pillow, and a display or `xvfb-run`.

python tools/record_readme.py
"""

import tempfile
from pathlib import Path

from PIL import Image
from PySide6.QtCore import QSettings, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from neuroloom.engine.compute import runtime
from neuroloom.gui.files.projects import examples
from neuroloom.gui.shell.window import MainWindow
from neuroloom.gui.widgets.theme import theme

TARGET = Path(__file__).resolve().parent.parent / "docs" / "images" / "training.gif"
SHOWN_EPOCHS = (0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 64, 80)


def record(window: MainWindow) -> list[Image.Image]:
    frames = []
    for epoch in SHOWN_EPOCHS:
        while window.document.training_state.epoch < epoch or window.runner.is_training:
            window.commands.run("step") if not window.runner.is_training else QTest.qWait(5)
        QTest.qWait(400)
        image = window.grab().toImage()
        frames.append(
            Image.frombytes("RGBA", image.size().toTuple(), bytes(image.constBits()), "raw", "BGRA").convert(
                "RGB"
            )
        )
    return frames


def main() -> None:
    runtime.compile_kernels()
    application = QApplication([])
    theme.apply("light")
    with tempfile.TemporaryDirectory() as folder:
        window = MainWindow(QSettings(f"{folder}/window.ini", QSettings.Format.IniFormat))
        window.setWindowState(Qt.WindowState.WindowNoState)
        window.resize(1366, 768)
        window.files.open_example(next(one for one in examples() if "penguins" in one.title))
        window.show()
        frames = record(window)
    # The trained network comes first, for viewers that do not animate. One palette keeps the file small.
    both = Image.new("RGB", (frames[0].width, 2 * frames[0].height))
    both.paste(frames[0])
    both.paste(frames[-1], (0, frames[0].height))
    palette = both.quantize(255, Image.Quantize.MEDIANCUT, kmeans=3)
    first, *rest = (
        frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in (frames[-1], *frames[:-1])
    )
    TARGET.parent.mkdir(exist_ok=True)
    first.save(
        TARGET, save_all=True, append_images=rest, duration=[2500, 900] + [220] * (len(rest) - 1), loop=0
    )
    application.exit()


if __name__ == "__main__":
    main()
