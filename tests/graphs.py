"""Writing small graphs in tests, and comparing them."""

import re

from gkviz.frontends.files import read
from gkviz.ir import Kind
from gkviz.passes import Pass, run_passes
from gkviz.program import Program

TENSOR = "<Tensor[Float32], (4)>"


def dump(text):
    """A program from a shorthand for a dump: `name(params) flags: statement; ...; operand`, the entry first.

    A statement is `x = Op(a, b)` or `x = @function(a)`, and may end in `-> n` if it gives a tuple of n.
    Each tensor is a float32[4].
    """
    owners, params, blocks = {}, {}, []
    functions = [re.fullmatch(r"(\w+)\((.*?)\)(.*?): (.*)", line.strip()).groups() for line in text.strip().split("\n")]
    for name, declared, _, body in functions:
        for param in re.findall(r"\w+", declared):
            params[name, param] = f"%para{len(params) + 1}_{param}"
            owners.setdefault(param, params[name, param])
        owners |= {local: f"$(@{name}:{local})" for local in re.findall(r"(\w+) = ", body) if local not in owners}
    for name, declared, flags, body in functions:
        scope = owners | {param: params[name, param] for param in re.findall(r"\w+", declared)}
        *statements, result = body.split("; ")
        lines = [f"{flag.partition('=')[0]} : {flag.partition('=')[2] or 1}" for flag in flags.split()]

        def spelled(names, scope=scope):
            return re.sub(r"(?<![@\w])[a-z]\w*", lambda match: scope.get(match[0], match[0]), names)

        listed = "" if not blocks else spelled(declared)
        types = ("<Func, NoShape>" if param == "f" else TENSOR for param in re.findall(r"\w+", declared))
        lines.append(f"# Parameters: 0, ({', '.join(types)})")
        lines.append(f"subgraph @{name}({listed}) {{")
        for number, statement in enumerate(statements):
            local, callee, operands, count = re.fullmatch(r"(\w+) = (@?\w+)\((.*)\)(?: -> (\d))?", statement).groups()
            type_ = "<Func, NoShape>" if callee in ("Switch", "Partial") else TENSOR
            if count:
                type_ = f"<Tuple[Tensor[Float32]*{count}], TupleShape({', '.join(['(4)'] * int(count))})>"
            head = f"call {callee}" if callee.startswith("@") else spelled(callee)
            lines += [f"  %{number}({local}) = {head}({spelled(operands)})", f"      : () -> ({type_})"]
            scope[local] = f"%{number}"
        blocks.append("\n".join(["subgraph attr:", *lines, f"  Return({spelled(result)})", "}"]))
    entry = functions[0][0]
    header = [f"{spelling} : {TENSOR}" for (name, _), spelling in params.items() if name == entry]
    return read("\n".join([f"# IR entry: @{entry}", *header, *blocks]), entry)


def structure(program):
    """What two programs share if they differ only in names and ids."""
    module, numbers, queue, found = program.module, {}, [program.module.entry], []

    def number(node_id):
        node = module[node_id]
        if node.kind is Kind.CONSTANT and not node.is_function:
            return str(node.value)
        if node_id not in numbers:
            numbers[node_id] = len(numbers)
            queue.append(node_id)
        return numbers[node_id]

    for node_id in queue:
        node = module[node_id]
        found.append((node.kind.value, node.op, node.is_kernel, [number(used) for used in node.references]))
    return found


def after_pass(program, run):
    """The program that a pass gives, and its decisions."""
    (record,) = run_passes(program.module, [Pass("test", "test", run)], check=True)
    return Program(record.after, program.name), record.decisions


def assert_rewrites(run, before, after):
    result, decisions = after_pass(dump(before), run)
    assert structure(result) == structure(dump(after))
    return decisions
