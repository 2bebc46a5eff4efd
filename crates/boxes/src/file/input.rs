//! A file that another box reads from start to end, by FileBox's rules for pipes and the standard input.

use nyash_kernel::{Raised, Session};

use super::Mode;
use super::channel::{Channel, wrong_way};
use super::standard::{self, Standard};
use crate::scratch::append_bytes;
use crate::stdin::Reader;

const PIECE: usize = 64 << 10;

pub struct Input(Channel);

impl Input {
    pub fn open(session: &Session, path: &str) -> Result<Self, Raised> {
        Channel::open(session, path, Mode::Read).map(Self)
    }

    pub fn footprint(&self) -> usize {
        self.0.footprint()
    }

    /// Adds the next piece, and gives whether there may be more.
    pub fn read(&mut self, session: &Session, path: &str, bytes: &mut Vec<u8>) -> Result<bool, Raised> {
        let before = bytes.len();
        match &mut self.0 {
            Channel::File(stream) => stream.read_bytes(session, path, bytes, PIECE)?,
            Channel::Standard(Standard::Input) => {
                append_bytes(session, bytes, &standard::read_bytes(session, path, PIECE, Reader::Session)?)?;
            }
            Channel::Standard(Standard::Output(_)) => return Err(wrong_way(session, "read", path)),
        }
        Ok(bytes.len() - before == PIECE)
    }
}
