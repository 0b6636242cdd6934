"""Runs an exported file with IREE."""

import numpy as np
from iree import compiler, runtime

FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]


class Iree:
    """Its methods take and give numpy arrays, and share the module's globals."""

    def __init__(self, path):
        self.context = runtime.SystemContext(config=runtime.Config("local-sync"))
        binary = compiler.compile_file(str(path), extra_args=FLAGS)
        self.context.add_vm_module(runtime.VmModule.copy_buffer(self.context.instance, binary))

    def __getattr__(self, name):
        def call(*arguments):
            given = [int(x) if type(x) is bool else x for x in arguments]
            return _on_host(self.context.modules.module[name](*given))

        return call


def _on_host(value):
    if isinstance(value, list | tuple):
        return tuple(map(_on_host, value))
    return np.array(value.to_host()) if isinstance(value, runtime.DeviceArray) else value
