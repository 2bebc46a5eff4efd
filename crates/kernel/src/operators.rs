//! The meaning of operators and conditions on any values. Engines do the common cases themselves.

use std::cmp::Ordering;

use nyash_model::hir::{BinaryOp, COMPARE_TO, CompareOp, UnaryOp};

use crate::dispatch::slots_of;
use crate::protocol::{self, Arithmetic, method, refusal};
use crate::{ErrorKind, Outcome, Raised, Session, Tag, Value};

/// Displaying, comparing, hashing and JSON-coding recurse, so they refuse data that is nested deeper than this.
pub const MAX_DATA_DEPTH: usize = 1000;

/// Compares by exact value, which converting either side would not.
pub fn compare_integer_to_float(integer: i64, float: f64) -> Option<Ordering> {
    match (integer as f64).partial_cmp(&float)? {
        Ordering::Equal => Some(i128::from(integer).cmp(&(float as i128))),
        order => Some(order),
    }
}

impl Session {
    /// A value as a condition.
    #[inline]
    pub fn truth(&self, value: &Value) -> Result<bool, Raised> {
        match value.tag() {
            tag if !protocol::CONDITIONS.has(tag) => Err(self.refuse(refusal::condition, value)),
            Tag::Float => Ok(value.as_float() != Some(0.0)),
            Tag::Text => Ok(value.as_str() != Some("")),
            _ => Ok(value.raw().bits != 0),
        }
    }

    pub fn unary(&self, op: UnaryOp, operand: &Value) -> Outcome {
        if !protocol::operands_of(op).has(operand.tag()) {
            return Err(self.refuse(|found| refusal::operand(op, found), operand));
        }
        let bits = operand.raw().bits;
        match op {
            UnaryOp::Not => Ok((!self.truth(operand)?).into()),
            UnaryOp::Weak => self.weaken(operand),
            UnaryOp::Await => self.await_future(operand),
            UnaryOp::Invert => Ok((!bits as i64).into()),
            UnaryOp::Negate => match operand.as_integer() {
                Some(n) => {
                    n.checked_neg().map(Value::from).ok_or_else(|| self.overflow(format_args!("-({n})")))
                }
                None => Ok((-f64::from_bits(bits)).into()),
            },
        }
    }

    pub fn binary(&self, op: BinaryOp, left: &Value, right: &Value) -> Outcome {
        match Arithmetic::of(op, left.tag(), right.tag()) {
            Some(Arithmetic::Integers) => {
                self.integer_arithmetic(op, left.raw().bits as i64, right.raw().bits as i64).map(Value::from)
            }
            Some(Arithmetic::Floats) => {
                let [a, b] = [left, right].map(|number| number.as_number().unwrap_or_default());
                self.float_arithmetic(op, a, b).map(Value::from)
            }
            Some(Arithmetic::Join) => self.join_two(left, right),
            Some(Arithmetic::Repeat) => self.call_method(left, method::REPEAT, std::slice::from_ref(right)),
            None => Err(self.wrong_operands(op.symbol(), left, right)),
        }
    }

    fn float_arithmetic(&self, op: BinaryOp, a: f64, b: f64) -> Result<f64, Raised> {
        match op {
            BinaryOp::Divide | BinaryOp::Remainder if b == 0.0 => Err(self.division_by_zero()),
            BinaryOp::Add => Ok(a + b),
            BinaryOp::Subtract => Ok(a - b),
            BinaryOp::Multiply => Ok(a * b),
            BinaryOp::Divide => Ok(a / b),
            BinaryOp::Remainder => Ok(a % b),
            _ => unreachable!("floats have no bitwise operators"),
        }
    }

    fn integer_arithmetic(&self, op: BinaryOp, a: i64, b: i64) -> Result<i64, Raised> {
        let result = match op {
            BinaryOp::Divide | BinaryOp::Remainder if b == 0 => return Err(self.division_by_zero()),
            BinaryOp::ShiftLeft | BinaryOp::ShiftRight if !(0..64).contains(&b) => {
                return Err(self.raise(ErrorKind::Value, format!("a shift count is from 0 to 63, not {b}")));
            }
            BinaryOp::Add => a.checked_add(b),
            BinaryOp::Subtract => a.checked_sub(b),
            BinaryOp::Multiply => a.checked_mul(b),
            BinaryOp::Divide => a.checked_div(b),
            BinaryOp::Remainder => Some(a.wrapping_rem(b)),
            BinaryOp::And => Some(a & b),
            BinaryOp::Or => Some(a | b),
            BinaryOp::Xor => Some(a ^ b),
            BinaryOp::ShiftLeft => Some(a << b),
            BinaryOp::ShiftRight => Some(a >> b),
        };
        result.ok_or_else(|| self.overflow(format_args!("{a} {} {b}", op.symbol())))
    }

