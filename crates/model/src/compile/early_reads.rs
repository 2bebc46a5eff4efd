//! Makes it an error to read a global before its initialiser has run.
//!
//! Only code that an initialiser can come to is able to do that, so only such code is changed, and in most programs there is
//! none. A read in the initialiser itself always raises. A read in a function first tests a hidden global, which is set
//! after the initialiser:
//!
//! ```text
//! global A = twice()                  A = twice(); B = 2; B#ready = true
//! global B = 2
//! function twice() { return B * 2 }   return { B#ready ?? raise; B } * 2
//! ```
//!
//! A function with a loop also keeps its plain body, and takes that once all the globals that it reads are ready.
//!
//! The search errs on the side of a test. A function may run once it has been mentioned. A method may run once its box and
//! its name both have been. A host's or a plugin's code may call anything.

use foldhash::{HashMap, HashSet};

use super::Compiler;
use crate::hir::{
    Block, CompareOp, Constant, Expr, ExprKind, Fault, Link, LinkKind, Statement, Target, Variable,
};
use crate::walk::{walk, walk_block};
use crate::{BoxId, FunctionId, Global, GlobalId, Program, Span, Symbol};

/// What the start function does first.
#[derive(Clone, Default)]
pub(super) struct Initialisers {
    /// For each of its first statements, the new global that it initialises.
    pub steps: Vec<Option<GlobalId>>,
    /// Those that the entry before has made. If it failed, its globals are null from now on.
    flags: Vec<GlobalId>,
    /// How many statements they have come to, with those that set the flags.
    pub length: usize,
}

struct Search<'a> {
    program: &'a mut Program,
    /// The globals whose initialisers have not run.
    pending: HashSet<GlobalId>,
    flags: HashMap<GlobalId, GlobalId>,
    mentioned: HashSet<FunctionId>,
    unread: Vec<FunctionId>,
    boxes: HashSet<BoxId>,
    member_names: HashSet<Symbol>,
    /// The methods and properties of those boxes whose names have not come up.
    unnamed: HashMap<Symbol, Vec<FunctionId>>,
}

impl Compiler {
    /// For tools, only the reads that always raise are changed.
    pub(super) fn guard_early_reads(&mut self) {
        let Initialisers { steps, flags: earlier, .. } = std::mem::take(&mut self.initialisers);
        let start = self.program.start.0 as usize;
        let mut statements = std::mem::take(&mut self.program.functions[start].body.statements);
        let is_entry = self.is_entry(self.program.namespace.root);
        let mut search = Search::new(&mut self.program, steps.iter().flatten().copied().collect());
        // What earlier entries have left in their variables may lead to any code.
        if is_entry && !search.pending.is_empty() {
            search.mention_all();
        }
        for (statement, initialised) in statements.iter_mut().zip(&steps) {
            if let Statement::Expr(step) = statement
                && !search.pending.is_empty()
                && search.read_step(step)
                && !self.is_for_tools
            {
                search.read_functions();
            }
            if let Some(id) = initialised {
                search.pending.remove(id);
            }
        }
        let (flags, others) = (search.flags, statements.len().saturating_sub(steps.len()));
        if !(flags.is_empty() && earlier.is_empty()) {
            let mut all: Vec<_> = earlier.into_iter().map(raise_flag).collect();
            for (index, statement) in statements.into_iter().enumerate() {
                let flag = steps.get(index).and_then(|&initialised| flags.get(&initialised?)).copied();
                all.push(statement);
                all.extend(flag.map(raise_flag));
                self.initialisers.flags.extend(flag);
            }
            statements = all;
        }
        self.initialisers.length = statements.len() - others;
        self.program.functions[start].body.statements = statements;
    }
}

impl<'a> Search<'a> {
    fn new(program: &'a mut Program, pending: HashSet<GlobalId>) -> Self {
        let implicit = program.namespace.library.implicit_methods.iter();
        Self {
            member_names: implicit.filter_map(|name| program.names.find(name)).collect(),
            program,
            pending,
            flags: HashMap::default(),
            mentioned: HashSet::default(),
            unread: Vec::new(),
            boxes: HashSet::default(),
            unnamed: HashMap::default(),
        }
    }

    /// Gives whether the step may run any function. `global f = fn() { f() }` does not.
    fn read_step(&mut self, step: &mut Expr) -> bool {
        let mut may_call = false;
        walk([step], &mut |expr, _| {
            self.note(expr);
            may_call |= match &expr.kind {
                ExprKind::Constant(_) | ExprKind::Variable(_) | ExprKind::Lambda(_) => false,
                ExprKind::Array(_) | ExprKind::Map(_) | ExprKind::Variant(..) => false,
                ExprKind::Assign(..) => expr.span != Span::default(),
                _ => true,
            };
            if let Some(id) = self.early_read(expr) {
                expr.kind = self.failure(id);
            }
        });
        may_call
    }

    fn read_functions(&mut self) {
        while let Some(id) = self.unread.pop() {
            let mut body = std::mem::take(&mut self.program.functions[id.0 as usize].body);
            // Ids rise with the order of initialisation.
            let (mut latest, mut has_loop) = (None, false);
            walk_block(&mut body, &mut |expr, _| {
                self.note(expr);
                latest = latest.max(self.early_read(expr));
                has_loop |=
                    matches!(expr.kind, ExprKind::Loop(..) | ExprKind::ForRange(_) | ExprKind::ForEach(_));
            });
            if let Some(latest) = latest {
                let plain = has_loop.then(|| Block::clone(&body));
                walk_block(&mut body, &mut |expr, _| {
                    if let Some(id) = self.early_read(expr) {
                        self.guard(expr, id);
                    }
                });
                if let Some(plain) = plain {
                    *body = choice(self.flag_of(latest), plain, body.take());
                }
            }
            self.program.functions[id.0 as usize].body = body;
        }
    }

