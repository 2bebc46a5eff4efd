//! The functions that are open, the variables in scope, and what lambdas capture.
//!
//! All variables in scope are on one stack, and a table leads from each name to the innermost of them. So a
//! look-up takes constant time, however many scopes and variables there are.

use foldhash::HashMap;
use nyash_syntax::ast::{self, Ident};

use super::{Lowering, block, block_expr, renumber};
use crate::hir::{Block, Capture, Expr, ExprKind, FunctionKind, Label, Local, LocalId, Variable};
use crate::{Diagnostic, FunctionId, MAX_SLOTS, MarkId, Span, Symbol};

#[derive(Default)]
pub(super) struct Scopes {
    /// A named function, and the lambdas that are open inside it.
    frames: Vec<Frame>,
    bindings: Vec<Binding>,
    /// Positions in `bindings`.
    innermost: HashMap<Symbol, usize>,
    /// Where the current scope starts in `bindings`.
    start: usize,
}

struct Binding {
    name: Symbol,
    home: Home,
    /// The binding that it hides.
    hidden: Option<usize>,
}

/// Where a variable is declared. Among those in scope, their order is that of declaration.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Home {
    frame: usize,
    local: u32,
}

#[derive(Default)]
struct Frame {
    function: FunctionId,
    locals: Vec<Local>,
    /// In the order of first use, until the function is complete.
    captures: Vec<(Home, Variable)>,
    capture_indices: HashMap<Home, u32>,
    /// Each capture of one of `locals`: the lambda, its index there, and the local.
    captured_by: Vec<(FunctionId, usize, u32)>,
    exits: Exits,
    labels: u32,
    generator: Option<Generating>,
}

/// What is known so far of the body of a generator.
#[derive(Clone, Copy)]
pub(super) struct Generating {
    /// Where `return` goes.
    pub finish: Label,
    pub yields: u32,
    pub has_handler: bool,
    pub has_catch: bool,
    pub has_spread: bool,
}

impl Generating {
    /// An error in a child ends all the levels above it without resuming them, so those must have nothing to run for it.
    pub fn delegates(self) -> bool {
        self.has_spread && !self.has_handler && !self.has_catch
    }
}

/// Which ways out there are from the code at hand.
#[derive(Clone, Copy, Default)]
pub(super) struct Exits {
    pub in_loop: bool,
    /// Whether that loop has had a `continue` so far.
    pub has_continued: bool,
    /// That loop's mark, if it has one.
    pub head: Option<MarkId>,
    /// What the code is part of, if that is something that it must not leave early.
    pub barrier: Option<&'static str>,
}

