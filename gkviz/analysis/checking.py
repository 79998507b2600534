"""Running a compilation against the reference, and checking no more than has changed since a plan that was right."""

from __future__ import annotations

import hashlib
import weakref
from collections import deque
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gkviz.analysis.kernel_checks import first_divergence, identity, match_kernels
from gkviz.analysis.non_finite import first_non_finite, is_finite
from gkviz.compilation import Compilation
from gkviz.ir import InputError, TensorType
from gkviz.ir.types import Array, tensors_in
from gkviz.ir.words import count
from gkviz.kernels.kernel import Kernel, kernels_in
from gkviz.ops.host import muted
from gkviz.program import Program
from gkviz.program.arguments import checked_arguments, to_host
from gkviz.reference import Match, Outcome, OutputMatch, Progress, Reference
from gkviz.runtime.device import Device
from gkviz.runtime.devices import get_device

# Changed kernels need reference runs of their own. Past these, it is quicker to judge the outputs, which have theirs.
MAX_CHANGED_SHARE = 0.25  # of a plan's ops
MAX_CHANGED_ELEMENTS = 2**20  # in the results of the changed kernels' ops
PLANS_REMEMBERED = 16


class Verdict(NamedTuple):
    """True if the results are right."""

    match: Match
    kernel: str = ""  # the first whose results are wrong for the operands that it was given
    op: str = ""  # and the first wrong op in it
    first_non_finite: str = ""  # the input or op at which a NaN or an infinity first appears
    changed: tuple[str, ...] = ()  # the kernels whose results were judged, if the program's outputs were not

    @property
    def outcome(self) -> Outcome:
        return self.match.outcome

    @property
    def outputs(self) -> tuple[OutputMatch, ...]:
        return self.match.outputs

    @property
    def error(self) -> float:
        return self.match.error

    @property
    def compared(self) -> float:
        return self.match.compared

    @property
    def checked(self) -> str:
        """What `outputs` and `error` are about."""
        return count(len(self.changed), "changed kernel") if self.changed else "all outputs"

    def __bool__(self) -> bool:
        return bool(self.match)

    def __repr__(self) -> str:
        sentences = [repr(self.match)]
        if self.changed:
            sentences.append(f"Checked {self.checked}; the others are those of a plan that was right.")
        if self.kernel:
            sentences.append(f"The first op to diverge is {self.op}, in the kernel {self.kernel}.")
        if self.first_non_finite:
            sentences.append(f"A NaN or an infinity first appears at {self.first_non_finite}.")
        return " ".join(sentences)


class _RightPlan(NamedTuple):
    """A plan that was found right."""

    origin: object  # the record of its first pass, which its edits and its other plans share
    device: Device
    kernels: frozenset[Hashable]
    verdict: Verdict


class Checker:
    """The reference of one program on one set of inputs, and the plans that it has found right."""

    def __init__(self, inputs: Mapping[str, Array]) -> None:
        """`inputs` must stay as they are."""
        self.inputs = inputs
        self._references: dict[bool, Reference] = {}  # by whether they allow for atomic adds
        self._right: deque[_RightPlan] = deque(maxlen=PLANS_REMEMBERED)

    def _reference(self, compilation: Compilation, progress: Progress | None) -> Reference:
        atomic = any(area.atomic_stitch for area in compilation.plan.areas)
        if atomic not in self._references:
            self._references[atomic] = Reference(compilation.program, self.inputs, progress, atomic)
        return self._references[atomic]

    @muted()
    def verdict(
        self, compilation: Compilation, inputs: Mapping[str, Any], device: Device, progress: Progress | None = None
    ) -> Verdict:
        """`inputs` hold the values that the reference was made for, and are left as they are."""
        # A kernel on its own cannot show that a write comes in the right order.
        if compilation.program.written:
            return self.whole(compilation, inputs, device, progress)
        origin = compilation.history[0] if compilation.history else compilation
        kernels = {identity(kernel): kernel for _, kernel, _ in kernels_in(compilation.module)}
        relatives = [plan for plan in list(self._right) if plan.origin is origin and plan.device == device]
        nearest = min(relatives, key=lambda plan: len(plan.kernels ^ kernels.keys()), default=None)
        if nearest and nearest.kernels == kernels.keys():
            return nearest.verdict

        verdict = None
        if nearest and (changed := _few_changed(compilation, kernels, nearest.kernels)):
            arguments = checked_arguments(compilation.program, inputs)
            if match := match_kernels(compilation, arguments, changed, device, progress):
                verdict = Verdict(match, first_non_finite=nearest.verdict.first_non_finite, changed=changed)
        if verdict is None:  # only the outputs can make a plan wrong, or undecided
            verdict = self.whole(compilation, inputs, device, progress)
        if verdict:
            self._right.append(_RightPlan(origin, device, frozenset(kernels), verdict))
        return verdict

    @muted()
    def whole(
        self, compilation: Compilation, inputs: Mapping[str, Any], device: Device, progress: Progress | None = None
    ) -> Verdict:
        """The verdict on the program's outputs, whatever was checked before."""
        program, after = compilation.program, own_copy(compilation.program, inputs)
        reference = self._reference(compilation, progress)  # first, since it can be stopped, and a run cannot
        outputs = compilation.executable(device)(list(after.values()))
        match = reference.match(outputs, after, progress)
        kernel = op = origin = ""
        if match.outcome is Outcome.WRONG:
            kernel, op = first_divergence(compilation, list(own_copy(program, inputs).values()), device, progress)
        if not is_finite((*outputs, *(after[name] for name in program.written))):
            origin = first_non_finite(compilation, own_copy(program, inputs), progress)
        return Verdict(match, kernel, op, origin)


