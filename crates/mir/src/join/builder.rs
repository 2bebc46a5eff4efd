//! Builds JoinIR from the model: variables and their homes, scopes, blocks and statements.

use nyash_kernel::{NyashRuntime, Selector};
use nyash_model::hir::{self, Block, Constant, Function, FunctionKind, LocalId, Statement, Variable};
use nyash_model::{FunctionId, Span, Symbol, TypeTest};

use super::survey::{Assigned, survey};
use super::{Handler, JoinFunction, Label, Node, Operand, Scope, Var, boundary};
use crate::verify::{Operation, Ownership};
use crate::{Home, Op, Place, Test, ValueInfo};

/// Joins and error edges pass the assignable variables that are in scope. To keep that linear in the source, those past
/// these numbers live in cells instead; variables that a loop assigns have the better claim.
const MAX_MUTABLE: usize = 24;
const MAX_MUTABLE_IN_LOOPS: usize = 64;

#[derive(Clone, Copy)]
enum Storage {
    Undeclared,
    Fixed(Var),
    Mutable(Var),
    Cell(Var),
}

/// Where `break` and `continue` go.
#[derive(Clone, Copy)]
pub(super) struct LoopLabels {
    pub exit: Label,
    pub next: Label,
}

/// Where a `Leave` goes: with its value to `target` if there is one, and otherwise to `end`.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub name: hir::Label,
    pub target: Option<Label>,
    pub end: Label,
}

pub(super) struct Builder<'a> {
    pub runtime: &'a NyashRuntime,
    pub function: &'a Function,
    pub loops: Vec<LoopLabels>,
    pub exits: Vec<Exit>,
    assigned: Vec<Assigned>,
    storage: Vec<Storage>,
    vars: Vec<ValueInfo>,
    is_mutable: Vec<bool>,
    /// The variables that have a home now, in order.
    live: Vec<Var>,
    free_homes: Vec<u32>,
    homes: u32,
    mutables: usize,
    labels: u32,
    /// The body of the innermost open scope.
    nodes: Vec<Node>,
}

/// The label of the whole body.
pub(super) const RETURN: Label = Label(0);

pub(crate) fn build(runtime: &NyashRuntime, id: FunctionId) -> JoinFunction {
    let function = &runtime.program()[id];
    let mut builder = Builder {
        runtime,
        function,
        loops: Vec::new(),
        exits: Vec::new(),
        assigned: survey(function),
        storage: vec![Storage::Undeclared; function.locals.len()],
        vars: Vec::new(),
        is_mutable: Vec::new(),
        live: Vec::new(),
        free_homes: Vec::new(),
        homes: 0,
        mutables: 0,
        labels: 0,
        nodes: Vec::new(),
    };
    let inputs: Vec<_> = (0..function.inputs()).map(|_| builder.new_var(Ownership::Borrowed)).collect();
    builder.scope_with(true, false, |builder, label| {
        if builder.is_observed() {
            builder.enter_call(id);
        }
        let parameters = &inputs[usize::from(function.kind == FunctionKind::Lambda)..];
        (0..)
            .zip(parameters)
            .for_each(|(local, &var)| builder.declare(LocalId(local), Operand { var, last: false }));
        builder.statements(&function.body, Some(label));
    });
    let Some(Node::Scope(mut body)) = builder.nodes.pop() else { unreachable!("a scope was just built") };
    let (inputs, labels) = (inputs.len() as u32, builder.labels);
    boundary::analyse(&mut body, inputs, labels);
    JoinFunction { id, vars: builder.vars, inputs, homes: builder.homes, labels, body: *body }
}

