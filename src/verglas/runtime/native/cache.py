"""Compiled objects on disk. Whatever goes wrong with them only costs a compilation."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

import platformdirs

from verglas.writing import replacing

LIMIT_BYTES = 128 << 20
_DIGEST_BYTES = 32
_BLOCK_BYTES = 4096


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """What `build` gave for this key before, or gives now."""
    name = f"{hashlib.sha256(key.encode()).hexdigest()}.o"
    with contextlib.suppress(OSError):
        path = _folder() / name
        with path.open("rb") as file:
            _check_trust(os.fstat(file.fileno()))
            entry = file.read()
        content = entry[_DIGEST_BYTES:]
        if entry[:_DIGEST_BYTES] == _digest(name, content):
            with contextlib.suppress(OSError):
                os.utime(path)
            return content
    content = build()
    with contextlib.suppress(OSError):
        _write(_folder() / name, _digest(name, content) + content)
    return content


def _digest(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def _folder() -> Path:
    folder = Path(os.environ.get("VERGLAS_CACHE_DIR") or _user_folder(), "native")
    # Root fills the cache of an image for the user who will run it.
    is_root = os.name == "posix" and os.geteuid() == 0
    folder.mkdir(0o755 if is_root else 0o700, parents=True, exist_ok=True)
    _check_trust(folder.stat())
    return folder


def _user_folder() -> Path:
    # Without a home, platformdirs raises or leaves the `~` in, depending on its version.
    with contextlib.suppress(RuntimeError):
        if (folder := platformdirs.user_cache_path("verglas")).is_absolute():
            return folder
    raise FileNotFoundError("the user has no home folder")


def _check_trust(status: os.stat_result) -> None:
    if os.name == "posix" and (status.st_uid not in (0, os.geteuid()) or status.st_mode & 0o022):
        raise PermissionError("others can put code in the cache")


def _write(path: Path, entry: bytes) -> None:
    path.unlink(missing_ok=True)  # what is there is damaged or untrusted, and so may be its mode
    with replacing(path, 0o644, durable=False) as file:
        file.write(entry)
    # Listing a full folder takes longer than compiling, so it is done about once for each
    # hundredth of the limit that is written. The name is a hash, and serves as the dice.
    if int(path.name[:8], 16) / 16**8 < max(len(entry), _BLOCK_BYTES) * 100 / LIMIT_BYTES:
        _trim(path.parent)


def _trim(folder: Path) -> None:
    entries = [(entry.stat(), entry) for entry in folder.glob("*.o")]
    total = 0
    for status, older in sorted(entries, key=lambda pair: -pair[0].st_mtime):
        total += max(status.st_size, _BLOCK_BYTES)
        if total > LIMIT_BYTES:
            older.unlink(missing_ok=True)
