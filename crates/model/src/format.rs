//! What the `SPEC` of `{x:SPEC}` asks for. Its letter is gone: `f` is only a number of digits, and `d` a radix.

use serde::{Deserialize, Serialize};

/// `packed.#format(value, width, digits)` is `{value:SPEC}` with a width or a precision in braces. The receiver is what
/// [`FormatSpec::pack`] gave.
pub const FORMAT: &str = "#format";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FormatSpec {
    pub fill: Option<char>,
    pub align: Option<Align>,
    pub sign: Option<Sign>,
    pub zero: bool,
    pub width: u32,
    pub commas: bool,
    pub digits: Option<u32>,
    /// 2, 8, 10 or 16. With one, the value must be an integer.
    pub radix: Option<u8>,
    pub style: Style,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Align {
    Left,
    Right,
    Centre,
}

/// What stands before a number that is not negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sign {
    Nothing,
    Plus,
    Space,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Style {
    #[default]
    Plain,
    UpperCase,
    Exponent,
    Percent,
    /// No number suits it, and `digits` counts characters.
    Text,
}

impl FormatSpec {
    /// All but the width and the number of digits, as one constant. Whether there is such a number is kept.
    pub fn pack(&self) -> i64 {
        let [a, b, c, _] = self.fill.map_or(u32::MAX, u32::from).to_le_bytes();
        let align = self.align.map_or(u8::MAX, |align| align as u8);
        let sign = self.sign.map_or(u8::MAX, |sign| sign as u8);
        let flags = u8::from(self.zero) | u8::from(self.commas) << 1 | u8::from(self.digits.is_some()) << 2;
        i64::from_le_bytes([a, b, c, align, sign, flags, self.radix.unwrap_or(0), self.style as u8])
    }

    /// The inverse of [`Self::pack`], with 0 for what that leaves out.
    pub fn unpack(packed: i64) -> Self {
        use Style::*;
        let [a, b, c, align, sign, flags, radix, style] = packed.to_le_bytes();
        let styles = [Plain, UpperCase, Exponent, Percent, Text];
        Self {
            fill: char::from_u32(u32::from_le_bytes([a, b, c, 0])),
            align: [Align::Left, Align::Right, Align::Centre].get(usize::from(align)).copied(),
            sign: [Sign::Nothing, Sign::Plus, Sign::Space].get(usize::from(sign)).copied(),
            zero: flags & 1 != 0,
            width: 0,
            commas: flags & 2 != 0,
            digits: (flags & 4 != 0).then_some(0),
            radix: matches!(radix, 2 | 8 | 10 | 16).then_some(radix),
            style: styles.get(usize::from(style)).copied().unwrap_or_default(),
        }
    }
}
