"""A progress bar on standard error, where that is a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from neuroloom.engine.workers import progress_callback


@contextmanager
def progress_bar(title: str) -> Iterator[None]:
    """Shows what the engine reports of the work inside."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task(title, total=1)
        with progress_callback(lambda share: bar.update(task, completed=share)):
            yield
