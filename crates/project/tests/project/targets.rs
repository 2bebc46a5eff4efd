//! From the target of a `using` to its file.

use nyash_model::{LoadError, Loader};
use nyash_project::{FileLoader, Project};

use crate::Tree;

const SCRIPT: &str = "project/src/main.nyash";

pub fn loader(tree: &Tree) -> FileLoader {
    tree.write(SCRIPT, b"script");
    Project::find(Some(&tree.path(SCRIPT)), None).unwrap().loader(Some(&tree.path(SCRIPT)))
}

/// The text of the file that the script's `using target` names.
pub fn load(loader: &mut FileLoader, target: &str) -> Result<String, LoadError> {
    let name = loader.find(target, "the script")?;
    Ok(String::from_utf8(loader.read(&name)?).unwrap())
}

#[test]
fn each_kind_of_target() {
    let settings = r#"
        using = { paths = ["vendor"], aliases = { short = "old" }, kit = { path = "kit", main = "start.nyash" } }
        aliases = { old = "a.b" }
        modules = { a.b = "ab.hako", options.on = true, workspace.members = ["gone.toml", "member/module.toml"] }
        module_roots = { shop = "shop", "shop.pay" = "pay" }
    "#;
    let manifest = "module.name = 'a'\nexports = { b = 'hidden.hako', c.d = 'cd.hako' }";
    let tree = Tree::new(&[("project/nyash.toml", settings), ("project/member/module.toml", manifest)]);
    let cases = [
        ("a.c.d", "member/cd.hako"),
        ("short", "ab.hako"),
        ("kit", "kit/start.nyash"),
        ("./near.nyash", "src/near.nyash"),
        ("far.nyash", "far.nyash"),
        ("shop", "shop/shop.hako"),
        ("shop.pay.card", "pay/card.hako"),
        ("shop.payroll", "shop/payroll.hako"),
        ("x.y", "src/x/y.nyash"),
        ("x.z", "lib/x/z.hako"),
        ("x.w", "vendor/x/w.nyash"),
    ];
    let losers = ["member/hidden.hako", "near.nyash", "lib/x/y.hako", "lib/x/z.nyash", "shop/pay/card.hako"];
    for file in cases.iter().map(|case| case.1).chain(losers) {
        tree.write(&format!("project/{file}"), file.as_bytes());
    }
    let mut loader = loader(&tree);
    for (target, file) in cases {
        assert_eq!(load(&mut loader, target).as_deref(), Ok(file), "{target}");
    }
    let note = load(&mut loader, "x.absent").unwrap_err().note.unwrap();
    assert!(note.contains("project/vendor/x/absent.nyash") && note.contains("gone.toml"), "{note}");
}

#[test]
fn one_file_has_one_name() {
    let tree = Tree::new(&[("project/src/lib/a.nyash", "")]);
    let mut loader = loader(&tree);
    let name = loader.find("lib.a", "the script").unwrap();
    assert_eq!(loader.find("../lib/./a.nyash", &name), Ok(name.clone()));
    assert_eq!(loader.find("../main.nyash", &name).as_deref(), Ok("the script"));
}

#[test]
fn a_circle_of_aliases_is_an_error() {
    let tree = Tree::new(&[("project/nyash.toml", "[aliases]\na = 'b'\nb = 'c'\nc = 'b'")]);
    assert!(load(&mut loader(&tree), "a").unwrap_err().message.contains("circle"));
}

#[test]
#[cfg(unix)]
fn a_sandbox_reads_only_sources_inside() {
    let files =
        ["project/nyash.toml", "project/inside.nyash", "project/notes.txt", "project-2/outside.nyash"];
    let tree = Tree::new(&files.map(|name| (name, "")));
    std::os::unix::fs::symlink(tree.path("project-2/outside.nyash"), tree.path("project/link.nyash"))
        .unwrap();
    let (mut free, mut confined) = (loader(&tree), loader(&tree).confined());
    assert!(load(&mut confined, "../inside.nyash").is_ok());
    for target in ["../../project-2/outside.nyash", "link.nyash", "../notes.txt"] {
        assert!(load(&mut free, target).is_ok(), "{target}");
        assert!(load(&mut confined, target).unwrap_err().note.unwrap().contains("sandbox"), "{target}");
    }
}

