"""The kinds of decision that planners and edits make, each with its fields and its sentence."""

from __future__ import annotations

from gkviz.ir import Explanation, wording
from gkviz.ir.words import count, listing
from gkviz.planning.costs import Cost, change_in_words

# Any planner


@wording
def merge_refused(*, producer: str, consumer: str, reason: Explanation) -> str:
    return f"Not merged, {producer} into {consumer}: {reason}."


@wording
def area_given(*, ops: tuple[str, ...], copies: tuple[str, ...]) -> str:
    held = f"One area holds {count(len(ops), 'op')}: {listing(ops)}"
    return f"{held}, with a copy of {listing(copies)}." if copies else f"{held}."


@wording
def never_merged(*, op: str) -> str:
    return f"{op} stays alone: this planner never merges."


@wording
def cycle_repaired(*, areas: tuple[str, ...], is_joined: bool, cycle: str) -> str:
    how = "joined" if is_joined else "taken apart"
    return f"MindSpore would not give this plan: the areas of {listing(areas)} are {how}, because {cycle}."


# A planner of the user's


@wording
def planner_failed(*, planner: str, error: str) -> str:
    return f"Every cluster stays whole: {planner} failed with {error}."


@wording
def split_failed(*, planner: str, cluster: str, reason: Explanation) -> str:
    return f"{cluster} stays whole: {planner} was asked to split it, and {reason}."


@wording
def function_raised(*, error: str) -> str:
    return f"it raised {error}"


@wording
def answer_refused(*, error: str) -> str:
    return f"its answer is refused, because {error}"


# The recorded planner


@wording
def kernel_in_file(*, kernel: str, ops: tuple[str, ...]) -> str:
    return f"The file's kernel {kernel} holds {count(len(ops), 'op')}: {listing(ops)}."


@wording
def alone_in_file(*, op: str) -> str:
    return f"{op} stays alone: the file has it outside every kernel."


@wording
def one_op_in_file(*, ops: tuple[str, ...]) -> str:
    return f"The file has one op where gkviz has {len(ops)}, so they stay together: {listing(ops)}."


# The traffic planner


@wording
def areas_merged(
    *, first: str, second: str, are_siblings: bool, areas_between: int, is_forced: bool, before: Cost, after: Cost
) -> str:
    verb = "Forced" if is_forced else "Merged"
    what = f"the siblings {first} and {second}" if are_siblings else f"{first} into {second}"
    if areas_between:
        what += f", with the {count(areas_between, 'area')} between them"
    return f"{verb} {what}: {change_in_words(before, after)}."


@wording
def operands_merged(*, producers: tuple[str, ...], consumer: str, before: Cost, after: Cost) -> str:
    return f"Merged {listing(producers)} into {consumer}: {change_in_words(before, after)}."


@wording
def ops_recomputed(*, ops: tuple[str, ...], areas: int, before: Cost, after: Cost) -> str:
    return f"Copied {listing(ops)} into {count(areas, 'area')}: {change_in_words(before, after)}."


@wording
def areas_packed(*, areas: tuple[str, ...], before: Cost, after: Cost) -> str:
    return f"Packed the independent areas of {listing(areas)}: {change_in_words(before, after)}."


# Its reasons for not merging


@wording
def would_make_cycle(*, obstacle: str) -> str:
    return f"{obstacle} lies on a path between them, so merging would make a cycle"


@wording
def kept_apart_by_veto() -> str:
    return "a veto keeps them apart"


@wording
def too_many_ops(*, ops: int, limit: int) -> str:
    return f"the merged area would have at least {ops:,} ops, and the limit is {limit}"


@wording
def saves_no_time(*, before: Cost, after: Cost) -> str:
    return f"it would save no time, because {after.reason}" if after.reason else "it would save no time"


@wording
def packed_instead() -> str:
    return "merging them would have saved less than packing them did"


# Edits


@wording
def plan_edited(*, description: Explanation, before: Cost, after: Cost, no_saving: Explanation | None) -> str:
    sentence = f"{description}: {change_in_words(before, after)}."
    return f"{sentence} It saves no launch, because {no_saving}." if no_saving else sentence


@wording
def plan_unchanged(*, description: Explanation, reason: Explanation) -> str:
    return f"Nothing changed: {reason}."


# Their descriptions


@wording
def merge_edit(*, ops: tuple[str, ...]) -> str:
    return f"Merged the areas of {listing(ops)}"


@wording
def move_edit(*, op: str, to: str | None) -> str:
    return f"Moved {op} into an area of its own" if to is None else f"Moved {op} to the area of {to}"


@wording
def cut_edit(*, op: str, side: str) -> str:
    return f"Cut the area {side} {op}"


@wording
def recompute_edit(*, op: str, consumer: str) -> str:
    return f"Copied {op} into the area of {consumer}"


@wording
def stitch_edit(*, op: str, stitch: str | None, is_reduction: bool, is_float32_sum: bool) -> str:
    if stitch is None:
        return f"Took the stitch off {op}"
    if stitch == "atomic":
        note = "" if is_float32_sum else " (only a float32 sum can use atomic adds)"
        return f"Gave {op} an atomic stitch{note}"
    note = "a reduction stays on the chip wherever it can" if is_reduction else "it is not a reduction"
    return f"Gave {op} a common stitch ({note})"


@wording
def mode_edit(*, op: str, mode: str) -> str:
    return f"Made the area of {op} {mode}"


@wording
def launch_edit(*, op: str, block: int, unroll: int) -> str:
    return f"Set the area of {op} to block {block or 'default'}, unroll {unroll or 'default'}"


# The reasons why an edit changes nothing


@wording
def already_together(*, ops: tuple[str, ...]) -> str:
    return f"one area already holds {listing(ops)}"


@wording
def already_there(*, op: str) -> str:
    return f"the op {op} is there already"


@wording
def already_alone(*, op: str) -> str:
    return f"the op {op} is alone in its area"


@wording
def already_computed(*, op: str, consumer: str) -> str:
    return f"the area of {consumer} computes {op} already"


@wording
def already_set(*, op: str) -> str:
    return f"the area of {op} has that setting already"


@wording
def never_read(*, op: str, consumer: str) -> str:
    return f"no op in the area of {consumer} reads {op}"


# The reasons why an edit saves no launch


@wording
def needs_more_launches(*, cost: Cost) -> str:
    return cost.reason or "its ops need as many launches together as apart"


@wording
def launched_nothing(*, op: str) -> str:
    return f"the area of {op} launched nothing before"


@wording
def other_work_remains(*, op: str) -> str:
    return f"the area that held {op} still has other work to do"


@wording
def runs_alone() -> str:
    return "it runs on its own"