    pub fn compare(&self, op: CompareOp, left: &Value, right: &Value) -> Result<bool, Raised> {
        if op.is_equality() {
            return Ok(self.equal(left, right)? == (op == CompareOp::Equal));
        }
        let order = order(left, right).map_or_else(|| self.order_of_boxes(op.symbol(), left, right), Ok)?;
        Ok(order.is_some_and(|order| match op {
            CompareOp::Less => order.is_lt(),
            CompareOp::LessOrEqual => order.is_le(),
            CompareOp::Greater => order.is_gt(),
            _ => order.is_ge(),
        }))
    }

    /// The order of two values, which is `None` beside NaN. It may call `compareTo`, and raises for a pair that has none.
    #[inline]
    pub fn order(&self, left: &Value, right: &Value) -> Result<Option<Ordering>, Raised> {
        order(left, right).map_or_else(|| self.order_of_boxes("<", left, right), Ok)
    }

    #[inline(never)]
    fn order_of_boxes(&self, symbol: &str, left: &Value, right: &Value) -> Result<Option<Ordering>, Raised> {
        match (self.as_tuple(left), self.as_tuple(right)) {
            (Some(left), Some(right)) => self.order_of_tuples(left, right),
            // Its `compareTo` does not know the operator.
            (Some(_), None) => {
                Err(self
                    .raise(ErrorKind::Type, format!("a tuple has no order beside {}", self.type_name(right))))
            }
            _ if let Some(order) = self.order_by_rank(left, right) => Ok(Some(order)),
            _ if self.runtime().has_method(left.class(), COMPARE_TO, 1) => {
                let sign = self.call_protocol(left, COMPARE_TO, std::slice::from_ref(right))?;
                Ok(self.expect_order(&sign)?.partial_cmp(&0.0))
            }
            _ => Err(self.wrong_operands(symbol, left, right)),
        }
    }

    /// That of a box whose class is ranked.
    #[inline]
    pub(crate) fn rank(&self, value: &Value) -> Option<i128> {
        value.as_native()?.rank().filter(|_| self.runtime().is_ranked(value.class()))
    }

    #[inline(never)]
    fn order_by_rank(&self, left: &Value, right: &Value) -> Option<Ordering> {
        let rank = self.rank(left).filter(|_| left.class() == right.class())?;
        Some(rank.cmp(&right.as_native()?.rank()?))
    }

    /// What `compareTo` has given.
    pub fn expect_order(&self, sign: &Value) -> Result<f64, Raised> {
        sign.as_number().ok_or_else(|| self.refuse(refusal::order, sign))
    }

    /// See [`nyash_model::hir::POWER`].
    pub(crate) fn power(&self, base: &Value, exponent: &Value) -> Outcome {
        let (Some(base), Some(times @ 0..)) = (base.as_integer(), exponent.as_integer()) else {
            return Err(self.wrong_operands("**", base, exponent));
        };
        // Past 64, only whether it is odd matters.
        let result = base.checked_pow(times.min(64 + times % 2) as u32);
        result.map(Value::from).ok_or_else(|| self.overflow(format_args!("{base} ** {times}")))
    }

    /// `left == right`, which runs no Nyash code.
    #[inline]
    pub fn equal(&self, left: &Value, right: &Value) -> Result<bool, Raised> {
        Ok(match (left.tag(), right.tag()) {
            (Tag::Text, Tag::Text) => left.as_text() == right.as_text(),
            (Tag::Null, Tag::Null) => true,
            (a, b) if protocol::equality_descends(a, b) => return self.variants_equal(left, right),
            (Tag::Float, _) | (_, Tag::Float) => order(left, right) == Some(Some(Ordering::Equal)),
            (Tag::Native, Tag::Native) if left.raw().bits != right.raw().bits => {
                self.order_by_rank(left, right) == Some(Ordering::Equal)
            }
            (a, b) => a == b && left.raw().bits == right.raw().bits,
        })
    }

