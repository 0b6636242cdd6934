"""CPU time and peak memory of every command and function, on small and large models and inputs.

python -m benchmarks.width
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

MODELS = ("gru_denoiser", "silero_vad", "bert_encoder")
WRITE = """
import sys, numpy, torch
from benchmarks.workloads import WORKLOADS
folder, name = sys.argv[1:]
torch.jit.save(WORKLOADS[name].build(), f"{folder}/model.pt")
tensors = [x for x in WORKLOADS[name].inputs(0) if torch.is_tensor(x)]
numpy.savez(f"{folder}/one.npz", *tensors)
numpy.savez(f"{folder}/many.npz", *(torch.stack([x] * 10) for x in tensors))
"""
PYTHON = "import copy, pickle, verglas; model = verglas.load('model.pt'); {}"
FUNCTIONS = {
    "load": "pass",
    "str": "str(model)",
    "deepcopy": "copy.deepcopy(model)",
    "pickle": "pickle.loads(pickle.dumps(model))",
    "compile": "verglas.compile(model)",
}
COMMANDS = {
    "inspect": "verglas inspect model.pt",
    "import": "verglas import model.pt -o model.safetensors",
    "freeze": "verglas freeze model.safetensors -o frozen.safetensors",
    "run": "verglas run model.pt one.npz {}",
    "run native": "verglas run frozen.safetensors one.npz {} --backend native",
    "run 10 calls": "verglas run model.pt many.npz {} --stream --backend native",
    "check": "verglas check model.pt one.npz {} --no-torch",
    "export": "verglas export model.pt one.npz {} --warm-up -o linalg.mlir",
    "verglas-opt": "verglas-opt model.pt -p script-freeze -o piped.mlir",
    "verglas-opt, text": "verglas-opt piped.mlir --elide-weights",
}


def measure(command: list[str], folder: str) -> str:
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "VERGLAS_CACHE_DIR": folder}
    child = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss >> 10} MB"


def main() -> None:
    table: dict[str, list[str]] = {name: [] for name in (*FUNCTIONS, *COMMANDS)}
    for model in MODELS:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([sys.executable, "-Wignore", "-c", WRITE, folder, model], check=True)
            for name, code in FUNCTIONS.items():
                table[name].append(measure([sys.executable, "-c", PYTHON.format(code)], folder))
            for name, line in COMMANDS.items():
                rate = "16000" if model == "silero_vad" else ""
                table[name].append(measure(line.format(rate).split(), folder))
    for name, row in {"": MODELS, **table}.items():
        print(f"| {' | '.join([name, *row])} |")


if __name__ == "__main__":
    main()
