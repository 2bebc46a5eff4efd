//! Normal paths, by the text alone. One has no part that is `.` or empty, and `..` only at the front of a relative one.
//!
//! They are bytes, since the working directory need not be UTF-8. `Path::components` takes several times as long.

use std::path::{Path, is_separator};

use nyash_os::paths::root;

const UP: &[u8] = b"..";

fn separates(byte: &u8) -> bool {
    is_separator(char::from(*byte))
}

/// After the root.
fn parts(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path[root(path).len()..].split(separates).filter(|part| !matches!(part, [] | [b'.']))
}

fn push(path: &mut Vec<u8>, part: &[u8]) {
    if !matches!(path[..], [] | [.., b'/']) {
        path.push(b'/');
    }
    path.extend_from_slice(part);
}

/// Where a path leads from `start`. It is empty if that is where a relative one starts.
pub fn of(start: &Path, path: &str) -> Vec<u8> {
    let start = match root(path.as_bytes()) {
        [] => start.as_os_str().as_encoded_bytes(),
        root => root,
    };
    let mut normal = Vec::with_capacity(start.len() + 1 + path.len());
    normal.extend(root(start).iter().map(|byte| if separates(byte) { b'/' } else { *byte }));
    let has_root = !normal.is_empty();
    // The length of the root, or of the parts that lead up.
    let mut kept = normal.len();
    for part in [start, path.as_bytes()].into_iter().flat_map(parts) {
        if part != UP {
            push(&mut normal, part);
        } else if normal.len() > kept {
            let last = normal.iter().rposition(|&byte| byte == b'/');
            normal.truncate(last.unwrap_or(0).max(kept));
        } else if !has_root {
            push(&mut normal, part);
            kept = normal.len();
        }
    }
    normal
}

/// From one normal path to another. Both are absolute, and from one drive to another there is no other way than that.
pub fn way(from: &[u8], to: &[u8]) -> Vec<u8> {
    if !root(from).eq_ignore_ascii_case(root(to)) {
        return to.to_vec();
    }
    let mut way = Vec::with_capacity(from.len() + to.len());
    let (mut ups, mut downs) = (parts(from).peekable(), parts(to).peekable());
    while ups.next_if(|up| downs.next_if_eq(up).is_some()).is_some() {}
    for part in ups.map(|_| UP).chain(downs) {
        push(&mut way, part);
    }
    way
}

/// The folder and the name, if the path ends in two parts that are plain names.
pub fn split(path: &str) -> Option<(&str, &str)> {
    let slash = path.bytes().rposition(|byte| separates(&byte))?;
    let (folder, name) = (&path[..slash], &path[slash + 1..]);
    let is_plain = |part: &str| part.as_bytes().last().is_some_and(|last| *last != b'.' && !separates(last));
    (is_plain(folder) && is_plain(name) && slash >= root(path.as_bytes()).len()).then_some((folder, name))
}
