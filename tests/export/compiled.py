"""Runs an exported file with IREE."""

import numpy as np
from iree import compiler, runtime

FLAGS = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]


class Iree:
    """Its methods take and give numpy arrays, and share the module's globals.

    No call may change its arguments, or what an earlier one gave.
    """

    def __init__(self, path):
        self.context = runtime.SystemContext(config=runtime.Config("local-sync"))
        self.held = []
        binary = compiler.compile_file(str(path), extra_args=FLAGS)
        self.context.add_vm_module(runtime.VmModule.copy_buffer(self.context.instance, binary))

    def __getattr__(self, name):
        def call(*arguments):
            results = self.context.modules.module[name](*map(self._on_device, arguments))
            for on_device, elements in self.held:
                assert on_device.to_host().tobytes() == elements, f"@{name} wrote to a caller's"
            return self._on_host(results)

        return call

    def _on_device(self, value):
        if not isinstance(value, np.ndarray):
            return int(value) if type(value) is bool else value
        on_device = runtime.asdevicearray(self.context.config.device, value)
        self.held.append((on_device, value.tobytes()))
        return on_device

    def _on_host(self, value):
        if isinstance(value, list | tuple):
            return tuple(map(self._on_host, value))
        if not isinstance(value, runtime.DeviceArray):
            return value
        array = np.array(value.to_host())
        self.held.append((value, array.tobytes()))
        return array
