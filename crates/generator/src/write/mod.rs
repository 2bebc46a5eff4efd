//! Writes the program of a seed.
//!
//! Every variable, field and parameter has an intended type, so that a program runs a good way; some rules break the
//! intention on purpose. Each program has a random half of the [`features`], and a random part of the rules that
//! those allow, which lets rare ones meet each other.
//!
//! **It ends.** Code is written under a *budget*. A loop divides the budget by its passes, and code may call only what
//! has a smaller budget than its own. All methods of one name share a budget, and so do all stored lambdas. Finalisers
//! make no boxes that run generated code, and `toString` displays none.
//!
//! **It stays small.** No operation can double a string or a collection without cutting it, and the types do not nest.
//!
//! **It is deterministic.** The order of a cycle's finalisers is unspecified, so they and the handlers of generators do nothing but count unless the
//! global `LOUD` is true, which it is not during `env.gc.collect()` or after the globals have gone. Most programs are too
//! small to start a collection; those that make enough garbage are never loud, and follow no weak reference.

mod calls;
mod carried;
mod declarations;
mod expressions;
mod features;
mod generators;
mod hosting;
mod imports;
mod lifetimes;
mod namesakes;
mod operators;
mod parameters;
mod patterns;
mod prelude;
mod probes;
mod rules;
mod statements;
mod tasks;
mod template;
mod tuples;
mod twins;
mod types;

use fastrand::Rng;
use features::Features;
pub use namesakes::WRONG_NAME;
pub use twins::TWINS_DIFFER;
use types::{Class, Element, Field, Routine, Type, Variable};

use crate::Draft;

/// The budget of properties, and of the functions that call nothing.
const LEAF: u32 = 1;
/// The budget of `birth` and `fini`.
const HOOK: u32 = 2;
/// The budget of a lambda that may be stored.
const LAMBDA: u32 = 4;
const MAIN: u32 = 4000;
/// The fuel that a large rule takes.
const LARGE_RULE: u32 = 4;

pub fn generate(seed: u64) -> Draft {
    let mut random = Rng::with_seed(seed);
    let mut writer = Writer {
        salt: random.u64(..),
        share: random.u64(25..80),
        daring: [0, 0, 1, 1, 3][random.usize(..5)],
        makes_garbage: random.u32(..100) == 0,
        features: Features::choose(&mut random),
        random,
        palette: Vec::new(),
        fields: Vec::new(),
        methods: Vec::new(),
        classes: Vec::new(),
        functions: Vec::new(),
        variables: Vec::new(),
        extras: Vec::new(),
        names: 0,
        fuel: 0,
        place: Place::default(),
    };
    Draft(writer.program())
}

struct Writer {
    random: Rng,
    /// Decides which rules this program has, which is `share` in a hundred.
    salt: u64,
    share: u64,
    /// Multiplies the weights of the rules that are likely to raise.
    daring: u32,
    makes_garbage: bool,
    features: Features,
    /// The types that this program is mostly about.
    palette: Vec<Type>,
    fields: Vec<Field>,
    methods: Vec<Routine>,
    classes: Vec<Class>,
    functions: Vec<Routine>,
    variables: Vec<Variable>,
    /// What rules have declared for their own use.
    extras: Vec<String>,
    names: u32,
    /// The rules that may still be applied in this function, after which there are only variables and literals.
    fuel: u32,
    place: Place,
}

/// What the code being written may do.
#[derive(Clone, Copy, Default)]
struct Place {
    budget: u32,
    /// Of expressions.
    depth: u32,
    /// Of statements.
    nesting: u32,
    /// What `return` gives, where it is allowed.
    result: Option<Type>,
    /// A `birth` may run it, before the globals that hold boxes are set. Using one would end most programs at once.
    avoids_late_globals: bool,
    may_break: bool,
    may_continue: bool,
    /// The type of the items, where a `yield` is allowed.
    yields: Option<Element>,
    /// In a body that is also written as a plain function. See [`twins`].
    is_twin: bool,
}

impl Place {
    /// The same place, for code that nothing may jump out of.
    fn closed(self) -> Self {
        Self { result: None, may_break: false, may_continue: false, yields: None, ..self }
    }
}

/// One way to write a statement, or an expression of some type.
struct Rule {
    weight: u32,
    usage: Usage,
    form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Usage {
    Always,
    InSomePrograms,
    /// The same, and it is likely to raise.
    Daring,
}

enum Form {
    /// See [`template`].
    Template(&'static str),
    /// Gives nothing if it does not suit the place.
    Code(fn(&mut Writer, Type) -> Option<String>),
}

impl Writer {
    fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        self.random.choice(choices).cloned()
    }

    fn one_of<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.random.usize(..N)]
    }

    /// Pays for a rule that writes much code of its own, so that the function has less of other kinds.
    fn spend(&mut self) {
        self.fuel = self.fuel.saturating_sub(LARGE_RULE);
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// Writes at a changed place, and forgets the variables that are declared there.
    fn within<R>(&mut self, change: impl FnOnce(&mut Place), write: impl FnOnce(&mut Self) -> R) -> R {
        let (place, variables) = (self.place, self.variables.len());
        change(&mut self.place);
        let result = write(self);
        self.place = place;
        self.variables.truncate(variables);
        result
    }

    /// Applies one of the rules that this program has. Gives nothing if a few tries find none that suits the place.
    fn apply(&mut self, tables: &[&[Rule]], ty: Type) -> Option<String> {
        let rules = tables.iter().flat_map(|table| table.iter().enumerate().map(|rule| (table.len(), rule)));
        let weighted: Vec<(u32, &Rule)> = rules
            .map(|(size, (index, rule))| {
                let lot = Rng::with_seed(self.salt ^ ((size << 20 | index) as u64)).u64(..100);
                let factor = match rule.usage {
                    Usage::Always => 2,
                    _ if lot >= self.share => 0,
                    Usage::InSomePrograms => 4,
                    Usage::Daring => self.daring,
                };
                (rule.weight * factor, rule)
            })
            .collect();
        let total: u32 = weighted.iter().map(|rule| rule.0).sum();
        self.fuel = self.fuel.saturating_sub(1);
        (0..8).find_map(|_| {
            let (lot, mut passed) = (self.random.u32(..total), 0);
            let (_, rule) = weighted.iter().find(|rule| {
                passed += rule.0;
                lot < passed
            })?;
            match rule.form {
                Form::Template(text) => self.fill(text, ty),
                Form::Code(write) => write(self, ty),
            }
        })
    }
}
