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

#[test]
fn each_example_prints_what_it_expects() {
    for (name, project) in [("counter", counter()), ("acme-string", acme())] {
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
