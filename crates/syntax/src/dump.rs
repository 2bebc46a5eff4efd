//! The tree as text: one declaration or statement a line, with each operation in parentheses.
//!
//! A dump holds everything that gives a program its meaning and no places, so two sources that differ only in
//! layout and spelling have the same dump.

use std::fmt::Write;

use crate::ast::*;

pub fn dump(file: &File) -> String {
    let mut printer = Printer { out: String::new(), indent: 0 };
    for item in &file.items {
        item.print(&mut printer);
        printer.out.push('\n');
    }
    printer.out
}

struct Printer {
    out: String,
    indent: usize,
}

trait Print {
    fn print(&self, p: &mut Printer);
}

/// Prints each part in turn.
macro_rules! put {
    ($p:expr, $($part:expr),+) => {{ $($part.print($p);)+ }};
}

/// Prints the part after the text, if there is a part.
struct After<'a, Node>(&'a str, &'a Option<Node>);

/// Prints each part after a space.
struct Spaced<'a, Node>(&'a [Node]);

/// Prints the parts in braces, one a line.
struct Lines<'a, Node>(&'a [Node]);

/// Prints a value as Rust shows it.
struct Shown<Value>(Value);

fn flag(set: bool, text: &str) -> &str {
    if set { text } else { "" }
}

impl<Node: Print> Print for After<'_, Node> {
    fn print(&self, p: &mut Printer) {
        if let Some(node) = self.1 {
            put!(p, self.0, node);
        }
    }
}

impl<Node: Print> Print for Spaced<'_, Node> {
    fn print(&self, p: &mut Printer) {
        self.0.iter().for_each(|node| put!(p, " ", node));
    }
}

impl<Node: Print> Print for Lines<'_, Node> {
    fn print(&self, p: &mut Printer) {
        let new_line = |p: &mut Printer| {
            p.out.push('\n');
            p.out.extend(std::iter::repeat_n("  ", p.indent));
        };
        p.out.push('{');
        p.indent += 1;
        for node in self.0 {
            new_line(p);
            node.print(p);
        }
        p.indent -= 1;
        if !self.0.is_empty() {
            new_line(p);
        }
        p.out.push('}');
    }
}

impl<Value: std::fmt::Debug> Print for Shown<Value> {
    fn print(&self, p: &mut Printer) {
        // Writing to a string cannot fail.
        let _ = write!(p.out, "{:?}", self.0);
    }
}

impl Print for str {
    fn print(&self, p: &mut Printer) {
        p.out.push_str(self);
    }
}

impl<Node: Print> Print for Box<Node> {
    fn print(&self, p: &mut Printer) {
        Node::print(self, p);
    }
}

impl<Node: Print> Print for [Node] {
    fn print(&self, p: &mut Printer) {
        for (index, node) in self.iter().enumerate() {
            put!(p, flag(index > 0, ", "), node);
        }
    }
}

impl<A: Print, B: Print> Print for (A, B) {
    fn print(&self, p: &mut Printer) {
        put!(p, self.0, " => ", self.1);
    }
}

impl<P: Print, N: Print> Print for Parts<P, N> {
    fn print(&self, p: &mut Printer) {
        match self {
            Parts::None => {}
            Parts::Positional(parts) => put!(p, "(", parts, ")"),
            Parts::Named(parts) => put!(p, "{", parts, "}"),
        }
    }
}

/// Gives each node the parts that it prints as.
macro_rules! prints {
    ($($node:ident($this:ident) => $($part:expr),+;)+) => {$(
        impl Print for $node {
            fn print(&self, p: &mut Printer) {
                let $this = self;
                put!(p, $($part),+)
            }
        }
    )+};
}

