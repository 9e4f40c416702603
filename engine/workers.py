"""The far end of a background job. It lives here so that a spawned process need not import Qt."""

import multiprocessing
import os
import threading
import traceback
from collections.abc import Callable, Generator
from typing import Any, Literal

from neuroloom.engine.errors import InputError

Message = tuple[Literal["value", "progress", "refusal", "fault", "end"], Any]


def deliver(job: Callable[[], Any], send: Callable[[Message], None]) -> None:
    """Sends the job's result, or each value that it yields, and then how it ended."""
    try:
        result = job()
        for value in result if isinstance(result, Generator) else [result]:
            send(("value", value))
    except InputError as error:
        send(("refusal", str(error)))
    except Exception:
        send(("fault", traceback.format_exc()))
    else:
        send(("end", None))


def serve(connection: Any) -> None:
    """Runs the one job that comes down a pipe."""
    threading.Thread(target=exit_with_parent, daemon=True).start()
    job, arguments = connection.recv()
    deliver(lambda: job(*arguments), connection.send)


def exit_with_parent() -> None:
    """A solver must not run on after the window has been killed."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
