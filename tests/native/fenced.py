"""Runs a kernel in another process, with each of its buffers against unreadable pages.

Every call is made twice: with the buffers at the start of their pages, and at the end. Arguments
and constants are read-only, and all else starts as poison. Code for AArch64 runs under qemu.

Only `FencedArena` and `Call` know how a `Program` lays out its memory.
"""

import ctypes
import mmap
import os
import platform
import signal
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

from tests.native.graphs import interpret
from verglas.comparison import difference
from verglas.errors import ProgramError
from verglas.lowering.llvm import program as programs
from verglas.lowering.llvm.builder import Builder
from verglas.lowering.llvm.target import NAMED_TARGETS
from verglas.operators import sizes
from verglas.runtime.native import pool
from verglas.runtime.native.jit import Library, host_target, prepared_module, target_machine

PAGE = mmap.PAGESIZE
FENCE = 64 * PAGE
"""Wide, since a stray access may be some rows away."""
POISONS = {"start": 0xFF, "end": 0x7F}
"""As floats, NaN and a huge number."""
EMULATED_ADDRESS = 0x10_0000_0000
EMULATION_TOOLS = "qemu-aarch64", "aarch64-linux-gnu-gcc"


def runnable_targets():
    """The host, each named CPU whose features it has, and those that qemu stands in for."""
    host = host_target()

    def can_run(target):
        features = [name[1:] for name in target.features.split(",") if name]
        return target.is_arm or (platform.machine() == "x86_64" and all(map(host.has, features)))

    return {"host": host} | {name: x for name, x in NAMED_TARGETS.items() if can_run(x)}


def is_emulated(target):
    return target.is_arm and not host_target().is_arm


def whole_pages(count):
    return (count + PAGE - 1) & -PAGE


class FencedArena:
    """Gives each temporary a place of its own, which it reads from the start of the arena."""

    def __init__(self, schedule):
        used = (x for step in schedule.steps for x in step.buffers if x.role == "temporary")
        self.slot_of = {buffer: slot for slot, buffer in enumerate(dict.fromkeys(used))}

    def offsets(self, evaluate):
        table = evaluate.table
        return [table.entry(programs.ARENA, "ptr").at(i).load() for i in range(len(self.slot_of))]


class FencedProgram(programs.Program):
    def __init__(self, *arguments):
        with mock.patch.object(programs, "Arena", FencedArena):
            super().__init__(*arguments)

    def evaluator(self, table):
        evaluate = super().evaluator(table)
        evaluate.table = table
        return evaluate


class Call:
    def __init__(self, memory, program, arguments, side, share):
        schedule = program.schedule
        given = dict(zip(schedule.arguments, arguments, strict=True))
        table = np.zeros(max(program.slots.values()) + 1, np.int64)

        def blank(buffer):
            count = sizes.substitute(buffer.size, given.__getitem__)
            return memory.place(np.full(count * buffer.dtype.itemsize, POISONS[side], "B"), side)

        for key, slot in program.slots.items():
            if isinstance(key, int):
                table[slot] = given[key]
            elif key.role == "result":
                table[slot] = blank(key)
            else:
                array = np.asarray(given[key], order="C") if key in given else key.array
                table[slot] = memory.place(array, side, mmap.PROT_READ)
        temporaries = np.array([blank(buffer) for buffer in program.arena.slot_of], np.int64)
        table[programs.ARENA] = arena = memory.place(temporaries, side)
        memory.at(arena, temporaries.shape, temporaries.dtype)[:] -= arena
        table[programs.SHARE] = share
        self.table = memory.place(table, side)
        self.results = tuple(
            memory.at(table[program.slots[x]], sizes.substitute(shape, given.__getitem__), x.dtype)
            for x, shape in schedule.results
        )
        self.status = memory.place(np.array(-1), side)


