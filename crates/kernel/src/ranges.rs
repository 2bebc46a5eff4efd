//! How many integers a range has. The rest of RangeBox is in the model's prelude.

use crate::{ErrorKind, Raised, Session, Value};

impl Session {
    /// Raises TypeError unless a bound of `a..b` is an integer.
    pub fn range_bound(&self, bound: &Value) -> Result<i64, Raised> {
        if crate::protocol::RANGE_BOUNDS.has(bound.tag()) {
            Ok(bound.raw().bits as i64)
        } else {
            Err(self.refuse(crate::protocol::refusal::range_bound, bound))
        }
    }

    /// See [`nyash_model::hir::PASSES`].
    pub(crate) fn passes(
        &self,
        start: &Value,
        end: &Value,
        step: &Value,
        is_inclusive: bool,
    ) -> Result<i64, Raised> {
        let (start, end) = (self.range_bound(start)?, self.range_bound(end)?);
        let step = match step.as_integer() {
            Some(0) => return Err(self.raise(ErrorKind::Value, "the step of a range cannot be 0")),
            Some(step) => step,
            None => {
                return Err(
                    self.refuse(|found| format!("the step of a range is an integer, not {found}"), step)
                );
            }
        };
        let is_behind = if step > 0 { end < start } else { end > start };
        let reach = end.abs_diff(start).checked_sub(u64::from(!is_inclusive)).filter(|_| !is_behind);
        let count = reach.map_or(0, |reach| (reach / step.unsigned_abs()).saturating_add(1));
        Ok(count.try_into().unwrap_or(i64::MAX))
    }
}
