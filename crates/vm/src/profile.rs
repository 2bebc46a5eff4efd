//! What the VM tells a tier with each offer.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::FixedState;
use nyash_kernel::layout::ListCell;
use nyash_kernel::{Raw, Tag};
use nyash_mir::{Count, End, Home};
use nyash_model::FunctionId;
use nyash_model::hir::Constant;

use crate::frame::{Frame, Pc};
use crate::machine::Vm;
use crate::{Profile, Progress};

/// Under more frames than this, the outermost loop is not looked for.
const MOST_FRAMES: usize = 200;

pub(crate) struct Offer<'a> {
    pub vm: &'a Vm,
    /// A running frame and a word of its current instruction, unless the offer comes from outside the VM's loop.
    pub place: Option<(Frame, Pc)>,
}

impl Profile for Offer<'_> {
    fn heat(&self, id: FunctionId) -> u64 {
        self.vm.functions[id.0 as usize].heat() as u64
    }

    fn passes(&self, id: FunctionId, number: usize) -> u64 {
        let ends = self.vm.loop_ends(id).filter(|(end, _)| end.number == number);
        ends.map(|(_, left)| self.vm.patience.get().saturating_sub(left.get()).max(0) as u64).sum()
    }

    fn hasten(&self, id: FunctionId, looped: Option<usize>) {
        if looped.is_none() {
            let function = &self.vm.functions[id.0 as usize];
            let missing = i64::from(self.vm.patience.get()) - function.heat();
            function.extra_heat.update(|heat| heat + missing.max(0));
            function.grant(0);
        }
        let ends = self.vm.loop_ends(id).filter(|(end, _)| Some(end.number) == looped);
        ends.for_each(|(_, left)| left.set(0));
    }

    fn progress(&self) -> Option<Progress> {
        // SAFETY: the place's frame is running, and so are those of its callers.
        unsafe {
            let callers = std::iter::successors(self.place, |(frame, _)| {
                Some(frame.header().call()).filter(|(caller, _)| !caller.0.is_null())
            });
            let places: Vec<_> = callers.take(MOST_FRAMES).collect();
            if !self.vm.is_first_frame(places.last()?.0) {
                return None;
            }
            let mut way = FixedState::default().build_hasher();
            for &(frame, pc) in places.iter().rev() {
                if let Some(end) = self.vm.loops_around(frame, pc).min_by_key(|end| end.number) {
                    let id = (*frame.header().function).id;
                    let count = self.vm.module.mir.function(id).count_of_loop(end.number);
                    (id, end.number).hash(&mut way);
                    return Some(Progress { of: way.finish(), passes_left: passes_left(count?, frame)? });
                }
                pc.0.hash(&mut way);
            }
            None
        }
    }
}

/// # Safety
/// The frame is inside the loop, which keeps its counter and its end alive.
unsafe fn passes_left(count: Count, frame: Frame) -> Option<u64> {
    let read = |home| match home {
        // SAFETY: by the contract.
        Home::Slot(slot) => unsafe { *frame.0.add(slot as usize) },
        Home::Constant(Constant::Integer(n)) => Raw::integer(n),
        Home::Constant(_) => Raw::NULL,
    };
    let of_tag = |home, tag| Some(read(home)).filter(|raw| raw.tag == tag);
    let end = match count.end {
        End::Fixed(home) => of_tag(home, Tag::Integer)?.bits as i64,
        // SAFETY: by the contract.
        End::Length(home) => unsafe { (*of_tag(home, Tag::List)?.cell().cast::<ListCell>()).len as i64 },
    };
    let passes =
        end.checked_sub(of_tag(count.counter, Tag::Integer)?.bits as i64)?.checked_div(count.step)?;
    u64::try_from(passes).ok()?.checked_sub(1)
}
