//! A call from a program: its arguments go to TLV, and the reply comes back as a value or an error.
//!
//! The library's lock is held only inside [`Port`], never while a value is made or released.

use std::rc::Rc;
use std::sync::Arc;

use nyash_kernel::{ErrorKind, Outcome, Raised, Session, Tag, Value};

use crate::instance::{Holdings, Instance, Origin};
use crate::port::{Buffers, Fault, MethodPlan, Port};
use crate::source::Sources;
use crate::tlv::Entry;

/// For a type of plain values, the methods that may give the value of a plugin's instance.
pub(crate) fn readers(type_name: &str) -> Option<&'static [&'static str]> {
    match type_name {
        "StringBox" => Some(&["toUtf8", "toString"]),
        "IntegerBox" | "FloatBox" | "BoolBox" => Some(&["get"]),
        _ => None,
    }
}

/// Where a call goes, and from where.
#[derive(Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub session: &'a Session,
    pub holdings: &'a Rc<Holdings>,
    pub sources: &'a Sources,
    pub port: &'a Arc<Port>,
}

/// A reply, out of the buffers. Taking in a handle may need them again.
enum Reply {
    Value(Value),
    Handle {
        type_id: u32,
        instance_id: u32,
    },
    /// The error of a method that returns a result.
    Failure(Value),
}

impl Fault {
    fn message(&self, port: &Port, method: &str) -> String {
        format!("{} {self}", port.describe(method))
    }

    #[cold]
    pub(crate) fn raise(&self, session: &Session, port: &Port, method: &str) -> Raised {
        session.raise(ErrorKind::Plugin, self.message(port, method))
    }
}

