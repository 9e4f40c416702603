"""What surrounds the window while it runs: its start, garbage collection and the last safety net."""

import gc
import logging
import logging.handlers
import signal
import sys
from contextlib import suppress
from pathlib import Path
from types import TracebackType

import platformdirs
from PySide6.QtCore import QSettings, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication
from threadpoolctl import threadpool_limits

from neuroloom.gui.files.examples import FOLDER, examples
from neuroloom.gui.files.recovery import Recovery
from neuroloom.gui.theme import theme
from neuroloom.gui.window import Window

COLLECT_MILLISECONDS = 250


def run(application: QApplication, path: Path | None) -> int:
    application.setApplicationName("Neuroloom")
    application.setWindowIcon(QIcon(str(FOLDER / "icon.svg")))
    # More threads would only take the trainer's core away from it.
    threadpool_limits(1)
    # The window otherwise waits 5 ms each time that it needs the GIL back from a thread.
    sys.setswitchinterval(0.0005)
    data_folder = platformdirs.user_data_path("neuroloom", appauthor=False)
    preferences = QSettings(
        str(platformdirs.user_config_path("neuroloom", appauthor=False) / "window.ini"),
        QSettings.Format.IniFormat,
    )
    theme.apply(str(preferences.value("theme", "system")))
    application.styleHints().colorSchemeChanged.connect(lambda: theme.apply())
    # Under a style sheet, each widget would be styled again whenever it is put into a parent.
    application.setStyleSheet("")
    window = Window(preferences)
    theme.apply()
    report_faults(window, data_folder / "faults.log")
    if path is None:
        window.files.open_example(examples()[0])
        window.commands.run("gallery")
    else:
        window.files.open(path)
    window.show()
    recovery = Recovery(window.document, data_folder / "recovery", window.files.may_discard)
    recovery.offer()
    window.recent_menu.aboutToShow.connect(lambda: recovery.list_in(window.recent_menu))
    QTimer.singleShot(300, window, window.runner.prepare)
    collect_on_this_thread(window)
    signal.signal(signal.SIGINT, lambda *_: QTimer.singleShot(0, window, window.close))
    code = application.exec()
    recovery.close()
    return code


def report_faults(window: Window, log_path: Path) -> None:
    """An unexpected exception is logged and shown, and the program goes on so that the user can save."""
    log = logging.getLogger("neuroloom")
    log.addHandler(logging.StreamHandler())
    with suppress(OSError):
        log_path.parent.mkdir(parents=True, exist_ok=True)
        handler = logging.handlers.RotatingFileHandler(
            log_path, maxBytes=1 << 20, backupCount=1, encoding="utf-8"
        )
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        log.addHandler(handler)

    def report(kind: type[BaseException], fault: BaseException, trace: TracebackType | None) -> None:
        log.error("Unexpected fault", exc_info=(kind, fault, trace))
        summary = f"{kind.__name__}: {str(fault).strip().rpartition(chr(10))[2][:120]}"
        text = f"Something went wrong ({summary}). You can still save. The details are in {log_path}."
        window.document.notify(text, "error", window.commands.offer("save_as"))

    sys.excepthook = report


def collect_on_this_thread(window: Window) -> None:
    """Left to itself, Python's collector may run on a worker and destroy Qt objects there."""

    def collect() -> None:
        due = [count > limit for count, limit in zip(gc.get_count(), gc.get_threshold(), strict=True)]
        if due[0]:
            gc.collect(2 if due[2] else 1 if due[1] else 0)

    gc.freeze()
    gc.disable()
    timer = QTimer(window, interval=COLLECT_MILLISECONDS)
    timer.timeout.connect(collect)
    timer.start()
