//! The start function: steps 1 to 3 of a run, with the rules that choose the entry point.

use nyash_syntax::ast::{Stmt, StmtKind};

use super::names::functions_among;
use super::spell::when;
use super::statement::is_lambda;
use super::{Lowering, constant, local, null};
use crate::compile::declare::Work;
use crate::compile::entries::as_declaration;
use crate::hir::{
    Arm, Block, Constant, Expr, ExprKind, FunctionKind, IN_WORKER, Link, LinkKind, LocalId, Pattern, SETTLE,
    Statement, Target, Variable,
};
use crate::{Arities, BoxId, Declaration, Declared, FunctionId, Span, Static, TypeTest};

/// Only the last so many declarations get a handler. An error before those cancels the tasks after the locals have gone.
const MAX_SETTLING: usize = 200;

pub(super) struct Entry {
    /// The box whose `main` it is, unless it is the function.
    pub owner: Option<BoxId>,
    /// One for each arity.
    candidates: Vec<FunctionId>,
}

impl Lowering<'_> {
    pub(super) fn start(&mut self, work: &Work) {
        let span = Span::new(work.root, 0, self.compiler.program.sources.text(work.root).len() as u32);
        // A function that is the whole file must still be the smaller of the two.
        let span = Span { end: span.end.saturating_add(1), ..span };
        let id = self.compiler.reserve_function("<top level>".into(), span, FunctionKind::Plain, None, &[]);
        let function = &mut self.compiler.program.functions[id.0 as usize];
        (function.arity, function.takes) = (1, Arities::exactly(1));
        self.compiler.program.start = id;
        self.in_frame(id, |this| {
            let args = this.temporary("#args", Span::default());
            let mut statements = Vec::with_capacity(work.statics.len() + work.statements.len() + 1);
            for &(what, value) in &work.statics {
                this.initialise(what, value, &mut statements);
                let initialised = match what {
                    Static::Global(id) if id >= work.first_global => Some(id),
                    _ => None,
                };
                this.compiler.initialisers.steps.resize(statements.len(), initialised);
            }
            this.in_top_level = true;
            let initialisers = statements.len();
            if this.compiler.is_entry(work.root) {
                let mut body = this.with_last_value(&work.statements, statements);
                this.note_workers(&mut body.statements, initialisers);
                this.note_tasks();
                return body;
            }
            this.entry = this.entry_point(work);
            let mains = this.entry.as_ref().map(|entry| entry.candidates.clone()).unwrap_or_default();
            work.statements.iter().for_each(|statement| this.statement(statement, &mut statements));
            if let Some(entry) = this.entry.take() {
                let kind = ExprKind::Return(Box::new(this.enter(&entry, args)));
                statements.push(Statement::Expr(Expr { kind, span: Span::default() }));
            } else if let Some(Statement::Expr(last)) = statements.last_mut()
                && this.calls_one_of(last, &mains)
            {
                *last = this.returning_errors(last.clone());
            }
            this.note_workers(&mut statements, initialisers);
            Block {
                statements: if this.note_tasks() { this.settling_tasks(statements) } else { statements },
                value: None,
            }
        });
    }

    /// Once all code has been lowered: notes whether the program can have tasks, and gives whether it can start them itself.
    fn note_tasks(&mut self) -> bool {
        let program = &mut self.compiler.program;
        let library = &program.namespace.library;
        let starts_tasks = library.starting_tasks.iter().any(|name| program.names.find(name).is_some());
        program.has_tasks = starts_tasks || library.has_host_tasks;
        starts_tasks
    }

    /// The same for workers, which run only that many of the statements.
    fn note_workers(&mut self, statements: &mut Vec<Statement>, initialisers: usize) {
        let (program, span) = (&mut self.compiler.program, Span::default());
        program.has_workers =
            program.namespace.library.starting_workers.iter().any(|name| program.names.find(name).is_some());
        if program.has_workers && !self.compiler.is_for_tools {
            let is_worker = Expr { kind: ExprKind::Extern(self.intern(IN_WORKER), Vec::new()), span };
            let leave = Expr { kind: ExprKind::Return(Box::new(null(span))), span };
            statements.insert(initialisers, when(is_worker, leave));
        }
    }

    /// Tasks end before the locals are released, wherever the statements are left. So a handler for that follows each declaration,
    /// and the first to run does the work.
    fn settling_tasks(&mut self, statements: Vec<Statement>) -> Vec<Statement> {
        let span = Span::default();
        let call = Statement::Expr(Expr { kind: ExprKind::Extern(self.intern(SETTLE), Vec::new()), span });
        let (mut out, mut left) = (Vec::with_capacity(statements.len()), MAX_SETTLING);
        for statement in statements.into_iter().rev() {
            if left > 0 && !matches!(statement, Statement::Expr(_)) {
                out.push(Statement::Defer(Block { statements: vec![call.clone()], value: None }));
                left -= 1;
            }
            out.push(statement);
        }
        out.reverse();
        out
    }

    fn calls_one_of(&self, expr: &Expr, mains: &[FunctionId]) -> bool {
        match &expr.kind {
            ExprKind::Call(function, _) => mains.contains(function),
            ExprKind::Chain(_, links)
                if let Some(LinkKind::Method(name, _)) = links.last().map(|link| &link.kind) =>
            {
                !mains.is_empty() && &self.compiler.program[*name] == "main"
            }
            _ => false,
        }
    }

    /// For a file that ends by calling its entry point. Nothing else would look at the error that this may return.
    fn returning_errors(&mut self, call: Expr) -> Expr {
        let span = Span::default();
        let mut arms = Vec::new();
        for type_name in ["ResultBox", "ErrorBox"] {
            let result = self.temporary("#result", span);
            let body = Expr { kind: ExprKind::Return(Box::new(local(result, span))), span };
            arms.push(Arm {
                pattern: Pattern::Type(TypeTest::Library(self.intern(type_name)), Some(result)),
                guard: None,
                body,
            });
        }
        arms.push(Arm { pattern: Pattern::Any(None), guard: None, body: null(span) });
        Expr { kind: ExprKind::Match(Box::new(call), arms), span }
    }

    /// At the prompt there is no entry point, and the result is the value of a final expression.
    fn with_last_value(&mut self, trees: &[&Stmt], mut statements: Vec<Statement>) -> Block {
        let (trees, last) = match trees {
            [others @ .., Stmt { kind: StmtKind::Expr(last), .. }] => (others, Some(last)),
            all => (all, None),
        };
        for tree in trees {
            match as_declaration(tree) {
                // As in a file, `local total = total(items)` does not see the variable that it declares.
                Some((text, assign)) if !is_lambda(&assign.value) => {
                    let (name, span) = (self.intern(text), assign.target.span);
                    let hidden = self.compiler.hide(name, span.file);
                    let value = Box::new(self.expr(&assign.value));
                    self.compiler.reveal(name, span.file, hidden);
                    statements.extend(self.assignable(text, span).map(|variable| {
                        let kind = ExprKind::Assign(Box::new(Target::Variable(variable)), value);
                        Statement::Expr(Expr { kind, span })
                    }));
                }
                _ => self.statement(tree, &mut statements),
            }
        }
        Block { statements, value: last.map(|last| Box::new(self.expr(last))) }
    }

    fn initialise(
        &mut self,
        what: Static,
        value: Option<&nyash_syntax::ast::Expr>,
        out: &mut Vec<Statement>,
    ) {
        let span = Span::default();
        let mut push = |kind| out.push(Statement::Expr(Expr { kind, span }));
        match (what, value) {
            (Static::Global(_), None) => {}
            (Static::Global(id), Some(tree)) => {
                let (value, name) = (self.expr(tree), self.compiler.program[id].span);
                push(ExprKind::Assign(
                    Box::new(Target::Variable(Variable::Global(id))),
                    Box::new(self.marked(value, name.to(tree.span))),
                ));
            }
            (Static::Fields(id), _) => {
                for &initialiser in &self.compiler.program[id].initialisers {
                    push(ExprKind::Call(initialiser, vec![constant(Constant::StaticBox(id), span)]));
                }
            }
        }
    }

    fn entry_point(&mut self, work: &Work) -> Option<Entry> {
        let (main_box, main) = (self.intern("Main"), self.intern("main"));
        let compiler = &*self.compiler;
        let of_box = |id: BoxId| {
            let methods = compiler.boxes[id.0 as usize].methods_named("main");
            let candidates: Vec<_> = methods.map(|method| method.function).collect();
            (!candidates.is_empty()).then_some(Entry { owner: Some(id), candidates })
        };
        let own = |name| compiler.program.namespace.own(work.root, name);
        if let [Declaration { what: Declared::Box(id), .. }] = *own(main_box)
            && let Some(entry) = of_box(id)
        {
            return Some(entry);
        }
        let candidates = functions_among(own(main));
        if !candidates.is_empty() {
            return Some(Entry { owner: None, candidates });
        }
        let mut others = compiler.static_boxes.get(&work.root)?.iter().filter_map(|&id| of_box(id));
        others.next().filter(|_| others.next().is_none())
    }

    /// `x.main(..)` in a top-level statement stands in for the entry point, unless `x` names or makes another box.
    pub(super) fn note_method_calls(&mut self, first: &Expr, links: &[Link]) {
        let calls = links.iter().filter(|link| !matches!(link.kind, LinkKind::SkipIfNull)).enumerate();
        for (position, link) in calls {
            if matches!(link.kind, LinkKind::Method(name, _) if &self.compiler.program[name] == "main") {
                self.entry.take_if(|entry| match first.kind {
                    ExprKind::New(id, _) | ExprKind::Constant(Constant::StaticBox(id)) if position == 0 => {
                        entry.owner == Some(id)
                    }
                    ExprKind::NewProvided(..) if position == 0 => false,
                    _ => entry.owner.is_some(),
                });
            }
        }
    }

    fn enter(&mut self, entry: &Entry, args: LocalId) -> Expr {
        let (program, span) = (&self.compiler.program, Span::default());
        let taking = |arity| entry.candidates.iter().copied().find(|&id| program[id].takes.accepts(arity));
        let Some(main) = taking(1).or_else(|| taking(0)) else {
            let first = &program[entry.candidates[0]];
            let (name, place) = (first.name.clone(), Span { end: first.span.start, ..first.span });
            return self.wrong_call(&name, &entry.candidates, vec![local(args, span)], place);
        };
        let receiver = entry.owner.filter(|_| program[main].kind == FunctionKind::Method).map(|id| {
            let declaration = &program[id];
            match declaration.is_static {
                true => constant(Constant::StaticBox(id), span),
                false => Expr { kind: ExprKind::New(id, Vec::new()), span: declaration.span },
            }
        });
        let inputs = receiver.into_iter().chain(program[main].takes.accepts(1).then(|| local(args, span)));
        Expr { kind: ExprKind::Call(main, inputs.collect()), span }
    }
}
