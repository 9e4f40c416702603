"""A zip of JSON documents and NumPy arrays. In a document, an array is the name of its member."""

import json
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from neuroloom.engine.data.table import ALWAYS_UNPACKED, check_bytes
from neuroloom.engine.errors import InputError
from neuroloom.engine.formats.files import MEGABYTE, require

MAX_COMPRESSED = 16 * MEGABYTE
"""Larger archives are stored as they are: deflating floats is slow and gains little."""
MAX_INFLATED_JSON = 20 * MEGABYTE
MAX_EXPANSION = 20


def write_archive(path: Path, documents: dict[str, Any]) -> None:
    """Writes each document as a JSON member, and each array within them as an `.npy` member."""
    arrays: dict[str, NDArray[Any]] = {}
    names: dict[int, str] = {}

    def member_name(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"A {type(value).__name__} cannot be saved.")
        name = names.setdefault(id(value), f"arrays/{len(arrays)}.npy")  # Runs share their split.
        arrays[name] = value
        return name

    plain = msgspec.to_builtins(documents, str_keys=True, enc_hook=member_name)
    texts = {name: _json(document) for name, document in plain.items()}
    size = sum(map(len, texts.values())) + sum(array.nbytes for array in arrays.values())
    method = zipfile.ZIP_DEFLATED if size <= MAX_COMPRESSED else zipfile.ZIP_STORED
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        for name, text in texts.items():
            with archive.open(name, "w") as member:
                member.write(text)
        for name, array in arrays.items():
            with archive.open(name, "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _json(document: Any) -> bytes:
    try:
        text = json.dumps(document, ensure_ascii=False, allow_nan=False)
    except ValueError as error:
        raise InputError("The project holds a number that is not finite.") from error
    return text.encode(errors="replace")  # A table is named after its file, whose name need not be Unicode.


class Archive(zipfile.ZipFile):
    """Reads an archive, and refuses one that would unpack to far more than its own size."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._arrays: dict[str, NDArray[Any]] = {}
        members, self._size = self.infolist(), path.stat().st_size
        limit = max(ALWAYS_UNPACKED, MAX_EXPANSION * self._size)
        check_bytes(sum(member.file_size for member in members), limit, "It would unpack to")
        # Other methods are unpacked without regard to the declared size.
        plain = {member.compress_type for member in members} <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
        require(plain, "It is compressed by a method other than deflate.")

    def document(self, name: str) -> Any:
        require(name in self.NameToInfo, f"It lacks its part “{name}”.")
        size = self.getinfo(name).file_size
        # Decoded JSON takes up to 25 times its size. `write_archive` never compresses a large document.
        check_bytes(size, max(MAX_INFLATED_JSON, self._size), f"Its part “{name}” would unpack to")
        with self.open(name) as member:
            return msgspec.json.decode(member.read(size + 1))

    def array(self, name: str) -> NDArray[Any]:
        if name not in self._arrays:
            require(name in self.NameToInfo, f"It lacks its part “{name}”.")
            with self.open(name) as member:
                self._arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
                # The checksum is only verified at the end of a member.
                require(not member.read(1), f"Its part “{name}” is longer than its array.")
        return self._arrays[name]

    def convert(self, document: Any, kind: Any) -> Any:
        """Validates a document as the given type, and reads its arrays."""
        return msgspec.convert(document, kind, str_keys=True, dec_hook=self._resolve)

    def _resolve(self, _kind: type, value: Any) -> Any:
        return self.array(value) if isinstance(value, str) else value
