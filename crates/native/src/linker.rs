//! The addresses behind the names that compiled code uses.
//!
//! Most are the same for every session of a program. The rest are found from the session, so that sessions can share code.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use foldhash::HashMap;
use nyash_kernel::{
    Callee, ClassId, Intrinsic, NativeFunction, NativeMethod, NyashRuntime, Outcome, Session, Value, layout,
};
use nyash_mir::Op;
use nyash_model::hir::{Constant, UnaryOp};
use nyash_model::{FunctionId, Span};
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
    /// A word of the compiled code's own, by its number. It starts as 0, and any session may write it at any time.
    Cache(u32),
    /// A table of methods, by its number.
    Table(u32),
    /// By its number among those that the linker has last been given.
    Claim(u32),
}

/// Where code finds a symbol's address.
#[derive(Clone, Copy)]
pub enum Link {
    Fixed(usize),
    /// It is that far from the session's.
    InSession(usize),
    /// It is the word at that offset in the session.
    StoredInSession(usize),
    /// It is in the session's table of constants.
    Constant(Constant),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SiteKey {
    pub op: Op,
    pub operands: u32,
    /// The class of a call's receiver, if it is known.
    pub class: Option<ClassId>,
    pub span: Span,
}

pub(crate) struct LinkedSite {
    pub key: SiteKey,
    /// The commonest shortcut stands apart, so that one test finds it.
    pub method: Option<Arc<NativeFunction>>,
    pub shortcut: Shortcut,
}

/// The answer that the general route would give at a site each time.
pub(crate) enum Shortcut {
    None,
    Function(Arc<NativeFunction>),
    New(ClassId),
    Call(FunctionId),
    /// An operation that is one function of the kernel.
    Kernel(fn(&Session, &[Value]) -> Outcome),
}

/// Resolves symbols for one program. It must live as long as the code that uses its answers.
pub struct Linker {
    runtime: Arc<NyashRuntime>,
    sites: HashMap<SiteKey, Box<LinkedSite>>,
    places: HashMap<Span, Box<Span>>,
    caches: HashMap<u32, Box<AtomicU64>>,
    tables: HashMap<u32, Box<[AtomicU64]>>,
    /// By unit, the latest last.
    claims: Vec<Box<[Claim]>>,
}

impl Linker {
    pub fn new(runtime: Arc<NyashRuntime>) -> Self {
        let (sites, places, caches, tables, claims) = Default::default();
        Self { runtime, sites, places, caches, tables, claims }
    }

    /// The words of a table of methods, which start as 0. They must have been asked for before the table is linked.
    pub fn table(&mut self, number: u32, words: usize) -> &[AtomicU64] {
        self.tables.entry(number).or_insert_with(|| (0..words).map(|_| AtomicU64::new(0)).collect())
    }

    /// Takes the claims of the unit that is about to be linked.
    pub fn add_claims(&mut self, claims: &[Claim]) {
        self.claims.push(claims.into());
    }

    pub fn link(&mut self, symbol: Symbol) -> Link {
        let runtime = &*self.runtime;
        Link::Fixed(match symbol {
            Symbol::Session => return Link::InSession(0),
            Symbol::Globals => return Link::StoredInSession(layout::GLOBALS),
            Symbol::Constant(constant) => {
                let offset = match constant {
                    Constant::Text(text) => layout::preallocated_text(&runtime.program()[text]),
                    _ => None,
                };
                return offset.map_or(Link::Constant(constant), Link::InSession);
            }
            Symbol::Helper(helper) => helper.address(),
            Symbol::Site(key) => {
                &raw const **self.sites.entry(key).or_insert_with(|| Box::new(site(runtime, key))) as usize
            }
            Symbol::Unboxed(key) => match native_method(runtime, key).and_then(|method| method.intrinsic) {
                Some(Intrinsic::Unboxed(function)) => function.address(),
                _ => unreachable!("code is linked only with providers that make the same promises"),
            },
            Symbol::Place(span) => {
                &raw const **self.places.entry(span).or_insert_with(|| Box::new(span)) as usize
            }
            Symbol::Cache(number) => self.caches.entry(number).or_default().as_ptr() as usize,
            Symbol::Table(number) => self.tables[&number].as_ptr() as usize,
            Symbol::Claim(number) => &raw const self.claims[self.claims.len() - 1][number as usize] as usize,
        })
    }

    /// For code that only this session runs.
    pub fn address(&mut self, session: &Session, symbol: Symbol) -> usize {
        let start = std::ptr::from_ref(session) as usize;
        // A preallocated one too, which so gets its hash.
        if let Symbol::Constant(constant) = symbol {
            return session.constant(constant).raw().bits as usize;
        }
        match self.link(symbol) {
            Link::Fixed(address) => address,
            Link::InSession(offset) => start + offset,
            // SAFETY: the layout has a word there.
            Link::StoredInSession(offset) => unsafe { *((start + offset) as *const usize) },
            Link::Constant(_) => unreachable!("it is no constant"),
        }
    }
}

/// The provider's method or function that a site always calls.
fn native_method(runtime: &NyashRuntime, key: SiteKey) -> Option<&NativeMethod> {
    let (program, operands) = (runtime.program(), key.operands as usize);
    match key.op {
        Op::BoxCall(selector) => {
            match runtime.resolve_method(key.class?, &program[selector.name], operands - 1, selector.from) {
                Callee::Native(method) => Some(method),
                _ => None,
            }
        }
        Op::LoopKeys | Op::LoopItems { .. } => key.op.snapshot_method(runtime, key.class?),
        Op::ExternCall(name) => runtime.registry().get_extern(&program[name], operands),
        Op::NewProvided(name) => {
            runtime.class(runtime.registry().get_class(&program[name])?).behaviour.plain_constructor(operands)
        }
        _ => None,
    }
}

fn site(runtime: &NyashRuntime, key: SiteKey) -> LinkedSite {
    let mut function = native_method(runtime, key).map(|method| method.function.clone());
    let shortcut = match key.op {
        Op::ExternCall(_) => function.take().map(Shortcut::Function),
        Op::NewProvided(_) if function.is_some() => function.take().map(Shortcut::Function),
        Op::NewProvided(name) => runtime.registry().get_class(&runtime.program()[name]).map(Shortcut::New),
        Op::Call(function) => Some(Shortcut::Call(function)),
        Op::Join => Some(Shortcut::Kernel(|session, args| session.join(args))),
        Op::Unary(UnaryOp::Await) => Some(Shortcut::Kernel(|session, args| session.await_future(&args[0]))),
        Op::SequenceLength => {
            Some(Shortcut::Kernel(|session, args| session.sequence_length(&args[0]).map(Value::from)))
        }
        Op::SequenceItem => {
            Some(Shortcut::Kernel(|session, args| session.sequence_item(&args[0], args[1].raw().bits as i64)))
        }
        _ => None,
    };
    LinkedSite { key, method: function, shortcut: shortcut.unwrap_or(Shortcut::None) }
}
