//! One box of a loaded library, and the protocol of a call to it: ids, buffers, the two retries, birth and fini.
//! Nothing here knows a session.

use std::fmt;

use crate::abi::{BIRTH, FINI, Status};
use crate::config::{BoxTable, MethodTable, Width};
use crate::library::{Gate, Turn};
use crate::tlv::{self, Entry, Writer};

/// The most that a plugin may ask for on a short buffer, so that a wild length is refused and not allocated.
pub const MAX_LONG_REPLY: usize = 64 << 20;

pub(crate) struct Port {
    pub name: String,
    /// The id of its `[libraries]` or `[providers]` entry.
    pub library: String,
    pub type_id: Option<u32>,
    pub gate: Gate,
    /// What the project file says, and what `nyash_box.toml` says.
    pub configured: BoxTable,
    pub described: BoxTable,
}

/// All that a call needs to know about a method, found once.
pub(crate) struct MethodPlan {
    pub name: String,
    pub id: u32,
    /// For each argument, the width that is declared for it.
    pub widths: Vec<Option<Width>>,
    pub default_width: Width,
    pub returns_result: bool,
    /// What is wrong with its entry in the configuration. Such a method is never called.
    pub bad_entry: Option<String>,
}

impl MethodPlan {
    /// There is none if the argument is declared too narrow for it.
    #[inline]
    pub fn integer_entry(&self, position: usize, integer: i64) -> Option<Entry<'static>> {
        let narrow = i32::try_from(integer).ok().map(Entry::I32);
        match self.widths.get(position).copied().flatten().unwrap_or(self.default_width) {
            Width::I32 => narrow,
            Width::I64 => Some(Entry::I64(integer)),
            Width::Least => narrow.or(Some(Entry::I64(integer))),
        }
    }
}

/// The two messages of a call. They are used again for the next.
pub(crate) struct Buffers {
    args: Vec<u8>,
    out: Vec<u8>,
}

pub(crate) enum Fault {
    Status(Status, Option<String>),
    Malformed(tlv::Error),
    Overrun { claimed: usize, offered: usize },
    TooLong(usize),
    NoInstance(usize),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Status(status, None) => write!(f, "failed with {status}"),
            Self::Status(status, Some(text)) => write!(f, "failed with {status}: {text}"),
            Self::Malformed(error) => write!(f, "gave a malformed reply: {error}"),
            Self::Overrun { claimed, offered } => {
                write!(f, "claims a reply of {claimed} bytes in a buffer of {offered}")
            }
            Self::TooLong(size) => {
                write!(f, "wants to reply with {size} bytes, and the most is {MAX_LONG_REPLY}")
            }
            Self::NoInstance(size) => {
                write!(f, "gave a malformed reply: its {size} bytes are neither an instance id nor a handle")
            }
        }
    }
}

impl Default for Buffers {
    fn default() -> Self {
        // A retry runs the method again, so the first offer is large enough for all but a wrapped reply.
        Self { args: Vec::new(), out: vec![0; tlv::MAX_REPLY] }
    }
}

impl Buffers {
    /// Starts the arguments of the next call.
    #[inline]
    pub fn arguments(&mut self) -> Writer<'_> {
        Writer::new(&mut self.args)
    }

    /// Whether a long reply has made them larger than is worth keeping.
    #[inline]
    pub fn have_grown(&self) -> bool {
        self.out.len() > tlv::MAX_REPLY
    }

    #[inline]
    fn offer(&mut self, turn: &mut Turn, instance: u32, method: u32, args_len: usize) -> (Status, usize) {
        // Some calls write nothing, and the last reply must not pass for theirs.
        self.out[..tlv::HEADERS].fill(0);
        turn.invoke(instance, method, &self.args[..args_len], &mut self.out)
    }

    #[cold]
    fn retry(
        &mut self,
        turn: &mut Turn,
        instance: u32,
        method: u32,
        first: (Status, usize),
    ) -> Result<usize, Fault> {
        let ((mut status, mut len), mut args_len) = (first, self.args.len());
        // Some methods without parameters refuse the empty message, and want no bytes at all.
        if status == Status::BAD_ARGUMENTS && args_len < tlv::HEADERS {
            args_len = 0;
            (status, len) = self.offer(turn, instance, method, args_len);
        }
        if status == Status::SHORT_BUFFER {
            if len > MAX_LONG_REPLY {
                return Err(Fault::TooLong(len));
            }
            self.out.resize(len.max(self.out.len()), 0);
            (status, len) = self.offer(turn, instance, method, args_len);
        }
        if status == Status::OK { Ok(len) } else { Err(Fault::Status(status, turn.error_text())) }
    }
}

