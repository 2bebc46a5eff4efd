//! Fetching packages: the lock file, the cache, and what can go wrong with git.

use std::fs;

use libtest_mimic::Trial;

use crate::once;
use crate::repositories::World;

pub fn trials() -> Vec<Trial> {
    Vec::from(once![
        a_run_fetches_what_is_missing_and_then_needs_no_git,
        a_tag_that_moves_changes_nothing_until_update,
        each_kind_of_reference,
        a_server_that_gives_only_whole_branches,
        indirect_packages_are_locked_and_a_commit_is_loaded_once,
        check_and_the_sandbox_never_fetch,
        a_dependency_sets_no_variable_and_loads_no_library,
        a_git_package_reads_nothing_outside_itself,
        a_package_from_elsewhere_names_no_local_repository,
        the_settings_of_git_change_no_byte,
        faults_of_git_name_the_package_and_change_no_file,
        text_never_becomes_an_option_or_a_command,
        a_damaged_entry_is_an_error_until_fetch_repairs_it,
        a_damaged_or_newer_lock_file_is_left_alone,
        a_circle_of_git_packages,
        racing_runs_share_one_entry,
        a_killed_fetch_leaves_no_entry,
    ])
}

const USES_KIT: &str = "using kit\nprint(kit.version())";

/// The project needs `kit` at `v1`, which says "one". Nothing is fetched yet.
fn needing_kit() -> (World, String) {
    let world = World::with_dependencies("kit = { git = '$/kit', tag = 'v1' }");
    world.write("app/main.nyash", USES_KIT);
    let commit = world.release_saying("kit", "v1", "one");
    (world, commit)
}

fn a_run_fetches_what_is_missing_and_then_needs_no_git() {
    let (world, commit) = needing_kit();
    world.nyash("-c 'print(1)'").run().prints("1\n");
    assert!(world.entries().is_empty());

    let first = world.ok("main.nyash");
    assert_eq!(first.stdout, "one\n");
    assert_eq!(first.stderr, format!("Fetching kit from {} (tag `v1`)\n", world.url("kit")));
    let pin =
        format!("name = \"kit\"\ngit = \"{}\"\ntag = \"v1\"\ncommit = \"{commit}\"\n", world.url("kit"));
    assert!(world.0.read("app/nyash.lock").ends_with(&format!("\nversion = 1\n\n[[package]]\n{pin}")));
    assert_eq!(world.entries(), [commit]);

    world.remove("repositories");
    world.nyash("main.nyash").env("PATH", "").run().prints("one\n");
    world.nyash("fetch").env("PATH", "").run().prints("");
    world.nyash("repl").env("PATH", "").stdin(USES_KIT).run().prints("one\n");
}

fn a_tag_that_moves_changes_nothing_until_update() {
    let (world, old) = needing_kit();
    world.release_saying("other", "v1", "first");
    world.ok("add other --git $/other");
    world.write("app/main.nyash", "using kit\nusing other\nprint(kit.version(), other.version())");
    let new = world.release_saying("kit", "v1", "two");
    world.release_saying("other", "v2", "second");
    world.remove("cache");
    world.ok("fetch");
    world.ok("add kit --git $/kit --tag v1");
    world.nyash("main.nyash").run().prints("one first\n");

    assert!(world.ok("update kit").stderr.contains(&format!(
        "Updated kit from {} to {}",
        &old[..10],
        &new[..10]
    )));
    world.nyash("main.nyash").run().prints("two first\n");
    world.ok("update");
    world.nyash("main.nyash").run().prints("two second\n");
    assert!(world.ok("update").stderr.ends_with("The lock file is up to date\n"));
    world.refuses(world.nyash("update kitt"), &["no dependency `kitt`", "did you mean `kit`?"]);
}

fn each_kind_of_reference() {
    let (world, first) = needing_kit();
    world.release_saying("kit", "v2", "two");
    world.git("repositories/kit", &["branch", "stable"]);
    world.git("repositories/kit", &["tag", "stable", &first]);
    world.release_saying("kit", "v3", "three");
    let cases = [
        ("$/kit".to_owned(), "three"),
        ("$/kit --branch stable".into(), "two"),
        ("$/kit --tag stable".into(), "one"),
        (format!("$/kit --rev {first}"), "one"),
        (format!("$/kit --rev {}", first[..8].to_uppercase()), "one"),
        ("../repositories/kit --tag v2".into(), "two"),
    ];
    for (source, version) in cases {
        world.ok(&format!("add kit --git {source}"));
        world.remove("cache");
        assert_eq!(world.ok("main.nyash").stdout, format!("{version}\n"), "{source}");
        assert_eq!(world.0.read("app/nyash.lock").matches("[[package]]").count(), 1);
    }
}

