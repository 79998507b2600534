"""The default pipeline."""

from gkviz.passes import redundant_outputs, simplify
from gkviz.passes.cluster import cluster
from gkviz.passes.expand import expand
from gkviz.passes.inliner import Inliner
from gkviz.passes.manager import Pass
from gkviz.passes.order_effects import order_effects
from gkviz.passes.splitter import Splitter
from gkviz.planning import Planner


def default_pipeline(planner: Planner) -> list[Pass]:
    return [
        Pass("inline", "inline", Inliner()),
        Pass("simplify", "order_effects", order_effects),
        Pass("simplify", "fold_constants", simplify.fold_constants),
        Pass("simplify", "cse", simplify.eliminate_common_subexpressions),
        Pass("simplify", "dead_code", simplify.eliminate_dead_code),
        Pass("cluster", "expand", expand),
        Pass("cluster", "cluster", cluster),
        Pass("cluster", "eliminate_redundant_output", redundant_outputs.eliminate),
        Pass("split", "split", Splitter(planner)),
        Pass("split", "eliminate_redundant_output", redundant_outputs.eliminate),
    ]
