"""Networks, data, training and files. No Qt, no printing.

The names in `__all__` are the public Python API. Every module below this one is private.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neuroloom.engine.api import InputError, Net, Report, build, load

__all__ = ["InputError", "Net", "Report", "build", "load"]


def __getattr__(name: str) -> object:
    """Loads the API on first use, so that importing one engine module does not import them all."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from neuroloom.engine import api

    return getattr(api, name)
