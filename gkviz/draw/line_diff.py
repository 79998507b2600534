"""A unified diff by the patience algorithm. difflib alone takes quadratic time on a text with many changes."""

from __future__ import annotations

import bisect
import difflib
from collections import Counter
from collections.abc import Iterator


def unified_diff(old: list[str], new: list[str], context: int) -> Iterator[str]:
    """Yield the changed lines after a - or a +, and `context` lines around them after a space.

    A line such as "@@ -40,7 +40,8 @@" comes between two hunks. There is no header before the first.
    """
    for index, hunk in enumerate(_PatienceMatcher(old, new).get_grouped_opcodes(context)):
        if index > 0:
            _, old_start, _, new_start, _ = hunk[0]
            _, _, old_end, _, new_end = hunk[-1]
            yield f"@@ -{old_start + 1},{old_end - old_start} +{new_start + 1},{new_end - new_start} @@"
        for tag, old_start, old_end, new_start, new_end in hunk:
            if tag == "equal":
                yield from (f" {line}" for line in old[old_start:old_end])
            else:
                yield from (f"-{line}" for line in old[old_start:old_end])
                yield from (f"+{line}" for line in new[new_start:new_end])


class _PatienceMatcher(difflib.SequenceMatcher[str]):
    """Matches the lines that each text has exactly once, and leaves only the gaps between those to difflib."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(a=old, b=new)
        self._old = old
        self._new = new

    def get_matching_blocks(self) -> list[difflib.Match]:
        blocks: list[difflib.Match] = []
        old_start = new_start = 0
        for old_anchor, new_anchor in _anchors(self._old, self._new):
            self._match_gap(blocks, slice(old_start, old_anchor), slice(new_start, new_anchor))
            _append_block(blocks, difflib.Match(old_anchor, new_anchor, size=1))
            old_start = old_anchor + 1
            new_start = new_anchor + 1
        self._match_gap(blocks, slice(old_start, None), slice(new_start, None))
        end_marker = difflib.Match(len(self._old), len(self._new), size=0)
        return [*blocks, end_marker]

    def _match_gap(self, blocks: list[difflib.Match], old_gap: slice, new_gap: slice) -> None:
        old = self._old[old_gap]
        new = self._new[new_gap]
        if old and new:
            *matches, _end_marker = difflib.SequenceMatcher(a=old, b=new).get_matching_blocks()
            for match in matches:
                _append_block(blocks, difflib.Match(old_gap.start + match.a, new_gap.start + match.b, match.size))


def _append_block(blocks: list[difflib.Match], block: difflib.Match) -> None:
    """Append `block`, or extend the last block if the two touch."""
    if blocks:
        last = blocks[-1]
        if last.a + last.size == block.a and last.b + last.size == block.b:
            blocks[-1] = last._replace(size=last.size + block.size)
            return
    blocks.append(block)


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Return the positions in `old` and in `new` of as many unique lines as keep their order."""
    in_old = _unique_lines(old)
    in_new = _unique_lines(new)
    old_position_of = {in_new[line]: position for line, position in in_old.items() if line in in_new}
    new_positions = _longest_increasing_subsequence(list(old_position_of))
    return [(old_position_of[position], position) for position in new_positions]


def _unique_lines(lines: list[str]) -> dict[str, int]:
    counts = Counter(lines)
    return {line: position for position, line in enumerate(lines) if counts[line] == 1}


def _longest_increasing_subsequence(numbers: list[int]) -> list[int]:
    """Find it by patience sorting. The numbers must be distinct."""
    pile_tops: list[int] = []
    predecessor: dict[int, int] = {}
    for number in numbers:
        pile = bisect.bisect(pile_tops, number)
        if pile > 0:
            predecessor[number] = pile_tops[pile - 1]
        if pile == len(pile_tops):
            pile_tops.append(number)
        else:
            pile_tops[pile] = number
    backwards = pile_tops[-1:]
    while backwards and backwards[-1] in predecessor:
        backwards.append(predecessor[backwards[-1]])
    return backwards[::-1]