impl Port {
    /// The library's own answer comes first, since existing project files hold wrong ids.
    pub fn method(&self, name: &str) -> Option<MethodPlan> {
        if matches!(name, "birth" | "fini") {
            return None;
        }
        if self.bad_entry(name).is_some() {
            return Some(self.plan(name, BIRTH));
        }
        let id = self.gate.resolve(name).or_else(|| self.listed_id(name))?;
        (id != BIRTH && id != FINI).then(|| self.plan(name, id))
    }

    pub fn listed_id(&self, name: &str) -> Option<u32> {
        self.entries(name).into_iter().find_map(|entry| entry?.method_id)
    }

    /// A method's good entries: the project file's, and that of `nyash_box.toml`.
    fn entries(&self, name: &str) -> [Option<&MethodTable>; 2] {
        [&self.configured, &self.described].map(|table| table.methods.get(name)?.as_ref().ok())
    }

    pub fn bad_entry(&self, name: &str) -> Option<&String> {
        [&self.configured, &self.described]
            .into_iter()
            .find_map(|table| table.methods.get(name)?.as_ref().err())
    }

    pub fn birth_plan(&self) -> MethodPlan {
        self.plan("birth", BIRTH)
    }

    fn plan(&self, name: &str, id: u32) -> MethodPlan {
        let [configured, described] = self.entries(name);
        // The types in `nyash_box.toml` can be wrong, so only the project file declares a width.
        let widths = configured.map(|method| method.widths.clone()).unwrap_or_default();
        let returns_result = [configured, described].iter().find_map(|&method| method?.returns_result);
        MethodPlan {
            name: name.into(),
            id,
            widths,
            // Plugins of the v1 interface were written for a host that sent I32, and some read nothing else.
            default_width: if self.gate.is_v1() { Width::Least } else { Width::I64 },
            returns_result: returns_result.unwrap_or(false),
            bad_entry: self.bad_entry(name).cloned(),
        }
    }

    /// The methods that configuration names. A library cannot be asked for its own.
    pub fn listed_methods(&self) -> impl Iterator<Item = &str> {
        let names = self.configured.methods.keys().chain(self.described.methods.keys());
        names.map(String::as_str).filter(|name| !matches!(*name, "birth" | "fini"))
    }

    /// How a message names one of its methods.
    pub fn describe(&self, method: &str) -> String {
        format!("`{}.{method}` of {}", self.name, self.library)
    }

    /// Calls a method with the arguments that are in the buffers.
    #[inline]
    pub fn call<'a>(&self, buffers: &'a mut Buffers, instance: u32, method: u32) -> Result<Entry<'a>, Fault> {
        tlv::decode_reply(self.exchange(buffers, instance, method)?).map_err(Fault::Malformed)
    }

    /// Gives the id of a new instance, born of the arguments that are in the buffers.
    pub fn birth(&self, buffers: &mut Buffers) -> Result<u32, Fault> {
        let reply = self.exchange(buffers, 0, BIRTH)?;
        if let Ok(bare_id) = reply.try_into() {
            return Ok(u32::from_le_bytes(bare_id));
        }
        match tlv::decode_reply(reply) {
            Ok(Entry::Handle { instance_id, .. }) => Ok(instance_id),
            _ => Err(Fault::NoInstance(reply.len())),
        }
    }

    /// Ends an instance, unless another session holds it too. It is never retried, and need not be implemented.
    pub fn fini(&self, buffers: &mut Buffers, instance: u32) -> Result<(), Fault> {
        let mut turn = self.gate.turn();
        if !turn.let_go(instance) {
            return Ok(());
        }
        buffers.arguments();
        match buffers.offer(&mut turn, instance, FINI, buffers.args.len()).0 {
            Status::OK | Status::BAD_METHOD => Ok(()),
            status => Err(Fault::Status(status, turn.error_text())),
        }
    }

    #[inline]
    fn exchange<'a>(&self, buffers: &'a mut Buffers, instance: u32, method: u32) -> Result<&'a [u8], Fault> {
        let mut turn = self.gate.turn();
        let len = match buffers.offer(&mut turn, instance, method, buffers.args.len()) {
            (Status::OK, len) => len,
            failed => buffers.retry(&mut turn, instance, method, failed)?,
        };
        buffers.out.get(..len).ok_or(Fault::Overrun { claimed: len, offered: buffers.out.len() })
    }
}
