"""Runs a kernel in another process, with each of its buffers against unreadable pages.

Every call is made twice: with the buffers at the start of their pages, and at the end. Constants
and arguments that are not overwritten are read-only, and all else starts as poison. Code for
AArch64 runs under qemu.

Only `FencedArena`, `define_reserve` and `Call` know how a `Program` lays out its memory.
"""

import ctypes
import math
import mmap
import os
import platform
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from tests.native.hosting import passed
from tests.native.reference import interpret
from verglas.comparison import difference
from verglas.dialects import lin
from verglas.errors import ProgramError
from verglas.lowering.llvm import arena, sequence
from verglas.lowering.llvm import program as programs
from verglas.lowering.llvm.builder import Builder
from verglas.lowering.llvm.fields import Field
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
WRITABLE = mmap.PROT_READ | mmap.PROT_WRITE
TOP, AT_END, POISON, OFFSETS = range(arena.NEEDED + 1, arena.NEEDED + 5)
"""More words of the arena. `TOP` points to the offset of the first page that nothing has taken."""


def runnable_targets(named=NAMED_TARGETS):
    """The host, each named CPU whose features it has, and those that qemu stands in for."""
    host = host_target()

    def can_run(target):
        features = [name[1:] for name in target.features.split(",") if name]
        return target.is_arm or (platform.machine() == "x86_64" and all(map(host.has, features)))

    return {"host": host} | {name: x for name, x in named.items() if can_run(x)}


def is_emulated(target):
    return target.is_arm and not host_target().is_arm


def available(target):
    is_missing = not all(map(shutil.which, EMULATION_TOOLS))
    if is_emulated(target) and is_missing and "CI" not in os.environ:
        pytest.skip(f"needs {' and '.join(EMULATION_TOOLS)}")
    return target


def whole_pages(count):
    return (count + PAGE - 1) & -PAGE


def protect(code, start, length, access):
    with code.when(code.call("mprotect", "i32", [start, length, access]).differs(0)):
        code.call("abort", "void", [])


class FencedArena(arena.Arena):
    """No two temporaries share a slot. The caller says where those are that are not late."""

    def _assign(self, schedule):
        for memory in self._last:
            self._last[memory] = math.inf
        super()._assign(schedule)
        self.early = [slot for slot in self.slots if not slot.is_late]

    def offsets(self, evaluate):
        words = evaluate.code.parameters[1]
        return {slot: words.at(i).load() for i, slot in enumerate(self.early, OFFSETS)}, 0


def define_reserve(declarations):
    """A late slot that has to grow moves to new pages, where it has no room to spare."""
    code = Builder(declarations, "ptr", "ptr", "i64", "i64")
    words, slot, wanted, kept = code.parameters
    with code.when(wanted > slot.at(1).load()):
        memory, top = words.at(arena.MEMORY).load("ptr"), words.at(TOP).load("ptr")
        first, length, no = top.load(), whole_pages(wanted), code.constant("i1", 0)
        top.store(first + length + FENCE)
        pages, poison = memory.at(first, "i8"), words.at(POISON).load().convert("trunc", "i8")
        protect(code, pages.convert("ptrtoint", "i64"), length, code.constant("i32", WRITABLE))
        code.call("llvm.memset.p0.i64", "void", [pages, poison, length, no])
        start = first + (length - wanted) * words.at(AT_END).load()
        places = [memory.at(offset, "i8") for offset in (start, slot.load())]
        code.call("llvm.memmove.p0.p0.i64", "void", [*places, kept, no])
        slot.store(start)
        slot.at(1).store(wanted)
    code.leave(code.constant("i1", 1))
    return code.definition("internal i1 @reserve")


class FencedProgram(programs.Program):
    def __init__(self, function, *arguments):
        self.function = function
        with mock.patch.object(sequence, "define_reserve", define_reserve):
            super().__init__(function, *arguments)

    def place_buffers(self):
        return FencedArena(self.schedule)


