//! Declarations: `using`, functions, boxes and their members, interfaces, enums and type annotations.

use super::{Parse, Parser, T};
use crate::Span;
use crate::ast::*;

/// The words before a member's name.
#[derive(Default)]
struct Modifiers {
    is_static: bool,
    is_override: bool,
    is_private: bool,
    is_weak: bool,
    property: Option<PropertyKind>,
    stray_word: Option<Span>,
}

/// Where a function is declared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// At the top level, or in a box.
    Outline,
    Block,
}

impl Parser<'_> {
    pub(super) fn items(&mut self) -> List<Item> {
        let mut items = Vec::new();
        while !self.at(T::End) {
            if self.eat(T::Semicolon) || (self.suspects.unbalanced && self.eat(T::CloseBrace)) {
                continue;
            }
            let mark = self.mark();
            match self.item() {
                Ok(item) => items.push(item),
                Err(_) => self.recover(mark),
            }
        }
        items.into()
    }

    pub(super) fn item(&mut self) -> Parse<Item> {
        let start = self.token.start;
        let is_private = self.at_private() && self.eat_word("private");
        if self.at_type_declaration() {
            return self.type_declaration(start, is_private);
        }
        if self.at(T::Static) || self.at_function() {
            let mut function = self.function(Place::Outline)?;
            (function.is_private, function.span.start) = (is_private, start);
            return Ok(Item::Function(function));
        }
        if self.at_global() {
            self.bump();
            let variables = self.separated(Self::variable)?;
            return Ok(Item::Global(Box::new(Global { is_private, variables, span: self.since(start) })));
        }
        if is_private {
            return Err(self.expected("a declaration after `private`"));
        }
        if self.at(T::CloseBrace) {
            return Err(self.refuse(
                self.span(),
                "this `}` closes nothing",
                "remove it, or add the missing `{`",
            ));
        }
        Ok(Item::Stmt(self.statement()?))
    }

    /// Whether a name follows the current token on its line.
    pub(super) fn before_name(&self) -> bool {
        let next = self.peek();
        next.kind == T::Name && !next.starts_line
    }

    pub(super) fn at_private(&self) -> bool {
        let declares = |next| {
            matches!(
                self.source(next),
                "box" | "static" | "flow" | "function" | "fn" | "enum" | "interface" | "global"
            )
        };
        self.at_word("private") && !self.peek().starts_line && declares(self.peek())
    }

    pub(super) fn at_global(&self) -> bool {
        self.at_word("global") && self.before_name()
    }

    pub(super) fn at_type_declaration(&self) -> bool {
        match self.token.kind {
            T::Box => !matches!(self.peek().kind, T::OpenParen | T::Dot),
            T::Static => self.peek().kind == T::Box,
            T::Name => match self.source(self.token) {
                "interface" if self.peek().kind == T::Box => !self.peek().starts_line,
                "interface" | "enum" | "flow" | "class" | "struct" => self.before_name(),
                _ => false,
            },
            _ => false,
        }
    }

    pub(super) fn at_function(&self) -> bool {
        match self.token.kind {
            T::Function => self.peek().kind != T::OpenParen,
            T::Name if matches!(self.source(self.token), "fn" | "def" | "func" | "fun") => {
                self.before_name() && matches!(self.after(self.peek()).kind, T::OpenParen | T::Less)
            }
            _ => false,
        }
    }

    #[inline(never)]
    pub(super) fn using(&mut self) -> Parse<Box<Using>> {
        let keyword = self.bump();
        let start = self.token.start;
        let target = if matches!(self.token.kind, T::String | T::RawString) {
            self.string()
        } else if self.token.starts_line || matches!(self.token.kind, T::End | T::Semicolon | T::CloseBrace) {
            let hint = "write `using text.format` or `using \"./file.nyash\"`";
            return Err(self.refuse(keyword, "this `using` names no module or file", hint));
        } else if matches!(self.token.kind, T::UnclosedString | T::UnclosedComment) {
            return Err(self.expected("a module or file"));
        } else {
            let rest = self.rest();
            let ends = |&(at, c): &(usize, char)| {
                c.is_whitespace()
                    || ";#}".contains(c)
                    || ["//", "/*"].iter().any(|s| rest[at..].starts_with(s))
            };
            let length = rest.char_indices().find(ends).map_or(rest.len(), |(at, _)| at);
            self.resume_at(start + length as u32);
            rest[..length].into()
        };
        let target_span = self.since(start);
        let aliased = !self.token.starts_line && self.eat_word("as");
        let alias = if aliased { Some(self.name("an alias")?) } else { None };
        let using = Using { target, target_span, alias, span: self.since(keyword.start) };
        self.usings.push(using.clone());
        Ok(Box::new(using))
    }

    #[inline(never)]
    pub(super) fn function(&mut self, place: Place) -> Parse<Box<Function>> {
        let start = self.token.start;
        let is_static = self.eat(T::Static);
        if !self.at_function() {
            return Err(self.expected("`box` or `function` after `static`"));
        }
        if !self.at(T::Function) && !self.at_word("fn") {
            let message = format!("Nyash has no `{}`", self.source(self.token));
            self.complain(self.span(), &message, "declare a function with `function name(a, b) { ... }`");
        }
        self.bump();
        let (owner, name) = match self.name("a function's name")? {
            first if is_static && self.at(T::Dot) => {
                self.owner_and_method(first, false).map(|(owner, name)| (Some(owner), name))?
            }
            name => (None, name),
        };
        let mut function =
            self.method(start, name, &Modifiers { is_static, ..Modifiers::default() }, place)?;
        function.owner = owner;
        Ok(function)
    }

    /// The rest of `Dog.bark` or `Pets.Dog.bark`, from the first dot.
    pub(super) fn owner_and_method(&mut self, first: Ident, takes_operators: bool) -> Parse<(Path, Ident)> {
        let name = |parser: &mut Self| match parser.token.kind {
            T::Plus | T::Minus | T::Star | T::Slash | T::Percent if takes_operators => {
                Ok(parser.take_ident())
            }
            _ => parser.word("a method's name"),
        };
        self.bump();
        let second = name(self)?;
        Ok(match self.eat(T::Dot) {
            true => (Path { alias: Some(Box::new(first)), ident: second }, name(self)?),
            false => (first.into(), second),
        })
    }

    /// A function or method, after its name.
    fn method(
        &mut self,
        start: u32,
        name: Ident,
        modifiers: &Modifiers,
        place: Place,
    ) -> Parse<Box<Function>> {
        let mut signature = self.signature()?;
        let skipped = if place == Place::Outline { self.skip_body() } else { None };
        let skipped_at_depth = skipped.is_some().then_some(self.brackets.len() as u16);
        let (body, yields) = self.noting_yields(|parser| {
            let body = match skipped {
                Some(empty) => empty,
                None => parser.block()?,
            };
            Ok(match parser.at_body_handler() {
                true => Self::block_of(parser.handlers(body.span.start, TryForm::Body, body)?),
                false => body,
            })
        })?;
        signature.yields = yields;
        let Modifiers { is_static, is_override, is_private, stray_word, .. } = *modifiers;
        let span = self.since(start);
        Ok(Box::new(Function {
            owner: None,
            name,
            is_static,
            is_override,
            is_private,
            stray_word,
            signature,
            body,
            skipped_at_depth,
            span,
        }))
    }

    /// After a member's body, `catch()` is the next method.
    fn at_body_handler(&self) -> bool {
        self.at_handler() && self.after(self.peek()).kind != T::CloseParen
    }

    #[inline(never)]
    fn type_declaration(&mut self, start: u32, is_private: bool) -> Parse<Item> {
        let keyword = self.source(self.token);
        if matches!(keyword, "class" | "struct") {
            let hint = "declare a box: `box Name { ... }`, with a `birth` method as its constructor";
            self.complain(self.span(), &format!("Nyash has no `{keyword}`"), hint);
        }
        self.bump();
        if matches!(keyword, "static" | "interface") {
            self.eat(T::Box);
        }
        let name = self.name("a type's name")?;
        let generics = self.generics()?;
        Ok(match keyword {
            "interface" => {
                let methods = self.members(Self::interface_method)?;
                Item::Interface(Box::new(Interface {
                    name,
                    is_private,
                    generics,
                    methods,
                    span: self.since(start),
                }))
            }
            "enum" => {
                let variants = self.members(Self::variant)?;
                Item::Enum(Box::new(Enum { name, is_private, generics, variants, span: self.since(start) }))
            }
            _ => {
                let is_static = matches!(keyword, "static" | "flow");
                let (parents, interfaces) = self.ancestry().unwrap_or_else(|_| {
                    self.skip_to_brace();
                    Default::default()
                });
                let members = self.members(|parser| parser.member(is_static))?;
                let span = self.since(start);
                Item::Box(Box::new(BoxDecl {
                    name,
                    is_static,
                    is_private,
                    generics,
                    parents,
                    interfaces,
                    members,
                    span,
                }))
            }
        })
    }

    /// The parents and the interfaces of a box.
    fn ancestry(&mut self) -> Parse<(List<Path>, List<Path>)> {
        let (mut parents, mut interfaces) = (Vec::new(), Vec::new());
        while !self.at(T::OpenBrace) {
            let (list, what) = match self.source(self.token) {
                "from" => (&mut parents, "a parent's name"),
                "implements" | "interface" => (&mut interfaces, "an interface's name"),
                "extends" | ":" if !self.peek().starts_line => {
                    self.complain(
                        self.span(),
                        "a parent is named with `from`",
                        "write `box Dog from Animal`",
                    );
                    (&mut parents, "a parent's name")
                }
                _ => return Err(self.expected("`from`, `implements` or `{`")),
            };
            self.bump();
            loop {
                list.push(self.path(what)?);
                self.generics()?;
                if !self.eat(T::Comma) || self.at(T::OpenBrace) {
                    break;
                }
            }
        }
        Ok((parents.into(), interfaces.into()))
    }

    /// Elements in braces with optional commas.
    fn members<Node>(&mut self, mut member: impl FnMut(&mut Self) -> Parse<Node>) -> Parse<List<Node>> {
        self.braced(|parser| {
            let node = member(parser)?;
            parser.eat(T::Comma);
            Ok(node)
        })
    }

    fn member(&mut self, in_static_box: bool) -> Parse<Member> {
        let start = self.token.start;
        let word = self.source(self.token);
        if matches!(word, "init" | "public" | "private") && self.peek().kind == T::OpenBrace {
            self.bump();
            let fields = self.members(|parser| parser.listed_field(word == "private"))?;
            return Ok(Member::Fields { fields, span: self.since(start) });
        }
        if (word == "using" && self.peek().kind != T::OpenParen) || self.at_include() {
            return Ok(Member::Using(self.using()?));
        }
        if self.at_type_declaration() && !self.at(T::Name) && self.before_name() {
            return Err(self.misplaced_declaration());
        }

        let modifiers = self.modifiers();
        if self.at_operator_method() {
            return self.operator_method(start, &modifiers, in_static_box);
        }
        let reserved = !self.at(T::Name);
        let name = self.word("a field or a method")?;
        if matches!(self.token.kind, T::OpenParen | T::Less) {
            if modifiers.is_weak {
                self.complain(name.span, "a method cannot be `weak`", "only a field can");
            }
            return Ok(Member::Method(self.method(start, name, &modifiers, Place::Outline)?));
        }
        if reserved && !matches!(self.token.kind, T::Colon | T::Equal) {
            let hint = "a box holds fields such as `count = 0`, and methods; statements go inside a method";
            let message = format!("expected a field or a method, found `{}`", name.name);
            return Err(self.refuse(name.span, &message, hint));
        }
        if modifiers.is_override || (modifiers.is_static && !in_static_box) {
            let hint =
                "shared state goes in a `static box` or a `global`; a field named again needs no keyword";
            self.complain(self.since(start), "only a method can be `static` or `override`", hint);
        }
        let annotation = self.annotation()?;
        if modifiers.property.is_none() && !matches!(self.token.kind, T::OpenBrace | T::FatArrow) {
            return Ok(Member::Field(self.field(start, name, annotation, &modifiers)?));
        }
        if modifiers.is_weak {
            self.complain(name.span, "a computed member cannot be `weak`", "only a stored field can");
        }
        if annotation.is_none() && matches!(name.name.as_str(), "birth" | "fini") {
            let hint = format!("write `{}() {{ ... }}`", name.name);
            self.complain(name.span, "a method needs parentheses after its name", &hint);
        }
        self.note_field(&name);
        let body = self.property_body()?;
        let kind = modifiers.property.unwrap_or(PropertyKind::Computed);
        let (is_private, span) = (modifiers.is_private, self.since(start));
        Ok(Member::Property(Box::new(Property { kind, name, is_private, annotation, body, span })))
    }

    fn operator_method(&mut self, start: u32, modifiers: &Modifiers, in_static_box: bool) -> Parse<Member> {
        let name = self.operator_name();
        if modifiers.is_private || modifiers.is_static && !in_static_box {
            self.complain(
                name.span,
                "an operator cannot be `private` or `static`",
                "its left operand is `me`",
            );
        }
        let method = self.method(start, name, modifiers, Place::Outline)?;
        self.check_operator(&method.name, &method.signature);
        Ok(Member::Method(method))
    }

    /// A word is a modifier only before another on its line, so that a field may be called `method` or `once`.
    fn modifiers(&mut self) -> Modifiers {
        let mut modifiers = Modifiers::default();
        loop {
            let next = self.peek();
            if !next.kind.is_word() {
                return modifiers;
            }
            let before_method = || matches!(self.after(next).kind, T::OpenParen | T::Less);
            match self.source(self.token) {
                "static" => modifiers.is_static = true,
                "function" => {}
                "override" if !next.starts_line || before_method() => modifiers.is_override = true,
                _ if next.starts_line => return modifiers,
                "public" => {}
                "private" => modifiers.is_private = true,
                "weak" => modifiers.is_weak = true,
                "once" => modifiers.property = Some(PropertyKind::Once),
                "birth_once" => modifiers.property = Some(PropertyKind::BirthOnce),
                "method" | "fn" if before_method() => {}
                "def" | "func" | "fun" if before_method() => modifiers.stray_word = Some(self.span()),
                "local" | "let" | "var" | "const" => {
                    let hint = "write only its name, and perhaps a value: `count = 0`";
                    self.complain(self.span(), "a field is declared without a keyword", hint);
                }
                _ => return modifiers,
            }
            self.bump();
        }
    }

    fn listed_field(&mut self, is_private: bool) -> Parse<Field> {
        let start = self.token.start;
        let is_weak = self.before_name() && self.eat_word("weak");
        let name = self.word("a field's name")?;
        let annotation = self.annotation()?;
        self.field(start, name, annotation, &Modifiers { is_private, is_weak, ..Modifiers::default() })
    }

    fn field(
        &mut self,
        start: u32,
        name: Ident,
        annotation: Option<Box<Type>>,
        modifiers: &Modifiers,
    ) -> Parse<Field> {
        self.note_field(&name);
        let value = if self.eat(T::Equal) { Some(self.expression()?) } else { None };
        let Modifiers { is_private, is_weak, .. } = *modifiers;
        Ok(Field { name, is_private, is_weak, annotation, value, span: self.since(start) })
    }

    fn property_body(&mut self) -> Parse<Expr> {
        let (form, body) = if self.eat(T::FatArrow) {
            let value = self.expression()?;
            if !self.at_body_handler() {
                return Ok(value);
            }
            (TryForm::Call, Self::block_of(value))
        } else if self.at(T::OpenBrace) {
            (TryForm::Body, self.block()?)
        } else {
            return Err(self.expected("`{` or `=>`"));
        };
        if self.at_body_handler() {
            return self.handlers(body.span.start, form, body);
        }
        Ok(Expr { span: body.span, kind: ExprKind::Block(Box::new(body)) })
    }

    fn interface_method(&mut self) -> Parse<InterfaceMethod> {
        let start = self.token.start;
        if matches!(self.source(self.token), "method" | "function" | "fn") && self.peek().kind.is_word() {
            self.bump();
        }
        let name = if self.at_operator_method() { self.operator_name() } else { self.word("a method")? };
        let signature = self.signature()?;
        if let Some(param) = signature.params.iter().find(|param| param.is_rest || param.default.is_some()) {
            let hint = "list the method once for each number of arguments that a box must take";
            self.complain(param.span, "a method of an interface has no default or rest", hint);
        }
        if self.at(T::OpenBrace) {
            let hint = "an interface only lists methods; shared code goes in a parent box";
            return Err(self.refuse(self.span(), "a method of an interface has no body", hint));
        }
        Ok(InterfaceMethod { name, signature, span: self.since(start) })
    }

    fn variant(&mut self) -> Parse<Variant> {
        let name = self.name("a variant")?;
        let parts = match self.token.kind {
            T::OpenParen => {
                Parts::Positional(self.list(T::OpenParen, |parser| parser.spelled(Self::type_name))?)
            }
            T::OpenBrace => Parts::Named(self.members(|parser| {
                Ok(Part { name: parser.word("a part's name")?, annotation: parser.annotation()? })
            })?),
            T::Equal => {
                let hint = "map variants to numbers with a `match`";
                return Err(self.refuse(self.span(), "a variant has no number of its own", hint));
            }
            _ => Parts::None,
        };
        Ok(Variant { span: self.since(name.span.start), name, parts })
    }

    #[inline(never)]
    pub(super) fn annotation(&mut self) -> Parse<Option<Box<Type>>> {
        if self.eat(T::Colon) { Ok(Some(Box::new(self.spelled(Self::type_name)?))) } else { Ok(None) }
    }

    #[inline(never)]
    pub(super) fn generics(&mut self) -> Parse<Option<Box<Type>>> {
        if self.at(T::Less) { Ok(Some(Box::new(self.spelled(Self::type_arguments)?))) } else { Ok(None) }
    }

    fn spelled(&mut self, rule: fn(&mut Self, &mut Text) -> Parse<()>) -> Parse<Type> {
        let start = self.token.start;
        let mut text = Text::new();
        rule(self, &mut text)?;
        Ok(Type { text, span: self.since(start) })
    }

    fn spell(&mut self, text: &mut Text) {
        text.push_str(self.source(self.token));
        self.bump();
    }

    fn type_name(&mut self, text: &mut Text) -> Parse<()> {
        loop {
            if !matches!(self.token.kind, T::Name | T::Null) {
                return Err(self.expected("a type"));
            }
            self.spell(text);
            if !matches!(self.token.kind, T::Dot | T::ColonColon) {
                break;
            }
            self.spell(text);
        }
        if self.at(T::Less) {
            self.nested(|parser| parser.type_arguments(text))?;
        }
        Ok(())
    }

    fn type_arguments(&mut self, text: &mut Text) -> Parse<()> {
        self.spell(text);
        self.type_name(text)?;
        while self.eat(T::Comma) && !self.rest().starts_with('>') {
            text.push_str(", ");
            self.type_name(text)?;
        }
        if !self.rest().starts_with('>') {
            return Err(self.expected("`,` or `>`"));
        }
        // This may be the first half of `>>` or `>=`.
        text.push('>');
        self.resume_at(self.token.start + 1);
        Ok(())
    }
}
