"""Moving to `arrays`."""

from neuroloom.engine.arrays import ZERO_TOLERANCE, snap_to_zero

__all__ = ["ZERO_TOLERANCE", "snap_to_zero"]
