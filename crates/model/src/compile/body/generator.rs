//! Generators, as boxes with ordinary methods, so that no engine has to suspend a frame.
//!
//! The body becomes a lambda that *resumes* it, and the function only makes that lambda's closure. The closure is a box of its own
//! class, whose `#pull` is the lambda. Its slots are the state, the captures (`me` and the parameters among them), and then each local
//! that is alive at some `yield`. So releasing it releases the locals latest first, and then the parameters. One that
//! delegates, as the prelude's `_Delegating` explains, needs the first slot for that, and has its state after the captures.
//!
//! ```text
//! #pull()   at = state; if at < 0 { raise if it is RUNNING; return #end }; state = RUNNING
//!              the body, as `resumable` writes it
//!              state = ENDED; release the captures; return #end          also when the body raises
//! fini()       if it is suspended and has handlers { state += CLOSING; #pull() } else { state = ENDED; release every slot }
//! ```

use nyash_syntax::ast;

use super::resumable::Resumable;
use super::scopes::Generating;
use super::spell::{boolean, choice, integer, labelled, primitive, sequence, when};
use super::{Lowering, block, block_expr, constant, local, null};
use crate::compile::builtin::{DELEGATION, GeneratorLayout};
use crate::hir::{
    BinaryOp, Block, CompareOp, Constant, Expr, ExprKind, Fault, FunctionKind, LinkKind, LocalId, Primitive,
    Statement,
};
use crate::walk::walk;
use crate::{Diagnostic, FileId, FunctionId, MAX_SLOTS, Span};

/// The states. Before its start it is 0, and at a `yield` that one's number.
pub(super) const RUNNING: i64 = -1;
pub(super) const ENDED: i64 = -2;
/// Added to the number of a `yield` that is to be left.
const CLOSING: i64 = 1 << 32;

/// None of this code has a place in a trace.
pub(super) const NOWHERE: Span = Span { file: FileId(0), start: 0, end: 0 };

pub(super) fn own_box() -> Expr {
    Expr { kind: ExprKind::Closure, span: NOWHERE }
}

pub(super) fn fill(generator: Expr, slot: u32, value: Expr) -> Statement {
    Statement::Expr(primitive(Primitive::Fill(slot), [generator, value], NOWHERE))
}

pub(super) fn vacate(generator: Expr, slot: u32) -> Statement {
    Statement::Expr(primitive(Primitive::Vacate(slot), [generator, null(NOWHERE)], NOWHERE))
}

/// Ends a generator, and releases its slots below that one.
fn ending(generator: &Expr, state: u32, slots: u32) -> Expr {
    let released = (1..slots).rev().filter(|&slot| slot != state).map(|slot| vacate(generator.clone(), slot));
    sequence(
        [fill(generator.clone(), state, integer(ENDED, NOWHERE))].into_iter().chain(released).collect(),
        NOWHERE,
    )
}

