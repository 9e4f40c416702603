"""Finds the subcommand, runs it, and turns bad input into exit code 2."""

import argparse
import ctypes
import errno
import importlib
import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from neuroloom.engine.errors import InputError

if TYPE_CHECKING:
    from neuroloom.engine.project.project import Project

# Each has a module here with `configure(parser)` and `run(arguments)`, imported only when it is used.
COMMANDS = {
    "inspect": "Say how a table is read.",
    "train": "Build or load a network, train it on a table and report its score.",
    "predict": "Print a model's predictions for a table, as CSV.",
    "score": "Score a model on a table that holds the answers.",
    "explain": "Print what each column contributes to each row's prediction, as CSV.",
    "export": "Write a model in the format that the file's extension names.",
    "compare": "Cross-validate several networks on one table.",
    "generate": "Print a table made from a formula, as CSV.",
    "logic": "Build a perceptron circuit from formulas or a truth table.",
    "truth-table": "Print a model's outputs for every pattern of 0 and 1, as CSV.",
    "exercise": "Make an exercise of a project's goal or table.",
    "mark": "Mark models against an exercise, as CSV.",
}
DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def run(
    argv: Sequence[str],
    open_window: Callable[[Path | None], int],
    render: Callable[["Project", str], bytes],
) -> int:
    """Runs a subcommand, or opens the window, and returns the exit code.

    Subcommands find `render` among their arguments, which keeps Qt out of this package.
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        if not argv or argv[0] not in COMMANDS:
            with _standard_streams():
                path = _window_file(argv)
            return open_window(path)
        command = importlib.import_module(f"neuroloom.cli.{argv[0].replace('-', '_')}")
        parser = argparse.ArgumentParser(f"neuroloom {argv[0]}", description=COMMANDS[argv[0]])
        parser.set_defaults(render=render, words=argv[1:])
        command.configure(parser)
        from threadpoolctl import threadpool_limits

        # As in the window: on busy cores more threads are slower, and their sums would not repeat exactly.
        with _standard_streams(), threadpool_limits(1, "blas"):
            command.run(parser.parse_intermixed_args(argv[1:]))
    except InputError as error:
        return _refuse(str(error))
    except OSError as error:
        # The reader has gone, as with `| head`. Windows calls a closed pipe an invalid argument.
        is_closed = error.errno == errno.EPIPE or (error.errno, error.filename) == (errno.EINVAL, None)
        if not is_closed and error.errno not in DISK_FULL:
            raise
        _discard(sys.stdout)
        return 0 if is_closed else _refuse(f"The output cannot be written: {error.strerror}.")
    except KeyboardInterrupt:
        return 130
    return 0


def _refuse(message: str) -> int:
    """Shows an error message, and returns the exit code for bad input."""
    if sys.platform == "win32" and sys.stderr is None:
        ctypes.windll.user32.MessageBoxW(None, message, "Neuroloom", 0x10)
    try:
        print(f"neuroloom: {message}", file=sys.stderr)
    except OSError:
        _discard(sys.stderr)
    return 2


def _discard(stream: TextIO) -> None:
    """Drops what a stream could not write, or Python would complain again while flushing at exit."""
    with suppress(io.UnsupportedOperation):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def _standard_streams() -> Iterator[None]:
    """Provides standard streams, which Windows denies a program without a console, and flushes them."""
    out = sys.stdout or io.StringIO()
    if isinstance(out, io.TextIOWrapper) and isinstance(out.buffer, io.FileIO):
        # Under `python -u`, the part of a write that finds no room would be dropped without an error.
        out = open(out.fileno(), "w", 1, out.encoding, out.errors, closefd=False)  # noqa: SIM115
    with redirect_stdout(out), redirect_stderr(sys.stderr or io.StringIO()):
        try:
            yield
        finally:
            out.flush()


def _window_file(words: Sequence[str]) -> Path | None:
    """Parses a command line without a subcommand. Returns the file to open in the window, if any."""
    commands = "\n".join(f"  {name:<13}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        "neuroloom",
        usage="neuroloom [FILE]\n       neuroloom COMMAND ...",
        description="Draw a neural network and watch it learn.",
        epilog=f"commands (each has its own --help):\n{commands}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="FILE", help="a model or table to open in the window"
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    arguments, extra = parser.parse_known_args(words)
    if arguments.version:
        from importlib import metadata

        print(f"Neuroloom {metadata.version('neuroloom')}")
        parser.exit()
    path: Path | None = arguments.file
    # Path.exists raises on a name that is too long, such as a pasted formula.
    if path is not None and not os.path.exists(path):  # noqa: PTH110
        raise InputError(f"{path} is neither a file nor a command. The commands are {', '.join(COMMANDS)}.")
    if extra:
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    return path
