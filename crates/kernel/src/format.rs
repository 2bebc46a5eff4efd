//! `{x:SPEC}` in an f-string.

use std::fmt::Write;

use nyash_model::hir::{Align, FormatSpec, Sign, Style};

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
        let digits = self.decimals(digits)?;
        let float = number.as_float().ok_or_else(|| self.unsuitable(number))?;
        printer.reserve(MAX_WHOLE + digits)?;
        _ = write!(printer.out, "{float:.digits$}");
        Ok(())
    }

    /// As C's `%.*e`: the exponent has a sign, and two digits at least.
    fn write_exponent(&self, printer: &mut Printer, float: f64, digits: i64) -> Result<(), Raised> {
        let digits = self.decimals(digits)?;
        printer.reserve(MAX_WHOLE + digits)?;
        let out = &mut printer.out;
        _ = write!(out, "{float:.digits$e}");
        if let Some(at) = out.rfind('e') {
            let exponent: i32 = out[at + 1..].parse().expect("an integer follows the `e`");
            out.truncate(at + 1);
            _ = write!(out, "{exponent:+03}");
        }
        Ok(())
    }

    fn decimals(&self, digits: i64) -> Result<usize, Raised> {
        if !(0..=MAX_DIGITS).contains(&digits) {
            let message = format!("the number of decimals is from 0 to {MAX_DIGITS}, not {digits}");
            return Err(self.raise(ErrorKind::Value, message));
        }
        Ok(digits as usize)
    }

    /// With a width or a precision in braces. The other is then given too.
    pub(crate) fn format_sized(
        &self,
        value: &Value,
        spec: FormatSpec,
        width: &Value,
        digits: &Value,
    ) -> Outcome {
        let width = self.size(width, "width")?;
        let digits = spec.digits.map(|_| self.size(digits, "precision")).transpose()?;
        self.format(value, &FormatSpec { width, digits, ..spec })
    }

    fn size(&self, size: &Value, what: &str) -> Result<u32, Raised> {
        let Some(size) = size.as_integer() else {
            return Err(self.refuse(|found| format!("a format's {what} is an integer, not {found}"), size));
        };
        u32::try_from(size).map_err(|_| {
            let fault = if size < 0 { "negative" } else { "too large" };
            self.raise(ErrorKind::Value, format!("a format's {what} is {fault}: {size}"))
        })
    }

    pub fn format(&self, value: &Value, spec: &FormatSpec) -> Outcome {
        if !spec.commas
            && spec.sign.is_none()
            && spec.style == Style::Plain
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
        let has_decimals = spec.digits.is_some() && spec.style != Style::Text;
        if spec.zero || spec.commas || spec.sign.is_some() || spec.radix.is_some() || has_decimals {
            return Err(self.unsuitable(value));
        }
        let shown = self.display(value)?;
        match (shown.as_text(), spec.digits) {
            (Some(text), Some(most)) if text.chars() > most as usize => {
                let end = text.as_str().char_indices().nth(most as usize).map_or(0, |(end, _)| end);
                self.pad(&text.as_str()[..end], most as usize, spec, Align::Left)
            }
            (Some(text), _) if text.chars() < spec.width as usize => {
                self.pad(text.as_str(), text.chars(), spec, Align::Left)
            }
            _ => Ok(shown),
        }
    }

    /// Writes it in ASCII, into an empty printer.
    fn write_number(&self, printer: &mut Printer, number: &Value, spec: &FormatSpec) -> Result<(), Raised> {
        let float = number.as_number().unwrap_or_default();
        match spec.style {
            Style::Plain => self.write_digits(printer, number, spec)?,
            Style::UpperCase => {
                self.write_digits(printer, number, spec)?;
                printer.out.make_ascii_uppercase();
            }
            Style::Percent => {
                self.write_digits(printer, &(float * 100.0).into(), spec)?;
                printer.text("%")?;
            }
            Style::Exponent => self.write_exponent(printer, float, spec.digits.unwrap_or(0).into())?,
            Style::Text => return Err(self.unsuitable(number)),
        }
        match spec.sign {
            Some(sign @ (Sign::Plus | Sign::Space)) if sign_length(&printer.out) == 0 => {
                printer.reserve(1)?;
                printer.out.insert(0, if sign == Sign::Plus { '+' } else { ' ' });
            }
            _ => {}
        }
        if spec.commas {
            group(printer, if pads_digits(spec) { spec.width as usize } else { 0 })
        } else {
            Ok(())
        }
    }

    fn write_digits(&self, printer: &mut Printer, number: &Value, spec: &FormatSpec) -> Result<(), Raised> {
        let digits = spec.digits.map(i64::from);
        match (numeral(number, spec.radix, digits), spec.radix, digits) {
            (None, Some(_), _) => Err(self.unsuitable(number)),
            (_, Some(radix), _) if spec.commas && radix != 10 => Err(self.unsuitable(number)),
            (Some(numeral), ..) => printer.numeral(&numeral),
            (None, None, Some(digits)) => self.write_fixed(printer, number, digits),
            (None, None, None) => printer.value(number),
        }
    }

    /// The body, which has that many characters, filled up to the width.
    fn pad(&self, body: &str, chars: usize, spec: &FormatSpec, usual: Align) -> Outcome {
        let padding @ Padding { fill, before, after } = Padding::new(spec, chars, usual);
        let (sign, body) = body.split_at(if pads_digits(spec) { sign_length(body) } else { 0 });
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

fn sign_length(number: &str) -> usize {
    usize::from(number.starts_with(['-', '+', ' ']))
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
    let start = sign_length(&printer.out);
    let digits = printer.out[start..].bytes().take_while(u8::is_ascii_digit).count();
    // Infinity and NaN have none.
    if digits == 0 {
        return Ok(());
    }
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
