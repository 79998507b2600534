"""Threads that join in a CPU launch.

Waking a thread takes longer than a small kernel runs. So after a launch each worker spins for a moment,
in native code and without the GIL, in case another follows. Nobody ever waits for a worker to wake.
"""

from __future__ import annotations

import ctypes
import os
import platform
import threading
from queue import SimpleQueue
from typing import Any

from gkviz.runtime import jit

MAX_THREADS = 256

# A worker spins for about 0.1 ms before it sleeps.
if platform.machine().lower() in ("x86_64", "amd64"):
    _DECLARE_PAUSE, _PAUSE, _SPINS = "declare void @llvm.x86.sse2.pause()", "call void @llvm.x86.sse2.pause()", 8000
else:
    _DECLARE_PAUSE, _PAUSE, _SPINS = "", "", 400_000

# The threads share one job slot: an array of 64-bit words, with these fields. Word 0 is a lock on the slot.
_TABLE = 1  # the kernel's argument, or null once no more workers may join
_KERNEL = 2
_JOB_NUMBER = 3  # it rises with each job
_SHARES = 4  # how many threads may work on the job
_ACTIVE = 8  # how many workers are in the job; on a cache line of its own
_AWAKE = 16  # a flag for each worker, by its id

_FIELDS = f"""\
  %table_field = getelementptr i64, ptr %slot, i64 {_TABLE}
  %kernel_field = getelementptr i64, ptr %slot, i64 {_KERNEL}
  %number_field = getelementptr i64, ptr %slot, i64 {_JOB_NUMBER}
  %shares_field = getelementptr i64, ptr %slot, i64 {_SHARES}
  %active_field = getelementptr i64, ptr %slot, i64 {_ACTIVE}"""

_SOURCE = f"""\
; The caller posts a job, works on it as worker 0, and waits for those who joined.
; If another thread's job holds the slot, it does all the work itself.
define void @run_job(ptr %slot, ptr %kernel, ptr %table, i64 %shares) nounwind {{
{_FIELDS}
  %was_locked = atomicrmw xchg ptr %slot, i64 1 acquire
  %is_busy = icmp ne i64 %was_locked, 0
  br i1 %is_busy, label %alone, label %post
alone:
  call void %kernel(ptr %table, i64 0, i64 %shares)
  ret void
post:
  store ptr %kernel, ptr %kernel_field
  store i64 %shares, ptr %shares_field
  store atomic ptr %table, ptr %table_field seq_cst, align 8
  atomicrmw add ptr %number_field, i64 1 seq_cst
  call void %kernel(ptr %table, i64 0, i64 %shares)
  store atomic ptr null, ptr %table_field seq_cst, align 8
  br label %wait
wait:
  %active = load atomic i64, ptr %active_field seq_cst, align 8
  %is_done = icmp eq i64 %active, 0
  br i1 %is_done, label %unlock, label %wait
unlock:
  store atomic i64 0, ptr %slot release, align 8
  ret void
}}

; A worker joins each new job, and returns once none has come for a while.
define void @serve(ptr %slot, i64 %worker) nounwind {{
entry:
{_FIELDS}
  %awake_flags = getelementptr i64, ptr %slot, i64 {_AWAKE}
  br label %poll
poll:
  %seen = phi i64 [-1, %entry], [%latest, %leave], [%seen, %idle]
  %spins_left = phi i64 [{_SPINS}, %entry], [{_SPINS}, %leave], [%fewer, %idle]
  %latest = load atomic i64, ptr %number_field acquire, align 8
  %is_new = icmp ne i64 %latest, %seen
  br i1 %is_new, label %enter, label %idle
enter:
  atomicrmw add ptr %active_field, i64 1 seq_cst
  %table = load atomic ptr, ptr %table_field seq_cst, align 8
  %is_open = icmp ne ptr %table, null
  br i1 %is_open, label %check_share, label %leave
check_share:
  %shares = load i64, ptr %shares_field
  %has_share = icmp ult i64 %worker, %shares
  br i1 %has_share, label %work, label %leave
work:
  %kernel = load ptr, ptr %kernel_field
  call void %kernel(ptr %table, i64 %worker, i64 %shares)
  br label %leave
leave:
  atomicrmw sub ptr %active_field, i64 1 seq_cst
  br label %poll
idle:
  {_PAUSE}
  %fewer = sub i64 %spins_left, 1
  %is_last_spin = icmp eq i64 %fewer, 0
  br i1 %is_last_spin, label %sleep, label %poll
sleep:
  %flag = getelementptr i64, ptr %awake_flags, i64 %worker
  store atomic i64 0, ptr %flag release, align 8
  ret void
}}
{_DECLARE_PAUSE}
"""


class Workers:
    def __init__(self) -> None:
        self._library = jit.compiled(_SOURCE, "run_job", "serve")
        pointer, number = ctypes.c_void_p, ctypes.c_int64
        self._run_job = ctypes.CFUNCTYPE(None, pointer, pointer, pointer, number)(self._library["run_job"])
        self._serve = ctypes.CFUNCTYPE(None, pointer, number)(self._library["serve"])
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)  # a child has none of its parent's threads

    def run(self, kernel: int, table: Any, shares: int) -> None:
        """Call the function at the address `kernel` on up to `shares` threads, this one among them."""
        slot = self._slot
        for worker in range(1, shares):
            if not slot[_AWAKE + worker]:
                slot[_AWAKE + worker] = 1
                self._wake(worker)
        self._run_job(slot, kernel, table, shares)

    def _wake(self, worker: int) -> None:
        if worker not in self._wake_ups:
            wake_ups = self._wake_ups[worker] = SimpleQueue()
            threading.Thread(target=self._work, args=(worker, wake_ups), name="gkviz", daemon=True).start()
        self._wake_ups[worker].put(None)

    def _work(self, worker: int, wake_ups: SimpleQueue[None]) -> None:
        while True:
            wake_ups.get()
            self._serve(self._slot, worker)

    def _reset(self) -> None:
        self._slot = (ctypes.c_int64 * (_AWAKE + MAX_THREADS))()
        self._wake_ups: dict[int, SimpleQueue[None]] = {}
