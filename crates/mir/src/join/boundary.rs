//! The one analysis of joins: which variables each scope and loop shares with the code around it.

use super::{JoinInlineBoundary, Label, Node, Scope, Var};

pub(super) fn analyse(body: &mut Scope, inputs: u32, labels: u32) {
    let mut analysis =
        Analysis { next: Var(inputs), first_inside: vec![Var(0); labels as usize], ..Default::default() };
    analysis.scope(body);
}

/// Each list has what the open constructs have met so far, the innermost one's last.
struct Analysis {
    assigned: Vec<Var>,
    read: Vec<Var>,
    jumps: Vec<Label>,
    /// Every variable that has been defined is below this.
    next: Var,
    /// For each label, the first variable that belongs inside it.
    first_inside: Vec<Var>,
}

impl Default for Analysis {
    fn default() -> Self {
        Self {
            assigned: Vec::new(),
            read: Vec::new(),
            jumps: Vec::new(),
            next: Var(0),
            first_inside: Vec::new(),
        }
    }
}

/// Reduces a list's entries from `start` on to the distinct ones below `limit`, and gives those.
fn settle<T: Ord + Copy>(list: &mut Vec<T>, start: usize, limit: T) -> Vec<T> {
    let mut own: Vec<T> = list.drain(start..).filter(|&entry| entry < limit).collect();
    own.sort_unstable();
    own.dedup();
    list.extend(&own);
    own
}

impl Analysis {
    fn define(&mut self, var: Option<Var>) {
        self.next = self.next.max(var.map_or(Var(0), |var| Var(var.0 + 1)));
    }

    fn scope(&mut self, scope: &mut Scope) {
        self.define(scope.result);
        let (first, start) = (self.next, self.assigned.len());
        self.first_inside[scope.label.0 as usize] = first;
        self.nodes(&mut scope.body);
        scope.params = settle(&mut self.assigned, start, first);
    }

    fn boundary(&mut self, label: Label, body: &mut [Node]) -> JoinInlineBoundary {
        let (first, assigned, read, jumps) =
            (self.next, self.assigned.len(), self.read.len(), self.jumps.len());
        self.first_inside[label.0 as usize] = first;
        self.nodes(body);
        let carriers = settle(&mut self.assigned, assigned, first);
        let mut invariants = settle(&mut self.read, read, first);
        invariants.retain(|var| carriers.binary_search(var).is_err());
        let exit_bindings = settle(&mut self.jumps, jumps, label).into_iter().map(|exit| {
            (exit, carriers.iter().copied().filter(|&var| var < self.first_inside[exit.0 as usize]).collect())
        });
        JoinInlineBoundary { invariants, exit_bindings: exit_bindings.collect(), carriers }
    }

    fn nodes(&mut self, nodes: &mut [Node]) {
        for node in nodes {
            match node {
                Node::Inst { result, args, .. } => {
                    self.read.extend(args.iter().map(|arg| arg.var));
                    self.define(*result);
                }
                Node::Assign(var, value) => {
                    self.read.push(value.var);
                    self.assigned.push(*var);
                }
                Node::Scope(scope) => self.scope(scope),
                Node::Loop(looped) => looped.boundary = self.boundary(looped.label, &mut looped.body),
                Node::Jump(label, value) => {
                    self.read.extend(value.map(|value| value.var));
                    self.jumps.push(*label);
                }
                Node::JumpIf { condition, label, .. } => {
                    self.read.push(*condition);
                    self.jumps.push(*label);
                }
                Node::Handler(handler) => {
                    self.define(Some(handler.chosen));
                    self.nodes(&mut handler.body);
                }
                Node::Extent(var) => self.define(Some(*var)),
                Node::Mutable(_) | Node::Raise => {}
            }
        }
    }
}
