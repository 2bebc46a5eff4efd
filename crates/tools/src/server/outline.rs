//! A document's declarations, as a tree. It needs only the parser.

use nyash_syntax::ast::{Field, Ident, Item, Member};
use nyash_syntax::{Span, parse};
use serde_json::{Value, json};

use super::Answer;
use super::positions::Lines;
use super::view::View;
use crate::check::ROOT;

/// With the protocol's numbers.
#[derive(Clone, Copy)]
enum Kind {
    Box = 5,
    Method = 6,
    Property = 7,
    Field = 8,
    Constructor = 9,
    Enum = 10,
    Interface = 11,
    Function = 12,
    Variable = 13,
    Variant = 22,
}

pub fn outline(view: &View, _: &Value) -> Answer {
    let text = &*view.document.text;
    let outline = Outline { lines: Lines::new(text) };
    Ok(parse(ROOT, text).file.items.iter().flat_map(|item| outline.item(item)).collect())
}

struct Outline<'a> {
    lines: Lines<'a>,
}

impl Outline<'_> {
    fn item(&self, item: &Item) -> Vec<Value> {
        let (name, kind, children) = match item {
            Item::Stmt(_) => return Vec::new(),
            Item::Global(global) => {
                let names = global.variables.iter().map(|variable| &variable.name);
                return names.filter_map(|name| self.leaf(name, Kind::Variable, name.span)).collect();
            }
            Item::Function(function) => (&function.name, Kind::Function, Vec::new()),
            Item::Box(tree) => {
                (&tree.name, Kind::Box, tree.members.iter().flat_map(|it| self.member(it)).collect())
            }
            Item::Interface(tree) => {
                let methods = tree.methods.iter().filter_map(|it| self.leaf(&it.name, Kind::Method, it.span));
                (&tree.name, Kind::Interface, methods.collect())
            }
            Item::Enum(tree) => {
                let variants =
                    tree.variants.iter().filter_map(|it| self.leaf(&it.name, Kind::Variant, it.span));
                (&tree.name, Kind::Enum, variants.collect())
            }
        };
        let mut symbol = Vec::from_iter(self.leaf(name, kind, item.span()));
        if let Some(symbol) = symbol.first_mut() {
            symbol["children"] = children.into();
        }
        symbol
    }

    fn member(&self, member: &Member) -> Vec<Value> {
        let field = |field: &Field| self.leaf(&field.name, Kind::Field, field.span);
        Vec::from_iter(match member {
            Member::Fields { fields, .. } => return fields.iter().filter_map(field).collect(),
            Member::Field(one) => field(one),
            Member::Property(property) => self.leaf(&property.name, Kind::Property, property.span),
            Member::Method(method) => {
                let kind = if method.name.name == "birth" { Kind::Constructor } else { Kind::Method };
                self.leaf(&method.name, kind, method.span)
            }
            Member::Using(_) => None,
        })
    }

    /// The protocol allows no empty name, which a syntax error may leave.
    fn leaf(&self, name: &Ident, kind: Kind, whole: Span) -> Option<Value> {
        let (range, selection) = (self.lines.range(whole.range()), self.lines.range(name.span.range()));
        let symbol =
            json!({ "name": &*name.name, "kind": kind as u8, "range": range, "selectionRange": selection });
        (!name.name.is_empty()).then_some(symbol)
    }
}
