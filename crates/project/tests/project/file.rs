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
    let cases: [(&[u8], &str); 6] = [
        (b"[env]\nA = 1\nA = 2", ":3:1: duplicate key"),
        (b"[env]\nA = [1]", ":2:5: `A` must be a string, number or boolean"),
        (b"[using]\npaths = \"lib\"", ":2:9: `paths` must be an array of strings"),
        (b"[modules]\n\na = 1", ":3:5: `a` must be a string"),
        (b"aliases = 1", ":1:11: `aliases` must be a table"),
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
