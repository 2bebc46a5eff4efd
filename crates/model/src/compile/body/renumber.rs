//! Changes the indices of a lambda's captures, which are met in the order of use but kept in that of declaration.

use foldhash::HashSet;

use crate::hir::{Block, ExprKind, Function, Target, Variable};
use crate::walk::walk_block;

pub(super) fn captures(body: &mut Block, new_indices: &[u32], functions: &mut [Function]) {
    let renumber = |variable: &mut Variable| {
        if let Variable::Capture(index) = variable {
            *index = new_indices[*index as usize];
        }
    };
    // Copies of a `match` arm share their lambdas.
    let mut lambdas_done = HashSet::default();
    walk_block(body, &mut |expr, _| match &mut expr.kind {
        ExprKind::Variable(variable) => renumber(variable),
        ExprKind::Assign(target, _) | ExprKind::Update(target, ..) => {
            if let Target::Variable(variable) = &mut **target {
                renumber(variable);
            }
        }
        ExprKind::Lambda(id) if lambdas_done.insert(*id) => {
            functions[id.0 as usize].captures.iter_mut().for_each(|capture| renumber(&mut capture.from));
        }
        _ => {}
    });
}
