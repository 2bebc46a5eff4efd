//! The parameters of a function. A default and a pattern are code at its start:
//!
//! ```text
//! function f(a, b = a * 2, (x, y) = p)    →    function f(a, #b, #2) { local b = #b is absent ? a * 2 : #b; local (x, y) = .. }
//! ```

use nyash_syntax::ast::{self, Binder};

use super::scopes::Exits;
use super::spell::choice;
use super::{Lowering, local};
use crate::hir::{LocalId, Statement};

impl Lowering<'_> {
    /// Declares them, and gives that code.
    #[inline(never)]
    pub(super) fn parameters(&mut self, params: &[ast::Param]) -> Vec<Statement> {
        let inputs: Vec<_> = params.iter().map(|param| self.input_of(param)).collect();
        let mut prologue = Vec::new();
        for (param, input) in params.iter().zip(inputs) {
            let given = local(input, param.span);
            match (&param.binder, &param.default) {
                (Binder::Name(name), None) => {
                    if name.name != "_" {
                        let symbol = self.scopes.local(input).name;
                        self.check_new(name, symbol);
                    }
                    self.scopes.reveal(input);
                }
                (Binder::Pattern(pattern), None) => _ = self.declare_parts(pattern, given, &mut prologue),
                (binder, Some(default)) => {
                    let exits = Exits { barrier: Some("the default of a parameter"), ..Exits::default() };
                    let default = self.with_exits(exits, |this| this.expr(default));
                    let value = choice(given.clone().fits_variant(self.compiler.absent()), default, given);
                    match binder {
                        Binder::Name(name) => prologue.push(Statement::Let(self.declare_input(name), value)),
                        Binder::Pattern(pattern) => _ = self.declare_parts(pattern, value, &mut prologue),
                    }
                }
            }
        }
        prologue
    }

    /// The inputs are the first locals, but a default sees only those before it.
    fn input_of(&mut self, param: &ast::Param) -> LocalId {
        match (&param.binder, &param.default) {
            (Binder::Name(name), None) => self.temporary(&name.name, name.span),
            _ => self.temporary("#given", param.span),
        }
    }
}
