"""Opens a zip file whose names are any bytes.

torch names the top folder after the file, and marks it as UTF-8 whether it is or not. `zipfile`
then refuses the archive, so it gets to see the headers without that mark.
"""

from __future__ import annotations

import struct
import zipfile
from typing import BinaryIO, cast

_UTF8_MARK = 0x08
_MARK_IN_LOCAL_HEADER, _MARK_IN_DIRECTORY = 7, 9
_ENTRY = struct.Struct("<28x3H12x")
"""Of the directory. It gives the lengths of the name, extra field and comment that follow."""
_ENTRY_SIGNATURE = b"PK\x01\x02"


class _Unmarked:
    def __init__(self, file: BinaryIO) -> None:
        self.file, self.seek, self.tell, self.seekable = file, file.seek, file.tell, file.seekable
        self.local_headers: set[int] | None = None
        """Their offsets, once the directory has been read."""

    def read(self, size: int = -1) -> bytes:
        start, data = self.tell(), self.file.read(size)
        if self.local_headers is None:
            return _unmarked_directory(data)
        if start not in self.local_headers or len(data) <= _MARK_IN_LOCAL_HEADER:
            return data
        header = bytearray(data)
        header[_MARK_IN_LOCAL_HEADER] &= ~_UTF8_MARK
        return bytes(header)


def _unmarked_directory(data: bytes) -> bytes:
    entries, at = bytearray(data), 0
    while data.startswith(_ENTRY_SIGNATURE, at) and at + _ENTRY.size <= len(data):
        entries[at + _MARK_IN_DIRECTORY] &= ~_UTF8_MARK
        at += _ENTRY.size + sum(_ENTRY.unpack_from(data, at))
    return bytes(entries)


def open_with_raw_names(file: BinaryIO) -> zipfile.ZipFile:
    unmarked = _Unmarked(file)
    opened = zipfile.ZipFile(cast("BinaryIO", unmarked), metadata_encoding="latin-1")
    unmarked.local_headers = {info.header_offset for info in opened.infolist()}
    return opened


def name_of(info: zipfile.ZipInfo) -> str:
    return info.orig_filename.encode("latin-1").decode(errors="surrogateescape")
