//! What `for` walks. A loop takes a *sequence* from its subject, and reads it by position against its current length.

use crate::{ErrorKind, Iteration, Outcome, Raised, Session, Tag, Value};

impl Session {
    /// The keys of `for k, v in subject`, taken before its items: a sequence, or null if they are the positions.
    pub fn loop_keys(&self, subject: &Value) -> Outcome {
        match self.iteration(subject) {
            Iteration::Entries => self.call_method(subject, "keys", &[]),
            _ => Ok(Value::NULL),
        }
    }

    /// The sequence that the last variable of a `for` takes its values from.
    pub fn loop_items(&self, subject: &Value, with_keys: bool) -> Outcome {
        match self.iteration(subject) {
            Iteration::Indexed => Ok(subject.clone()),
            Iteration::Entries if !with_keys => self.call_method(subject, "keys", &[]),
            Iteration::Entries | Iteration::Members => self.call_method(subject, "values", &[]),
            Iteration::None => {
                self.expect_alive(subject)?;
                Err(self.raise(ErrorKind::Type, format!("`for` cannot walk {}", self.type_name(subject))))
            }
        }
    }

    pub fn sequence_length(&self, sequence: &Value) -> Result<i64, Raised> {
        match (sequence.as_list(), sequence.as_text()) {
            (Some(list), _) => Ok(list.len() as i64),
            (_, Some(text)) => Ok(text.chars() as i64),
            _ => self.range_bound(&self.call_method(sequence, "length", &[])?),
        }
    }

    /// What a sequence has at a position below its length. Null stands for the sequence of the positions themselves.
    pub fn sequence_item(&self, sequence: &Value, position: i64) -> Outcome {
        let index = position as usize;
        match (sequence.as_list(), sequence.as_text()) {
            (Some(list), _) => Ok(list.get(index).unwrap_or_default()),
            (_, Some(text)) => self.slice_text(text, text.byte_offset(index)..text.byte_offset(index + 1)),
            _ if sequence.is_null() => Ok(position.into()),
            _ => self.call_method(sequence, "get", &[position.into()]),
        }
    }

    fn iteration(&self, subject: &Value) -> Iteration {
        match subject.tag() {
            Tag::List | Tag::Text => Iteration::Indexed,
            _ => self.runtime().class(subject.class()).behaviour.traits().iteration,
        }
    }
}
