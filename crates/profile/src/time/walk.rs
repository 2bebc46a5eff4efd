//! From a tick's registers and the session's activities to a stack. It runs in the tick, so it allocates nothing.
//!
//! Calls of a function from itself count as one frame, the innermost. That also joins a compiled loop with the VM's frame around it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use nyash_jit::Place;
use nyash_kernel::{Activity, ClassId, Doing};
use nyash_mir::Op;
use nyash_model::{FunctionId, Span};
use nyash_native::SiteKey;
use nyash_os::ticks::{self, Registers};
use nyash_vm::BytecodePlace;

use super::tree::{Frame, Runtime};

/// A tick looks at no more frames than this, which takes some tens of microseconds.
const MAX_FRAMES: usize = 1000;
/// Nor at more of one activity, so that it still finds what lies under a deep recursion.
const MAX_IN_ACTIVITY: usize = MAX_FRAMES / 2;

#[derive(Clone, Copy)]
pub enum NativePlace {
    None,
    /// Its caller is known only if it was inlined, and is otherwise 0.
    Source {
        function: FunctionId,
        span: Span,
        caller: u32,
    },
    Library {
        op: Op,
        class: Option<ClassId>,
        caller: u32,
    },
    Release {
        caller: u32,
    },
}

/// What the JIT has made.
pub struct CodeMap {
    pub places: Vec<NativePlace>,
    /// By its first address.
    functions: BTreeMap<usize, Code>,
}

struct Code {
    end: usize,
    places: Vec<(u32, u32)>,
}

impl CodeMap {
    pub fn new() -> Self {
        Self { places: vec![NativePlace::None], functions: BTreeMap::new() }
    }

    pub fn add_places(&mut self, places: &[Place]) -> u32 {
        let first = self.places.len() as u32;
        self.places.extend(places.iter().map(|&Place { function, span, caller }| NativePlace::Source {
            function,
            span,
            caller: caller.map_or(0, |caller| first + caller.0),
        }));
        first
    }

    /// The time of any other operation is its place's own.
    pub fn add_call(&mut self, caller: u32, SiteKey { op, class, .. }: SiteKey) -> u32 {
        if !matches!(op, Op::BoxCall(_) | Op::ExternCall(_) | Op::NewProvided(_)) {
            return caller;
        }
        self.places.push(NativePlace::Library { op, class, caller });
        self.places.len() as u32 - 1
    }

    pub fn add_release(&mut self, caller: u32) -> u32 {
        self.places.push(NativePlace::Release { caller });
        self.places.len() as u32 - 1
    }

    pub fn add_code(&mut self, addresses: Range<usize>, places: Vec<(u32, u32)>) {
        self.functions.insert(addresses.start, Code { end: addresses.end, places });
    }

    /// The start of the function that has an address, and the place there.
    fn find(&self, address: usize) -> Option<(usize, u32)> {
        let (&start, code) =
            self.functions.range(..=address).next_back().filter(|found| address < found.1.end)?;
        let after = code.places.partition_point(|&(offset, _)| offset as usize <= address - start);
        Some((start, code.places.get(after.checked_sub(1)?)?.1))
    }

    /// The place of each machine frame of an activity, the innermost first. `registers` are given if no other activity is inside it.
    ///
    /// # Safety
    /// It is [`Doing::Native`], and is in the chain of a session that the tick has interrupted.
    unsafe fn frames(&self, activity: &Activity, registers: Option<Registers>) -> impl Iterator<Item = u32> {
        let running = registers.and_then(|registers| Some((registers, self.find(registers.instruction)?)));
        let (place, mut caller, mut frame, mut lowest) = match running {
            Some((registers, (start, place))) => {
                // SAFETY: they are in that function.
                let caller = unsafe { ticks::caller_without_frame(registers, start) };
                (place, caller, registers.frame, registers.stack)
            }
            None => {
                let frame = activity.frame.load(Relaxed);
                (activity.at.load(Relaxed) as u32, None, frame, frame.max(1))
            }
        };
        let callers = std::iter::from_fn(move || {
            // The activity lies in the entry's frame, so the frames of the entry's callees lie below it.
            if caller.is_none() && (lowest..(&raw const *activity).addr()).contains(&frame) {
                lowest = frame + 1;
                // SAFETY: whatever the frame pointer holds, that is between two addresses of one stack.
                let [outer, returns_to] = unsafe { ticks::frame_record(frame) };
                (frame, caller) = (outer, Some(returns_to));
            }
            Some(self.find(caller.take()?.checked_sub(1)?)?.1)
        });
        std::iter::once(place).chain(callers)
    }

