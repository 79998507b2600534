"""Whether the results of a run are right."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from gkviz.ir import InputError
from gkviz.ir.types import Array
from gkviz.ir.words import listing
from gkviz.program import Program
from gkviz.program.arguments import checked_arguments
from gkviz.reference.evidence import Evidence
from gkviz.reference.lockstep import Progress
from gkviz.reference.outcomes import Match, Outcome, OutputMatch
from gkviz.reference.rule import judge


class Reference:
    """A program's reference runs on some inputs. One serves any number of plans.

    The arrays in `inputs` must stay as they are while it is in use. `progress` is called between ops, and may raise.
    With `atomic`, it allows for a plan that sums with atomic adds, which is less accurate.
    """

    def __init__(
        self, program: Program, inputs: Mapping[str, Any], progress: Progress | None = None, atomic: bool = False
    ) -> None:
        arguments = dict(zip(program.inputs, checked_arguments(program, inputs), strict=True))
        module = program.module  # and not the program, which a cache of references may hold weakly
        written = self.written = [name for name in program.inputs if name in program.written]
        self._evidence = Evidence(lambda lockstep: lockstep.run(module, arguments, written), progress, atomic)

    def in_float64(self, index: int) -> Array:
        """One result of the float64 run, numbered as for `match_one`."""
        return self._evidence.expected[index].wide

    def match(
        self, outputs: Sequence[Array], after: Mapping[str, Array] | None = None, progress: Progress | None = None
    ) -> Match:
        """`after` holds the inputs as the run left them. A result that is not plainly right takes further runs."""
        if missing := [name for name in self.written if name not in (after or ())]:
            raise InputError(
                f"the program writes into {listing(missing)}; give the inputs as the run left them, as `after`"
            )
        wanted = len(self._evidence.expected) - len(self.written)
        if len(outputs) != wanted:
            reason = f"there are {len(outputs)} outputs, and there should be {wanted}"
            return Match((OutputMatch("the outputs", Outcome.WRONG, math.nan, 1, 0, reason),))
        results = [*outputs, *(after[name] for name in self.written if after)]
        return Match(tuple(self.match_one(index, result, progress) for index, result in enumerate(results)))

    def match_one(self, index: int, actual: Array, progress: Progress | None = None) -> OutputMatch:
        """The verdict on one result. The outputs come first, and then the inputs named in `written`."""
        outputs = len(self._evidence.expected) - len(self.written)
        name = f"output {index}" if index < outputs else f"the input {self.written[index - outputs]}"
        return judge(name, actual, self._evidence, index, progress)


def match(
    program: Program, inputs: Mapping[str, Any], outputs: Sequence[Array], after: Mapping[str, Array] | None = None
) -> Match:
    """Whether `outputs` are right for `inputs`, as those were before the run. `after` holds them as it left them."""
    if not isinstance(program, Program):
        raise InputError(f"match takes a Program, not a {type(program).__name__}")
    if not isinstance(outputs, tuple | list) or not all(hasattr(output, "dtype") for output in outputs):
        raise InputError("the outputs are a tuple of arrays, as `run` gives them")
    return Reference(program, inputs).match(outputs, after)
