//! What every world of a program needs.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
use nyash_mir::MirModule;
use nyash_model::hir::Constant;
use nyash_opt::Unit;

use crate::Witness;

/// Looks at each unit before it is translated, and may refuse it.
pub type Inspector = dyn Fn(&Unit) -> Result<(), String> + Send + Sync;

pub(crate) struct Program {
    pub mir: Arc<MirModule>,
    /// Their places are the same in every world, since code may still be leaving one when another begins.
    pub constants: Mutex<Constants>,
    pub inspector: Option<Box<Inspector>>,
    pub witness: OnceLock<Arc<dyn Witness>>,
    /// No session is left, so work that is under way may stop.
    pub is_gone: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Constants {
    pub in_order: Vec<Constant>,
    places: HashMap<Constant, usize>,
}

impl Constants {
    pub fn place_of(&mut self, constant: Constant) -> usize {
        *self.places.entry(constant).or_insert_with(|| {
            self.in_order.push(constant);
            self.in_order.len() - 1
        })
    }
}