fn a_server_that_gives_only_whole_branches() {
    let (world, _) = needing_kit();
    world.ok("fetch");
    world.remove("cache");
    world.release_saying("kit", "v1", "two");
    world.write("gitconfig", "[protocol]\nversion = 0\n");
    assert_eq!(world.ok("main.nyash").stdout, "one\n");
}

fn indirect_packages_are_locked_and_a_commit_is_loaded_once() {
    let world =
        World::with_dependencies("kit = { git = '$/kit' }\ncount = { git = '$/count', branch = 'trunk' }");
    let counter = "static box Counter { n\n next() { me.n = (me.n ?? 0) + 1\n return me.n } }";
    let commit = world.release("count", "v1", &[("count.nyash", counter)]);
    let project = "package = { name = 'kit', main = 'src/all.nyash' }
        dependencies = { tally = { git = '$/count', tag = 'v1' }, inner.path = 'inner' }";
    let files = [
        ("nyash.toml", project),
        ("src/all.nyash", "using tally.count as T\nstatic box Kit { next() { return T.next() } }"),
        ("src/more.nyash", "using inner\nstatic box More { text() { return inner.text() } }"),
        ("inner/inner.nyash", "static box Inner { text() { return \"inner\" } }"),
    ];
    world.release("kit", "v1", &files);
    let program = "using kit\nusing kit.more\nusing count\nprint(kit.next(), count.next(), more.text())";
    world.write("app/main.nyash", program);
    assert_eq!(world.ok("main.nyash").stdout, "1 2 inner\n");
    assert_eq!(world.0.read("app/nyash.lock").matches(&commit).count(), 2);
    assert_eq!(world.entries().len(), 2);
    world.nyash("-c 'using tally'").run().fails(1, "cannot find `tally`");

    world.ok("remove kit");
    assert_eq!(world.0.read("app/nyash.lock").matches("[[package]]").count(), 1);
}

fn check_and_the_sandbox_never_fetch() {
    let (world, _) = needing_kit();
    let commands = ["check", "--sandbox main.nyash", "build --sandbox main.nyash"];
    for command in commands {
        world.refuses(world.nyash(command), &["`kit`: it has not been fetched", "run `nyash fetch`"]);
    }
    world.ok("fmt");
    assert!(world.entries().is_empty());
    world.ok("fetch");
    world.ok("check");
    world.nyash("--sandbox main.nyash").run().prints("one\n");
}

fn a_dependency_sets_no_variable_and_loads_no_library() {
    let world = World::with_dependencies("kit = { git = '$/kit' }");
    let project = "env.KIT_MODE = 'on'\nmodules.part = 'deep/part.nyash'
        libraries.libkit = { path = 'libkit.so', boxes = ['KitBox'] }";
    let files = [
        ("nyash.toml", project),
        ("kit.nyash", "using part\nstatic box Kit { mode() { return part.mode() } }"),
        ("deep/part.nyash", "static box Part { mode() { return env.get(\"KIT_MODE\") } }"),
        ("libkit.so", "not a library"),
    ];
    world.release("kit", "v1", &files);
    assert_eq!(world.ok("-c 'using kit; print(kit.mode())'").stdout, "null\n");
    let ended = world.nyash("-c 'using kit; new KitBox()'").run();
    assert!(ended.status == 1 && !ended.stderr.contains("libkit"), "{ended:?}");
}

fn a_git_package_reads_nothing_outside_itself() {
    let world = World::with_dependencies("kit = { git = '$/kit' }");
    world.write("secret/secret.nyash", "the secret");
    let secret = world.path("secret/secret.nyash");
    fs::create_dir_all(world.path("repositories/kit")).unwrap();
    std::os::unix::fs::symlink(&secret, world.path("repositories/kit/link.nyash")).unwrap();
    let files = [
        ("nyash.toml", &*format!("modules.listed = {secret:?}")),
        ("absolute.nyash", &format!("using {secret:?}")),
        ("relative.nyash", "using \"../../../../../secret/secret.nyash\""),
        ("named.nyash", "using listed"),
    ];
    world.release("kit", "v1", &files);
    for file in ["absolute", "relative", "named", "link"] {
        let ended = world.nyash(&format!("-c 'using kit.{file}'")).run();
        ended.fails(1, "only the source files of its own repository");
        assert!(!ended.stderr.contains("the secret"));
    }
    world.release(
        "kit",
        "v2",
        &[("nyash.toml", &format!("dependencies.out.path = {:?}", world.path("secret")))],
    );
    world.refuses(world.nyash("update"), &["`out`, a dependency of `kit`", "its own repository"]);
}

