//! `nyash fmt`: what it does to files. The style itself is tested with the formatter.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use libtest_mimic::Trial;

use crate::process::{Folder, repository};

const UNTIDY: &str = "if 1{\nprint( '猫😀' )\n}\n";
const TIDY: &str = "if 1 {\n    print('猫😀')\n}\n";

pub fn trials() -> Vec<Trial> {
    Vec::from(crate::once![
        the_examples_are_formatted,
        a_folder_is_searched_and_check_changes_nothing,
        a_bad_file_is_left_and_the_others_are_done,
        encodings_and_line_ends_are_kept,
        a_file_is_replaced_whole_with_its_permissions_and_links,
        nobody_gains_or_loses_access,
        stdin_goes_to_stdout,
    ])
}

fn the_examples_are_formatted() {
    Folder::new().nyash().args(["fmt", "--check"]).args([repository().join("examples")]).run().prints("");
}

fn a_folder_is_searched_and_check_changes_nothing() {
    let passed_over = [".git/c.nyash", "node_modules/d.nyash", "notes.txt"];
    let names = ["a.nyash", "my lib/b.hako"].into_iter().chain(passed_over);
    let folder = names.fold(Folder::new().with("tidy.nyash", TIDY), |folder, name| folder.with(name, UNTIDY));
    let checked = folder.nyash().args(["fmt", "--check"]).run();
    assert_eq!((checked.status, &*checked.stdout), (1, "a.nyash\nmy lib/b.hako\n"));
    assert_eq!(folder.read("a.nyash"), UNTIDY);

    folder.nyash().args(["fmt", ".", "a.nyash"]).run().prints(&checked.stdout);
    folder.nyash().args(["fmt", "--check"]).run().prints("");
    assert_eq!(folder.read("my lib/b.hako"), TIDY);
    assert!(passed_over.iter().all(|name| folder.read(name) == UNTIDY));
    folder.nyash().args(["fmt", "notes.txt"]).run().prints("notes.txt\n");
    folder.nyash().args(["fmt", "absent"]).run().fails(1, "cannot read absent: No such file");
    Folder::new().nyash().args(["fmt"]).run().fails(1, "found no");
}

fn a_bad_file_is_left_and_the_others_are_done() {
    let deep = "[".repeat(100_000);
    let bad: [(&str, &[u8]); 4] = [
        ("a.nyash", b"print( 1 )\nif {"),
        ("b.nyash", b"print( 1 )\n'\xE9'"),
        ("c.nyash", deep.as_bytes()),
        ("d.nyash", UNTIDY.as_bytes()),
    ];
    let folder =
        bad.iter().fold(Folder::new().with("z.nyash", UNTIDY), |folder, file| folder.with(file.0, file.1));
    fs::set_permissions(folder.path("d.nyash"), Permissions::from_mode(0o444)).unwrap();
    let ended = folder.nyash().args(["fmt"]).run();
    for message in ["a.nyash:2", "b.nyash: line 2", "c.nyash:1", "d.nyash: the file is read-only"] {
        ended.fails(1, message);
    }
    assert!(bad.iter().all(|&(name, bytes)| fs::read(folder.path(name)).unwrap() == bytes));
    assert_eq!(folder.read("z.nyash"), TIDY);
}

fn encodings_and_line_ends_are_kept() {
    let encodings: [fn(String) -> Vec<u8>; 3] = [
        String::into_bytes,
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for (encode, line_end) in encodings.into_iter().flat_map(|encode| [(encode, "\n"), (encode, "\r\n")]) {
        let saved = |text: &str| encode(format!("\u{FEFF}{}", text.replace('\n', line_end)));
        let folder = Folder::new().with("a.nyash", saved(UNTIDY));
        folder.nyash().args(["fmt"]).run().prints("a.nyash\n");
        assert_eq!(fs::read(folder.path("a.nyash")).unwrap(), saved(TIDY));
    }
}

fn a_file_is_replaced_whole_with_its_permissions_and_links() {
    let folder = Folder::new().with("real/a.nyash", UNTIDY);
    let file = folder.path("real/a.nyash");
    fs::set_permissions(&file, Permissions::from_mode(0o751)).unwrap();
    symlink("real/a.nyash", folder.path("link.nyash")).unwrap();
    let reader = fs::File::open(&file).unwrap();
    folder.nyash().args(["fmt", "link.nyash"]).run().prints("link.nyash\n");

    assert_eq!(std::io::read_to_string(reader).unwrap(), UNTIDY, "the old file was written into");
    assert_eq!(folder.read("real/a.nyash"), TIDY);
    let after = fs::metadata(&file).unwrap();
    assert!(after.mode() & 0o7777 == 0o751 && folder.path("link.nyash").is_symlink());
    assert_eq!(fs::read_dir(folder.path("real")).unwrap().count(), 1);
    folder.nyash().args(["fmt"]).run().prints("");
    assert_eq!(fs::metadata(&file).unwrap().ino(), after.ino(), "a formatted file was replaced");
}

/// As Linux stores it: the owner and one other user may read and write, and the file's group and the rest may not.
fn acl_with_one_more_user() -> Vec<u8> {
    const NO_ID: u32 = u32::MAX;
    let mut bytes = 2u32.to_le_bytes().to_vec();
    for (tag, rights, id) in
        [(1u16, 6u16, NO_ID), (2, 6, 12345), (4, 0, NO_ID), (16, 6, NO_ID), (32, 0, NO_ID)]
    {
        bytes.extend([&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat());
    }
    bytes
}

fn nobody_gains_or_loses_access() {
    const ACL: &str = "system.posix_acl_access";
    let folder = Folder::new().with("own.nyash", UNTIDY).with("shared/plain.nyash", UNTIDY);
    let files = ["own.nyash", "shared/plain.nyash"].map(|name| folder.path(name));
    xattr::set(&files[0], ACL, &acl_with_one_more_user()).unwrap();
    xattr::set(folder.path("shared"), "system.posix_acl_default", &acl_with_one_more_user()).unwrap();
    let access =
        || files.each_ref().map(|file| (file.metadata().unwrap().mode(), xattr::get(file, ACL).unwrap()));
    let before = access();
    folder.nyash().args(["fmt"]).run().prints("own.nyash\nshared/plain.nyash\n");
    assert_eq!(access(), before);
}

fn stdin_goes_to_stdout() {
    let folder = Folder::new();
    folder.nyash().args(["fmt", "-"]).stdin(UNTIDY).run().prints(TIDY);
    folder.nyash().args(["fmt", "--check", "-"]).stdin(TIDY).run().prints("");
    assert_eq!(folder.nyash().args(["fmt", "--check", "-"]).stdin(UNTIDY).run().status, 1);
    let broken = folder.nyash().args(["fmt", "-"]).stdin("if {").run();
    broken.fails(1, "<stdin>:1");
    assert_eq!(broken.stdout, "");
}
