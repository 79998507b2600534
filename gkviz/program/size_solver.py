"""Working out the size of every dimension of a graph from the new sizes of some of its tensors.

The solution is a proposal. `resizing` type-checks it, and asks the user to confirm each number that it changes.
"""

from __future__ import annotations

import heapq
import itertools
import math
import operator
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from gkviz.ir import Attrs, InputError, Kind, Module, Node, Type
from gkviz.ir.types import Shape, tensors_in
from gkviz.program.baked_sizes import candidate_settings, sets_its_shape
from gkviz.program.dimensions import Dimensions, find_dimensions
from gkviz.program.result_types import TypeRule, are_static, reshaped
from gkviz.program.unconfirmed import Status

MAX_VISITS = 16  # of one op; sizes that feed back through a loop may never settle
_FIXED = 0  # in place of the id of the op that set a dimension's size


class SizeSolver:
    def __init__(self, module: Module, rules: Mapping[int, TypeRule], given_settings: Mapping[int, Attrs]) -> None:
        """`rules` has the rule of each op on tensors, and `given_settings` those that the user has chosen."""
        self.fitted: dict[int, tuple[Attrs, Status]] = {}  # for each op, the settings that had to change
        self.conflicts: list[str] = []  # between the sizes that were given; the type check has the last word
        self._module, self._rules, self._given_settings = module, rules, given_settings
        self._dimensions = find_dimensions(module, rules, given_settings.keys())
        self._old: dict[int, int] = {}
        for node in module.nodes.values():
            self._old.update(self._pair(node, node.type))
        self._ops_on: dict[int, set[int]] = defaultdict(set)
        for key in rules:
            for dimension in self._dimensions_of(*module[key].inputs, key):
                self._ops_on[dimension].add(key)
        self._of_inputs = self._dimensions_of(*(param.id for param in module.params(module.entry)))
        self._new: dict[int, int] = {}
        self._set_by: dict[int, int] = {}
        self._visits: Counter[int] = Counter()
        self._queue = sorted(key for key in given_settings if key in rules)
        self._queued = set(self._queue)

    def type_of(self, node: Node) -> Type:
        """The node's type at the sizes found so far."""
        shapes = (tuple(map(self._size, tensor)) for tensor in self._dimensions[node.id])
        return reshaped(node.type, shapes)

    def solve(self, fixed: Mapping[int, Type]) -> None:
        """Give these nodes these types, and let every size that depends on them follow."""
        places = {}
        for key, type_ in fixed.items():
            node = self._module[key]
            for axis, (dimension, size) in enumerate(self._pair(node, type_)):
                place = f"axis {axis} of {node.name or 'a constant in values'}"
                if dimension not in self._new:
                    self._set(dimension, size, _FIXED)
                    places[dimension] = place
                elif size != self._new[dimension]:
                    self.conflicts.append(f"{places[dimension]} and {place} must have one size")
        self._propagate()

    def follow_input_sizes(self) -> bool:
        """Change each dimension that only a shape setting gives, as the inputs' axes of its size changed.

        This is all there is to go by for the target of a `zeros_like` that meets no other tensor.
        Returns whether any changed.
        """
        by_place, by_size = defaultdict(set), defaultdict(set)
        for param in self._module.params(self._module.entry):
            for tensor in self._dimensions[param.id]:
                for place, dimension in enumerate(reversed(tensor)):
                    by_place[self._old[dimension], place].add(self._size(dimension))
                    by_size[self._old[dimension]].add(self._size(dimension))
        determined, has_changed = self._determined(), False
        for key in self._rules:
            for tensor in self._dimensions[key]:
                for place, dimension in enumerate(reversed(tensor)):
                    size = self._old[dimension]
                    choices = by_place[size, place] or by_size[size]
                    is_open = size > 1 and dimension not in determined and dimension not in self._new
                    if is_open and len(choices) == 1 and size not in choices:
                        self._set(dimension, min(choices), _FIXED)
                        has_changed = True
        self._propagate()
        return has_changed

    def _determined(self) -> set[int]:
        """The dimensions that an input, a constant, a Reshape or an op's own rule gives a size."""
        determined = set(self._of_inputs)
        for node in self._module.nodes.values():
            if node.kind is Kind.CONSTANT:
                determined |= self._dimensions_of(node.id)
            elif node.op == "Reshape" or node.id in self._given_settings:
                determined |= self._dimensions_of(*node.inputs, node.id)
            elif node.id in self._rules and self._rules[node.id].is_known and not sets_its_shape(node):
                determined |= self._dimensions_of(node.id) - self._dimensions_of(*node.inputs)
        return determined

    def _propagate(self) -> None:
        while self._queue:
            key = heapq.heappop(self._queue)
            self._queued.remove(key)
            self._visits[key] += 1
            if self._rules[key].is_known and self._visits[key] <= MAX_VISITS:
                self._visit(self._module[key])

    def _visit(self, node: Node) -> None:
        """Set the sizes that the op determines, in place of those that it set on its last visit."""
        own = {one for one in self._dimensions_of(*node.inputs, node.id) if self._set_by.get(one) == node.id}
        previous = {dimension: self._new.pop(dimension) for dimension in own}
        self.fitted.pop(node.id, None)
        old = [*self._rules[node.id].operands, node.type]
        is_plain_reshape = node.op == "Reshape" and node.id not in self._given_settings and are_static(old)
        sizes = self._fit_reshape(node) if is_plain_reshape and node.tensor.size else self._fit_settings(node)
        self._new.update(previous)
        for dimension in own - sizes.keys():
            self._set(dimension, self._old[dimension], node.id)
            del self._new[dimension], self._set_by[dimension]
        for dimension, size in sizes.items():
            self._set(dimension, size, node.id)

    def _fit_settings(self, node: Node) -> dict[int, int]:
        """Find settings under which the op's result has the sizes that are known. Returns its other new sizes."""
        rule, given = self._rules[node.id], self._given_settings.get(node.id, {})
        operands = [self.type_of(operand) for operand in self._module.operands(node)]
        if not are_static(operands):
            return {}
        for changes, status in candidate_settings(node, [*rule.operands, node.type], [*operands, self.type_of(node)]):
            try:
                sizes = list(self._pair(node, rule(operands, {**node.attrs, **changes, **given})))
            except InputError:
                continue
            if all(self._new.get(dimension, size) == size for dimension, size in sizes):
                self.fitted[node.id] = changes, status
                return {dimension: size for dimension, size in sizes if size != self._size(dimension)}
        return self._follow_grown_axes(node)

    def _follow_grown_axes(self, node: Node) -> dict[int, int]:
        """An axis of size 1 that grows no longer broadcasts, so the axes that it lines up with must follow it."""
        lined_up = defaultdict(list)
        for key in (*node.inputs, node.id):
            for tensor in self._dimensions[key]:
                for place, dimension in enumerate(reversed(tensor)):
                    lined_up[place].append(dimension)
        sizes: dict[int, int] = {}
        for dimensions in lined_up.values():
            grown = [self._size(dimension) for dimension in self._changed(dimensions) if self._old[dimension] == 1]
            for dimension in dimensions:
                broadcasts = self._old[dimension] == 1 and node.op != "Concat"
                if grown and dimension not in self._new and not broadcasts:
                    sizes[dimension] = grown[0]
        return sizes

    def _fit_reshape(self, node: Node) -> dict[int, int]:
        """Make each run of axes hold as many elements as the run that it is reshaped from. Returns the new sizes."""
        (source,), (target,) = self._dimensions[node.inputs[0]], self._dimensions[node.id]
        sizes: dict[int, int] = {}
        status = Status.INFERRED
        for source_run, target_run in _runs(self._module[node.inputs[0]].tensor.shape, node.tensor.shape):
            before, after = source[source_run], target[target_run]
            if self._product(before) == self._product(after):
                continue
            forward = self._ways_to_match(after, before) if self._changed(before) else []
            ways = forward or self._ways_to_match(before, after)
            if ways:
                sizes |= ways[0]
            elif self._changed(before):
                sizes |= self._any_split(after, before) or self._any_split(before, after)
            else:
                sizes |= self._any_split(before, after)
            if len(ways) != 1:
                status = Status.PLACEHOLDER
        shape = tuple(sizes.get(dimension, self._size(dimension)) for dimension in target)
        self.fitted[node.id] = {"shape": shape}, status
        return sizes

    def _ways_to_match(self, run: Dimensions, other: Dimensions) -> list[dict[int, int]]:
        """Each change to one dimension of `run` that gives it as many elements as `other`, the outermost first."""
        total, ways = self._product(other), {}
        for position, dimension in enumerate(run):
            rest = self._product(run[:position] + run[position + 1 :])
            if dimension not in self._new and rest and total % rest == 0:
                ways[dimension] = total // rest
        # Leave the inputs alone if possible. An axis of size 1 changes only to follow one at the same place.
        grown = [self._old_before(other, one) for one in self._changed(other) if self._old[one] == 1]
        units = [dimension for dimension in ways if self._old[dimension] == 1]
        following = [dimension for dimension in units if self._old_before(run, dimension) in grown]
        choices = following or [dimension for dimension in ways if dimension not in units] or units
        choices = [dimension for dimension in choices if dimension not in self._of_inputs] or choices
        return [{dimension: ways[dimension]} for dimension in choices]

    def _old_before(self, run: Dimensions, dimension: int) -> int:
        """The product of the old sizes that come before a dimension in its run."""
        return math.prod(self._old[one] for one in run[: run.index(dimension)])

    def _any_split(self, run: Dimensions, other: Dimensions) -> dict[int, int]:
        """Sizes for the open dimensions of `run` that give it as many elements as `other`, where no one change does."""
        total = self._product(other)
        unset = [dimension for dimension in run if dimension not in self._new]
        known = self._product([dimension for dimension in run if dimension in self._new])
        if not unset or not known or total % known:
            return {}
        sizes, remaining = {}, total // known
        for dimension in reversed(unset[1:]):
            sizes[dimension] = math.gcd(self._old[dimension], remaining)
            remaining //= sizes[dimension]
        return sizes | {unset[0]: remaining}

    def _set(self, dimension: int, size: int, set_by: int) -> None:
        if size != self._size(dimension):
            for key in self._ops_on[dimension] - self._queued - {set_by}:
                heapq.heappush(self._queue, key)
                self._queued.add(key)
        self._new[dimension], self._set_by[dimension] = size, set_by

    def _size(self, dimension: int) -> int:
        return self._new.get(dimension, self._old[dimension])

    def _product(self, run: Sequence[int]) -> int:
        return math.prod(map(self._size, run))

    def _changed(self, run: Sequence[int]) -> list[int]:
        return [dimension for dimension in run if self._size(dimension) != self._old[dimension]]

    def _dimensions_of(self, *keys: int) -> set[int]:
        return {dimension for key in keys for tensor in self._dimensions[key] for dimension in tensor}

    def _pair(self, node: Node, type_: Type) -> Iterator[tuple[int, int]]:
        """Each of the node's dimensions, with its size in `type_`."""
        for dimensions, tensor in zip(self._dimensions[node.id], tensors_in(type_), strict=False):
            if len(dimensions) == len(tensor.shape):
                yield from zip(dimensions, tensor.shape, strict=True)


def _runs(source: Shape, target: Shape) -> list[tuple[slice, slice]]:
    """Cut two shapes of one size into the shortest runs of axes that hold the same elements.

    (6, 8) and (2, 3, 8) give 6 with (2, 3), and 8 with 8. An axis of size 1 joins the run after it, if there is one.
    """
    products = [list(itertools.accumulate(shape, operator.mul, initial=1)) for shape in (source, target)]
    shared = sorted(set(products[0]) & set(products[1]))
    cuts = [(0, 0), *((products[0].index(size), products[1].index(size)) for size in shared[1:-1])]
    cuts.append((len(source), len(target)))
    return [(slice(start[0], end[0]), slice(start[1], end[1])) for start, end in itertools.pairwise(cuts)]