fn a_package_from_elsewhere_names_no_local_repository() {
    let world = World::with_dependencies("far = { git = 'https://ann:token@example.invalid/far' }");
    world.write(
        "gitconfig",
        &format!("[url {:?}]\ninsteadOf = https://ann:token@example.invalid/\n", world.url("")),
    );
    world.release_saying("kit", "v1", "one");
    world.release("far", "v1", &[("nyash.toml", "dependencies.kit.git = '$/kit'")]);
    let parts = ["Fetching far from https://example.invalid/far", "cannot name the local repository"];
    world.refuses(world.nyash("fetch"), &parts);
}

fn the_settings_of_git_change_no_byte() {
    let (world, _) = needing_kit();
    let attributes = "* text eol=crlf ident filter=shout\n";
    let commit = world.release("kit", "v1", &[(".gitattributes", attributes), ("notes", "one $Id$\n")]);
    world.write("gitconfig", "[core]\nautocrlf = true\n[filter \"shout\"]\nsmudge = tr a-z A-Z\n");
    world.git("app", &["init", "--quiet"]);
    world.git("app", &["config", "url./nowhere/.insteadOf", "file://"]);
    // As in a hook of the user's own repository.
    let fetch =
        world.nyash("fetch").env("GIT_DIR", world.path("own")).env("GIT_INDEX_FILE", world.path("index"));
    assert_eq!(fetch.run().status, 0);
    assert_eq!(world.0.read(&format!("cache/nyash/packages/{commit}/files/notes")), "one $Id$\n");
    assert!(!world.path("own").exists() && !world.path("index").exists());
}

fn faults_of_git_name_the_package_and_change_no_file() {
    let (world, commit) = needing_kit();
    world.refuses(world.nyash("main.nyash").env("PATH", ""), &["`kit`", "needs `git`", "install git"]);
    world.write("file", "");
    let unwritable = world.nyash("fetch").env("XDG_CACHE_HOME", world.path("file"));
    world.refuses(unwritable, &["`kit`", "cannot write to the cache", "set XDG_CACHE_HOME"]);
    world.ok("fetch");
    let cases: [(&str, &[&str]); 5] = [
        ("--git $/gone", &["cannot reach", "git: ", "check the address"]),
        ("--git $/kit --tag v9", &["has no tag `v9`", "name one that it has: v1"]),
        ("--git $/kit --branch main", &["has no branch `main`", "name one that it has: trunk"]),
        ("--git $/kit --rev 0123456", &["has no commit 0123456", "give another `rev`"]),
        ("--path gone", &["cannot find the folder gone"]),
    ];
    for (source, parts) in cases {
        world.refuses(
            world.nyash(&format!("add extra {source}")),
            &[&["the package `extra`"], parts].concat(),
        );
    }
    assert_eq!(world.entries(), [&*commit]);

    world.remove("cache");
    world.remove("repositories");
    world.refuses(world.nyash("main.nyash"), &["the package `kit`", "cannot reach"]);
    world.release_saying("kit", "v1", "rewritten");
    world
        .refuses(world.nyash("main.nyash"), &["`kit`", &format!("has no commit {commit}"), "`nyash update`"]);
    world.ok("update");
    world.nyash("main.nyash").run().prints("rewritten\n");
}

fn text_never_becomes_an_option_or_a_command() {
    let (world, _) = needing_kit();
    let refused = [
        ("git = '--upload-pack=touch made'", "not the address"),
        ("git = 'ext::touch made'", "not the address"),
        ("git = 'helper://place'", "not the address"),
        ("git = '$/kit', tag = 'v1:refs/heads/x'", "cannot be the name of a tag"),
        ("git = '$/kit', branch = '*'", "cannot be the name of a tag"),
        ("git = '$/kit', tag = '../../made'", "cannot be the name of a tag"),
        ("git = '$/kit', rev = '--all'", "not the hash of a commit"),
        ("git = '$/kit', tag = '--upload-pack=touch'", "has no tag"),
        ("git = '$/kit; touch made'", "cannot reach"),
    ];
    for (keys, part) in refused {
        world.write("app/nyash.toml", &format!("dependencies.kit = {{ {keys} }}"));
        world.refuses(world.nyash("main.nyash"), &["the package `kit`", part]);
    }
    world.nyash("add ../kit --git $/kit").run().fails(2, "cannot be the name of a package");
    world.nyash("add kit --git=--version").run().fails(2, "not the address");
    assert!(world.entries().is_empty());
}

