"""Starts Neuroloom: a subcommand, or else the window."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neuroloom.engine.project.project import Project


def use_this_clone() -> None:
    """Makes `import neuroloom` find the folder of this file, whatever is installed."""
    spec = ModuleSpec("neuroloom", None, is_package=True)
    spec.submodule_search_locations = [str(Path(__file__).resolve().parent)]
    sys.modules["neuroloom"] = module_from_spec(spec)


def render(project: "Project", format_name: str) -> bytes:
    """Returns the content of a drawing or a PDF report. Qt is loaded only when this is called."""
    from neuroloom.gui.shell.launch import load_qt

    load_qt()
    from neuroloom.gui.export.offscreen import render_offscreen

    return render_offscreen(project, format_name)


def open_window(path: Path | None) -> int:
    """Runs the window, on a file if one is given, and returns the exit code."""
    from neuroloom.gui.shell.launch import launch

    return launch(path)


def main() -> int:
    from neuroloom.cli.app import run

    return run(sys.argv[1:], open_window, render)


# Spawned worker processes import this file again under the second name.
if __name__ in ("__main__", "__mp_main__"):
    use_this_clone()
if __name__ == "__main__":
    sys.exit(main())
