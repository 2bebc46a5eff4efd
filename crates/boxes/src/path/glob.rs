//! `PathBox.glob`. The names before the first wildcard say where to start, and the rest of the pattern is matched against a
//! walk from there. Each folder carries the *places* in the pattern that its entries may match, and is entered only if it has
//! one. So no folder is read twice, however many `**` there are.

use std::fs;
use std::path::is_separator;

use glob::Pattern;
use nyash_kernel::{Outcome, Raised};

use super::walk::Walk;
use crate::call::{Call, quoted};
use crate::sort;
use crate::system;

/// No longer path can be opened, and this bounds the work for each name.
const MAX_PATTERN: usize = 4096;

enum Part {
    /// `**`
    Folders,
    Name(Pattern),
}

pub fn glob(c: &Call) -> Outcome {
    let (session, pattern) = (c.session, system::path(c, 0)?);
    if pattern.len() > MAX_PATTERN {
        return Err(c.unusable(format_args!("needs a pattern of at most {MAX_PATTERN} bytes")));
    }
    let Some(wildcard) = pattern.find(['*', '?', '[']) else {
        let found = system::look_up_with(session, pattern, fs::symlink_metadata)?;
        return session.list(found.map(|_| c.args[0].clone()));
    };
    let (start, rest) = pattern.split_at(pattern[..wildcard].rfind(is_separator).map_or(0, |slash| slash + 1));
    let (parts, wants_folders) = (parts(c, rest)?, rest.ends_with(is_separator));

    let array = session.list([])?;
    let found = array.as_list().expect("it was made as a list");
    let mut walk = Walk::at(start);
    let mut places_by_depth = vec![Vec::new()];
    add_place(&parts, &mut places_by_depth[0], 0);
    _ = walk.enter(session)?;
    while let Some(kind) = walk.advance() {
        session.poll()?;
        places_by_depth.truncate(walk.depth());
        let (name, mut is_match, mut inside) = (walk.name().to_string_lossy(), false, Vec::new());
        let is_hidden = name.starts_with('.');
        for &place in &places_by_depth[walk.depth() - 1] {
            match &parts[place] {
                Part::Folders if kind.is_dir() && !is_hidden => add_place(&parts, &mut inside, place),
                Part::Folders => {}
                Part::Name(part) if is_hidden && !part.as_str().starts_with('.') || !part.matches(&name) => {}
                Part::Name(_) if place + 1 == parts.len() => is_match = kind.is_dir() || !wants_folders,
                Part::Name(_) if kind.is_dir() => add_place(&parts, &mut inside, place + 1),
                Part::Name(_) => {}
            }
        }
        if is_match {
            let path = walk.text(session)?;
            found.push(match path.as_str() {
                Some(folder) if wants_folders => session.text_of_parts(&[folder, "/"])?,
                _ => path,
            })?;
        }
        if !inside.is_empty() {
            places_by_depth.push(inside);
            _ = walk.enter(session)?;
        }
    }
    sort::by_value(session, found)?;
    Ok(array)
}

/// The last is a name, and no two `**` are neighbours.
fn parts(c: &Call, pattern: &str) -> Result<Vec<Part>, Raised> {
    let unusable = |reason| c.unusable(format_args!("cannot use {}: {reason}", quoted(pattern)));
    let name = |text| Pattern::new(text).map(Part::Name).map_err(|error| unusable(error.msg));
    let mut parts = Vec::new();
    for text in pattern.split(is_separator) {
        match (text, parts.last()) {
            ("" | ".", _) | ("**", Some(Part::Folders)) => {}
            ("**", _) => parts.push(Part::Folders),
            ("..", _) => return Err(unusable("`..` comes after a wildcard")),
            _ => parts.push(name(text)?),
        }
    }
    if let Some(Part::Folders) = parts.last() {
        parts.push(name("*")?);
    }
    Ok(parts)
}

/// Places are added in order. `**` may stand for no folder at all, so the place after it is added too.
fn add_place(parts: &[Part], places: &mut Vec<usize>, place: usize) {
    let last = place + usize::from(matches!(parts[place], Part::Folders));
    let first = places.last().map_or(place, |&known| place.max(known + 1));
    places.extend(first..=last);
}
