//! Makes the values of a parcel in the session that receives it.
//!
//! Every cell is first made empty, so that any can then be given any other. Tables are filled last, since the hash of a key may
//! depend on its parts. There is no safepoint meanwhile, and none of these cells has a finaliser, so nothing sees one half made.

use std::iter::repeat_n;
use std::sync::Arc;

use nyash_model::hir::Constant;

use super::parcel::{Item, Kind, Node, Parcel};
use crate::dispatch::slots_of;
use crate::layout::MAX_INLINE_ENTRIES;
use crate::{ErrorKind, Outcome, Raised, Session, Tag, Value};

impl Parcel {
    /// # Safety
    /// The caller is a method that waits. If it has a signature, that gives it the originals of these values.
    pub unsafe fn unpack(self, session: &Session) -> Result<Vec<Value>, Raised> {
        if !Arc::ptr_eq(&self.runtime, session.runtime()) {
            let message = "this message was sent by another program, or by an earlier entry at the prompt";
            return Err(session.raise(ErrorKind::Value, message));
        }
        self.admit_crossings(session);
        let mut cells = Vec::new();
        let bytes = self.nodes.len() * size_of::<Value>();
        cells.try_reserve_exact(self.nodes.len()).map_err(|_| session.out_of_memory(bytes))?;
        for (number, node) in self.nodes.iter().enumerate() {
            session.poll()?;
            cells.push(self.empty_cell(session, node, self.items_of(number).len())?);
        }
        let value = |item: &Item| match *item {
            Item::Null => Value::NULL,
            Item::Bool(value) => value.into(),
            Item::Integer(value) => value.into(),
            Item::Float(value) => value.into(),
            Item::Node(number) => cells[number].clone(),
        };
        let nodes = || {
            let all = self.nodes.iter().zip(&cells).enumerate();
            all.map(|(number, (node, cell))| (&node.kind, cell, self.items_of(number)))
        };
        for (kind, cell, items) in nodes() {
            if let Some(list) = cell.as_list() {
                items.iter().try_for_each(|item| list.push(value(item)))?;
            } else if let Kind::Record | Kind::Variant(_) = kind {
                (0..).zip(items).for_each(|(slot, item)| drop(slots_of(cell).replace(slot, value(item))));
            }
        }
        for (kind, cell, items) in nodes() {
            if let Kind::Native(state) = kind {
                state.fill(session, cell, &items.iter().map(value).collect::<Vec<_>>())?;
            } else if let Some(map) = cell.as_map() {
                let may_be_record = items.len() <= 2 * MAX_INLINE_ENTRIES;
                for [key, item] in items.as_chunks::<2>().0 {
                    let key = value(key);
                    let literal = key.as_str().filter(|_| may_be_record).map(|key| session.key_text(key));
                    map.insert(session, cell, &literal.transpose()?.unwrap_or(key), &value(item))?;
                }
            }
        }
        Ok(self.items[..self.roots()].iter().map(value).collect())
    }

    fn admit_crossings(&self, session: &Session) {
        let Some(crossings) = self.crossings.as_ref().filter(|_| session.crossings.is_wanted.get()) else {
            return;
        };
        let last = session.kin.admitted_crossings.replace(Some(crossings.clone()));
        if last.is_none_or(|last| !Arc::ptr_eq(&last, crossings)) {
            crossings.iter().for_each(|crossing| session.admit_crossing(crossing.clone()));
        }
    }

    fn empty_cell(&self, session: &Session, node: &Node, items: usize) -> Outcome {
        let nulls = repeat_n(Value::NULL, items);
        Ok(match &node.kind {
            Kind::Text(range) => session.text(&self.text[range.clone()])?,
            Kind::List => session.list_with_capacity(items)?,
            Kind::Map => session.empty_map(node.class, items / 2),
            Kind::Record => session.record(Tag::Record, node.class, 0, nulls),
            Kind::Variant(id) if items == 0 => session.constant(Constant::Variant(*id)),
            Kind::Variant(id) => session.variant(*id, nulls),
            Kind::Native(state) => match state.unpack(session)? {
                cell if cell.class() == node.class && session.owns(&cell) => cell,
                _ => return Err(session.raise(ErrorKind::Plugin, "a provider's copy is of another class")),
            },
        })
    }
}
