"""Reads and writes weights as NumPy's `.npz`."""

from pathlib import Path
from typing import Any

import numpy as np

from neuroloom.engine.formats.archive import Archive
from neuroloom.engine.formats.tensors import METADATA_KEY, from_tensors, to_tensors
from neuroloom.engine.project.project import Project


def write(project: Project, path: Path) -> None:
    tensors, description = to_tensors(project)
    arrays: dict[str, Any] = {**tensors, METADATA_KEY: np.array(description)}
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays)


def read(path: Path) -> Project:
    with Archive(path) as archive:
        described = f"{METADATA_KEY}.npy" in archive.namelist()
        description = str(archive.array(f"{METADATA_KEY}.npy")) if described else None
        return from_tensors(description, lambda name: archive.array(f"{name}.npy"))
