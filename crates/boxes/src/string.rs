//! StringBox. Programs count in characters and the search routines in bytes; for ASCII text the two are the same.

use std::num::IntErrorKind;

use memchr::memmem;
use nyash_kernel::{
    Counted, ErrorKind, Intrinsic, Of, Outcome, Printer, ProvidedClass, Provider, Raised, Session, Signature,
    Storage, Text, Value,
};
use unicode_segmentation::UnicodeSegmentation;

use crate::call::{
    Call, OWN_RECEIVER, clamp, clamp_from_end, method, position_or_minus_one, quoted, to_index,
    to_index_from_end,
};
use crate::class::LazyClass;
use crate::collection::{pace, try_collect};
use crate::lines::lines;
use crate::promise::Inlined;
use crate::search::{each_match, find, quick_count, trim};
use crate::{buffer, gives};

/// The most bytes that one becomes in the other case.
const CASE_GROWTH: usize = 3;

pub fn provider() -> Provider {
    let class = LazyClass::new("StringBox", Storage::Builtin, methods);
    Provider::new("kernel:string@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("StringBox", 0..=1, gives::TEXT.displaying(), |c| {
            c.args.first().map_or_else(|| c.session.text(""), |value| c.session.display(value))
        }))
        .method(
            method("length / size / len", 0, gives::INTEGER, |c| Ok(this(c).chars()))
                .inlined_as(Intrinsic::TextLength),
        )
        .method(
            method("isEmpty", 0, gives::BOOL, |c| Ok(this(c).chars() == 0))
                .inlined_as(Intrinsic::TextIsEmpty),
        )
        .method(method("substring", 2, gives::TEXT, substring).inlined_as(Intrinsic::TextSubstring))
        .method(method("substring", 1, gives::TEXT, substring))
        .method(method("slice", 2, gives::TEXT, slice).inlined_as(Intrinsic::TextSubstring))
        .method(method("slice", 1, gives::TEXT, slice))
        .method(
            method("charAt / get", 1, gives::TEXT, |c| character(c, to_index(c.integer(0)?)))
                .inlined_as(Intrinsic::TextCharAt),
        )
        .method(
            method("at", 1, gives::TEXT, |c| character(c, to_index_from_end(c.integer(0)?, this(c).chars())))
                .inlined_as(Intrinsic::TextAt),
        )
        .method(method("charCodeAt", 1, gives::INTEGER, code_point).inlined_as(Intrinsic::TextCharCode))
        .method(method("indexOf / find", 1..=2, gives::INTEGER, index_of))
        .method(method("lastIndexOf", 1, gives::INTEGER, last_index_of))
        .method(method("contains", 1, gives::BOOL, |c| Ok(find(this(c).as_str(), c.str(0)?).is_some())))
        .method(method("startsWith", 1, gives::BOOL, |c| Ok(this(c).starts_with(c.text(0)?))))
        .method(method("endsWith", 1, gives::BOOL, |c| Ok(this(c).ends_with(c.text(0)?))))
        .method(method("replace", 2, gives::TEXT, replace))
        .method(method("split", 0, gives::TEXTS, |c| {
            parts(c.session, this(c), this(c).as_str().split_whitespace())
        }))
        .method(method("split", 1, gives::TEXTS, split))
        .method(method("split", 2, gives::TEXTS, split_at_most))
        .method(method("graphemes", 0, gives::TEXTS, graphemes))
        .method(method("count", 1, gives::INTEGER, count))
        .method(method("reverse", 0, gives::TEXT, reverse))
        .method(method("removePrefix", 1, gives::TEXT, |c| {
            let prefix = c.str(0)?;
            trimmed(c, |text| text.strip_prefix(prefix).unwrap_or(text))
        }))
        .method(method("removeSuffix", 1, gives::TEXT, |c| {
            let suffix = c.str(0)?;
            trimmed(c, |text| text.strip_suffix(suffix).unwrap_or(text))
        }))
        .method(method("lines", 0, gives::TEXTS, |c| parts(c.session, this(c), lines(this(c).as_str()))))
        .method(method("trim", 0, gives::TEXT, |c| trimmed(c, trim)))
        .method(method("trimStart", 0, gives::TEXT, |c| trimmed(c, str::trim_start)))
        .method(method("trimEnd", 0, gives::TEXT, |c| trimmed(c, str::trim_end)))
        .method(method("toUpperCase / toUpper", 0, gives::TEXT, |c| {
            change_case(c, |word| flip_case(word, b'a'), char::to_uppercase, str::to_uppercase)
        }))
        .method(method("toLowerCase / toLower", 0, gives::TEXT, |c| {
            change_case(c, |word| flip_case(word, b'A'), char::to_lowercase, str::to_lowercase)
        }))
        .method(method("concat", 1, gives::TEXT.displaying(), |c| c.session.join_two(c.this, &c.args[0])))
        .method(method("repeat", 1, gives::TEXT, |c| {
            c.session.build_text(|printer| printer.repeated(this(c).as_str(), c.count(0)?))
        }))
        .method(method("padStart", 1..=2, gives::TEXT, |c| pad(c, "", this(c).as_str())))
        .method(method("padEnd", 1..=2, gives::TEXT, |c| pad(c, this(c).as_str(), "")))
        .method(method("toInteger", 0..=1, gives::INTEGER, |c| {
            parse_integer(c.session, this(c).as_str(), c.optional(0, Call::radix)?.unwrap_or(10))
        }))
        .method(method("toFloat", 0, gives::FLOAT, |c| parse_float(c.session, this(c).as_str())))
        .method(method("toIntOrNull", 0, gives::INTEGER_OR_NULL, |c| {
            Ok(trim(this(c).as_str()).parse::<i64>().map_or(Value::NULL, Value::from))
        }))
        .method(method("toFloatOrNull", 0, Signature::gives(Of::Either(&[Of::Float, Of::Null])), |c| {
            Ok(read_float(this(c).as_str()).map_or(Value::NULL, Value::from))
        }))
        .method(method("toBytes", 0, buffer::FRESH, |c| {
            buffer::new_buffer(c.session, this(c).as_str().as_bytes())
        }))
}