    /// A place, and then those at which it was inlined.
    fn expand(&self, place: u32) -> impl Iterator<Item = (Frame, Option<FunctionId>)> {
        let mut next = place;
        std::iter::from_fn(move || {
            let (function, caller) = match *self.places.get(next as usize)? {
                NativePlace::None => return None,
                NativePlace::Source { function, caller, .. } => (Some(function), caller),
                NativePlace::Library { caller, .. } | NativePlace::Release { caller } => (None, caller),
            };
            Some((Frame::Native(std::mem::replace(&mut next, caller)), function))
        })
    }
}

pub struct Stack {
    frames: Vec<Frame>,
    /// That of the last frame, if it has one.
    function: Option<FunctionId>,
    /// How many more frames may be looked at.
    budget: usize,
}

impl Stack {
    pub fn new() -> Self {
        // Each frame that is looked at, a mark for what is left out after it, and the few at the root.
        Self { frames: Vec::with_capacity(2 * MAX_FRAMES + 4), function: None, budget: 0 }
    }

    /// Gives the frames, the innermost first. There is at least one.
    ///
    /// # Safety
    /// That is the innermost activity of a session, or null, and a tick has interrupted its thread at those registers.
    pub unsafe fn walk(
        &mut self,
        mut next: *const Activity,
        registers: Registers,
        code: &CodeMap,
        is_worker: bool,
    ) -> &[Frame] {
        self.frames.clear();
        (self.function, self.budget) = (None, MAX_FRAMES);
        let mut registers = Some(registers);
        // SAFETY: by the contract, and the invariant of the chain.
        unsafe {
            while let Some(activity) = next.as_ref() {
                if self.budget == 0 {
                    self.omit();
                    break;
                }
                match activity.doing {
                    Doing::Bytecode => {
                        let (places, receiver) = BytecodePlace::of(activity);
                        let mut places = places.peekable();
                        let call = places
                            .peek()
                            .zip(receiver)
                            .map(|(&at, class)| (Frame::BytecodeCall(at, class), None));
                        self.extend(
                            call.into_iter().chain(places.map(|at| (Frame::Bytecode(at), Some(at.function)))),
                        );
                    }
                    Doing::Native => {
                        self.extend(code.frames(activity, registers).flat_map(|at| code.expand(at)))
                    }
                    Doing::Collecting => self.extend([(Frame::Runtime(Runtime::Collecting), None)]),
                    Doing::Compiling => self.extend([(Frame::Runtime(Runtime::Compiling), None)]),
                }
                (next, registers) = (activity.outer, None);
            }
        }
        if self.frames.is_empty() {
            self.frames.push(Frame::Runtime(Runtime::Other));
        }
        self.frames.extend(is_worker.then_some(Frame::Runtime(Runtime::Worker)));
        &self.frames
    }

    fn extend(&mut self, frames: impl IntoIterator<Item = (Frame, Option<FunctionId>)>) {
        let mut frames = frames.into_iter();
        for (frame, function) in frames.by_ref().take(self.budget.min(MAX_IN_ACTIVITY)) {
            self.budget -= 1;
            if function.is_none() || function != self.function {
                self.frames.push(frame);
            }
            self.function = function;
        }
        if frames.next().is_some() {
            self.omit();
        }
    }

    fn omit(&mut self) {
        if self.frames.last() != Some(&Frame::Runtime(Runtime::Omitted)) {
            self.frames.push(Frame::Runtime(Runtime::Omitted));
        }
        self.function = None;
    }
}