#[test]
fn a_bad_entry_fails_only_the_targets_that_come_to_it() {
    let settings = "aliases = { alias = 1 }
        using = { paths = [1, 'vendor'], kit.path = [] }
        module_roots = { shop = false }
        modules = { good = 'good.nyash', bad = 1, workspace.members = ['broken.toml', 2, 'member.toml'] }";
    let manifest = "module.name = 'm'\nexports = { boxes = [], good = 'good.nyash' }";
    let tree = Tree::new(&[
        ("project/nyash.toml", settings),
        ("project/member.toml", manifest),
        ("project/broken.toml", "[module"),
    ]);
    // The search would find these, if it went on past a bad entry.
    for file in ["good", "vendor/far", "alias", "kit", "shop/till", "bad", "m/boxes"] {
        tree.write(&format!("project/{file}.nyash"), b"text");
    }
    let mut loader = loader(&tree);
    for target in ["good", "m.good", "far"] {
        assert_eq!(load(&mut loader, target).as_deref(), Ok("text"), "{target}");
    }
    let faults = [
        ("alias", "nyash.toml:1:21: `alias` must be a string"),
        ("kit", "`path` must be a string"),
        ("shop.till", "`shop` must be a string"),
        ("bad", "`bad` must be a string"),
        ("m.boxes", "member.toml:2:21: `boxes` must be a string"),
    ];
    for (target, fault) in faults {
        let message = load(&mut loader, target).unwrap_err().message;
        assert!(message.ends_with(fault), "{target}: {message}");
    }
    let note = load(&mut loader, "absent").unwrap_err().note.unwrap();
    assert!(
        ["`paths` must", "`members` must", "broken.toml:1"].iter().all(|part| note.contains(part)),
        "{note}"
    );
}

#[test]
fn a_nested_project_also_starts_at_the_one_above() {
    let settings = "using = { paths = ['vendor'], kit = { path = 'kit/', main = 'start.nyash' } }
        module_roots = { shop = 'shop' }
        modules = { both = 'both.nyash', one = 'one.nyash', workspace.members = ['member/module.toml'] }";
    let tree = Tree::new(&[
        ("project/nyash.toml", settings),
        ("hako.toml", "modules = { one = 'both.nyash', theirs = 'deep/theirs.nyash' }"),
        ("member/module.toml", "module.name = 'm'\nexports.x = 'x.nyash'"),
        ("both.nyash", "the upper one"),
    ]);
    let cases = [
        ("kit", "kit/start.nyash"),
        ("one", "one.nyash"),
        ("both", "project/both.nyash"),
        ("shop.till", "shop/till.nyash"),
        ("far", "vendor/far.nyash"),
        ("m.x", "member/x.nyash"),
        ("deep/path.nyash", "deep/path.nyash"),
        ("theirs", "deep/theirs.nyash"),
    ];
    cases.iter().for_each(|(_, file)| tree.write(file, file.as_bytes()));
    let (mut free, mut confined) = (loader(&tree), loader(&tree).confined());
    for (target, file) in cases {
        assert_eq!(load(&mut free, target).as_deref(), Ok(file), "{target}");
        assert_eq!(load(&mut confined, target).is_ok(), target == "both", "{target}");
    }
    assert!(Project::open(&tree.path("project/nyash.toml")).unwrap().warnings().is_empty());

    std::fs::remove_file(tree.path("hako.toml")).unwrap();
    assert!(load(&mut loader(&tree), "one").is_err());
}

#[test]
fn only_a_dotted_name_in_a_project_with_module_roots_is_deferred() {
    let tree =
        Tree::new(&[("project/nyash.toml", "module_roots.shop = 'shop'\naliases.short = 'shop.gone'")]);
    for (target, is_deferred) in
        [("shop.gone", true), ("other.gone", true), ("short", true), ("gone", false), ("./gone.nyash", false)]
    {
        let error = load(&mut loader(&tree), target).unwrap_err();
        assert_eq!(error.is_deferred, is_deferred, "{target}");
        assert!(error.note.unwrap().contains("gone.nyash"), "{target}");
    }
    tree.write("project/nyash.toml", b"");
    assert!(!load(&mut loader(&tree), "shop.gone").unwrap_err().is_deferred);
}
