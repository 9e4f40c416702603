"""A project with strings planted all over it, and a search for them in any kind of file."""

import base64
import binascii
import contextlib
import html
import io
import re
import shutil
import subprocess
import zipfile
import zlib

import numpy as np
import pytest
from msgspec.structs import replace
from PySide6.QtGui import QImage

from neuroloom.engine import registry
from neuroloom.engine.evaluation import runs
from support.commands import neuroloom

ROWS, TEST_ROWS = 120, 30
TEST_NUMBER, LEFT_OUT_NUMBER = 5.43219876, 87654.321
OWN_NUMBER = 1.23456789
"""In a training row of a column in use."""
LEFT_OUT_NAMES = {"zqignored", "zqrenamed", "zqformer", "zqcode", "zqnumber"}
"""The report lists what was left out, and its command names those columns."""


def lines(rows, seed, first):
    draws = np.random.default_rng(seed)
    for row in range(rows):
        size, weight = draws.normal(size=2).round(3)
        cells = {
            "size": size,
            "kg": "zqbadcell" if row == 7 else weight,
            "colour": draws.choice(["red", "blue"]),
            "zqignored": draws.choice(["zqcell", "ZQCELL", "zqothercell"]),
            "zqformer": f"zqtext {seed} {row}",
            "zqcode": f"00{row % 3}",
            "zqnumber": LEFT_OUT_NUMBER if row % 9 == 0 else row % 7,
            "kind": "big" if size + weight > 0 else "small",
        }
        if row == 0:
            yield ",".join(cells)
        yield ",".join(map(str, (cells | (first if row == 3 else {})).values()))
        if row == 20:
            yield "# zqmidcomment"


def planted_project(tmp_path_factory):
    """The file of a trained project. Every planted string begins with "zq"."""
    folder = tmp_path_factory.mktemp("zqfolder")
    table, test, path = folder / "fruit.csv", folder / "later.csv", folder / "model.nloom"
    rows = lines(ROWS, 0, {"size": OWN_NUMBER})
    table.write_text("\n".join(["zqtitle of the survey", "# zqcomment", *rows, "Source: zqfooter"]))
    test.write_text("\n".join(lines(TEST_ROWS, 1, {"size": TEST_NUMBER, "colour": "zqtestclass"})))
    ignored = [f"--ignore={name}" for name in ("zqignored", "zqcode", "zqnumber")]
    neuroloom(
        *("train", table, "--target", "kind", "--hidden", 3, "--epochs", 20, "--json", *ignored),
        *("--rename", "zqformer=zqrenamed", "--rename", "kg=weight", f"--test-table={test}"),
        *("--ou", path, f"--trac={folder / 'trace.csv'}"),
    ).json()
    project = registry.load(path)
    project.runs = (replace(runs.with_current_run(project, "zqrun")[-1], table="zqearlier.csv"),)
    # What a deleted input leaves behind.
    source, feature = next(iter(project.encoding.sources.values())), project.encoding.inputs[0]
    project.encoding = replace(
        project.encoding,
        sources=project.encoding.sources | {"zqdeleted": replace(source, name="zqdeleted")},
        inputs=project.encoding.inputs
        | {999: replace(feature, label="zqdeleted", terms=(replace(feature.terms[0], column="zqdeleted"),))},
    )
    registry.save(project, path)
    return path


def layers(data):
    """The bytes, and all that can be unpacked or decoded from them."""
    yield data
    if zipfile.is_zipfile(io.BytesIO(data)):
        archive = zipfile.ZipFile(io.BytesIO(data))
        for name in archive.namelist():
            yield from layers(archive.read(name))
    elif data.startswith(b"%PDF"):
        if not shutil.which("pdftotext"):
            pytest.skip("needs Poppler")
        yield subprocess.run(
            ["pdftotext", "-raw", "-", "-"], input=data, capture_output=True, check=True
        ).stdout
        for stream in re.findall(rb"stream\r?\n(.*?)endstream", data, re.S):
            with contextlib.suppress(zlib.error):
                yield zlib.decompress(stream)
    elif data.startswith(b"\x89PNG"):
        image = QImage.fromData(data)
        yield " ".join(map(image.text, image.textKeys())).encode()
    else:
        yield html.unescape(data.decode(errors="ignore")).encode()
        for text in re.findall(rb"[A-Za-z0-9+/]{64,}={0,2}", data):
            with contextlib.suppress(binascii.Error):
                yield from layers(base64.b64decode(text))


def found(path):
    """The planted strings and numbers in a file. Without its zero bytes, wide text reads as ASCII."""
    strings = LEFT_OUT_NAMES | {
        *("zqtitle", "zqcomment", "zqmidcomment", "zqfooter", "zqbadcell", "zqcell", "zqothercell"),
        *("zqtext", "zqtestclass", "zqfolder", "zqrun", "zqearlier", "zqdeleted", "zqnote"),
    }
    hits = set()
    for data in layers(path.read_bytes()):
        text = data.replace(b"\0", b"").lower()
        hits |= {string for string in strings if string.encode() in text}
        for number in (TEST_NUMBER, LEFT_OUT_NUMBER, OWN_NUMBER):
            spellings = str(number)[:8].encode(), np.float64(number).tobytes(), np.float32(number).tobytes()
            hits |= {number for spelling in spellings if spelling in data}
    return hits
