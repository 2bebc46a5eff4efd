//! A control-flow graph in SSA form with block parameters, over any set of operations. MIR is one, and so are the
//! optimiser's typed IR and low IR.
//!
//! Block 0 is the entry, and its parameters are the function's. Only a jump passes arguments: the target of a branch or
//! of an error edge has no parameters.

use nyash_model::Span;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub u32);

impl ValueId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl BlockId {
    pub const ENTRY: Self = Self(0);

    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub type Values = SmallVec<[ValueId; 4]>;

#[derive(Clone, Debug)]
pub struct Inst<O> {
    pub result: Option<ValueId>,
    pub op: O,
    pub args: Values,
    /// Where it goes if it raises, with its result undefined and the arguments that it takes already gone.
    pub error: Option<BlockId>,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub enum Terminator {
    Jump(BlockId, Values),
    Branch(ValueId, BlockId, BlockId),
    Return(Values),
    /// Returns to the caller with the error that is under way.
    Raise,
    /// Follows an instruction that always raises.
    #[default]
    Unreachable,
}

impl Terminator {
    #[inline]
    pub fn args(&self) -> &[ValueId] {
        match self {
            Self::Jump(_, args) | Self::Return(args) => args,
            Self::Branch(condition, ..) => std::slice::from_ref(condition),
            Self::Raise | Self::Unreachable => &[],
        }
    }

    #[inline]
    pub fn args_mut(&mut self) -> &mut [ValueId] {
        match self {
            Self::Jump(_, args) | Self::Return(args) => args,
            Self::Branch(condition, ..) => std::slice::from_mut(condition),
            Self::Raise | Self::Unreachable => &mut [],
        }
    }

    #[inline]
    pub fn targets(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        let targets = match *self {
            Self::Jump(target, _) => [Some(target), None],
            Self::Branch(_, then, otherwise) => [Some(then), Some(otherwise)],
            _ => [None, None],
        };
        targets.into_iter().flatten()
    }
}

#[derive(Clone, Debug)]
pub struct Block<O> {
    pub params: Values,
    pub insts: Vec<Inst<O>>,
    pub end: Terminator,
    /// It is expected not to run.
    pub cold: bool,
}

impl<O> Default for Block<O> {
    fn default() -> Self {
        Self { params: Values::new(), insts: Vec::new(), end: Terminator::Unreachable, cold: false }
    }
}

impl<O> Block<O> {
    /// The terminator's targets, then the error edges.
    pub fn successors(&self) -> impl DoubleEndedIterator<Item = BlockId> {
        self.end.targets().chain(self.insts.iter().filter_map(|inst| inst.error))
    }

    pub fn uses(&self) -> impl Iterator<Item = ValueId> {
        self.insts.iter().flat_map(|inst| &inst.args).chain(self.end.args()).copied()
    }

    pub fn definitions(&self) -> impl Iterator<Item = ValueId> {
        self.params.iter().copied().chain(self.insts.iter().filter_map(|inst| inst.result))
    }

    pub fn map_uses(&mut self, mut replace: impl FnMut(ValueId) -> ValueId) {
        let args = self.insts.iter_mut().flat_map(|inst| &mut inst.args).chain(self.end.args_mut());
        args.for_each(|arg| *arg = replace(*arg));
    }

    pub fn map_successors(&mut self, mut replace: impl FnMut(BlockId) -> BlockId) {
        self.insts
            .iter_mut()
            .filter_map(|inst| inst.error.as_mut())
            .for_each(|error| *error = replace(*error));
        match &mut self.end {
            Terminator::Jump(target, _) => *target = replace(*target),
            Terminator::Branch(_, then, otherwise) => {
                (*then, *otherwise) = (replace(*then), replace(*otherwise))
            }
            _ => {}
        }
    }
}

/// `O` is an operation, and `V` is what is known of a value.
#[derive(Clone, Debug)]
pub struct Graph<O, V> {
    pub blocks: Vec<Block<O>>,
    pub values: Vec<V>,
}

impl<O, V> Default for Graph<O, V> {
    fn default() -> Self {
        Self { blocks: Vec::new(), values: Vec::new() }
    }
}

impl<O, V> Graph<O, V> {
    pub fn add_block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn add_value(&mut self, info: V) -> ValueId {
        self.values.push(info);
        ValueId(self.values.len() as u32 - 1)
    }

    pub fn add_param(&mut self, block: BlockId, info: V) -> ValueId {
        let value = self.add_value(info);
        self[block].params.push(value);
        value
    }

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<O, V> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst<O>> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// The [`weight`] of its instructions and terminators.
    pub fn size(&self) -> usize {
        let size_of_block = |block: &Block<O>| {
            let insts = block.insts.iter().map(|inst| weight(inst.args.len()));
            insts.sum::<usize>() + weight(block.end.args().len())
        };
        self.blocks.iter().map(size_of_block).sum()
    }

    /// The reachable blocks, each before its successors except along back edges.
    pub fn reverse_postorder(&self) -> Vec<BlockId> {
        reverse_postorder(self.blocks.len(), |block| self[block].successors().rev())
    }

