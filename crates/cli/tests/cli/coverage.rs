//! `--coverage`

use libtest_mimic::Trial;

use crate::process::Folder;

pub fn trials() -> Vec<Trial> {
    crate::once![test_files_add_up, a_run_has_it_too_with_its_workers, the_file_is_never_a_source].into()
}

const SIGNS: &str = "\
function sign(n) {
    if n < 0 {
        return -1
    } else if n == 0 {
        return 0
    }
    return 1
}
function unused() {
    print(1)

    print(2)
}
";

fn test_files_add_up() {
    let folder = Folder::new()
        .with("signs.nyash", SIGNS)
        .with(
            "a_test.nyash",
            "using './signs.nyash'\nfunction test_a() { sign(1) }\nfunction test_b() { sign(2) }",
        )
        .with("more/b_test.nyash", "using '../signs.nyash'\nfunction test_c() { assert(sign(-1) == 1) }");
    let ended = folder.nyash().args(["test", "--coverage"]).run();
    let end = "
file          lines     ran    share  missed
signs.nyash       7       4    57.1%  5, 10-12
total             7       4    57.1%

2 passed, 1 failed
  more/b_test.nyash: test_c
";
    assert!(ended.status == 1 && ended.stdout.ends_with(end), "{ended:#?}");
    let lcov = "TN:\nSF:signs.nyash\nDA:2,3\nDA:3,1\nDA:4,2\nDA:5,0\nDA:7,2\nDA:10,0\nDA:12,0\nLF:7\nLH:4\nend_of_record\n";
    assert_eq!(folder.read("lcov.info"), lcov);
}

fn a_run_has_it_too_with_its_workers() {
    let folder =
        Folder::new().with("a.nyash", format!("{SIGNS}print(WorkerBox.map([-5, 0, 0], sign))\nexit(3)"));
    let ended = folder.nyash().args(["--coverage-output=a.info", "a.nyash"]).run();
    ended.fails(3, "a.nyash       9       6    66.6%  7-12\n");
    assert_eq!(ended.stdout, "[-1, 0, 0]\n");
    assert!(folder.read("a.info").contains("DA:5,2\n") && !folder.path("lcov.info").exists());
}

fn the_file_is_never_a_source() {
    let folder = Folder::new().with("a_test.nyash", "function test_a() {}");
    folder
        .nyash()
        .args(["test", "--coverage-output", "a_test.nyash"])
        .run()
        .fails(2, "named as a source file");
    folder.nyash().args(["test", "--coverage-output=missing/a"]).run().fails(1, "cannot write missing/a");

    let folder = folder.with("script", "print(1)").with("data.json", "{}");
    for flag in ["--coverage-output=script", "--profile-output=data.json"] {
        folder.nyash().args([flag, "script"]).run().fails(1, "it is no earlier report");
    }
    assert_eq!([folder.read("script"), folder.read("data.json")], ["print(1)", "{}"]);
    for flag in ["--coverage-output=b", "--profile-output=b.json", "--profile-output=b.svg"].repeat(2) {
        assert_eq!(folder.nyash().args([flag, "script"]).run().status, 0, "{flag}");
    }
}
