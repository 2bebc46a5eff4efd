//! The code of a box: its methods, the getters of its properties, and the method that initialises its fields.

use foldhash::HashMap;
use nyash_syntax::ast::{self, PropertyKind};

use super::scopes::Exits;
use super::spell::{sequence, when};
use super::{Lowering, Use, block, chain, constant, local};
use crate::compile::declare::BoxWork;
use crate::compile::fields::OwnFields;
use crate::hir::{
    Block, Catch, CompareOp, Constant, Expr, ExprKind, FunctionKind, ITERATOR, Link, LinkKind, LocalId,
    Statement, Target,
};
use crate::{Arities, BoxId, Field, FunctionId, Member, Role, Span, Symbol};

/// One step of a box's initialiser.
enum Initial<'t> {
    Field(Symbol, Span, &'t ast::Expr),
    /// The getter of a `birth_once` member.
    Read(FunctionId, Span),
}

const ME: LocalId = LocalId(0);

fn read_field(name: Symbol, span: Span) -> Expr {
    chain(local(ME, span), vec![Link { kind: LinkKind::Field(name), span }], span)
}

fn write_field(name: Symbol, value: Expr, span: Span) -> Statement {
    let kind = ExprKind::Assign(Box::new(Target::Field(local(ME, span), name)), Box::new(value));
    Statement::Expr(Expr { kind, span })
}

fn call_on_me(function: FunctionId, span: Span) -> Expr {
    Expr { kind: ExprKind::Call(function, vec![local(ME, span)]), span }
}

fn fields_of(member: &ast::Member) -> &[ast::Field] {
    match member {
        ast::Member::Field(field) => std::slice::from_ref(field),
        ast::Member::Fields { fields, .. } => fields,
        _ => &[],
    }
}

