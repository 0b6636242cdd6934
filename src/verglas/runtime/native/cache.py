"""Compiled objects on disk. Whatever goes wrong with them only costs a compilation."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs

LIMIT_BYTES = 128 << 20
_DIGEST_BYTES = 32
_BLOCK_BYTES = 4096


def cached(key: str, build: Callable[[], bytes]) -> bytes:
    """What `build` gave for this key before, or gives now."""
    name = f"{hashlib.sha256(key.encode()).hexdigest()}.o"
    with contextlib.suppress(OSError):
        path = _folder() / name
        entry = path.read_bytes()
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
    base = os.environ.get("VERGLAS_CACHE_DIR") or platformdirs.user_cache_dir("verglas")
    folder = Path(base, "native")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        raise PermissionError(f"others can put code in {folder}")
    return folder


def _write(path: Path, entry: bytes) -> None:
    # Renaming is atomic, so other processes see a whole entry or none.
    with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".o", delete=False) as file:
        file.write(entry)
    os.replace(file.name, path)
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
