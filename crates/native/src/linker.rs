//! The addresses behind the names that compiled code uses.

use std::cell::Cell;

use foldhash::HashMap;
use nyash_kernel::{Callee, ClassId, Intrinsic, NativeFunction, NativeMethod, Session};
use nyash_mir::Op;
use nyash_model::Span;
use nyash_model::hir::Constant;
use serde::{Deserialize, Serialize};

use crate::{Claim, Helper};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Symbol {
    Session,
    /// The array of globals.
    Globals,
    /// The cell of a constant that has one.
    Constant(Constant),
    Helper(Helper),
    /// What a helper needs to know about one operation.
    Site(SiteKey),
    /// The function on machine values that a provider has for that call.
    Unboxed(SiteKey),
    /// A place in the source, for a trace.
    Place(Span),
    /// A word of the compiled code's own, by its number. It starts as 0.
    Cache(u32),
    /// By its number among those that the linker has last been given.
    Claim(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SiteKey {
    pub op: Op,
    pub operands: u32,
    /// The class of a call's receiver, if it is known.
    pub class: Option<ClassId>,
    pub span: Span,
}

/// Something that a helper is given, with the session that it belongs to.
pub(crate) struct InSession<T> {
    pub session: *const Session,
    pub subject: T,
}

pub(crate) struct Site {
    pub session: *const Session,
    pub key: SiteKey,
    /// The commonest shortcut stands apart, so that one test finds it.
    pub method: Option<*const NativeFunction>,
    pub shortcut: Shortcut,
}

/// The answer that the general route would give at a site each time.
pub(crate) enum Shortcut {
    None,
    Function(*const NativeFunction),
    New(ClassId),
    Join,
}

/// Resolves symbols for one session. It must live as long as the code that uses its answers.
#[derive(Default)]
pub struct Linker {
    sites: HashMap<SiteKey, Box<Site>>,
    places: HashMap<Span, Box<InSession<Span>>>,
    caches: HashMap<u32, Box<Cell<u64>>>,
    /// By unit, the latest last.
    claims: Vec<Box<[InSession<Claim>]>>,
}

impl Linker {
    /// Takes the claims of the unit that is about to be linked.
    pub fn add_claims(&mut self, session: &Session, claims: &[Claim]) {
        self.claims.push(claims.iter().map(|claim| InSession { session, subject: claim.clone() }).collect());
    }

    pub fn address(&mut self, session: &Session, symbol: Symbol) -> usize {
        match symbol {
            Symbol::Session => session as *const Session as usize,
            Symbol::Globals => session.globals_address() as usize,
            Symbol::Constant(constant) => session.constant(constant).raw().bits as usize,
            Symbol::Helper(helper) => helper.address(),
            Symbol::Site(key) => {
                let make = || {
                    Box::new(Site {
                        session,
                        key,
                        method: method(session, key),
                        shortcut: shortcut(session, key).unwrap_or(Shortcut::None),
                    })
                };
                &raw const **self.sites.entry(key).or_insert_with(make) as usize
            }
            Symbol::Unboxed(key) => match native_method(session, key).and_then(|method| method.intrinsic) {
                Some(Intrinsic::Unboxed(function)) => function.address(),
                _ => unreachable!("code is linked only with providers that make the same promises"),
            },
            Symbol::Place(subject) => {
                let make = || Box::new(InSession { session, subject });
                &raw const **self.places.entry(subject).or_insert_with(make) as usize
            }
            Symbol::Cache(number) => self.caches.entry(number).or_default().as_ptr() as usize,
            Symbol::Claim(number) => &raw const self.claims[self.claims.len() - 1][number as usize] as usize,
        }
    }
}

/// The provider's method or function that a site always calls.
fn native_method(session: &Session, key: SiteKey) -> Option<&NativeMethod> {
    match key.op {
        Op::BoxCall(selector) => match session.cached_method(key.class?, selector, key.operands as usize - 1)
        {
            Callee::Native(method) => Some(method),
            _ => None,
        },
        Op::ExternCall(name) => {
            session.runtime().registry().get_extern(&session.program()[name], key.operands as usize)
        }
        _ => None,
    }
}

fn method(session: &Session, key: SiteKey) -> Option<*const NativeFunction> {
    let Op::BoxCall(_) = key.op else { return None };
    Some(&*native_method(session, key)?.function)
}

fn shortcut(session: &Session, key: SiteKey) -> Option<Shortcut> {
    let (registry, program) = (session.runtime().registry(), session.program());
    match key.op {
        Op::ExternCall(_) => Some(Shortcut::Function(&*native_method(session, key)?.function)),
        Op::NewProvided(name) => registry.get_class(&program[name]).map(Shortcut::New),
        Op::Join => Some(Shortcut::Join),
        _ => None,
    }
}
