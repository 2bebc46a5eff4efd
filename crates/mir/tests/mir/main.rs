//! The verifier accepts a sound graph, and rejects it when it is broken in any one way.

use nyash_kernel::NyashRuntimeBuilder;
use nyash_mir::graph::{Block, BlockId, Dominators, Graph, Inst, Terminator, ValueId, reverse_postorder};
use nyash_mir::verify::{Ownership, verify};
use nyash_mir::{MirFunction, MirModule, Op};
use nyash_model::{NoImports, SourceFile, Span};

type Sample = Graph<Op, Ownership>;

const INPUT: ValueId = ValueId(0);
const HELD: ValueId = ValueId(1);
const TEST: ValueId = ValueId(2);
const COPY: ValueId = ValueId(3);
const PHI: ValueId = ValueId(4);

fn inst(result: Option<ValueId>, op: Op, arg: ValueId) -> Inst<Op> {
    Inst { result, op, args: [arg].into_iter().collect(), error: None, span: Span::default() }
}

fn release(value: ValueId) -> Inst<Op> {
    inst(None, Op::Release, value)
}

fn jump(target: u32, args: &[ValueId]) -> Terminator {
    Terminator::Jump(BlockId(target), args.into())
}

/// Two paths that each bring an owned value to block 3, and an error edge to block 4.
fn diamond() -> Sample {
    let block = |params: &[ValueId], insts, end| Block { params: params.into(), insts, end, cold: false };
    let test = Inst { error: Some(BlockId(4)), ..inst(Some(TEST), Op::Truth, HELD) };
    let branch = Terminator::Branch(TEST, BlockId(1), BlockId(2));
    Graph {
        values: vec![
            Ownership::Borrowed,
            Ownership::Owned,
            Ownership::Bool,
            Ownership::Owned,
            Ownership::Owned,
        ],
        blocks: vec![
            block(&[INPUT], vec![inst(Some(HELD), Op::Retain, INPUT), test], branch),
            block(&[], vec![inst(Some(COPY), Op::Retain, INPUT), release(HELD)], jump(3, &[COPY])),
            block(&[], vec![], jump(3, &[HELD])),
            block(&[PHI], vec![], Terminator::Return([PHI].into_iter().collect())),
            block(&[], vec![release(HELD)], Terminator::Raise),
        ],
    }
}

#[track_caller]
fn fault(change: impl FnOnce(&mut [Block<Op>])) -> String {
    let mut graph = diamond();
    assert_eq!(verify(&graph, |&kind| kind), Ok(()));
    change(&mut graph.blocks);
    verify(&graph, |&kind| kind).unwrap_err()
}

#[test]
fn a_value_has_one_definition_that_dominates_its_uses() {
    assert_eq!(fault(|bb| bb[2].insts.push(inst(Some(COPY), Op::Retain, INPUT))), "%3 is defined twice");
    assert_eq!(
        fault(|bb| bb[2].end = jump(3, &[COPY])),
        "bb2 uses %3, whose definition does not dominate it"
    );
    assert_eq!(fault(|bb| bb[0].insts.swap(0, 1)), "bb0 uses %1, whose definition does not dominate it");
}

#[test]
fn a_result_is_not_defined_on_its_own_error_edge() {
    assert_eq!(
        fault(|bb| bb[4].insts.push(release(TEST))),
        "bb4 uses %2, whose definition does not dominate it"
    );
}

#[test]
fn an_edge_passes_as_many_values_as_its_target_takes() {
    assert_eq!(fault(|bb| bb[2].end = jump(3, &[])), "bb2 passes 0 values to bb3, which takes 1");
    assert_eq!(
        fault(|bb| bb[0].insts[1].error = Some(BlockId(3))),
        "bb0 passes 0 values to bb3, which takes 1"
    );
}

#[test]
fn a_condition_is_a_bool() {
    let found = fault(|bb| bb[0].end = Terminator::Branch(HELD, BlockId(1), BlockId(2)));
    assert_eq!(found, "in bb0, the condition %1 is Owned, not Bool");
}

#[test]
fn an_owned_value_goes_exactly_once_on_every_path() {
    assert_eq!(fault(|bb| bb[4].insts.clear()), "in bb4, %1 is never released");
    assert_eq!(fault(|bb| bb[4].insts.push(release(HELD))), "in bb4, %1 is used after it went");
    assert_eq!(fault(|bb| bb[2].insts.push(release(HELD))), "in bb2, %1 is used after it went");
    assert_eq!(fault(|bb| bb[1].insts.truncate(1)), "two paths reach bb3 holding different values");
}

