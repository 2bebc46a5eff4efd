//! Lowers code to HIR, resolving each name as it is met.
//!
//! `scopes` keeps the variables and what lambdas capture. `statement`, `expression` and `pattern` follow the grammar;
//! `names` says what a name means as a value or in a call, and `qualified` after an alias; `construct` covers `new`, `from` and enum values.
//! `members`, `start` and `assertion` write the code that the source does not spell out, with the words of `spell`.
//! `marks` adds what an observer needs.
//!
//! Several forms are written in terms of others here, so that no engine knows them: `parameters` has defaults, `apart` the patterns
//! that take a value apart, `spread` the three dots, `loops` ranges, `operators` `**` and `?.`, and `generator`, `unfold` and
//! `resumable` `yield`.

mod apart;
mod assertion;
mod construct;
mod expression;
mod format;
mod generator;
mod loops;
mod marks;
mod members;
mod names;
mod operators;
mod parameters;
mod pattern;
mod primitives;
mod qualified;
mod renumber;
mod resumable;
mod scopes;
mod spell;
mod spread;
mod start;
mod statement;
mod unfold;

use foldhash::{HashMap, HashSet};
use nyash_syntax::ast;

use self::scopes::Scopes;
use self::spell::{block, block_expr, chain, constant, local, null};
use self::start::Entry;
use super::Compiler;
use super::declare::Work;
use super::fields::OwnFields;
use super::late::{self, Recipe};
use super::resolve::Checked;
use crate::hir::{Block, Body, Expr, ExprKind, Fault};
use crate::{BoxId, Diagnostic, FunctionId, Span, Symbol};

/// Fills in every function of `work`, with a start function if it `is_run`. Gives what the text of each box says about its fields.
pub(super) fn lower(
    compiler: &mut Compiler,
    work: &Work,
    parents_first: &[BoxId],
    is_run: bool,
) -> HashMap<BoxId, OwnFields> {
    let mut lowering = Lowering { top_level_locals: top_level_locals(work), ..Lowering::new(compiler) };
    for &(id, function) in &work.functions {
        lowering.named_function(id, function);
    }
    let fields = work.boxes.iter().map(|declared| (declared.id, lowering.members(declared))).collect();
    lowering.compiler.inherit_initialisers(parents_first);
    if lowering.compiler.is_entry(work.root) {
        for (id, function) in lowering.compiler.outdated_code(work) {
            lowering.lower_again(id, &function);
        }
    }
    if is_run {
        lowering.start(work);
    }
    fields
}

/// Makes a body that has been dropped.
pub(super) fn lower_late(compiler: &mut Compiler, recipe: Recipe, tree: &ast::Function) -> Block {
    let owner = compiler.program[recipe.function].owner;
    let next_lambda = Some(recipe.first_lambda);
    Lowering { owner, next_lambda, ..Lowering::new(compiler) }.named_function(recipe.function, tree);
    assert!(compiler.diagnostics.is_empty(), "a body that has compiled once does so again");
    compiler.program.functions[recipe.function.0 as usize].body.take()
}

struct Lowering<'a> {
    compiler: &'a mut Compiler,
    /// The receiver is a variable by this name, which is reserved.
    me: Symbol,
    /// These three are only for hints.
    top_level_locals: HashMap<&'a str, Span>,
    in_top_level: bool,
    member_names: HashSet<Symbol>,
    scopes: Scopes,
    /// The box whose text is being lowered, and the fields that it has assigned so far.
    owner: Option<BoxId>,
    assigned: Vec<(Span, Symbol)>,
    /// Inside the top-level statements, the entry point, until they are seen to call it.
    entry: Option<Entry>,
    /// How many bytes of source have been lowered once and then copied.
    copied: usize,
    /// In a body that is made late, the id that the next lambda has had before.
    next_lambda: Option<FunctionId>,
}

/// Whether anything takes the value of a block or a branch. If not, its last expression is a statement too.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Value,
    Effect,
}

fn top_level_locals<'a>(work: &Work<'a>) -> HashMap<&'a str, Span> {
    let variables = work.statements.iter().flat_map(|statement| match &statement.kind {
        ast::StmtKind::Local { variables, .. } => &variables[..],
        _ => &[],
    });
    variables.flat_map(|variable| variable.name.names()).map(|name| (&*name.name, name.span)).collect()
}

impl<'a> Lowering<'a> {
    fn new(compiler: &'a mut Compiler) -> Self {
        Self {
            me: compiler.intern("me"),
            compiler,
            top_level_locals: HashMap::default(),
            in_top_level: false,
            member_names: HashSet::default(),
            scopes: Scopes::default(),
            owner: None,
            assigned: Vec::new(),
            entry: None,
            copied: 0,
            next_lambda: None,
        }
    }

    fn named_function(&mut self, id: FunctionId, tree: &ast::Function) {
        if tree.skipped_at_depth.is_none() {
            return self.function(id, &tree.signature, |this| this.block(&tree.body, Use::Effect));
        }
        let parsed = match nyash_syntax::parse_body(tree, self.compiler.program.sources.text(tree.span.file))
        {
            Ok(parsed) => parsed,
            Err(error) => return self.compiler.report(*error),
        };
        let first_lambda = FunctionId(self.compiler.program.functions.len() as u32);
        let hints_before = self.hints();
        self.function(id, &tree.signature, |this| this.block(&parsed.block, Use::Effect));
        if let Some(late) = &self.compiler.late
            && parsed.nesting <= late::MAX_NESTING
            && self.hints() == hints_before
        {
            let body = Body::late(late.clone(), Recipe { function: id, first_lambda });
            self.compiler.program.functions[id.0 as usize].body = body;
        }
    }

    /// It grows whenever code may depend on a hint, and when the prelude's functions come between a body's lambdas.
    fn hints(&self) -> usize {
        self.compiler.mistakes.len()
            + self.compiler.names_compared.get()
            + usize::from(self.compiler.builtins.prelude.is_some())
    }

    /// For code of an earlier entry. If it would no longer compile, it keeps the meaning that it had.
    fn lower_again(&mut self, id: FunctionId, tree: &ast::Function) {
        let (old, errors) = (self.compiler.program[id].clone(), self.compiler.diagnostics.len());
        self.owner = old.owner;
        self.named_function(id, tree);
        self.owner = None;
        if self.compiler.diagnostics.len() > errors {
            self.compiler.diagnostics.truncate(errors);
            self.compiler.program.functions[id.0 as usize] = old;
        }
    }

    fn intern(&mut self, text: &str) -> Symbol {
        self.compiler.intern(text)
    }

    /// Reports a compile error, and gives an expression to stand in its place.
    #[cold]
    fn refuse(&mut self, error: Diagnostic) -> Expr {
        let span = error.span();
        self.compiler.report(error);
        null(span)
    }

    /// A mistake that raises when it is reached.
    #[cold]
    fn fail(&mut self, kind: Fault, message: String, operands: Vec<Expr>, span: Span) -> Expr {
        let message = self.intern(&message);
        self.compiler.mistakes.push(message);
        let operands = operands.into_iter().map(spread::unspread).collect();
        Expr { kind: ExprKind::Fail { kind, message, operands }, span }
    }
}
