"""Builds archives by hand, and checks those that torch writes."""

import io
import zipfile

import verglas
from tests.support import archive_of, assert_matches_torch
from verglas.dialects import script
from verglas.frontend import import_archive

EMPTY_ROOT = b"\x80\x02c__torch__\nM\n)\x81}b."


def imported(content):
    module = import_archive(io.BytesIO(content))
    module.verify()
    return module


def loaded(content):
    imported(content)
    return verglas.load(io.BytesIO(content))


def missing_from(content):
    return [
        op.label.data for op in imported(content).walk() if isinstance(op, script.UnsupportedOp)
    ]


def check(module, *calls, tolerance=1e-4):
    """Compares with torch over calls of `forward`, each given as a tuple of arguments."""
    imported(archive_of(module))
    assert_matches_torch(module, [("forward", call) for call in calls], tolerance=tolerance)


def records_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


def zipped(records, compression=zipfile.ZIP_STORED):
    """An archive of the records that are not None."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        for name, content in records.items():
            if content is not None:
                archive.writestr(f"model/{name}", content)
    return stream.getvalue()


def handwritten(code, version=10, root=EMPTY_ROOT):
    """An archive whose root is of the class `M` in this code."""
    records = {"data.pkl": root, "constants.pkl": b"\x80\x02).", "code/__torch__.py": code}
    return zipped({**records, "version": str(version)})


def with_forward(signature, *lines, version=10):
    """An archive with one method, given as in `x: int) -> int` and the lines of its body."""
    heading = f"class M(Module):\n  def forward(self: __torch__.M, {signature}:\n"
    return handwritten(heading + "".join(f"    {line}\n" for line in lines), version)
