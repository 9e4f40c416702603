"""Runs the command line in this process."""

import contextlib
import io
import json
from typing import NamedTuple

from neuroloom import main
from neuroloom.cli.app import run


class Result(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


def neuroloom(*words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = run([str(word) for word in words], main.open_window, main.render)
        except SystemExit as stop:
            code = stop.code
    return Result(code, out.getvalue(), err.getvalue())
