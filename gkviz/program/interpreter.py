"""Running a program's calls, closures, branches and tuples. The caller says how tensor ops are run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from gkviz.ir import InputError, Kind, Module, Node
from gkviz.ops.host import HOST, Closure
from gkviz.ops.meaning import cannot_run
from gkviz.ops.table import Unsupported

MAX_DEPTH = 1_000_000

Action: TypeAlias = Callable[..., Any]


class _Step(NamedTuple):
    node: Node
    action: Action | None  # None: call the first operand
    operands: tuple[int, ...]
    functions: tuple[int, ...]  # operands that become closures here, now that what they capture is known
    last_uses: tuple[int, ...]


class _Body(NamedTuple):
    params: tuple[int, ...]
    constants: dict[int, Any]
    steps: list[_Step]


class _Frame(NamedTuple):
    values: dict[int, Any]
    steps: Iterator[_Step]
    call: int  # the node of the frame below that awaits this one's result


class Interpreter:
    """`bind` gives the function that computes a node from the listed operands, or None for an ordinary call.

    `place` puts a constant where the ops expect it. `on_call` is told of each call of a function, and may raise.
    """

    def __init__(
        self,
        module: Module,
        bind: Callable[[Node], tuple[Action, tuple[int, ...]] | None],
        place: Callable[[Any], Any] = lambda value: value,
        on_call: Callable[[], None] = lambda: None,
    ) -> None:
        self._module = module
        self._bind = bind
        self._place = place
        self._on_call = on_call
        self._bodies: dict[int, _Body] = {}

    def __call__(self, arguments: Sequence[Any]) -> Any:
        stack = [self._enter(Closure(self._module.entry, {}), arguments, 0)]
        while True:
            values, steps, awaited_by = stack[-1]
            for node, action, operand_ids, functions, last_uses in steps:
                for function in functions:
                    values[function] = Closure(function, {v: values[v] for v in self._module.captured[function]})
                operands = [values[operand] for operand in operand_ids]
                for finished in last_uses:
                    del values[finished]
                if action is not None:
                    values[node.id] = action(*operands)
                elif node.kind is Kind.RETURN:
                    stack.pop()
                    if not stack:
                        return operands[0]
                    stack[-1].values[awaited_by] = operands[0]
                    break
                else:
                    self._call(stack, node, operands)
                    break

    def _call(self, stack: list[_Frame], node: Node, operands: list[Any]) -> None:
        self._on_call()
        function, *arguments = operands
        if not isinstance(function, Closure):
            raise cannot_run(node, f"it calls {function}, which is not a function")
        expected, given = len(self._body(function.graph).params), len(function.bound) + len(arguments)
        if given != expected:
            raise cannot_run(node, f"{self._module[function.graph].name} takes {expected} arguments, not {given}")
        if len(stack) > MAX_DEPTH:
            raise InputError(f"calls are nested past the limit of {MAX_DEPTH:,}, at {node.name}")
        steps = self._body(node.graph).steps
        # A call in tail position takes over its caller's frame, so a loop runs in constant memory.
        is_tail = steps[-2].node is node and steps[-1].operands == (node.id,)
        stack.append(self._enter(function, arguments, stack.pop().call if is_tail else node.id))

    def _enter(self, function: Closure, arguments: Sequence[Any], call: int) -> _Frame:
        body = self._body(function.graph)
        values = {**body.constants, **function.captured}
        values.update(zip(body.params, (*function.bound, *arguments), strict=True))
        return _Frame(values, iter(body.steps), call)

    def _body(self, graph: int) -> _Body:
        if graph not in self._bodies:
            self._bodies[graph] = self._prepare(graph)
        return self._bodies[graph]

    def _prepare(self, graph: int) -> _Body:
        module = self._module
        steps, constants = [], {}
        used_later: set[int] = set()
        for node in reversed(module.order(graph)):
            if node.kind is Kind.PARAMETER:
                continue
            action, operands = self._action(node)
            functions = tuple({operand for operand in operands if module[operand].is_function})
            for operand in operands:
                if module[operand].kind is Kind.CONSTANT and operand not in functions:
                    constants[operand] = self._place(module[operand].value)
            used = set(operands).union(*(module.captured[function] for function in functions))
            steps.append(_Step(node, action, operands, functions, tuple(used - used_later)))
            used_later |= used
        return _Body(module[graph].value.params, constants, steps[::-1])

    def _action(self, node: Node) -> tuple[Action | None, tuple[int, ...]]:
        if node.op in HOST:
            return _host_action(node), node.inputs
        return (None if node.kind is Kind.RETURN else self._bind(node)) or (None, node.inputs)


def _host_action(node: Node) -> Action:
    function = HOST[node.op]

    def action(*operands: Any) -> Any:
        try:
            return function(*operands)
        except (Unsupported, TypeError) as error:
            raise cannot_run(node, error) from None

    return action


def flat_outputs(result: Any) -> list[Any]:
    """The tensors in a result, with nested tuples flattened."""
    if type(result) is tuple:
        return [tensor for item in result for tensor in flat_outputs(item)]
    if isinstance(result, Closure):
        raise InputError("the program returns a function; only tensors and tuples of them can be returned")
    return [result] if hasattr(result, "dtype") else []
