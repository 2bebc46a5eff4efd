//! What gets analysed and compiled: a function's MIR, or one of its loops cut out to look like a function.

use foldhash::HashMap;
use nyash_mir::graph::{Block, BlockId, Graph, Inst, Terminator, ValueId, Values};
use nyash_mir::verify::Ownership;
use nyash_mir::{Home, MirFunction, Op, ValueInfo};
use nyash_model::FunctionId;

use crate::types::Origin;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BodyId {
    pub function: FunctionId,
    /// The number of one of its loops.
    pub looped: Option<usize>,
}

/// A loop by itself. Its inputs are the invariants, which it borrows, and the carriers, which it owns. Where it would
/// jump out, it returns the exit's bindings.
pub struct LoopBody {
    pub graph: Graph<Op, ValueInfo>,
    /// The function's value that each of these stands for.
    pub origins: Vec<ValueId>,
    /// For each block that returns: the function's block that comes next, and the homes of the values returned.
    pub exits: HashMap<BlockId, (BlockId, Vec<u32>)>,
}

impl LoopBody {
    /// The place of the instruction with that result, in a function or in one of its loops.
    pub fn origin(looped: Option<&Self>, function: FunctionId, result: Option<ValueId>) -> Origin {
        Origin(function, result.map(|value| looped.map_or(value, |looped| looped.origins[value.index()])))
    }
}

struct Cutter<'a> {
    function: &'a MirFunction,
    body: LoopBody,
    values: HashMap<ValueId, ValueId>,
}

pub fn cut_loop(function: &MirFunction, number: usize) -> LoopBody {
    let range = function.loops[number].blocks.clone();
    let blocks = &function.graph.blocks[range.start as usize..range.end as usize];
    let body = LoopBody { graph: Graph::default(), origins: Vec::new(), exits: HashMap::default() };
    let mut cutter = Cutter { function, body, values: HashMap::default() };
    (0..=blocks.len()).for_each(|_| _ = cutter.body.graph.add_block());
    for value in blocks.iter().flat_map(Block::definitions) {
        let copy = cutter.copy(value, function.graph[value].ownership);
        cutter.values.insert(value, copy);
    }
    let carriers =
        blocks[0].params.iter().map(|&carrier| cutter.copy(carrier, Ownership::Owned)).collect::<Values>();
    cutter.body.graph[BlockId::ENTRY].params = carriers.clone();
    cutter.body.graph[BlockId::ENTRY].end = Terminator::Jump(BlockId(1), carriers);
    for (index, block) in blocks.iter().enumerate() {
        let mut block = block.clone();
        let mut bindings = Vec::new();
        if let Terminator::Jump(target, args) = &mut block.end
            && !range.contains(&target.0)
        {
            let home = |value: ValueId| function.graph[value].home;
            let is_defined_inside =
                |value| cutter.values.get(&value).is_some_and(|&copy| cutter.is_inner(copy));
            let pairs = std::mem::take(args).into_iter().zip(&function.graph[*target].params);
            bindings
                .extend(pairs.filter(|&(arg, &param)| is_defined_inside(arg) || home(arg) != home(param)));
        }
        block.params.iter_mut().for_each(|param| *param = cutter.values[param]);
        block
            .insts
            .iter_mut()
            .filter_map(|inst| inst.result.as_mut())
            .for_each(|result| *result = cutter.values[result]);
        block.map_uses(|value| cutter.value(value));
        let jump_target = if let Terminator::Jump(target, _) = block.end { Some(target) } else { None };
        block.map_successors(|target| match target.0 {
            inside if range.contains(&inside) => BlockId(inside - range.start + 1),
            _ => cutter.exit(target, if Some(target) == jump_target { &bindings } else { &[] }),
        });
        cutter.body.graph.blocks[index + 1] = block;
    }
    cutter.body
}

impl Cutter<'_> {
    fn copy(&mut self, value: ValueId, ownership: Ownership) -> ValueId {
        self.body.origins.push(value);
        self.body.graph.add_value(ValueInfo { ownership, ..self.function.graph[value] })
    }

    fn is_inner(&self, copy: ValueId) -> bool {
        !self.body.graph[BlockId::ENTRY].params.contains(&copy)
    }

    /// A value from outside becomes an input, unless it is a constant.
    fn value(&mut self, value: ValueId) -> ValueId {
        if let Some(&copy) = self.values.get(&value) {
            return copy;
        }
        let ValueInfo { ownership, home, .. } = self.function.graph[value];
        let copy =
            self.copy(value, if ownership == Ownership::Owned { Ownership::Borrowed } else { ownership });
        let entry = &mut self.body.graph[BlockId::ENTRY];
        match home {
            Home::Slot(_) => entry.params.push(copy),
            Home::Constant(constant) => {
                let (op, span) = (Op::Const(constant), Default::default());
                entry.insts.push(Inst { result: Some(copy), op, args: Values::new(), error: None, span });
            }
        }
        self.values.insert(value, copy);
        copy
    }

    fn exit(&mut self, target: BlockId, bindings: &[(ValueId, &ValueId)]) -> BlockId {
        let block = self.body.graph.add_block();
        self.body.graph[block].end =
            Terminator::Return(bindings.iter().map(|&(arg, _)| self.value(arg)).collect());
        self.body.graph[block].cold = self.function.graph[target].cold;
        let homes = bindings.iter().map(|&(_, &param)| home_slot(self.function.graph[param].home));
        self.body.exits.insert(block, (target, homes.collect()));
        block
    }
}

/// The place in the VM's frame of a value that is no constant.
pub fn home_slot(home: Home) -> u32 {
    match home {
        Home::Slot(slot) => slot,
        Home::Constant(_) => unreachable!("a parameter is no constant"),
    }
}
