"""Makes our dialects, passes and file kinds known to every xDSL tool, through an entry point."""

from pkgutil import resolve_name

from xdsl.universe import Universe

from verglas.dialects import DIALECTS
from verglas.transforms import PASSES

UNIVERSE = Universe(
    all_dialects=DIALECTS,
    all_passes=PASSES,
    all_targets={"lin-to-llvm": lambda: resolve_name("verglas.lowering.llvm.output:LinToLLVM")},
    all_frontends={
        suffix: lambda: resolve_name("verglas.cli.opt:ArchiveFrontend")
        for suffix in ("pt", "pth", "ptl", "jit", "torchscript", "safetensors")
    },
)
