//! JoinIR and MIR as text.

use std::fmt::Write;

use nyash_model::hir::Constant;
use nyash_model::{FunctionId, Program};

use crate::graph::{BlockId, Graph, Inst, Terminator, ValueId};
use crate::join::{JoinFunction, Node, Operand, Scope, Var};
use crate::{MirFunction, Op, Place, Test};

/// Such as `Person.greet/0`.
pub fn function_name(program: &Program, id: FunctionId) -> String {
    format!("{}/{}", program[id].name, program[id].arity)
}

pub fn constant(program: &Program, constant: Constant) -> String {
    match constant {
        Constant::Null => "null".into(),
        Constant::Bool(value) => value.to_string(),
        Constant::Integer(value) => value.to_string(),
        Constant::Float(bits) => format!("{:?}", f64::from_bits(bits)),
        Constant::Text(text) => format!("{:?}", &program[text]),
        Constant::StaticBox(id) => program[id].name.clone(),
        Constant::Function(id) => function_name(program, id),
        Constant::Variant(id) => {
            format!("{}::{}", &program[program[id].enum_name], &program[program[id].name])
        }
    }
}

pub fn op(program: &Program, op: Op) -> String {
    let detail = match op {
        Op::Const(value) => constant(program, value),
        Op::Load(Place::Global(id)) | Op::Store(Place::Global(id)) => {
            format!("global {}", &program[program[id].name])
        }
        Op::BinOp(op) => op.symbol().into(),
        Op::Compare(op) => op.symbol().into(),
        Op::NewBox(id) | Op::Construct(id) | Op::Make(id) => program[id].name.clone(),
        Op::NewVariant(id) | Op::Is(Test::Variant(id)) => constant(program, Constant::Variant(id)),
        Op::NewClosure(id) | Op::Call(id) => function_name(program, id),
        Op::GetField(selector) | Op::SetField(selector) | Op::BoxCall(selector) => {
            program[selector.name].into()
        }
        Op::NewProvided(name) | Op::ExternCall(name) => program[name].into(),
        Op::Is(Test::Type(test)) | Op::ErrorFits(Some(test)) => program.name_of_test(test).into(),
        Op::ParentCall { parent, method } => {
            format!("{}.{}", &program[parent], method.map_or("birth", |method| &program[method]))
        }
        Op::Spread(callable) => self::op(program, callable.op()),
        Op::Fail(kind, message) | Op::Refuse(kind, message) => format!("{kind:?} {:?}", &program[message]),
        _ => return format!("{op:?}"),
    };
    let name: String = format!("{op:?}").chars().take_while(char::is_ascii_alphabetic).collect();
    format!("{name} {detail}")
}

fn list<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(", ")
}

fn bracketed(list: String) -> String {
    if list.is_empty() { list } else { format!("({list})") }
}

/// How the values of a graph are written.
pub trait Notation<V> {
    /// What is said after a value where it is defined.
    fn note(&self, value: &V) -> String;

    /// What stands for a value where it is used, in place of its number.
    fn literal(&self, _value: &V) -> Option<String> {
        None
    }
}

impl<V, F: Fn(&V) -> String> Notation<V> for F {
    fn note(&self, value: &V) -> String {
        self(value)
    }
}

/// An instruction, given the text of its operation.
pub fn inst<O, V>(graph: &Graph<O, V>, inst: &Inst<O>, op: &str, notation: &impl Notation<V>) -> String {
    let result = inst.result.map(|result| definition(graph, result, notation) + " = ").unwrap_or_default();
    let error = inst.error.map(|error| format!(" else bb{}", error.0)).unwrap_or_default();
    format!("{result}{op}{}{error}", bracketed(uses(graph, &inst.args, notation)))
}

fn definition<O, V>(graph: &Graph<O, V>, value: ValueId, notation: &impl Notation<V>) -> String {
    format!("%{}{}", value.0, notation.note(&graph[value]))
}

fn uses<O, V>(graph: &Graph<O, V>, values: &[ValueId], notation: &impl Notation<V>) -> String {
    list(values, |&value| notation.literal(&graph[value]).unwrap_or_else(|| format!("%{}", value.0)))
}