#[inline]
fn this<'a>(c: &Call<'a>) -> &'a Text {
    c.this.as_text().expect(OWN_RECEIVER)
}

fn substring(c: &Call) -> Outcome {
    c.session.substring(this(c), c.range(this(c).chars(), clamp)?)
}

fn slice(c: &Call) -> Outcome {
    c.session.substring(this(c), c.range(this(c).chars(), clamp_from_end)?)
}

#[inline]
fn character(c: &Call, index: usize) -> Outcome {
    Ok(c.session.character(this(c).char_at(index)))
}

fn code_point(c: &Call) -> Result<i64, Raised> {
    let rest = &this(c).as_str()[this(c).byte_offset(to_index(c.integer(0)?))..];
    Ok(rest.chars().next().map_or(-1, |character| character as i64))
}

fn index_of(c: &Call) -> Result<i64, Raised> {
    let (text, sought) = (this(c), c.str(0)?);
    let from = c.optional(1, Call::integer)?.map_or(0, |from| text.byte_offset(clamp(from, text.chars())));
    Ok(position_or_minus_one(find(&text.as_str()[from..], sought).map(|offset| text.position(from + offset))))
}

fn last_index_of(c: &Call) -> Result<i64, Raised> {
    let found = memmem::rfind(this(c).as_str().as_bytes(), c.str(0)?.as_bytes());
    Ok(position_or_minus_one(found.map(|offset| this(c).position(offset))))
}

fn replace(c: &Call) -> Outcome {
    let (text, old, new) = (this(c).as_str(), c.str(0)?, c.str(1)?);
    let Some(first) = find(text, old) else { return Ok(c.this.clone()) };
    c.session.build_text(|printer| {
        let mut written = 0;
        each_match(&text[first..], old, |offset| {
            printer.text(&text[written..first + offset])?;
            written = first + offset + old.len();
            printer.text(new)
        })?;
        printer.text(&text[written..])
    })
}

fn split(c: &Call) -> Outcome {
    let (session, text, separator) = (c.session, this(c), c.str(0)?);
    let whole = text.as_str();
    if separator.is_empty() && text.is_ascii() {
        // These strings exist already, so there is no need to look at the limits on the way.
        return session
            .try_list(whole.bytes().map(|byte| Ok(session.character(Some(char::from(byte & 0x7F))))));
    }
    if separator.is_empty() {
        let characters = whole.chars().map(|character| Ok(session.character(Some(character))));
        return try_collect(session, text.chars(), characters);
    }
    let array = session.list_with_capacity(quick_count(whole, separator).map_or(0, |count| count + 1))?;
    let (list, mut start) = (array.as_list().expect("it was made as a list"), 0);
    each_match(whole, separator, |end| {
        list.push(session.slice_text(text, start..end)?)?;
        start = end + separator.len();
        pace(session, list.len())
    })?;
    list.push(session.slice_text(text, start..whole.len())?)?;
    Ok(array)
}

