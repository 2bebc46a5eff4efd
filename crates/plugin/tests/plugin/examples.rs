//! The plugins in `examples/plugins`, with their own project files.

use nyash::Nyash;

use crate::support::{Project, repository};

fn read(name: &str) -> String {
    std::fs::read_to_string(repository().join("examples/plugins").join(name)).unwrap()
}

fn counter() -> Project {
    let flags =
        ["-Icrates/plugin-sdk/include", "-std=c99", "-Wall", "-Wextra", "-Werror", "-fvisibility=hidden"];
    Project::new(&read("counter/nyash.toml")).compiled(
        "examples/plugins/counter/counter.c",
        "libcounter",
        &flags,
    )
}

fn acme() -> Project {
    Project::new(&read("acme-string/nyash.toml")).built("acme_string")
}

fn sqlite() -> Project {
    Project::new(&read("sqlite/nyash.toml")).built("sqlite_plugin")
}

#[test]
fn each_example_prints_what_it_expects() {
    for (name, project) in [("counter", counter()), ("acme-string", acme()), ("sqlite", sqlite())] {
        let program = read(&format!("{name}/main.nyash"));
        let expected: Vec<_> =
            program.lines().filter_map(|line| Some(line.split_once("// expect: ")?.1)).collect();
        project.prints(&program, &expected);
    }
}

#[test]
fn counters_count_in_a_hot_loop_and_reuse_their_ids() {
    let program = "function main() {
            local total = new CounterBox()
            local kept = []
            for i in 0..5000 {
                total.inc(new CounterBox(i).inc())
                if i % 100 == 0 { kept.push(new CounterBox(i)) }
            }
            print(total.get(), kept.map(fn(counter) { return counter.get() }).sum())
        }";
    counter().prints(program, &["12502500 122500"]);
}

#[test]
fn one_unchanged_program_gives_the_other_providers_results() {
    let program = r#"function main() {
            local words = ["🇯🇵", "ab"]
            local sum = 0
            for i in 0..3000 { sum = sum + words[i % 2].length() + "🇫🇷".length() + "🇫🇷".charAt(0).size() }
            print(sum)
        }"#;
    Project::new("").prints(program, &["15000"]);
    let project = acme();
    project.prints(program, &["13500"]);
    let nyash = crate::engines::ENGINES[0].configure(Nyash::new());
    for nyash in [nyash.clone().plugins(false), nyash.sandbox(true)] {
        let session = project.compile(nyash, program).unwrap().session().unwrap();
        session.run::<()>().unwrap();
        assert_eq!(session.take_output(), "15000\n");
    }
}

#[test]
fn a_connection_closes_the_moment_its_box_goes() {
    let program = r#"local first = new SqliteBox("$HERE/cats.db")
        local second = new SqliteBox("$HERE/cats.db")
        second.query("pragma busy_timeout = 0")
        first.execute("create table cats (name, photo)")
        first.execute("begin exclusive")
        local rows = first.query("select ?, ?, ?", null, 1.5, true)
        try { second.execute("insert into cats values (1, 2)") } catch (e) { print(e) }
        first = null
        local photo = new BufferBox()
        photo.write([255, 216])
        print(second.execute("insert into cats values (?, ?)", "Tama", photo))
        print(second.query("select photo from cats").get(0, 0).readAll(), rows.get(0, 0), rows.get(0, 1), rows.get(0, 2))
        print(second.query("select printf('%70000s', 'x')").get(0, 0).length())"#;
    let locked = "PluginError: `SqliteBox.execute` of libsqlite_plugin failed with status -5 (plugin error): database is locked";
    sqlite().prints(program, &[locked, "1", "[255, 216] null 1.5 1", "70000"]);
}
