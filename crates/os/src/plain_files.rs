//! The part of `files` for a system on which no file is waited for, and opening one cannot refuse a link.

use std::fs::{File, OpenOptions};
use std::io;
use std::time::Duration;

use crate::{Direction, Link};

pub const CAN_REFUSE_LINKS: bool = false;

pub fn never_block(_: &mut OpenOptions, _: Link) {}

pub fn lacks_reader(_: &io::Error, _: &str) -> bool {
    false
}

pub fn is_ready_within(_: &File, _: Direction, _: Duration) -> bool {
    true
}

pub fn close(_: File) -> io::Result<()> {
    Ok(())
}
