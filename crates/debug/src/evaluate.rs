//! Evaluates a user's expression in a frame.
//!
//! A program cannot gain code while it runs. So this walks the syntax tree, asks `names` what each name means, and leaves each
//! operation to the kernel's general route. What would need code of its own, such as a lambda, is refused.

use nyash_kernel::protocol::method;
use nyash_kernel::{Access, ErrorKind, Outcome, Raised, Selector, Session, Value, unchecked};
use nyash_model::hir::{BinaryOp, CompareOp, Constant, Function, POWER, UnaryOp};
use nyash_model::{Declared, FileId, Sought, TypeTest, Variant, VariantId};
use nyash_syntax::ast::{self, Expr, ExprKind, Item, Link, LinkKind, Parts, Segment, Stmt, StmtKind};

use crate::Part;

/// So few bytes cannot be nested deeply enough to fill the stack that is left at a stop.
const MAX_LENGTH: usize = 2000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Care {
    MayRunCode,
    /// For what the user has only pointed at: names, stored fields, and the items of arrays and maps.
    OnlyLooks,
}

pub(crate) struct Expression {
    pub text: String,
    pub tree: Expr,
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("an expression may have at most {MAX_LENGTH} bytes"));
        }
        // In brackets a map is no block, and an assignment is an expression. The line break ends any comment.
        let parse = |text: String| nyash_kernel::on_large_stack(|| nyash_syntax::parse(FileId(0), &text));
        let parsed = parse(format!("({text}\n)")).map_err(|error| error.to_string())?;
        if let ([Item::Stmt(Stmt { kind: StmtKind::Expr(tree), .. })], []) =
            (&*parsed.file.items, &*parsed.diagnostics)
            && matches!(tree.kind, ExprKind::Paren(_))
        {
            return Ok(Self { text: text.trim().into(), tree: tree.clone() });
        }
        let alone = parse(text.into()).map_err(|error| error.to_string())?;
        Err(match alone.diagnostics.first() {
            Some(error) => format!("syntax error: {}", error.message),
            None => "expected one expression".into(),
        })
    }
}

pub(crate) struct Scope<'a> {
    pub session: &'a Session,
    /// Names mean what they do in its file and its box.
    pub function: &'a Function,
    /// They are read at each use and never kept, since a call may assign them.
    pub locals: &'a dyn Fn() -> Vec<Part>,
    pub care: Care,
}

