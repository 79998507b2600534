"""Threads that join in a CPU launch.

Waking a thread takes longer than a small kernel runs. So after a launch each worker spins for a moment,
in native code and without the GIL, in case another follows. Nobody ever waits for a worker to wake.
"""

from __future__ import annotations

import ctypes
import os
import platform
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_PAUSE, _SPINS = ("call void @llvm.x86.sse2.pause()", 8000) if _IS_X86 else ("", 400_000)  # about 0.1 ms

# The threads share a board of words. Word 0 says that some launch holds the board; the others are named below.
SOURCE = f"""\
define void @lead(ptr %board, ptr %kernel, ptr %table, i64 %shares) nounwind {{
  %offer = getelementptr i64, ptr %board, i64 1
  %function = getelementptr i64, ptr %board, i64 2
  %number = getelementptr i64, ptr %board, i64 3
  %seats = getelementptr i64, ptr %board, i64 4
  %inside = getelementptr i64, ptr %board, i64 8
  %was_taken = atomicrmw xchg ptr %board, i64 1 acquire
  %is_busy = icmp ne i64 %was_taken, 0
  br i1 %is_busy, label %alone, label %share
alone:
  call void %kernel(ptr %table, i64 0, i64 %shares)
  ret void
share:
  store ptr %kernel, ptr %function
  store i64 %shares, ptr %seats
  store atomic ptr %table, ptr %offer seq_cst, align 8
  atomicrmw add ptr %number, i64 1 seq_cst
  call void %kernel(ptr %table, i64 0, i64 %shares)
  store atomic ptr null, ptr %offer seq_cst, align 8
  br label %wait
wait:
  %working = load atomic i64, ptr %inside seq_cst, align 8
  %is_done = icmp eq i64 %working, 0
  br i1 %is_done, label %leave, label %wait
leave:
  store atomic i64 0, ptr %board release, align 8
  ret void
}}

define void @serve(ptr %board, i64 %seat) nounwind {{
entry:
  %offer = getelementptr i64, ptr %board, i64 1
  %function = getelementptr i64, ptr %board, i64 2
  %number = getelementptr i64, ptr %board, i64 3
  %seats = getelementptr i64, ptr %board, i64 4
  %inside = getelementptr i64, ptr %board, i64 8
  %awake = getelementptr i64, ptr %board, i64 16
  br label %look
look:
  %seen = phi i64 [-1, %entry], [%latest, %exit], [%seen, %idle]
  %patience = phi i64 [{_SPINS}, %entry], [{_SPINS}, %exit], [%less, %idle]
  %latest = load atomic i64, ptr %number acquire, align 8
  %is_new = icmp ne i64 %latest, %seen
  br i1 %is_new, label %enter, label %idle
enter:
  atomicrmw add ptr %inside, i64 1 seq_cst
  %table = load atomic ptr, ptr %offer seq_cst, align 8
  %is_open = icmp ne ptr %table, null
  br i1 %is_open, label %sit, label %exit
sit:
  %shares = load i64, ptr %seats
  %has_seat = icmp ult i64 %seat, %shares
  br i1 %has_seat, label %work, label %exit
work:
  %kernel = load ptr, ptr %function
  call void %kernel(ptr %table, i64 %seat, i64 %shares)
  br label %exit
exit:
  atomicrmw sub ptr %inside, i64 1 seq_cst
  br label %look
idle:
  {_PAUSE}
  %less = sub i64 %patience, 1
  %is_tired = icmp eq i64 %less, 0
  br i1 %is_tired, label %sleep, label %look
sleep:
  %flag = getelementptr i64, ptr %awake, i64 %seat
  store atomic i64 0, ptr %flag release, align 8
  ret void
}}
{"declare void @llvm.x86.sse2.pause()" * _IS_X86}
"""
MAX_THREADS = 256
_AWAKE = 16


class Workers:
    """`address` gives that of a function of SOURCE, compiled."""

    def __init__(self, address: Callable[[str], int]) -> None:
        pointer, number = ctypes.c_void_p, ctypes.c_int64
        self._lead = ctypes.CFUNCTYPE(None, pointer, pointer, pointer, number)(address("lead"))
        self._serve = ctypes.CFUNCTYPE(None, pointer, number)(address("serve"))
        self._forget()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget)

    def run(self, kernel: int, table: Any, shares: int) -> None:
        board = self._board
        for seat in range(1, shares):
            if not board[_AWAKE + seat]:
                board[_AWAKE + seat] = 1
                self._bell(seat).put(None)
        self._lead(board, kernel, table, shares)

    def _bell(self, seat: int) -> SimpleQueue[None]:
        if seat not in self._bells:
            self._bells[seat] = SimpleQueue()
            threading.Thread(target=self._work, args=(seat, self._bells[seat]), name="gkviz", daemon=True).start()
        return self._bells[seat]

    def _work(self, seat: int, bell: SimpleQueue[None]) -> None:
        while True:
            bell.get()
            self._serve(self._board, seat)

    def _forget(self) -> None:
        self._board = (ctypes.c_int64 * (_AWAKE + MAX_THREADS))()
        self._bells: dict[int, SimpleQueue[None]] = {}
