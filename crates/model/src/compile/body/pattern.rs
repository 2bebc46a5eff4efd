//! `match`: its patterns, and the check that it names every variant.
//!
//! A pattern is lowered to a list of *choices*, each of which becomes an arm. There is more than one only where
//! alternatives bind names. A variant that is written without its enum means each variant of that name in the file's
//! package (or after an alias, in what that passes on), among the enums that have all the variants which the `match` names.
//! But a type of the file or of its imports comes before the variants of other files, unless another arm settles on their enum.

use foldhash::{HashMap, HashSet};
use nyash_syntax::ast::{self, Ident, NamedPattern, Parts, Path, PatternKind};

use super::apart::{Form, FormedArm, position_of_rest};
use super::spell::sequence;
use super::{Checked, Lowering, Use};
use crate::compile::hints::with_hint;
use crate::hir::{ExprKind, Fault, Link, LinkKind, LocalId, Statement};
use crate::{
    Candidates, Declared, Diagnostic, Referent, Sought, Span, Symbol, TypeId, TypeTest, Variant, VariantId,
};

/// The most arms that one arm may become.
const MAX_CHOICES: usize = 4096;
/// The most bytes of source that those arms may repeat in one program. Nesting multiplies them.
const MAX_COPIED: usize = 1 << 23;

type Choices = Vec<Form>;

/// The names that a pattern binds, in source order.
type Bound<'t> = Vec<&'t Ident>;

fn alternatives(pattern: &ast::Pattern) -> &[ast::Pattern] {
    match &pattern.kind {
        PatternKind::Alternatives(alternatives) => alternatives,
        _ => std::slice::from_ref(pattern),
    }
}

/// Choices that bind nothing can share an arm.
fn join(choices: Choices, binds: bool) -> Choices {
    if binds || choices.len() == 1 { choices } else { vec![Form::OneOf(choices)] }
}

/// Each way to take one choice for every part.
fn combinations(parts: Vec<Choices>, times: usize, span: Span) -> Checked<Vec<Vec<Form>>> {
    let count = parts.iter().fold(1, |count: usize, part| count.saturating_mul(part.len()));
    if count.saturating_mul(times) > MAX_CHOICES {
        let error = Diagnostic::error(span, "this pattern stands for too many alternatives");
        return Err(error.with_hint("name the enum, as in `Shape::Circle(r)`, or split the pattern").into());
    }
    if count == 1 {
        return Ok(vec![parts.into_iter().flatten().collect()]);
    }
    let combination = |mut number: usize| {
        let chosen = parts.iter().rev().map(|part| {
            let choice = part[number % part.len()].clone();
            number /= part.len();
            choice
        });
        chosen.collect::<Vec<_>>().into_iter().rev().collect()
    };
    Ok((0..count).map(combination).collect())
}