impl Caller<'_> {
    /// Gives the id of a new instance, which the caller must hold or finalise.
    pub fn birth(self, plan: &MethodPlan, args: &[Value]) -> Result<u32, Raised> {
        self.holdings.with_buffers(|buffers| {
            self.encode(buffers, plan, args)?;
            self.port.birth(buffers).map_err(|fault| fault.raise(self.session, self.port, &plan.name))
        })
    }

    #[inline]
    pub fn call(self, instance: u32, plan: &MethodPlan, args: &[Value]) -> Outcome {
        let value = match self.exchange(instance, plan, args)? {
            Reply::Value(value) => value,
            Reply::Handle { type_id, instance_id } => self.take_handle(instance, type_id, instance_id)?,
            Reply::Failure(error) => return Ok(self.session.result(Err(error))),
        };
        Ok(if plan.returns_result { self.session.result(Ok(value)) } else { value })
    }

    #[inline]
    fn exchange(self, instance: u32, plan: &MethodPlan, args: &[Value]) -> Result<Reply, Raised> {
        self.holdings.with_buffers(|buffers| {
            self.encode(buffers, plan, args)?;
            match self.port.call(buffers, instance, plan.id) {
                Ok(entry) => self.decode(entry),
                Err(fault) => self.fail(&fault, plan).map(Reply::Failure),
            }
        })
    }

    #[inline]
    fn encode(self, buffers: &mut Buffers, plan: &MethodPlan, args: &[Value]) -> Result<(), Raised> {
        // The plugin may read a file that the program has written.
        self.session.send_held()?;
        if let Some(fault) = &plan.bad_entry {
            let message = format!("{} cannot be called: {fault}", self.port.describe(&plan.name));
            return Err(self.session.raise(ErrorKind::Plugin, message));
        }
        let mut message = buffers.arguments();
        for (position, value) in args.iter().enumerate() {
            let refuse = |kind, why: String| {
                let method = self.port.describe(&plan.name);
                self.session
                    .raise(kind, format!("argument {} to {method} cannot be sent: {why}", position + 1))
            };
            let bytes = (value.tag() == Tag::Native).then(|| nyash_boxes::buffer_bytes(value)).flatten();
            let entry = if let Some(integer) = value.as_integer() {
                let entry = plan.integer_entry(position, integer);
                entry.ok_or_else(|| refuse(ErrorKind::Value, format!("{integer} is no i32")))?
            } else if let Some(instance) = value.state::<Instance>() {
                Entry::Handle {
                    type_id: instance.port.type_id.unwrap_or(0),
                    instance_id: instance.id(self.session)?,
                }
            } else {
                let plain = (value.as_str().map(Entry::String))
                    .or(value.as_float().map(Entry::F64))
                    .or(value.as_bool().map(Entry::Bool))
                    .or(value.is_null().then_some(Entry::Void))
                    .or(bytes.as_deref().map(Entry::Bytes));
                plain.ok_or_else(|| {
                    refuse(
                        ErrorKind::Type,
                        format!("a plugin cannot take this {}", self.session.type_name(value)),
                    )
                })?
            };
            let pushed = message.push(entry);
            drop(bytes);
            pushed.map_err(|error| refuse(ErrorKind::Value, error.to_string()))?;
        }
        Ok(())
    }

    #[inline]
    fn decode(self, entry: Entry) -> Result<Reply, Raised> {
        let value = match entry {
            Entry::Handle { type_id, instance_id } => return Ok(Reply::Handle { type_id, instance_id }),
            Entry::Void => Value::NULL,
            Entry::Bool(value) => value.into(),
            Entry::I32(value) => i64::from(value).into(),
            Entry::I64(value) => value.into(),
            Entry::F32(value) => f64::from(value).into(),
            Entry::F64(value) => value.into(),
            Entry::String(text) => self.session.text(text)?,
            // Existing plugins send text this way.
            Entry::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => self.session.text(text)?,
                Err(_) => nyash_boxes::new_buffer(self.session, bytes)?,
            },
        };
        Ok(Reply::Value(value))
    }

    #[cold]
    fn fail(self, fault: &Fault, plan: &MethodPlan) -> Outcome {
        let Self { session, port, .. } = self;
        if !plan.returns_result || !matches!(fault, Fault::Status(..)) {
            return Err(fault.raise(session, port, &plan.name));
        }
        let (kind, message) = (ErrorKind::Plugin.name(), fault.message(port, &plan.name));
        Ok(session.error_box(session.text(kind)?, session.text(&message)?))
    }

    fn take_handle(self, receiver: u32, type_id: u32, id: u32) -> Outcome {
        let port = self.sources.port_of_handle(self.port, type_id);
        let port = port.map_err(|message| self.session.raise(ErrorKind::Plugin, message))?;
        let Some(readers) = readers(&port.name) else {
            return self.holdings.box_of(self.session, port, id, Origin::Returned);
        };
        // Strings and numbers stay values, so the instance is read and ended at once. The receiver has its own end.
        let value = Caller { port, ..self }.read_value(id, readers);
        if Arc::ptr_eq(port, self.port) && id == receiver {
            value
        } else {
            Caller { port, ..self }.end(id, value)
        }
    }

    fn read_value(self, id: u32, readers: &[&str]) -> Outcome {
        let reader = readers.iter().find_map(|name| self.port.method(name));
        let reply = reader.map(|plan| self.exchange(id, &MethodPlan { returns_result: false, ..plan }, &[]));
        if let Some(Reply::Value(value)) = reply.transpose()? {
            return Ok(value);
        }
        let (Port { name, library, .. }, readers) = (&**self.port, readers.join("` or `"));
        let message = format!("{library} returned a {name} that has no `{readers}` to give its value");
        Err(self.session.raise(ErrorKind::Plugin, message))
    }

    /// Finalises an instance that has no box, after its one use. An error of that use comes first.
    pub fn end(self, id: u32, outcome: Outcome) -> Outcome {
        let ended = self.holdings.fini(self.port, id);
        let value = outcome?;
        ended.map(|()| value).map_err(|fault| fault.raise(self.session, self.port, "fini"))
    }
}