impl Scopes {
    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("code is inside a function")
    }

    pub fn exits(&mut self) -> &mut Exits {
        &mut self.frame().exits
    }

    pub fn generator(&mut self) -> &mut Option<Generating> {
        &mut self.frame().generator
    }

    pub fn new_label(&mut self) -> Label {
        let labels = &mut self.frame().labels;
        *labels += 1;
        Label(*labels)
    }

    pub fn function(&mut self) -> FunctionId {
        self.frame().function
    }

    /// How many variables the innermost function captures so far.
    pub fn captures(&mut self) -> u32 {
        self.frame().captures.len() as u32
    }

    /// Those that the current scope declares and no lambda has captured, in order.
    pub fn unshared_names_here(&self) -> Vec<Symbol> {
        let is_captured = |home: Home| self.frames[home.frame].locals[home.local as usize].captured;
        let unshared = self.bindings[self.start..].iter().filter(|binding| !is_captured(binding.home));
        unshared.map(|binding| binding.name).collect()
    }

    pub fn has(&self, name: Symbol) -> bool {
        self.innermost.contains_key(&name)
    }

    /// Where the variable of that name is declared.
    pub fn place_of(&self, name: Symbol) -> Option<Span> {
        let home = self.bindings[*self.innermost.get(&name)?].home;
        Some(self.frames[home.frame].locals[home.local as usize].span)
    }

    /// Innermost first.
    pub fn names(&self) -> impl Iterator<Item = Symbol> {
        self.bindings.iter().rev().map(|binding| binding.name)
    }

    /// The variable of that name that the current scope itself declares.
    pub fn declared_here(&self, name: Symbol) -> Option<LocalId> {
        let position = self.innermost.get(&name).filter(|&&position| position >= self.start)?;
        Some(LocalId(self.bindings[*position].home.local))
    }

    /// A variable that no name leads to.
    pub fn unnamed(&mut self, name: Symbol, span: Span) -> LocalId {
        let locals = &mut self.frame().locals;
        locals.push(Local { name, span, captured: false, reassigned: false, adopts_cell: false });
        LocalId(locals.len() as u32 - 1)
    }

    pub fn bind(&mut self, name: Symbol, span: Span) -> LocalId {
        let id = self.unnamed(name, span);
        self.reveal(id);
        id
    }

    /// Lets the name of a variable lead to it from here on.
    pub fn reveal(&mut self, id: LocalId) {
        let name = self.local(id).name;
        let hidden = self.innermost.insert(name, self.bindings.len());
        self.bindings.push(Binding {
            name,
            home: Home { frame: self.frames.len() - 1, local: id.0 },
            hidden,
        });
    }

    pub fn local(&mut self, id: LocalId) -> &mut Local {
        &mut self.frame().locals[id.0 as usize]
    }

    /// The variable of that name. Each lambda between here and its declaration captures it.
    pub fn resolve(&mut self, name: Symbol, assigns: bool) -> Option<Variable> {
        self.reach(self.bindings[*self.innermost.get(&name)?].home, assigns)
    }

    /// Has the innermost function capture a local of the one around it, which need have no name.
    pub fn capture_outer(&mut self, LocalId(local): LocalId) {
        self.reach(Home { frame: self.frames.len() - 2, local }, false);
    }

    fn reach(&mut self, home: Home, assigns: bool) -> Option<Variable> {
        let (owner, lambdas) = self.frames[home.frame..].split_first_mut()?;
        let local = &mut owner.locals[home.local as usize];
        local.reassigned |= assigns;
        local.captured |= !lambdas.is_empty();
        if let Some(&index) = lambdas.last().and_then(|lambda| lambda.capture_indices.get(&home)) {
            return Some(Variable::Capture(index));
        }
        Some(lambdas.iter_mut().fold(Variable::Local(LocalId(home.local)), |outer, lambda| {
            Variable::Capture(*lambda.capture_indices.entry(home).or_insert_with(|| {
                lambda.captures.push((home, outer));
                lambda.captures.len() as u32 - 1
            }))
        }))
    }

    /// Gives what [`Self::close`] needs.
    fn open(&mut self) -> usize {
        std::mem::replace(&mut self.start, self.bindings.len())
    }

    fn close(&mut self, outer: usize) {
        for binding in self.bindings.drain(self.start..).rev() {
            match binding.hidden {
                Some(position) => self.innermost.insert(binding.name, position),
                None => self.innermost.remove(&binding.name),
            };
        }
        self.start = outer;
    }
}

