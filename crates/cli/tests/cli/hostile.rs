//! A system that refuses: a full disk, a read-only folder, little memory, a small stack. `streams` has pipes.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use libtest_mimic::Trial;

use crate::engines::Engine;
use crate::process::{Folder, Nyash};

pub fn trials() -> Vec<Trial> {
    let each = crate::on_each_engine![
        a_full_disk_raises_and_loses_no_output,
        a_read_only_folder_runs_programs_and_refuses_their_writes,
        a_system_without_memory_ends_the_run_in_good_order,
        the_stack_of_the_process_does_not_matter,
        a_small_address_space_will_do,
    ];
    crate::once![
        a_file_that_cannot_be_formatted_stays_whole,
        memory_that_the_compiler_lacks_is_an_error,
        compiling_a_large_program_leaves_a_small_address_space_to_the_heap
    ]
    .into_iter()
    .chain(each)
    .collect()
}

/// Root, too, is held to the permissions of files. For any other user this changes nothing.
pub fn unprivileged(nyash: Nyash) -> Nyash {
    const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
    const CAP_DAC_READ_SEARCH: libc::c_ulong = 2;
    // SAFETY: `prctl` is safe between fork and exec.
    nyash.with(|command| unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0);
            libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_READ_SEARCH, 0, 0, 0);
            Ok(())
        })
    })
}

fn while_read_only(folder: &Folder, test: impl FnOnce()) {
    let set_mode = |mode| fs::set_permissions(folder.path(""), Permissions::from_mode(mode)).unwrap();
    set_mode(0o555);
    test();
    set_mode(0o755);
}

fn a_full_disk_raises_and_loses_no_output(engine: Engine) {
    for (path, reason) in [("/dev/full", "No space left"), ("large", "File too large")] {
        let folder = Folder::new();
        let code = format!("print('kept'); new FileBox('{path}').write('x' * 100000)");
        let ended = folder.on(engine).limited(libc::RLIMIT_FSIZE, 4096).code(&code).run();
        ended.fails(1, &format!("IOError: cannot write `{path}`: {reason}"));
        assert_eq!(ended.stdout, "kept\n");
    }
}

fn a_read_only_folder_runs_programs_and_refuses_their_writes(engine: Engine) {
    let code = "
        local writes = [
            fn() { new FileBox('new').write('x') },
            fn() { PathBox.makeDir('new') },
            fn() { PathBox.rename('old', 'new') },
            fn() { PathBox.remove('old') },
        ]
        for write in writes {
            try { write() } catch (e) { print(e.kind(), e.message().contains('Permission denied')) }
        }
        print(new FileBox('old').read())";
    let folder = Folder::new().with("old", "kept").with("main.nyash", code);
    while_read_only(&folder, || {
        let ended = unprivileged(folder.on(engine)).args(["main.nyash"]).run();
        ended.prints(&("IOError true\n".repeat(4) + "kept\n"));
    });
}

fn a_file_that_cannot_be_formatted_stays_whole() {
    let untidy = "print( 1 )\n".repeat(1000);
    let folder = Folder::new().with("a.nyash", &untidy);
    let fmt = || folder.nyash().args(["fmt", "a.nyash"]);
    fmt().limited(libc::RLIMIT_FSIZE, 4096).run().fails(1, "File too large (os error 27)\n");
    while_read_only(&folder, || unprivileged(fmt()).run().fails(1, "Permission denied (os error 13)\n"));
    assert_eq!(folder.read("a.nyash"), untidy);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 1);
}

fn a_system_without_memory_ends_the_run_in_good_order(engine: Engine) {
    for growing in [
        "box Node { birth(next) { me.next = next } } local list = null; loop { list = new Node(list) }",
        "local list = null; loop { list = [list, 'x' * 100] }",
        "local a = []; loop { a.push(1) }",
        "local a = []; loop { a.push(new BufferBox(100)) }",
        "local m = {}; loop { m.set(m.size(), 0) }",
        "local s = 'x'; loop { s = s + s }",
        "function d(n) { return n == 0 ? TimeBox.sleep(1e9) : [d(n - 1)] } loop { nowait t = d(2000) }",
        "throw 'memory' * 5000000",
    ] {
        let folder = Folder::new();
        let nyash = folder.on(engine).limited(libc::RLIMIT_DATA, 128 << 20);
        let ended = nyash.code(&format!("print('kept'); {growing}")).run();
        ended.fails(1, "memory");
        assert!(!ended.stderr.contains("allocation of"), "only the command survives this: {growing}");
        assert_eq!(ended.stdout, "kept\n", "{growing}");
    }
}

fn a_small_address_space_will_do(engine: Engine) {
    let code = "
        function deep(n) { return deep(n + 1) + 1 }
        try { deep(0) } catch (StackOverflow e) { print(('x' * 50000000).length()) }";
    let folder = Folder::new();
    let limited = |nyash: Nyash| nyash.limited(libc::RLIMIT_AS, 256 << 20);
    limited(folder.on(engine)).code(code).run().prints("50000000\n");
    limited(folder.nyash().args(["repl"]).args(engine.flags())).stdin("[\n1]\n2").run().prints("[1]\n2\n");
}

fn compiling_a_large_program_leaves_a_small_address_space_to_the_heap() {
    let functions: String = (0..450).map(|n| format!("function f{n}() {{}}\n")).collect();
    let code =
        functions + "local n = 0; for i in 0..2000000 { n += i % 3 }; print(('x' * 100000000).length())";
    Folder::new().nyash().limited(libc::RLIMIT_AS, 512 << 20).code(&code).run().prints("100000000\n");
}

fn memory_that_the_compiler_lacks_is_an_error() {
    let folder = Folder::new().with("a.nyash", "print([1, 2, 3, 4])\n".repeat(200_000));
    for command in ["run", "check", "fmt"] {
        let nyash = folder.nyash().limited(libc::RLIMIT_DATA, 64 << 20);
        nyash.args([command, "a.nyash"]).run().fails(1, "error: the system has no more memory");
    }
}

fn the_stack_of_the_process_does_not_matter(engine: Engine) {
    let code = format!(
        "function depth(n) {{ return n == 0 ? 0 : depth(n - 1) + 1 }} print({}depth(20000){})",
        "[".repeat(990),
        "][0]".repeat(990)
    );
    Folder::new().on(engine).limited(libc::RLIMIT_STACK, 256 << 10).code(&code).run().prints("20000\n");
}
