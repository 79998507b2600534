"""Writing a launch as loop nests."""

from __future__ import annotations

import functools
import operator
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from gkviz.ir import Node, TensorType
from gkviz.ir.scalar import Expr, cast, constant, select, variable
from gkviz.ir.types import widened
from gkviz.kernels.domain import is_atomic, is_partial, natural_shape, reads
from gkviz.kernels.index import Index, Var, coordinates
from gkviz.kernels.kernel import is_literal
from gkviz.kernels.loops import Buffer, Fold, Let, Load, Locate, LoopNest, Routine, Statement, Store, Sweep
from gkviz.kernels.nest import TILE, Nest
from gkviz.kernels.packing import Launch
from gkviz.kernels.schedule import Schedule
from gkviz.ops import OPS
from gkviz.ops.elementwise import Elementwise, maximum, minimum
from gkviz.ops.fills import Count
from gkviz.ops.indexing import Concat
from gkviz.ops.reductions import Reduce

MAX_KEPT, MAX_KEPT_ROW = 2, 8192  # what a CUDA block's registers hold
WORTH_KEEPING = 4  # operations and loads


def identifier(name: str) -> str:
    """A name from a file, reduced to what cannot be anything but a name in C."""
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:60].rstrip("_") or "unnamed"


def lower(schedule: Schedule, kept_row: int = MAX_KEPT_ROW) -> dict[Launch, Routine]:
    """A device whose cache holds rows of up to `kept_row` keeps one value of those that registers would not hold."""
    launches = [step for step in schedule.steps if isinstance(step, Launch)]
    name = f"kernel_{identifier(schedule.kernel.name)}"
    routines = {}
    for number, launch in enumerate(launches, 1):
        scope = _Scope(launch)
        nests = tuple(_Lowering(nest, scope, kept_row).loop_nest() for nest in launch.nests)
        title = f"{name}_launch{number}" if len(launches) > 1 else name
        routines[launch] = Routine(
            title, tuple(scope.buffers.values()), nests, scope.index_dtype, schedule.kernel.tuning
        )
    return routines


class _Scope:
    """What the nests of a launch share: its buffers, and the names in use."""

    def __init__(self, launch: Launch) -> None:
        self._names: Counter[str] = Counter()
        nests, nodes = launch.nests, launch.nests[0].kernel.nodes
        stored = [nodes[op] for nest in nests for op in nest.stores]
        added_to = {op.inputs[1] for op in stored if is_atomic(op)}
        targets = {write.inputs[0] for nest in nests for write in nest.writes} | added_to
        self.buffers = {
            used: Buffer(
                self.name("inout_" if used in targets else "in_", nodes[used]), nodes[used], False, used in targets
            )
            for used in sorted(targets.union(*(nest.loads for nest in nests)))
        }
        new = (op for op in sorted(stored, key=lambda op: op.id) if not is_atomic(op))
        self.buffers |= {op.id: Buffer(self.name("out_", op), op, True, True) for op in new}
        sizes = (nodes[used].tensor.size for nest in nests for used in (*nest.places, *self.buffers))
        # 32 bits, unless some position, or a loop's last step past its end, needs more.
        self.index_dtype = "int32" if max(sizes) < 2**30 else "int64"

    def name(self, prefix: str, node: Node) -> str:
        """Unique, and by its prefix or its form (`Exp_1`) no keyword, macro or function of C."""
        name = identifier(node.name or "constant")
        if not prefix and not re.fullmatch(
            r"(?!shared|mine|lost|tile)[A-Za-z]*[a-z][A-Za-z0-9]*_\d\w*(?<!_pack)", name
        ):
            prefix = "v_"
        stem = name = prefix + name
        while name in self._names:
            self._names[stem] += 1
            name = f"{stem}_v{self._names[stem]}"
        self._names[name] = 1
        return name


@dataclass(eq=False)
class _Value:
    """An op at one position: the statements that compute it, and when they can run."""

    expr: Expr
    statements: list[Statement | Sweep] = field(default_factory=list)
    operands: list[_Value] = field(default_factory=list)
    per_column: bool = False
    stage: int = 0  # how many sweeps must have finished
    work: int = 0
    number: int = 0


