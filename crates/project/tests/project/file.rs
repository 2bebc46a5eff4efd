//! Finding and reading the project file.

use nyash_project::Project;

use crate::Tree;

#[test]
fn the_nearest_file_wins_and_then_hako_toml_and_then_nyash_root() {
    let tree = Tree::new(&[
        ("a/nyash.toml", ""),
        ("a/b/nyash.toml", ""),
        ("a/b/hako.toml", ""),
        ("root/nyash.toml", ""),
    ]);
    let found = |script: &str| {
        tree.write(script, b"");
        let project = Project::find(Some(&tree.path(script)), Some(&tree.path("root"))).unwrap();
        project.file().unwrap().to_owned()
    };
    assert_eq!(found("a/b/c/main.nyash"), tree.path("a/b/hako.toml"));
    assert_eq!(found("a/b/../main.nyash"), tree.path("a/nyash.toml"));
    assert_eq!(found("elsewhere/main.nyash"), tree.path("root/nyash.toml"));
    assert_eq!(Project::find(Some(&tree.path("elsewhere/main.nyash")), None).unwrap().file(), None);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let text = "[env]\nA = \"é\"\nB = true\nC = 0x10\nD = 1.5\n[unknown]\nkey = [1]";
    let utf16: Vec<u8> = format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let tree = Tree::new(&[]);
    for bytes in [text.into(), format!("\u{FEFF}{}", text.replace('\n', "\r\n")).into(), utf16] {
        tree.write("nyash.toml", &bytes);
        let project = Project::open(&tree.path("nyash.toml")).unwrap();
        let env: Vec<_> = project.env().iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(env, ["A=é", "B=1", "C=16", "D=1.5"]);
    }
}

#[test]
fn errors_name_the_file_the_place_and_the_cause() {
    let tree = Tree::new(&[]);
    let cases: [(&[u8], &str); 2] = [
        (b"[env]\nA = 1\nA = 2", ":3:1: duplicate key"),
        (b"\n# caf\xe9", ":2:6: these bytes are not text; save the file as UTF-8"),
    ];
    for (bytes, expected) in cases {
        tree.write("nyash.toml", bytes);
        let error = Project::open(&tree.path("nyash.toml")).unwrap_err();
        assert_eq!(error.to_string(), format!("{}{expected}", tree.path("nyash.toml").display()));
    }
    assert!(
        Project::open(&tree.path("absent.toml"))
            .unwrap_err()
            .to_string()
            .contains("absent.toml: cannot be read")
    );
}

#[test]
fn a_character_that_passes_for_another_is_named() {
    let tree = Tree::new(&[]);
    let cases = [
        ("a =\u{A0}'a.nyash'", ":2:4: ", "U+00A0, a no-break space"),
        ("a\u{A0}= 'a.nyash'", ":2:2: ", "U+00A0, a no-break space"),
        ("\u{A0}a = 'a.nyash'", ":2:1: ", "U+00A0, a no-break space"),
        ("a = 'a.nyash'\u{A0}", ":2:14: ", "U+00A0, a no-break space"),
        ("a = 1\u{A0}", ":2:6: ", "U+00A0, a no-break space"),
        ("a =\u{3000}'a.nyash'", ":2:4: ", "U+3000"),
        ("\u{200B}a = 'a.nyash'", ":2:1: ", "U+200B"),
        ("a = “a.nyash”", ":2:5: ", "U+201C, a curly quote"),
    ];
    for (line, place, character) in cases {
        tree.write("nyash.toml", format!("[modules]\n{line}\n").as_bytes());
        let error = Project::open(&tree.path("nyash.toml")).unwrap_err().to_string();
        assert!(error.contains(place) && error.contains(character), "{line}: {error}");
    }
}

#[test]
fn a_bad_entry_is_only_a_warning() {
    let tree = Tree::new(&[("member.toml", "[exports]\nboxes = []")]);
    let cases: [(&str, &[&str]); 6] = [
        ("[env]\nA = [1]", &["`A` must be a string, number or boolean"]),
        ("[using]\npaths = 'lib'", &["`paths` must be an array of strings"]),
        ("[using.kit]\npath = 'kit'\nmain = true", &["`main` must be a string"]),
        ("[modules]\na = 1", &["`a` must be a string"]),
        ("aliases = 1", &["`aliases` must be a table"]),
        (
            "[modules.workspace]\nmembers = ['member.toml']",
            &["a member of the workspace needs `name` under `[module]`", "`boxes` must be a string"],
        ),
    ];
    for (text, expected) in cases {
        tree.write("nyash.toml", text.as_bytes());
        let warnings = Project::open(&tree.path("nyash.toml")).unwrap().warnings();
        let messages: Vec<_> =
            warnings.into_iter().map(|warning| warning.unwrap().diagnostic.message).collect();
        assert_eq!(messages, expected);
    }
}

#[test]
#[cfg(unix)]
fn a_file_that_others_can_write_must_be_named() {
    use std::os::unix::fs::PermissionsExt;

    let tree = Tree::new(&[("own/nyash.toml", "")]);
    let file = tree.path("own/nyash.toml");
    let find = |mode, script: &str| {
        std::fs::set_permissions(&file, std::fs::Permissions::from_mode(mode)).unwrap();
        Project::find(Some(&tree.path(script)), Some(&tree.path("own")))
    };
    for script in ["own/main.nyash", "main.nyash"] {
        assert_eq!(find(0o664, script).unwrap().file(), Some(&*file));
        assert!(find(0o646, script).unwrap_err().message.contains("other users can write it"));
    }
    assert!(Project::open(&file).is_ok());
}
