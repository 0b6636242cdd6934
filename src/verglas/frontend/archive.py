"""The zip container: what kind of file it is, and its records, checked."""

from __future__ import annotations

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np

from verglas.errors import Error, FormatError, UnsupportedError
from verglas.frontend import limits
from verglas.frontend.raw_names import name_of, open_with_raw_names
from verglas.operators.dtypes import Array

NEWEST_VERSION = 10

_CHUNK_BYTES = 1 << 18
_ZIP_FAILURES = (
    *(zipfile.BadZipFile, zlib.error, struct.error),
    *(EOFError, OSError, OverflowError, RuntimeError, ValueError),
)

_RESAVE = "save the model with torch.jit.script(model).save(path)"
_CHECKPOINT = (
    "this is a torch.save checkpoint, which holds no code; "
    f"load it into its model in PyTorch, then {_RESAVE}"
)
_EXPORTED = (
    "this is a .pt2 file from torch.export; convert it with "
    "torch.jit.trace(torch.export.load(path).module(), example_inputs).save(new_path)"
)
_FLATBUFFER = f"this is a flatbuffer .ptl file for the mobile interpreter; {_RESAVE}"
_EARLY = "this archive is from before torch 1.3; load and save it with torch 1.4"
_BY_MAGIC = {
    (0, b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46"): _CHECKPOINT,
    (4, b"PTMF"): _FLATBUFFER,
    (0, b"version https://git-lfs"): "this is a Git LFS pointer; fetch the model with git lfs pull",
}
_BY_RECORD = {
    "archive_format": _EXPORTED,
    "serialized_exported_program.json": _EXPORTED,
    ".data/extern_modules": f"this is a torch.package file; import it in PyTorch, then {_RESAVE}",
    "model.json": _EARLY,
    "data.pkl": _CHECKPOINT,
}


class Archive:
    """The records under an archive's top folder. Their names never reach the file system."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file if file.seekable() else io.BytesIO(file.read())
        self.zip = _open_zip(self.file)
        self.text_left = limits.TEXT_BYTES
        self.data_left = limits.DATA_BYTES + limits.DATA_GROWTH * self.file.seek(0, io.SEEK_END)
        self.records = _records(self.zip)
        self._check_kind()
        self.version = self._version()
        self.big_endian = self._byte_order() == b"big"

    def _check_kind(self) -> None:
        names = self.records
        has_code = "data.pkl" in names and any(name.startswith("code/") for name in names)
        if "constants.pkl" not in names and not has_code:
            known = (message for name, message in _BY_RECORD.items() if name in names)
            raise _other_kind(next(known, "this zip file is not a TorchScript archive"))

    def _version(self) -> int:
        text = self.read(".data/version" if ".data/version" in self.records else "version").strip()
        if not (text.isdigit() and len(text) < 10):
            raise FormatError("the archive's version is not a number")
        if int(text) > NEWEST_VERSION:
            raise FormatError(
                f"the archive has version {int(text)}, and verglas reads up to {NEWEST_VERSION}"
            )
        return int(text)

    def _byte_order(self) -> bytes:
        order = self.read("byteorder") if "byteorder" in self.records else b"little"
        if order not in (b"little", b"big"):
            raise FormatError("the archive's byte order is neither little nor big")
        return order

    def record(self, name: str) -> zipfile.ZipInfo:
        if name not in self.records:
            raise FormatError(f"the record {name!r} is missing from the archive")
        info = self.records[name]
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise FormatError(f"the record {name!r} is compressed by a method other than deflate")
        return info

    def read(self, name: str) -> bytes:
        """Source code or a pickle."""
        info = self.record(name)
        self.text_left -= info.file_size
        if self.text_left < 0:
            raise limits.Exceeded(
                f"code and pickles exceed the limit of {limits.TEXT_BYTES >> 20} MiB"
            )
        return self._copy(name, info).tobytes()

    def array(self, name: str) -> Array:
        """A record's bytes in memory of their own: a map would change with the file."""
        info = self.record(name)
        self.data_left -= info.file_size
        if self.data_left < 0:
            raise limits.Exceeded(f"the record {name!r} exceeds the limit on decompressed size")
        return self._copy(name, info)

    def _copy(self, name: str, info: zipfile.ZipInfo) -> Array:
        array, filled = np.empty(info.file_size, np.uint8), 0
        with _reading(name), self.zip.open(info) as record:
            while chunk := record.read(_CHUNK_BYTES):
                array.data[filled : filled + len(chunk)] = chunk
                filled += len(chunk)
        if filled < info.file_size:
            raise FormatError(f"the record {name!r} is short: {filled} of {info.file_size} bytes")
        return array


def _other_kind(message: str) -> Error:
    is_torchscript = message in (_FLATBUFFER, _EARLY)
    return UnsupportedError(message) if is_torchscript else FormatError(message)


def _open_zip(file: BinaryIO) -> zipfile.ZipFile:
    head = file.read(32)
    for (offset, magic), message in _BY_MAGIC.items():
        if head.startswith(magic, offset):
            raise _other_kind(message)
    try:
        return open_with_raw_names(file)
    except _ZIP_FAILURES as error:
        if head.startswith(b"PK"):
            raise FormatError(f"the archive is truncated or damaged: {error}") from None
        reason = "it is not a zip file" if head else "the file is empty"
        raise FormatError(f"this is not a TorchScript archive: {reason}") from None


def _records(file: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    # Archivers add folders of their own, such as __MACOSX, so the pickle marks the right one.
    paths = [(*name_of(info).partition("/")[::2], info) for info in file.infolist()]
    top = next((folder for folder, name, _ in paths if name == "data.pkl"), None)
    return {
        name or folder: info
        for folder, name, info in paths
        if top in (None, folder) and not info.filename.endswith("/")
    }


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except _ZIP_FAILURES as error:
        if "Bad CRC" in str(error):
            raise FormatError(
                f"the record {name!r} fails its checksum: the file is damaged"
            ) from None
        raise FormatError(f"the record {name!r} is truncated or damaged: {error}") from None
