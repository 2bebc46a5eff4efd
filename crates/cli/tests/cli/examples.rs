//! The examples on a user's own input, which they read whole or refuse with the cause.

use libtest_mimic::Trial;

use crate::process::{Ended, Folder, repository};

pub fn trials() -> Vec<Trial> {
    crate::once![
        a_table_is_read_as_spreadsheets_save_it,
        a_table_that_cannot_be_read_is_refused,
        an_entry_of_an_unknown_level_is_kept,
        a_value_in_quotes_is_no_number,
        a_sum_that_fails_sets_the_status,
        duplicates_are_found_once_and_through_no_link,
        a_release_is_made_only_if_its_tests_pass,
    ]
    .into()
}

/// Runs an example with these arguments, beside a file `input`.
fn run(example: &str, args: &[&str], input: &str) -> Ended {
    let folder = Folder::new().with("input", input);
    folder.nyash().args([repository().join(format!("examples/{example}.nyash"))]).args(args).run()
}

fn a_table_is_read_as_spreadsheets_save_it() {
    let table = "time,units,cents\n2024-03-10T04:30:00Z,2,150\n2024-03-11T04:30:00Z,1,75";
    let tables = [
        table.to_owned(),
        format!("\u{FEFF}{}", table.replace(',', ";").replace('\n', "\r\n;;\r\n")),
        table.replace(',', "\t").replace('\n', "\r"),
    ];
    // The clocks go forward between the two.
    for table in tables {
        run("csv_report", &["input", "America/New_York"], &table).prints(concat!(
            "date        orders   units       sales\n",
            "2024-03-09       1       2        3.00\n",
            "2024-03-11       1       1        0.75\n",
        ));
    }
}

fn a_table_that_cannot_be_read_is_refused() {
    let tables = [
        ("Orders\ntime,units,cents\n", "line 2 of `input`"),
        ("time,units,cents\n2024-03-10T04:30:00Z,2,1.50\n", r#""cents": "1.50""#),
        ("time,units,cents\nTotal,2,150\n", r#""time": "Total""#),
        ("when,units,cents\n2024-03-10T04:30:00Z,2,150\n", "`time`"),
    ];
    for (table, cause) in tables {
        let ended = run("csv_report", &["input"], table);
        ended.fails(1, cause);
        assert_eq!(ended.stdout, "");
    }
}

fn an_entry_of_an_unknown_level_is_kept() {
    run("log_filter", &["ERROR", "input"], "2025-03-01 09:00:01 FATAL db-pool: gone\r")
        .prints("09:00:01 FATAL db-pool: gone\nby source: {db-pool: 1}; lines not understood: 0\n");
    run("log_filter", &["ERROR", "input"], "ERROR at nine\n").fails(1, "no line is an entry");
}

fn a_value_in_quotes_is_no_number() {
    let order = r#"[{"customer": "Ann", "items": [{"name": "tea", "count": "2", "cents": 3}]}]"#;
    run("json_report", &["input"], order).fails(1, r#"`count` must be a whole number, not "2""#);
    run("json_report", &["input"], r#"[{"cancelled": "false"}]"#).fails(1, "expected Bool");
}

fn duplicates_are_found_once_and_through_no_link() {
    let large = "x".repeat(1 << 20);
    let folder = Folder::new().with("a/one", "same").with("b/two", "same").with("b/other", "diff");
    let folder = folder.with("a/large", large.clone() + "1").with("b/large", large.clone() + "1");
    let folder = folder.with("b/nearly", large + "2").with("a/empty", "").with("b/empty", "");
    std::os::unix::fs::symlink("..", folder.path("a/circle")).unwrap();
    let run = |args: &[&str]| {
        folder.nyash().args([repository().join("examples/duplicates.nyash")]).args(args).run()
    };
    run(&[".", "a"]).prints(concat!(
        "1,048,577 bytes each:\n  a/large\n  b/large\n",
        "4 bytes each:\n  a/one\n  b/two\n",
        "1,048,581 bytes could be freed\n",
    ));
    run(&["--json", "-m5"]).prints("[{\"size\":1048577,\"paths\":[\"a/large\",\"b/large\"]}]\n");
    run(&["absent"]).fails(1, "`absent`: No such file");
}

fn a_release_is_made_only_if_its_tests_pass() {
    let settings = "[user]\nname = Ann\nemail = ann@example.com\n";
    let folder = Folder::new().with("settings", settings).with("app/data", "1").with("tmp/.keep", "");
    let inside = |nyash: crate::process::Nyash| {
        let nyash = nyash.env("GIT_CONFIG_GLOBAL", folder.path("settings")).env("GIT_CONFIG_NOSYSTEM", "1");
        let nyash = nyash.env("TMPDIR", folder.path("tmp"));
        nyash.with(|command| command.current_dir(folder.path("app")))
    };
    let shell = |script: &str| {
        let code = "env.run('sh', ['-ec', env.args()[0]], {inherit: true, check: true})";
        inside(folder.nyash()).code(code).args([script]).run()
    };
    let run = |args: &[&str]| {
        inside(folder.nyash()).args([repository().join("examples/release.nyash")]).args(args).run()
    };
    shell("git init -qb main; git add .; git commit -qm 'Start $(here)'").prints("");

    assert!(run(&["--help"]).stdout.contains("Usage: release.nyash [OPTIONS] VERSION [TEST...]\n"));
    run(&["1.0.0", "--", "test", "-f", "absent"]).fails(1, "`test` ended with status 1");
    run(&["1.0.0", "--timeout", "0", "sleep", "1000"]).fails(1, "TimeoutError");
    run(&["1.0.0", "-n"]).prints("## v1.0.0\n\n- Start $(here)\n");
    shell("git tag; ls . ../tmp").prints(".:\ndata\n\n../tmp:\n");

    run(&["1.0.0", "--", "test", "-f", "data"])
        .prints("## v1.0.0\n\n- Start $(here)\nwrote dist/app-1.0.0.tar.gz\n");
    shell("cd dist; sha256sum -c --quiet *.sha256; tar tf *.gz").prints("CHANGELOG.md\ndata\n");
    run(&["1.0.0"]).fails(1, "v1.0.0 exists already");
    shell("echo 2 > data").prints("");
    run(&["1.1.0"]).fails(1, "commit your changes first");
    shell("git commit -qam 'Go on'").prints("");
    assert_eq!(run(&["1.1.0"]).status, 0);
    assert_eq!(folder.read("app/CHANGELOG.md"), "## v1.1.0\n\n- Go on\n\n## v1.0.0\n\n- Start $(here)\n");
}

fn a_sum_that_fails_sets_the_status() {
    assert_eq!(run("calculator", &["1 + 1", "1 / 0"], "").status, 1);
    run("calculator", &["1 + 1"], "").prints("1 + 1 = 2\n");
}
