//! Makes the survey. The compiler has already said which variable or method a bare name is; all other declarations
//! share one namespace, so their text is enough.

use foldhash::HashMap;
use nyash_kernel::{ErrorKind, NyashRuntime};
use nyash_model::{BoxId, Diagnostic, FunctionId, Referent, Span};
use nyash_syntax::ast::{self, Expr, ExprKind, Ident, Item, LinkKind, Parts, PatternKind, StmtKind, Text};
use nyash_syntax::lexer::{TokenKind, token_at};

use super::{Local, Meaning, Name, Receiver, Survey};
use crate::check::rewrite::{Binding, Bindings};
use crate::check::{ROOT, flags, lints};

/// The kinds of a `catch` that fit the errors of mistakes.
const CATCHES_MISTAKES: [&str; 5] = ["Error", "ErrorBox", "NameError", "TypeError", "ArgumentError"];
/// The methods that take or give the name of a type as a string.
const READ_TYPE_NAMES: [&str; 3] = ["is", "as", "typeName"];

struct Walk<'a> {
    runtime: &'a NyashRuntime,
    bindings: Bindings,
    boxes: HashMap<&'a str, BoxId>,
    /// The first enum that has a variant of each name.
    enums: HashMap<&'a str, &'a str>,
    out: Survey,
    owner: Option<Text>,
    /// The innermost block, or else the file.
    scope: Span,
    /// The variables of the pattern at hand, of which alternatives share one for each name.
    bound: HashMap<Text, Span>,
}

