//! Values on their way from one session to another.
//!
//! A parcel is flat: a *node* for each cell, in the order in which a search by breadth finds them, and one row of all that they hold. So
//! shared parts and cycles are kept, and neither packing, unpacking nor dropping recurses. None of them runs Nyash code.

use std::any::Any;
use std::sync::Arc;

use foldhash::HashMap;
use nyash_model::{RANGE, VariantId};

use super::family::Charge;
use crate::dispatch::slots_of;
use crate::{ClassId, ClassKind, Crossing, ErrorKind, NyashRuntime, Outcome, Raised, Session, Tag, Value};

/// A longer path is shown by its two ends.
const MAX_STEPS: usize = 20;
/// The characters of a key that a path shows.
const MAX_KEY: usize = 40;

/// The state of a provider's box between two sessions. See [`crate::NyashBox::pack`].
pub trait Portable: Any + Send {
    /// A box of the original's class, which holds no values yet.
    fn unpack(&self, session: &Session) -> Outcome;

    /// Gives that box the copies of what the original held. They can be hashed and compared, but a table among them may still be empty.
    fn fill(&self, _session: &Session, _this: &Value, _held: &[Value]) -> Result<(), Raised> {
        Ok(())
    }

    /// The bytes that it holds outside itself.
    fn footprint(&self) -> usize {
        0
    }

    /// The parcels that would be dropped with it.
    fn into_parcels(self: Box<Self>) -> Vec<Parcel> {
        Vec::new()
    }
}

pub struct Parcel {
    /// Its classes go by their numbers there.
    pub(super) runtime: Arc<NyashRuntime>,
    /// The values that were packed, and then what each node holds.
    pub(super) items: Vec<Item>,
    pub(super) nodes: Vec<Node>,
    /// That of all its strings.
    pub(super) text: String,
    pub(super) crossings: Option<Arc<[Crossing]>>,
    /// The footprint of the states.
    native_bytes: usize,
    charge: Option<Charge>,
}

#[derive(Clone, Copy)]
pub(super) enum Item {
    Null,
    Bool(bool),
    Integer(i64),
    Float(f64),
    Node(usize),
}

pub(super) struct Node {
    pub class: ClassId,
    pub kind: Kind,
    /// Where its items start. They end where those of the next do.
    pub first: usize,
}

pub(super) enum Kind {
    Text(std::ops::Range<usize>),
    List,
    /// Its items are each key and then its value.
    Map,
    /// A declared box, a range, an error or a result.
    Record,
    Variant(VariantId),
    Native(Box<dyn Portable>),
}

impl Parcel {
    /// How many values were packed.
    pub(super) fn roots(&self) -> usize {
        self.nodes.first().map_or(self.items.len(), |node| node.first)
    }

    pub(super) fn items_of(&self, node: usize) -> &[Item] {
        let end = self.nodes.get(node + 1).map_or(self.items.len(), |next| next.first);
        &self.items[self.nodes[node].first..end]
    }

    /// Those of the providers' boxes in it.
    pub fn states(&self) -> impl Iterator<Item = &dyn Portable> {
        self.nodes.iter().filter_map(|node| match &node.kind {
            Kind::Native(state) => Some(&**state),
            _ => None,
        })
    }

    pub fn footprint(&self) -> usize {
        let rows = self.items.capacity() * size_of::<Item>() + self.nodes.capacity() * size_of::<Node>();
        size_of::<Self>() + rows + self.text.capacity() + self.native_bytes
    }
}

impl Drop for Parcel {
    /// A channel may hold a parcel that holds a channel, to any depth.
    fn drop(&mut self) {
        let mut nodes = std::mem::take(&mut self.nodes);
        while let Some(node) = nodes.pop() {
            if let Kind::Native(state) = node.kind {
                state.into_parcels().iter_mut().for_each(|parcel| nodes.append(&mut parcel.nodes));
            }
        }
    }
}

