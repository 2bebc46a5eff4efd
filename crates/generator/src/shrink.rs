//! Makes a program smaller for as long as it still fails.

use crate::Draft;
use crate::draft::{Part, STATEMENT};

/// `fails` is asked about each smaller program, and must refuse those that do not compile.
pub fn shrink(mut draft: Draft, mut fails: impl FnMut(&str) -> bool) -> Draft {
    // Deleting statements gains most, so expressions wait until that is done.
    for with_expressions in [false, true] {
        while sweep(&mut draft, with_expressions, &mut fails) {}
    }
    draft
}

/// Tries each part once, from the last, since a declaration can go only after its uses. Tells whether any changed.
fn sweep(draft: &mut Draft, with_expressions: bool, fails: &mut impl FnMut(&str) -> bool) -> bool {
    let (before, mut parts) = (draft.0.len(), draft.parts());
    let mut pending = children(&parts, None);
    while let Some(index) = pending.pop() {
        let (part, inner) = (&parts[index], &parts[index + 1..]);
        let inner = inner.iter().take_while(|inner| inner.range.start < part.range.end);
        let hoisted =
            inner.filter(|inner| inner.kind == part.kind).map(|inner| &draft.0[inner.range.clone()]);
        let smaller = (with_expressions || part.kind == STATEMENT).then(|| {
            let texts = [simplest(part.kind)].into_iter().chain(hoisted.take(MAX_HOISTED));
            texts.map(|text| draft.replacing(part, text)).find(|smaller| fails(&smaller.source()))
        });
        match smaller.flatten() {
            // The parts that are pending start earlier, so their numbers stay.
            Some(smaller) => (parts, *draft) = (smaller.parts(), smaller),
            None => pending.extend(children(&parts, Some(index))),
        }
    }
    draft.0.len() < before
}

/// How many of the parts inside a part are tried in its place.
const MAX_HOISTED: usize = 6;

fn children(parts: &[Part], parent: Option<usize>) -> Vec<usize> {
    let (first, end) = parent.map_or((0, usize::MAX), |parent| (parent + 1, parts[parent].range.end));
    let mut covered = 0;
    let inside = (first..parts.len()).take_while(|&index| parts[index].range.start < end);
    inside
        .filter(|&index| {
            let is_child = parts[index].range.start >= covered;
            covered = covered.max(parts[index].range.end);
            is_child
        })
        .collect()
}

fn simplest(kind: char) -> &'static str {
    match kind {
        STATEMENT => "",
        'i' => "1",
        'f' => "0.5",
        'b' => "true",
        's' => "\"s\"",
        'A' => "([])",
        'M' => "({})",
        _ => "null",
    }
}