class Call:
    def __init__(self, memory, program, arguments, side, share):
        self.memory, self.program, self.overwritten = memory, program, {}
        function, slots = program.function, program.table.slots
        arguments, targets = passed(function, arguments), lin.overwritten(function)
        given = dict(zip(program.schedule.arguments, arguments, strict=True))
        for symbol, (argument, axis) in lin.argument_symbols(function).items():
            given[symbol] = arguments[argument.index].shape[axis]
        table = np.zeros(program.table.length, np.int64)

        def blank(*wanted):
            count = max([0, *sizes.substitute(wanted, given.__getitem__)])
            return memory.place(np.full(count, POISONS[side], "B"), side)

        def words(*values):
            return memory.place(np.array(values, np.int64), side)

        written = [program.schedule.arguments[position] for position in targets]
        for key, slot in slots.items():
            if isinstance(key, int):
                table[slot] = given[key]
            elif key.role == "result":
                table[slot] = blank(arena.size_in_bytes(key))
            else:
                access = WRITABLE if key in written else mmap.PROT_READ
                table[slot] = memory.place(given[key], side, access)
        for position, key in zip(targets, written, strict=True):
            self.overwritten[position] = memory.at(table[slots[key]], given[key].shape, key.dtype)
        table[sequence.SHARE] = share
        offsets = [blank(*slot.tenants) - memory.address for slot in program.arena.early]
        self.arena = words(memory.address, 0, 0, memory.top, side == "end", POISONS[side], *offsets)
        self.constants = words(*(memory.place(x, side, mmap.PROT_READ) for x in program.constants))
        self.table, self.status = words(*table), words(-1)

    def results(self):
        program, results = self.program, []
        table = self.memory.at(self.table, program.table.length, np.int64).tolist()
        for result, start in zip(program.schedule.results, program.table.results, strict=True):
            if not isinstance(result, Field):
                results.append(table[start])
                continue
            shape = table[start + 1 : start + 1 + result.rank]
            results.append(self.memory.at(table[start], shape, result.dtype))
        return (*results, *self.overwritten.values())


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
        self.top = self.place(np.array(self.SIZE // 2), "start")

    def at(self, address, shape, dtype):
        return np.ndarray(shape, dtype, self.bytes, int(address) - self.address)

    def place(self, array, side, access=WRITABLE):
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
        regions = [(self.address + self.HEADER, self.SIZE - self.HEADER, 0)]
        regions += [region for region in self.regions if region[1]]
        rows = [(call.table, call.arena, call.constants, call.status) for call in calls]
        words = np.concatenate([[len(regions), len(rows)], np.ravel(regions), np.ravel(rows)])
        self.at(self.address, words.shape, np.int64)[:] = words


def define_driver(declarations):
    """`@drive(header)` protects the regions and then makes the calls."""
    code = Builder(declarations, "ptr")
    (header,) = code.parameters
    regions, calls = header.load(), header.at(1).load()
    for i in code.range(0, regions):
        start, length, access = (header.at(i * 3 + 2 + n).load() for n in range(3))
        protect(code, start, length, access.convert("trunc", "i32"))
    for i in code.range(0, calls):
        *given, status = (header.at(regions * 3 + i * 4 + 2 + n).load("ptr") for n in range(4))
        status.store(code.call(code.symbol("kernel"), "i64", given))
    code.leave()
    return code.definition("void @drive")


def define_main(declarations):
    """Maps its standard input, and drives that."""
    code = Builder(declarations)
    options = WRITABLE, mmap.MAP_SHARED, 0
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
            fault = want and difference(call.results(), want, tolerance, scale=lambda most: most)
            assert not fault, f"{where} {fault}"
            for position, array in call.overwritten.items() if want is None else ():
                np.testing.assert_array_equal(array, arguments[position], "after a failure")
    assert all((x == poison).all() for x, poison in memory.margins), "a write beside a buffer"