prints! {
    Ident(n) => n.name;
    Path(n) => After("", &n.alias), flag(n.alias.is_some(), "."), n.ident;
    Type(n) => n.text;
    Param(n) => flag(n.is_rest, "..."), n.binder, After(": ", &n.annotation), After(" = ", &n.default);
    Part(n) => n.name, After(": ", &n.annotation);
    Using(n) => "using ", Shown(&n.target), After(" as ", &n.alias);
    WrittenSignature(n) => After("", &n.generics), "(", n.params, ")", After(": ", &n.result);
    Function(n) => flag(n.is_private, "private "), flag(n.is_static, "static "), flag(n.is_override, "override "),
        "function ", After("", &n.owner), flag(n.owner.is_some(), "."), n.name, n.signature, " ", n.body;
    BoxDecl(n) => flag(n.is_private, "private "), flag(n.is_static, "static "), "box ", n.name, After("", &n.generics),
        flag(!n.parents.is_empty(), " from "), n.parents,
        flag(!n.interfaces.is_empty(), " implements "), n.interfaces, " ", Lines(&n.members);
    Field(n) => flag(n.is_private, "private "), flag(n.is_weak, "weak "), "field ", n.name,
        After(": ", &n.annotation), After(" = ", &n.value);
    Property(n) => flag(n.is_private, "private "), "property ", Shown(n.kind), " ", n.name,
        After(": ", &n.annotation), " ", n.body;
    Interface(n) => flag(n.is_private, "private "), "interface ", n.name, After("", &n.generics), " ", Lines(&n.methods);
    InterfaceMethod(n) => n.name, n.signature;
    Enum(n) => flag(n.is_private, "private "), "enum ", n.name, After("", &n.generics), " ", Lines(&n.variants);
    Variant(n) => n.name, n.parts;
    Block(n) => Lines(&n.statements);
    Assign(n) => "(", n.op.map_or("", BinaryOp::symbol), "= ", n.target, " ", n.value, ")";
    For(n) => "for ", After("", &n.key), flag(n.key.is_some(), ", "), n.variable, " in ", n.source, " ", n.body;
    Unpack(n) => "(= ", n.pattern, " ", n.value, ")";
    Range(n) => n.start, "..", flag(n.is_inclusive, "="), n.end, After(" step ", &n.step);
    Entry(n) => After("", &n.key), flag(n.key.is_some(), " => "), n.value;
    Operation(n) => n.op.symbol(), " ", n.operand;
    Arm(n) => n.pattern, After(" if ", &n.guard), " => ", n.body;
    Catch(n) => "catch", After(" kind ", &n.kind), After(" ", &n.name), " ", n.body;
}

impl<Name: Print> Print for Variable<Name> {
    fn print(&self, p: &mut Printer) {
        put!(p, self.name, After(": ", &self.annotation), After(" = ", &self.value));
    }
}

impl Print for Binder {
    fn print(&self, p: &mut Printer) {
        match self {
            Binder::Name(name) => name.print(p),
            Binder::Pattern(pattern) => pattern.print(p),
        }
    }
}

impl Print for Item {
    fn print(&self, p: &mut Printer) {
        match self {
            Item::Global(global) => put!(p, flag(global.is_private, "private "), "global ", global.variables),
            Item::Function(function) => function.print(p),
            Item::Box(declaration) => declaration.print(p),
            Item::Interface(interface) => interface.print(p),
            Item::Enum(declaration) => declaration.print(p),
            Item::Stmt(statement) => statement.print(p),
        }
    }
}

impl Print for Member {
    fn print(&self, p: &mut Printer) {
        match self {
            Member::Field(field) => field.print(p),
            Member::Fields { fields, .. } => put!(p, "fields ", Lines(fields)),
            Member::Property(property) => property.print(p),
            Member::Method(method) => method.print(p),
            Member::Using(using) => using.print(p),
        }
    }
}

impl Print for Stmt {
    fn print(&self, p: &mut Printer) {
        match &self.kind {
            StmtKind::Expr(value) => value.print(p),
            StmtKind::Local { variables, fini } => put!(p, "local ", variables, After(" fini ", fini)),
            StmtKind::Assign(assignment) => assignment.print(p),
            StmtKind::Unpack(unpacking) => unpacking.print(p),
            StmtKind::Nowait(variable) => put!(p, "nowait ", variable),
            StmtKind::Function(function) => function.print(p),
            StmtKind::Loop(node) => put!(p, "loop", After(" ", &node.condition), " ", node.body),
            StmtKind::For(node) => node.print(p),
            StmtKind::Break => "break".print(p),
            StmtKind::Continue => "continue".print(p),
            StmtKind::Return(value) => put!(p, "return", After(" ", value)),
            StmtKind::Yield(value) => put!(p, "(yield", After(" ", value), ")"),
            StmtKind::Throw(value) => put!(p, "throw ", value),
            StmtKind::Fini(block) => put!(p, "fini ", block),
            StmtKind::Using(using) => using.print(p),
        }
    }
}

