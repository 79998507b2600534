"""Where a CPU's caches need a hint: which loads to ask for early, and which stores to send past them."""

from __future__ import annotations

from gkviz.ir.types import ITEMSIZE
from gkviz.kernels.llvm_memory import LINE
from gkviz.kernels.loops import Load, LoopNest, Routine, Store, Sweep

LAST_CACHE = 32 * 2**20  # bytes; a launch that moves as much leaves little there for the next
MAX_ROW = 2**18  # bytes of one operand's next row that are worth holding beside this one


def next_row(nest: LoopNest, sweep: Sweep) -> list[Load]:
    """A row's second sweep finds its operands in the cache, so memory is free to bring those of the next row."""
    domain, sweeps = nest.domain, [item for item in nest.body if isinstance(item, Sweep) and item.over == "c"]
    if domain.schedule != "row" or domain.part or not any(sweep is second for second in sweeps[1:2]):
        return []
    loads = {s.buffer.name: s for s in nest.statements() if isinstance(s, Load) and s.at == domain.element}
    return [s for s in loads.values() if not s.buffer.is_scratch and domain.cols * ITEMSIZE[s.buffer.dtype] <= MAX_ROW]


def streamed_buffers(routine: Routine, nest: LoopNest, lanes: int) -> set[str]:
    """Rows and tiles write in bursts, and would wait for each line to be read. A plain sweep does not.

    A new buffer of this size starts on a line. The atomic add that claims the next task makes such stores visible.
    """
    domain, moved = nest.domain, sum(buffer.tensor.tensor.nbytes for buffer in routine.buffers)
    if moved < LAST_CACHE or not (domain.schedule == "row" or nest.transposed):
        return set()
    loaded = {s.buffer.name for s in nest.statements() if isinstance(s, Load)}

    def fills_lines(store: Store) -> bool:
        per_line = LINE // ITEMSIZE[store.buffer.dtype]
        return not (lanes % per_line or domain.cols % per_line) and store.at.is_aligned("c", per_line)

    stores = (s for s in nest.statements() if isinstance(s, Store) and s.buffer.is_new and s.buffer.name not in loaded)
    return {s.buffer.name for s in stores if s.buffer.tensor.tensor.nbytes >= LAST_CACHE // 8 and fills_lines(s)}
