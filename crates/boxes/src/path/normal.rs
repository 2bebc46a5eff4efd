//! Normal paths, by the text alone. One has no part that is `.` or empty, and `..` only at the front of a relative one.
//!
//! They are bytes, since the working directory need not be UTF-8. `Path::components` takes several times as long.

use std::path::Path;

const UP: &[u8] = b"..";

fn parts(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|part| !matches!(part, [] | [b'.']))
}

fn push(path: &mut Vec<u8>, part: &[u8]) {
    if !matches!(path[..], [] | [b'/']) {
        path.push(b'/');
    }
    path.extend_from_slice(part);
}

/// Where a path leads from `start`. It is empty if that is where a relative one starts.
pub fn of(start: &Path, path: &str) -> Vec<u8> {
    let start = if path.starts_with('/') { b"/" } else { start.as_os_str().as_encoded_bytes() };
    let mut normal = Vec::with_capacity(start.len() + 1 + path.len());
    let has_root = start.starts_with(b"/");
    normal.extend(has_root.then_some(b'/'));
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

/// From one normal path to another. Both are absolute.
pub fn way(from: &[u8], to: &[u8]) -> Vec<u8> {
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
    let slash = path.bytes().rposition(|byte| byte == b'/')?;
    let (folder, name) = (&path[..slash], &path[slash + 1..]);
    let is_plain = |part: &str| !matches!(part.as_bytes(), [] | [.., b'.' | b'/']);
    (is_plain(folder) && is_plain(name)).then_some((folder, name))
}