impl Scope<'_> {
    pub fn value(&self, tree: &Expr) -> Outcome {
        let session = self.session;
        match &tree.kind {
            ExprKind::Null => Ok(Value::NULL),
            &ExprKind::Bool(value) => Ok(value.into()),
            &ExprKind::Integer(value) => Ok(value.into()),
            &ExprKind::Float(value) => Ok(value.into()),
            ExprKind::String(text) => session.text(text),
            ExprKind::Paren(inner) => self.value(inner),
            ExprKind::Me => self.local("me").ok_or_else(|| self.unknown("me")),
            ExprKind::Name(_) => self.chain(tree, &[], false),
            ExprKind::Chain { base, links } => self.chain(base, links, false),
            _ if self.care == Care::OnlyLooks => Err(self.would_run_code()),
            ExprKind::Interpolation(segments) => {
                let parts = segments.iter().map(|segment| match segment {
                    Segment::Text(text) => session.text(text),
                    Segment::Value { value, spec: None } => session.display(&self.value(value)?),
                    Segment::Value { .. } => Err(self.refuse("a format after `:`")),
                });
                session.join(&parts.collect::<Result<Vec<_>, _>>()?)
            }
            ExprKind::Array(elements) => session.array_literal(self.values(elements)?.into_iter()),
            ExprKind::Map(entries) => session.map_literal(
                &self.values(entries.iter().flat_map(|entry| entry.key.iter().chain([&entry.value])))?,
            ),
            ExprKind::Tuple(parts) => {
                let id = self.variant(|variant| variant.is_tuple && variant.parts as usize == parts.len());
                self.assemble(
                    id.ok_or_else(|| self.refuse("a tuple of a length that the program has not"))?,
                    parts.iter(),
                )
            }
            ExprKind::Variant(tree) => self.enum_value(tree),
            ExprKind::New(new) => {
                let class = match self.declared_path(&new.name) {
                    Some(Declared::Box(id)) if !session.program()[id].is_static => {
                        session.runtime().box_class(id)
                    }
                    Some(Declared::Box(id)) if new.args.is_empty() => {
                        return Ok(session.constant(Constant::StaticBox(id)));
                    }
                    _ => session.provided_class(&new.name.ident.name)?,
                };
                session.ny_new_box(class, &self.values(&new.args)?)
            }
            ExprKind::Assign(assign) => self.assign(assign),
            ExprKind::Unary { op, operand } => self.unary(*op, &self.value(operand)?),
            ExprKind::Binary { first, rest } => self.operations(first, rest),
            ExprKind::Conditional { branches, otherwise } => {
                for (condition, then) in branches {
                    if session.truth(&self.value(condition)?)? {
                        return self.value(then);
                    }
                }
                self.value(otherwise)
            }
            ExprKind::Lambda(_) => Err(self.refuse("a lambda")),
            ExprKind::Range(_) => Err(self.refuse("a range")),
            ExprKind::Spread(_) => Err(self.refuse("`...`")),
            ExprKind::Pipe { .. } => Err(self.refuse("`|>`")),
            ExprKind::From(_) | ExprKind::ExternCall(_) => Err(self.refuse("`from` or `externcall`")),
            ExprKind::Block(_)
            | ExprKind::If(_)
            | ExprKind::Match(_)
            | ExprKind::Try(_)
            | ExprKind::Error => Err(self.refuse("a block, `if`, `match` or `try`")),
        }
    }

    fn values<'t>(&self, trees: impl IntoIterator<Item = &'t Expr>) -> Result<Vec<Value>, Raised> {
        trees.into_iter().map(|tree| self.value(tree)).collect()
    }

    pub fn arguments(&self, trees: &[Expr]) -> Result<Vec<Value>, Raised> {
        if self.care == Care::OnlyLooks { Err(self.would_run_code()) } else { self.values(trees) }
    }

    fn refuse(&self, what: &str) -> Raised {
        self.session.raise(ErrorKind::Value, format!("the debugger cannot evaluate {what}"))
    }

    fn would_run_code(&self) -> Raised {
        self.refuse("this unasked, since it might run the program's code")
    }

    /// A map's absent key is null beside a `?.`, and in the last link if that `is_before_default`.
    fn chain(&self, base: &Expr, mut links: &[Link], is_before_default: bool) -> Outcome {
        let session = self.session;
        let mut value = match &base.kind {
            ExprKind::Name(name) => self.named(name, &mut links)?,
            _ => self.value(base)?,
        };
        let skips = |link: &Link| {
            matches!(
                link.kind,
                LinkKind::Field { null_safe: true, .. } | LinkKind::Method { null_safe: true, .. }
            )
        };
        for (at, link) in links.iter().enumerate() {
            if skips(link) && value.is_null() {
                break;
            }
            value = match &link.kind {
                LinkKind::Field { name, .. } => {
                    let forgives = skips(link) || links.get(at + 1).map_or(is_before_default, skips);
                    match forgives && session.runtime().passes(value.class(), TypeTest::Entries) {
                        true => self.call(&value, method::GET, &[session.text(&name.name)?])?,
                        false => self.field(&value, &name.name)?,
                    }
                }
                LinkKind::Method { name, args, .. } => {
                    self.call(&value, &name.name, &self.arguments(args)?)?
                }
                LinkKind::Call(args) => session.call_value(&value, &self.arguments(args)?)?,
                LinkKind::Index(index) => {
                    self.expect_plain_data(&value)?;
                    self.call(&value, method::GET, &[self.value(index)?])?
                }
                LinkKind::Propagate => return Err(self.refuse("`?`")),
            };
        }
        Ok(value)
    }

    fn expect_plain_data(&self, value: &Value) -> Result<(), Raised> {
        let is_data =
            value.as_list().is_some() || value.as_map().is_some() || self.session.as_tuple(value).is_some();
        if is_data || self.care == Care::MayRunCode { Ok(()) } else { Err(self.would_run_code()) }
    }

    /// The debugger sees private members too, from whichever box declares them.
    fn selector(&self, receiver: &Value, name: &str, arity: Option<usize>) -> Option<Selector> {
        let program = self.session.program();
        let declaration = &program[self.session.runtime().declared_box(receiver.class())?];
        let member = arity
            .and_then(|arity| declaration.methods.get(name, arity))
            .or(declaration.properties.get(name, 0));
        let field = || declaration.fields.iter().find(|field| program[field.name] == *name)?.private_to;
        let from = member.map_or_else(field, |member| member.private_to);
        Some(Selector { name: program.names.find(name)?, from: from.or(self.function.owner) })
    }

    fn field(&self, receiver: &Value, name: &str) -> Outcome {
        let selector = self.selector(receiver, name, None);
        match self.session.runtime().resolve_field(
            receiver.class(),
            name,
            selector.and_then(|known| known.from),
        ) {
            Access::Property(_) if self.care == Care::OnlyLooks => return Err(self.would_run_code()),
            Access::Entry => self.expect_plain_data(receiver)?,
            _ => {}
        }
        match selector {
            Some(selector) => self.session.get_field(receiver, selector),
            None => self.session.get_field_named(receiver, name),
        }
    }

    pub fn call(&self, receiver: &Value, name: &str, args: &[Value]) -> Outcome {
        match self.selector(receiver, name, Some(args.len())) {
            Some(selector) => self.session.ny_call_method(receiver, selector, args),
            None => self.session.call_method(receiver, name, args),
        }
    }

    fn variant(&self, is_wanted: impl Fn(&Variant) -> bool) -> Option<VariantId> {
        self.session.program().variants.iter().position(is_wanted).map(|at| VariantId(at as u32))
    }

    fn assemble<'t>(&self, id: VariantId, parts: impl Iterator<Item = &'t Expr>) -> Outcome {
        let (parts, variant) = (self.values(parts)?, &self.session.program()[id]);
        if parts.len() != variant.parts as usize {
            let name = &self.session.program()[variant.name];
            return Err(self
                .session
                .raise(ErrorKind::Argument, format!("these are not the parts of `{name}`")));
        }
        // SAFETY: they are as many as it has, and have been evaluated.
        Ok(unsafe { unchecked::variant(self.session, id, parts.into_iter()) })
    }

    fn enum_value(&self, tree: &ast::VariantValue) -> Outcome {
        let (program, owner) = (self.session.program(), self.declared_path(&tree.enum_name));
        let id = self.variant(|each| {
            owner == Some(Declared::Enum(each.enum_type)) && program[each.name] == *tree.name.name
        });
        let id = id.ok_or_else(|| self.unknown(&format!("{}::{}", tree.enum_name, tree.name.name)))?;
        match &tree.parts {
            Parts::None => self.assemble(id, std::iter::empty()),
            Parts::Positional(parts) => self.assemble(id, parts.iter()),
            Parts::Named(parts) => {
                let given = |&name| {
                    parts.iter().find(|(known, _)| *known.name == program[name]).map(|(_, part)| part)
                };
                let names =
                    program[id].part_names.iter().filter(|_| parts.len() == program[id].part_names.len());
                self.assemble(id, names.filter_map(given))
            }
        }
    }

    fn assign(&self, tree: &ast::Assign) -> Outcome {
        let session = self.session;
        if tree.op.is_some() {
            return Err(self.refuse("`+=` and its kin; write `=`"));
        }
        let (base, links) = match &tree.target.kind {
            ExprKind::Chain { base, links } => (&**base, &links[..]),
            _ => (&tree.target, &[][..]),
        };
        let Some((last, links)) = links.split_last() else {
            let ExprKind::Name(name) = &base.kind else { return Err(self.refuse("this assignment")) };
            return match self.declared(None, name, Sought::Anything).filter(|_| self.local(name).is_none()) {
                Some(Declared::Global(id)) => {
                    self.value(&tree.value).inspect(|value| session.set_global(id, value.clone()))
                }
                _ => {
                    Err(session
                        .raise(ErrorKind::Value, "the debugger assigns only globals, fields and items"))
                }
            };
        };
        let receiver = self.chain(base, links, false)?;
        let index = if let LinkKind::Index(index) = &last.kind { self.value(index)? } else { Value::NULL };
        let value = self.value(&tree.value)?;
        match &last.kind {
            LinkKind::Field { name, .. } => match self.selector(&receiver, &name.name, None) {
                Some(selector) => session.set_field(&receiver, selector, value.clone())?,
                None => session.set_field_named(&receiver, &name.name, value.clone())?,
            },
            _ => drop(self.call(&receiver, method::SET, &[index, value.clone()])?),
        }
        Ok(value)
    }

    /// Whether the box has a method of its own for an operator.
    fn declares(&self, value: &Value, symbol: &str, arity: u32) -> bool {
        let name = self.session.program().operator(symbol, arity);
        name.is_some_and(|name| self.session.runtime().passes(value.class(), TypeTest::Method(name, arity)))
    }

    fn unary(&self, op: ast::UnaryOp, operand: &Value) -> Outcome {
        let op = match op {
            ast::UnaryOp::Negate if self.declares(operand, "-", 0) => return self.call(operand, "-", &[]),
            ast::UnaryOp::Negate => UnaryOp::Negate,
            ast::UnaryOp::Not => UnaryOp::Not,
            ast::UnaryOp::BitNot => UnaryOp::Invert,
            ast::UnaryOp::Weak => UnaryOp::Weak,
            ast::UnaryOp::Await if !operand.is_ready() => {
                return Err(self.refuse("`await` while all tasks are stopped"));
            }
            ast::UnaryOp::Await => UnaryOp::Await,
        };
        self.session.unary(op, operand)
    }

    fn operations(&self, first: &Expr, rest: &[ast::Operation]) -> Outcome {
        use ast::BinaryOp::{And, Coalesce, Or};
        let session = self.session;
        let operand = |mut tree: &Expr, next: usize| {
            while let ExprKind::Paren(inner) = &tree.kind {
                tree = inner;
            }
            let ExprKind::Chain { base, links } = &tree.kind else { return self.value(tree) };
            self.chain(base, links, rest.get(next).is_some_and(|next| next.op == Coalesce))
        };
        let mut left = operand(first, 0)?;
        for (at, step) in rest.iter().enumerate() {
            let right = || operand(&step.operand, at + 1);
            left = match step.op {
                Coalesce if left.is_null() => right()?,
                Coalesce => left,
                And => (session.truth(&left)? && session.truth(&right()?)?).into(),
                Or => (session.truth(&left)? || session.truth(&right()?)?).into(),
                op => self.operate(op.symbol(), left, right()?)?,
            };
        }
        Ok(left)
    }

    fn operate(&self, symbol: &str, left: Value, right: Value) -> Outcome {
        let session = self.session;
        if let Some(op) = CompareOp::ALL.into_iter().find(|op| op.symbol() == symbol) {
            return session.compare(op, &left, &right).map(Value::from);
        }
        match BinaryOp::ALL.into_iter().find(|op| op.symbol() == symbol) {
            Some(_) if self.declares(&left, symbol, 1) => self.call(&left, symbol, &[right]),
            Some(op) => session.binary(op, &left, &right),
            None if left.as_integer().is_some() && right.as_integer() >= Some(0) => {
                self.call(&left, POWER, &[right])
            }
            None => session.call_extern("MathBox.pow", &[left, right]),
        }
    }
}
