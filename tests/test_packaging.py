import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = {
    "src/verglas": "",
    "dialects": "dialects",
    "transforms": "transforms",
    "lowering": "lowering",
}


def test_the_wheel_holds_every_module_under_verglas_and_nothing_else(tmp_path):
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, tmp_path)
    command = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", "dist", "."]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").iterdir()
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    modules = {
        Path("verglas", package, file.relative_to(tmp_path / folder)).as_posix()
        for folder, package in FOLDERS.items()
        for file in (tmp_path / folder).rglob("*.py")
    }
    assert packed == {*modules, "verglas/py.typed"}
