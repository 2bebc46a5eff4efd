//! A host uses the packages in the cache, and fetches none.

use std::fs;

use nyash::{Nyash, Source};
use nyash_project::packages::Entry;

use crate::message;

#[test]
fn a_package_that_is_missing_names_the_command() {
    let folder = tempfile::tempdir().unwrap();
    let (path, commit) = (|name: &str| folder.path().join(name), "1".repeat(40));
    fs::write(path("nyash.toml"), "dependencies.kit.git = './kit'").unwrap();
    let lock = format!("version = 1\n[[package]]\nname = 'kit'\ngit = './kit'\ncommit = '{commit}'");
    fs::write(path("nyash.lock"), lock).unwrap();
    let nyash = Nyash::new().package_cache(path("cache"));
    let source = Source::from("using kit\nreturn kit.answer()").as_if_at(path("main.nyash"));

    let error = nyash.compile(source.clone()).unwrap_err().report(false);
    assert!(
        error.contains("`kit`: it has not been fetched") && error.contains("run `nyash fetch` in "),
        "{error}"
    );
    assert!(!path("cache").exists());

    let entry = path("cache").join(commit);
    let file = Entry::files_in(&entry).join("kit.nyash");
    fs::create_dir_all(Entry::files_in(&entry)).unwrap();
    fs::write(&file, "function answer() { return 42 }").unwrap();
    Entry::seal(&entry).unwrap();
    assert_eq!(nyash.eval::<i64>(source.clone()).unwrap(), 42);

    fs::remove_file(file).unwrap();
    assert!(message(nyash.compile(source)).contains("its copy in the cache is damaged"));
}