impl Print for Expr {
    fn print(&self, p: &mut Printer) {
        match &self.kind {
            ExprKind::Null => "null".print(p),
            ExprKind::Bool(value) => Shown(value).print(p),
            ExprKind::Integer(value) => Shown(value).print(p),
            ExprKind::Float(value) => Shown(value).print(p),
            ExprKind::String(value) => Shown(value).print(p),
            ExprKind::Interpolation(segments) => put!(p, "(format", Spaced(segments), ")"),
            ExprKind::Name(name) => name.print(p),
            ExprKind::Me => "me".print(p),
            ExprKind::Array(elements) => put!(p, "[", elements, "]"),
            ExprKind::Tuple(parts) => put!(p, "(tuple", Spaced(parts), ")"),
            ExprKind::Range(range) => put!(p, "(range ", range, ")"),
            ExprKind::Spread(items) => put!(p, "...", items),
            ExprKind::Map(entries) => put!(p, "%{", entries, "}"),
            ExprKind::Lambda(lambda) => put!(p, "(fn ", lambda.signature, " ", lambda.body, ")"),
            ExprKind::New(new) => {
                put!(p, "(new ", new.name, After("", &new.generics), Spaced(&new.args), ")")
            }
            ExprKind::From(call) => put!(p, "(from ", call.parent, ".", call.method, Spaced(&call.args), ")"),
            ExprKind::ExternCall(call) => put!(p, "(extern ", Shown(&call.symbol), Spaced(&call.args), ")"),
            ExprKind::Variant(value) => put!(p, value.enum_name, "::", value.name, value.parts),
            ExprKind::Paren(inner) => put!(p, "(paren ", inner, ")"),
            ExprKind::Assign(assignment) => assignment.print(p),
            ExprKind::Unary { op, operand } => put!(p, "(", Shown(op), " ", operand, ")"),
            ExprKind::Binary { first, rest } => put!(p, "(", first, Spaced(rest), ")"),
            ExprKind::Pipe { value, stages } => put!(p, "(pipe ", value, Spaced(stages), ")"),
            ExprKind::Conditional { branches, otherwise } => {
                put!(p, "(? ", branches, " else ", otherwise, ")")
            }
            ExprKind::Chain { base, links } => put!(p, "(chain ", base, Spaced(links), ")"),
            ExprKind::Block(block) => block.print(p),
            ExprKind::If(node) => put!(p, "(if ", node.branches, After(" else ", &node.otherwise), ")"),
            ExprKind::Match(node) => put!(p, "(match ", node.subject, " ", Lines(&node.arms), ")"),
            ExprKind::Try(node) => {
                put!(p, "(try ", node.body, Spaced(&node.catches), After(" cleanup ", &node.cleanup), ")")
            }
            ExprKind::Error => "<error>".print(p),
        }
    }
}

impl Print for Link {
    fn print(&self, p: &mut Printer) {
        match &self.kind {
            LinkKind::Field { name, null_safe } => put!(p, flag(*null_safe, "?"), ".", name),
            LinkKind::Method { name, args, null_safe } => {
                put!(p, flag(*null_safe, "?"), ".", name, "(", args, ")")
            }
            LinkKind::Call(args) => put!(p, "call(", args, ")"),
            LinkKind::Index(index) => put!(p, "index(", index, ")"),
            LinkKind::Propagate => "?".print(p),
        }
    }
}

impl Print for Segment {
    fn print(&self, p: &mut Printer) {
        match self {
            Segment::Text(text) => Shown(text).print(p),
            Segment::Value { value, spec } => put!(p, "{", value, After(":", spec), "}"),
        }
    }
}

impl Print for FormatSpec {
    fn print(&self, p: &mut Printer) {
        p.out.extend(self.fill);
        p.out.extend(self.align.map(|align| match align {
            Align::Left => '<',
            Align::Right => '>',
            Align::Centre => '^',
        }));
        p.out.extend(self.sign);
        put!(p, flag(self.zero, "0"), After("", &self.width), flag(self.grouped, ","));
        After(".", &self.digits).print(p);
        p.out.extend(self.letter);
    }
}

impl Print for Size {
    fn print(&self, p: &mut Printer) {
        match self {
            Size::Fixed(size) => Shown(size).print(p),
            Size::Computed(size) => put!(p, "{", size, "}"),
        }
    }
}

impl Print for Pattern {
    fn print(&self, p: &mut Printer) {
        match &self.kind {
            PatternKind::Wildcard => "_".print(p),
            PatternKind::Literal(value) => value.print(p),
            PatternKind::Binding(name) => name.print(p),
            PatternKind::Named(n) => {
                put!(p, After("", &n.enum_name), flag(n.enum_name.is_some(), "::"), n.name, n.parts)
            }
            PatternKind::Alternatives(patterns) => put!(p, "(or", Spaced(patterns), ")"),
            PatternKind::Sequence { parts, .. } => put!(p, "[", parts, "]"),
            PatternKind::Rest(rest) => put!(p, "...", After("", rest)),
            PatternKind::Keys(parts) => put!(p, "{", parts, "}"),
            PatternKind::Target(target) => target.print(p),
        }
    }
}
