"""Writes a file whole or not at all. Everything that verglas writes goes through here."""

from __future__ import annotations

import codecs
import os
import secrets
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from verglas.errors import UsageError

if sys.platform != "win32":
    import fcntl

ARCHIVE_START = b"PK\x03\x04"
_DRAFT = ".verglas-{}.part"
_DRAFT_DIGITS = 16


def output(path: Path) -> AbstractContextManager[BinaryIO]:
    """The file to write for a path that a user gave."""
    if is_stream(path):
        return path.open("wb")
    if path.suffix != ".npz" and is_archive(path):
        raise UsageError(f"{path} is an archive, which this would destroy; name another file")
    if not (folder := path.resolve().parent).is_dir():
        raise UsageError(f"there is no folder {folder}")
    return replacing(path)


def as_text(stream: BinaryIO) -> TextIO:
    """UTF-8 with no buffer of its own, so it needs no flushing or closing."""
    return cast(TextIO, codecs.getwriter("utf-8")(stream))


def is_stream(path: Path) -> bool:
    """Whether it is a device, a pipe or an open descriptor, which no file may replace."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            return True
    except FileNotFoundError:
        return False
    while not any(map(path.parent.resolve().match, ("/proc/*/fd", "/dev/fd"))):
        if not path.is_symlink():
            return False
        path = path.parent / path.readlink()
    return True


def is_archive(path: Path) -> bool:
    # By its start: `zipfile` looks near the end, where a save's weights can look like anything.
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return stream.read(4) == ARCHIVE_START
    return False


@contextmanager
def replacing(path: Path, mode: int = 0o666, durable: bool = True) -> Iterator[BinaryIO]:
    """A draft that takes the place of the file, or of a link's target, once it is complete.

    A new file gets `mode` less the umask. One that is `durable` is also whole after a power cut.
    """
    target = Path(os.path.realpath(path))
    draft = target.with_name(_DRAFT.format(secrets.token_hex(_DRAFT_DIGITS // 2)))
    earlier = target.stat() if target.exists() else None
    mode = 0o600 if earlier else mode
    try:
        with _unnamed(target.parent, mode) or _named(draft, mode) as stream:
            if earlier:
                _inherit(stream.fileno(), earlier)
            yield stream
            stream.flush()
            if durable:
                os.fsync(stream.fileno())
            if not draft.exists():
                # Python follows the link only if it is given a folder's descriptor, used or not.
                os.link(f"/proc/self/fd/{stream.fileno()}", draft, src_dir_fd=stream.fileno())
            if sys.platform == "win32":
                stream.close()
            draft.replace(target)
    except OSError as error:
        if error.errno and (not error.filename or draft.name in str(error)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def _unnamed(folder: Path, mode: int) -> BinaryIO | None:
    """A file that goes with the process if that is killed. Only Linux has them, on most disks."""
    if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return open(os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode), "wb")
    return None


def _named(draft: Path, mode: int) -> BinaryIO:
    """It is locked while it is written, and takes over from the drafts of killed writers."""
    for other in draft.parent.glob(_DRAFT.format("[0-9a-f]" * _DRAFT_DIGITS)):
        with suppress(OSError):
            if _is_abandoned(other):
                other.unlink()
    stream = open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
    if sys.platform != "win32":
        with suppress(OSError):
            fcntl.flock(stream, fcntl.LOCK_EX)
    return stream


def _is_abandoned(draft: Path) -> bool:
    status = draft.lstat()
    if sys.platform == "win32":  # where an open file cannot be removed
        return time.time() - status.st_mtime > 60
    if not stat.S_ISREG(status.st_mode) or not status.st_size:  # it may be about to be locked
        return False
    with draft.open("rb") as stream:
        fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
    return True


def _inherit(descriptor: int, earlier: os.stat_result) -> None:
    """As far as the user's rights and the file system allow."""
    if sys.platform != "win32":
        for owner, group in ((-1, earlier.st_gid), (earlier.st_uid, -1)):
            with suppress(OSError):
                os.fchown(descriptor, owner, group)
        with suppress(OSError):
            os.fchmod(descriptor, stat.S_IMODE(earlier.st_mode))