struct Packer<'a> {
    session: &'a Session,
    name_of_root: &'a dyn Fn(usize) -> String,
    parcel: Parcel,
    /// For each node, the original, and the position of the first item that leads to it.
    found: Vec<(Value, usize)>,
    numbers: HashMap<usize, usize>,
}

impl Session {
    /// Copies values for another session. For one that cannot be, it raises TypeError with a path that starts at the root's name.
    pub fn pack(&self, roots: &[Value], name_of_root: &dyn Fn(usize) -> String) -> Result<Parcel, Raised> {
        // The receiver may read a file that this session has written.
        self.send_held()?;
        let mut packer = Packer {
            session: self,
            name_of_root,
            parcel: Parcel {
                runtime: self.runtime.clone(),
                items: Vec::new(),
                nodes: Vec::new(),
                text: String::new(),
                crossings: self.crossings_to_send(),
                native_bytes: 0,
                charge: None,
            },
            found: Vec::new(),
            numbers: HashMap::default(),
        };
        packer.add(roots.len(), roots.iter().cloned())?;
        while let Some((value, _)) = packer.found.get(packer.parcel.nodes.len()).cloned() {
            self.poll()?;
            let first = packer.parcel.items.len();
            let kind = packer.open(&value)?;
            let nodes = &mut packer.parcel.nodes;
            nodes.try_reserve(1).map_err(|_| self.out_of_memory(size_of_val(&nodes[..])))?;
            nodes.push(Node { class: value.class(), kind, first });
        }
        let mut parcel = packer.parcel;
        parcel.charge = self.charge_family(parcel.footprint())?;
        Ok(parcel)
    }

    fn crossings_to_send(&self) -> Option<Arc<[Crossing]>> {
        let count = Some(self.crossings.count()).filter(|&count| count > 0)?;
        let mut sent = self.kin.sent_crossings.borrow_mut();
        sent.take_if(|sent| sent.len() != count);
        Some(sent.get_or_insert_with(|| self.crossings().into()).clone())
    }
}

