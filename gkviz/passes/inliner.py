"""The inliner: which calls are replaced by their bodies, and how."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gkviz.ir import Change, Check, Decision, Editor, Explanation, Kind, Node
from gkviz.ir.calls import clone, closures_of, inline
from gkviz.ir.errors import MAX_NODES
from gkviz.ir.wide import Rewiring
from gkviz.ir.words import count
from gkviz.passes import call_sites, sentences
from gkviz.passes.applicator import replace_applicators
from gkviz.passes.call_sites import CallGraph, CallSite, Criterion
from gkviz.passes.simplify import fold_structure

NAME = "inliner"
MAX_NESTED_COPIES = 16  # of one function, by way of function values; past this it is taken to call itself

INLINER_CRITERIA = (("trivial",), ("inline_inside",), ("core",), ("not_recursive",), ("direct_parent_call",))
DIRECT_INLINER_CRITERIA = (("force_inline",), ("direct_parent_call",))


@dataclass(frozen=True)
class Inliner:
    """Inlines a call that passes every gate, if all the criteria of any one group hold."""

    criteria: Sequence[Sequence[str | Criterion]] = INLINER_CRITERIA
    use_move: bool = True
    pipeline_stages: int = 1
    node_limit: int = MAX_NODES
    overrides: Mapping[str, bool] = field(default_factory=dict)  # call sites to force (True) or forbid (False)

    @classmethod
    def direct(cls, **options: Any) -> Inliner:
        """MindSpore's DirectInliner, which takes only what is forced, and a loop's first entry."""
        return cls(DIRECT_INLINER_CRITERIA, **options)

    def __call__(self, editor: Editor) -> None:
        _Run(self, editor).run()


class _Run:
    """The state of the inliner while it works on one program."""

    def __init__(self, options: Inliner, editor: Editor) -> None:
        self.options = options
        self.editor = editor
        self.criteria = [_criteria_of(group) for group in options.criteria]
        self.calls = CallGraph(editor)
        self.queue: deque[int] = deque()
        self.copied_from: dict[int, tuple[int, ...]] = {}  # for each call, the functions whose inlining made it
        self.refusals: dict[int, Explanation] = {}  # the last reason for which each call was kept

    def run(self) -> None:
        """Repeat rounds until one changes nothing."""
        while True:
            first = len(self.editor.decisions)
            self._visit_all()
            self._replace_applicators()
            removed = self.editor.remove_unreachable()
            if removed:
                self.editor.record("simplifier", (), "removed", sentences.uncalled_functions_removed(nodes=removed))
            if not any(decision.changes for decision in self.editor.decisions[first:]):
                return

    def _visit_all(self) -> None:
        """Visit the entry's calls first, and what each one brings in before the next."""
        editor = self.editor
        module = editor.snapshot()
        for body in module.bodies:
            self.queue += (node.id for node in module.order(body.id) if node.kind in (Kind.APPLY, Kind.CALL))
        while self.queue:
            node = editor.get(self.queue.popleft())
            if node and not editor[node.graph].is_kernel:
                self._visit(node)

    def _replace_applicators(self) -> None:
        forbidden = {name for name, allowed in self.options.overrides.items() if not allowed}
        logged = len(self.editor.decisions)
        replace_applicators(self.editor, self.options.pipeline_stages, forbidden)
        if len(self.editor.decisions) > logged:
            self.calls = CallGraph(self.editor)

    def _visit(self, node: Node) -> None:
        editor = self.editor
        logged = len(editor.decisions)
        callee = editor.callee(node)
        folded = fold_structure(editor, node)
        if not folded and callee and not callee.is_kernel:
            self._decide(CallSite(editor, self.calls, node))
        if len(editor.decisions) > logged and editor.decisions[-1].changes:
            self._follow_up(node, callee, editor.decisions[-1])

    def _follow_up(self, node: Node, callee: Node | None, decision: Decision) -> None:
        """After a rewrite of `node`, forget what was known of the graphs that changed, and queue what they gained."""
        arrived = []
        for change in decision.changes:
            if isinstance(change, Rewiring):
                self.calls.forget(change.graph)
            elif isinstance(change, Change):
                before, after = change.before, change.after
                if before:
                    self.calls.forget(before.graph)
                if after:
                    self.calls.forget(after.graph)
                    if before is None or before.graph != after.graph:
                        arrived.append(after)

        ancestry = self.copied_from.get(node.id, ())
        if callee:
            ancestry += (callee.id,)
        for new in arrived:
            if new.kind is Kind.CALL:
                self.copied_from[new.id] = ancestry
        gained = sorted(new.id for new in arrived if new.graph == node.graph)
        self.queue.extendleft(reversed(gained))
        if node.id in self.editor:
            self.queue.appendleft(node.id)

    def _decide(self, site: CallSite) -> None:
        """Decide whether to inline a call."""
        arguments_match = call_sites.argument_gate(site)
        gates = [*call_sites.flag_gates(site.callee, self.options.pipeline_stages), arguments_match]
        failed_gates = [gate for gate in gates if not gate.passed]
        checks = list(gates)
        groups_met = []
        for number, criteria in enumerate(self.criteria, 1):
            group = [call_sites.check(f"criteria, group {number}", one, site) for one in criteria]
            checks += group
            if all(check.passed for check in group):
                groups_met.append(group)

        override = self.options.overrides.get(site.call.name)
        if override is False:
            self._refuse(site, sentences.site_forbidden(), checks)
        elif override and arguments_match.passed:
            self._move_or_clone(site, sentences.site_forced(), checks, forced=True)
        elif failed_gates:
            self._refuse(site, sentences.gates_failed(facts=tuple(gate.value for gate in failed_gates)), checks)
        elif not groups_met:
            reason = sentences.no_criteria_hold(callee=site.callee.name, is_recursive=site.is_recursive)
            self._refuse(site, reason, checks)
        else:
            reason = sentences.criteria_hold(criteria=tuple(check.condition for check in groups_met[0]))
            self._move_or_clone(site, reason, checks, forced=bool(site.callee.attrs.get("force_inline")))

    def _move_or_clone(self, site: CallSite, reason: Explanation, checks: list[Check], *, forced: bool) -> None:
        """Decide how to inline a call, and do it. This may yet refuse. It adds what it tests to `checks`."""
        callee, caller, use_move = site.callee.name, site.caller.name, self.options.use_move
        is_only_use = _holds(checks, "unique use", *call_sites.unique_use(site))
        could_move = is_only_use and site.caller.id != site.callee.id
        if could_move and (forced or _holds(checks, "use_move", use_move, f"use_move is {use_move}")):
            inline(self.editor, site.call, move=True)
            self._record(site, "moved", sentences.body_moved(callee=callee, caller=caller, reason=reason), checks)
            return
        if not could_move and not forced:
            branches = self.calls.has_branch(site.callee.id)
            if not _holds(checks, "no branch", not branches, f"{callee} holds {'a' if branches else 'no'} branch"):
                self._refuse(site, sentences.holds_branch(callee=callee, uses=site.uses), checks)
                return
        if not forced and site.callee.attrs.get("after_block") and self._drop_unused_parameters(site, checks):
            return
        obstacle = self._limit_on_cloning(site, checks)
        if obstacle:
            self._refuse(site, obstacle, checks)
            return
        inline(self.editor, site.call, move=False)
        explanation = sentences.body_cloned(
            callee=callee, caller=caller, reason=reason, uses=site.uses, could_move=could_move
        )
        self._record(site, "cloned", explanation, checks)

    def _limit_on_cloning(self, site: CallSite, checks: list[Check]) -> Explanation | None:
        """The limit that a clone would pass, if any."""
        callee = site.callee.name
        copies = self.copied_from.get(site.call.id, ()).count(site.callee.id)
        if site.is_recursive or copies > 0:
            most = 1 if site.is_recursive else MAX_NESTED_COPIES
            fact = f"this call came from {count(copies, 'copy', 'copies')} of {callee}"
            if not _holds(checks, "unrolling ends", copies < most, fact):
                return sentences.endless_cloning(callee=callee)

        needed = self.editor.node_count + site.size + len(closures_of(self.editor, site.callee.id))
        limit = self.options.node_limit
        fact = f"a clone brings the program to {needed:,} of {limit:,} nodes"
        if not _holds(checks, "within the node limit", needed <= limit, fact):
            return sentences.past_node_limit(callee=callee, limit=limit)
        return None

    def _drop_unused_parameters(self, site: CallSite, checks: list[Check]) -> bool:
        """The code after a branch is given every variable in scope. Call a copy that takes only those it uses.

        Returns whether there were any to drop.
        """
        editor, callee = self.editor, site.callee
        params = editor.params(callee.id)
        # A parameter always has one user: its function, which lists it.
        unused = {param.id: param.name for param in params if editor.user_count(param.id) == 1}
        if not unused:
            return False
        copies = clone(editor, [callee, *editor.members(callee.id), *closures_of(editor, callee.id)], {})
        trimmed = copies[callee.id]
        editor.replace({trimmed: callee.id})  # calls to itself still pass every argument
        arguments = {
            copies[param.id]: argument
            for param, argument in zip(params, site.call.inputs[1:], strict=True)
            if param.id not in unused
        }
        editor.update(trimmed, value=editor[trimmed].value._replace(params=tuple(arguments)))
        editor.update(site.call.id, inputs=(trimmed, *arguments.values()))
        explanation = sentences.parameters_dropped(callee=callee.name, unused=tuple(unused.values()))
        self._record(site, "trimmed", explanation, checks)
        return True

    def _refuse(self, site: CallSite, reason: Explanation, checks: list[Check]) -> None:
        if self.refusals.get(site.call.id) != reason:  # a later round that finds the same adds nothing
            self.refusals[site.call.id] = reason
            explanation = sentences.call_kept(callee=site.callee.name, caller=site.caller.name, reason=reason)
            self._record(site, "refused", explanation, checks)

    def _record(self, site: CallSite, outcome: str, explanation: Explanation, checks: list[Check]) -> None:
        self.editor.record(NAME, (site.call.name, site.callee.name), outcome, explanation, checks)


def _criteria_of(group: Sequence[str | Criterion]) -> list[Criterion]:
    """A lone criterion stands for a group of one."""
    if isinstance(group, str) or callable(group):
        return [call_sites.criterion(group)]
    return [call_sites.criterion(one) for one in group]


def _holds(checks: list[Check], condition: str, passed: bool, fact: str) -> bool:
    """Note a condition of how to inline, and return whether it holds."""
    checks.append(Check("move or clone", condition, passed, fact))
    return passed