    /// For each block, one entry for every edge that leads to it.
    pub fn predecessors(&self) -> Vec<SmallVec<[BlockId; 4]>> {
        let mut predecessors = vec![SmallVec::new(); self.blocks.len()];
        for block in self.block_ids() {
            self[block].successors().for_each(|target| predecessors[target.index()].push(block));
        }
        predecessors
    }

    pub fn use_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.values.len()];
        self.blocks.iter().flat_map(Block::uses).for_each(|value| counts[value.index()] += 1);
        counts
    }

    /// Keeps only the blocks of `order`, numbered by their places in it. The others must be unreachable.
    pub fn reorder(&mut self, order: &[BlockId]) {
        let mut numbers = vec![BlockId::ENTRY; self.blocks.len()];
        (0..).zip(order).for_each(|(number, block)| numbers[block.index()] = BlockId(number));
        self.blocks = order.iter().map(|&block| std::mem::take(&mut self[block])).collect();
        self.blocks.iter_mut().for_each(|block| block.map_successors(|target| numbers[target.index()]));
    }

    /// Marks as cold each block that only an error, or a cold block, leads to.
    pub fn spread_cold(&mut self) {
        let warm = reverse_postorder(self.blocks.len(), |block| {
            self[block].end.targets().filter(|&target| !self[target].cold)
        });
        self.blocks.iter_mut().for_each(|block| block.cold = true);
        warm.into_iter().for_each(|block| self[block].cold = false);
    }
}

/// Of two successors, the one that is listed last comes first.
pub fn reverse_postorder<I: Iterator<Item = BlockId>>(
    count: usize,
    successors: impl Fn(BlockId) -> I,
) -> Vec<BlockId> {
    let (mut seen, mut order) = (vec![false; count], Vec::with_capacity(count));
    let mut path = vec![(BlockId::ENTRY, successors(BlockId::ENTRY))];
    seen[0] = true;
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|next| !std::mem::replace(&mut seen[next.index()], true)) {
            Some(next) => path.push((next, successors(next))),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

impl<O, V> std::ops::Index<BlockId> for Graph<O, V> {
    type Output = Block<O>;

    fn index(&self, block: BlockId) -> &Block<O> {
        &self.blocks[block.index()]
    }
}

impl<O, V> std::ops::IndexMut<BlockId> for Graph<O, V> {
    fn index_mut(&mut self, block: BlockId) -> &mut Block<O> {
        &mut self.blocks[block.index()]
    }
}

impl<O, V> std::ops::Index<ValueId> for Graph<O, V> {
    type Output = V;

    fn index(&self, value: ValueId) -> &V {
        &self.values[value.index()]
    }
}

impl<O, V> std::ops::IndexMut<ValueId> for Graph<O, V> {
    fn index_mut(&mut self, value: ValueId) -> &mut V {
        &mut self.values[value.index()]
    }
}

/// The dominator tree of a graph without irreducible loops, which no Nyash program has.
pub struct Dominators {
    /// Each block's immediate dominator. The entry is its own.
    pub parent: Vec<BlockId>,
    /// Each block's subtree, as a range of preorder numbers.
    subtree: Vec<std::ops::Range<u32>>,
}

impl Dominators {
    pub fn new<I: Iterator<Item = BlockId>>(count: usize, successors: impl Fn(BlockId) -> I) -> Self {
        let order = reverse_postorder(count, &successors);
        let mut rank = vec![0; count];
        order.iter().enumerate().for_each(|(position, block)| rank[block.index()] = position);
        let mut earlier = vec![SmallVec::<[BlockId; 4]>::new(); count];
        for &block in &order {
            let forward = successors(block).filter(|next| rank[next.index()] > rank[block.index()]);
            forward.for_each(|next| earlier[next.index()].push(block));
        }
        let mut parent = vec![BlockId::ENTRY; count];
        // What has been walked for a block lies under the answer so far. So many edges from one long path walk it once.
        let mut walked_for = vec![BlockId::ENTRY; count];
        for &block in &order {
            let common = earlier[block.index()].iter().copied().reduce(|mut a, mut b| {
                while a != b && walked_for[b.index()] != block {
                    let lower = if rank[a.index()] > rank[b.index()] { &mut a } else { &mut b };
                    walked_for[lower.index()] = block;
                    *lower = parent[lower.index()];
                }
                a
            });
            parent[block.index()] = common.unwrap_or(BlockId::ENTRY);
        }
        let mut size = vec![1; count];
        order[1..].iter().rev().for_each(|block| size[parent[block.index()].index()] += size[block.index()]);
        let (mut subtree, mut next) = (vec![0..0; count], vec![1; count]);
        subtree[0] = 0..size[0];
        for block in order[1..].iter().map(|block| block.index()) {
            let start = next[parent[block].index()];
            next[parent[block].index()] += size[block];
            (subtree[block], next[block]) = (start..start + size[block], start + 1);
        }
        Self { parent, subtree }
    }

    /// Whether every path to the reachable block `b` passes `a`.
    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        self.subtree[a.index()].contains(&self.subtree[b.index()].start)
    }
}

/// What an instruction or a jump with that many operands counts as, in instructions.
#[inline]
pub fn weight(operands: usize) -> usize {
    1 + operands / 4
}
