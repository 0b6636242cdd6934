"""The threads that help with large steps, shared by all kernels.

Each has a mailbox. The calling thread offers its job to idle helpers, works on it too, and takes
back the offers that nobody took. So a job ends even if every helper is busy, slow or gone.
"""

from __future__ import annotations

import ctypes
import os
from functools import cache

from verglas import forks
from verglas.lowering.llvm.builder import Builder, Index, Value, Variable, greatest, least
from verglas.runtime.native.jit import Library, host_target

_MOST_HELPERS = 255
_MAILBOX_SLOTS = 16
"""A cache line or two: the state, and the lock that the helper sleeps on."""
_IDLE, _TAKEN, _ASLEEP = range(3)
"""A mailbox holds `_IDLE`, `_ASLEEP`, or a job's address, plus `_TAKEN` during the work."""
_STEP, _OPERANDS, _TASKS, _THREADS = range(4)
"""The slots of a job. A cache line for each thread follows, with the next task of its part."""
_SPINS = 1 << 14
"""How long a helper waits for the next step before it sleeps: some hundred microseconds."""


def _read(place: Value) -> Value:
    return place.code.effect("i64", 1, f"load atomic i64, {place} acquire, align 8")


def _exchange(place: Value, old: Index, new: Index) -> Value:
    """Whether the place held `old`, in which case it now holds `new`."""
    code = place.code
    text = f"cmpxchg {place}, {code.index(old)}, {code.index(new)} acq_rel acquire"
    return code.effect("i1", 1, f"extractvalue {code.effect('{i64, i1}', 1, text)}, 1")


def _pause(code: Builder, spins: Variable) -> None:
    """Wait a moment. Now and then give way, since the awaited thread may need this very core."""
    spins.set(spins.get() + 1)
    if os.name == "posix":
        with code.when((spins.get() & 255).equals(0)):
            code.call("sched_yield", "i32", [])
    if host_target().is_arm:
        code.call("llvm.aarch64.isb", "void", [code.constant("i32", 15)])
    elif host_target().triple.startswith("x86"):
        code.call("llvm.x86.sse2.pause", "void", [])


def _cursor(job: Value, thread: Index) -> Value:
    return job.at((thread + 1) * _MAILBOX_SLOTS)


def _define_work(declarations: set[str]) -> str:
    """Run a thread's own part of the tasks, and then what is left of the others'.

    Its part is the same in each step, so it mostly reads what is in its own cache. It claims ever
    smaller runs, so that all threads end together.
    """
    code = Builder(declarations, "ptr", "i64")
    job, thread = code.parameters
    tasks, threads = job.at(_TASKS).load(), job.at(_THREADS).load()
    step, operands = job.at(_STEP).load("ptr"), job.at(_OPERANDS).load("ptr")
    for turn in code.range(0, threads):
        part = code.binary("urem", thread + turn, threads)
        cursor, end = _cursor(job, part), tasks * (part + 1) / threads
        with code.repeat() as proceed_if:
            first = _read(cursor)
            proceed_if(first < end)
            last = first + greatest((end - first) / 3, 1)
            with code.when(_exchange(cursor, first, last)):
                code.call(step, "void", [operands, first, last])
    code.leave()
    return code.definition("internal void @work")


