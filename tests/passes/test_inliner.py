"""The inliner's gates, criteria and methods, each by a program before and after."""

import numpy as np
import pytest

import gkviz
from gkviz.passes import call_sites
from gkviz.passes.inliner import DIRECT_INLINER_CRITERIA, Inliner
from tests.graphs import after_pass, assert_rewrites, dump, structure

ONCE = "main(x): a = @g(x); a\ng(y) {flags}: b = Exp(y); c = Neg(b); c"
ONCE_INLINED = "main(x): b = Exp(x); c = Neg(b); c"
TWICE = "main(x): a = @g(x); d = @g(a); d\ng(y) {flags}: b = Exp(y); c = Neg(b); c"
TWICE_INLINED = "main(x): a = Exp(x); b = Neg(a); c = Exp(b); d = Neg(c); d"
BRANCHING = """main(x): a = @g(x); b = @g(a); b
    g(y) {flags}: s = Switch(y, @yes, @no); r = s(); r
    yes(): e = Exp(y); e
    no(): n = Neg(y); n"""


def outcomes(decisions):
    return [decision.outcome for decision in decisions if decision.decider == "inliner"]


def failed(decision):
    return [check.condition for check in decision.checks if not check.passed]


def assert_refused(inliner, text, reason):
    decisions = assert_rewrites(inliner, text, text)
    assert decisions
    assert all(decision.outcome == "refused" and not decision.changes for decision in decisions)
    assert reason in decisions[0].sentence
    return decisions[0]


def test_the_comparison_of_programs_can_fail():
    texts = ["m(x, y): a = Sub(x, y); a", "m(x, y): a = Sub(y, x); a", "m(x, y): a = Add(x, y); a"]
    assert len({str(structure(dump(text))) for text in texts}) == 3
    assert structure(dump(texts[0])) == structure(dump("other(p, q): r = Sub(p, q); r"))


def test_the_only_use_is_moved_and_keeps_its_nodes():
    program = dump(ONCE.format(flags=""))
    result, decisions = after_pass(program, Inliner())
    assert outcomes(decisions) == ["moved"]
    assert structure(result) == structure(dump(ONCE_INLINED))
    assert result.module.steps["Exp_1"].id == program.module.steps["Exp_1"].id


def test_a_shared_function_is_cloned_until_one_use_is_left():
    program = dump(TWICE.format(flags=""))
    result, decisions = after_pass(program, Inliner())
    assert outcomes(decisions) == ["cloned", "moved"]
    assert structure(result) == structure(dump(TWICE_INLINED))
    assert result.module.steps["Exp_1.1"].origin == program.module.steps["Exp_1"].id


def test_without_use_move_the_only_use_is_cloned_too():
    assert outcomes(assert_rewrites(Inliner(use_move=False), ONCE.format(flags=""), ONCE_INLINED)) == ["cloned"]


@pytest.mark.parametrize("flag", ["defer_inline", "stub", "output_no_recompute"])
def test_a_flag_closes_its_gate(flag):
    decision = assert_refused(Inliner(), ONCE.format(flags=f"{flag} force_inline"), flag)
    assert failed(decision)[0] == f"not {flag}"


def test_a_stage_is_kept_only_in_a_pipeline():
    assert_refused(Inliner(pipeline_stages=2), ONCE.format(flags="stage=0"), "stage 0 of a pipeline of 2")
    assert_rewrites(Inliner(), ONCE.format(flags="stage=0"), ONCE_INLINED)


def test_a_wrong_argument_count_is_refused():
    assert_refused(Inliner(), "main(x): a = @g(x, x); a\ng(y): b = Exp(y); b", "2 arguments for 1 parameter")


def test_a_decision_shows_every_gate_and_criterion():
    _, (decision,) = after_pass(dump(ONCE.format(flags="")), Inliner())
    assert [(check.condition, check.passed) for check in decision.checks] == [
        *((f"not {gate}", True) for gate in ("defer_inline", "stub", "output_no_recompute", "a pipeline stage")),
        ("arguments match", True),
        *((name, False) for name in ("trivial", "inline inside", "core")),
        ("not recursive", True),
        ("direct parent call", False),
        ("unique use", True),
        ("use_move", True),
    ]
    assert all(check.value for check in decision.checks)


@pytest.mark.parametrize(
    ("criterion", "meets"),
    [
        (call_sites.core, ONCE.format(flags="core")),
        (call_sites.force_inline, ONCE.format(flags="force_inline")),
        (call_sites.inline_inside, ONCE.format(flags="").replace("main(x)", "main(x) inline_inside")),
    ],
)
def test_a_criterion_alone(criterion, meets):
    assert_rewrites(Inliner(criteria=[[criterion]]), meets, ONCE_INLINED)
    assert_refused(Inliner(criteria=[[criterion]]), ONCE.format(flags=""), "no group of criteria holds")


def test_trivial_means_one_node_and_the_return():
    inliner = Inliner(criteria=[[call_sites.trivial]])
    assert_rewrites(inliner, "main(x): a = @g(x); a\ng(y): b = Exp(y); c = Neg(y); b", "main(x): a = Exp(x); a")
    assert_refused(inliner, ONCE.format(flags=""), "no group")


def test_all_criteria_of_a_group_must_hold():
    inliner = Inliner(criteria=[[call_sites.core, call_sites.unique_use]])
    assert_rewrites(inliner, ONCE.format(flags="core"), ONCE_INLINED)
    assert_refused(inliner, TWICE.format(flags="core"), "no group")


def test_the_direct_inliner_takes_only_what_is_forced():
    inliner = Inliner(criteria=DIRECT_INLINER_CRITERIA)
    assert_refused(inliner, TWICE.format(flags=""), "no group")
    assert_rewrites(inliner, TWICE.format(flags="force_inline"), TWICE_INLINED)


