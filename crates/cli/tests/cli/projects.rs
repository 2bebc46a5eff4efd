//! Whole projects: `nyash init`, programs made of packages, and what `add` and `remove` do to the project file.

use std::fs;

use libtest_mimic::Trial;

use crate::once;
use crate::process::Folder;
use crate::repositories::World;

pub fn trials() -> Vec<Trial> {
    Vec::from(once![
        a_new_project_passes_every_tool,
        from_an_empty_folder_to_a_clone_without_the_repositories,
        two_versions_of_a_package_are_two_types,
        a_package_compiles_whatever_its_user_declares,
        a_name_of_a_package_says_how_to_reach_it,
        init_replaces_no_file,
        add_and_remove_keep_comments_and_layout,
        add_keeps_the_encoding_and_the_line_ends,
        a_path_starts_at_the_working_directory,
        what_add_and_remove_refuse,
    ])
}

fn a_new_project_passes_every_tool() {
    let folder = Folder::new();
    for (place, name) in
        [("my site", "my_site"), ("2048", "app_2048"), ("box", "app_box"), ("src", "app_src")]
    {
        assert_eq!(folder.nyash().args(["init", place]).run().status, 0);
        assert!(folder.read(&format!("{place}/nyash.toml")).contains(&format!("name = \"{name}\"")));
    }
    let inside =
        |words: &[&str]| folder.nyash().with(|it| it.current_dir(folder.path("my site"))).args(words).run();
    inside(&["src/main.nyash"]).prints("Hello, world!\n");
    inside(&["fmt", "--check"]).prints("");
    assert_eq!(inside(&["check"]).stderr, "Checked 2 files: 0 errors, 0 warnings\n");
    assert!(inside(&["test"]).stdout.contains("1 passed, 0 failed\n"));
}

/// A package that declares `Parser` and `trim`, and strips that mark.
fn parser_of(mark: &str) -> String {
    format!(
        "function trim(text) {{ return text.replace(\"{mark}\", \"\") }}
        function test_of_its_own() {{ }}
        box Parser {{ parse(text) {{ return trim(text) }} }}"
    )
}

fn from_an_empty_folder_to_a_clone_without_the_repositories() {
    let world = World(Folder::new());
    fs::create_dir(world.path("app")).unwrap();
    world.release("markdown", "v1", &[("markdown.nyash", &parser_of("*"))]);
    world.release(
        "wiki",
        "v1",
        &[("nyash.toml", "package.main = 'src/all.nyash'"), ("src/all.nyash", &parser_of("="))],
    );
    world.ok("init");
    world.ok("add markdown --git $/markdown --tag v1");
    world.ok("add wiki --git $/wiki");
    let program = r#"using markdown
        using wiki

        function greeting(name) { return f"Hello, {wiki.trim(markdown.trim(name))}!" }

        function main() {
            print(greeting("=*world*="), new markdown.Parser().parse("=*a"), new wiki.Parser().parse("=*b"))
        }"#;
    world.write("app/src/main.nyash", program);
    let works = || {
        assert!(world.ok("test").stdout.contains("1 passed, 0 failed\n"));
        world.nyash("build").run().prints("");
        world.0.executable("app/app").run().prints("Hello, world! =a *b\n");
        assert_eq!(world.ok("check").stderr, "Checked 2 files: 0 errors, 0 warnings\n");
    };
    works();

    world.git("app", &["init", "--quiet"]);
    world.git("app", &["add", "--all"]);
    world.git("app", &["commit", "--quiet", "--message", "Start"]);
    fs::rename(world.path("app"), world.path("original")).unwrap();
    let clone_works = || {
        world.git("", &["clone", "--quiet", "original", "app"]);
        assert!(!world.path("app/app").exists());
        works();
        assert_eq!(world.git("app", &["status", "--porcelain"]), "");
        world.remove("app");
    };
    world.release("markdown", "v1", &[("markdown.nyash", &parser_of("a"))]);
    world.release("wiki", "v2", &[("src/all.nyash", &parser_of("b"))]);
    world.remove("cache");
    clone_works();
    world.remove("repositories");
    clone_works();
    world.remove("cache");
    world.0.executable("original/app").run().prints("Hello, world! =a *b\n");
}

fn two_versions_of_a_package_are_two_types() {
    let world = World::with_dependencies("text = { git = '$/text', tag = 'v2' }\nold = { git = '$/old' }");
    world.release("text", "v1", &[("text.nyash", &parser_of("1"))]);
    world.release("text", "v2", &[("text.nyash", &parser_of("2"))]);
    let files = [
        ("nyash.toml", "dependencies.text = { git = '$/text', tag = 'v1' }"),
        ("old.nyash", "using text\nfunction parser() { return new text.Parser() }"),
    ];
    world.release("old", "v1", &files);
    let program = r#"using text
        using old
        for parser in [new text.Parser(), old.parser()] {
            try { throw parser } catch (text.Parser it) { print("ours", it.parse("12")) } catch (it) { print(it.parse("12")) }
        }"#;
    world.write("app/main.nyash", program);
    assert_eq!(world.ok("main.nyash").stdout, "ours 1\n2\n");
}

fn a_package_compiles_whatever_its_user_declares() {
    let world = World::with_dependencies("kit.path = 'kit'");
    let kit = "function sort(x) {
        try { return match x { Widget => 1, _ => 3 } } catch (NameError e) { }
        try { return match x { Blank => 2, _ => 3 } } catch (NameError e) { return 4 }
    }";
    world.write("app/kit/kit.nyash", kit);
    let program = "using kit\nbox Widget { }\nenum Cell { Blank }\nprint(kit.sort(new Widget()), kit.sort(Cell::Blank))";
    world.write("app/main.nyash", program);
    world.nyash("main.nyash").run().prints("4 4\n");
}

