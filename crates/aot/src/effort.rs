//! Shares out clang's time, which is nearly all of a build's, among the functions of a program.
//!
//! The low IR is optimised already, so LLVM's full pipeline gains about a fifth over one that only allocates registers, and
//! takes five times as long. Each better [`Effort`] therefore has a budget, which goes to the functions whose instructions are
//! expected to run most often. A small program fits the first budget whole, and a large one builds in a time that grows
//! at the rate of the cheapest effort.

use nyash_opt::low;

use crate::repeats::PASSES;

/// Loops that lie deeper than this are mostly short.
const MAX_DEPTH: i32 = 3;

/// How hard clang works on a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    Full,
    /// No passes, and the quick selection of instructions, but the good register allocator. It is about as fast as the JIT's code.
    Registers,
    /// Values live on the stack between blocks. It is still well ahead of the VM.
    Least,
}

impl Effort {
    /// The best first.
    pub const ALL: [Self; 3] = [Self::Full, Self::Registers, Self::Least];

    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Full => &["-O2"],
            Self::Registers => &["-O0", "-mllvm", "-optimize-regalloc"],
            Self::Least => &["-O0"],
        }
    }

    /// The bytes of IR that one run of clang is given: up to a second's work.
    pub fn part_size(self) -> usize {
        if self == Self::Full { 1 << 20 } else { 3 << 20 }
    }

    /// The bytes of a program's IR that may get it: about three seconds' work.
    fn budget(self) -> usize {
        match self {
            Self::Full => 3 << 20,
            Self::Registers => 14 << 20,
            Self::Least => usize::MAX,
        }
    }
}

/// A function's claim on the budgets.
#[derive(Clone, Copy)]
pub struct Bid {
    /// Its bytes of IR.
    pub size: usize,
    /// How often its average instruction is expected to run.
    pub heat: f64,
}

/// The effort for each bid: the best that still has room for it, once the hotter ones have had their turn.
pub fn share_out(bids: &[Bid]) -> Vec<Effort> {
    let mut order: Vec<_> = (0..bids.len()).collect();
    order.sort_by(|&a, &b| bids[b].heat.total_cmp(&bids[a].heat));
    let mut room = Effort::ALL.map(Effort::budget);
    let mut efforts = vec![Effort::Least; bids.len()];
    for position in order {
        let size = bids[position].size;
        let best = room.iter().position(|&left| size <= left).expect("the last budget has no end");
        room[best] -= size;
        efforts[position] = Effort::ALL[best];
    }
    efforts
}

/// How often a function's average instruction is expected to run in one call, from the loops that it lies in.
pub fn runs_per_call(function: &low::Function) -> f64 {
    let graph = &function.graph;
    // Blocks are in reverse postorder, so a loop is about the stretch from its header to the last jump back there.
    let mut loop_ends = vec![None; graph.blocks.len()];
    for id in graph.block_ids() {
        for header in graph[id].successors().filter(|target| target.index() <= id.index()) {
            loop_ends[header.index()] = Some(id.index());
        }
    }
    let mut open_loops = Vec::new();
    let mut runs = 0.0;
    for (position, block) in graph.blocks.iter().enumerate() {
        open_loops.retain(|&end| end >= position);
        open_loops.extend(loop_ends[position]);
        if !block.cold {
            let depth = MAX_DEPTH.min(open_loops.len() as i32);
            runs += f64::from(PASSES).powi(depth) * block.insts.len() as f64;
        }
    }
    runs / graph.size().max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn efforts(bids: &[(usize, f64)]) -> Vec<Effort> {
        share_out(&bids.iter().map(|&(size, heat)| Bid { size, heat }).collect::<Vec<_>>())
    }

    #[test]
    fn a_program_that_fits_is_optimised_whole() {
        let half = Effort::Full.budget() / 2;
        assert_eq!(efforts(&[(half, 0.0), (half, 9.0)]), [Effort::Full, Effort::Full]);
        assert_eq!(efforts(&[(half + 1, 0.0), (half, 9.0)]), [Effort::Registers, Effort::Full]);
    }

    #[test]
    fn a_hot_function_that_is_too_large_leaves_the_budget_to_others() {
        let bids = [(Effort::Registers.budget(), 9.0), (Effort::Full.budget(), 2.0), (1, 1.0)];
        assert_eq!(efforts(&bids), [Effort::Registers, Effort::Full, Effort::Least]);
    }
}