fn split_at_most(c: &Call) -> Outcome {
    let (separator, limit) = (c.str(0)?, c.integer(1)?);
    if limit < 1 {
        return Err(c.unusable(format_args!("needs a limit of 1 or more, not {limit}")));
    }
    let mut rest = Some(this(c).as_str()).filter(|text| !(text.is_empty() && separator.is_empty()));
    let pieces = (0..limit).rev().map_while(|left| {
        let text = rest.take()?;
        let end = match separator {
            _ if left == 0 => None,
            "" => text.char_indices().nth(1).map(|(end, _)| end),
            _ => find(text, separator),
        };
        rest = end.map(|end| &text[end + separator.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    });
    parts(c.session, this(c), pieces)
}

fn graphemes(c: &Call) -> Outcome {
    parts(c.session, this(c), this(c).as_str().graphemes(true))
}

fn count(c: &Call) -> Result<usize, Raised> {
    let (text, sought) = (this(c).as_str(), c.str(0)?);
    if let Some(count) = quick_count(text, sought) {
        return Ok(count);
    }
    let mut count = 0;
    each_match(text, sought, |_| {
        count += 1;
        pace(c.session, count)
    })?;
    Ok(count)
}

fn reverse(c: &Call) -> Outcome {
    let text = this(c).as_str();
    if !this(c).is_ascii() {
        return c.session.build_text(|printer| {
            printer.reserve(text.len()).map(|()| printer.out.extend(text.chars().rev()))
        });
    }
    c.session.ascii_text(text.len(), &mut |bytes| {
        let ((words, tail), (head, sources)) = (bytes.as_chunks_mut(), text.as_bytes().as_rchunks());
        for (word, &source) in words.iter_mut().zip(sources.iter().rev()) {
            *word = u64::from_be_bytes(source).to_le_bytes();
        }
        for (byte, &source) in tail.iter_mut().zip(head.iter().rev()) {
            *byte = source;
        }
        Ok(())
    })
}

/// A string of `part`, which is borrowed from `text`.
#[inline]
fn part_of(session: &Session, text: &Text, part: &str) -> Outcome {
    let start = part.as_ptr().addr() - text.as_str().as_ptr().addr();
    session.slice_text(text, start..start + part.len())
}

/// An array of parts that are borrowed from `text`.
fn parts<'a>(session: &Session, text: &'a Text, parts: impl Iterator<Item = &'a str>) -> Outcome {
    try_collect(session, 0, parts.map(|part| part_of(session, text, part)))
}

#[inline]
fn trimmed(c: &Call, trim: impl Fn(&str) -> &str) -> Outcome {
    let part = trim(this(c).as_str());
    if part.len() == this(c).as_str().len() { Ok(c.this.clone()) } else { part_of(c.session, this(c), part) }
}

/// Eight bytes of ASCII, with the alphabet that starts at `first` in the other case. A byte's top bit tells whether a sum has
/// passed the start of that, or its end.
#[inline(always)]
fn flip_case(word: u64, first: u8) -> u64 {
    let each = |byte: u8| u64::from_ne_bytes([byte; 8]);
    let letters = (word + each(0x80 - first)) & !(word + each(0x80 - first - 26)) & each(0x80);
    word ^ letters >> 2
}

fn change_case<I: Iterator<Item = char>>(
    c: &Call,
    ascii: impl Fn(u64) -> u64,
    each: impl Fn(char) -> I,
    whole: fn(&str) -> String,
) -> Outcome {
    let text = this(c);
    if !text.is_ascii() {
        c.session.admit_draft(text.as_str().len())?;
        return c.session.build_text(|printer| {
            case_pieces(text.as_str()).try_for_each(|piece| {
                c.session.poll()?;
                let _changed = Counted::new(c.session, piece.len().saturating_mul(CASE_GROWTH))?;
                if piece.contains('Σ') {
                    printer.text(&whole(piece))
                } else {
                    change_each(printer, piece, &ascii, &each)
                }
            })
        });
    }
    c.session.map_ascii(text, ascii)
}

/// For text whose characters change case one by one. Searching Unicode's tables is slow, so it is spared the ideographs, and the
/// letters that have come lately.
fn change_each<I: Iterator<Item = char>>(
    printer: &mut Printer,
    text: &str,
    ascii: impl Fn(u64) -> u64,
    each: impl Fn(char) -> I,
) -> Result<(), Raised> {
    printer.reserve(text.len().saturating_mul(CASE_GROWTH))?;
    let mut known = [['\0'; 2]; 64];
    for character in text.chars() {
        match character {
            ..'\u{80}' => printer.out.push(char::from(ascii(character.into()) as u8 & 0x7F)),
            '\u{3000}'..='\u{9FFF}' => printer.out.push(character),
            _ => {
                let [from, to] = &mut known[character as usize % 64];
                if *from != character {
                    let mut changed = each(character);
                    let (Some(only), 0) = (changed.next(), changed.count()) else {
                        printer.out.extend(each(character));
                        continue;
                    };
                    *from = character;
                    *to = only;
                }
                printer.out.push(*to);
            }
        }
    }
    Ok(())
}

/// Pieces that can change case apart, and are small, since Rust aborts if it has no memory for one. Only the case of a
/// sigma depends on its word.
fn case_pieces(mut text: &str) -> impl Iterator<Item = &str> {
    let keeps_words = text.contains('Σ');
    std::iter::from_fn(move || {
        let mut end = text.ceil_char_boundary(4096);
        if keeps_words {
            end += text[end..].find([' ', '\n']).unwrap_or(text.len() - end);
        }
        let piece;
        (piece, text) = text.split_at(end);
        Some(piece).filter(|piece| !piece.is_empty())
    })
}

/// Puts the padding between `before` and `after`, one of which is the receiver.
fn pad(c: &Call, before: &str, after: &str) -> Outcome {
    let (width, fill) = (c.integer(0)?, c.optional(1, Call::str)?.unwrap_or(" "));
    if fill.is_empty() {
        return Err(c.unusable("needs a fill that is not empty"));
    }
    let (missing, fill_chars) =
        (to_index(width.max(0)).saturating_sub(this(c).chars()), fill.chars().count());
    if missing == 0 {
        return Ok(c.this.clone());
    }
    c.session.with_printer(|printer| {
        printer.repeated(fill, missing / fill_chars)?;
        printer.out.extend(fill.chars().take(missing % fill_chars));
        let _padding = Counted::new(c.session, printer.out.len())?;
        c.session.text_of_parts(&[before, &printer.out, after])
    })
}

#[inline]
pub fn parse_integer(session: &Session, text: &str, radix: u32) -> Result<i64, Raised> {
    match plain_decimal(text).filter(|_| radix == 10) {
        Some(integer) => Ok(integer),
        None => parse_any_integer(session, text, radix),
    }
}

/// The number of a text that is just some digits, too few to overflow.
#[inline(always)]
fn plain_decimal(text: &str) -> Option<i64> {
    const MOST_DIGITS: usize = i64::MAX.ilog10() as usize;
    if !(1..=MOST_DIGITS).contains(&text.len()) {
        return None;
    }
    text.bytes()
        .try_fold(0, |number, byte| byte.is_ascii_digit().then(|| number * 10 + i64::from(byte - b'0')))
}

#[inline(never)]
fn parse_any_integer(session: &Session, text: &str, radix: u32) -> Result<i64, Raised> {
    i64::from_str_radix(trim(text), radix).map_err(|error| {
        let reason = match error.kind() {
            IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => "does not fit in 64 bits".to_owned(),
            _ if radix == 10 => "is not an integer".to_owned(),
            _ => format!("is not an integer in radix {radix}"),
        };
        session.raise(ErrorKind::Value, format!("{} {reason}", quoted(text)))
    })
}

pub fn parse_float(session: &Session, text: &str) -> Result<f64, Raised> {
    read_float(text).map_err(|reason| session.raise(ErrorKind::Value, format!("{} {reason}", quoted(text))))
}

#[inline]
fn read_float(text: &str) -> Result<f64, &'static str> {
    match trim(text).parse::<f64>() {
        // Without a digit, it is `inf` itself.
        Ok(float) if float.is_infinite() && text.contains(|c: char| c.is_ascii_digit()) => {
            Err("is too large for a float")
        }
        parsed => parsed.map_err(|_| "is not a number"),
    }
}