/// A block's heading and its lines.
pub fn block<O, V>(
    graph: &Graph<O, V>,
    id: BlockId,
    op: impl Fn(&Inst<O>) -> String,
    notation: &impl Notation<V>,
) -> (String, Vec<String>) {
    let block = &graph[id];
    let define = |&value: &ValueId| definition(graph, value, notation);
    let values = |values: &[ValueId]| uses(graph, values, notation);
    let heading = format!(
        "bb{}{}{}",
        id.0,
        bracketed(list(&block.params, define)),
        if block.cold { " cold" } else { "" }
    );
    let insts = block.insts.iter().map(|each| inst(graph, each, &op(each), notation));
    let end = match &block.end {
        Terminator::Jump(target, args) => format!("Jump bb{}{}", target.0, bracketed(values(args))),
        Terminator::Branch(condition, then, otherwise) => {
            format!("Branch {} bb{} bb{}", values(&[*condition]), then.0, otherwise.0)
        }
        Terminator::Return(results) => format!("Return {}", values(results)),
        end => format!("{end:?}"),
    };
    (heading, insts.chain([end]).collect())
}

/// A block's heading and its lines, as one text.
pub fn paragraph((heading, lines): (String, Vec<String>)) -> String {
    format!("{heading}:\n    {}\n", lines.join("\n    "))
}

pub fn function(program: &Program, function: &MirFunction) -> String {
    let name =
        |info: &crate::ValueInfo| info.name.map(|name| format!(" {}", &program[name])).unwrap_or_default();
    let blocks =
        function.graph.block_ids().map(|id| block(&function.graph, id, |inst| op(program, inst.op), &name));
    let blocks: String = blocks.map(paragraph).collect();
    format!("function {} {{\n{blocks}}}\n", function_name(program, function.id))
}

pub fn join_function(program: &Program, function: &JoinFunction) -> String {
    let mut printer = JoinPrinter { program, function, out: String::new() };
    let inputs = printer.vars(&(0..function.inputs).map(Var).collect::<Vec<_>>());
    printer.line(0, &format!("function {}({inputs})", function_name(program, function.id)));
    printer.scope(&function.body, 1);
    printer.out
}

struct JoinPrinter<'a> {
    program: &'a Program,
    function: &'a JoinFunction,
    out: String,
}

impl JoinPrinter<'_> {
    fn line(&mut self, depth: usize, text: &str) {
        _ = writeln!(self.out, "{}{text}", "  ".repeat(depth));
    }

    fn var(&self, var: Var) -> String {
        self.function.vars[var.0 as usize]
            .name
            .map_or_else(|| format!("t{}", var.0), |name| self.program[name].into())
    }

    fn vars(&self, vars: &[Var]) -> String {
        list(vars, |&var| self.var(var))
    }

    fn operands(&self, operands: &[Operand]) -> String {
        bracketed(list(operands, |operand| self.var(operand.var)))
    }

    fn scope(&mut self, scope: &Scope, depth: usize) {
        let params = self.vars(&[&scope.params, scope.result.as_slice()].concat());
        self.line(
            depth,
            &format!("{} L{}({params})", if scope.catches { "try" } else { "join" }, scope.label.0),
        );
        self.nodes(&scope.body, depth + 1);
    }

    fn nodes(&mut self, nodes: &[Node], depth: usize) {
        for node in nodes {
            let (text, body) = match node {
                Node::Scope(scope) => {
                    self.scope(scope, depth);
                    continue;
                }
                Node::Loop(looped) => {
                    let boundary = &looped.boundary;
                    let exits = list(&boundary.exit_bindings, |(label, vars)| {
                        format!("L{}({})", label.0, self.vars(vars))
                    });
                    let (invariants, carriers) =
                        (self.vars(&boundary.invariants), self.vars(&boundary.carriers));
                    let label = looped.label.0;
                    let text = format!(
                        "loop L{label} invariants: [{invariants}] carriers: [{carriers}] exit bindings: [{exits}]"
                    );
                    (text, &looped.body[..])
                }
                Node::Handler(handler) => (
                    format!("handler({})", self.vars(&[handler.selector, handler.carried])),
                    &handler.body[..],
                ),
                Node::Inst { result, op: operation, args, .. } => {
                    let result = result.map(|var| self.var(var) + " = ").unwrap_or_default();
                    (format!("{result}{}{}", op(self.program, *operation), self.operands(args)), &[][..])
                }
                Node::Mutable(var) => (format!("mutable {}", self.var(*var)), &[][..]),
                Node::Assign(var, value) => {
                    (format!("{} := {}", self.var(*var), self.var(value.var)), &[][..])
                }
                Node::Jump(label, value) => {
                    (format!("jump L{}{}", label.0, self.operands(value.as_slice())), &[][..])
                }
                Node::JumpIf { condition, is, label } => (
                    format!(
                        "jump L{} {} {}",
                        label.0,
                        if *is { "if" } else { "unless" },
                        self.var(*condition)
                    ),
                    &[][..],
                ),
                Node::Extent(_) => ("extent".into(), &[][..]),
                Node::Raise => ("raise".into(), &[][..]),
            };
            self.line(depth, &text);
            self.nodes(body, depth + 1);
        }
    }
}
