"""The verifier: structural rules, and the agreement of types."""

from __future__ import annotations

from gkviz.ir import InputError, Module, Node, TensorType, TupleType, Type, VerifyError
from gkviz.ir.types import ITEMSIZE, tensors_in
from gkviz.ir.verify import verify_structure
from gkviz.ops import OPS
from gkviz.ops.meaning import specialise


def verify(module: Module) -> None:
    """Raise a VerifyError that names the node and the rule that it breaks.

    Unknown ops, dtypes and layouts, and sizes and settings that are not known yet, break no rule.
    """
    verify_structure(module)
    for node in module.nodes.values():
        types = [operand.type for operand in module.operands(node)]
        computed = node.op in OPS and len(types) > (OPS[node.op].arity or len(types))
        if node.op in OPS and not computed and all(map(_is_exact, [node.type, *types])):
            try:
                specialise(node, types)
            except InputError as error:
                raise VerifyError(str(error).removeprefix("cannot run ")) from None
        elif node.op == "MakeTuple":
            _require_agreement(node, "its items", TupleType(tuple(types)), node.type)
        elif (index := module.item_index(node)) is not None and isinstance(types[0], TupleType):
            if index >= len(types[0].items):
                raise VerifyError(f"{node.name}: it takes item {index} of a tuple of {len(types[0].items)}")
            _require_agreement(node, f"item {index}", types[0].items[index], node.type)
        elif callee := module.callee(node):
            _require_agreement(node, f"the result of {callee.name}", module.output(callee.id).type, node.type)
            for param, argument in zip(module.params(callee.id), types[1:], strict=False):
                _require_agreement(node, f"the argument for {param.name}", argument, param.type)


def _is_exact(type_: Type) -> bool:
    tensors = list(tensors_in(type_))
    return bool(tensors) and all(t.static and t.dtype in ITEMSIZE and not t.layout for t in tensors)


def _agree(found: Type, declared: Type) -> bool:
    if isinstance(found, TupleType) and isinstance(declared, TupleType):
        return len(found.items) == len(declared.items) and all(map(_agree, found.items, declared.items))
    if isinstance(found, TensorType) and isinstance(declared, TensorType):
        return found.dtype == declared.dtype and (declared.admits(found.shape) or found.admits(declared.shape))
    return {type(found), type(declared)} != {TensorType, TupleType}


def _require_agreement(node: Node, what: str, found: Type, declared: Type) -> None:
    if not _agree(found, declared):
        raise VerifyError(f"{node.name}: {what} should be {declared}, not {found}")
