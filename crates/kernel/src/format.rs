//! `{x:SPEC}` in an f-string.

use std::fmt::Write;

use nyash_model::hir::{Align, FormatSpec};

use crate::{ErrorKind, Outcome, Printer, Raised, Session, Value};

/// A double has no more decimals than this.
const MAX_DIGITS: i64 = 1100;
/// The bytes of a number's sign, whole part and point, in any radix.
const MAX_WHOLE: usize = 320;
const SPACES: &str = "                                                                ";
const ZEROS: &str = "0000000000000000000000000000000000000000000000000000000000000000";

impl Session {
    /// A number with that many decimals, as C's `%.*f` writes it.
    pub fn fixed(&self, number: &Value, digits: i64) -> Outcome {
        self.build_text(|printer| self.write_fixed(printer, number, digits))
    }

    fn write_fixed(&self, printer: &mut Printer, number: &Value, digits: i64) -> Result<(), Raised> {
        if !(0..=MAX_DIGITS).contains(&digits) {
            let message = format!("the number of decimals is from 0 to {MAX_DIGITS}, not {digits}");
            return Err(self.raise(ErrorKind::Value, message));
        }
        let digits = digits as usize;
        if number.as_integer().is_some() {
            printer.value(number)?;
            printer.text(if digits == 0 { "" } else { "." })?;
            return printer.repeated("0", digits);
        }
        let float = number.as_float().ok_or_else(|| self.unsuitable(number))?;
        let Some(scaled) = scale(float.abs(), digits) else {
            printer.reserve(MAX_WHOLE + digits)?;
            _ = write!(printer.out, "{float:.digits$}");
            return Ok(());
        };
        let mut buffer = itoa::Buffer::new();
        let all = buffer.format(scaled);
        let (whole, decimals) = all.split_at(all.len().saturating_sub(digits));
        printer.text(if float.is_sign_negative() { "-" } else { "" })?;
        printer.text(if whole.is_empty() { "0" } else { whole })?;
        printer.text(if digits == 0 { "" } else { "." })?;
        printer.repeated("0", digits - decimals.len())?;
        printer.text(decimals)
    }

    pub fn format(&self, value: &Value, spec: &FormatSpec) -> Outcome {
        if value.as_number().is_some() {
            return self.with_printer(|printer| {
                self.write_number(printer, value, spec)?;
                self.pad(&printer.out, printer.out.len(), spec, Align::Right)
            });
        }
        if spec.zero || spec.commas || spec.radix.is_some() || spec.digits.is_some() {
            return Err(self.unsuitable(value));
        }
        let shown = self.display(value)?;
        match shown.as_text() {
            Some(text) if text.chars() < spec.width as usize => {
                self.pad(text.as_str(), text.chars(), spec, Align::Left)
            }
            _ => Ok(shown),
        }
    }

    /// Writes it in ASCII, into an empty printer.
    fn write_number(&self, printer: &mut Printer, number: &Value, spec: &FormatSpec) -> Result<(), Raised> {
        match (spec.radix, spec.digits, number.as_integer()) {
            (Some(radix), None, Some(integer)) if !spec.commas => {
                let (size, bits) = (integer.unsigned_abs(), radix.ilog2());
                printer.reserve(MAX_WHOLE)?;
                printer.text(if integer < 0 { "-" } else { "" })?;
                for place in (0..=size.max(1).ilog2() / bits).rev() {
                    let digit = (size >> (place * bits)) as u32 % u32::from(radix);
                    printer.out.extend(char::from_digit(digit, radix.into()));
                }
            }
            (Some(_), ..) => return Err(self.unsuitable(number)),
            (None, Some(digits), _) => self.write_fixed(printer, number, digits.into())?,
            (None, None, _) => printer.value(number)?,
        }
        if spec.commas {
            group(printer, if pads_digits(spec) { spec.width as usize } else { 0 })
        } else {
            Ok(())
        }
    }

    /// The body, which has that many characters, filled up to the width.
    fn pad(&self, body: &str, chars: usize, spec: &FormatSpec, usual: Align) -> Outcome {
        let padding = (spec.width as usize).saturating_sub(chars);
        let before = match spec.align.unwrap_or(usual) {
            Align::Left => 0,
            Align::Centre => padding / 2,
            Align::Right => padding,
        };
        let (fill, (sign, body)) = match pads_digits(spec) {
            true => ('0', body.split_at(usize::from(body.starts_with('-')))),
            false => (spec.fill.unwrap_or(if spec.zero { '0' } else { ' ' }), ("", body)),
        };
        let made;
        let fills = match fill {
            ' ' if padding <= SPACES.len() => SPACES,
            '0' if padding <= ZEROS.len() => ZEROS,
            _ => {
                self.admit_draft(padding.saturating_mul(fill.len_utf8()))?;
                made = fill.to_string().repeat(padding);
                &made
            }
        };
        let fills = |count: usize| &fills[..count * fill.len_utf8()];
        self.text_of(&[sign, fills(before), body, fills(padding - before)], chars + padding)
    }

    fn unsuitable(&self, value: &Value) -> Raised {
        self.raise(ErrorKind::Type, format!("this format does not suit {}", self.type_name(value)))
    }
}

/// Whether the zeros go after the sign.
fn pads_digits(spec: &FormatSpec) -> bool {
    spec.zero && spec.align.is_none()
}

/// A size times ten to that power, rounded to the nearest integer, and at a tie to the even one. It is exact, and gives
/// none where the numbers are too large for that.
fn scale(size: f64, digits: usize) -> Option<u64> {
    const STORED: u32 = f64::MANTISSA_DIGITS - 1;
    /// The exponent, as it is stored, of a float whose mantissa counts ones.
    const WHOLE: u32 = f64::MAX_EXP as u32 - 1 + STORED;
    let bits = size.to_bits();
    let shift = WHOLE.checked_sub((bits >> STORED) as u32).filter(|&shift| shift > 0)?;
    let mantissa = bits & ((1 << STORED) - 1) | 1 << STORED;
    let product = u128::from(mantissa) * u128::from(10_u64.checked_pow(digits as u32)?);
    // This takes in zero and the subnormals, whose mantissa is not as above.
    if shift >= u128::BITS {
        return Some(0);
    }
    let is_odd = product >> shift & 1;
    ((product + (1 << (shift - 1)) - 1 + is_odd) >> shift).try_into().ok()
}

/// Puts commas in the whole part of the number that a printer holds, which it first widens with zeros.
fn group(printer: &mut Printer, width: usize) -> Result<(), Raised> {
    let start = usize::from(printer.out.starts_with('-'));
    let digits = printer.out[start..].bytes().take_while(u8::is_ascii_digit).count();
    let wanted = width.saturating_sub(printer.out.len() - digits);
    // The fewest digits that take that much room with their commas.
    let widened = digits.max(wanted - wanted.saturating_sub(1) / 4);
    let end = printer.out.len();
    printer.reserve(end + widened.saturating_mul(2))?;
    let out = &mut printer.out;
    for left in (1..=widened).rev() {
        out.push(if left > digits { '0' } else { out.as_bytes()[start + digits - left].into() });
        if left % 3 == 1 && left > 1 {
            out.push(',');
        }
    }
    out.extend_from_within(start + digits..end);
    out.drain(start..end);
    Ok(())
}
