//! An enum's value as plain data, which is how the embedding API reads one.

use nyash_kernel::{ClassKind, Raised, Session, Value};

use crate::map::{new_map, table_of};

/// The variant's name, or a map from that to its one part, to an array of its parts, or to a map of those that have names.
/// It is `None` for any other value.
pub fn tagged(session: &Session, value: &Value) -> Result<Option<Value>, Raised> {
    let (ClassKind::Variant(id), Some(parts)) =
        (&session.runtime().class(value.class()).kind, value.as_record())
    else {
        return Ok(None);
    };
    let program = session.program();
    let variant = &program[*id];
    let name = session.text(&program[variant.name])?;
    let contents = match variant.parts {
        0 => return Ok(Some(name)),
        _ if !variant.part_names.is_empty() => {
            let map = session.map_with_room(variant.part_names.len())?;
            for (slot, &part) in (0..).zip(&variant.part_names) {
                table_of(&map).insert(session, &map, &session.text(&program[part])?, &parts.get(slot))?;
            }
            map
        }
        1 => parts.get(0),
        count => session.list((0..count).map(|slot| parts.get(slot)))?,
    };
    new_map(session, [(name, contents)]).map(Some)
}