impl Lowering<'_> {
    pub(super) fn yields_so_far(&mut self) -> u32 {
        self.scopes.generator().map_or(0, |generator| generator.yields)
    }

    #[inline(never)]
    pub(super) fn yield_statement(&mut self, value: Option<&ast::Expr>, span: Span) -> ExprKind {
        let error = match (self.scopes.exits().barrier, self.scopes.generator()) {
            (None, Some(generator)) => {
                generator.yields += 1;
                return match value.map(|value| &value.kind) {
                    // The tools follow a plain loop more closely than they could a delegation.
                    Some(ast::ExprKind::Spread(items)) if self.compiler.is_for_tools => {
                        self.for_each_item(items, |_, item| primitive(Primitive::Yield, [item], span)).kind
                    }
                    Some(ast::ExprKind::Spread(items)) => {
                        generator.has_spread = true;
                        ExprKind::Primitive(Primitive::YieldAll, vec![self.expr(items)])
                    }
                    _ => ExprKind::Primitive(Primitive::Yield, vec![self.expr_or_null(value, span)]),
                };
            }
            (Some(barrier), _) => Diagnostic::error(span, format!("`yield` cannot leave {barrier}")),
            (None, None) => Diagnostic::error(span, "`yield` is outside a function, a method or a lambda")
                .with_hint("it makes the function around it a generator"),
        };
        self.refuse(error).kind
    }

    /// The body of a function that has a `yield`. Its parameters are the variables of the current scope.
    #[inline(never)]
    pub(super) fn generator(&mut self, body: impl FnOnce(&mut Self) -> Block) -> Block {
        self.compiler.prelude();
        // A variable that a default's lambda shares stays one variable.
        let (outer, names) = (self.scopes.function(), self.scopes.unshared_names_here());
        let inputs = self.compiler.program[outer].inputs()
            - usize::from(self.compiler.program[outer].kind == FunctionKind::Lambda);
        let (name, span) = (self.compiler.program[outer].name.clone(), self.compiler.program[outer].span);
        let resume = self.compiler.reserve_function(name, span, FunctionKind::Lambda, self.owner, &[]);
        let mut layout = GeneratorLayout::default();
        self.in_frame(resume, |this| {
            let finish = this.scopes.new_label();
            *this.scopes.generator() = Some(Generating {
                finish,
                yields: 0,
                has_handler: false,
                has_catch: false,
                has_spread: false,
            });
            let parameters = this.copy_parameters(inputs, names);
            let body = body(this);
            this.resuming(parameters, body, &mut layout)
        });
        self.declare_generator(resume, layout, span);
        let made = Expr { kind: ExprKind::Lambda(resume), span: NOWHERE };
        if !layout.delegates {
            return block(Vec::new(), made);
        }
        let mut statements = Vec::new();
        let generator = local(self.keep("#generator", made, &mut statements), NOWHERE);
        let (zero, [depth, held, child]) = (integer(0, NOWHERE), [3, 2, 1].map(|back| layout.slots - back));
        statements.extend([layout.state, depth].map(|slot| fill(generator.clone(), slot, zero.clone())));
        statements.extend([held, child].map(|slot| fill(generator.clone(), slot, null(NOWHERE))));
        block(statements, generator)
    }

    /// Captures all the inputs, so that they live as long as those of any call do. The body works on copies of the `names`, so that one
    /// which it assigns needs no cell.
    fn copy_parameters(&mut self, inputs: usize, names: Vec<crate::Symbol>) -> Vec<(LocalId, Expr)> {
        (0..inputs as u32).for_each(|input| self.scopes.capture_outer(LocalId(input)));
        let mut copies = Vec::new();
        for name in names {
            let (Some(place), Some(given)) = (self.scopes.place_of(name), self.scopes.resolve(name, false))
            else {
                continue;
            };
            if name != self.me && self.scopes.declared_here(name).is_none() {
                copies.push((
                    self.scopes.bind(name, place),
                    Expr { kind: ExprKind::Variable(given), span: NOWHERE },
                ));
            }
        }
        copies
    }

    /// The code of `#pull`.
    #[inline(never)]
    fn resuming(
        &mut self,
        parameters: Vec<(LocalId, Expr)>,
        body: Block,
        layout: &mut GeneratorLayout,
    ) -> Block {
        let generating = self.scopes.generator().expect("this is a generator");
        let (Generating { finish, has_handler, .. }, delegates) = (generating, generating.delegates());
        let end = constant(Constant::Variant(self.compiler.prelude().iterators.end), NOWHERE);
        let after_captures = 1 + self.scopes.captures();
        let (state_slot, first_slot) =
            if delegates { (after_captures, after_captures + 1) } else { (0, after_captures) };
        let mut statements = Vec::new();
        let at =
            self.keep("#at", primitive(Primitive::Part(state_slot), [own_box()], NOWHERE), &mut statements);
        let state = |op, number| local(at, NOWHERE).compared(op, integer(number, NOWHERE));
        let give_end = Statement::Expr(Expr { kind: ExprKind::Return(Box::new(end.clone())), span: NOWHERE });
        let stopped = vec![self.refuse_if_running(local(at, NOWHERE)), give_end];
        statements.push(when(state(CompareOp::Less, 0), sequence(stopped, NOWHERE)));
        statements.push(fill(own_box(), state_slot, integer(RUNNING, NOWHERE)));
        let flags = has_handler.then(|| {
            let is_closing = self.keep("#is closing", state(CompareOp::Greater, CLOSING), &mut statements);
            let number =
                local(at, NOWHERE).then(LinkKind::Binary(BinaryOp::And, integer(CLOSING - 1, NOWHERE)));
            statements.push(self.assign_local(at, number));
            (is_closing, self.keep("#is suspending", boolean(false, NOWHERE), &mut statements))
        });

        // A parameter that is never assigned is read from its capture each time, and need not be saved.
        let (assigned, steady): (Vec<_>, Vec<_>) =
            parameters.into_iter().partition(|(id, _)| self.scopes.local(*id).reassigned);
        let lets = |parameters: Vec<_>| {
            parameters.into_iter().map(|(id, value)| Statement::Let(id, value)).collect()
        };
        let mut body = block_expr(block(lets(assigned), block_expr(body, NOWHERE)), NOWHERE);
        let (as_written, errors) =
            (self.compiler.is_for_tools.then(|| body.clone()), self.compiler.diagnostics.len());
        let slots = Resumable::new(self, at, flags, finish, state_slot, first_slot).rewrite(&mut body);
        if let Some(as_written) = as_written.filter(|_| self.compiler.diagnostics.len() == errors) {
            body = self.for_reading(as_written, body, state(CompareOp::Greater, 0));
        }
        let body = labelled(finish, block_expr(block(lets(steady), body), NOWHERE));
        let ended = ending(&own_box(), state_slot, first_slot);
        statements.push(Statement::Expr(Expr {
            kind: ExprKind::OnError(Box::new(body), Box::new(ended.clone())),
            span: NOWHERE,
        }));
        statements.push(Statement::Expr(ended));
        let slots = slots + if delegates { DELEGATION.len() as u32 } else { 0 };
        *layout = GeneratorLayout { slots, state: state_slot, has_finaliser: has_handler, delegates };
        block(statements, end)
    }

    /// The tools run nothing, and would take the ways by which a `resumable` body seeks for ways past the program's own tests. So
    /// they get the body as it is written, where each `yield` `may_return` its value, and otherwise goes on.
    fn for_reading(&mut self, mut body: Expr, mut resumable: Expr, may_return: Expr) -> Expr {
        walk([&mut resumable], &mut |_, initialised| {
            if let Some(id) = initialised {
                self.scopes.local(id).adopts_cell = false;
            }
        });
        walk([&mut body], &mut |expr, _| {
            if let ExprKind::Primitive(Primitive::Yield, value) = &mut expr.kind {
                let mut statements = Vec::new();
                let item = local(self.keep("#item", value.remove(0), &mut statements), NOWHERE);
                let giving = Expr { kind: ExprKind::Return(Box::new(item)), span: NOWHERE };
                statements.push(when(may_return.clone(), giving));
                *expr = sequence(statements, NOWHERE);
            }
        });
        body
    }

    fn refuse_if_running(&mut self, state: Expr) -> Statement {
        let message = self.intern("this generator is already running");
        let kind = ExprKind::Fail { kind: Fault::Value, message, operands: Vec::new() };
        when(state.compared(CompareOp::Equal, integer(RUNNING, NOWHERE)), Expr { kind, span: NOWHERE })
    }

    #[inline(never)]
    fn declare_generator(&mut self, resume: FunctionId, layout: GeneratorLayout, span: Span) {
        if layout.slots as usize > MAX_SLOTS {
            let message = format!("a generator can keep at most {MAX_SLOTS} variables");
            return self.compiler.report(Diagnostic::error(span, message));
        }
        let name = format!("{}.fini", self.compiler.program[resume].name);
        let close = self.compiler.reserve_function(name, NOWHERE, FunctionKind::Method, None, &[]);
        self.in_frame(close, |this| {
            let (generator, mut statements) = (local(LocalId(0), NOWHERE), Vec::new());
            let state = this.keep(
                "#at",
                primitive(Primitive::Part(layout.state), [generator.clone()], NOWHERE),
                &mut statements,
            );
            let state = local(state, NOWHERE);
            statements.push(this.refuse_if_running(state.clone()));
            let mut closing = ending(&generator, layout.state, layout.slots);
            if layout.has_finaliser {
                let marked = state.clone().then(LinkKind::Binary(BinaryOp::Add, integer(CLOSING, NOWHERE)));
                let resumed = Expr { kind: ExprKind::Call(resume, vec![generator.clone()]), span: NOWHERE };
                let leaving =
                    sequence(vec![fill(generator, layout.state, marked), Statement::Expr(resumed)], NOWHERE);
                closing = choice(state.compared(CompareOp::Greater, integer(0, NOWHERE)), leaving, closing);
            }
            block(statements, closing)
        });
        let id = self.compiler.declare_generator(resume, close, layout);
        self.compiler.program.functions[resume.0 as usize].generator = Some(id);
    }
}