impl Lowering<'_> {
    pub(super) fn members(&mut self, work: &BoxWork) -> OwnFields {
        self.owner = Some(work.id);
        self.name_members(work.tree);
        let (mut own, mut initials) = (OwnFields::default(), Vec::new());
        for member in &work.tree.members {
            for field in fields_of(member) {
                let (name, span) = (self.intern(&field.name.name), field.name.span);
                let private_to = field.is_private.then_some(work.id);
                let hidden = self.compiler.builtins.is_compiling;
                own.declared.push(Field { name, span, weak: field.is_weak, hidden, private_to });
                initials.extend(field.value.as_ref().map(|value| Initial::Field(name, span, value)));
            }
            if let ast::Member::Property(tree) = member {
                let (name, function) = (self.intern(&tree.name.name), self.property(work.id, tree, &mut own));
                own.properties.push(Member {
                    name,
                    function,
                    takes: Arities::default(),
                    private_to: tree.is_private.then_some(work.id),
                    role: Role::Ordinary,
                    span: tree.name.span,
                });
                if tree.kind == PropertyKind::BirthOnce {
                    initials.push(Initial::Read(function, tree.name.span));
                }
            }
        }
        if !initials.is_empty() {
            let initialiser = self.initialiser(work.id, &initials, work.tree.span);
            self.compiler.program.boxes[work.id.0 as usize].initialisers.push(initialiser);
        }
        for &(id, method) in &work.methods {
            if method.name.name == ITERATOR {
                self.compiler.prelude();
            }
            self.named_function(id, method);
        }
        (self.owner, self.member_names) = Default::default();
        OwnFields { assigned: std::mem::take(&mut self.assigned), ..own }
    }

    /// A field may be named again, but a property needs a name of its own.
    fn name_members(&mut self, tree: &ast::BoxDecl) {
        let mut seen = HashMap::default();
        for member in &tree.members {
            let property =
                if let ast::Member::Property(property) = member { Some(&property.name) } else { None };
            for name in fields_of(member).iter().map(|field| &field.name).chain(property) {
                if let Some((first, was_property)) =
                    seen.insert(self.intern(&name.name), (name.span, property.is_some()))
                    && (was_property || property.is_some())
                {
                    self.compiler.report_twice(name, first);
                }
            }
        }
        self.member_names = seen.into_keys().collect();
    }

    fn hidden_method(
        &mut self,
        owner: BoxId,
        name: &str,
        span: Span,
        body: impl FnOnce(&mut Self) -> Block,
    ) -> FunctionId {
        let name = format!("{}.{name}", self.compiler.program[owner].name);
        let id = self.compiler.reserve_function(name, span, FunctionKind::Method, Some(owner), &[]);
        self.in_frame(id, body);
        id
    }

    fn initialiser(&mut self, owner: BoxId, initials: &[Initial], span: Span) -> FunctionId {
        self.hidden_method(owner, "<fields>", span, |this| {
            *this.scopes.exits() =
                Exits { barrier: Some("the initial value of a field"), ..Exits::default() };
            let statements = initials.iter().map(|initial| match *initial {
                Initial::Field(name, span, tree) => {
                    let value = this.expr(tree);
                    write_field(name, this.marked(value, span.to(tree.span)), span)
                }
                Initial::Read(getter, span) => Statement::Expr(call_on_me(getter, span)),
            });
            Block { statements: statements.collect(), value: None }
        })
    }

    /// Gives the getter.
    fn property(&mut self, owner: BoxId, tree: &ast::Property, own: &mut OwnFields) -> FunctionId {
        let name = &tree.name.name;
        let compute = self.hidden_method(owner, name, tree.body.span, |this| match &tree.body.kind {
            ast::ExprKind::Block(body) => this.block(body, Use::Value),
            _ => {
                let value = this.expr(&tree.body);
                block(Vec::new(), this.marked(value, tree.body.span))
            }
        });
        if tree.kind == PropertyKind::Computed {
            return compute;
        }
        // A box may have the name of one of its ancestors.
        let fields = ["state", "value", "error"].map(|part| {
            let name =
                self.intern(&format!("{}.{name}#{part}{}", self.compiler.program[owner].name, owner.0));
            own.declared.push(Field {
                name,
                span: tree.name.span,
                weak: false,
                hidden: true,
                private_to: None,
            });
            name
        });
        let getter = format!("{name}.<once>");
        self.hidden_method(owner, &getter, Span::default(), |this| this.remembering_getter(compute, fields))
    }

    /// The state is null at first, and then whether there is a value. While `compute` waits, another task may read the member too, and the
    /// first outcome stays. None of this code has a place in a trace.
    ///
    /// ```text
    /// if me.state == null {
    ///     try { local it = compute(me); if me.state == null { me.value = it; me.state = true } }
    ///     catch (e) { if me.state == null { me.error = e; me.state = false } }
    /// }
    /// if me.state { me.value } else { throw me.error }
    /// ```
    fn remembering_getter(&mut self, compute: FunctionId, [state, value, error]: [Symbol; 3]) -> Block {
        let span = Span::default();
        let expr = |kind| Expr { kind, span };
        let is_unknown =
            || read_field(state, span).compared(CompareOp::Equal, constant(Constant::Null, span));
        let remember = |field, outcome, has_value| {
            let writes = vec![
                write_field(field, local(outcome, span), span),
                write_field(state, constant(Constant::Bool(has_value), span), span),
            ];
            when(is_unknown(), sequence(writes, span))
        };
        let mut attempt = Vec::new();
        let computed = self.keep("#value", call_on_me(compute, span), &mut attempt);
        attempt.push(remember(value, computed, true));
        let caught = self.temporary("#error", span);
        let body = Block { statements: vec![remember(error, caught, false)], value: None };
        let catch = Catch { filter: None, binding: Some(caught), body };
        let first_read = (is_unknown(), expr(ExprKind::Try(Box::new(sequence(attempt, span)), vec![catch])));
        let raise = expr(ExprKind::Throw(Box::new(read_field(error, span))));
        let outcome =
            ExprKind::If(vec![(read_field(state, span), read_field(value, span))], Some(Box::new(raise)));
        block(vec![Statement::Expr(expr(ExprKind::If(vec![first_read], None)))], expr(outcome))
    }
}
