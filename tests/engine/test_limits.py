"""Files that would fill the memory are refused before they are decoded, and so are senseless arguments."""

import gzip
import io
import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import xlsxwriter

from neuroloom.engine import InputError, build
from neuroloom.engine.io.reader import read_table

CAPPED = """
import resource, sys
from pathlib import Path
import python_calamine
from neuroloom.engine.io.reader import read_table
from neuroloom.engine.errors import InputError
from neuroloom.engine.registry import is_model_file; from neuroloom.engine.registry import load

cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + 700_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        (load if is_model_file(path) else read_table)(path)
    except InputError as error:
        print(error)
"""
ROWS = {"x": np.arange(40.0), "y": ["no"] * 20 + ["yes"] * 20}


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def sheet_without_its_size():
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("CV900000", 1)
    with zipfile.ZipFile(packed) as parts:
        return zipped(
            {name: re.sub(b"<dimension [^>]*>", b"", parts.read(name)) for name in parts.namelist()}
        )


def ods(rows, columns):
    """A block of ones, followed by empty cells up to the sheet's ends, as LibreOffice writes them."""
    cells = (
        f'<table:table-row table:number-rows-repeated="{rows}">'
        f'<table:table-cell office:value-type="float" office:value="1" '
        f'table:number-columns-repeated="{columns}"/>'
        '<table:table-cell table:number-columns-repeated="1000"/></table:table-row>'
        '<table:table-row table:number-rows-repeated="900000">'
        '<table:table-cell table:number-columns-repeated="1024"/></table:table-row>'
    )
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f'<office:spreadsheet><table:table table:name="a">{cells}</table:table>'
            "</office:spreadsheet>",
        }
    )


@pytest.mark.skipif(sys.platform != "linux", reason="The cap on memory is Linux's.")
def test_files_that_would_fill_the_memory_are_refused_under_a_cap(tmp_path):
    records, weights = b'{"a":1,"y":2},' * 10**6, io.BytesIO()
    np.save(weights, np.array('{"nodes":[' + "{}," * 3_100_000))
    cases = {
        "a.json.gz": (gzip.compress(b"[" + records) + gzip.compress(records) * 60, "over 100 times its size"),
        "b.json.gz": (gzip.compress(b"[" + records * 4), "4,000,001 JSON objects and lists"),
        "c.json.gz": (gzip.compress(b'{"a":[' + b"1," * 21_000_000), "21,000,000 JSON values"),
        "d.json": (b'[{"' + b"k" * 10**6 + b'":{"a":1}}]', "names of over 1,000 characters"),
        "e.nloom": (zipped({"manifest.json": b"[" + b"[]," * 15_000_000 + b"[]]"}), "the limit is 20 MB"),
        "f.json": (b'{"nodes":[' + b"{}," * 3_100_000, "JSON objects and lists"),
        "g.npz": (zipped({"neuroloom.npy": weights.getvalue()}), "JSON objects and lists"),
        "h.graphml": (b"<graphml>" + b"<a/>" * 3_100_000 + b"</graphml>", "3,100,001 XML elements"),
        "i.graphml": ('<!DOCTYPE g [<!ENTITY e "ha">]><g>&e;</g>'.encode("utf-16"), "declares XML entities"),
        "j.xlsx": (sheet_without_its_size(), "900,000 rows of 100 columns"),
        "k.ods": (ods(90_000, 1000), "90,000 rows of 1,000 columns"),
    }
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path], capture_output=True, text=True, check=True
    )
    for (name, (_, cause)), said in zip(cases.items(), done.stdout.splitlines(), strict=True):
        assert name in said and cause in said


def test_the_empty_cells_of_a_sheet_do_not_count(tmp_path):
    (tmp_path / "small.ods").write_bytes(ods(30, 2))
    assert len(read_table(tmp_path / "small.ods").columns) == 2


def test_a_sparse_arff_is_refused_with_its_true_size(tmp_path):
    header = "".join(f"@attribute a{number} numeric\n" for number in range(9000))
    (tmp_path / "wide.arff").write_text(f"@relation r\n{header}@data\n" + "{1 1}\n% note\n" * 200_000)
    with pytest.raises(InputError, match="200,000 rows of 9,000 columns"):
        read_table(tmp_path / "wide.arff")


@pytest.mark.parametrize("edges", [-1, 0, 1.5, "3"])
def test_simplify_takes_a_whole_number_of_edges(edges):
    with pytest.raises(InputError, match="whole number from 1 up"):
        build(ROWS, "y").simplify(edges=edges)


def test_a_sweep_needs_values_and_takes_a_string_as_one():
    net = build(ROWS, "y", hidden=[2], epochs=2)
    with pytest.raises(InputError, match="at least one value"):
        net.sweep("width", [])
    assert [one["value"] for one in net.sweep("width", "12", folds=2)] == ["12"]


def test_an_unknown_task_is_refused():
    with pytest.raises(InputError, match="not “classify”"):
        build(ROWS, "y", task="classify")
    with pytest.raises(InputError, match="not “classify”"):
        build(ROWS, "y").bind(ROWS, "y", task="classify")
