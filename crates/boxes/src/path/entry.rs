//! Which paths may be removed or copied with all that is under them.

use std::path::Path;

/// The path, if it ends in the name of an entry of some folder. The root, the empty path, `.` and `..` do not.
///
/// A `/` or `/.` after that name is dropped, since with it the system would follow a link of that name.
pub fn named_entry(path: &str) -> Option<&Path> {
    let path = Path::new(path);
    path.file_name().map(|_| path.components().as_path())
}
