//! The layout of declarations and statements.

use nyash_syntax::ast::*;
use nyash_syntax::lexer::TokenKind as T;

use super::sequence::Separator;
use super::writer::{Gap, Writer};

impl Writer<'_> {
    pub fn file(&mut self, file: &File) {
        self.skip_separators();
        self.start_file();
        for (index, item) in file.items.iter().enumerate() {
            self.item(item);
            self.end_element(Separator::Inline(""), index + 1 == file.items.len());
            self.element_gap(Gap::Hard);
        }
    }

    fn item(&mut self, item: &Item) {
        match item {
            Item::Global(global) => self.variables(&global.variables, Self::variable),
            Item::Function(function) => self.function(function),
            Item::Box(declaration) => self.declaration(&declaration.members, Self::member),
            Item::Interface(interface) => self.declaration(&interface.methods, |w, method| {
                w.signature(&method.signature, method.name.span.end);
                Separator::Inline(",")
            }),
            Item::Enum(declaration) => self.declaration(&declaration.variants, Self::variant),
            Item::Stmt(statement) => self.statement(statement),
        }
    }

    /// Copies keywords, names and types up to `end` or a `{`, spacing them by their punctuation.
    pub fn words(&mut self, end: u32) {
        let mut first = true;
        while self.token.start < end && !self.at(T::OpenBrace) {
            // The `>` that ends a type may be the first half of `>=`.
            let token_end = self.token.end.min(end);
            let after_word = !matches!(self.previous, "(" | "<" | "." | "::" | "@");
            let is_operator = matches!(self.token.kind, T::Plus | T::Minus | T::Star | T::Slash | T::Percent);
            if !first && after_word && (self.token.kind.is_word() || is_operator) {
                self.space();
            }
            self.copy_to(token_end);
            first = false;
        }
    }

    /// A header, and then elements in braces.
    fn declaration<Node>(&mut self, nodes: &[Node], element: impl FnMut(&mut Self, &Node) -> Separator) {
        self.words(u32::MAX);
        self.gap(Gap::Aligned);
        self.group(|w| w.braces(nodes, element));
    }

    fn member(&mut self, member: &Member) -> Separator {
        match member {
            Member::Field(field) => self.field(field),
            Member::Fields { fields, .. } => self.declaration(fields, |w, field| {
                w.field(field);
                Separator::Comma
            }),
            Member::Property(property) => {
                self.typed_name(&property.name, &property.annotation);
                if self.at(T::FatArrow) {
                    self.copy_spaced();
                } else {
                    self.gap(Gap::Aligned);
                }
                self.expression(&property.body);
            }
            Member::Method(method) => self.function(method),
            Member::Using(using) => self.using(using),
        }
        Separator::Inline(match member {
            Member::Field(_) | Member::Property(_) => ",",
            Member::Fields { .. } | Member::Method(_) => "",
            Member::Using(_) => ";",
        })
    }

    fn field(&mut self, field: &Field) {
        self.typed_name(&field.name, &field.annotation);
        self.initialiser(field.value.as_ref());
    }

    fn variant(&mut self, variant: &Variant) -> Separator {
        match &variant.parts {
            Parts::None => self.copy(),
            Parts::Positional(types) => {
                self.copy();
                self.list(types, Gap::Soft, |w, part| w.words(part.span.end));
            }
            Parts::Named(parts) => self.declaration(parts, |w, part| {
                w.typed_name(&part.name, &part.annotation);
                Separator::Comma
            }),
        }
        Separator::Comma
    }

    /// A name with the keywords before it and its annotation.
    fn typed_name(&mut self, name: &Ident, annotation: &Option<Box<Type>>) {
        self.words(annotation.as_ref().map_or(name.span.end, |annotation| annotation.span.end));
    }

    fn initialiser(&mut self, value: Option<&Expr>) {
        if let Some(value) = value {
            self.copy_spaced();
            self.expression(value);
        }
    }

    fn using(&mut self, using: &Using) {
        self.copy();
        self.space();
        self.copy_to(using.target_span.end);
        if using.alias.is_some() {
            self.copy_spaced();
            self.copy();
        }
    }

    fn function(&mut self, function: &Function) {
        self.signature(&function.signature, function.name.span.end);
        self.body(&function.body);
    }

    /// The words up to `name_end`, the parameters and the result type.
    pub fn signature(&mut self, signature: &WrittenSignature, name_end: u32) {
        self.words(signature.generics.as_ref().map_or(name_end, |generics| generics.span.end));
        self.list(&signature.params, Gap::Soft, Self::parameter);
        if let Some(result) = &signature.result {
            self.words(result.span.end);
        }
    }

    fn parameter(&mut self, param: &Param) {
        if param.is_rest {
            self.copy();
        }
        self.binder(&param.binder, &param.annotation);
        self.initialiser(param.default.as_deref());
    }

    /// A block after a header, which breaks on its own.
    pub fn body(&mut self, block: &Block) {
        self.gap(Gap::Aligned);
        self.group(|w| w.block(block));
    }

    pub fn block(&mut self, block: &Block) {
        match &*block.statements {
            // The parser made this block, round a call or a body that has handlers.
            [only] if only.span == block.span => self.statement(only),
            statements => self.braces(statements, |w, statement| {
                w.statement(statement);
                Separator::Inline(";")
            }),
        }
    }

    fn statement(&mut self, statement: &Stmt) {
        match &statement.kind {
            StmtKind::Expr(value) => self.expression(value),
            StmtKind::Local { variables, fini } => {
                self.variables(variables, |w, variable| {
                    w.binder(&variable.name, &variable.annotation);
                    w.initialiser(variable.value.as_ref());
                });
                if let Some(handler) = fini {
                    self.copy_spaced();
                    self.body(handler);
                }
            }
            StmtKind::Assign(assignment) => self.assignment(assignment),
            StmtKind::Unpack(unpack) => {
                self.pattern(&unpack.pattern);
                self.copy_spaced();
                self.expression(&unpack.value);
            }
            StmtKind::Nowait(variable) => self.variable(variable),
            StmtKind::Function(function) => self.function(function),
            StmtKind::Loop(node) => self.loop_statement(node),
            StmtKind::For(node) => self.for_statement(node),
            StmtKind::Break | StmtKind::Continue | StmtKind::Return(None) | StmtKind::Yield(None) => {
                self.copy()
            }
            StmtKind::Return(Some(value)) | StmtKind::Yield(Some(value)) | StmtKind::Throw(value) => {
                self.copy();
                self.space();
                self.expression(value);
            }
            StmtKind::Fini(handler) => {
                self.copy();
                self.body(handler);
            }
            StmtKind::Using(using) => self.using(using),
        }
    }

    fn variable(&mut self, variable: &Variable) {
        self.typed_name(&variable.name, &variable.annotation);
        self.initialiser(variable.value.as_ref());
    }

    /// The same as [`Self::typed_name`], for what may be a pattern.
    fn binder(&mut self, binder: &Binder, annotation: &Option<Box<Type>>) {
        match binder {
            Binder::Name(name) => self.typed_name(name, annotation),
            Binder::Pattern(pattern) => {
                if self.token.start < pattern.span.start {
                    self.copy();
                    self.gap(if self.previous == "@" { Gap::None } else { Gap::Space });
                }
                self.pattern(pattern);
                if let Some(annotation) = annotation {
                    self.words(annotation.span.end);
                }
            }
        }
    }

    fn variables<Name>(&mut self, variables: &[Variable<Name>], write: fn(&mut Self, &Variable<Name>)) {
        let Some((first, rest)) = variables.split_first() else { return };
        self.group(|w| {
            write(w, first);
            w.indented(|w| {
                for variable in rest {
                    w.end_element(Separator::Comma, false);
                    w.break_if(w.token.starts_line);
                    w.gap(Gap::Line);
                    write(w, variable);
                }
            });
        });
    }

    pub fn assignment(&mut self, assignment: &Assign) {
        self.expression(&assignment.target);
        self.copy_spaced();
        self.expression(&assignment.value);
    }

    fn loop_statement(&mut self, node: &Loop) {
        self.copy();
        if let Some(condition) = &node.condition {
            if self.previous != "loop" || !matches!(condition.kind, ExprKind::Paren(_)) {
                self.space();
            }
            self.expression(condition);
        }
        self.body(&node.body);
    }

    fn for_statement(&mut self, node: &For) {
        self.copy();
        let parenthesised = self.token.start < node.key.as_ref().unwrap_or(&node.variable).span().start;
        if self.previous != "loop" || !parenthesised {
            self.space();
        }
        if parenthesised {
            self.copy();
        }
        if let Some(key) = &node.key {
            self.binder(key, &None);
            self.copy();
            self.space();
        }
        self.binder(&node.variable, &None);
        self.copy_spaced();
        self.expression(&node.source);
        if parenthesised {
            self.copy();
        }
        self.body(&node.body);
    }
}