impl Lowering<'_> {
    #[inline(never)]
    pub(super) fn matching(&mut self, tree: &ast::Match, usage: Use, span: Span) -> ExprKind {
        let subject = self.expr(&tree.subject);
        let yields = self.yields_so_far();
        let (enums, errors) = (self.likely_enums(tree), self.compiler.diagnostics.len());
        let mut arms = Vec::with_capacity(tree.arms.len());
        for arm in &tree.arms {
            self.scope(|this| this.arm(arm, &enums, usage, &mut arms));
        }
        // A pattern that was refused may have been meant as the missing one.
        let is_pattern = |error: &Diagnostic| {
            let next = tree.arms.partition_point(|arm| arm.pattern.span.end <= error.span().start);
            tree.arms.get(next).is_some_and(|arm| arm.pattern.span.start <= error.span().start)
        };
        if !self.compiler.diagnostics[errors..].iter().any(is_pattern) {
            self.check_coverage(&arms, &enums, span.to(tree.subject.span));
        }
        let has_yield = self.yields_so_far() > yields;
        self.match_of(subject, arms, has_yield, span)
    }

    /// The enums that have every variant that the arms name.
    #[inline(never)]
    fn likely_enums(&mut self, tree: &ast::Match) -> HashSet<TypeId> {
        let (mut owners, mut names, mut rarest) = (Vec::new(), Vec::new(), None);
        for pattern in tree.arms.iter().flat_map(|arm| alternatives(&arm.pattern)) {
            let PatternKind::Named(pattern) = &pattern.kind else { continue };
            let name = self.intern(&pattern.name.ident.name);
            if let Some(path) = &pattern.enum_name {
                let Ok(Some(Declared::Enum(owner))) = self.compiler.type_named(path) else { continue };
                owners.push(owner);
            } else if self.variants_by_path(&pattern.name, name).next().is_none()
                || self.means_a_nearer_type(pattern, name)
            {
                continue;
            }
            let Some(count) = self.compiler.unqualified_variants.get(&name).map(Vec::len) else { continue };
            names.push(name);
            if rarest.is_none_or(|(least, _, _)| count < least) {
                rarest = Some((count, &pattern.name, name));
            }
        }
        let compiler = &*self.compiler;
        let mut enums: HashSet<_> = match (owners.first(), rarest) {
            (None, Some((_, path, name))) => {
                self.variants_by_path(path, name).map(|id| compiler.program[id].enum_type).collect()
            }
            (owner, _) => owner.into_iter().copied().collect(),
        };
        enums.retain(|&likely| {
            owners.iter().all(|&owner| owner == likely)
                && names.iter().all(|&name| compiler.variants.contains_key(&(likely, name)))
        });
        enums
    }

    /// The variants that `Rule` or `Md.Rule` may mean.
    pub(super) fn variants_by_path(&self, path: &Path, name: Symbol) -> impl Iterator<Item = VariantId> {
        let all = self.compiler.unqualified_variants.get(&name).into_iter().flatten().copied();
        all.filter(|&id| self.reaches_variant(path, id))
    }

    /// Otherwise an enum anywhere in the package would capture a file's patterns for its own boxes.
    fn means_a_nearer_type(&self, tree: &NamedPattern, name: Symbol) -> bool {
        let (program, file) = (&self.compiler.program, tree.name.ident.span.file);
        let has_form_of_type = match &tree.parts {
            Parts::None => true,
            Parts::Positional(parts) => matches!(
                parts[..],
                [] | [ast::Pattern { kind: PatternKind::Wildcard | PatternKind::Binding(_), .. }]
            ),
            Parts::Named(_) => false,
        };
        let is_near = |span: Span| program.namespace.is_or_imports(file, span.file);
        has_form_of_type
            && tree.name.alias.is_none()
            && program.seek(file, name, Sought::Type).first().is_some_and(|found| is_near(found.span))
            && !self.variants_by_path(&tree.name, name).any(|id| is_near(program[id].span))
    }

    fn reaches_variant(&self, path: &Path, id: VariantId) -> bool {
        let (program, file) = (&self.compiler.program, path.ident.span.file);
        let (namespace, variant) = (&program.namespace, &program[id]);
        let Variant { span, enum_type, enum_name, .. } = variant;
        let is_public = !self.compiler.private_types.contains(enum_type);
        let Some(prefix) = &path.alias else {
            return namespace.home(span.file) == namespace.home(file)
                || is_public && namespace.share_package(span.file, file);
        };
        let alias = program.names.find(&prefix.name).and_then(|name| program.alias(file, name));
        let found =
            alias.map(|alias| program.seek_through(alias, *enum_name, Sought::Type)).unwrap_or_default();
        is_public && found.iter().any(|each| each.what == Declared::Enum(*enum_type))
    }

    fn arm(&mut self, tree: &ast::Arm, enums: &HashSet<TypeId>, usage: Use, out: &mut Vec<FormedArm>) {
        let (mut bound, copied) = (Bound::new(), self.copied);
        let mut choices = self.pattern(&tree.pattern, enums, &mut bound);
        let mut seen = HashMap::default();
        for name in bound {
            if let Some(first) = seen.insert(&name.name, name.span) {
                self.compiler.report_twice(name, first);
            }
        }
        let guard = tree.guard.as_ref().map(|guard| self.expr(guard));
        let mut body = self.expr_for(&tree.body, usage);
        if !matches!(tree.body.kind, ast::ExprKind::Block(_)) {
            // A value that nothing takes goes before the arm's variables do.
            if usage == Use::Effect {
                body = sequence(vec![Statement::Expr(body)], tree.body.span);
            }
            body = self.marked(body, tree.body.span);
        }
        let Some(last) = choices.pop() else { return };

        let size = tree.pattern.span.to(tree.body.span).range().len() + (self.copied - copied);
        let total = self.copied.saturating_add(size.saturating_mul(choices.len()));
        if choices.len() >= MAX_CHOICES || total > MAX_COPIED {
            let error = Diagnostic::error(tree.pattern.span, "too many alternatives that bind names");
            return self
                .compiler
                .report(error.with_hint("move the arm's work into a function, or split the pattern"));
        }
        self.copied = total;
        out.extend(choices.into_iter().map(|form| FormedArm {
            form,
            guard: guard.clone(),
            body: body.clone(),
        }));
        out.push(FormedArm { form: last, guard, body });
    }

    /// Gives no choices after an error.
    fn pattern<'t>(
        &mut self,
        tree: &'t ast::Pattern,
        enums: &HashSet<TypeId>,
        bound: &mut Bound<'t>,
    ) -> Choices {
        match &tree.kind {
            PatternKind::Wildcard | PatternKind::Rest(None) => vec![Form::Any(None)],
            PatternKind::Literal(literal) => vec![Form::Literal(self.literal(literal))],
            PatternKind::Binding(name) => vec![Form::Any(Some(self.binding(name, bound)))],
            PatternKind::Named(named) => self.named_pattern(named, tree.span, enums, bound),
            PatternKind::Rest(Some(rest)) => self.pattern(rest, &HashSet::default(), bound),
            PatternKind::Sequence { parts, .. } => self.compound(parts.iter(), tree.span, bound, &|forms| {
                Form::Sequence(forms, position_of_rest(parts))
            }),
            PatternKind::Keys(parts) => {
                let keys: Vec<_> = parts.iter().map(|(key, _)| (self.intern(&key.name), key.span)).collect();
                let whole = |forms| Form::Keys(keys.iter().copied().zip(forms).collect());
                self.compound(parts.iter().map(|(_, part)| part), tree.span, bound, &whole)
            }
            PatternKind::Target(_) => unreachable!("only an assignment has targets"),
            PatternKind::Alternatives(alternatives) => {
                let (mut choices, mut expected) = (Choices::new(), None);
                for alternative in alternatives {
                    let mut own = Bound::new();
                    choices.extend(self.pattern(alternative, enums, &mut own));
                    choices.truncate(if own.is_empty() { usize::MAX } else { MAX_CHOICES + 1 });
                    let mut names: Vec<_> = own.iter().map(|ident| &ident.name).collect();
                    names.sort_unstable();
                    match &expected {
                        None => {
                            expected = Some(names);
                            bound.extend(own);
                        }
                        Some(expected) if *expected != names => self.compiler.report(
                            Diagnostic::error(alternative.span, "alternatives must bind the same names")
                                .with_secondary(alternatives[0].span, "this one binds others"),
                        ),
                        Some(_) => {}
                    }
                }
                join(choices, expected.is_some_and(|names| !names.is_empty()))
            }
        }
    }

    #[inline(never)]
    fn compound<'t>(
        &mut self,
        parts: impl Iterator<Item = &'t ast::Pattern>,
        span: Span,
        bound: &mut Bound<'t>,
        whole: &dyn Fn(Vec<Form>) -> Form,
    ) -> Choices {
        let parts = parts.map(|part| self.pattern(part, &HashSet::default(), bound)).collect();
        let all = combinations(parts, 1, span).map_err(|error| self.compiler.report(*error));
        all.unwrap_or_default().into_iter().map(whole).collect()
    }

    /// Alternatives share their variables.
    fn binding<'t>(&mut self, ident: &'t Ident, bound: &mut Bound<'t>) -> LocalId {
        bound.push(ident);
        let name = self.intern(&ident.name);
        let Some(id) = self.scopes.declared_here(name) else { return self.scopes.bind(name, ident.span) };
        self.compiler.note(ident.span, Referent::Local(self.scopes.local(id).span));
        id
    }

    #[inline(never)]
    fn named_pattern<'t>(
        &mut self,
        tree: &'t NamedPattern,
        span: Span,
        enums: &HashSet<TypeId>,
        bound: &mut Bound<'t>,
    ) -> Choices {
        let written: Vec<_> = match &tree.parts {
            Parts::None => Vec::new(),
            Parts::Positional(parts) => parts.iter().collect(),
            Parts::Named(parts) => parts.iter().map(|(_, part)| part).collect(),
        };
        let (before, unknown) = (bound.len(), HashSet::default());
        let parts: Vec<_> = written.into_iter().map(|part| self.pattern(part, &unknown, bound)).collect();
        let choices = self.variants_named(tree, enums).and_then(|variants| match variants[..] {
            [] => self.type_pattern(tree, &parts, span).map(|pattern| vec![pattern]),
            _ => self.variant_pattern(tree, &variants, parts, span),
        });
        match choices {
            Ok(choices) => join(choices, bound.len() > before),
            Err(error) => {
                self.compiler.report(*error);
                Choices::new()
            }
        }
    }

    fn variants_named(&mut self, tree: &NamedPattern, enums: &HashSet<TypeId>) -> Checked<Vec<VariantId>> {
        let (path, ident) = (&tree.name, &tree.name.ident);
        if let Some(enum_name) = &tree.enum_name {
            let owner = self.compiler.type_named(enum_name)?;
            return Ok(vec![self.variant_of(owner, enum_name, ident)?]);
        }
        let name = self.intern(&ident.name);
        let likely = enums.iter().filter_map(|&owner| self.compiler.variants.get(&(owner, name)));
        let mut variants: Vec<_> = likely.copied().filter(|&id| self.reaches_variant(path, id)).collect();
        variants.sort_unstable();
        if variants.is_empty() && !self.means_a_nearer_type(tree, name) {
            variants = self.variants_by_path(path, name).collect();
        }
        if let Some(alias) = path.alias.as_ref().filter(|_| !variants.is_empty()) {
            self.compiler.note(alias.span, Referent::Alias);
        }
        variants.iter().for_each(|&id| self.compiler.note(ident.span, Referent::Variant(id)));
        Ok(variants)
    }

    fn type_pattern(&mut self, tree: &NamedPattern, parts: &[Choices], span: Span) -> Checked<Form> {
        let binding = match (&tree.parts, parts) {
            (Parts::None | Parts::Positional(_), []) => Some(None),
            (Parts::Positional(_), [part]) => match part[..] {
                [Form::Any(binding)] => Some(binding),
                _ => None,
            },
            _ => None,
        };
        let (path, name) = (&tree.name, self.intern(&tree.name.ident.name));
        if matches!(tree.parts, Parts::None) && self.is_variable(path, name) {
            let first = path.alias.as_deref().unwrap_or(&path.ident);
            let member =
                path.alias.iter().map(|_| Link { kind: LinkKind::Field(name), span: path.ident.span });
            return Ok(Form::Equal(Box::new(self.named(&first.name, first.span, member.collect(), span))));
        }
        let test = self.compiler.type_test(path)?;
        let is_unknown = matches!(test, TypeTest::Library(_))
            && !self.compiler.program.namespace.library.fits_pattern(&path.ident.name);
        let (compiler, program) = (&*self.compiler, &self.compiler.program);
        let elsewhere = || {
            let &variant = compiler.unqualified_variants.get(&name)?.first()?;
            let enums = program.namespace.named(program[variant].enum_name);
            let owner = enums.iter().find(|each| each.what == Declared::Enum(program[variant].enum_type))?;
            match program.qualified_name(span.file, owner).filter(|_| !owner.is_private) {
                Some(owner) => Some(format!("write `{owner}::{path}`")),
                None => program.out_of_reach(span.file, owner.name, Sought::Type),
            }
        };
        // Such a pattern could never fit.
        if is_unknown && let Some(hint) = compiler.type_out_of_reach(name, span).or_else(elsewhere) {
            return Err(Diagnostic::error(span, format!("no type or variant is named `{path}`"))
                .with_hint(hint)
                .into());
        }
        let variants = program.variants.iter().map(|variant| &program[variant.name]);
        // No program can write the compiler's own.
        let variants = variants.filter(|name| !name.starts_with('#'));
        match binding {
            Some(binding) if is_unknown => {
                let hint = compiler
                    .did_you_mean(&path.ident.name, variants.chain(compiler.names_of(span.file, |_| true)));
                let message = with_hint(format!("no type, variant or variable is named `{path}`"), hint);
                Ok(Form::Unknown(Box::new(self.fail(Fault::Name, message, Vec::new(), path.span())), binding))
            }
            Some(binding) => Ok(Form::Type(test, binding)),
            None => {
                let hint = compiler.did_you_mean(&path.ident.name, variants);
                let hint =
                    hint.unwrap_or_else(|| format!("a type takes one name for the whole value: `{path}(x)`"));
                Err(Diagnostic::error(span, format!("no variant is named `{path}`")).with_hint(hint).into())
            }
        }
    }

    /// Whether a name that is no variant means a variable. A type comes first.
    fn is_variable(&self, path: &Path, name: Symbol) -> bool {
        let (program, file) = (&self.compiler.program, path.ident.span.file);
        let is_global = |found: Candidates| found.iter().any(|each| matches!(each.what, Declared::Global(_)));
        match &path.alias {
            Some(prefix) => {
                let alias = program.names.find(&prefix.name).and_then(|prefix| program.alias(file, prefix));
                alias.is_some_and(|alias| is_global(program.seek_through(alias, name, Sought::Anything)))
            }
            None => {
                (self.scopes.has(name) || is_global(program.seek(file, name, Sought::Anything)))
                    && program.seek(file, name, Sought::Type).is_empty()
                    && !program.namespace.library.fits_pattern(&path.ident.name)
            }
        }
    }

    fn variant_pattern(
        &self,
        tree: &NamedPattern,
        variants: &[VariantId],
        parts: Vec<Choices>,
        span: Span,
    ) -> Checked<Choices> {
        let fitting: Vec<_> =
            variants.iter().filter_map(|&id| Some((id, self.part_positions(id, &tree.parts)?))).collect();
        if fitting.is_empty() {
            let form = self.variant_form(variants[0]);
            return Err(Diagnostic::error(
                span,
                format!("this pattern does not list the parts of `{}`", tree.name),
            )
            .with_secondary(self.compiler.program[variants[0]].span, "declared here")
            .with_hint(format!("its form is `{form}`, and `_` ignores a part"))
            .into());
        }
        let (mut all, mut choices) = (combinations(parts, fitting.len(), span)?, Choices::new());
        for (done, (id, positions)) in fitting.iter().enumerate() {
            for written in if done + 1 == fitting.len() { std::mem::take(&mut all) } else { all.clone() } {
                let mut declared = vec![Form::Any(None); written.len()];
                written.into_iter().zip(positions).for_each(|(part, &position)| declared[position] = part);
                choices.push(Form::Variant(*id, declared));
            }
        }
        Ok(choices)
    }

    #[inline(never)]
    fn check_coverage(&mut self, arms: &[FormedArm], likely: &HashSet<TypeId>, span: Span) {
        const MAX_SHOWN: usize = 5;
        let (mut named, mut types) = (HashSet::default(), HashSet::default());
        let mut patterns: Vec<_> = arms.iter().map(|arm| (&arm.form, arm.guard.is_some())).collect();
        while let Some((pattern, is_guarded)) = patterns.pop() {
            match pattern {
                Form::Any(_) if !is_guarded => return,
                Form::Type(TypeTest::Declared(id) | TypeTest::Either(id), _) if !is_guarded => {
                    _ = types.insert(*id)
                }
                Form::Variant(id, _) => _ = named.insert(*id),
                Form::OneOf(all) => patterns.extend(all.iter().map(|pattern| (pattern, is_guarded))),
                _ => {}
            }
        }
        let compiler = &*self.compiler;
        let enums: HashSet<_> = named.iter().map(|&id| compiler.program[id].enum_type).collect();
        let missing = enums.iter().map(|owner| match compiler.enums.get(owner) {
            Some(variants) if !types.contains(owner) => {
                variants.iter().filter(|id| !named.contains(*id)).take(MAX_SHOWN + 1).copied().collect()
            }
            _ => Vec::new(),
        });
        // Where the arms fit several enums, it is enough that they cover one.
        let missing = match likely.len() > 1 {
            true => missing.min_by_key(|missing| (missing.len(), missing.first().copied())),
            false => missing.filter(|missing| !missing.is_empty()).min(),
        };
        let Some(missing) = missing.filter(|missing| !missing.is_empty()) else { return };
        let forms: Vec<_> =
            missing.iter().take(MAX_SHOWN).map(|&id| format!("`{}`", self.variant_form(id))).collect();
        let more = if missing.len() > MAX_SHOWN { " and more" } else { "" };
        let error =
            Diagnostic::error(span, format!("this `match` has no arm for {}{more}", forms.join(", ")));
        self.compiler.report(error.with_hint("name each variant, or end with `_ => ..`"));
    }
}
