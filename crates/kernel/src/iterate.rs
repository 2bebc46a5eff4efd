//! What `for` walks. A loop takes a *sequence* from its subject, and reads it by position against its current length.
//! A stream is endlessly long while it has another item, and then empty.

use std::cell::Ref;

use crate::protocol::{Sequence, method, refusal};
use crate::{Callee, ClassId, Iteration, NativeMethod, Outcome, Raised, Session, Value};

#[derive(Clone, Copy)]
pub(crate) struct StreamMethods<'a> {
    advance: &'a NativeMethod,
    take: &'a NativeMethod,
}

impl Session {
    /// An IteratorBox over a stream, which it lets go of when it ends. The method that gives it says so by [`crate::Of::Iterator`].
    ///
    /// A program that never names that method and its type has no such box, and gets the stream.
    pub fn iterator(&self, stream: Value) -> Value {
        match self.program().iterators.and_then(|known| known.streamed) {
            Some(id) => self.declared_box(id, [false.into(), stream].into_iter()),
            None => stream,
        }
    }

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

    /// Engines read arrays and text themselves, so what comes here most is a stream, for each of its items.
    #[inline]
    pub fn sequence_length(&self, sequence: &Value) -> Result<i64, Raised> {
        match self.recent_stream_methods(sequence.class()) {
            Some(stream) => self.stream_length(stream, sequence),
            None => self.any_length(sequence),
        }
    }

    #[inline]
    fn stream_length(&self, stream: StreamMethods, sequence: &Value) -> Result<i64, Raised> {
        let answer = stream.advance.call(self, sequence, &[])?;
        let has_more = answer.as_bool().map_or_else(|| self.truth(&answer), Ok)?;
        Ok(if has_more { i64::MAX } else { 0 })
    }

    #[inline(never)]
    fn any_length(&self, sequence: &Value) -> Result<i64, Raised> {
        match (sequence.as_list(), sequence.as_text()) {
            (Some(list), _) => Ok(list.len() as i64),
            (_, Some(text)) => Ok(text.chars() as i64),
            _ if let Some(bytes) = bytes_of(sequence) => Ok(bytes.len() as i64),
            _ if let Some(stream) = self.find_stream_methods(sequence.class()) => {
                self.stream_length(stream, sequence)
            }
            _ => self.range_bound(&self.call_protocol(sequence, method::LENGTH, &[])?),
        }
    }

    /// What a sequence has at a position below its length. Null stands for the sequence of the positions themselves.
    #[inline]
    pub fn sequence_item(&self, sequence: &Value, position: i64) -> Outcome {
        match self.recent_stream_methods(sequence.class()) {
            Some(stream) => stream.take.call(self, sequence, &[]),
            None => self.any_item(sequence, position),
        }
    }

    #[inline(never)]
    fn any_item(&self, sequence: &Value, position: i64) -> Outcome {
        let index = position as usize;
        match (sequence.as_list(), sequence.as_text()) {
            (Some(list), _) => Ok(list.get(index).unwrap_or_default()),
            (_, Some(text)) => Ok(self.character(text.char_at(index))),
            _ if sequence.is_null() => Ok(position.into()),
            _ if let Some(byte) = bytes_of(sequence).and_then(|bytes| bytes.get(index).copied()) => {
                Ok(i64::from(byte).into())
            }
            _ if let Some(stream) = self.find_stream_methods(sequence.class()) => {
                stream.take.call(self, sequence, &[])
            }
            _ => self.call_protocol(sequence, method::GET, &[position.into()]),
        }
    }

    #[inline]
    fn recent_stream_methods(&self, class: ClassId) -> Option<StreamMethods<'_>> {
        self.recent_stream.get().filter(|&(recent, _)| recent == class).map(|(_, methods)| methods)
    }

    /// `None` for a class that is no stream.
    fn find_stream_methods(&self, class: ClassId) -> Option<StreamMethods<'_>> {
        if self.runtime().iteration(class) != Iteration::Stream {
            return None;
        }
        let native = |name| match self.protocol_method(class, name, 0) {
            Callee::Native(method) => Some(method),
            _ => None,
        };
        let methods = StreamMethods { advance: native(method::ADVANCE)?, take: native(method::TAKE)? };
        // SAFETY: it is cleared before the runtime goes, and lent no longer than `self`.
        let kept = unsafe { std::mem::transmute::<StreamMethods<'_>, StreamMethods<'static>>(methods) };
        self.recent_stream.set(Some((class, kept)));
        Some(methods)
    }
}

fn bytes_of(sequence: &Value) -> Option<Ref<'_, [u8]>> {
    sequence.as_native()?.bytes()
}