fn a_name_of_a_package_says_how_to_reach_it() {
    let world = World::with_dependencies("toolkit.path = 'kit'\n[modules]\ntaken = 'part.nyash'");
    world.write("app/kit/toolkit.nyash", "box Tool { }");
    world.write("app/part.nyash", "using toolkit");
    for (code, part) in [
        ("using part; new Tool()", "import it from the package `toolkit` with `as Lib`"),
        ("using tolkit.more", "did you mean the package `toolkit`?"),
        ("using toolkit; print(toolkit)", "`toolkit` is an alias, which stands only before a dot"),
    ] {
        world.nyash(&format!("-c '{code}'")).run().fails(1, part);
    }
    assert!(world.ok("add taken --path kit").stderr.contains("warning: `using taken` still means"));
}

fn init_replaces_no_file() {
    let folder = Folder::new().with(".gitignore", "mine").with("src/main.nyash", "print(1)");
    let ended = folder.nyash().args(["init"]).run();
    assert_eq!(ended.stderr, "Kept src/main.nyash\nKept .gitignore\nCreated nyash.toml\n");
    assert_eq!([folder.read(".gitignore"), folder.read("src/main.nyash")], ["mine", "print(1)"]);
    folder.nyash().args(["init"]).run().fails(1, "this is a project already: nyash.toml exists");
}

fn with_folders(text: &str) -> World {
    let world = World::with_dependencies("");
    world.write("app/nyash.toml", text);
    for name in ["a", "b", "c"] {
        world.write(&format!("app/{name}/{name}.nyash"), "");
    }
    world
}

fn add_and_remove_keep_comments_and_layout() {
    let spaced = "# top\n[dependencies]  # heading\n# first\na   = { path='a' } # one\n\n# second\nb.path = 'b'\n\n[env]\nX=1";
    let cases = [
        ("", "add a --path a", "[dependencies]\na = { path = \"a\" }\n".to_owned()),
        (
            "[env]\nX=1\n# Y=2\n",
            "add a --path a",
            "[env]\nX=1\n# Y=2\n\n[dependencies]\na = { path = \"a\" }\n".into(),
        ),
        (spaced, "add c --path c", spaced.replace("'b'\n", "'b'\nc = { path = \"c\" }\n") + "\n"),
        (spaced, "add a --path c", spaced.replace("{ path='a' }", "{ path = \"c\" }") + "\n"),
        (spaced, "add b --path c", spaced.replace("'b'", "\"c\"") + "\n"),
        (spaced, "remove a", spaced.replace("a   = { path='a' } # one\n", "") + "\n"),
        (spaced, "remove b", spaced.replace("b.path = 'b'\n", "") + "\n"),
        (
            "# note\n[dependencies.a]\npath = 'a' # why\n",
            "add a --path c",
            "# note\n[dependencies.a]\npath = \"c\" # why\n".into(),
        ),
        (
            "[env]\nX=1\n\n# ours\n[dependencies.a]\npath = 'a'\n[[x.y]]\n[dependencies.b]\npath = 'b'\n",
            "remove a",
            "[env]\nX=1\n\n# ours\n[[x.y]]\n[dependencies.b]\npath = 'b'\n".into(),
        ),
        ("# top\n[dependencies.a]\npath = 'a'\n# end\n", "remove a", "# top\n# end\n".into()),
        (
            "dependencies = { a.path = 'a', b = { path = 'b' } }\n",
            "remove a",
            "dependencies = { b = { path = 'b' } }\n".into(),
        ),
    ];
    for (before, command, after) in cases {
        let world = with_folders(before);
        world.ok(command);
        assert_eq!(world.0.read("app/nyash.toml"), after, "{command}");
        assert!(!world.path("app/nyash.lock").exists());
    }
}

fn add_keeps_the_encoding_and_the_line_ends() {
    let before = "\u{FEFF}# café\r\n[dependencies]\r\n";
    let after = format!("{before}a = {{ path = \"a\" }}\r\n");
    let encodings: [fn(&str) -> Vec<u8>; 2] =
        [|text| text.into(), |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()];
    for encoded in encodings {
        let world = with_folders("");
        fs::write(world.path("app/nyash.toml"), encoded(before)).unwrap();
        world.ok("add a --path a");
        assert_eq!(fs::read(world.path("app/nyash.toml")).unwrap(), encoded(&after));
    }
}

fn a_path_starts_at_the_working_directory() {
    let world = with_folders("");
    let add =
        |words| world.nyash(words).with(|command| command.current_dir(world.path("app/a"))).run().stderr;
    assert_eq!(add("add b --path ../b"), "Added b\n");
    assert_eq!(
        add("add odd --path ."),
        "Added odd\nwarning: it has no odd.nyash, so only `using odd.<file>` will work\n"
    );
    assert_eq!(
        world.0.read("app/nyash.toml"),
        "[dependencies]\nb = { path = \"b\" }\nodd = { path = \"a\" }\n"
    );
}

fn what_add_and_remove_refuse() {
    let world = with_folders("[dependencies]\nx.path = 'gone'\ny.path = 'gone'\n");
    for words in
        ["my-lib --path a", "box --path a", "a", "a --path a --tag v1", "a --git a --tag v1 --rev abcd"]
    {
        world.nyash(&format!("add {words}")).run().fails(2, "error: ");
    }
    world.refuses(world.nyash("remove z"), &["no dependency `z`"]);
    assert!(world.ok("remove x").stderr.contains("warning: the lock file is left as it was"));
    assert_eq!(world.ok("remove y").stderr, "Removed y\n");
    world.refuses(world.nyash("add me_too --path ."), &["a circle: this project -> this project"]);
    Folder::new().nyash().args(["fetch"]).run().fails(1, "run `nyash init`");
}