def _define_share(declarations: set[str]) -> str:
    code = Builder(declarations, "ptr", "ptr", "i64", "i64", "ptr")
    step, operands, tasks, wanted, _ = code.parameters
    helpers = least(least(wanted, tasks - 1), _read(code.symbol("helpers")))
    with code.when(code.index(helpers) <= 0):
        code.call(step, "void", [operands, 0, tasks])
    with code.when(code.index(helpers) > 0):
        job, threads = code.stack((_MOST_HELPERS + 2) * _MAILBOX_SLOTS), helpers + 1
        fields = {_STEP: step, _OPERANDS: operands, _TASKS: tasks, _THREADS: threads}
        for slot, value in fields.items():
            job.at(slot).store(value)
        for thread in code.range(0, threads):
            _cursor(job, thread).store(tasks * thread / threads)
        offer, spins = job.convert("ptrtoint", "i64"), code.variable(0)
        for helper in code.range(0, helpers):
            mailbox = code.symbol("mailboxes").at(helper * _MAILBOX_SLOTS)
            with (
                code.when(_exchange(mailbox, _IDLE, offer) ^ 1),
                code.when(_exchange(mailbox, _ASLEEP, offer)),
            ):
                code.call("PyThread_release_lock", "void", [mailbox.at(1).load("ptr")])
        code.call(code.symbol("work"), "void", [job, 0])
        for helper in code.range(0, helpers):
            mailbox = code.symbol("mailboxes").at(helper * _MAILBOX_SLOTS)
            _exchange(mailbox, offer, _IDLE)
            with code.repeat() as proceed_if:
                proceed_if(_read(mailbox).equals(offer + _TAKEN))
                _pause(code, spins)
    code.leave()
    return code.definition("void @share")


def _define_help(declarations: set[str]) -> str:
    code = Builder(declarations, "ptr")
    thread = code.parameters[0].convert("ptrtoint", "i64")  # the caller is thread 0
    mailbox = code.symbol("mailboxes").at((thread - 1) * _MAILBOX_SLOTS)
    lock = code.call("PyThread_allocate_lock", "ptr", [])
    mailbox.at(1).store(lock)

    def acquire() -> None:
        code.call("PyThread_acquire_lock", "i32", [lock, code.constant("i32", 1)])

    acquire()
    spins = code.variable(0)
    with code.repeat():
        offer = _read(mailbox)
        with code.when(offer.differs(_IDLE)), code.when(_exchange(mailbox, offer, offer + _TAKEN)):
            code.call(code.symbol("work"), "void", [offer.convert("inttoptr", "ptr"), thread])
            code.write(f"store atomic i64 {_IDLE}, {mailbox} release, align 8")
            spins.set(0)
        _pause(code, spins)
        with code.when(spins.get() > _SPINS), code.when(_exchange(mailbox, _IDLE, _ASLEEP)):
            acquire()
            spins.set(0)
    code.leave()
    return code.definition("void @help")


class _Pool:
    def __init__(self) -> None:
        declarations: set[str] = set()
        slots = _MOST_HELPERS * _MAILBOX_SLOTS
        parts = [
            f'target triple = "{host_target().triple}"',
            f"@mailboxes = dso_local global [{slots} x i64] zeroinitializer, align 128",
            "@helpers = dso_local global i64 0, align 128",
            *(define(declarations) for define in (_define_work, _define_share, _define_help)),
        ]
        self.library = Library("\n".join([*parts, *sorted(declarations)]), host_target())
        # The helpers run this code until the process ends, so it must outlast the interpreter.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        self.mailboxes = (ctypes.c_int64 * slots).from_address(self.library.address("mailboxes"))
        self.helpers = ctypes.c_int64.from_address(self.library.address("helpers"))
        self.help = self.library.address("help")
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._restart)

    def grow(self, helpers: int) -> None:
        prototype = ctypes.PYFUNCTYPE(ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)
        start_thread = prototype(("PyThread_start_new_thread", ctypes.pythonapi))
        for helper in range(self.helpers.value, min(helpers, _MOST_HELPERS)):
            if start_thread(self.help, helper + 1) == -1:
                return
            self.helpers.value = helper + 1

    def _restart(self) -> None:
        """A forked child has none of the threads."""
        helpers, self.helpers.value = self.helpers.value, 0
        ctypes.memset(self.mailboxes, 0, ctypes.sizeof(self.mailboxes))
        self.grow(helpers)


_pool = cache(_Pool)
_STARTING = forks.new_lock()


def start(helpers: int) -> int:
    """Make sure of this many helpers, and give the address of the function that shares a step."""
    with _STARTING:
        _pool().grow(helpers)
        return _pool().library.address("share")