class Memory:
    """A sparse file that both processes map. It starts with what `define_driver` reads."""

    SIZE = 1 << 31
    HEADER = 1 << 24

    def __init__(self, file, address):
        file.truncate(self.SIZE)
        self.bytes = np.frombuffer(mmap.mmap(file.fileno(), self.SIZE), np.uint8)
        self.address = address or self.bytes.ctypes.data
        self.used = self.HEADER + FENCE
        self.regions, self.margins = [], []

    def at(self, address, shape, dtype):
        return np.ndarray(shape, dtype, self.bytes, int(address) - self.address)

    def place(self, array, side, access=mmap.PROT_READ | mmap.PROT_WRITE):
        """The address of a copy with the same strides."""
        low, high = np.lib.array_utils.byte_bounds(array) if array.size else [array.ctypes.data] * 2
        length = whole_pages(high - low)
        pages = self.bytes[self.used : self.used + length]
        start = 0 if side == "start" else length - (high - low)
        pages[:] = POISONS[side]
        pages[start : start + high - low] = np.frombuffer(ctypes.string_at(low, high - low), "B")
        self.margins += [(x, POISONS[side]) for x in (pages[:start], pages[start + high - low :])]
        self.regions.append((self.address + self.used, length, access))
        self.used += length + FENCE
        return self.regions[-1][0] + start + array.ctypes.data - low

    def write_header(self, calls):
        regions = [(self.address + self.HEADER, self.used - self.HEADER, 0)]
        regions += [region for region in self.regions if region[1]]
        pairs = [(call.table, call.status) for call in calls]
        words = np.concatenate([[len(regions), len(pairs)], np.ravel(regions), np.ravel(pairs)])
        self.at(self.address, words.shape, np.int64)[:] = words


def define_driver(declarations):
    """`@drive(header)` protects the regions and then makes the calls."""
    code = Builder(declarations, "ptr")
    (header,) = code.parameters
    regions, calls = header.load(), header.at(1).load()
    for i in code.range(0, regions):
        start, length, access = (header.at(i * 3 + 2 + n).load() for n in range(3))
        failed = code.call("mprotect", "i32", [start, length, access.convert("trunc", "i32")])
        with code.when(failed.differs(0)):
            code.call("abort", "void", [])
    for i in code.range(0, calls):
        table, status = (header.at(regions * 3 + i * 2 + 2 + n).load("ptr") for n in range(2))
        status.store(code.call(code.symbol("kernel"), "i64", [table]))
    code.leave()
    return code.definition("void @drive")


def define_main(declarations):
    """Maps its standard input, and drives that."""
    code = Builder(declarations)
    options = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, 0
    arguments = [EMULATED_ADDRESS, Memory.SIZE, *(code.constant("i32", n) for n in options), 0]
    code.call(code.symbol("drive"), "void", [code.call("mmap", "ptr", arguments)])
    code.leave(code.constant("i32", 0))
    return code.definition("i32 @main")


def run_emulated(program, file):
    emulator, linker = EMULATION_TOOLS
    machine = target_machine(program.schedule.target)
    text = program.text(define_driver(program.declarations), define_main(program.declarations))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.o").write_bytes(machine.emit_object(prepared_module(text, machine)))
        subprocess.run([linker, "-static", "kernel.o", "-lm"], cwd=folder, check=True)
        command = [emulator, "-cpu", program.schedule.target.cpu, "./a.out"]
        return subprocess.run(command, cwd=folder, stdin=file, check=False).returncode


def run_forked(program, memory):
    library = Library(program.text(define_driver(program.declarations)), program.schedule.target)
    drive = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(library.address("drive"))
    if not (child := os.fork()):
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)
        drive(memory.address)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def check_fenced(kernel, *calls, target, tolerance=0, threads=1):
    """Compare with the numpy evaluators. Under qemu there is one thread."""
    emulated = is_emulated(target)
    program = FencedProgram(kernel, target, 1 if emulated else threads)
    share = pool.start(threads - 1) if program.uses_threads else 0
    with tempfile.TemporaryFile() as file:
        memory = Memory(file, EMULATED_ADDRESS if emulated else None)
        made = [[Call(memory, program, x, side, share) for side in POISONS] for x in calls]
        memory.write_header([call for pair in made for call in pair])
        code = run_emulated(program, file) if emulated else run_forked(program, memory)
    for arguments, pair in zip(calls, made, strict=True):
        try:
            want = interpret(kernel, arguments)
        except ProgramError:
            want = None
        for call in pair:
            where = f"with sizes {[x for x in arguments if isinstance(x, int)]}"
            status = memory.at(call.status, (), np.int64)
            assert status != -1, f"{where} the process ended with {code}"
            assert (status != 0) == (want is None), f"{where} the status is {status}"
            fault = want and difference(call.results, want, tolerance, scale=lambda most: most)
            assert not fault, f"{where} {fault}"
    assert all((x == poison).all() for x, poison in memory.margins), "a write beside a buffer"
