//! What a host does to a session, told to an engine that proves things about the whole program.
//!
//! Such an engine takes the program and the *kinds* of crossing so far for all there is: its *world*. A host announces each
//! crossing before it makes it. One of a new kind may end that world, even while its code is running. That code then learns of
//! it as soon as the host returns, and hands its frames to the VM.

use std::cell::{Cell, RefCell};

use foldhash::HashSet;
use nyash_model::{FunctionId, GlobalId, Symbol};
use smallvec::SmallVec;

use crate::{ClassId, Session, Value};

/// All that a value shows of its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sort {
    Class(ClassId),
    Closure(FunctionId),
    /// An array that was there before the engine, and whose elements have been announced.
    EarlierList,
}

/// Each line gives the operands. The host may keep what any of them gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// `args..`
    Call(FunctionId),
    /// `function, args..`
    CallValue,
    /// `receiver, args..`
    CallMethod(Symbol),
    /// `args..`, for a declared class.
    New(ClassId),
    /// `receiver`
    GetField(Symbol),
    /// `receiver, value`
    SetField(Symbol),
    GetGlobal(GlobalId),
    /// `value`
    SetGlobal(GlobalId),
    /// `value`: it is there already, from before the engine was made.
    Exists,
    /// `holder, value`: the same, in that slot. An array has all its elements in the first.
    Holds(u32),
    /// `value`: the host's own function gives it to the program.
    Return,
    /// `values..`: anything may be done to them.
    Expose,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Crossing {
    pub action: Action,
    pub operands: SmallVec<[Sort; 4]>,
}

/// The kinds of crossing that a session's engine has been told of.
#[derive(Default)]
pub(crate) struct Crossings {
    pub is_wanted: Cell<bool>,
    known: RefCell<HashSet<Crossing>>,
    /// Some of those that have few operands, each as one number.
    recent: [Cell<u128>; RECENT],
}

const RECENT: usize = 16;

impl Crossing {
    /// An engine that has been told of more kinds than this must expect anything, for it is told of no more.
    pub const MOST_KINDS: usize = 5000;
}

impl Sort {
    #[inline(always)]
    pub fn of(value: &Value) -> Self {
        value.as_function().map_or_else(|| Self::Class(value.class()), Self::Closure)
    }

    /// It is never 0.
    #[inline(always)]
    fn number(self) -> u32 {
        match self {
            Self::Class(class) => class.0 << 2 | 1,
            Self::Closure(function) => function.0 << 2 | 2,
            Self::EarlierList => 3,
        }
    }
}

impl Action {
    /// It is never 0. A program has far fewer of anything than would overflow it.
    #[inline(always)]
    fn number(self) -> u32 {
        let (kind, subject) = match self {
            Self::Call(function) => (1, function.0),
            Self::CallValue => (2, 0),
            Self::CallMethod(name) => (3, name.0),
            Self::New(class) => (4, class.0),
            Self::GetField(name) => (5, name.0),
            Self::SetField(name) => (6, name.0),
            Self::GetGlobal(global) => (7, global.0),
            Self::SetGlobal(global) => (8, global.0),
            Self::Holds(slot) => (9, slot),
            Self::Return => (10, 0),
            Self::Expose => (11, 0),
            Self::Exists => (12, 0),
        };
        subject << 4 | kind
    }
}

impl Crossings {
    pub fn count(&self) -> usize {
        self.known.borrow().len()
    }

    /// For a new engine.
    pub fn restart(&self, is_wanted: bool) {
        self.is_wanted.set(is_wanted);
        self.known.take();
        self.recent.iter().for_each(|recent| recent.set(0));
    }
}

impl Session {
    /// Tells the engine of a crossing that is about to be made. Its operands are `first`, if there is one, and `rest`.
    /// Inlined, it comes down to one comparison for operands whose types the host's compiler knows.
    #[inline(always)]
    pub fn announce(&self, action: Action, first: Option<&Value>, rest: &[Value]) {
        if !self.crossings.is_wanted.get() {
            return;
        }
        let number = |value: Option<&Value>| value.map_or(0, |value| Sort::of(value).number());
        let [a, b, c] = match (first, rest.len()) {
            (None, ..=3) => [number(rest.first()), number(rest.get(1)), number(rest.get(2))],
            (Some(_), ..=2) => [number(first), number(rest.first()), number(rest.get(1))],
            _ => return self.announce_in_full(action, first, rest),
        };
        let hash = action.number().rotate_left(21) ^ a.rotate_left(14) ^ b.rotate_left(7) ^ c;
        let key =
            u128::from(action.number()) << 96 | u128::from(a) << 64 | u128::from(b) << 32 | u128::from(c);
        let recent =
            &self.crossings.recent[(hash.wrapping_mul(0x9E37_79B9) >> (32 - RECENT.ilog2())) as usize];
        if recent.get() != key {
            recent.set(key);
            self.announce_in_full(action, first, rest);
        }
    }

    #[inline(never)]
    fn announce_in_full(&self, action: Action, first: Option<&Value>, rest: &[Value]) {
        self.admit_crossing(Crossing {
            action,
            operands: first.into_iter().chain(rest).map(Sort::of).collect(),
        });
    }

    pub(crate) fn admit_crossing(&self, crossing: Crossing) {
        let known = &self.crossings.known;
        if known.borrow().len() <= Crossing::MOST_KINDS && !known.borrow().contains(&crossing) {
            known.borrow_mut().insert(crossing.clone());
            self.engine().admit(self, &crossing);
        }
    }

    /// Every kind of crossing that has been announced to this engine.
    pub fn crossings(&self) -> Vec<Crossing> {
        self.crossings.known.borrow().iter().cloned().collect()
    }
}
