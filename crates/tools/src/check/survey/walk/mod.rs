//! Makes the survey: finds each name in the syntax trees, and puts the compiler's answer beside it.

mod patterns;

use nyash_kernel::{ErrorKind, NyashRuntime};
use nyash_model::{COMPILED_TYPES, Diagnostic, FunctionId, Referent, Span, TypeId};
use nyash_syntax::ast::{self, Binder, Expr, ExprKind, Ident, Item, LinkKind, Parts, Path, StmtKind, Text};
use nyash_syntax::lexer::{TokenKind, token_at};

use super::meanings::Meanings;
use super::{Local, Meaning, Name, Receiver, Survey};
use crate::check::{ROOT, flags, lints};

/// The kinds of a `catch` that fit the errors of mistakes.
const CATCHES_MISTAKES: [&str; 6] =
    ["Error", "ErrorBox", "NameError", "TypeError", "ArgumentError", "MatchError"];
/// The methods that take or give the name of a type as a string.
const READ_TYPE_NAMES: [&str; 3] = ["is", "as", "typeName"];

struct Walk<'a> {
    runtime: &'a NyashRuntime,
    meanings: Meanings<'a>,
    out: Survey,
    /// The type whose text is being walked.
    owner: Option<TypeId>,
    /// The innermost block, or else the file.
    scope: Span,
}

impl Survey {
    pub(in crate::check) fn new(runtime: &NyashRuntime, uses: Vec<(Span, Referent)>) -> Self {
        let program = runtime.program();
        let meanings = Meanings::new(program, uses);
        let mut walk = Walk { runtime, meanings, out: Self::default(), owner: None, scope: Span::default() };
        for file in program.sources.files() {
            let text = program.sources.text(file);
            let parsed = nyash_syntax::parse(file, text);
            walk.out.unparsed.extend(parsed.diagnostics.iter().any(Diagnostic::is_error).then_some(file));
            let tree = parsed.file;
            walk.scope = Span::new(file, 0, text.len() as u32);
            walk.file(&tree);
            walk.out.trees.push(tree);
        }
        let mut survey = walk.out;
        survey.names.sort_by_key(|name| name.span);
        survey.handled.settle();
        survey.tried.settle();
        survey.optional.settle();
        survey
    }
}

