//! The claims of inference that code with checked proofs tests as it runs.

use std::sync::Arc;

use foldhash::HashSet;
use nyash_kernel::layout::{POISONED, entry_slot};
use nyash_kernel::{ClassId, Raw, Session, Tag, TagSet};
use nyash_model::FunctionId;

#[derive(Clone)]
pub struct Claim {
    /// The function and the instruction.
    pub place: Arc<str>,
    pub claimed: Claimed,
}

#[derive(Clone)]
pub enum Claimed {
    /// A value, such as "an operand", is one of a type's members, and has at least that many slots.
    Member { subject: &'static str, of: Arc<Members>, slots: u32 },
    /// Something, such as "raise", never happens. The claim is false if it is reached at all.
    Never(&'static str),
}

/// A type, as far as a value shows it. A cell does not record where it was made, so collections are told apart only by
/// what is later read from them.
pub struct Members {
    pub name: String,
    pub tags: TagSet,
    pub classes: HashSet<ClassId>,
    /// Those of the closures.
    pub functions: HashSet<FunctionId>,
}

impl Claim {
    /// What is wrong, if the claim does not hold for the two words of a value.
    ///
    /// # Safety
    /// If the tag is that of a cell, the bits are a cell of the session, which may have been poisoned.
    pub(crate) unsafe fn refutation(&self, session: &Session, tag: u64, bits: u64) -> Option<String> {
        let (subject, of, slots) = match &self.claimed {
            Claimed::Member { subject, of, slots } => (subject, of, *slots),
            Claimed::Never(event) => return Some(format!("it was proved never to {event}")),
        };
        let wrong = |found: &str| Some(format!("{subject} was proved to be {}, but is {found}", of.name));
        let Some(&tag) = Tag::ALL.get(tag as usize) else { return wrong("no value") };
        let raw = Raw { tag, bits };
        // SAFETY: by the contract, and a poisoned cell keeps its memory.
        if tag.is_counted() && unsafe { (*raw.cell()).count == 0 || (*raw.cell()).class == POISONED } {
            return wrong("a cell that has been freed");
        }
        // SAFETY: it is alive.
        let value = unsafe { raw.as_value() };
        let is_member = of.tags.has(tag)
            && match value.as_function() {
                Some(function) => of.functions.contains(&function),
                None => TagSet::PLAIN.has(tag) || of.classes.contains(&value.class()),
            };
        if !is_member {
            let is_dead =
                matches!(session.runtime().class(value.class()).kind, nyash_kernel::ClassKind::Dead(_));
            return wrong(&format!(
                "{}{}",
                if is_dead { "a finalised " } else { "" },
                session.type_name(value)
            ));
        }
        let has = match value.as_map() {
            Some(table) if table.is_inline() && !table.is_empty() => entry_slot(table.len() - 1) + 1,
            _ => value.as_record().map_or(0, |record| record.len()),
        };
        (has < slots).then(|| {
            format!("{subject} was proved to have {slots} slots, but is {}", session.type_name(value))
        })
    }
}