    fn variants_equal(&self, left: &Value, right: &Value) -> Result<bool, Raised> {
        if left.class() != right.class() {
            return Ok(false);
        }
        let (left, right) = (slots_of(left).parts(), slots_of(right).parts());
        if self.are_plain_parts(left) && self.are_plain_parts(right) {
            return Ok(left.iter().zip(right).all(|(left, right)| left.raw().bits == right.raw().bits));
        }
        self.nested(|| {
            for (left, right) in left.iter().zip(right) {
                self.poll()?;
                if !self.equal(left, right)? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    /// Whether they are integers within the limit on depth, as those of the usual key are. They then need no [`Self::nested`].
    #[inline]
    pub(crate) fn are_plain_parts(&self, parts: &[Value]) -> bool {
        self.data_depth.get() < MAX_DATA_DEPTH && parts.iter().all(|part| part.tag() == Tag::Integer)
    }

    /// Runs `descend` one level deeper in some data, or raises ValueError past [`MAX_DATA_DEPTH`].
    pub fn nested<R>(&self, descend: impl FnOnce() -> Result<R, Raised>) -> Result<R, Raised> {
        let depth = self.data_depth.get();
        if depth >= MAX_DATA_DEPTH {
            return Err(self
                .raise(ErrorKind::Value, format!("data is nested more than {MAX_DATA_DEPTH} levels deep")));
        }
        self.poll()?;
        self.data_depth.set(depth + 1);
        let result = descend();
        self.data_depth.set(depth);
        result
    }

    /// The `Ok` or `Err` of the operand of a postfix `?`.
    pub fn propagated(&self, value: &Value) -> Result<Result<Value, Value>, Raised> {
        value.as_result().ok_or_else(|| self.refuse(refusal::propagated, value))
    }

    /// Raises the TypeError of a protocol that does not take this operand.
    #[cold]
    pub(crate) fn refuse(&self, message: impl Fn(&str) -> String, operand: &Value) -> Raised {
        self.raise(ErrorKind::Type, message(self.type_name(operand)))
    }

    /// Raises the error of a `match` in which no arm fits.
    #[cold]
    pub fn no_match(&self, subject: &Value) -> Raised {
        self.raise(ErrorKind::Match, format!("no arm fits {}", self.describe(subject)))
    }

    /// Raises an error whose message says what is wanted, and then what was found.
    #[cold]
    pub fn misfit(&self, kind: ErrorKind, wanted: &str, found: &Value) -> Raised {
        self.raise(kind, format!("{wanted}, not {}", self.describe(found)))
    }

    /// A short plain value itself, a sequence by its length, and any other value by its type.
    fn describe(&self, value: &Value) -> String {
        let shown = (value.tag() <= Tag::Text).then(|| self.inspect(value).ok()).flatten();
        match (shown.as_ref().and_then(Value::as_str), value.as_list(), self.as_tuple(value)) {
            (Some(shown), ..) if shown.len() <= 80 => shown.into(),
            (_, Some(list), _) => format!("an array of {}", list.len()),
            (.., Some(parts)) => format!("a tuple of {}", parts.len()),
            _ => self.type_name(value).into(),
        }
    }

    #[cold]
    fn overflow(&self, operation: std::fmt::Arguments) -> Raised {
        self.raise(ErrorKind::Overflow, format!("{operation} does not fit in 64 bits"))
    }

    #[cold]
    fn division_by_zero(&self) -> Raised {
        self.raise(ErrorKind::ZeroDivision, "division by zero")
    }

    #[cold]
    fn wrong_operands(&self, symbol: &str, left: &Value, right: &Value) -> Raised {
        self.raise(ErrorKind::Type, refusal::operands(symbol, self.type_name(left), self.type_name(right)))
    }
}

/// The outer `None` is for pairs that have no order.
#[inline]
fn order(left: &Value, right: &Value) -> Option<Option<Ordering>> {
    Some(match (left.tag(), right.tag()) {
        (a, b) if !protocol::have_order(a, b) => return None,
        (Tag::Integer, Tag::Integer) => left.as_integer().partial_cmp(&right.as_integer()),
        (Tag::Float, Tag::Float) => left.as_float().partial_cmp(&right.as_float()),
        (Tag::Integer, Tag::Float) => compare_integer_to_float(left.as_integer()?, right.as_float()?),
        (Tag::Float, Tag::Integer) => {
            compare_integer_to_float(right.as_integer()?, left.as_float()?).map(Ordering::reverse)
        }
        _ => Some(left.as_text()?.order(right.as_text()?)),
    })
}