impl Packer<'_> {
    fn admit(&self, more: usize) -> Result<(), Raised> {
        self.session.admit_beside(more, self.parcel.footprint())
    }

    fn add(&mut self, count: usize, values: impl Iterator<Item = Value>) -> Result<(), Raised> {
        let (session, bytes) = (self.session, count * size_of::<Item>());
        self.admit(bytes)?;
        self.parcel.items.try_reserve(count).map_err(|_| session.out_of_memory(bytes))?;
        for value in values {
            let bits = value.raw().bits;
            let item = match value.tag() {
                Tag::Null => Item::Null,
                Tag::Bool => Item::Bool(bits != 0),
                Tag::Integer => Item::Integer(bits as i64),
                Tag::Float => Item::Float(f64::from_bits(bits)),
                _ => {
                    let reserved = self.found.try_reserve(1).and(self.numbers.try_reserve(1));
                    reserved.map_err(|_| session.out_of_memory(size_of_val(&self.found[..])))?;
                    Item::Node(*self.numbers.entry(bits as usize).or_insert_with(|| {
                        self.found.push((value, self.parcel.items.len()));
                        self.found.len() - 1
                    }))
                }
            };
            self.parcel.items.push(item);
        }
        Ok(())
    }

    /// Adds the items of the next node.
    fn open(&mut self, value: &Value) -> Result<Kind, Raised> {
        let (session, program) = (self.session, self.session.program());
        if let Some(text) = value.as_str() {
            self.admit(text.len())?;
            let all = &mut self.parcel.text;
            all.try_reserve(text.len()).map_err(|_| session.out_of_memory(text.len()))?;
            all.push_str(text);
            return Ok(Kind::Text(all.len() - text.len()..all.len()));
        } else if let Some(list) = value.as_list() {
            return self.add(list.len(), list.iter()).map(|()| Kind::List);
        } else if let Some(map) = value.as_map() {
            return self.add(2 * map.len(), map.iter().flat_map(<[Value; 2]>::from)).map(|()| Kind::Map);
        } else if let Some(state) = value.as_native() {
            let mut held = Vec::new();
            let packed = session.nested(|| state.pack(session, &mut held))?.ok_or_else(|| self.refuse(""))?;
            self.parcel.native_bytes += packed.footprint();
            return self.add(held.len(), held.into_iter()).map(|()| Kind::Native(packed));
        }
        let kind = match &session.runtime().class(value.class()).kind {
            ClassKind::Variant(id) => Kind::Variant(*id),
            ClassKind::Declared(declared) => match &program[declared.id] {
                declared if declared.is_builtin && declared.name != RANGE => return Err(self.refuse("")),
                declared if declared.is_static => return Err(self.refuse(", since it is static")),
                declared if declared.finaliser.is_some() => {
                    return Err(self.refuse(", since it has a `fini`"));
                }
                _ => Kind::Record,
            },
            ClassKind::Dead(_) => return Err(self.refuse(", since it is finalised")),
            _ if [ClassId::ERROR, ClassId::RESULT].contains(&value.class()) => Kind::Record,
            ClassKind::Provided(_) => return Err(self.refuse("")),
        };
        let slots = slots_of(value);
        self.add(slots.len() as usize, (0..slots.len()).map(|slot| slots.get(slot))).map(|()| kind)
    }

    /// For the next node.
    #[cold]
    fn refuse(&self, reason: &str) -> Raised {
        let nodes = &self.parcel.nodes;
        let (refused, mut item) = (&self.found[nodes.len()].0, self.found[nodes.len()].1);
        let mut steps = Vec::new();
        while let Some(holder) = nodes.partition_point(|node| node.first <= item).checked_sub(1) {
            steps.push((holder, item - nodes[holder].first));
            item = self.found[holder].1;
        }
        let mut path = (self.name_of_root)(item);
        for (number, &(holder, position)) in steps.iter().rev().enumerate() {
            if number < MAX_STEPS / 2 || number + MAX_STEPS / 2 >= steps.len() {
                path += &self.step(holder, position);
            } else if number == MAX_STEPS / 2 {
                path += " ... ";
            }
        }
        let name = self.session.type_name(refused);
        let message = format!("the {name} at `{path}` cannot be copied to another session{reason}");
        self.session.raise(ErrorKind::Type, message)
    }

    /// How a program comes from a node to one of its items.
    fn step(&self, holder: usize, position: usize) -> String {
        let (runtime, program) = (self.session.runtime(), self.session.program());
        let Node { class, kind, .. } = &self.parcel.nodes[holder];
        match kind {
            Kind::Map => {
                let key = match self.parcel.items_of(holder)[position & !1] {
                    _ if position.is_multiple_of(2) => return format!(".keys()[{}]", position / 2),
                    Item::Integer(key) => Some(key.to_string()),
                    Item::Node(key) => {
                        let key = self.found[key].0.as_str().filter(|key| key.chars().nth(MAX_KEY).is_none());
                        key.map(|key| format!("{key:?}"))
                    }
                    _ => None,
                };
                key.map_or_else(|| format!(".values()[{}]", position / 2), |key| format!("[{key}]"))
            }
            Kind::Record => {
                let field =
                    runtime.declared_box(*class).and_then(|id| program[id].fields.iter().nth(position));
                // The slot of a `once` member is named `Box.member#part`.
                let name = field.and_then(|field| program[field.name].trim_matches('#').split('#').next());
                format!(".{}", name.and_then(|name| name.rsplit('.').next()).unwrap_or("value"))
            }
            Kind::Variant(id) if let Some(&name) = program[*id].part_names.get(position) => {
                format!(".{}", &program[name])
            }
            _ => format!("[{position}]"),
        }
    }
}
