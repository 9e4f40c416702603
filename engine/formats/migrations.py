"""Brings the manifest of an older project file up to the present version, a step at a time."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import asdict

from neuroloom.engine.formats.files import check_version
from neuroloom.engine.project.settings import Settings

Fields = dict[str, Any]


def _from_version_1(fields: Fields) -> Fields:
    """Adds `chosen`, which version 1 lacked: for a drawn network, every setting that is not a default."""
    settings, defaults = fields.get("settings", {}), asdict(Settings())
    del defaults["learning_rate"]  # It went with the optimiser.
    changed = [name for name, value in defaults.items() if name in settings and settings[name] != value]
    return fields | {"chosen": changed if fields.get("drawn", True) else []}


def _from_version_2(fields: Fields) -> Fields:
    """Renames two fields of the dataset. The fields that version 3 adds default to what 2 meant."""
    if (data := fields.get("data")) is not None:
        data["is_goal"] = data.pop("is_truth_table", False)
        data["subsets"] = data.pop("parts")
    return fields


STEPS: tuple[Callable[[Fields], Fields], ...] = (_from_version_1, _from_version_2)
VERSION = len(STEPS) + 1


def migrate(fields: Fields, version: int) -> Fields:
    check_version(version, VERSION)
    for step in STEPS[version - 1 :]:
        fields = step(fields)
    return fields
