"""Networks, data, training and files. No Qt, no printing.

The names in `__all__` are the public Python API. Every module below this one is private.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neuroloom.engine.api.net import Net, Report, build, generate, load, mark
    from neuroloom.engine.errors import InputError

__all__ = ["InputError", "Net", "Report", "build", "generate", "load", "mark"]


def __getattr__(name: str) -> object:
    """Loads the API on first use, so that importing one engine module does not import them all."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from neuroloom.engine.api import net

    return vars(net)[name]