impl Lowering<'_> {
    pub(super) fn scope<R>(&mut self, inside: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.scopes.open();
        let result = inside(self);
        self.scopes.close(outer);
        result
    }

    pub(super) fn with_exits<R>(&mut self, exits: Exits, inside: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(self.scopes.exits(), exits);
        let result = inside(self);
        *self.scopes.exits() = outer;
        result
    }

    pub(super) fn declare(&mut self, ident: &Ident) -> LocalId {
        let name = self.intern(&ident.name);
        self.check_new(ident, name);
        self.scopes.bind(name, ident.span)
    }

    pub(super) fn check_new(&mut self, ident: &Ident, name: Symbol) {
        if let Some(first) = self.scopes.declared_here(name) {
            let first = self.scopes.local(first).span;
            self.compiler.report_twice(ident, first);
        }
    }

    /// Declares a parameter or the variable of a loop, of which several may be `_`.
    pub(super) fn declare_input(&mut self, ident: &Ident) -> LocalId {
        if ident.name != "_" {
            return self.declare(ident);
        }
        let name = self.intern("_");
        self.scopes.bind(name, ident.span)
    }

    /// A variable of the compiler's own.
    pub(super) fn temporary(&mut self, purpose: &str, span: Span) -> LocalId {
        let name = self.intern(purpose);
        self.scopes.unnamed(name, span)
    }

    /// Fills in a function that has been reserved.
    pub(super) fn function(
        &mut self,
        id: FunctionId,
        signature: &ast::WrittenSignature,
        body: impl FnOnce(&mut Self) -> Block,
    ) {
        self.in_frame(id, |this| {
            let prologue = this.parameters(&signature.params);
            let body = if signature.yields { this.generator(body) } else { body(this) };
            if prologue.is_empty() { body } else { block(prologue, block_expr(body, Span::default())) }
        });
    }

    /// The same for one without parameters, or whose body declares them.
    pub(super) fn in_frame(&mut self, id: FunctionId, body: impl FnOnce(&mut Self) -> Block) {
        self.scopes.frames.push(Frame { function: id, ..Frame::default() });
        let body = self.scope(|this| {
            let function = &this.compiler.program[id];
            if function.kind == FunctionKind::Method {
                this.scopes.bind(this.me, function.span);
            }
            body(this)
        });
        self.complete(body);
    }

    pub(super) fn lambda(
        &mut self,
        name: &str,
        signature: &ast::WrittenSignature,
        span: Span,
        body: impl FnOnce(&mut Self) -> Block,
    ) -> Expr {
        let id = match &mut self.next_lambda {
            Some(next) => std::mem::replace(next, FunctionId(next.0 + 1)),
            None => self.reserve_lambda(name, span, &signature.params),
        };
        self.function(id, signature, body);
        Expr { kind: ExprKind::Lambda(id), span }
    }

    fn reserve_lambda(&mut self, name: &str, span: Span, params: &[ast::Param]) -> FunctionId {
        let name = match self.in_top_level {
            true => name.to_owned(),
            false => format!("{}.{name}", self.compiler.program[self.scopes.frames[0].function].name),
        };
        self.compiler.reserve_function(name, span, FunctionKind::Lambda, self.owner, params)
    }

    /// Closes the innermost function. Only now is it known what it captures, and which of its locals are shared.
    #[inline(never)]
    fn complete(&mut self, mut body: Block) {
        let mut frame = self.scopes.frames.pop().expect("a function is open");
        let (id, functions) = (frame.function, &mut self.compiler.program.functions);
        for (lambda, index, local) in frame.captured_by {
            functions[lambda.0 as usize].captures[index].shared = frame.locals[local as usize].is_shared();
        }
        if !frame.captures.is_sorted_by_key(|capture| capture.0) {
            frame.captures.sort_unstable_by_key(|capture| capture.0);
            let mut new_indices = vec![0; frame.captures.len()];
            for (index, (home, _)) in (0..).zip(&frame.captures) {
                new_indices[frame.capture_indices[home] as usize] = index;
            }
            renumber::captures(&mut body, &new_indices, functions);
        }
        for (index, (home, _)) in frame.captures.iter().enumerate() {
            self.scopes.frames[home.frame].captured_by.push((id, index, home.local));
        }
        let function = &mut functions[id.0 as usize];
        let name = |home: Home| self.scopes.frames[home.frame].locals[home.local as usize].name;
        let captures =
            frame.captures.iter().map(|&(home, from)| Capture { name: name(home), from, shared: false });
        function.captures = captures.collect();
        function.locals = frame.locals;
        function.body = body.into();
        if function.captures.len() > MAX_SLOTS {
            let message = format!("a lambda can capture at most {MAX_SLOTS} variables");
            let error = Diagnostic::error(function.span, message);
            self.compiler.report(error);
        }
    }
}
