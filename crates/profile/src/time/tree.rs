//! The time of each stack, as a tree from the outermost frame in. It has all its memory from the start, so a tick can add to it, and a
//! run of any length takes no more.

use std::time::Duration;

use foldhash::HashMap;
use nyash_kernel::ClassId;
use nyash_vm::BytecodePlace;

/// A hash table of this many has no more room than it needs.
const MAX_NODES: usize = 7 << 15;
/// The last so many are kept for short stacks, so that each function still gets its own time when the tree is nearly full.
const RESERVE: usize = 1 << 15;
/// A place, and what it has called.
const SHORT_STACK: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Frame {
    Bytecode(BytecodePlace),
    /// What the instruction there has called in the library, with its receiver's class.
    BytecodeCall(BytecodePlace, ClassId),
    /// By its number in the [`super::walk::CodeMap`].
    Native(u32),
    Runtime(Runtime),
}

/// What is no function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Runtime {
    Loading,
    Releasing,
    Collecting,
    Compiling,
    SecondThread,
    /// Outside any function, as between two tasks.
    Other,
    /// A thread that ended before its first tick.
    Unsampled,
    Worker,
    /// It stands for frames that were left out.
    Omitted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(u32);

const ROOT: NodeId = NodeId(0);

struct Node {
    parent: NodeId,
    frame: Frame,
    time: Duration,
}

pub struct Tree {
    nodes: Vec<Node>,
    children: HashMap<(NodeId, Frame), NodeId>,
}

impl Tree {
    pub fn new() -> Self {
        let mut nodes = Vec::with_capacity(MAX_NODES);
        nodes.push(Node { parent: ROOT, frame: Frame::Runtime(Runtime::Omitted), time: Duration::ZERO });
        Self { nodes, children: HashMap::with_capacity_and_hasher(MAX_NODES, Default::default()) }
    }

    /// The innermost frame comes first.
    pub fn add(&mut self, frames: &[Frame], time: Duration) -> NodeId {
        let node = self.descend(ROOT, frames, MAX_NODES - RESERVE).or_else(|| {
            let omitted = self.descend(ROOT, &[Frame::Runtime(Runtime::Omitted)], MAX_NODES)?;
            self.descend(omitted, &frames[..frames.len().min(SHORT_STACK)], MAX_NODES).or(Some(omitted))
        });
        let node = node.unwrap_or(ROOT);
        self.add_to(node, time);
        node
    }

    pub fn add_to(&mut self, node: NodeId, time: Duration) {
        self.nodes[node.0 as usize].time += time;
    }

    /// It fails if that would take more than so many nodes in all.
    fn descend(&mut self, from: NodeId, frames: &[Frame], most: usize) -> Option<NodeId> {
        frames.iter().rev().try_fold(from, |parent, &frame| {
            self.children.get(&(parent, frame)).copied().or_else(|| {
                let new = NodeId(self.nodes.len() as u32);
                (self.nodes.len() < most).then(|| {
                    self.nodes.push(Node { parent, frame, time: Duration::ZERO });
                    self.children.insert((parent, frame), new);
                    new
                })
            })
        })
    }

    /// Each that has time of its own, with its innermost frame first.
    pub fn stacks(&self) -> impl Iterator<Item = (Vec<Frame>, Duration)> {
        self.nodes.iter().filter(|node| !node.time.is_zero()).map(|node| {
            let parent = |node: &&Node| (node.parent != ROOT).then(|| &self.nodes[node.parent.0 as usize]);
            (std::iter::successors(Some(node), parent).map(|node| node.frame).collect(), node.time)
        })
    }
}