    fn early_read(&self, expr: &Expr) -> Option<GlobalId> {
        let variable = match &expr.kind {
            ExprKind::Variable(variable) => variable,
            ExprKind::Update(target, ..) if let Target::Variable(variable) = &**target => variable,
            _ => return None,
        };
        match variable {
            Variable::Global(id) if self.pending.contains(id) => Some(*id),
            _ => None,
        }
    }

    fn failure(&mut self, id: GlobalId) -> ExprKind {
        let name = &self.program[self.program[id].name];
        let message = format!("the global `{name}` is read before its initialiser has run");
        ExprKind::Fail {
            kind: Fault::Name,
            message: self.program.names.intern(&message),
            operands: Vec::new(),
        }
    }

    fn flag_of(&mut self, id: GlobalId) -> GlobalId {
        let program = &mut *self.program;
        *self.flags.entry(id).or_insert_with(|| {
            let name = format!("{}#ready", &program[program[id].name]);
            program.globals.push(Global { name: program.names.intern(&name), span: Span::default() });
            GlobalId(program.globals.len() as u32 - 1)
        })
    }

    fn guard(&mut self, read: &mut Expr, id: GlobalId) {
        let (flag, span) = (self.flag_of(id), read.span);
        let is_ready = Box::new(Expr { kind: ExprKind::Variable(Variable::Global(flag)), span });
        let otherwise = Link { kind: LinkKind::OrElse(Expr { kind: self.failure(id), span }), span };
        let test = Statement::Expr(Expr { kind: ExprKind::Chain(is_ready, vec![otherwise]), span });
        let value = Expr { kind: std::mem::replace(&mut read.kind, ExprKind::Break), span };
        read.kind = ExprKind::Block(Block { statements: vec![test], value: Some(Box::new(value)) });
    }

    fn note(&mut self, expr: &Expr) {
        match expr.kind {
            ExprKind::Call(id, _) | ExprKind::Lambda(id) | ExprKind::Constant(Constant::Function(id)) => {
                self.mention(id)
            }
            ExprKind::New(id, _) | ExprKind::Constant(Constant::StaticBox(id)) => self.mention_box(id),
            ExprKind::Extern(name, _) | ExprKind::NewProvided(name, _) => self.mention_provided(name),
            ExprKind::Chain(_, ref links) => {
                for link in links {
                    if let LinkKind::Field(name) | LinkKind::Method(name, _) = link.kind {
                        self.mention_member(name);
                    }
                }
            }
            ExprKind::Update(ref target, ..) if let Target::Field(_, name) = **target => {
                self.mention_member(name)
            }
            _ => {}
        }
    }

    fn mention(&mut self, id: FunctionId) {
        if self.mentioned.insert(id) {
            self.unread.push(id);
        }
    }

    fn mention_member(&mut self, name: Symbol) {
        if self.member_names.insert(name) {
            self.unnamed.remove(&name).into_iter().flatten().for_each(|id| self.mention(id));
        }
    }

    fn mention_box(&mut self, id: BoxId) {
        if !self.boxes.insert(id) {
            return;
        }
        let declaration = &self.program[id];
        let mut functions = [&declaration.constructors[..], &declaration.initialisers].concat();
        functions.extend(declaration.finaliser);
        for member in declaration.methods.iter().chain(&declaration.properties) {
            match self.member_names.contains(&member.name) {
                true => functions.push(member.function),
                false => self.unnamed.entry(member.name).or_default().push(member.function),
            }
        }
        let parents: Vec<_> = declaration.library_parents.iter().map(|parent| parent.name).collect();
        parents.into_iter().for_each(|parent| self.mention_provided(parent));
        functions.into_iter().for_each(|id| self.mention(id));
    }

    fn mention_provided(&mut self, name: Symbol) {
        if self.program.namespace.library.is_foreign(&self.program[name]) {
            self.mention_all();
        }
    }

    fn mention_all(&mut self) {
        let count = self.program.functions.len();
        if self.mentioned.len() < count {
            (0..count as u32).for_each(|id| self.mention(FunctionId(id)));
        }
    }
}

/// `if flag != null { ready } else { early }`
fn choice(flag: GlobalId, ready: Block, early: Block) -> Block {
    let expr = |kind| Expr { kind, span: Span::default() };
    let kind = LinkKind::Compare(CompareOp::NotEqual, expr(ExprKind::Constant(Constant::Null)));
    let flag = Box::new(expr(ExprKind::Variable(Variable::Global(flag))));
    let is_ready = expr(ExprKind::Chain(flag, vec![Link { kind, span: Span::default() }]));
    let [ready, early] = [ready, early].map(|block| expr(ExprKind::Block(block)));
    Block {
        statements: Vec::new(),
        value: Some(Box::new(expr(ExprKind::If(vec![(is_ready, ready)], Some(Box::new(early)))))),
    }
}

fn raise_flag(flag: GlobalId) -> Statement {
    let span = Span::default();
    let value = Box::new(Expr { kind: ExprKind::Constant(Constant::Bool(true)), span });
    Statement::Expr(Expr {
        kind: ExprKind::Assign(Box::new(Target::Variable(Variable::Global(flag))), value),
        span,
    })
}
