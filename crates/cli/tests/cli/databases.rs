//! SqliteBox where a run is sandboxed, limited or ended from outside.

use libc::{SIGKILL, SIGTERM};
use libtest_mimic::Trial;

use crate::process::Folder;
use crate::signals::start;

const COUNTING: &str = "with recursive c(n) as (select 1 union all select n + 1 from c)";

pub fn trials() -> Vec<Trial> {
    crate::once![
        a_sandbox_has_only_databases_in_memory,
        endless_queries_end_at_the_time_limit,
        a_wait_for_a_lock_ends_at_the_time_limit,
        what_sqlite_holds_counts_toward_the_memory_limit,
        what_sqlite_has_freed_counts_no_longer,
        an_ended_transaction_leaves_the_old_data_whole,
    ]
    .into()
}

fn in_memory(code: &str) -> String {
    format!("local db = new SqliteBox(':memory:')\n{code}")
}

fn a_sandbox_has_only_databases_in_memory() {
    let code = in_memory(
        r#"db.execute("create table t (a); insert into t values (1); vacuum; attach ':memory:' as more")
        print(db.query("select a from t"))
        local attempts = [
            fn() { new SqliteBox("new.db") },
            fn() { new SqliteBox("") },
            fn() { new SqliteBox("file:new.db") },
            fn() { db.execute("attach 'new.db' as other") },
            fn() { db.execute("attach ':MEMORY:' as other") },
            fn() { db.execute("vacuum into ':Memory:'") },
            fn() { new SqliteBox(":MEMORY:") },
            fn() { db.execute("attach ? as other", "new.db") },
            fn() { db.execute("attach '' || 'new.db' as other") },
            fn() { db.execute("vacuum into 'new.db'") },
            fn() { db.execute("vacuum into ?", "new.db") },
            fn() { db.execute("pragma TEMP_STORE = file") },
            fn() { db.execute("pragma temp_store_directory = '.'") },
            fn() { db.execute("pragma hard_heap_limit = 1") },
            fn() { CSVBox.read("table.csv") },
        ]
        for i, attempt in attempts {
            try { print(i, attempt()) } catch (IOError e) { assert(e.message().contains("sandbox"), e.message()) }
        }
        try { db.query("select load_extension('libm.so')") } catch (e) { print("no extension") }"#,
    );
    let folder = Folder::new().with("table.csv", "a\n1");
    folder.nyash().args(["--sandbox"]).code(&code).run().prints("[{a: 1}]\nno extension\n");
    assert_eq!(std::fs::read_dir(folder.path(".")).unwrap().count(), 1);
}

fn endless_queries_end_at_the_time_limit() {
    for call in [
        format!("db.execute('{COUNTING} select n from c')"),
        format!("db.rows('{COUNTING} select n from c where n < 0').next()"),
        format!("db.transaction(fn() {{ db.query('{COUNTING} select count(*) from c') }})"),
    ] {
        let code = in_memory(&format!("try {{ {call} }} catch {{ print('caught') }}"));
        let ended = Folder::new().nyash().args(["--timeout", "0.1"]).code(&code).run();
        ended.fails(1, "time limit");
        assert!(ended.stdout.is_empty() && ended.stderr.contains(":2:"), "{ended:?}");
    }
}

fn a_wait_for_a_lock_ends_at_the_time_limit() {
    let code = "local first = new SqliteBox('data.db'), second = new SqliteBox('data.db')
        first.execute('begin exclusive')
        second.execute('pragma busy_timeout = 1000000000; create table t (a)')";
    let ended = Folder::new().nyash().args(["--timeout", "0.3"]).code(code).run();
    ended.fails(1, "time limit");
    assert!(ended.stderr.contains(":3:"), "{ended:?}");
}

fn what_sqlite_holds_counts_toward_the_memory_limit() {
    for work in [
        "db.query('select length(randomblob(900000000))')".to_owned(),
        "db.query('select zeroblob(900000000)')".to_owned(),
        format!("db.query('{COUNTING} select n from c')"),
        format!("db.query('{COUNTING} select length(group_concat(zeroblob(1000) || n)) from c')"),
        format!("db.query('{COUNTING} select n, randomblob(1000) from c order by 2')"),
        format!("db.execute('create table t as {COUNTING} select randomblob(1000) from c')"),
        "db.execute('create table t (a)'); loop true { db.execute('insert into t values (zeroblob(9000))') }"
            .to_owned(),
        "local all = []; loop true { all.push(new SqliteBox(':memory:')) }".to_owned(),
        "local all = []; loop true { all.push(db.rows('select 1')) }".to_owned(),
    ] {
        let folder = Folder::new();
        let nyash = folder.nyash().args(["--sandbox", "--max-memory", "8M"]);
        let running = nyash.code(&in_memory(&format!("try {{ {work} }} catch {{ }}"))).spawn();
        let peak = running.peak_memory_kb();
        running.wait().fails(1, "memory limit");
        assert!(peak < 100_000, "{work} took {peak} KB");
    }
}

fn what_sqlite_has_freed_counts_no_longer() {
    let code = in_memory(
        "for i in 0..100 {
            db.query('select length(randomblob(1000000))')
            db.rows('select ?', new BufferBox(1000000)).next()
            new SqliteBox(':memory:').execute('create table t as select zeroblob(1000000)')
        }
        print('done')",
    );
    Folder::new().nyash().args(["--max-memory", "8M"]).code(&code).run().prints("done\n");
}

/// The cache is so small that the new rows have reached the file when the signal comes, in the middle of a query.
fn an_ended_transaction_leaves_the_old_data_whole() {
    let code = format!(
        "local db = new SqliteBox('data.db')
        db.execute('pragma cache_size = 1; create table t (a); insert into t values (1)')
        db.transaction(fn() {{
            db.execute('update t set a = 2; insert into t {COUNTING} select zeroblob(9000) from c limit 50')
            PathBox.makeDir('ready')
            db.query('{COUNTING} select count(*) from c')
        }})"
    );
    for signal in [SIGTERM, SIGKILL] {
        let folder = Folder::new();
        let running = start(&folder, folder.nyash().code(&code));
        running.signal(signal);
        assert_eq!(running.wait().status, -signal);
        assert_eq!(folder.path("data.db-journal").exists(), signal == SIGKILL);
        folder
            .nyash()
            .code("print(new SqliteBox('data.db').query('select a from t'))")
            .run()
            .prints("[{a: 1}]\n");
    }
}
