"""The builder that turns formulas into nodes."""

import gkviz
from gkviz.ir import Editor, Source
from gkviz.ops import OPS
from gkviz.ops.building import build_nodes, expand_node
from gkviz.ops.expansion import Term
from gkviz.ops.meaning import specialise

VECTOR = gkviz.TensorType((4,))


class Graph:
    """A function with one parameter, and the nodes that the builder adds to it."""

    def __init__(self):
        self.editor = Editor()
        self.id = self.editor.function("main").id
        (self.x,) = self.editor.parameters(self.id, [("x", VECTOR)])
        self.added = []

    def add(self, draft):
        self.added.append(self.editor.add(draft._replace(id=self.editor.new_id())))
        return self.added[-1]

    def build(self, terms):
        return build_nodes(terms, lambda position: self.x, self.add, graph=self.id)


def test_each_term_is_made_once_after_its_inputs_from_left_to_right():
    graph, x = Graph(), Term(VECTOR, position=0)
    shared = x.then("Exp")
    total, again, operand = graph.build([-shared + shared * 2, shared, x])
    assert [node.op or "constant" for node in graph.added] == ["Exp", "Neg", "constant", "Mul", "Add"]
    assert (total.id, again.id, operand.id) == (graph.added[-1].id, graph.added[0].id, graph.x.id)


def test_a_long_chain_needs_no_recursion():
    graph, term = Graph(), Term(VECTOR, position=0)
    for _ in range(5000):
        term = -term
    graph.build([term])
    assert len(graph.added) == 5000


def test_an_expansion_inherits_the_place_of_its_op():
    graph, source = Graph(), Source("net.py", 3, "y = relu(x)")
    earlier = graph.editor.apply(graph.id, "Neg", [graph.x.id], VECTOR)
    relu = graph.editor.apply(graph.id, "ReLU", [graph.x.id], VECTOR, after=(earlier.id,), source=source)
    (result,) = expand_node(OPS["ReLU"], specialise(relu, [VECTOR]), [graph.x], graph.add)
    assert result.op == "Maximum"
    assert (result.graph, result.after, result.origin, result.source) == (graph.id, (earlier.id,), relu.id, source)