def test_a_function_with_a_branch_is_not_cloned_unless_forced():
    assert_refused(Inliner(), BRANCHING.format(flags=""), "holds a branch")
    assert_rewrites(
        Inliner(),
        BRANCHING.format(flags="force_inline"),
        """main(x): s = Switch(x, @yes, @no); a = s(); t = Switch(a, @yess, @noo); b = t(); b
        yes(): e = Exp(x); e
        no(): n = Neg(x); n
        yess(): f = Exp(a); f
        noo(): m = Neg(a); m""",
    )


def test_a_branch_on_a_constant_is_no_branch():
    text = BRANCHING.format(flags="").replace("Switch(y,", "Switch(true,")
    assert_rewrites(Inliner(), text, "main(x): a = Exp(x); b = Exp(a); b")


def test_an_after_block_loses_its_unused_parameters():
    text = "main(x, z): a = @g(z, x); d = @g(z, a); d\ng(w, y) after_block: b = Exp(y); c = Neg(b); c"
    decisions = assert_rewrites(Inliner(), text, TWICE_INLINED.replace("(x):", "(x, z):"))
    assert outcomes(decisions)[:2] == ["trimmed", "moved"]
    assert "never uses w" in decisions[0].sentence


def test_a_function_passed_as_an_argument_is_inlined_once_known():
    text = "main(x): a = @twice(@g, x); a\ntwice(f, v): p = f(v); q = f(p); q\ng(y): b = Exp(y); c = Neg(b); c"
    assert_rewrites(Inliner(), text, TWICE_INLINED)


def test_a_clone_past_the_node_limit_is_refused():
    assert_refused(Inliner(node_limit=12), TWICE.format(flags=""), "would pass the limit of 12 nodes")


@pytest.mark.parametrize(
    "text",
    [
        "main(x): a = @g(x); a\ng(y) core: b = Exp(y); c = @g(b); c",
        "main(x): a = @g(x); a\ng(y) force_inline core: b = Exp(y); c = @h(b); c\nh(z) core: d = Neg(z); e = @g(d); e",
        "main(x): a = @g(@g, x); a\ng(f, y): b = Exp(y); c = f(f, b); c",
    ],
    ids=["recursion", "mutual recursion", "self-application"],
)
def test_inlining_ends(text):
    result, decisions = after_pass(dump(text), Inliner())
    assert "never end" in " ".join(decision.sentence for decision in decisions)
    assert len(result.module.nodes) < 100


def test_one_site_can_be_forbidden_or_forced():
    forbidden = Inliner(overrides={"call_1": False})
    after = "main(x): a = @g(x); d = Exp(a); e = Neg(d); e\ng(y): b = Exp(y); c = Neg(b); c"
    assert outcomes(assert_rewrites(forbidden, TWICE.format(flags=""), after)) == ["refused", "cloned"]
    assert_rewrites(Inliner(overrides={"call_2": True}), TWICE.format(flags="defer_inline"), after)


def test_a_loop_of_100_000_turns_needs_no_deep_stack():
    def count(x):
        return gkviz.while_loop(lambda x: x < 100_000, lambda x: x + 1, x)

    compilation = gkviz.compile(gkviz.trace(count, np.float32(0)))
    assert compilation.run({"x": 0.0}, "cpu") == (100_000,)


def test_a_decided_site_can_be_changed_and_the_rest_replayed():
    compilation = gkviz.compile(dump(TWICE.format(flags="")))
    changed = compilation.with_inlining({"call_1": False})
    assert outcomes(changed.history[0].decisions) == ["refused", "cloned"]
    assert outcomes(changed.with_inlining({"call_1": None}).history[0].decisions) == ["cloned", "moved"]
    with pytest.raises(gkviz.InputError, match="no call site 'call_9'"):
        compilation.with_inlining({"call_9": True})


def test_a_user_can_write_a_criterion():
    def short_name(site):
        return len(site.callee.name) < 2

    assert_rewrites(Inliner([[short_name, "unique_use"]]), ONCE.format(flags=""), ONCE_INLINED)


def test_a_loop_that_is_a_closure_with_one_use_is_a_direct_parent_call():
    # The closure is recursive through its caller, which alone names it.
    text = "main(x): a = @g(x); a\ng(y) defer_inline: b = @h(); b\nh(): e = Exp(y); c = @g(e); c"
    after = "main(x): a = @g(x); a\ng(y) defer_inline: e = Exp(y); c = @g(e); c"
    assert "“direct parent call” holds" in assert_rewrites(Inliner.direct(), text, after)[1].sentence


FORWARDING = """main(x): a = @use(@w, x); a
    use(f, v) defer_inline: p = f(v); p
    w(t) {flags}: q = @g(t); q
    g(y) defer_inline: b = Exp(y); b"""


def test_a_forwarding_function_is_replaced_by_its_callee():
    assert_rewrites(Inliner(), FORWARDING.format(flags=""), FORWARDING.format(flags="").replace("(@w", "(@g"))


@pytest.mark.parametrize("flag", ["defer_inline", "stub", "output_no_recompute", "switch_input", "switch_layer_input"])
def test_a_flag_keeps_a_forwarding_function(flag):
    assert_rewrites(Inliner(), FORWARDING.format(flags=flag), FORWARDING.format(flags=flag))


def test_a_function_that_is_one_primitive_is_replaced_by_it():
    text = "main(x, z): a = @g(z, x); b = @h(a, x); b\ng(p, q): s = Sub(p, q); s\nh(u, v): t = Sub(v, u); t"
    assert_rewrites(Inliner.direct(), text, "main(x, z): a = Sub(z, x); b = @h(a, x); b\nh(u, v): t = Sub(v, u); t")
