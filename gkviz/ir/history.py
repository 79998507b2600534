"""What was decided, why, and what it changed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from gkviz.ir.explanations import Explanation, free_text
from gkviz.ir.module import Module
from gkviz.ir.nodes import Node
from gkviz.ir.wide import Rewiring, WideNode


class Check(NamedTuple):
    """One condition that was tested, with the values that it saw."""

    group: str
    condition: str
    passed: bool
    value: str = ""


class Change(NamedTuple):
    """A node that was added (no `before`), removed (no `after`) or rewritten."""

    id: int
    before: Node | None
    after: Node | None


class Regroup(NamedTuple):
    """A change to a plan in the making, where every op starts as an area of its own.

    `merge` joins the areas that hold `ops`. `detach` makes each of `ops` an area again.
    `copy` recomputes `ops[1:]` in the area that holds `ops[0]`.
    """

    action: Literal["merge", "detach", "copy"]
    ops: tuple[str, ...]


class _DecisionFields(NamedTuple):
    decider: str
    subjects: tuple[str, ...]  # names of nodes
    outcome: str
    explanation: Explanation
    checks: tuple[Check, ...]
    changes: tuple[Change | Rewiring | Regroup, ...]
    is_failure: bool  # the decider raised an error or answered nonsense, and this is the fallback


class Decision(_DecisionFields):
    """One step of a pass or a planner. A refusal is a decision with no changes.

    Code reads its `kind` and `fields`. Its `sentence` is rendered from those, and is only for people.
    """

    __slots__ = ()

    def __new__(
        cls,
        decider: str,
        subjects: tuple[str, ...],
        outcome: str,
        sentence: Explanation | str,
        checks: tuple[Check, ...] = (),
        changes: tuple[Change | Rewiring | Regroup, ...] = (),
        is_failure: bool = False,
    ) -> Decision:
        """A plain string for `sentence` gives a decision of the kind `free_text`."""
        explanation = sentence if isinstance(sentence, Explanation) else free_text(text=str(sentence))
        return super().__new__(cls, decider, subjects, outcome, explanation, checks, changes, is_failure)

    @property
    def kind(self) -> str:
        return self.explanation.kind

    @property
    def fields(self) -> Mapping[str, Any]:
        return self.explanation.fields

    @property
    def sentence(self) -> str:
        return str(self.explanation)


def replay(checkpoint: Module, decisions: Iterable[Decision]) -> Module:
    """The program as it stood after `decisions` were carried out on `checkpoint`."""
    nodes = dict(checkpoint.nodes)
    rewired: dict[int, WideNode] = {}
    for decision in decisions:
        for change in decision.changes:
            if isinstance(change, Rewiring):
                if change.id not in rewired:
                    rewired[change.id] = WideNode(nodes[change.id])
                rewired[change.id].apply(change)
            elif isinstance(change, Change):
                rewired.pop(change.id, None)
                if change.after is None:
                    del nodes[change.id]
                else:
                    nodes[change.id] = change.after
    for node_id, wide in rewired.items():
        nodes[node_id] = wide.frozen()
    return Module(nodes, checkpoint.entry, max(checkpoint.last_id, *nodes))
