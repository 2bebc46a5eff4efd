//! `{x:SPEC}` in an f-string.

use std::borrow::Cow;

use nyash_model::hir::{Align, FormatSpec};

use crate::{ErrorKind, Outcome, Raised, Session, Value};

/// A double has no more decimals than this.
const MAX_DIGITS: i64 = 1100;

impl Session {
    /// A number with that many decimals, as C's `%.*f` writes it.
    pub fn fixed(&self, number: &Value, digits: i64) -> Result<String, Raised> {
        if !(0..=MAX_DIGITS).contains(&digits) {
            let message = format!("the number of decimals is from 0 to {MAX_DIGITS}, not {digits}");
            return Err(self.raise(ErrorKind::Value, message));
        }
        let digits = digits as usize;
        match (number.as_integer(), number.as_float()) {
            (Some(integer), _) if digits == 0 => Ok(integer.to_string()),
            (Some(integer), _) => Ok(format!("{integer}.{:0<digits$}", "")),
            (_, Some(float)) => Ok(format!("{float:.digits$}")),
            _ => Err(self.unsuitable(number)),
        }
    }

    pub fn format(&self, value: &Value, spec: &FormatSpec) -> Outcome {
        let is_number = value.as_number().is_some();
        let shown;
        let body: Cow<str> = match (spec.radix, spec.digits, value.as_integer()) {
            _ if !is_number && (spec.zero || spec.commas) => return Err(self.unsuitable(value)),
            (Some(radix), None, Some(integer)) if !spec.commas => {
                let (sign, size) = (if integer < 0 { "-" } else { "" }, integer.unsigned_abs());
                if radix == 16 { format!("{sign}{size:x}") } else { format!("{sign}{size:b}") }.into()
            }
            (Some(_), ..) => return Err(self.unsuitable(value)),
            (None, Some(digits), _) => self.fixed(value, digits.into())?.into(),
            (None, None, _) => {
                shown = self.display(value)?;
                if !spec.commas && shown.as_text().is_some_and(|text| text.chars() >= spec.width as usize) {
                    return Ok(shown);
                }
                shown.as_str().unwrap_or_default().into()
            }
        };
        let width = spec.width as usize;
        self.admit_draft(width.saturating_mul(4))?;
        let pads_digits = spec.zero && spec.align.is_none();
        let body = if spec.commas || pads_digits {
            group(&body, spec.commas, if pads_digits { width } else { 0 }).into()
        } else {
            body
        };
        let chars = body.chars().count();
        let padding = width.saturating_sub(chars);
        let before = match spec.align.unwrap_or(if is_number { Align::Right } else { Align::Left }) {
            Align::Left => 0,
            Align::Centre => padding / 2,
            Align::Right => padding,
        };
        let fill = spec.fill.unwrap_or(if spec.zero { '0' } else { ' ' }).to_string();
        self.text_of(&[&fill.repeat(before), &body, &fill.repeat(padding - before)], chars + padding)
    }

    fn unsuitable(&self, value: &Value) -> Raised {
        self.raise(ErrorKind::Type, format!("this format does not suit {}", self.type_name(value)))
    }
}

/// Widens a number with zeros after its sign, and perhaps puts commas in its whole part.
fn group(number: &str, commas: bool, width: usize) -> String {
    let (sign, unsigned) = number.split_at(usize::from(number.starts_with('-')));
    let (whole, rest) =
        unsigned.split_at(unsigned.find(|c: char| commas && !c.is_ascii_digit()).unwrap_or(unsigned.len()));
    let wanted = width.saturating_sub(sign.len() + rest.len());
    let (mut digits, mut reversed) = (whole.chars().rev().peekable(), Vec::new());
    while digits.peek().is_some() || reversed.len() < wanted {
        if commas && reversed.len() % 4 == 3 {
            reversed.push(',');
        }
        reversed.push(digits.next().unwrap_or('0'));
    }
    sign.chars().chain(reversed.into_iter().rev()).chain(rest.chars()).collect()
}