impl Builder<'_> {
    pub fn push(&mut self, node: Node) {
        self.nodes.push(node);
    }

    pub fn add_var(&mut self, ownership: Ownership, home: Home) -> Var {
        self.vars.push(ValueInfo { ownership, home, name: None });
        self.is_mutable.push(false);
        Var(self.vars.len() as u32 - 1)
    }

    fn new_var(&mut self, ownership: Ownership) -> Var {
        let home = self.free_homes.pop().unwrap_or_else(|| {
            self.homes += 1;
            self.homes - 1
        });
        let var = self.add_var(ownership, Home::Slot(home));
        self.live.push(var);
        var
    }

    /// Frees the homes of all but the first `count` live variables.
    fn keep_live(&mut self, count: usize) {
        while self.live.len() > count {
            self.end(Operand { var: self.live[self.live.len() - 1], last: true });
        }
    }

    fn end(&mut self, operand: Operand) {
        if let (true, Home::Slot(home)) = (operand.last, self.info(operand).home) {
            let position =
                self.live.iter().rposition(|&var| var == operand.var).expect("a temporary ends once");
            self.live.remove(position);
            self.free_homes.push(home);
            self.mutables -= usize::from(self.is_mutable[operand.var.0 as usize]);
        }
    }

    pub fn info(&self, operand: Operand) -> ValueInfo {
        self.vars[operand.var.0 as usize]
    }

    pub fn selector(&self, name: Symbol) -> Selector {
        Selector { name, from: self.function.owner }
    }

    pub fn constant(&mut self, constant: Constant) -> Operand {
        let op = Op::Const(constant);
        let var = self.add_var(op.result().unwrap_or(Ownership::Plain), Home::Constant(constant));
        self.push(Node::Inst { result: Some(var), op, args: Default::default(), span: Span::default() });
        Operand { var, last: false }
    }

    /// Adds an instruction. Operands that it takes must come from [`Self::own`].
    pub fn emit(&mut self, op: Op, args: &[Operand], span: Span) -> Option<Operand> {
        debug_assert!((0..args.len()).all(|i| !op.takes(i, args.len()) || self.is_own(args[i])));
        // The result gets its home first, since the operands are released after it exists.
        let result = op.result().map(|ownership| self.new_var(ownership));
        args.iter().rev().for_each(|&arg| self.end(arg));
        self.push(Node::Inst { result, op, args: args.into(), span });
        result.map(|var| Operand { var, last: true })
    }

    pub fn value(&mut self, op: Op, args: &[Operand], span: Span) -> Operand {
        self.emit(op, args, span).unwrap_or_else(|| self.constant(Constant::Null))
    }

    fn is_own(&self, operand: Operand) -> bool {
        let info = self.info(operand);
        operand.last || matches!(info.home, Home::Constant(_)) && info.ownership != Ownership::Borrowed
    }

    /// The value as a temporary, or an immediate constant, that can be moved.
    pub fn own(&mut self, operand: Operand) -> Operand {
        if self.is_own(operand) { operand } else { self.value(Op::Retain, &[operand], Span::default()) }
    }

    /// The value in a form that lasts, unchanged, to the end of the scope.
    pub fn hold(&mut self, operand: Operand) -> Operand {
        if self.is_mutable[operand.var.0 as usize] { self.own(operand) } else { operand }.again()
    }

    /// Releases temporaries that are older than a value, and gives that.
    pub fn outliving(&mut self, older: &[Operand], value: Operand) -> Operand {
        let mut operands: Vec<_> = older.iter().copied().filter(|operand| operand.last).collect();
        if operands.is_empty() {
            return value;
        }
        operands.push(self.own(value));
        self.value(Op::Move, &operands, Span::default())
    }

    /// One of two values, by whether the subject has a method. Without a name, no box of the program does.
    pub fn if_it_has(
        &mut self,
        subject: Operand,
        (name, arity): (Option<Symbol>, u32),
        then: impl FnOnce(&mut Self, Selector) -> Operand,
        otherwise: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        let Some(name) = name else { return otherwise(self) };
        self.yielding(|builder, done| {
            builder.scope(|builder, lacks| {
                let has = builder.value(
                    Op::Is(Test::Type(TypeTest::Method(name, arity))),
                    &[subject.again()],
                    Span::default(),
                );
                builder.jump_if(has, false, lacks, Span::default());
                let value = then(builder, Selector { name, from: None });
                builder.jump(done, Some(value));
            });
            let value = otherwise(builder);
            builder.jump(done, Some(value));
        })
    }

    pub fn discard(&mut self, operand: Operand) {
        if operand.last {
            self.emit(Op::Release, &[operand], Span::default());
        }
    }

    pub fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    /// The nodes that `build` adds. The variables that it makes are gone afterwards.
    pub fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Vec<Node> {
        let (outer, live) = (std::mem::take(&mut self.nodes), self.live.len());
        build(self);
        self.keep_live(live);
        std::mem::replace(&mut self.nodes, outer)
    }

    /// A scope, with its result if it `yields`. One that yields must end in a jump.
    pub fn scope_with(
        &mut self,
        yields: bool,
        catches: bool,
        build: impl FnOnce(&mut Self, Label),
    ) -> Option<Operand> {
        let (label, result) = (self.new_label(), yields.then(|| self.new_var(Ownership::Owned)));
        let body = self.nested(|builder| build(builder, label));
        self.push(Node::Scope(Box::new(Scope { label, catches, result, params: Vec::new(), body })));
        result.map(|var| Operand { var, last: true })
    }

    pub fn scope(&mut self, build: impl FnOnce(&mut Self, Label)) {
        self.scope_with(false, false, build);
    }

    pub fn yielding(&mut self, build: impl FnOnce(&mut Self, Label)) -> Operand {
        self.scope_with(true, false, build).expect("the scope has a result")
    }

    /// Runs `attempt`, and if that raises, `recover` with the error still under way.
    pub fn on_error(&mut self, attempt: impl FnOnce(&mut Self), recover: impl FnOnce(&mut Self)) {
        self.scope(|builder, done| {
            builder.scope_with(false, true, |builder, _| {
                attempt(builder);
                builder.jump(done, None);
            });
            recover(builder);
            builder.push(Node::Raise);
        });
    }

    pub fn jump(&mut self, label: Label, value: Option<Operand>) {
        value.into_iter().for_each(|value| self.end(value));
        self.push(Node::Jump(label, value));
    }

    /// Jumps if a value's truth `is` as given.
    pub fn jump_if(&mut self, value: Operand, is: bool, label: Label, span: Span) {
        let is_bool = self.info(value).ownership == Ownership::Bool;
        let condition = if is_bool { value } else { self.value(Op::Truth, &[value], span) };
        self.end(condition);
        self.push(Node::JumpIf { condition: condition.var, is, label });
    }

    /// Makes a variable that can be assigned.
    pub fn mutable(&mut self, value: Operand) -> Operand {
        let mut value = self.own(value);
        if self.info(value).ownership != Ownership::Owned {
            value = self.value(Op::Move, &[value], Span::default());
        }
        self.is_mutable[value.var.0 as usize] = true;
        self.mutables += 1;
        self.push(Node::Mutable(value.var));
        value.again()
    }

    pub fn assign(&mut self, variable: Operand, value: Operand) {
        let value = self.own(value);
        self.end(value);
        self.push(Node::Assign(variable.var, value));
    }

    pub fn declare(&mut self, local: LocalId, value: Operand) {
        let hir::Local { reassigned, adopts_cell, .. } = self.function.locals[local.0 as usize];
        if adopts_cell {
            let cell = self.hold(value);
            return self.bind(local, cell, Storage::Cell);
        }
        self.declare_as(local, value, reassigned);
    }

    /// Lets a local that is never assigned stand for a variable that does not change while it is in scope.
    pub fn declare_steady(&mut self, local: LocalId, value: Operand) {
        if self.function.locals[local.0 as usize].reassigned {
            self.declare(local, value);
        } else {
            self.bind(local, value, Storage::Fixed);
        }
    }

    fn declare_as(&mut self, local: LocalId, value: Operand, assignable: bool) {
        let in_loop = self.assigned[local.0 as usize].in_loop;
        let has_room = self.mutables < if in_loop { MAX_MUTABLE_IN_LOOPS } else { MAX_MUTABLE };
        if !assignable {
            let held = self.hold(value);
            self.bind(local, held, Storage::Fixed);
        } else if has_room && !self.function.locals[local.0 as usize].is_shared() {
            let variable = self.mutable(value);
            self.bind(local, variable, Storage::Mutable);
        } else {
            let value = self.own(value);
            let cell = self.value(Op::NewShared, &[value], Span::default());
            self.bind(local, cell, Storage::Cell);
        }
    }

    fn bind(&mut self, local: LocalId, operand: Operand, storage: fn(Var) -> Storage) {
        self.vars[operand.var.0 as usize].name.get_or_insert(self.function.locals[local.0 as usize].name);
        self.storage[local.0 as usize] = storage(operand.var);
        if self.is_observed() {
            self.enter_variable(local, operand);
        }
    }

    fn assign_local(&mut self, local: LocalId, variable: Operand, value: Operand) {
        if self.is_observed() {
            self.announce_assignment(local, value);
        }
        self.assign(variable, value);
    }

    /// Where a variable that is not an SSA value lives, with the operand of that place.
    fn place(&self, variable: Variable) -> Result<(Place, Option<Operand>), Operand> {
        let lent = |var| Operand { var, last: false };
        match variable {
            Variable::Global(id) => Ok((Place::Global(id), None)),
            Variable::Capture(index) if self.function.captures[index as usize].shared => {
                Ok((Place::SharedCapture(index), Some(lent(Var(0)))))
            }
            Variable::Capture(index) => Ok((Place::Capture(index), Some(lent(Var(0))))),
            Variable::Local(local) => match self.storage[local.0 as usize] {
                Storage::Cell(cell) => Ok((Place::Shared, Some(lent(cell)))),
                Storage::Fixed(var) | Storage::Mutable(var) => Err(lent(var)),
                Storage::Undeclared => unreachable!("the model declares each local before its uses"),
            },
        }
    }

    pub fn read(&mut self, variable: Variable) -> Operand {
        match (self.place(variable), variable) {
            (Ok((place, holder)), _) => self.value(Op::Load(place), holder.as_slice(), Span::default()),
            (Err(value), Variable::Local(local)) if self.assigned[local.0 as usize].in_operand => {
                self.own(value)
            }
            (Err(value), _) => value,
        }
    }

    pub fn write(&mut self, variable: Variable, value: Operand) {
        match (self.place(variable), variable) {
            (Ok((place, holder)), _) => {
                let args: Vec<_> = holder.into_iter().chain([self.own(value)]).collect();
                self.emit(Op::Store(place), &args, Span::default());
            }
            (Err(variable), Variable::Local(local)) => self.assign_local(local, variable, value),
            (Err(_), _) => unreachable!("only a local is an SSA value"),
        }
    }

    /// Of a local that lives in one.
    pub fn cell(&self, local: LocalId) -> Operand {
        let Storage::Cell(var) = self.storage[local.0 as usize] else {
            unreachable!("a shared local has a cell")
        };
        Operand { var, last: false }
    }

    /// What a closure takes for a variable: its cell if it is shared, else its value.
    pub fn capture(&mut self, variable: Variable, shared: bool) -> Operand {
        let value = match self.place(variable) {
            Ok((Place::Shared, Some(cell))) if shared => cell,
            Ok((Place::SharedCapture(index), closure)) => {
                self.value(Op::Load(Place::Capture(index)), closure.as_slice(), Span::default())
            }
            _ => self.read(variable),
        };
        self.own(value)
    }

    /// A block in a scope of its own. If there is a `target`, the block's value jumps there.
    pub fn block(&mut self, block: &Block, target: Option<Label>) {
        self.scope(|builder, _| builder.statements(block, target));
    }

    pub fn statements(&mut self, block: &Block, target: Option<Label>) {
        let mut hoisted = false;
        for (index, statement) in block.statements.iter().enumerate() {
            match statement {
                Statement::Expr(expr) => self.effect(expr),
                Statement::Let(local, value) => {
                    let value = self.expr(value);
                    match (hoisted, self.function.locals[local.0 as usize].adopts_cell) {
                        (false, _) => self.declare(*local, value),
                        (true, false) => self.write(Variable::Local(*local), value),
                        (true, true) => self.assign_local(*local, self.cell(*local), value),
                    }
                }
                Statement::Defer(handler) => {
                    if !std::mem::replace(&mut hoisted, true) {
                        self.hoist(&block.statements[index..]);
                    }
                    self.handler(handler);
                }
            }
        }
        match (&block.value, target) {
            (Some(value), _) => self.deliver(value, target),
            (None, Some(_)) => self.deliver_null(target),
            (None, None) => {}
        }
    }

    /// Handlers run before any local of their block goes, so the locals that follow one are made, as null, before it.
    fn hoist(&mut self, statements: &[Statement]) {
        for statement in statements {
            if let Statement::Let(local, _) = statement {
                let null = self.constant(Constant::Null);
                if self.function.locals[local.0 as usize].adopts_cell {
                    let cell = self.mutable(null);
                    self.bind(*local, cell, Storage::Cell);
                } else {
                    self.declare_as(*local, null, true);
                }
            }
        }
    }

    fn handler(&mut self, handler: &Block) {
        let (selector, carried) = (self.new_var(Ownership::Plain), self.new_var(Ownership::Owned));
        let chosen = self.new_var(Ownership::Bool);
        let supersede = |builder: &mut Self| {
            builder.scope(|builder, skip| {
                let selector = Operand { var: selector, last: false };
                let is_suspended = builder.value(Op::Is(Test::Selector(0)), &[selector], Span::default());
                builder.jump_if(is_suspended, false, skip, Span::default());
                builder.emit(Op::SupersedeError, &[], Span::default());
            });
        };
        let body =
            self.nested(|builder| builder.on_error(|builder| builder.statements(handler, None), supersede));
        self.push(Node::Handler(Box::new(Handler { selector, carried, chosen, body })));
    }
}