class _Lowering:
    def __init__(self, nest: Nest, scope: _Scope, kept_row: int) -> None:
        self.nest, self.scope, self.kept_row = nest, scope, kept_row
        self.domain = nest.loops()
        self.nodes = nest.kernel.nodes
        self.known: dict[tuple[int, Index] | Var, _Value] = {}
        self.values: list[_Value] = []
        self.derived: dict[Var, str] = {}
        self.per_column: list[tuple[list[Statement], _Value]] = []  # what the sweeps are for
        self.scratch: list[Buffer] = []

    def loop_nest(self) -> LoopNest:
        buffers, per_row = self.scope.buffers, []
        in_place: list[tuple[list[Statement], _Value]] = []
        results = [(self.nodes[op], buffers.get(op)) for op in self.nest.stores]
        for op, buffer in (*results, *((write, buffers[write.inputs[0]]) for write in self.nest.writes)):
            if is_partial(op):
                per_row += self._partial(op, buffer or buffers[op.inputs[1]])
                continue
            at = self.domain.place(op.tensor.size)
            assert at is not None
            assert buffer
            value = self._value(op.id, at)
            if at != self.domain.element:
                per_row.append(Store(op, buffer, at, value.expr))
            else:
                (self.per_column if buffer.is_new else in_place).append(([Store(op, buffer, at, value.expr)], value))

        # An input is overwritten only in the last sweep, when nothing reads it any more.
        last = max((value.stage for _, value in self.per_column + in_place), default=0)
        due = [[pair for pair in self.per_column if pair[1].stage == stage] for stage in range(last + 2)]
        due[last] += in_place
        kept = self._choose_kept([[value for _, value in pairs] for pairs in due])
        body: list[Statement | Sweep] = []
        ready: set[_Value] = set()
        for stage, pairs in enumerate(due):
            body += (
                s for value in self.values if value.stage == stage and not value.per_column for s in value.statements
            )
            if pairs:
                work = self._column_work([value for _, value in pairs], kept, ready)
                body.append(Sweep((*work, *(s for statements, _ in pairs for s in statements)), "c", self.domain.cols))
        nest = LoopNest(self.domain, (*body, *per_row), self.derived, tuple(self.scratch), self.nest.group)
        return nest._replace(transposed=self._transposed(nest))

    def _transposed(self, nest: LoopNest) -> tuple[Load, ...]:
        """The loads that run along the rows in memory, and so are best taken a tile at a time."""
        rows, cols = self.domain.rows, self.domain.cols
        if self.domain.schedule != "pointwise" or self.nest.writes or min(rows, cols) < TILE or self.derived:
            return ()
        loads = (s for s in nest.statements() if isinstance(s, Load) and "c" in s.at.variables)
        return tuple(s for s in loads if s.at.lane_stride("r", TILE) == 1 and s.at.lane_stride("c", TILE) != 1)[:4]

    # Sweeps

    def _needed(self, values: Iterable[_Value], ready: set[_Value]) -> list[_Value]:
        needed: set[_Value] = set()
        stack = list(values)
        while stack:
            if (value := stack.pop()).per_column and value not in needed:
                needed.add(value)
                stack += () if value in ready else value.operands
        return sorted(needed, key=lambda value: value.number)

    def _choose_kept(self, due: list[list[_Value]]) -> dict[_Value, Buffer]:
        """The most expensive values that a later sweep would have to compute again."""
        if self.domain.schedule != "row" or not 1 < self.domain.cols <= self.kept_row or self.domain.part:
            return {}
        earlier: set[_Value] = set()
        expense: dict[_Value, int] = {}
        for values in due:
            needed = self._needed(values, earlier)
            for value in earlier.intersection(needed):
                expense[value] = sum(one.work for one in self._needed([value], set(expense) - {value}))
            earlier.update(needed)
        chosen = sorted(
            (v for v in expense if expense[v] >= WORTH_KEEPING and v.statements), key=lambda v: (-expense[v], v.number)
        )
        kept = {}
        for value in chosen[: MAX_KEPT if self.domain.cols <= MAX_KEPT_ROW else 1]:
            last = value.statements[-1]
            assert isinstance(last, Let | Load)
            row = last.op._replace(type=TensorType((self.domain.cols,), value.expr.dtype))
            kept[value] = Buffer(self.scope.name("kept_", last.op), row, True, True, True)
        self.scratch += kept.values()
        return kept

    def _column_work(self, values: list[_Value], kept: dict[_Value, Buffer], ready: set[_Value]) -> list[Statement]:
        """The statements that a sweep needs for `values`. What was not kept is computed again."""
        statements: list[Statement] = []
        column, needed = Index.over("c", self.domain.cols), self._needed(values, ready)
        for value in needed:
            if value in ready:
                statements.append(Load(kept[value].tensor, value.expr.value, kept[value], column))
                continue
            statements += (s for s in value.statements if not isinstance(s, Sweep))
            if value in kept:
                statements.append(Store(kept[value].tensor, kept[value], column, value.expr))
        ready.update(kept.keys() & needed)
        return statements

    # Values

    def _add(
        self, expr: Expr, statements: Iterable[Statement | Sweep], operands: Iterable[_Value] = (), **fields: int
    ) -> _Value:
        operands = list(operands)
        per_column = bool(fields.get("per_column", any(operand.per_column for operand in operands)))
        stage = max((operand.stage for operand in operands), default=0) + fields.get("later", 0)
        self.values.append(
            _Value(expr, list(statements), operands, per_column, stage, fields.get("work", 0), len(self.values))
        )
        return self.values[-1]

    def _value(self, root: int, place: Index) -> _Value:
        stack: list[tuple[int, Index, list[tuple[int, Index]] | None]] = [(root, place, None)]
        while stack:
            node_id, at, sources = stack.pop()
            if (node_id, at) in self.known:
                continue
            node = self.nodes[node_id]
            if sources is None:
                is_computed = node_id in self.nest.places and node_id not in self.nest.finishes
                sources = reads(node, at, self.nodes) if is_computed else []
                stack.append((node_id, at, sources))
                stack += ((used, source, None) for used, source in reversed(sources))
            else:
                self.known[node_id, at] = self._compute(node, at, [self.known[source] for source in sources])
        return self.known[root, place]

    def _compute(self, node: Node, at: Index, operands: list[_Value]) -> _Value:
        dtype = node.tensor.dtype
        if is_literal(node):
            return _Value(constant(node.value.reshape(()), widened(dtype)))
        if node.id not in self.nest.places:
            name = self.scope.name("", node)
            load = Load(node, name, self.scope.buffers[node.id], at)
            return self._add(
                variable(name, widened(dtype)), [load], self._needs(node, at), per_column="c" in at.variables, work=2
            )

        definition = OPS[node.op]
        given = [self.nodes[used].tensor.dtype for used in node.inputs]
        exprs = [operand.expr for operand in operands]
        if isinstance(definition, Reduce):
            return self._reduce(node, at, definition, operands)
        if isinstance(definition, Elementwise):
            twice = node.op == "Assign"  # which does not read its target
            expr = (
                definition.element(exprs * 2, given[1:] * 2, dtype)
                if twice
                else definition.element(exprs, given, dtype)
            )
        elif isinstance(definition, Concat):
            expr, operands = self._join(node, at, definition, operands)
        elif isinstance(definition, Count):
            operands = [self._locate(node, at)]
            expr = definition.element(operands[0].expr, node.attrs, dtype)
        elif given[0] == dtype:
            return operands[0]  # a view is only its index
        else:
            expr = cast(exprs[0], dtype)
        return self._named(node, expr, operands, work=definition.work)

    def _join(self, node: Node, at: Index, definition: Concat, operands: list[_Value]) -> tuple[Expr, list[_Value]]:
        dtype, shape = node.tensor.dtype, natural_shape(node, self.nodes)
        shapes = tuple(self.nodes[used].tensor.shape for used in node.inputs)
        axes = [axis for axis, size in enumerate(shape) if any(one[axis] != size for one in shapes)]
        where = {axis: self._locate(node, coordinates(at, shape)[axis]) for axis in axes}
        parts = list(zip(operands, shapes, definition.corners(shapes, node.attrs), strict=True))
        fill = node.attrs.get("pad_val")
        expr = cast(parts.pop()[0].expr, dtype) if fill is None else cast(constant(fill, widened(dtype)), dtype)
        for operand, sizes, corner in reversed(parts):
            tests = [(where[a].expr >= corner[a]) & (where[a].expr < corner[a] + sizes[a]) for a in axes]
            expr = select(
                functools.reduce(operator.and_, tests or [constant(True, "bool")]), cast(operand.expr, dtype), expr
            )
        return expr, [*operands, *where.values()]

    # Indices

    def _locate(self, node: Node, at: Index) -> _Value:
        name = self.scope.name("at_", node)
        needs = self._needs(node, at)
        return self._add(
            variable(name, self.scope.index_dtype), [Locate(node, name, at)], needs, per_column="c" in at.variables
        )

    def _needs(self, node: Node, at: Index) -> list[_Value]:
        """The values of the variables that an index has beside the loops' own."""
        for var in at.derived:
            if var not in self.known:
                assert var.at is not None
                source = self._value(var.tensor, var.at) if var.tensor else self._locate(node, var.at)
                raw = cast(source.expr, self.scope.index_dtype)
                statements = []
                if var.tensor:  # a negative index counts from the end
                    counted = Let(node, self.scope.name("at_", node), select(raw < 0, raw + var.extent, raw))
                    statements.append(counted)
                    raw = variable(counted.name, raw.dtype)
                # A gather's index is clamped too: on a GPU, a bad one is reported only after the run.
                inside = minimum(maximum(raw, raw.like(0)), raw.like(var.extent - 1))
                name = self.derived[var] = self.scope.name("at_", node)
                self.known[var] = self._add(variable(name, raw.dtype), [*statements, Let(node, name, inside)], [source])
        return [self.known[var] for var in at.derived]

    # Reductions

    def _fold(self, node: Node, value: Expr) -> Fold:
        definition = OPS[node.op]
        assert isinstance(definition, Reduce)
        working = "bool" if definition.logical else widened(node.tensor.dtype)
        name = self.scope.name("acc_", node)
        return Fold(node, name, cast(value, working), definition.combine, definition.identity(working), definition.sums)

    def _reduce(self, node: Node, at: Index, definition: Reduce, operands: list[_Value]) -> _Value:
        dtype = node.tensor.dtype
        if node.id in self.nest.finishes:
            partial = self.nodes[node.inputs[0]]
            (parts, results), name = partial.tensor.shape, self.scope.name("", partial)
            load = Load(partial, name, self.scope.buffers[partial.id], Index.over("j", parts) * results + at)
            fold = self._fold(node, variable(name, partial.tensor.dtype))
            total = self._add(
                variable(fold.name, fold.value.dtype), [Sweep((load, fold), "j", parts)], self._needs(node, at)
            )
        elif operands:
            fold = self._fold(node, operands[0].expr)
            self.per_column.append(([fold], operands[0]))
            total = self._add(variable(fold.name, fold.value.dtype), [], operands, per_column=False, later=1)
        else:
            return _Value(constant(definition.identity("bool" if definition.logical else dtype), widened(dtype)))
        return self._named(node, cast(total.expr, dtype), [total])

    def _partial(self, node: Node, buffer: Buffer) -> list[Store]:
        """Partial results. Gives the stores that follow the last sweep."""
        domain, adds = self.domain, not buffer.is_new
        if domain.part:
            at = domain.row if adds else Index.over("p", domain.parts) * domain.rows + domain.row
            return [Store(node, buffer, at, self._value(node.id, domain.row).expr, adds)]
        operand, column = self._value(node.inputs[0], domain.element), Index.over("c", domain.cols)
        fold = self._fold(node, operand.expr)
        if adds:
            self.per_column.append(([Store(node, buffer, column, fold.value, True)], operand))
            return []
        at, turn = (
            domain.row // self.nest.group * domain.cols + column,
            self._locate(node, domain.row % self.nest.group),
        )
        before = variable(fold.name, fold.value.dtype)
        total = select(turn.expr.equals(0), fold.value, fold.combine(before, fold.value))
        self.per_column.append(([Load(node, fold.name, buffer, at), Store(node, buffer, at, total)], operand))
        return []

    def _named(self, node: Node, expr: Expr, operands: list[_Value], work: int = 0) -> _Value:
        """Name the op's value, and before it each part of its formula that is used twice."""
        uses: Counter[Expr] = Counter()
        order: list[Expr] = []
        stack = [(expr, False)]
        while stack:
            part, finished = stack.pop()
            if finished:
                order.append(part)
                continue
            uses[part] += 1
            if uses[part] == 1:
                stack += [(part, True), *((argument, False) for argument in reversed(part.args))]
        name, lets = self.scope.name("", node), []
        new: dict[Expr, Expr] = {}
        for number, part in enumerate(order, 1):
            new[part] = replace(part, args=tuple(new[argument] for argument in part.args))
            # A long formula, such as a sum of hundreds of operands, is named along the way too.
            if part is expr or (part.args and (uses[part] > 1 or number % 32 < 2 < number)):
                lets.append(Let(node, name if part is expr else self.scope.name("part_", node), new[part]))
                new[part] = variable(lets[-1].name, part.dtype)
        return self._add(new[expr], lets, operands, work=work)
