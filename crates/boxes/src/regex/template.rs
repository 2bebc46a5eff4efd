//! What `replace` puts in place of a match: text, with `$1`, `${1}`, `$name` or `${name}` for a group.

use nyash_kernel::Raised;
use regex_automata::PatternID;
use regex_automata::util::captures::GroupInfo;

use crate::call::{Call, quoted};
use crate::scratch::CountedVec;

pub enum Piece<'a> {
    Text(&'a str),
    Group(usize),
}

/// A group that the pattern lacks raises, whether anything matches or not.
pub fn parse<'a>(
    c: &Call<'a>,
    mut template: &'a str,
    groups: &GroupInfo,
) -> Result<CountedVec<'a, Piece<'a>>, Raised> {
    let mut pieces = CountedVec::with_capacity(c.session, 2 * template.matches('$').count() + 1)?;
    while let Some((text, rest)) = template.split_once('$') {
        pieces.push(Piece::Text(text));
        let (name, after) = match rest.chars().next() {
            Some('{') => rest[1..]
                .split_once('}')
                .ok_or_else(|| c.unusable("has a `${` that is never closed; `$$` is a dollar sign"))?,
            Some('0'..='9') => split_while(rest, |c| c.is_ascii_digit()),
            Some(first) if first.is_alphabetic() || first == '_' => split_name(rest, groups),
            _ => {
                pieces.push(Piece::Text("$"));
                template = rest.strip_prefix('$').unwrap_or(rest);
                continue;
            }
        };
        let group = match name.parse() {
            Ok(number) => Some(number).filter(|&number| number < groups.all_group_len()),
            Err(_) => groups.to_index(PatternID::ZERO, name),
        };
        let unknown = || {
            let help = "`$$` is a dollar sign, and `${1}0` is group 1 and then a zero";
            c.unusable(format_args!("refers to the group {}, which the pattern lacks; {help}", quoted(name)))
        };
        pieces.push(Piece::Group(group.ok_or_else(unknown)?));
        template = after;
    }
    pieces.push(Piece::Text(template));
    Ok(pieces)
}

/// Some scripts put no space after a word, so `$price円` is the group `price`, unless there is one named `price円`.
fn split_name<'a>(text: &'a str, groups: &GroupInfo) -> (&'a str, &'a str) {
    let (word, after) = split_while(text, |c| c.is_alphanumeric() || c == '_');
    match word.find(|c: char| !c.is_ascii()) {
        Some(end @ 1..) if groups.to_index(PatternID::ZERO, word).is_none() => text.split_at(end),
        _ => (word, after),
    }
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}