#[test]
fn a_borrowed_value_is_never_taken() {
    assert_eq!(fault(|bb| bb[2].insts.push(release(INPUT))), "in bb2, %0 is borrowed, but taken");
    assert_eq!(fault(|bb| bb[2].end = jump(3, &[INPUT])), "in bb2, %0 is borrowed, but taken");
}

/// Against the definition: `a` dominates `b` if `b` cannot be reached without it.
#[test]
fn dominators_are_right_for_every_small_graph_without_loops() {
    const BLOCKS: u32 = 6;
    let pairs: Vec<_> =
        (0..BLOCKS).flat_map(|to| (0..to).map(move |from| (BlockId(from), BlockId(to)))).collect();
    for chosen in (0..1_u32 << pairs.len()).step_by(7) {
        let edges =
            || (0_u32..).zip(&pairs).filter(move |(bit, _)| chosen >> bit & 1 == 1).map(|(_, &edge)| edge);
        let successors = |block| edges().filter(move |edge| edge.0 == block).map(|edge| edge.1);
        let dominators = Dominators::new(BLOCKS as usize, successors);
        let reached = reverse_postorder(BLOCKS as usize, successors);
        for &a in &reached[1..] {
            let without =
                reverse_postorder(BLOCKS as usize, |block| successors(block).filter(move |&to| to != a));
            for b in &reached {
                assert_eq!(dominators.dominates(a, *b), !without.contains(b), "{a:?}, {b:?} in {chosen:b}");
            }
        }
    }
}

fn lowered(source: &str) -> Vec<MirFunction> {
    let builder = NyashRuntimeBuilder::new();
    let program = nyash_model::compile(SourceFile::new("sample", source), &mut NoImports, builder.library());
    let Ok(program) = program else { panic!("the sample does not compile") };
    let module = MirModule::new(builder.build(program).unwrap());
    module.ids().map(|id| module.function(id).clone()).collect()
}

#[test]
fn real_code_is_rejected_without_any_one_of_its_releases_or_error_edges() {
    let source = "function gather(items, log) {
            local all = ''
            for item in items {
                local name = item.name
                try { if name == all { continue } all = all + name } catch (e) { break } cleanup { log.add(name) }
            }
            return all
        }";
    let mut mutants = 0;
    for function in lowered(source) {
        assert_eq!(function.verify(), Ok(()));
        for block in function.graph.reverse_postorder() {
            for (index, inst) in function.graph[block].insts.iter().enumerate() {
                let mut mutant = function.clone();
                if inst.op == Op::Release && function.graph[inst.args[0]].ownership == Ownership::Owned {
                    mutant.graph[block].insts.remove(index);
                } else if mutant.graph[block].insts[index].error.take().is_none() {
                    continue;
                }
                assert!(mutant.verify().is_err(), "{inst:?} of bb{} was not missed", block.0);
                mutants += 1;
            }
        }
    }
    assert!(mutants > 20, "only {mutants} mutants");
}

/// The step of the first loop in a function with that body, if it has a count.
fn step_of(body: &str) -> Option<i64> {
    let functions = lowered(&format!("function f(n, items) {{ local i = 0\n {body} }}"));
    let function = functions.iter().find(|function| !function.loops.is_empty()).unwrap();
    function.count_of_loop(0).map(|count| count.step)
}

#[test]
fn a_loop_has_a_count_if_only_its_test_can_end_it() {
    assert_eq!(step_of("for k in 0..n { if k == 2 { continue } n.f() }"), Some(1));
    assert_eq!(step_of("for item in items { item.f() }"), Some(1));
    assert_eq!(step_of("while i <= n { i += 3 }"), Some(3));
    assert_eq!(step_of("while n > 0 { n = n - 2 }"), Some(-2));
    for body in [
        "for k in 0..n { if k == 2 { break } }",
        "for item in items { if item { return 1 } }",
        "while i < n { i += 1\n n -= 1 }",
        "while i < n { i *= 2 }",
        "while i < n { i -= 1 }",
        "while i < n { i += 1\n if items { i = n } }",
        "while i < n.f() { i += 1 }",
    ] {
        assert_eq!(step_of(body), None, "{body}");
    }
}
