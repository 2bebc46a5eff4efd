//! `new`, `from` and the values of enums.

use foldhash::HashMap;
use nyash_syntax::ast::{self, Ident, Parts, Path};

use super::spread::{count, unspread};
use super::{Checked, Lowering, block, block_expr, chain, constant, local};
use crate::Role;
use crate::compile::hints::{with_hint, wrong_arity};
use crate::compile::methods::UNIVERSAL;
use crate::hir::{
    BinaryOp, Block, CompareOp, Constant, Expr, ExprKind, Fault, FunctionKind, ITERATOR, Link, LinkKind,
    Primitive, Statement,
};
use crate::{Arities, BoxId, Declared, Diagnostic, Referent, Span, Symbol, VariantId};

impl Lowering<'_> {
    #[inline(never)]
    pub(super) fn instantiation(&mut self, tree: &ast::New, span: Span) -> Expr {
        let args = self.arguments(&tree.args);
        let (path, name) = (&tree.name, self.intern(&tree.name.ident.name));
        let found = self.compiler.box_named(path);
        if let Some(fault) = self.fault_of_path(path, &found) {
            return self.fail(Fault::Name, fault, args, span);
        }
        let id = match found {
            Err(error) => return self.refuse(*error),
            Ok(Some(Declared::Box(id))) => id,
            Ok(Some(what)) => {
                let message = format!("`new` makes boxes, but `{path}` is {}", what.describe());
                return self.fail(Fault::Type, message, args, span);
            }
            Ok(None) if let Some(hint) = self.compiler.type_out_of_reach(name, span) => {
                return self.fail(Fault::Name, format!("no box named `{path}`; {hint}"), args, span);
            }
            Ok(None) => {
                self.compiler.use_library_type(name);
                return Expr { kind: ExprKind::NewProvided(name, args), span };
            }
        };
        match (self.compiler.program[id].is_static, args.len()) {
            _ if self.compiler.builtins.is_compiling => {
                Expr { kind: ExprKind::Primitive(Primitive::Make(id), args), span }
            }
            (false, _) => Expr { kind: ExprKind::New(id, args), span },
            (true, 0) => constant(Constant::StaticBox(id), span),
            (true, given) => self.fail(
                Fault::Argument,
                wrong_arity(&format!("new {path}"), given, [Arities::default()]),
                args,
                span,
            ),
        }
    }

    /// Why a path for which that was `found` raises, if it starts with an alias whose file is missing.
    fn fault_of_path(&mut self, path: &Path, found: &Checked<Option<Declared>>) -> Option<String> {
        let is_known = path.alias.is_none()
            && (!matches!(found, Ok(None))
                || self.compiler.program.namespace.library.has_type(&path.ident.name));
        if is_known { None } else { self.compiler.fault_of_alias(path) }
    }

    /// `from Parent.method(args)`
    #[inline(never)]
    pub(super) fn parent_call(&mut self, tree: &ast::FromCall, span: Span) -> Expr {
        let mut args = self.arguments(&tree.args);
        let Some(owner) = self.owner else {
            return self.refuse(Diagnostic::error(span, "`from` is outside a box"));
        };
        let me = self.receiver(span);
        let (parent, method) = (self.intern(&tree.parent.ident.name), self.intern(&tree.method.name));
        let found = self.compiler.box_named(&tree.parent);
        let program = &self.compiler.program;
        let library_ancestors = &self.compiler.boxes[owner.0 as usize].library_ancestors;
        match found {
            Ok(Some(Declared::Box(id)))
                if program[owner].conforms_to[1..].contains(&program[id].own_type()) =>
            {
                self.declared_parent_call(id, method, me, args, span)
            }
            _ if tree.parent.alias.is_none() && library_ancestors.contains(&parent) => {
                args.insert(0, me);
                let method = (!matches!(&program[method], "birth" | "pack" | "init")).then_some(method);
                self.call_of_provided_parent(parent, method, args, span)
            }
            Ok(_) => self.refuse(self.no_ancestor(owner, &tree.parent, parent)),
            Err(error) => self.refuse(*error),
        }
    }

    /// A collection is lent its `iterator()` here too.
    fn call_of_provided_parent(
        &mut self,
        parent: Symbol,
        method: Option<Symbol>,
        args: Vec<Expr>,
        span: Span,
    ) -> Expr {
        let program = &self.compiler.program;
        let is_lent = args.len() == 1
            && method.is_some_and(|name| program[name] == *ITERATOR)
            && !program.namespace.library.has_method(&program[parent], ITERATOR, 0);
        let kind = match is_lent {
            true => ExprKind::Call(self.compiler.prelude().walk, args),
            false => ExprKind::FromProvided { parent, method, args },
        };
        Expr { kind, span }
    }

    #[cold]
    fn no_ancestor(&self, child: BoxId, path: &Path, name: Symbol) -> Diagnostic {
        let (program, span) = (&self.compiler.program, path.span());
        let ancestors = &program[child].conforms_to[1..];
        let is_ancestor = |what| program.type_of(what).is_some_and(|id| ancestors.contains(&id));
        let namesake =
            program.namespace.named(name).iter().find(|each| !each.is_private && is_ancestor(each.what));
        let known = ancestors.iter().map(|&id| program[id].name);
        let known = known.chain(self.compiler.boxes[child.0 as usize].library_ancestors.iter().copied());
        let hint = match namesake {
            Some(ancestor) => Some(program.how_to_write(span.file, ancestor)),
            None => self.compiler.did_you_mean(&path.ident.name, known.map(|name| &program[name])),
        };
        Diagnostic {
            hint,
            ..Diagnostic::error(span, format!("`{path}` is no ancestor of `{}`", program[child].name))
        }
    }

    fn declared_parent_call(
        &mut self,
        parent: BoxId,
        name: Symbol,
        me: Expr,
        mut args: Vec<Expr>,
        span: Span,
    ) -> Expr {
        let (program, scope) = (&self.compiler.program, &self.compiler.boxes[parent.0 as usize]);
        let (text, found) = (&program[name], scope.method(&program[name], count(&args)));
        if let Some(method) = found.filter(|method| !method.role.is_constructor()) {
            if method.role != Role::Static {
                args.insert(0, me);
            }
            return self.direct_call(method, args, span);
        }
        let mut candidates: Vec<_> = scope.methods_named(text).map(|method| method.function).collect();
        if found.is_some() || text == "birth" || matches!(text, "pack" | "init") && candidates.is_empty() {
            candidates.clone_from(&scope.constructors);
            let by_arity = || candidates.iter().copied().find(|&id| program[id].takes.accepts(count(&args)));
            if let Some(constructor) =
                found.filter(|_| text != "birth").map(|method| method.function).or_else(by_arity)
            {
                args.insert(0, me);
                return Expr { kind: ExprKind::Call(constructor, args), span };
            }
        }
        if count(&args) == Arities::UNKNOWN && !candidates.is_empty() {
            let private = scope.methods_named(text).find(|&method| self.check_privacy(method).is_err());
            if program[candidates[candidates.len() - 1]].kind == FunctionKind::Method {
                args.insert(0, me);
            }
            return match private {
                Some(method) => self.direct_call(method, args, span),
                None => self.call_among(&candidates, args, span),
            };
        }
        if UNIVERSAL.contains(&(text, count(&args))) {
            return self.universal_call(name, me, args, span);
        }
        if !candidates.is_empty() {
            return self.wrong_call(&format!("{}.{text}", program[parent].name), &candidates, args, span);
        }
        if matches!(text, "birth" | "fini") {
            return block_expr(
                Block {
                    statements: args.into_iter().map(unspread).map(Statement::Expr).collect(),
                    value: None,
                },
                span,
            );
        }
        if let Some(&parent) = scope.library_ancestors.first() {
            args.insert(0, me);
            return self.call_of_provided_parent(parent, Some(name), args, span);
        }
        let hint = self.compiler.did_you_mean(text, scope.method_names());
        self.fail(
            Fault::Name,
            with_hint(format!("no method `{text}` on {}", program[parent].name), hint),
            args,
            span,
        )
    }

    /// A method that a parent has only because every value has it. A child that overrides one must not call itself.
    fn universal_call(&mut self, name: Symbol, me: Expr, mut args: Vec<Expr>, span: Span) -> Expr {
        let kinds = match &self.compiler.program[name] {
            "toString" => vec![
                LinkKind::Method(self.intern("typeName"), args),
                LinkKind::Binary(BinaryOp::Add, constant(Constant::Text(self.intern("()")), span)),
            ],
            "equals" => vec![LinkKind::Compare(CompareOp::Equal, args.remove(0))],
            _ => vec![LinkKind::Method(name, args)],
        };
        chain(me, kinds.into_iter().map(|kind| Link { kind, span }).collect(), span)
    }

    /// The variant `path::ident`, where the path means `owner`.
    pub(super) fn variant_of(
        &mut self,
        owner: Option<Declared>,
        path: &Path,
        ident: &Ident,
    ) -> Checked<VariantId> {
        let (enum_name, name) = (self.intern(&path.ident.name), self.intern(&ident.name));
        let (compiler, span) = (&*self.compiler, path.span());
        let (span, message, hint) = match owner {
            Some(Declared::Enum(owner)) => {
                if let Some(&id) = compiler.variants.get(&(owner, name)) {
                    self.compiler.note(ident.span, Referent::Variant(id));
                    return Ok(id);
                }
                let known =
                    compiler.enums[&owner].iter().map(|&id| &compiler.program[compiler.program[id].name]);
                let message = format!("`{path}` has no variant `{}`", ident.name);
                (ident.span, message, compiler.did_you_mean(&ident.name, known))
            }
            what => {
                let hint = match what {
                    Some(Declared::Box(_)) => Some(format!("a member of a box is `{path}.{}`", ident.name)),
                    _ => compiler.type_out_of_reach(enum_name, span).or_else(|| {
                        let known = compiler.names_of(span.file, |what| matches!(what, Declared::Enum(_)));
                        compiler.did_you_mean(&path.ident.name, known)
                    }),
                };
                (span, format!("no enum named `{path}`"), hint)
            }
        };
        Err(Box::new(Diagnostic { hint, ..Diagnostic::error(span, message) }))
    }

    /// For each of the parts as they are written, its position in the variant. They must be all of its parts.
    pub(super) fn part_positions<P, N>(
        &self,
        id: VariantId,
        parts: &Parts<P, (Ident, N)>,
    ) -> Option<Vec<usize>> {
        let program = &self.compiler.program;
        let (variant, count) = (&program[id], program[id].parts as usize);
        match parts {
            Parts::None => (count == 0).then(Vec::new),
            Parts::Positional(parts) => (parts.len() == count).then(|| (0..count).collect()),
            Parts::Named(parts) if parts.len() != count => None,
            Parts::Named(parts) => {
                let mut left: HashMap<_, _> =
                    variant.part_names.iter().map(|&name| &program[name]).zip(0..).collect();
                parts.iter().map(|(name, _)| left.remove(&*name.name)).collect()
            }
        }
    }

    /// `Shape::Rect { w, h }` or `Shape::Circle(_)`, for a message.
    pub(super) fn variant_form(&self, id: VariantId) -> String {
        const MAX_SHOWN: usize = 12;
        let program = &self.compiler.program;
        let variant = &program[id];
        let part = |index: usize| {
            if index == MAX_SHOWN {
                ".."
            } else {
                variant.part_names.get(index).map_or("_", |&name| &program[name])
            }
        };
        let parts = (0..variant.parts as usize).take(MAX_SHOWN + 1).map(part).collect::<Vec<_>>().join(", ");
        let name = format!("{}::{}", &program[variant.enum_name], &program[variant.name]);
        match (variant.parts, variant.part_names.is_empty()) {
            (0, _) => name,
            (_, true) => format!("{name}({parts})"),
            (_, false) => format!("{name} {{ {parts} }}"),
        }
    }

    #[inline(never)]
    pub(super) fn variant(&mut self, tree: &ast::VariantValue, span: Span) -> Expr {
        let values = match &tree.parts {
            Parts::None => Vec::new(),
            Parts::Positional(parts) => self.exprs(parts),
            Parts::Named(parts) => parts.iter().map(|(_, value)| self.expr(value)).collect(),
        };
        let path = &tree.enum_name;
        let owner = self.compiler.type_named(path);
        if let Some(fault) = self.fault_of_path(path, &owner) {
            return self.fail(Fault::Name, fault, values, span);
        }
        let id = match owner.map(|owner| self.variant_of(owner, path, &tree.name)) {
            Ok(Ok(id)) => id,
            Ok(Err(error)) if path.alias.is_none() => {
                return self.fail(Fault::Name, with_hint(error.message, error.hint), values, span);
            }
            Ok(Err(error)) | Err(error) => return self.refuse(*error),
        };
        let Some(positions) = self.part_positions(id, &tree.parts) else {
            let message = format!("these are not the parts of `{}`", self.variant_form(id));
            return self.fail(Fault::Argument, message, values, span);
        };
        if values.is_empty() {
            return constant(Constant::Variant(id), span);
        }
        if positions.is_sorted() {
            return Expr { kind: ExprKind::Variant(id, values), span };
        }
        // The parts are evaluated as they are written, and stored as they are declared.
        let mut held: Vec<_> =
            positions.into_iter().map(|position| (position, self.temporary("#part", span))).collect();
        let statements = held.iter().zip(values).map(|(&(_, id), value)| Statement::Let(id, value)).collect();
        held.sort_unstable_by_key(|&(position, _)| position);
        let kind = ExprKind::Variant(id, held.into_iter().map(|(_, id)| local(id, span)).collect());
        block_expr(block(statements, Expr { kind, span }), span)
    }
}