impl Walk<'_> {
    fn name(&mut self, ident: &Ident, meaning: Meaning) -> &mut Name {
        let (text, span) = (ident.name.clone(), ident.span);
        self.out.names.push_mut(Name {
            text,
            span,
            meaning,
            header: None,
            is_write: false,
            is_call: false,
            is_type: false,
            prefix: None,
        })
    }

    fn declare(&mut self, ident: &Ident, meaning: Meaning, header: Span) {
        let name = self.name(ident, meaning);
        (name.header, name.is_write) = (Some(header), true);
    }

    /// A box, an interface or an enum, which owns the members that follow.
    fn declare_type(&mut self, ident: &Ident, header: Span) {
        self.declare(ident, Meaning::Global(vec![ident.span]), header);
        self.owner = self.meanings.declared_type(ident.span);
    }

    fn declare_member(&mut self, ident: &Ident, header: Span) {
        let receiver = self.owner.map_or(Receiver::Value, Receiver::Type);
        // The name of `operator +` is its symbol.
        let span = Span { start: ident.span.end - ident.name.len() as u32, ..ident.span };
        self.declare(&Ident { span, ..ident.clone() }, Meaning::Member { receiver, site: span }, header);
    }

    fn declare_local(&mut self, ident: &Ident, scope: Span, wants_use: bool) {
        let span = ident.span;
        let wants_use = wants_use && !ident.name.starts_with('_');
        self.out.locals.push(Local { span, scope, wants_use, is_part: false });
        self.declare(ident, Meaning::Local(span), span);
    }

    fn declare_binder(&mut self, binder: &Binder, scope: Span, wants_use: bool) {
        match binder {
            Binder::Name(name) => self.declare_local(name, scope, wants_use),
            Binder::Pattern(pattern) => self.pattern(pattern, scope, wants_use),
        }
    }

    /// `ident`, after the alias before it.
    fn qualified(&mut self, prefix: Option<&Ident>, ident: &Ident, meaning: Meaning) -> &mut Name {
        if let Some(prefix) = prefix {
            self.name(prefix, self.meanings.of_alias(prefix));
        }
        let name = self.name(ident, meaning);
        name.prefix = prefix.map(|prefix| prefix.name.clone());
        name
    }

    fn type_name(&mut self, path: &Path) -> Option<TypeId> {
        let meaning = self.meanings.of(&path.ident);
        let id = self.meanings.type_of(&meaning);
        self.qualified(path.alias.as_deref(), &path.ident, meaning).is_type = true;
        id
    }

    /// A type that a value is tested for. By a bare name, a type of the library may pass too.
    fn tested_type(&mut self, path: &Path) {
        if path.alias.is_none() {
            self.note_library_test(&path.ident);
        }
        self.type_name(path);
    }

    fn note_library_test(&mut self, ident: &Ident) {
        let is_provided =
            |name: &str| self.runtime.registry().get_class(name).is_some() || COMPILED_TYPES.contains(&name);
        if is_provided(&ident.name) || is_provided(&format!("{}Box", ident.name)) {
            self.out.library_tests.insert(ident.span);
        }
    }

    /// A bare name is also compared with the kind of an ErrorBox, which is any string.
    fn caught_type(&mut self, path: &Path) {
        let Ident { name, span } = &path.ident;
        if path.alias.is_none() {
            if name == "Error" || ErrorKind::ALL.iter().any(|kind| name == kind.name()) {
                self.out.library_tests.insert(*span);
            }
            self.out.reads_type_names = true;
        }
        self.tested_type(path);
    }

    fn annotation(&mut self, annotation: Option<&ast::Type>) {
        let Some(&ast::Type { span, .. }) = annotation else { return };
        let text = self.runtime.program().sources.text(span.file);
        let tokens =
            std::iter::successors(Some(token_at(text, span.start)), |last| Some(token_at(text, last.end)));
        let mut prefix = None;
        for token in
            tokens.take_while(|token| token.start < span.end).filter(|token| token.kind == TokenKind::Name)
        {
            let ident = Ident {
                name: text[token.range()].into(),
                span: Span::new(span.file, token.start, token.end),
            };
            if prefix.is_none()
                && token_at(text, token.end).kind == TokenKind::Dot
                && self.meanings.is_alias(&ident)
            {
                prefix = Some(ident);
                continue;
            }
            let meaning = self.meanings.of_annotation(prefix.as_ref(), &ident);
            self.qualified(prefix.take().as_ref(), &ident, meaning).is_type = true;
        }
    }

    fn file(&mut self, tree: &ast::File) {
        for alias in tree.usings.iter().filter_map(|using| using.alias.as_ref()) {
            self.declare(alias, self.meanings.of_alias(alias), alias.span);
        }
        let mut statements = Vec::new();
        let is_root = self.scope.file == ROOT;
        for item in tree.items.iter().filter(|item| is_root || nyash_model::is_exported(item)) {
            match item {
                Item::Stmt(ast::Stmt { kind: StmtKind::Using(_), .. }) => {}
                Item::Stmt(statement) => statements.push(statement),
                Item::Global(global) => global.variables.iter().for_each(|variable| {
                    self.declare(
                        &variable.name,
                        Meaning::Global(vec![variable.name.span]),
                        variable.name.span,
                    );
                    self.annotation(variable.annotation.as_deref());
                    self.exprs(&variable.value);
                }),
                Item::Function(function) => {
                    self.owner = function.owner.as_ref().and_then(|owner| self.type_name(owner));
                    self.method(function.owner.as_ref().map(|owner| &owner.ident), function);
                }
                Item::Box(tree) => self.box_declaration(tree),
                Item::Interface(tree) => {
                    self.declare_type(&tree.name, tree.span.to(tree.name.span));
                    for ast::InterfaceMethod { name, signature, span } in &tree.methods {
                        self.declare_member(name, *span);
                        signature
                            .params
                            .iter()
                            .for_each(|param| self.annotation(param.annotation.as_deref()));
                        self.annotation(signature.result.as_deref());
                    }
                }
                Item::Enum(tree) => self.enum_declaration(tree),
            }
            self.owner = None;
        }
        self.statements(&statements);
    }

    fn enum_declaration(&mut self, tree: &ast::Enum) {
        self.declare_type(&tree.name, tree.span.to(tree.name.span));
        for variant in &tree.variants {
            self.declare(&variant.name, Meaning::Variant(self.owner, vec![variant.name.span]), variant.span);
            match &variant.parts {
                Parts::None => {}
                Parts::Positional(types) => types.iter().for_each(|part| self.annotation(Some(part))),
                Parts::Named(parts) => parts.iter().for_each(|part| {
                    self.declare_member(&part.name, part.name.span);
                    self.annotation(part.annotation.as_deref());
                }),
            }
        }
    }

    fn box_declaration(&mut self, tree: &ast::BoxDecl) {
        let others = || tree.parents.iter().chain(&tree.interfaces);
        self.declare_type(&tree.name, tree.span.to(others().last().map_or(tree.name.span, Path::span)));
        others().for_each(|other| _ = self.type_name(other));
        self.out.parents.extend(tree.parents.iter().map(Path::span));
        for member in &tree.members {
            match member {
                ast::Member::Field(field) => self.field(field),
                ast::Member::Fields { fields, .. } => fields.iter().for_each(|field| self.field(field)),
                ast::Member::Property(property) => {
                    self.declare_member(&property.name, property.name.span);
                    self.annotation(property.annotation.as_deref());
                    self.expr(&property.body);
                }
                ast::Member::Method(method) => self.method(Some(&tree.name), method),
                ast::Member::Using(_) => {}
            }
        }
    }

    fn field(&mut self, field: &ast::Field) {
        self.declare_member(&field.name, field.name.span);
        self.annotation(field.annotation.as_deref());
        self.exprs(&field.value);
    }

    fn method(&mut self, owner: Option<&Ident>, tree: &ast::Function) {
        let header = Span { end: tree.body.span.start, ..tree.span };
        match owner {
            Some(_) if self.constructor_like_box(self.owner, &tree.name) => {}
            Some(_) => self.declare_member(&tree.name, header),
            None => self.declare(&tree.name, Meaning::Global(vec![tree.name.span]), header),
        }
        let called = owner.filter(|_| tree.name.name == "birth").unwrap_or(&tree.name);
        self.out.functions.push((tree.body.span, called.name.clone()));
        self.function(&tree.signature, &tree.body);
    }

    /// A constructor may have the name of its box, and then follows it in a rename. Gives whether this is one.
    fn constructor_like_box(&mut self, owner: Option<TypeId>, method: &Ident) -> bool {
        let program = self.runtime.program();
        let Some(declared) = owner.and_then(|owner| self.meanings.box_of(owner)).map(|id| &program[id])
        else {
            return false;
        };
        let is_method =
            |constructor: &FunctionId| program[*constructor].name.rsplit('.').next() == Some(&*method.name);
        let is_one = method.name == *declared.name && declared.constructors.iter().any(is_method);
        if is_one {
            self.name(method, Meaning::Global(vec![declared.span])).is_type = true;
        }
        is_one
    }

    fn function(&mut self, signature: &ast::WrittenSignature, body: &ast::Block) {
        for param in &signature.params {
            self.exprs(param.default.as_deref());
            self.declare_binder(&param.binder, Span { start: param.span.end + 1, ..body.span }, false);
            self.annotation(param.annotation.as_deref());
        }
        self.annotation(signature.result.as_deref());
        self.block(body);
    }

    fn block(&mut self, block: &ast::Block) {
        let outer = std::mem::replace(&mut self.scope, block.span);
        self.statements(&block.statements.iter().collect::<Vec<_>>());
        self.scope = outer;
    }

    fn statements(&mut self, statements: &[&ast::Stmt]) {
        self.out.lints.extend(lints::unreachable_code(statements));
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, tree: &ast::Stmt) {
        match &tree.kind {
            StmtKind::Expr(expr) | StmtKind::Throw(expr) => self.expr(expr),
            StmtKind::Local { variables, fini } => {
                variables.iter().for_each(|variable| self.local(variable, fini.is_none()));
                fini.iter().for_each(|handler| self.block(handler));
            }
            StmtKind::Assign(assign) => self.assignment(assign),
            StmtKind::Unpack(unpack) => {
                self.expr(&unpack.value);
                self.pattern(&unpack.pattern, self.scope, false);
            }
            StmtKind::Nowait(variable) => {
                self.out.handled.0.push(tree.span);
                self.declare_local(
                    &variable.name,
                    self.scope_after(&variable.value, variable.name.span),
                    false,
                );
                self.annotation(variable.annotation.as_deref());
                self.exprs(&variable.value);
            }
            StmtKind::Function(function) => {
                self.declare_local(&function.name, tree.span.to(self.scope), true);
                self.function(&function.signature, &function.body);
            }
            StmtKind::Loop(tree) => {
                self.exprs(&tree.condition);
                self.block(&tree.body);
            }
            StmtKind::For(tree) => {
                for variable in tree.key.iter().chain([&tree.variable]) {
                    self.declare_binder(variable, tree.body.span, false);
                }
                self.expr(&tree.source);
                self.block(&tree.body);
            }
            StmtKind::Return(value) | StmtKind::Yield(value) => self.exprs(value),
            StmtKind::Fini(handler) => self.block(handler),
            StmtKind::Break | StmtKind::Continue | StmtKind::Using(_) => {}
        }
    }

    fn local(&mut self, variable: &ast::Variable<Binder>, wants_use: bool) {
        // It may be held just for the time of its finaliser.
        let is_guard = matches!(&variable.value, Some(Expr { kind: ExprKind::New(new), .. }) if {
            let made = self.meanings.type_of(&self.meanings.of(&new.name.ident));
            made.and_then(|id| self.meanings.box_of(id)).is_some_and(|id| self.runtime.program()[id].finaliser.is_some())
        });
        let scope = self.scope_after(&variable.value, variable.name.span());
        self.declare_binder(&variable.name, scope, wants_use && !is_guard);
        self.annotation(variable.annotation.as_deref());
        self.exprs(&variable.value);
    }

    /// Where code can name a variable that is declared with that value. A lambda sees its own variable.
    fn scope_after(&self, value: &Option<Expr>, name: Span) -> Span {
        let end = match value {
            None | Some(Expr { kind: ExprKind::Lambda(_), .. }) => name.end,
            Some(value) => value.span.end,
        };
        Span { start: end + 1, ..self.scope }
    }

    fn assignment(&mut self, tree: &ast::Assign) {
        self.target(&tree.target, tree.target.span.to(tree.op_span), tree.op.is_none());
        self.expr(&tree.value);
    }

    /// `store` is the place of the operation.
    fn target(&mut self, target: &Expr, store: Span, is_write: bool) {
        self.expr(target);
        if let Some(name) = self.out.names.last_mut().filter(|name| name.span.end == target.span.end) {
            name.is_write = is_write;
            if let Meaning::Member { site, .. } = &mut name.meaning {
                *site = store;
                self.out.keys.insert(name.text.clone());
            }
        }
    }

    fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    /// The first flag among the conditions of a choice decides whether the rest of it runs.
    fn choice<'e>(&mut self, whole: &Expr, conditions: impl IntoIterator<Item = &'e Expr>) {
        let flag = conditions.into_iter().find(|condition| flags::is_flag(condition));
        self.out.optional.0.extend(flag.map(|flag| Span { start: flag.span.end, ..whole.span }));
    }

    fn expr(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Null | ExprKind::Bool(_) | ExprKind::Integer(_) | ExprKind::Float(_) => {}
            ExprKind::Me | ExprKind::Error => {}
            ExprKind::String(text) => {
                self.out.keys.insert(text.clone());
                self.out.strings.push((text.clone(), expr.span));
            }
            ExprKind::Interpolation(segments) => self.exprs(segments.iter().flat_map(ast::Segment::exprs)),
            ExprKind::Name(text) => _ = self.bare_name(text, expr.span, false),
            ExprKind::Array(elements) | ExprKind::Tuple(elements) => self.exprs(elements),
            ExprKind::Range(range) => self.exprs([&range.start, &range.end].into_iter().chain(&range.step)),
            ExprKind::Spread(items) => self.expr(items),
            ExprKind::Map(entries) => {
                self.exprs(entries.iter().flat_map(|entry| entry.key.iter().chain([&entry.value])))
            }
            ExprKind::Lambda(lambda) => self.function(&lambda.signature, &lambda.body),
            ExprKind::New(new) => {
                self.type_name(&new.name);
                self.annotation(new.generics.as_deref());
                self.exprs(&new.args);
            }
            ExprKind::ExternCall(call) => self.exprs(&call.args),
            ExprKind::From(call) => {
                let parent = self.type_name(&call.parent);
                let receiver =
                    parent.map_or(Receiver::Library(call.parent.ident.name.clone()), Receiver::Type);
                if !self.constructor_like_box(parent, &call.method) {
                    self.name(&call.method, Meaning::Member { receiver, site: expr.span }).is_call = true;
                }
                self.exprs(&call.args);
            }
            ExprKind::Variant(value) => self.variant(value),
            ExprKind::Paren(operand) | ExprKind::Unary { operand, .. } => self.expr(operand),
            ExprKind::Assign(assign) => self.assignment(assign),
            ExprKind::Binary { first, rest } => {
                self.out.lints.extend(lints::shift_in_sum(first, rest));
                let operands = || [&**first].into_iter().chain(rest.iter().map(|step| &step.operand));
                if flags::is_logical(rest) {
                    self.choice(expr, operands());
                }
                self.exprs(operands());
            }
            ExprKind::Pipe { value, stages } => {
                self.expr(value);
                stages.iter().for_each(|stage| match &stage.kind {
                    ExprKind::Name(text) => _ = self.bare_name(text, stage.span, true),
                    _ => self.expr(stage),
                });
            }
            ExprKind::Conditional { branches, otherwise } => {
                self.choice(expr, branches.iter().map(|branch| &branch.0));
                self.exprs(branches.iter().flat_map(|(test, then)| [test, then]).chain([&**otherwise]))
            }
            ExprKind::Chain { base, links } => self.chain(base, links),
            ExprKind::Block(block) => self.block(block),
            ExprKind::If(tree) => {
                self.choice(expr, tree.branches.iter().map(|branch| &branch.0));
                self.exprs(tree.branches.iter().map(|branch| &branch.0));
                tree.branches
                    .iter()
                    .map(|branch| &branch.1)
                    .chain(&tree.otherwise)
                    .for_each(|body| self.block(body));
            }
            ExprKind::Match(tree) => {
                self.choice(expr, [&tree.subject]);
                self.expr(&tree.subject);
                for arm in &tree.arms {
                    self.pattern(&arm.pattern, arm.pattern.span.to(arm.body.span), false);
                    self.exprs(arm.guard.iter().chain([&arm.body]));
                }
            }
            ExprKind::Try(tree) => self.attempt(tree),
        }
    }

    fn attempt(&mut self, tree: &ast::Try) {
        self.block(&tree.body);
        for catch in &tree.catches {
            self.out.tried.0.push(tree.body.span);
            if catch.kind.as_ref().is_none_or(|kind| CATCHES_MISTAKES.contains(&&*kind.ident.name)) {
                self.out.handled.0.push(tree.body.span);
            }
            if let Some(kind) = &catch.kind {
                self.caught_type(kind);
            }
            catch.name.iter().for_each(|name| self.declare_local(name, catch.body.span, false));
            self.out.optional.0.push(catch.body.span);
            self.block(&catch.body);
        }
        tree.cleanup.iter().for_each(|cleanup| self.block(cleanup));
    }

    fn variant(&mut self, value: &ast::VariantValue) {
        let owner = self.type_name(&value.enum_name);
        self.name(&value.name, Meaning::Variant(owner, self.meanings.places(value.name.span)));
        match &value.parts {
            Parts::None => {}
            Parts::Positional(parts) => self.exprs(parts),
            Parts::Named(parts) => parts.iter().for_each(|(name, part)| {
                self.expr(part);
                self.part(owner, name);
            }),
        }
    }

    fn part(&mut self, owner: Option<TypeId>, name: &Ident) {
        let receiver = owner.map_or(Receiver::Library(Text::new()), Receiver::Type);
        self.name(name, Meaning::Member { receiver, site: name.span });
    }

    fn bare_name(&mut self, text: &Text, span: Span, is_call: bool) -> Meaning {
        let ident = Ident { name: text.clone(), span };
        let meaning = match (self.meanings.referents(span).first(), self.owner) {
            (Some(Referent::LibraryFunction), _) => Meaning::Library(text.clone()),
            (Some(Referent::Method), Some(owner)) => {
                Meaning::Member { receiver: Receiver::Me(owner), site: span }
            }
            _ => self.meanings.of(&ident),
        };
        self.out.reads_type_names |= is_call && READ_TYPE_NAMES.contains(&&**text);
        self.name(&ident, meaning.clone()).is_call = is_call;
        meaning
    }

    /// What a dot after a name with that meaning reaches into.
    fn receiver_of(&self, meaning: &Meaning) -> Receiver {
        let named = self.meanings.type_of(meaning).filter(|&id| self.meanings.box_of(id).is_some());
        named.map_or(Receiver::Value, Receiver::Type)
    }

    fn chain(&mut self, base: &Expr, links: &[ast::Link]) {
        let program = self.runtime.program();
        let (mut receiver, mut path, mut alias) = (Receiver::Value, None, None);
        match &base.kind {
            ExprKind::Me => receiver = self.owner.map_or(Receiver::Value, Receiver::Me),
            ExprKind::Name(text) => {
                let meaning = self.bare_name(text, base.span, matches!(links[0].kind, LinkKind::Call(_)));
                receiver = self.receiver_of(&meaning);
                match meaning {
                    Meaning::Alias(_) => alias = Some(text.clone()),
                    Meaning::Global(places) if places.is_empty() => {
                        let is_library = text == "env" || self.runtime.registry().get_class(text).is_some();
                        path = is_library.then(|| text.clone());
                    }
                    _ => {}
                }
            }
            _ => self.expr(base),
        }
        for link in links {
            let (owner, before) = (std::mem::replace(&mut receiver, Receiver::Value), path.take());
            let prefix = alias.take();
            let (name, args) = match &link.kind {
                LinkKind::Field { name, .. } => (name, None),
                LinkKind::Method { name, args, .. } => (name, Some(args)),
                LinkKind::Call(args) => {
                    self.exprs(args);
                    continue;
                }
                LinkKind::Index(index) => {
                    self.expr(index);
                    continue;
                }
                LinkKind::Propagate => continue,
            };
            let site = name.span.to(link.span);
            if let Receiver::Me(owner) = owner
                && self.meanings.box_of(owner).is_some_and(|id| !program[id].is_static)
            {
                self.out.inheritable_sites.insert(site);
            }
            let dotted = before.map(|before| Text::from(format!("{before}.{}", name.name)));
            path = dotted.clone().filter(|_| args.is_none());
            let is_qualified = prefix.is_some()
                && (owner == Receiver::Value || !self.meanings.referents(name.span).is_empty());
            let meaning = match dotted {
                Some(dotted) => Meaning::Library(dotted),
                None if is_qualified => self.meanings.of(name),
                None => Meaning::Member { receiver: owner, site },
            };
            if is_qualified && args.is_none() {
                receiver = self.receiver_of(&meaning);
            }
            let noted = self.name(name, meaning);
            (noted.is_call, noted.prefix) = (args.is_some(), prefix);
            match args.map(|args| &args[..]).unwrap_or_default() {
                // The text of `x.is("Point")` follows the box when that is renamed.
                [Expr { kind: ExprKind::String(text), span }]
                    if matches!(&*name.name, "is" | "as") && span.range().len() == text.len() + 2 =>
                {
                    let ident = Ident {
                        name: text.clone(),
                        span: Span::new(span.file, span.start + 1, span.end - 1),
                    };
                    self.note_library_test(&ident);
                    self.name(&ident, self.meanings.of_type_name(text)).is_type = true;
                }
                args => {
                    self.out.reads_type_names |= READ_TYPE_NAMES.contains(&&*name.name);
                    self.exprs(args)
                }
            }
        }
    }
}
