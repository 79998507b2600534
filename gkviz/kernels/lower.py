"""Writing a launch as a loop nest."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gkviz.ir import Node
from gkviz.ir.scalar import Expr, cast, constant, variable
from gkviz.ir.types import widened
from gkviz.kernels.domain import Domain, pointwise, reads
from gkviz.kernels.index import Index, Var
from gkviz.kernels.kernel import is_literal
from gkviz.kernels.launch import Launch
from gkviz.kernels.loops import Buffer, Fold, Let, Load, LoopNest, Statement, Store, Sweep
from gkviz.kernels.schedule import Schedule
from gkviz.ops import OPS
from gkviz.ops.elementwise import Elementwise
from gkviz.ops.reductions import Reduce

MIN_ROW = 16  # a shorter row would leave most lanes idle


def identifier(name: str) -> str:
    """A name from a file, reduced to what cannot be anything but a name in C."""
    return re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:60].rstrip("_") or "unnamed"


def lower(schedule: Schedule) -> dict[Launch, LoopNest]:
    launches = [step for step in schedule.steps if isinstance(step, Launch)]
    name = f"kernel_{identifier(schedule.kernel.name)}"
    return {
        launch: _Lowering(launch, _with_rows(launch)).nest(f"{name}_launch{number}" if len(launches) > 1 else name)
        for number, launch in enumerate(launches, 1)
    }


def _with_rows(launch: Launch) -> Domain:
    """Cut a pointwise loop into rows where a broadcast repeats, so that each row is read in one stride."""
    domain = launch.domain
    if domain.schedule != "pointwise":
        return domain
    digits = (digit for places in launch.loads.values() for at in places for digit, _ in at.terms)
    bounds = {bound for d in digits if isinstance(d.source, Var) for bound in (d.divisor, d.divisor * d.size)}
    return pointwise(domain.cols, min((b for b in bounds if b >= MIN_ROW and domain.cols % b == 0), default=None))


@dataclass(eq=False)
class _Value:
    """An op at one position: the statements that compute it, and when they can run."""

    expr: Expr
    statements: list[Statement]
    operands: list[_Value]
    stage: int  # how many sweeps must have finished
    per_column: bool
    number: int = 0


class _Lowering:
    def __init__(self, launch: Launch, domain: Domain) -> None:
        self.launch = launch
        self.domain = domain
        self.nodes = launch.kernel.nodes
        self.names: Counter[str] = Counter()
        self.values: dict[tuple[int, Index], _Value] = {}
        self.folds: list[tuple[Fold, _Value]] = []
        targets = dict.fromkeys(write.inputs[0] for write in launch.writes)
        self.given = {
            used: Buffer(
                self._name("inout_" if used in targets else "in_", self.nodes[used]),
                self.nodes[used],
                is_written=used in targets,
            )
            for used in sorted({*launch.loads, *targets})
        }
        self.made = {
            op: Buffer(self._name("out_", self.nodes[op]), self.nodes[op], True, True) for op in sorted(launch.stores)
        }

    def nest(self, name: str) -> LoopNest:
        results = [(self.nodes[op], buffer) for op, buffer in self.made.items()]
        results += ((write, self.given[write.inputs[0]]) for write in self.launch.writes)
        stores = []
        for op, buffer in results:
            at = self.domain.place(op.tensor.size)
            assert at is not None
            value = self._value(op.id, at)
            stores.append((Store(op, buffer, at, value.expr), value))

        # An input is overwritten only in the last sweep, when nothing reads it any more.
        per_column: list[tuple[Statement, _Value]] = [
            *self.folds,
            *(s for s in stores if s[0].at == self.domain.element),
        ]
        last = max((value.stage for _, value in per_column), default=0)
        body: list[Statement | Sweep] = []
        for stage in range(last + 2):
            body += (s for v in self.values.values() if v.stage == stage and not v.per_column for s in v.statements)
            due = [
                (s, v)
                for s, v in per_column
                if (last if isinstance(s, Store) and not s.buffer.is_new else v.stage) == stage
            ]
            if due:
                body.append(Sweep((*_column_work(value for _, value in due), *(statement for statement, _ in due))))
        body += (store for store, _ in stores if store.at != self.domain.element)
        return LoopNest(name, self.domain, (*self.given.values(), *self.made.values()), tuple(body))

    def _name(self, prefix: str, node: Node) -> str:
        """Unique, and by its prefix or its form (`Exp_1`) no keyword, macro or function of C."""
        name = identifier(node.name or "constant")
        if not prefix and not re.fullmatch(r"(?!shared|mine|lost)[A-Za-z]*[a-z][A-Za-z0-9]*_\d\w*(?<!_pack)", name):
            prefix = "v_"
        stem = name = prefix + name
        while name in self.names:
            self.names[stem] += 1
            name = f"{stem}_v{self.names[stem]}"
        self.names[name] = 1
        return name

    def _value(self, root: int, place: Index) -> _Value:
        stack: list[tuple[int, Index, list[tuple[int, Index]] | None]] = [(root, place, None)]
        while stack:
            node_id, at, sources = stack.pop()
            if (node_id, at) in self.values:
                continue
            node = self.nodes[node_id]
            if sources is None:
                sources = reads(node, at, self.nodes) if node_id in self.launch.places else []
                stack.append((node_id, at, sources))
                stack += ((used, source, None) for used, source in reversed(sources))
            else:
                value = self._compute(node, at, [self.values[source] for source in sources])
                value.number = len(self.values)
                self.values[node_id, at] = value
        return self.values[root, place]

    def _compute(self, node: Node, at: Index, operands: list[_Value]) -> _Value:
        dtype = node.tensor.dtype
        if is_literal(node):
            return _Value(constant(node.value.reshape(()), widened(dtype)), [], [], 0, False)
        if node.id not in self.launch.places:
            name = self._name("", node)
            return _Value(
                variable(name, widened(dtype)), [Load(node, name, self.given[node.id], at)], [], 0, "c" in at.variables
            )

        definition = OPS[node.op]
        given = [self.nodes[used].tensor.dtype for used in node.inputs]
        stage = max((operand.stage for operand in operands), default=0)
        per_column = any(operand.per_column for operand in operands)
        if isinstance(definition, Reduce):
            expr, stage, per_column = self._fold(node, definition, operands), stage + bool(operands), False
        elif isinstance(definition, Elementwise):
            exprs = [operand.expr for operand in operands]
            expr = (
                definition.element(exprs * 2, given[1:] * 2, dtype)
                if node.op == "Assign"
                else definition.element(exprs, given, dtype)
            )
        elif given[0] == dtype:
            return replace(operands[0], statements=[], operands=operands)  # a view is only its index
        else:
            expr = cast(operands[0].expr, dtype)
        statements = self._lets(node, expr)
        return _Value(variable(statements[-1].name, expr.dtype), list(statements), operands, stage, per_column)

    def _fold(self, node: Node, definition: Reduce, operands: list[_Value]) -> Expr:
        dtype = node.tensor.dtype
        working = "bool" if definition.logical else widened(dtype)
        if not operands:
            return cast(constant(definition.identity(working), working), dtype)
        name = self._name("acc_", node)
        fold = Fold(
            node,
            name,
            cast(operands[0].expr, working),
            definition.combine,
            definition.identity(working),
            definition.rounds,
        )
        self.folds.append((fold, operands[0]))
        return cast(variable(name, working), dtype)

    def _lets(self, node: Node, expr: Expr) -> list[Let]:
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
        name = self._name("", node)
        lets = []
        new: dict[Expr, Expr] = {}
        for part in order:
            new[part] = replace(part, args=tuple(new[argument] for argument in part.args))
            if part is expr or (part.args and uses[part] > 1):
                lets.append(Let(node, name if part is expr else self._name("part_", node), new[part]))
                new[part] = variable(lets[-1].name, part.dtype)
        return lets


def _column_work(values: Iterable[_Value]) -> list[Statement]:
    """The statements that a sweep needs for `values`. What an earlier sweep computed is computed again."""
    needed: set[_Value] = set()
    stack = list(values)
    while stack:
        if (value := stack.pop()).per_column and value not in needed:
            needed.add(value)
            stack += value.operands
    return [statement for value in sorted(needed, key=lambda value: value.number) for statement in value.statements]