fn a_damaged_entry_is_an_error_until_fetch_repairs_it() {
    let (world, _) = needing_kit();
    let commit = world.release("kit", "v1", &[("nyash.toml", "package.name = 'kit'")]);
    world.ok("fetch");
    for file in ["files/kit.nyash", "files/nyash.toml", "checksums"] {
        let name = format!("cache/nyash/packages/{commit}/{file}");
        for is_deleted in [false, true] {
            world.write(&name, "");
            if is_deleted {
                fs::remove_file(world.path(&name)).unwrap();
            }
            world.refuses(
                world.nyash("main.nyash"),
                &["the package `kit`", "is damaged", "run `nyash fetch`"],
            );
            world.ok("fetch");
            world.nyash("main.nyash").run().prints("one\n");
        }
    }
    assert_eq!(world.entries(), [commit]);
}

fn a_damaged_or_newer_lock_file_is_left_alone() {
    let (world, commit) = needing_kit();
    world.ok("fetch");
    let good = world.0.read("app/nyash.lock");
    let damaged = ["nyash.lock", "the lock file is damaged", "delete it and run `nyash fetch`"];
    let cases = [
        (String::new(), damaged),
        (format!("<<<<<<< ours\n{good}"), damaged),
        (good.replace(&commit, "../../elsewhere"), damaged),
        (good.replace("version = 1", "version = 2"), ["nyash.lock", "of format 2", "upgrade Nyash"]),
    ];
    for (text, parts) in cases {
        world.write("app/nyash.lock", &text);
        for command in ["fetch", "update", "remove kit", "add again --git $/kit"] {
            world.refuses(world.nyash(command), &parts);
        }
        world.refuses(world.nyash("main.nyash"), &[&parts[..], &["the package `kit`"]].concat());
    }
    let resaved = format!("\u{FEFF}{}", good.replace('\n', "\r\n"));
    world.write("app/nyash.lock", &resaved);
    world.nyash("fetch").run().prints("");
    assert_eq!(world.0.read("app/nyash.lock"), resaved);
}

fn a_circle_of_git_packages() {
    let world = World::with_dependencies("");
    world.release("hen", "v1", &[("nyash.toml", "dependencies.egg.git = '$/egg'")]);
    world.release("egg", "v1", &[("nyash.toml", "dependencies.hen.git = '$/hen'")]);
    world.refuses(world.nyash("add hen --git $/hen"), &["a circle: hen -> egg -> hen", "remove one"]);
}

fn racing_runs_share_one_entry() {
    let (world, commit) = needing_kit();
    for project in ["second", "third"] {
        world.write(&format!("{project}/nyash.toml"), &world.0.read("app/nyash.toml"));
        world.write(&format!("{project}/main.nyash"), USES_KIT);
    }
    let projects = ["app", "app", "second", "second", "third"];
    for run in projects.map(|project| world.nyash(&format!("../{project}/main.nyash")).spawn()) {
        let ended = run.wait();
        assert_eq!((ended.status, &*ended.stdout), (0, "one\n"), "{ended:?}");
    }
    assert_eq!(world.entries(), [commit]);

    for add in ["a", "b", "c"].map(|name| world.nyash(&format!("add {name} --git $/kit")).spawn()) {
        assert_eq!(add.wait().status, 0);
    }
    assert_eq!(world.0.read("app/nyash.toml").matches("git =").count(), 4);
}

fn a_killed_fetch_leaves_no_entry() {
    let (world, commit) = needing_kit();
    // This git kills the command that has started it, once the files are written.
    let script =
        "#!/bin/sh\nPATH=${PATH#*:}\ngit \"$@\" || exit\ncase \"$*\" in *read-tree*) kill -9 $PPID;; esac";
    let world = World(world.0.with("bin/.keep", "").with_script("bin/git", script));
    let path = format!("{}:{}", world.path("bin").display(), std::env::var("PATH").unwrap());
    assert_eq!(world.nyash("main.nyash").env("PATH", path).run().status, -libc::SIGKILL);
    assert!(matches!(&world.entries()[..], [draft] if *draft != commit));
    assert!(!world.path("app/nyash.lock").exists());

    assert_eq!(world.ok("main.nyash").stdout, "one\n");
    assert_eq!(world.entries(), [commit]);
}
