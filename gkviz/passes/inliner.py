"""The inliner: which calls are replaced by their bodies, and how."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gkviz.ir import Change, Check, Editor, Kind, Node
from gkviz.ir.calls import clone, closures_of, inline
from gkviz.ir.errors import MAX_NODES
from gkviz.ir.words import count, listing
from gkviz.passes import call_sites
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
    def __init__(self, options: Inliner, editor: Editor) -> None:
        self.options = options
        self.editor = editor
        groups = ([group] if isinstance(group, str) or callable(group) else group for group in options.criteria)
        self.criteria = [[call_sites.criterion(one) for one in group] for group in groups]
        self.calls = CallGraph(editor)
        self.queue: deque[int] = deque()
        self.copied_from: dict[int, tuple[int, ...]] = {}  # for each call, the functions whose inlining made it
        self.refusals: dict[int, str] = {}

    def run(self) -> None:
        """Visit the entry's calls first, and what each one brings in before the next. Repeat until nothing changes."""
        editor, changed = self.editor, True
        while changed:
            first = len(editor.decisions)
            module = editor.snapshot()
            self.queue += (node.id for body in module.bodies for node in module.order(body.id))
            while self.queue:
                if (node := editor.nodes.get(self.queue.popleft())) and not editor[node.graph].is_kernel:
                    self._visit(node)
            forbidden = {name for name, allowed in self.options.overrides.items() if not allowed}
            logged = len(editor.decisions)
            replace_applicators(editor, self.options.pipeline_stages, forbidden)
            if len(editor.decisions) > logged:
                self.calls = CallGraph(editor)
            if removed := editor.remove_unreachable():
                editor.record(
                    "simplifier", (), "removed", f"Removed {count(removed, 'node')} of functions that nothing calls."
                )
            changed = any(decision.changes for decision in editor.decisions[first:])

    def _visit(self, node: Node) -> None:
        editor, logged = self.editor, len(self.editor.decisions)
        callee = editor.callee(node)
        if not fold_structure(editor, node) and callee and not callee.is_kernel:
            self._decide(CallSite(editor, self.calls, node))
        if len(editor.decisions) == logged:
            return
        touched = [c for c in editor.decisions[-1].changes if isinstance(c, Change)]
        for change in touched:
            for version in filter(None, (change.before, change.after)):
                self.calls.forget(version.graph)
        history = self.copied_from.get(node.id, ()) + ((callee.id,) if callee else ())
        arrived = [c.after for c in touched if c.after and (not c.before or c.before.graph != c.after.graph)]
        self.copied_from.update((new.id, history) for new in arrived if new.kind is Kind.CALL)
        self.queue.extendleft(sorted((new.id for new in arrived if new.graph == node.graph), reverse=True))
        if touched and node.id in editor.nodes:
            self.queue.appendleft(node.id)

    def _decide(self, site: CallSite) -> None:
        options, name = self.options, site.callee.name
        gates = [*call_sites.flag_gates(site.callee, options.pipeline_stages), call_sites.argument_gate(site)]
        checks = [Check("gates", label, *verdict) for label, verdict in gates]
        groups = [
            [
                Check(
                    f"criteria, group {number}",
                    getattr(one, "__name__", "own criterion").replace("_", " "),
                    *call_sites.verdict(one, site),
                )
                for one in group
            ]
            for number, group in enumerate(self.criteria, 1)
        ]
        closed = [check for check in checks if not check.passed]
        met = [group for group in groups if all(check.passed for check in group)]
        checks += (check for group in groups for check in group)

        override = options.overrides.get(site.call.name)
        if override is False:
            self._refuse(site, "this call site was forbidden", checks)
        elif closed and not (override and checks[len(gates) - 1].passed):
            self._refuse(site, "; ".join(check.value for check in closed), checks)
        elif not met and not override:
            self._refuse(
                site,
                f"{name} is recursive, and no criterion holds" if site.is_recursive else "no group of criteria holds",
                checks,
            )
        else:
            why = "this call site was forced" if override else f"“{listing(check.condition for check in met[0])}” holds"
            self._choose_method(site, bool(override or site.callee.attrs.get("force_inline")), why, checks)

    def _choose_method(self, site: CallSite, forced: bool, why: str, checks: list[Check]) -> None:
        def holds(condition: str, passed: bool, value: str) -> bool:
            checks.append(Check("move or clone", condition, passed, value))
            return passed

        editor, name = self.editor, site.callee.name
        unique = holds("unique use", *call_sites.unique_use(site)) and site.caller.id != site.callee.id
        if unique and (forced or holds("use_move", self.options.use_move, f"use_move is {self.options.use_move}")):
            inline(editor, site.call, move=True)
            self._record(
                site,
                "moved",
                f"Moved the body of {name} into {site.caller.name}: {why}, and this is its only use.",
                checks,
            )
            return
        if not unique and not forced:
            branches = self.calls.has_branch(site.callee.id)
            if not holds("no branch", not branches, f"{name} holds {'a' if branches else 'no'} branch"):
                self._refuse(site, f"{name} has {site.uses} uses and holds a branch, which is never cloned", checks)
                return
        if not forced and site.callee.attrs.get("after_block") and self._drop_unused_parameters(site, checks):
            return

        nested = self.copied_from.get(site.call.id, ()).count(site.callee.id)
        needed = len(editor.nodes) + site.size + len(closures_of(editor, site.callee.id))
        limit = self.options.node_limit
        if site.is_recursive or nested:
            ends = nested < (1 if site.is_recursive else MAX_NESTED_COPIES)
            if not holds("unrolling ends", ends, f"this call came from {count(nested, 'copy', 'copies')} of {name}"):
                self._refuse(site, f"this call came from a copy of {name} itself, so cloning would never end", checks)
                return
        if not holds(
            "within the node limit", needed <= limit, f"a clone brings the program to {needed:,} of {limit:,} nodes"
        ):
            self._refuse(site, f"a clone of {name} would pass the limit of {limit:,} nodes", checks)
            return
        inline(editor, site.call, move=False)
        reason = "use_move is off" if unique else f"it has {site.uses} uses"
        self._record(site, "cloned", f"Cloned the body of {name} into {site.caller.name}: {why}, and {reason}.", checks)

    def _drop_unused_parameters(self, site: CallSite, checks: list[Check]) -> bool:
        """The code after a branch is given every variable in scope. Call a copy that takes only those it uses."""
        editor, callee = self.editor, site.callee
        params = editor.params(callee.id)
        unused = [param for param in params if editor.user_count(param.id) == 1]  # its function always lists it
        if not unused:
            return False
        new = clone(editor, [callee, *editor.members(callee.id), *closures_of(editor, callee.id)], {})
        for user in editor.users(new[callee.id]):  # calls to itself still pass every argument
            editor.rewire(user.id, {new[callee.id]: callee.id})
        kept = [
            (new[p.id], argument) for p, argument in zip(params, site.call.inputs[1:], strict=True) if p not in unused
        ]
        editor.update(new[callee.id], value=editor[new[callee.id]].value._replace(params=tuple(p for p, _ in kept)))
        editor.update(site.call.id, inputs=(new[callee.id], *(argument for _, argument in kept)))
        names = listing(param.name for param in unused)
        sentence = f"{callee.name} follows a branch and never uses {names}, so this call goes to a copy without."
        self._record(site, "trimmed", sentence, checks)
        return True

    def _refuse(self, site: CallSite, reason: str, checks: list[Check]) -> None:
        if self.refusals.get(site.call.id) != reason:  # a later round that finds the same adds nothing
            self.refusals[site.call.id] = reason
            self._record(
                site, "refused", f"Kept the call to {site.callee.name} in {site.caller.name}: {reason}.", checks
            )

    def _record(self, site: CallSite, outcome: str, sentence: str, checks: list[Check]) -> None:
        self.editor.record(NAME, (site.call.name, site.callee.name), outcome, sentence, checks)