impl Survey {
    pub(in crate::check) fn new(runtime: &NyashRuntime, bindings: Bindings) -> Self {
        let program = runtime.program();
        let mut walk = Walk {
            runtime,
            bindings,
            boxes: program.boxes.iter().map(|declared| &*declared.name).zip((0..).map(BoxId)).collect(),
            enums: program
                .variants
                .iter()
                .rev()
                .map(|each| (&program[each.name], &program[each.enum_name]))
                .collect(),
            out: Self::default(),
            owner: None,
            scope: Span::default(),
            bound: HashMap::default(),
        };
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
        })
    }

    fn declare(&mut self, ident: &Ident, meaning: Meaning, header: Span) {
        let name = self.name(ident, meaning);
        (name.header, name.is_write) = (Some(header), true);
    }

    fn declare_member(&mut self, owner: &Ident, ident: &Ident, header: Span) {
        let receiver = Receiver::Type(owner.name.clone());
        self.declare(ident, Meaning::Member { receiver, site: ident.span }, header);
    }

    fn declare_local(&mut self, ident: &Ident, scope: Span, wants_use: bool) {
        let span = ident.span;
        self.out.locals.push(Local { span, scope, wants_use: wants_use && !ident.name.starts_with('_') });
        self.declare(ident, Meaning::Local(span), span);
    }

    fn type_name(&mut self, ident: &Ident) {
        self.name(ident, Meaning::Global).is_type = true;
    }

    /// A type that a value is tested for. A run compares names, so a type of the library may pass too.
    fn tested_type(&mut self, ident: &Ident) {
        let is_provided = |name: &str| self.runtime.registry().get_class(name).is_some();
        if is_provided(&ident.name) || is_provided(&format!("{}Box", ident.name)) {
            self.out.library_tests.insert(ident.span);
        }
        self.type_name(ident);
    }

    /// It is also compared with the kind of an ErrorBox, which is any string.
    fn caught_type(&mut self, ident: &Ident) {
        if ident.name == "Error" || ErrorKind::ALL.iter().any(|kind| ident.name == kind.name()) {
            self.out.library_tests.insert(ident.span);
        }
        self.out.reads_type_names = true;
        self.tested_type(ident);
    }

    fn annotation(&mut self, annotation: Option<&ast::Type>) {
        let Some(&ast::Type { span, .. }) = annotation else { return };
        let text = self.runtime.program().sources.text(span.file);
        let tokens =
            std::iter::successors(Some(token_at(text, span.start)), |last| Some(token_at(text, last.end)));
        for token in
            tokens.take_while(|token| token.start < span.end).filter(|token| token.kind == TokenKind::Name)
        {
            self.type_name(&Ident {
                name: text[token.range()].into(),
                span: Span::new(span.file, token.start, token.end),
            });
        }
    }

    fn file(&mut self, tree: &ast::File) {
        for alias in tree.usings.iter().filter_map(|using| using.alias.as_ref()) {
            self.declare(alias, Meaning::Alias(None), alias.span);
        }
        let mut statements = Vec::new();
        let is_root = self.scope.file == ROOT;
        for item in tree.items.iter().filter(|item| is_root || nyash_model::is_exported(item)) {
            match item {
                Item::Stmt(ast::Stmt { kind: StmtKind::Using(_), .. }) => {}
                Item::Stmt(statement) => statements.push(statement),
                Item::Global(global) => global.variables.iter().for_each(|variable| {
                    self.declare(&variable.name, Meaning::Global, variable.name.span);
                    self.annotation(variable.annotation.as_deref());
                    self.exprs(&variable.value);
                }),
                Item::Function(function) => {
                    function.owner.iter().for_each(|owner| self.type_name(&owner.ident));
                    self.method(function.owner.as_ref().map(|o| &o.ident), function);
                }
                Item::Box(tree) => self.box_declaration(tree),
                Item::Interface(tree) => {
                    self.declare(&tree.name, Meaning::Global, tree.span.to(tree.name.span));
                    tree.methods
                        .iter()
                        .for_each(|method| self.declare_member(&tree.name, &method.name, method.span));
                }
                Item::Enum(tree) => self.enum_declaration(tree),
            }
            self.owner = None;
        }
        self.statements(&statements);
    }

    fn enum_declaration(&mut self, tree: &ast::Enum) {
        self.declare(&tree.name, Meaning::Global, tree.span.to(tree.name.span));
        for variant in &tree.variants {
            self.declare(&variant.name, Meaning::Variant(Some(tree.name.name.clone())), variant.span);
            match &variant.parts {
                Parts::None => {}
                Parts::Positional(types) => types.iter().for_each(|part| self.annotation(Some(part))),
                Parts::Named(parts) => parts.iter().for_each(|part| {
                    self.declare_member(&tree.name, &part.name, part.name.span);
                    self.annotation(part.annotation.as_deref());
                }),
            }
        }
    }

    fn box_declaration(&mut self, tree: &ast::BoxDecl) {
        let others = || tree.parents.iter().chain(&tree.interfaces).map(|p| &p.ident);
        self.declare(&tree.name, Meaning::Global, tree.span.to(others().last().unwrap_or(&tree.name).span));
        others().for_each(|other| self.type_name(other));
        self.out.parents.extend(tree.parents.iter().map(|parent| parent.span()));
        self.owner = Some(tree.name.name.clone());
        for member in &tree.members {
            match member {
                ast::Member::Field(field) => self.field(&tree.name, field),
                ast::Member::Fields { fields, .. } => {
                    fields.iter().for_each(|field| self.field(&tree.name, field))
                }
                ast::Member::Property(property) => {
                    self.declare_member(&tree.name, &property.name, property.name.span);
                    self.annotation(property.annotation.as_deref());
                    self.expr(&property.body);
                }
                ast::Member::Method(method) => self.method(Some(&tree.name), method),
                ast::Member::Using(_) => {}
            }
        }
    }

    fn field(&mut self, owner: &Ident, field: &ast::Field) {
        self.declare_member(owner, &field.name, field.name.span);
        self.annotation(field.annotation.as_deref());
        self.exprs(&field.value);
    }

    fn method(&mut self, owner: Option<&Ident>, tree: &ast::Function) {
        let header = Span { end: tree.body.span.start, ..tree.span };
        self.owner = owner.map(|owner| owner.name.clone());
        match owner {
            Some(owner) if self.is_constructor_like_box(owner, &tree.name) => self.type_name(&tree.name),
            Some(owner) => self.declare_member(owner, &tree.name, header),
            None => self.declare(&tree.name, Meaning::Global, header),
        }
        let called = owner.filter(|_| tree.name.name == "birth").unwrap_or(&tree.name);
        self.out.functions.push((tree.body.span, called.name.clone()));
        self.function(&tree.signature, &tree.body);
    }

    /// A constructor may have the name of its box, and then follows it in a rename.
    fn is_constructor_like_box(&self, owner: &Ident, method: &Ident) -> bool {
        let program = self.runtime.program();
        let is_method =
            |constructor: &FunctionId| program[*constructor].name.rsplit('.').next() == Some(&*method.name);
        owner.name == method.name
            && self.boxes.get(&*owner.name).is_some_and(|&id| program[id].constructors.iter().any(is_method))
    }

    fn function(&mut self, signature: &ast::Signature, body: &ast::Block) {
        for param in &signature.params {
            self.declare_local(&param.name, body.span, false);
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
            StmtKind::Nowait(variable) => {
                self.out.handled.0.push(tree.span);
                self.local(variable, false);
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
                let variables = tree.key.iter().chain([&tree.variable]);
                variables.for_each(|variable| self.declare_local(variable, tree.body.span, false));
                self.exprs([&tree.source].into_iter().chain(&tree.end));
                self.block(&tree.body);
            }
            StmtKind::Return(value) => self.exprs(value),
            StmtKind::Fini(handler) => self.block(handler),
            StmtKind::Break | StmtKind::Continue | StmtKind::Using(_) => {}
        }
    }

    fn local(&mut self, variable: &ast::Variable, wants_use: bool) {
        let (program, name) = (self.runtime.program(), &variable.name);
        let (start, is_guard) = match &variable.value {
            // It may be held just for the time of its finaliser.
            Some(Expr { kind: ExprKind::New(new), span }) => (
                span.end,
                self.boxes.get(&*new.name.ident.name).is_some_and(|&id| program[id].finaliser.is_some()),
            ),
            None | Some(Expr { kind: ExprKind::Lambda(_), .. }) => (name.span.end, false),
            Some(value) => (value.span.end, false),
        };
        self.declare_local(name, Span { start: start + 1, ..self.scope }, wants_use && !is_guard);
        self.annotation(variable.annotation.as_deref());
        self.exprs(&variable.value);
    }

    fn assignment(&mut self, tree: &ast::Assign) {
        self.expr(&tree.target);
        if let Some(name) = self.out.names.last_mut().filter(|name| name.span.end == tree.target.span.end) {
            name.is_write = tree.op.is_none();
            if let Meaning::Member { site, .. } = &mut name.meaning {
                *site = tree.target.span.to(tree.op_span);
                self.out.keys.insert(name.text.clone());
            }
        }
        self.expr(&tree.value);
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
            ExprKind::Interpolation(segments) => {
                self.exprs(segments.iter().filter_map(|segment| match segment {
                    ast::Segment::Value { value, .. } => Some(value),
                    ast::Segment::Text(_) => None,
                }))
            }
            ExprKind::Name(text) => _ = self.bare_name(text, expr.span, false),
            ExprKind::Array(elements) => self.exprs(elements),
            ExprKind::Map(entries) => self.exprs(entries.iter().flat_map(|entry| [&entry.key, &entry.value])),
            ExprKind::Lambda(lambda) => self.function(&lambda.signature, &lambda.body),
            ExprKind::New(new) => {
                self.type_name(&new.name.ident);
                self.annotation(new.generics.as_deref());
                self.exprs(&new.args);
            }
            ExprKind::ExternCall(call) => self.exprs(&call.args),
            ExprKind::From(call) => {
                self.type_name(&call.parent.ident);
                let receiver = Receiver::Type(call.parent.ident.name.clone());
                if self.is_constructor_like_box(&call.parent.ident, &call.method) {
                    self.type_name(&call.method);
                } else {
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
                    self.bound.clear();
                    self.pattern(&arm.pattern, arm.pattern.span.to(arm.body.span));
                    self.exprs(arm.guard.iter().chain([&arm.body]));
                }
            }
            ExprKind::Try(tree) => self.attempt(tree),
        }
    }

    fn attempt(&mut self, tree: &ast::Try) {
        self.block(&tree.body);
        for catch in &tree.catches {
            if catch.kind.as_ref().is_none_or(|kind| CATCHES_MISTAKES.contains(&&*kind.ident.name)) {
                self.out.handled.0.push(tree.body.span);
            }
            if let Some(kind) = &catch.kind {
                self.caught_type(&kind.ident);
            }
            catch.name.iter().for_each(|name| self.declare_local(name, catch.body.span, false));
            self.out.optional.0.push(catch.body.span);
            self.block(&catch.body);
        }
        tree.cleanup.iter().for_each(|cleanup| self.block(cleanup));
    }

    fn variant(&mut self, value: &ast::VariantValue) {
        self.type_name(&value.enum_name.ident);
        self.name(&value.name, Meaning::Variant(Some(value.enum_name.ident.name.clone())));
        match &value.parts {
            Parts::None => {}
            Parts::Positional(parts) => self.exprs(parts),
            Parts::Named(parts) => parts.iter().for_each(|(name, part)| {
                self.expr(part);
                let receiver = Receiver::Type(value.enum_name.ident.name.clone());
                self.name(name, Meaning::Member { receiver, site: name.span });
            }),
        }
    }

    fn pattern(&mut self, pattern: &ast::Pattern, scope: Span) {
        match &pattern.kind {
            PatternKind::Wildcard => {}
            PatternKind::Literal(literal) => {
                if let ExprKind::String(text) = &literal.kind {
                    self.out.strings.push((text.clone(), literal.span));
                }
            }
            PatternKind::Binding(name) => match *self.bound.entry(name.name.clone()).or_insert(name.span) {
                first if first == name.span => self.declare_local(name, scope, false),
                first => self.name(name, Meaning::Local(first)).is_write = true,
            },
            PatternKind::Alternatives(all) => all.iter().for_each(|pattern| self.pattern(pattern, scope)),
            PatternKind::Named(named) => {
                let implied = || self.enums.get(&*named.name.ident.name).map(|&owner| Text::from(owner));
                let written = named.enum_name.as_ref().map(|owner| owner.ident.name.clone());
                let owner = written.clone().or_else(implied);
                named.enum_name.iter().for_each(|owner| self.type_name(&owner.ident));
                match owner {
                    Some(_) => _ = self.name(&named.name.ident, Meaning::Variant(written)),
                    None => self.tested_type(&named.name.ident),
                }
                match &named.parts {
                    Parts::None => {}
                    Parts::Positional(parts) => parts.iter().for_each(|part| self.pattern(part, scope)),
                    Parts::Named(parts) => parts.iter().for_each(|(name, part)| {
                        self.pattern(part, scope);
                        let receiver = Receiver::Type(owner.clone().unwrap_or_default());
                        self.name(name, Meaning::Member { receiver, site: name.span });
                    }),
                }
            }
        }
    }

    fn bare_name(&mut self, text: &Text, span: Span, is_call: bool) -> Meaning {
        let program = self.runtime.program();
        let meaning = match self.bindings.get(&(span.file, span.start)) {
            Some(&Binding::Local(declaration)) => Meaning::Local(declaration),
            Some(&Binding::StaticBox(id)) if *text != program[id].name => Meaning::Alias(Some(id)),
            Some(Binding::Call(Referent::LibraryFunction)) => Meaning::Library(text.clone()),
            Some(Binding::Call(Referent::Method)) => {
                Meaning::Member { receiver: Receiver::Me(self.owner.clone().unwrap_or_default()), site: span }
            }
            _ => Meaning::Global,
        };
        self.out.reads_type_names |= is_call && READ_TYPE_NAMES.contains(&&**text);
        self.name(&Ident { name: text.clone(), span }, meaning.clone()).is_call = is_call;
        meaning
    }

    fn chain(&mut self, base: &Expr, links: &[ast::Link]) {
        let program = self.runtime.program();
        let (mut receiver, mut path) = (Receiver::Value, None);
        match &base.kind {
            ExprKind::Me => receiver = self.owner.clone().map_or(Receiver::Value, Receiver::Me),
            ExprKind::Name(text) => {
                match self.bare_name(text, base.span, matches!(links[0].kind, LinkKind::Call(_))) {
                    Meaning::Alias(Some(id)) => receiver = Receiver::Type(program[id].name.as_str().into()),
                    Meaning::Global if self.boxes.contains_key(&**text) => {
                        receiver = Receiver::Type(text.clone())
                    }
                    Meaning::Global if text == "env" || self.runtime.registry().get_class(text).is_some() => {
                        path = Some(text.clone())
                    }
                    _ => {}
                }
            }
            _ => self.expr(base),
        }
        for link in links {
            let (receiver, before) = (std::mem::replace(&mut receiver, Receiver::Value), path.take());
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
            if let Receiver::Me(owner) = &receiver
                && self.boxes.get(&**owner).is_some_and(|&id| !program[id].is_static)
            {
                self.out.inheritable_sites.insert(site);
            }
            let dotted = before.map(|before| Text::from(format!("{before}.{}", name.name)));
            path = dotted.clone().filter(|_| args.is_none());
            self.name(name, dotted.map_or(Meaning::Member { receiver, site }, Meaning::Library)).is_call =
                args.is_some();
            match args.map(|args| &args[..]).unwrap_or_default() {
                // The text of `x.is("Point")` follows the box when that is renamed.
                [Expr { kind: ExprKind::String(text), span }]
                    if matches!(&*name.name, "is" | "as") && span.range().len() == text.len() + 2 =>
                {
                    self.tested_type(&Ident {
                        name: text.clone(),
                        span: Span::new(span.file, span.start + 1, span.end - 1),
                    })
                }
                args => {
                    self.out.reads_type_names |= READ_TYPE_NAMES.contains(&&*name.name);
                    self.exprs(args)
                }
            }
        }
    }
}
