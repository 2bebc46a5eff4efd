//! What `for` walks. A loop takes a *sequence* from its subject, and reads it by position against its current length.
//! A stream is endlessly long while it has another item, and then empty.

use std::cell::Ref;

use crate::protocol::{Sequence, method, refusal};
use crate::{Iteration, Outcome, Raised, Session, Value};

impl Session {
    /// The keys of `for k, v in subject`, taken before its items.
    pub fn loop_keys(&self, subject: &Value) -> Outcome {
        self.sequence(subject, self.runtime().iteration(subject.class()).keys())
    }

    /// The sequence that the last variable of a `for` takes its values from.
    pub fn loop_items(&self, subject: &Value, with_keys: bool) -> Outcome {
        let Some(items) = self.runtime().iteration(subject.class()).items(with_keys) else {
            self.expect_alive(subject)?;
            return Err(self.refuse(refusal::subject_of_for, subject));
        };
        self.sequence(subject, items)
    }

    fn sequence(&self, subject: &Value, sequence: Sequence) -> Outcome {
        match sequence {
            Sequence::Positions => Ok(Value::NULL),
            Sequence::Subject => Ok(subject.clone()),
            Sequence::Snapshot(method) => self.call_protocol(subject, method, &[]),
        }
    }

    pub fn sequence_length(&self, sequence: &Value) -> Result<i64, Raised> {
        match (sequence.as_list(), sequence.as_text()) {
            (Some(list), _) => Ok(list.len() as i64),
            (_, Some(text)) => Ok(text.chars() as i64),
            _ if let Some(bytes) = bytes_of(sequence) => Ok(bytes.len() as i64),
            _ if self.is_stream(sequence) => {
                let has_more = self.truth(&self.call_protocol(sequence, method::ADVANCE, &[])?)?;
                Ok(if has_more { i64::MAX } else { 0 })
            }
            _ => self.range_bound(&self.call_protocol(sequence, method::LENGTH, &[])?),
        }
    }

    /// What a sequence has at a position below its length. Null stands for the sequence of the positions themselves.
    pub fn sequence_item(&self, sequence: &Value, position: i64) -> Outcome {
        let index = position as usize;
        match (sequence.as_list(), sequence.as_text()) {
            (Some(list), _) => Ok(list.get(index).unwrap_or_default()),
            (_, Some(text)) => Ok(self.character(text.char_at(index))),
            _ if sequence.is_null() => Ok(position.into()),
            _ if let Some(byte) = bytes_of(sequence).and_then(|bytes| bytes.get(index).copied()) => {
                Ok(i64::from(byte).into())
            }
            _ if self.is_stream(sequence) => self.call_protocol(sequence, method::TAKE, &[]),
            _ => self.call_protocol(sequence, method::GET, &[position.into()]),
        }
    }

    fn is_stream(&self, sequence: &Value) -> bool {
        self.runtime().iteration(sequence.class()) == Iteration::Stream
    }
}

fn bytes_of(sequence: &Value) -> Option<Ref<'_, [u8]>> {
    sequence.as_native()?.bytes()
}
