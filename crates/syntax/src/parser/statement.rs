//! Statements, blocks and error handlers.

use super::declaration::Place;
use super::{Failed, Parse, Parser, T, push, starts_expression};
use crate::ast::*;
use crate::lexer::Token;

type Rule<'a> = fn(&mut Parser<'a>) -> Parse<StmtKind>;

impl<'a> Parser<'a> {
    pub(super) fn block(&mut self) -> Parse<Block> {
        let start = self.token.start;
        let statements = self.braced(Self::statement)?;
        Ok(Block { statements, span: self.since(start) })
    }

    /// A block without braces around one expression.
    pub(super) fn block_of(value: Expr) -> Block {
        let span = value.span;
        Block { statements: Box::new([Stmt { kind: StmtKind::Expr(value), span }]), span }
    }

    pub(super) fn statement(&mut self) -> Parse<Stmt> {
        let start = self.token.start;
        let kind = self.statement_rule()(self)?;
        Ok(Stmt { kind, span: self.since(start) })
    }

    #[inline(never)]
    fn statement_rule(&self) -> Rule<'a> {
        let using: Rule = |parser| Ok(StmtKind::Using(parser.using()?));
        let misplaced: Rule = |parser| Err(parser.misplaced_declaration());
        match self.token.kind {
            T::Local | T::At => Self::local,
            T::Return => Self::return_statement,
            T::Loop => Self::loop_statement,
            T::Break | T::Continue => Self::jump,
            T::Using => using,
            T::Box if self.at_box_parameter() => Self::expression_statement,
            T::Box | T::Static => misplaced,
            T::Function | T::Name if self.at_function() => {
                |parser| Ok(StmtKind::Function(parser.function(Place::Block)?))
            }
            T::Name => match self.source(self.token) {
                "outbox" | "let" | "var" | "const" if self.before_name() => Self::local,
                "nowait" if self.before_name() => Self::nowait,
                "while" if self.before_operand() || self.peek().kind == T::OpenParen => Self::loop_statement,
                "for" if self.before_name() || self.for_head_follows() => Self::for_statement,
                "throw" if self.before_operand() || self.before_brace() => Self::throw,
                "yield" => Self::yield_or_name,
                "fini" if self.peek().kind == T::OpenBrace => Self::fini,
                "include" if self.at_include() => using,
                "global" if self.at_global() => misplaced,
                "private" if self.at_private() => misplaced,
                "interface" | "enum" | "flow" | "class" | "struct" if self.at_type_declaration() => misplaced,
                word => match self.foreign_statement(word) {
                    Some(_) => Self::refuse_foreign_statement,
                    None => Self::expression_statement,
                },
            },
            T::OpenBrace if self.at_keys_to_assign() => Self::unpack_keys,
            kind if starts_expression(kind) => Self::expression_statement,
            _ => |parser| Err(parser.expected("the start of a statement")),
        }
    }

    fn before_brace(&self) -> bool {
        self.peek().kind == T::OpenBrace
    }

    pub(super) fn at_include(&self) -> bool {
        self.at_word("include") && self.peek().kind == T::String
    }

    /// The message and hint for a statement of another language, or a handler out of place, that starts here.
    #[inline]
    fn foreign_statement(&self, word: &str) -> Option<(&'static str, &'static str)> {
        const IMPORT: (&str, &str) =
            ("Nyash has no `import`", "write `using text.format` or `using \"./file.nyash\" as Name`");
        let next_is = |kind| self.peek().kind == kind && !self.peek().starts_line;
        Some(match word {
            "import" if self.before_name() || next_is(T::String) || next_is(T::OpenBrace) => IMPORT,
            "from" if self.before_name() && self.source(self.after(self.peek())) == "import" => IMPORT,
            "switch" if self.before_name() => {
                ("Nyash has no `switch`", "write `match value { 1 => a, _ => b }`")
            }
            "raise" if self.before_name() || next_is(T::New) || next_is(T::String) => {
                ("Nyash has no `raise`", "write `throw new ErrorBox(\"message\")`")
            }
            "print" if next_is(T::String) || next_is(T::FormatStart) => {
                ("a call needs parentheses", "write `print(\"text\")`")
            }
            "for" if next_is(T::OpenParen) && self.declares_counter(self.after(self.peek())) => (
                "Nyash has no three-part `for`",
                "count with `for i in 0..n { ... }`, or use `loop(condition)`",
            ),
            "catch" | "cleanup" | "finally" if self.at_stray_handler() => (
                "this handler has nothing to guard",
                "a handler follows a block or a call that is a whole statement: `try { ... } catch (e) { ... }`",
            ),
            _ => return None,
        })
    }

    fn declares_counter(&self, first: Token) -> bool {
        first.kind == T::Local
            || first.kind == T::Name && matches!(self.after(first).kind, T::Name | T::Equal)
    }

    /// Unlike [`Self::at_handler`], this leaves a call of a function named `catch` alone.
    fn at_stray_handler(&self) -> bool {
        let mut tokens = std::iter::successors(Some(self.peek()), |&token| Some(self.after(token))).take(5);
        self.at_handler()
            && tokens.find(|token| !matches!(token.kind, T::OpenParen | T::Name | T::CloseParen)).is_some_and(
                |token| token.kind == T::OpenBrace && (!token.starts_line || token == self.peek()),
            )
    }

    fn refuse_foreign_statement(&mut self) -> Parse<StmtKind> {
        let (message, hint) = self.foreign_statement(self.source(self.token)).unwrap_or_default();
        Err(self.refuse(self.span(), message, hint))
    }

    /// Reports a declaration that is not at the top level, and parses it for its own errors.
    #[cold]
    pub(super) fn misplaced_declaration(&mut self) -> Failed {
        if !(self.at_global() || self.at_private() || self.at(T::Static) || self.at_type_declaration()) {
            return self.expected("the start of a statement");
        }
        let keyword = self.source(self.token);
        let hint = match keyword {
            "global" => "declare it at the top level; it can then be assigned anywhere",
            _ => "move it out of the braces around it",
        };
        self.complain(self.span(), &format!("a `{keyword}` declaration belongs at the top level"), hint);
        let _ = self.item();
        Failed
    }

    fn local(&mut self) -> Parse<StmtKind> {
        if let word @ ("let" | "var" | "const") = self.source(self.token) {
            let hint = "declare a variable with `local x = 1`, or at the top level with `global X = 1`";
            self.complain(self.span(), &format!("Nyash has no `{word}`"), hint);
        }
        self.bump();
        let variables = self.separated(Self::local_variable)?;
        // On a line of its own, the handler is a statement that means the same.
        let has_handler = !self.token.starts_line && self.at_word("fini") && self.before_brace();
        let fini = if has_handler && self.eat_word("fini") { Some(Box::new(self.block()?)) } else { None };
        Ok(StmtKind::Local { variables, fini })
    }

    pub(super) fn variable(&mut self) -> Parse<Variable> {
        let name = self.name("a variable's name")?;
        self.variable_named(name)
    }

    fn local_variable(&mut self) -> Parse<Variable<Binder>> {
        let binder = self.binder("a variable's name")?;
        match self.variable_named(binder)? {
            Variable { name: Binder::Pattern(pattern), value: None, .. } => Err(self.refuse(
                pattern.span,
                "a pattern needs a value to take apart",
                "write `local (a, b) = pair`",
            )),
            variable => Ok(variable),
        }
    }

    fn variable_named<Name>(&mut self, name: Name) -> Parse<Variable<Name>> {
        let annotation = self.annotation()?;
        let value = if self.eat(T::Equal) { Some(self.expression()?) } else { None };
        Ok(Variable { name, annotation, value })
    }

    fn nowait(&mut self) -> Parse<StmtKind> {
        let keyword = self.bump();
        let variable = self.variable()?;
        if variable.value.is_none() {
            return Err(self.refuse(
                keyword,
                "`nowait` needs a variable and a value",
                "write `nowait f = work()`",
            ));
        }
        Ok(StmtKind::Nowait(Box::new(variable)))
    }

    fn jump(&mut self) -> Parse<StmtKind> {
        let kind = if self.at(T::Break) { StmtKind::Break } else { StmtKind::Continue };
        self.bump();
        Ok(kind)
    }

    fn return_statement(&mut self) -> Parse<StmtKind> {
        self.bump();
        let has_value = !self.token.starts_line && starts_expression(self.token.kind);
        Ok(StmtKind::Return(if has_value { Some(self.expression()?) } else { None }))
    }

    fn throw(&mut self) -> Parse<StmtKind> {
        self.bump();
        Ok(StmtKind::Throw(self.expression()?))
    }

    fn fini(&mut self) -> Parse<StmtKind> {
        self.bump();
        Ok(StmtKind::Fini(self.block()?))
    }

    /// Whether the head of a `for` follows the current token, perhaps in parentheses.
    fn for_head_follows(&self) -> bool {
        let next = self.peek();
        self.starts_for_head(next) || next.kind == T::OpenParen && self.starts_for_head(self.after(next))
    }

    /// Whether `x in` or `k, v in` starts at a token.
    fn starts_for_head(&self, first: Token) -> bool {
        let after_first = self.after_binder(first);
        let after_both = match after_first {
            Some(comma) if comma.kind == T::Comma => self.after_binder(self.after(comma)),
            _ => after_first,
        };
        after_both.is_some_and(|next| self.source(next) == "in")
    }

    fn loop_statement(&mut self) -> Parse<StmtKind> {
        if self.at(T::Loop) && self.for_head_follows() {
            return self.for_statement();
        }
        self.bump();
        let condition = if self.at(T::OpenBrace) { None } else { Some(self.head()?) };
        Ok(StmtKind::Loop(Box::new(Loop { condition, body: self.block()? })))
    }

    #[inline(never)]
    fn for_statement(&mut self) -> Parse<StmtKind> {
        let mut node = self.for_head()?;
        node.body = self.block()?;
        Ok(StmtKind::For(node))
    }

    #[inline(never)]
    fn for_head(&mut self) -> Parse<Box<For>> {
        self.bump();
        let parenthesised = self.at(T::OpenParen) && !self.starts_for_head(self.token);
        if parenthesised {
            self.open(T::OpenParen, "`(`")?;
        }
        let mut variable = self.binder("a variable's name")?;
        let mut key = None;
        if self.eat(T::Comma) {
            key = Some(std::mem::replace(&mut variable, self.binder("a variable's name")?));
        }
        if !self.eat_word("in") {
            return Err(self.expected("`in`"));
        }
        let source = self.head()?;
        if parenthesised {
            self.close(T::CloseParen, "`)`")?;
        }
        Ok(Box::new(For { key, variable, source, body: Block::default() }))
    }

    pub(super) fn expression_statement(&mut self) -> Parse<StmtKind> {
        let value = if self.at(T::OpenBrace) && self.peek().kind == T::CloseBrace && !self.at_map_method() {
            self.block_expression()?
        } else {
            self.leading_expression()?
        };
        self.finish_statement(value)
    }

    /// Whether the `{}` here is followed by a `.`, and so is a map even at the start of a statement.
    #[inline(never)]
    fn at_map_method(&self) -> bool {
        self.after(self.peek()).kind == T::Dot
    }

    #[inline(never)]
    fn finish_statement(&mut self, value: Expr) -> Parse<StmtKind> {
        if self.at(T::Equal)
            && matches!(value.kind, ExprKind::Tuple(_) | ExprKind::Array(_) | ExprKind::Map(_))
        {
            let pattern = self.as_targets(value)?;
            return self.unpack(pattern);
        }
        if self.assignment_operator().is_some() {
            return Ok(StmtKind::Assign(self.assignment(value)?));
        }
        let is_call = matches!(
            value.kind,
            ExprKind::Chain { .. }
                | ExprKind::From(_)
                | ExprKind::New(_)
                | ExprKind::Pipe { .. }
                | ExprKind::Unary { .. }
        );
        if is_call && self.at_handler() {
            return Ok(StmtKind::Expr(self.handlers(
                value.span.start,
                TryForm::Call,
                Self::block_of(value),
            )?));
        }
        if self.at(T::Colon)
            && matches!(value.kind, ExprKind::Integer(_) | ExprKind::Float(_) | ExprKind::Bool(_))
        {
            let hint = "for other keys write `%{1 => \"one\"}`";
            return Err(self.refuse(value.span, "the keys of a `{ }` map are names or strings", hint));
        }
        Ok(StmtKind::Expr(value))
    }

    /// `Some(None)` at `=`, and `Some(Some(Add))` at `+=`.
    pub(super) fn assignment_operator(&self) -> Option<Option<BinaryOp>> {
        Some(match self.token.kind {
            T::Equal => None,
            T::PlusEqual => Some(BinaryOp::Add),
            T::MinusEqual => Some(BinaryOp::Subtract),
            T::StarEqual => Some(BinaryOp::Multiply),
            T::SlashEqual => Some(BinaryOp::Divide),
            T::PercentEqual => Some(BinaryOp::Remainder),
            _ => return None,
        })
    }

    #[inline(never)]
    pub(super) fn assignment(&mut self, target: Expr) -> Parse<Box<Assign>> {
        if let Some(hint) = unassignable(&target) {
            return Err(self.refuse(target.span, "this cannot be assigned to", hint));
        }
        let op = self.assignment_operator().flatten();
        if op.is_none() {
            self.note_assigned(&target);
        }
        let op_span = self.bump();
        Ok(Box::new(Assign { target, op, op_span, value: self.expression()? }))
    }

    pub(super) fn note_assigned(&mut self, target: &Expr) {
        if let ExprKind::Chain { base, links } = &target.kind
            && let (ExprKind::Me, [Link { kind: LinkKind::Field { name, .. }, .. }]) =
                (&base.kind, &links[..])
        {
            self.note_field(name);
        }
    }

    pub(super) fn at_handler(&self) -> bool {
        self.at(T::Name)
            && match self.source(self.token) {
                "catch" => matches!(self.peek().kind, T::OpenParen | T::OpenBrace) || self.before_name(),
                "cleanup" | "finally" => self.before_brace(),
                _ => false,
            }
    }

    /// The `catch` and `cleanup` blocks after `body`.
    #[inline(never)]
    pub(super) fn handlers(&mut self, start: u32, form: TryForm, body: Block) -> Parse<Expr> {
        let mut node = Box::new(Try { form, body, catches: List::default(), cleanup: None });
        let mut catches = Vec::new();
        while self.at_handler() {
            if node.cleanup.is_some() {
                self.complain(
                    self.span(),
                    "no handler can follow `cleanup`",
                    "put one `cleanup` after every `catch`",
                );
            }
            if self.at_word("catch") {
                let mut catch = self.catch_head()?;
                catch.body = self.block()?;
                catch.span = self.since(catch.span.start);
                push(&mut catches, catch);
            } else {
                self.bump();
                node.cleanup = Some(self.block()?);
            }
        }
        node.catches = catches.into();
        Ok(Expr { kind: ExprKind::Try(node), span: self.since(start) })
    }

    #[inline(never)]
    fn catch_head(&mut self) -> Parse<Catch> {
        let span = self.bump();
        let (mut kind, mut name) = (None, None);
        if self.at(T::Name) {
            return Err(self.refuse(
                self.span(),
                "the error's name goes in parentheses",
                "write `catch (e) { ... }`",
            ));
        }
        if self.at(T::OpenParen) {
            self.open(T::OpenParen, "`(`")?;
            let first = if self.at(T::CloseParen) { None } else { Some(self.path("a name for the error")?) };
            if self.at(T::Colon) {
                return Err(self.refuse(
                    self.span(),
                    "the kind comes before the name",
                    "write `catch (TypeError e)`",
                ));
            }
            (kind, name) = match first {
                Some(Path { alias: None, ident }) if !self.at(T::Name) => (None, Some(ident)),
                Some(kind) => (Some(kind), Some(self.name("a name for the error")?)),
                None => (None, None),
            };
            self.close(T::CloseParen, "`)`")?;
        }
        Ok(Catch { kind, name, body: Block::default(), span })
    }
}

/// Why the expression is no target for an assignment.
pub(super) fn unassignable(target: &Expr) -> Option<&'static str> {
    const TARGETS: &str = "only a variable, a field or an element can be; to compare, use `==`";
    let ExprKind::Chain { links, .. } = &target.kind else {
        return (!matches!(target.kind, ExprKind::Name(_) | ExprKind::Error)).then_some(TARGETS);
    };
    let null_safe = |link: &Link| {
        matches!(
            link.kind,
            LinkKind::Field { null_safe: true, .. } | LinkKind::Method { null_safe: true, .. }
        )
    };
    if links.iter().any(null_safe) {
        return Some("`?.` only reads; test for null with an `if` first");
    }
    (!matches!(links.last()?.kind, LinkKind::Field { .. } | LinkKind::Index(_))).then_some(TARGETS)
}
