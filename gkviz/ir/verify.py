"""The structural rules that every program obeys."""

from collections import Counter

from gkviz.ir.dag import CycleError
from gkviz.ir.errors import VerifyError
from gkviz.ir.module import Module
from gkviz.ir.nodes import Kind, Node


def verify_structure(module: Module) -> None:
    """Raise a VerifyError that names the first node to break a rule, and the rule."""
    for node in module.nodes.values():
        _verify_links(module, node)
    names = Counter(node.name for node in module.nodes.values() if node.kind in (Kind.APPLY, Kind.CALL))
    for name, count in names.items():
        if count > 1:
            raise VerifyError(f"{name}: {count} nodes have this name")
    if module.captured[module.entry]:
        used = min(module.captured[module.entry])
        owner = module[module[used].graph].name
        raise VerifyError(f"{module[used].name}: it is used where its function, {owner}, is not running", used)
    for function in module.functions:
        try:
            module.order(function.id)
        except CycleError as error:
            path = " → ".join(module[node_id].name for node_id in error.cycle)
            raise VerifyError(f"{module[error.cycle[0]].name}: it depends on itself ({path})", error.cycle[0]) from None


def _verify_links(module: Module, node: Node) -> None:
    def require(holds: bool, fault: str) -> None:
        if not holds:
            raise VerifyError(f"{node.name or node.kind.value}: {fault}", node.id)

    require(all(used in module.nodes for used in node.references), "it uses a node that does not exist")
    if node.is_function:
        require(all(module[used].graph == node.id for used in node.references), "it lists a node that it does not own")
    if node.kind is Kind.CONSTANT:
        require(not (node.graph or node.inputs or node.after), "a constant has no owner and no operands")
        return
    require(node.graph in module.nodes and module[node.graph].is_function, "no function owns it")
    if node.kind is Kind.PARAMETER:
        require(node.id in module[node.graph].value.params, "its function does not list it")
    elif node.kind is Kind.CALL:
        require(bool(node.inputs), "a call needs a function")
    elif node.kind is Kind.RETURN:
        require(len(node.inputs) == 1, "a return has one operand")
