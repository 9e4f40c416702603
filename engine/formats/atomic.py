"""Writing a file so that a failure leaves the old one whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from neuroloom.engine.errors import InputError
from neuroloom.engine.workers import report_progress

IN_USE = (5, 32)
"""What Windows answers on replacing a file that another program holds."""


def check_writable(path: Path) -> None:
    """Raises what can be known beforehand, so that long work is not done in vain."""
    # Unlike their namesakes in pathlib, these answer False where the system refuses to say.
    if not os.path.isdir(path.parent):  # noqa: PTH112
        raise InputError(f"{path} cannot be written: there is no folder {path.parent}.")
    exists = os.path.exists(path)  # noqa: PTH110
    if exists and not path.is_file():
        raise InputError(f"{path} cannot be written: it is a folder or a device.")
    if not os.access(path if exists else path.parent, os.W_OK):
        raise InputError(f"{path} cannot be written: {'it' if exists else 'its folder'} is read-only.")


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Gives a new file with the same extension to fill, which takes the place of `path` on success."""
    check_writable(path)
    target = Path(os.path.realpath(path))  # A link stays a link.
    draft = target.with_name(f".neuroloom-{secrets.token_hex(6)}{path.suffix}")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        report_progress()  # The last place at which a cancel leaves the old file.
        try:
            draft.replace(target)
        except PermissionError as error:
            if getattr(error, "winerror", None) not in IN_USE:
                raise
            raise InputError(
                f"{path} cannot be written: it is open in another program, such as Excel. "
                "Close it there, or save under another name."
            ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text_atomically(path: Path, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
