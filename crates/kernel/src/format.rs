//! `{x:SPEC}` in an f-string.

use std::fmt::Write;

use nyash_model::hir::{Align, FormatSpec};

use crate::heap::{Digits, Filling, Numeral, POWERS_OF_TEN};
use crate::{ErrorKind, Outcome, Printer, Raised, Session, Value};

/// A double has no more decimals than this.
const MAX_DIGITS: i64 = 1100;
/// The bytes of a number's sign, whole part and point, in any radix.
const MAX_WHOLE: usize = 320;

/// What fills a body up to the width.
struct Padding {
    fill: char,
    before: usize,
    after: usize,
}

impl Padding {
    /// For a body of that many characters.
    #[inline(always)]
    fn new(spec: &FormatSpec, chars: usize, usual: Align) -> Self {
        let all = (spec.width as usize).saturating_sub(chars);
        let before = match spec.align.unwrap_or(usual) {
            Align::Left => 0,
            Align::Centre => all / 2,
            Align::Right => all,
        };
        let fill = spec.fill.filter(|_| !pads_digits(spec)).unwrap_or(if spec.zero { '0' } else { ' ' });
        Self { fill, before, after: all - before }
    }
}

impl Session {
    /// A number with that many decimals, as C's `%.*f` writes it.
    pub fn fixed(&self, number: &Value, digits: i64) -> Outcome {
        match numeral(number, None, Some(digits)) {
            Some(numeral) => self.numeral_text(&numeral),
            None => self.build_text(|printer| self.write_fixed(printer, number, digits)),
        }
    }

    /// For what has no [`numeral`].
    fn write_fixed(&self, printer: &mut Printer, number: &Value, digits: i64) -> Result<(), Raised> {
        if !(0..=MAX_DIGITS).contains(&digits) {
            let message = format!("the number of decimals is from 0 to {MAX_DIGITS}, not {digits}");
            return Err(self.raise(ErrorKind::Value, message));
        }
        let digits = digits as usize;
        let float = number.as_float().ok_or_else(|| self.unsuitable(number))?;
        printer.reserve(MAX_WHOLE + digits)?;
        _ = write!(printer.out, "{float:.digits$}");
        Ok(())
    }

    pub fn format(&self, value: &Value, spec: &FormatSpec) -> Outcome {
        if !spec.commas
            && let Some(mut numeral) = numeral(value, spec.radix, spec.digits.map(i64::from))
        {
            if pads_digits(spec) {
                numeral.whole.len += (spec.width as usize).saturating_sub(numeral.len());
            }
            let padding = Padding::new(spec, numeral.len(), Align::Right);
            if let Some(text) =
                self.pad_in_cell(numeral.len(), numeral.len(), &padding, |body| body.numeral(&numeral))
            {
                return Ok(text);
            }
        }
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
        let digits = spec.digits.map(i64::from);
        match (numeral(number, spec.radix, digits), spec.radix, digits) {
            (None, Some(_), _) => return Err(self.unsuitable(number)),
            (_, Some(_), _) if spec.commas => return Err(self.unsuitable(number)),
            (Some(numeral), ..) => printer.numeral(&numeral)?,
            (None, None, Some(digits)) => self.write_fixed(printer, number, digits)?,
            (None, None, None) => printer.value(number)?,
        }
        if spec.commas {
            group(printer, if pads_digits(spec) { spec.width as usize } else { 0 })
        } else {
            Ok(())
        }
    }

    /// The body, which has that many characters, filled up to the width.
    fn pad(&self, body: &str, chars: usize, spec: &FormatSpec, usual: Align) -> Outcome {
        let padding @ Padding { fill, before, after } = Padding::new(spec, chars, usual);
        let (sign, body) = body.split_at(usize::from(pads_digits(spec) && body.starts_with('-')));
        if sign.is_empty()
            && let Some(text) = self.pad_in_cell(body.len(), chars, &padding, |filling| filling.text(body))
        {
            return Ok(text);
        }
        self.admit_draft((before + after).saturating_mul(fill.len_utf8()))?;
        let fills = fill.to_string().repeat(before.max(after));
        let fills = |count: usize| &fills[..count * fill.len_utf8()];
        self.text_of(&[sign, fills(before), body, fills(after)], chars + before + after)
    }

    /// The usual case, in which the fill is ASCII and the whole is short.
    #[inline(always)]
    fn pad_in_cell(
        &self,
        len: usize,
        chars: usize,
        padding: &Padding,
        write_body: impl FnOnce(&mut Filling),
    ) -> Option<Value> {
        let &Padding { fill, before, after } = padding;
        let fill = u8::try_from(fill).ok().filter(u8::is_ascii)?;
        self.filled_text(len.checked_add(before + after)?, chars + before + after, |filling| {
            filling.repeated(fill, before);
            write_body(filling);
            filling.repeated(fill, after);
        })
    }

    fn unsuitable(&self, value: &Value) -> Raised {
        self.raise(ErrorKind::Type, format!("this format does not suit {}", self.type_name(value)))
    }
}

/// Whether the zeros go after the sign.
fn pads_digits(spec: &FormatSpec) -> bool {
    spec.zero && spec.align.is_none()
}

/// An integer in a radix, or a number with that many decimals, unless it is a float with too many digits for that.
#[inline(always)]
fn numeral(number: &Value, radix: Option<u8>, decimals: Option<i64>) -> Option<Numeral> {
    let Some(decimals) = decimals else {
        return Some(Numeral::integer(number.as_integer()?, radix.unwrap_or(10)));
    };
    let len = (radix.is_none() && (0..=MAX_DIGITS).contains(&decimals)).then_some(decimals as usize)?;
    if let Some(integer) = number.as_integer() {
        return Some(Numeral { decimals: Digits::decimals(0, len), ..Numeral::integer(integer, 10) });
    }
    let float = number.as_float()?;
    let unit = *POWERS_OF_TEN.get(len)?;
    let scaled = scale(float.abs(), unit)?;
    Some(Numeral {
        is_negative: float.is_sign_negative(),
        whole: Digits::of(scaled / unit, 10),
        decimals: Digits::decimals(scaled % unit, len),
    })
}

/// A size times a power of ten, rounded to the nearest integer, and at a tie to the even one. It is exact, and gives
/// none where the numbers are too large for that.
fn scale(size: f64, power: u64) -> Option<u64> {
    const STORED: u32 = f64::MANTISSA_DIGITS - 1;
    /// The exponent, as it is stored, of a float whose mantissa counts ones.
    const WHOLE: u32 = f64::MAX_EXP as u32 - 1 + STORED;
    let bits = size.to_bits();
    let shift = WHOLE.checked_sub((bits >> STORED) as u32).filter(|&shift| shift > 0)?;
    let mantissa = bits & ((1 << STORED) - 1) | 1 << STORED;
    let product = u128::from(mantissa) * u128::from(power);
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
