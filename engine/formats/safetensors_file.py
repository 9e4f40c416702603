"""Reads and writes weights as safetensors."""

from pathlib import Path

import safetensors.numpy

from neuroloom.engine.formats.tensors import METADATA_KEY, from_tensors, to_tensors
from neuroloom.engine.project.project import Project


def write(project: Project, path: Path) -> None:
    tensors, description = to_tensors(project)
    path.write_bytes(safetensors.numpy.save(tensors, {METADATA_KEY: description}))


def read(path: Path) -> Project:
    with safetensors.safe_open(path, "np") as file:
        return from_tensors((file.metadata() or {}).get(METADATA_KEY), file.get_tensor)