def _few_changed(
    compilation: Compilation, kernels: Mapping[Hashable, Kernel], known: frozenset[Hashable]
) -> tuple[str, ...]:
    """The names of the kernels that are not `known`; but none if they are large, or if one may run more than once."""
    changed = [kernel for key, kernel in kernels.items() if key not in known]
    ops = [op for kernel in changed for op in kernel.ops]
    is_much = len(ops) > MAX_CHANGED_SHARE * sum(len(kernel.ops) for kernel in kernels.values())
    if is_much or sum(tensor.size for op in ops for tensor in tensors_in(op.type)) > MAX_CHANGED_ELEMENTS:
        return ()
    module = compilation.module
    in_entry = {kernel.name for node, kernel, _ in kernels_in(module) if node.graph == module.entry}
    names = tuple(kernel.name for kernel in changed)
    return names if in_entry.issuperset(names) else ()


class _Prepared(NamedTuple):
    key: tuple[bool, bytes]  # whether the inputs are random, and a digest of those that are not
    checker: Checker


# Of the last program alone, since a reference takes several times the memory of the outputs.
_LAST: weakref.WeakKeyDictionary[Program, _Prepared] = weakref.WeakKeyDictionary()


def check(
    compilation: Compilation,
    inputs: Mapping[str, Any] | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Verdict:
    """Run on a copy of `inputs` (by default, random ones), and say whether the results are right.

    `progress()` is called between the ops of the reference runs, and may raise to stop the check.
    """
    if not isinstance(compilation, Compilation):
        raise InputError(f"check takes a Compilation, not a {type(compilation).__name__}")
    target = get_device(device, threads)
    compilation.executable(target)  # what cannot run is reported before any long work
    with compilation.program.blaming_unconfirmed():
        given, checker = with_checker(compilation.program, inputs)
        return checker.verdict(compilation, given, target, progress)


def with_checker(program: Program, inputs: Mapping[str, Any] | None) -> tuple[Mapping[str, Any], Checker]:
    """The inputs, random if none are given, and their checker. It is made again only if their values have changed."""
    given = program.defaults
    if inputs is not None:
        given = dict(zip(program.inputs, map(to_host, checked_arguments(program, inputs)), strict=True))
    key = (inputs is None, _digest(given))
    prepared = _LAST.get(program)
    if prepared is None or prepared.key != key:
        del prepared
        _LAST.clear()
        if inputs is None:
            kept = program.random_inputs()
        else:  # the caller may change the arrays before the reference has made its last run
            kept = {name: x if x is program.defaults.get(name) else x.copy() for name, x in given.items()}
        prepared = _LAST[program] = _Prepared(key, Checker(kept))
    return prepared.checker.inputs if inputs is None else inputs, prepared.checker


def _digest(arrays: Mapping[str, Array]) -> bytes:
    digest = hashlib.sha1(usedforsecurity=False)
    for name, array in arrays.items():
        digest.update(f"{name}: {TensorType.of(array)}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view("uint8").data)
    return digest.digest()


def own_copy(program: Program, inputs: Mapping[str, Any]) -> dict[str, Array]:
    """Inputs that a run may write into without harm."""
    arrays = zip(program.inputs, checked_arguments(program, inputs), strict=True)
    return {name: array.copy() if name in program.written else array for name, array in arrays}
