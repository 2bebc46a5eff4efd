//! Targets in other packages. Fetching is tested with the command.

use nyash_model::Loader;
use nyash_project::Project;
use nyash_project::packages::{Entry, Supply};

use crate::Tree;
use crate::targets::{load, loader};

#[test]
fn a_dependency_comes_after_the_listed_names_and_before_the_search() {
    let settings = "package = { name = 'site', main = 'src/site/all.nyash' }
        modules.'kit.listed' = 'listed.nyash'
        aliases.short = 'kit.deep.part'
        dependencies = { kit.path = '../kit', plain.path = '../plain', renamed.path = '../named' }";
    let tree = Tree::new(&[
        ("project/nyash.toml", settings),
        ("kit/nyash.toml", "package.main = 'src/start.nyash'"),
        ("named/hako.toml", "package.name = 'own'"),
        ("project/src/kit.nyash", "the search would find this"),
        ("project/src/kit/absent.nyash", "and this"),
    ]);
    let cases = [
        ("kit", "kit/src/start.nyash", "kit"),
        ("kit.tables", "kit/src/tables.nyash", "kit"),
        ("short", "kit/src/deep/part.hako", "kit"),
        ("kit.listed", "project/listed.nyash", ""),
        ("kit.hako", "project/kit.hako", ""),
        ("plain", "plain/plain.nyash", "plain"),
        ("renamed", "named/own.nyash", "renamed"),
        ("site", "project/src/site/all.nyash", ""),
    ];
    cases.iter().for_each(|(_, file, _)| tree.write(file, file.as_bytes()));
    let mut loader = loader(&tree);
    for (target, file, package) in cases {
        assert_eq!(load(&mut loader, target).as_deref(), Ok(file), "{target}");
        let name = loader.find(target, "the script").unwrap();
        assert_eq!(loader.package(&name).name, package, "{target}");
    }
    assert!(load(&mut loader, "kit.absent").unwrap_err().note.unwrap().contains("kit/src/absent.nyash"));
}

#[test]
fn each_package_has_its_own_tables() {
    let tree = Tree::new(&[
        (
            "project/nyash.toml",
            "modules.mine = 'mine.nyash'\ndependencies = { a.path = '../a', b.path = '../b1' }",
        ),
        ("project/mine.nyash", ""),
        ("a/nyash.toml", "dependencies = { b.path = '../b2', same.path = '../a/../b1' }"),
        ("a/a.nyash", ""),
        ("a/lib/part.nyash", ""),
        ("b1/b.nyash", ""),
        ("b2/b.nyash", ""),
    ]);
    let mut loader = loader(&tree);
    let a = loader.find("a", "the script").unwrap();
    let mut id = |target, importer| loader.find(target, importer).map(|name| loader.package(&name).id).ok();
    assert_eq!(
        [id("part", &a), id("b", "the script"), id("b", &a), id("same.b", &a)],
        [1, 2, 3, 2].map(Some)
    );
    assert_eq!([id("mine", &a), id("part", "the script")], [None, None]);
    let message = load(&mut loader, "../../a/a.nyash").unwrap_err().message;
    assert!(message.ends_with("as a file of the package `a`, and here of this project"), "{message}");
}

#[test]
fn a_circle_is_an_error_where_it_closes() {
    let tree = Tree::new(&[
        ("project/nyash.toml", "package.name = 'site'\ndependencies.a.path = '../a'"),
        ("a/nyash.toml", "dependencies.b.path = '../b'"),
        ("b/nyash.toml", "dependencies.site.path = '../project'"),
        ("a/a.nyash", ""),
        ("b/b.nyash", ""),
    ]);
    let mut loader = loader(&tree);
    let a = loader.find("a", "the script").unwrap();
    let b = loader.find("b", &a).unwrap();
    assert!(loader.find("site", &b).unwrap_err().message.ends_with("a circle: site -> a -> b -> site"));
}

#[test]
fn a_sandbox_has_only_the_folders_inside() {
    let tree = Tree::new(&[
        ("project/nyash.toml", "dependencies = { inside.path = 'inside', outside.path = '../outside' }"),
        ("project/inside/inside.nyash", ""),
        ("outside/outside.nyash", ""),
    ]);
    let mut confined = loader(&tree).confined();
    assert!(load(&mut confined, "inside").is_ok());
    assert!(load(&mut confined, "outside").unwrap_err().note.unwrap().contains("sandbox"));
}

#[test]
fn a_bad_dependency_is_a_warning_until_it_is_used() {
    let cases = [
        ("'1.0'", "`kit` must be a table with `git` or `path`"),
        ("{ path = 1 }", "`path` must be a string"),
        ("{ git = 'x', path = 'x' }", "`git` has no meaning here"),
        ("{ git = 'x', tags = 'v1' }", "`tags` has no meaning here"),
        ("{ git = 'x', tag = 'a', branch = 'b' }", "only one of `tag`, `branch` and `rev`"),
    ];
    for (entry, fault) in cases {
        let tree = Tree::new(&[
            ("project/nyash.toml", &format!("dependencies.kit = {entry}")),
            ("project/x.nyash", ""),
        ]);
        let warnings = Project::open(&tree.path("project/nyash.toml")).unwrap().warnings();
        assert!(matches!(&warnings[..], [Ok(only)] if only.diagnostic.message.contains(fault)), "{entry}");
        assert!(load(&mut loader(&tree), "x").is_ok());
        assert!(load(&mut loader(&tree), "kit").unwrap_err().message.contains(fault), "{entry}");
    }
}

/// Users keep this format under version control, so the sample never changes.
#[test]
fn a_lock_file_of_version_1() {
    let settings = "[dependencies]
        near = { git = '../near' }
        edge = { git = 'git@example.org:ann/edge.git', branch = 'next' }
        markdown = { git = 'https://example.org/markdown.git', tag = 'v1.2.0' }
        old = { git = 'https://example.org/markdown.git', rev = '4444444' }
        unlocked = { git = 'https://example.org/markdown.git', tag = 'v2' }";
    let tree = Tree::new(&[
        ("project/nyash.toml", settings),
        ("project/nyash.lock", include_str!("samples/version_1.lock")),
    ]);
    let supply = Supply { cache: Some(tree.path("cache")), fetcher: None };
    let mut loader = loader(&tree).with_supply(supply);
    for (name, digit, length) in
        [("near", "1", 40), ("edge", "2", 64), ("markdown", "3", 40), ("old", "4", 40)]
    {
        assert!(load(&mut loader, name).unwrap_err().note.unwrap().starts_with("run `nyash fetch"));
        let entry = format!("cache/{}", digit.repeat(length));
        tree.write(&format!("{entry}/files/{name}.nyash"), digit.as_bytes());
        Entry::seal(&tree.path(&entry)).unwrap();
        assert_eq!(load(&mut loader, name).as_deref(), Ok(digit));
        let file = loader.find(name, "the script").unwrap();
        assert!(loader.package(&file).is_fetched && !loader.package("the script").is_fetched);
    }
    assert!(load(&mut loader, "unlocked").unwrap_err().message.ends_with("it has not been fetched"));
}
