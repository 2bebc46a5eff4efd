//! The prompt: its keys and signals on a pseudo-terminal, and what entries mean through a pipe.

use libtest_mimic::Trial;

use crate::engines::Engine;
use crate::process::{Folder, Nyash};
use crate::terminal::Terminal;

const UP: &str = "\x1b[A";
const LEFT: &str = "\x1b[D";
pub const CTRL_C: &str = "\x03";
pub const CTRL_D: &str = "\x04";
const NOISY: &str = r#"box Noisy { birth(name) { me.name = name } fini() { print("bye", me.name) } }"#;

pub fn trials() -> Vec<Trial> {
    let once = crate::once![
        a_bare_command_on_a_terminal_is_the_prompt,
        lines_can_be_edited_and_history_outlives_the_process,
        pasted_and_typed_ahead_lines_all_run,
        tab_completes_names_and_members,
        colour_follows_no_color,
        a_program_can_use_the_terminal,
        a_hot_loop_is_compiled,
        imports_and_their_aliases_stay,
        a_pipe_gives_a_status,
        exit_leaves_an_open_entry,
        an_unfinished_form_asks_for_more,
        llvm_is_not_offered,
    ];
    let each = crate::on_each_engine![
        ctrl_c_ends_a_loop_and_keeps_the_session,
        variables_stay_and_values_are_echoed,
        an_error_loses_nothing,
        patterns_declare_variables_that_stay,
        a_generator_goes_on_in_later_entries,
        earlier_code_takes_later_iterators_and_operators,
        functions_can_be_declared_again_and_in_any_order,
        boxes_and_enums_can_be_declared_again,
        finalisers_run_when_a_variable_lets_go,
        a_limit_ends_only_the_entry,
    ];
    once.into_iter().chain(each).collect()
}

pub fn repl(folder: &Folder) -> Nyash {
    folder.nyash().args(["repl"]).env("HOME", folder.path("")).env("NO_COLOR", "1")
}

/// Each line is an entry, followed by `//` and the lines of its answer, if any. A `!` marks a part of an error.
#[track_caller]
pub fn converse(nyash: Nyash, dialogue: &str) {
    let answers = dialogue.lines().flat_map(|line| line.split(" // ").skip(1));
    let (errors, values): (Vec<_>, Vec<_>) = answers.partition(|answer| answer.starts_with('!'));
    let ended = nyash.stdin(dialogue).run();
    assert_eq!(ended.stdout.lines().collect::<Vec<_>>(), values, "{}", ended.stderr);
    let found: Vec<_> = ended.stderr.lines().filter(|line| line.starts_with("error")).collect();
    let agree = found.len() == errors.len()
        && found.iter().zip(&errors).all(|(line, part)| line.contains(&part[1..]));
    assert!(agree && ended.status == i32::from(!errors.is_empty()), "wanted {errors:?}: {ended:#?}");
}

#[track_caller]
pub fn converse_on(engine: Engine, dialogue: &str) {
    let folder = Folder::new();
    converse(repl(&folder).args(engine.flags()), dialogue);
}

fn a_bare_command_on_a_terminal_is_the_prompt() {
    let folder = Folder::new();
    folder.nyash().run().fails(2, "FILE");
    let mut terminal = Terminal::start(folder.nyash().env("HOME", folder.path("")).env("NO_COLOR", "1"));
    assert_eq!(terminal.ask("function twice(x) {\r  return x * 2\r}"), "");
    assert_eq!(terminal.ask("twice(21)"), "42\n");
    assert!(terminal.ask(".help").contains(".reset"));
    assert!(terminal.ask(".quit").contains("no command `.quit`"));
    assert_eq!(terminal.ask(".reset"), "");
    assert!(terminal.ask("twice(1)").contains("no function `twice`"));
    terminal.submit(".exit");
    assert_eq!(terminal.status(), 0);
}

fn lines_can_be_edited_and_history_outlives_the_process() {
    let folder = Folder::new();
    let mut terminal = Terminal::start(repl(&folder));
    assert_eq!(terminal.ask(&format!("'日語'{LEFT}{LEFT}本")), "\"日本語\"\n");
    assert_eq!(terminal.ask(&format!("{UP}.length()")), "3\n");
    assert_eq!(terminal.ask("[1,\r2]"), "[1, 2]\n");
    terminal.press(CTRL_D);
    assert_eq!(terminal.status(), 0);
    assert_eq!(Terminal::start(repl(&folder)).ask(UP), "[1, 2]\n");
}

fn pasted_and_typed_ahead_lines_all_run() {
    let folder = Folder::new();
    let mut terminal = Terminal::start(repl(&folder));
    assert_eq!(terminal.ask("\x1b[200~local a = 2\rif a > 2 { 0 }\relse {\r\ta\r}\x1b[201~"), "2\n");
    terminal.press("a += 1\ra *= 7\rexit(a)\r");
    assert_eq!(terminal.status(), 21);
}

fn tab_completes_names_and_members() {
    let folder = Folder::new()
        .with("pets.nyash", "box Dog { static adopt() { return 3 } }\nfunction feed() { return 6 }");
    let mut terminal = Terminal::start(repl(&folder));
    terminal.ask(
        "box Cat { 名前 = 'Tama'; purr() { return 1 } static stray() { return 2 } } enum Mood { Sleepy }",
    );
    terminal.ask("local kitten = new Cat()");
    terminal.ask("using pets");
    terminal.ask("local (span, pair) = (0..3, (1, 2)), lazy = span.skip(1)");
    for (keys, answer) in [
        ("kit\t.pu\t()", "1"),
        ("kitten.名\t.toUpperC\t()", "\"TAMA\""),
        ("Cat.str\t()", "2"),
        ("Mood::S\t == Mood::Sleepy", "true"),
        ("pets.fe\t() + pets.D\t.ad\t()", "9"),
        ("MathB\t.sq\t(4)", "2.0"),
        ("env.cons\t.lo\t(5)", "5"),
        ("'ab'.leng\t() + [[1], 2].leng\t()", "4"),
        ("span.cont\t(2)", "true"),
        ("pair.toA\t()", "[1, 2]"),
        ("lazy.ne\t()", "1"),
        ("[...spa\t, 0..pai\t.len\t()]", "[0, 1, 2, 0..2]"),
        ("fals\t", "false"),
        ("local implem\t = 7; implements", "7"),
        ("'kit\t'", "\"kit\""),
        ("'a\r\tb'", "\"a\\n    b\""),
    ] {
        assert_eq!(terminal.ask(keys).trim_end(), answer, "{keys}");
    }
    assert!(terminal.ask(".he\t").contains("Ctrl-C"));
}

fn colour_follows_no_color() {
    let folder = Folder::new();
    let mut terminal = Terminal::start(repl(&folder).with(|command| command.env_remove("NO_COLOR")));
    terminal.press("not f\"{1}\" == 2 # note");
    for coloured in ["\x1b[35mnot\x1b[0m", "\x1b[32mf\"{1}\"\x1b[0m", "\x1b[90m# note\x1b[0m"] {
        terminal.until(coloured);
    }
    terminal.ask("");
    terminal.press("0..step step 2");
    terminal.until("..step \x1b[35mstep\x1b[0m");
    terminal.ask("");
    assert_eq!(terminal.ask("6 * 7"), "\x1b[33m42\x1b[0m\n");
    assert!(terminal.ask("nothing").contains('\x1b'));

    let mut plain = Terminal::start(repl(&folder));
    plain.press("not true\r");
    assert!(!plain.until("false").contains("\x1b[0m"));
    plain.answer();
    assert!(!plain.ask("nothing").contains('\x1b'));
}

fn a_program_can_use_the_terminal() {
    let folder = Folder::new();
    let mut terminal = Terminal::start(repl(&folder));
    assert_eq!(terminal.ask("ConsoleBox.write('no line end')"), "no line end\n");
    terminal.submit("ConsoleBox.write('name? '); ConsoleBox.readLine()");
    terminal.until("name? ");
    terminal.press("Tama\r");
    assert_eq!(terminal.answer(), "Tama\n\"Tama\"\n");
}

fn ctrl_c_ends_a_loop_and_keeps_the_session(engine: Engine) {
    let folder = Folder::new();
    let mut terminal = Terminal::start(repl(&folder).args(engine.flags()));
    terminal.ask(&format!("{NOISY} local kept = new Noisy('kept'), n = 0"));
    terminal.press(&format!("if n > 0 {{\rn = 'dropped'{CTRL_C}"));
    terminal.answer();
    assert_eq!(terminal.ask("n"), "0\n");
    for endless in [
        "loop { n += 1; if n == 100000 { print('running') } }",
        "print('running'); try { loop { } } catch { print('caught') }",
        "print('running'); TimeBox.sleep(1000000)",
    ] {
        terminal.submit(endless);
        terminal.until("running\r\n");
        terminal.press(CTRL_C);
        assert!(terminal.answer().contains("Interrupted"), "{endless}");
        assert_eq!(terminal.ask("[n >= 100000, kept.name]"), "[true, \"kept\"]\n");
    }
    terminal.submit("print('running'); loop { }");
    terminal.until("running\r\n");
    terminal.press(CTRL_C);
    terminal.answer();
    terminal.press(CTRL_D);
    terminal.until("bye kept");
    assert_eq!(terminal.status(), 0);
}

fn a_hot_loop_is_compiled() {
    let folder = Folder::new();
    let entries = "local sum = 0\nfor i in 0..100000 { sum += i }\nsum\n";
    let ended = repl(&folder).args(["--jit-stats-json", "--jit-only"]).stdin(entries).run();
    let stats = ended.stderr.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let entered: Vec<_> = stats.map(|stats| stats["osr_entries"].as_u64().unwrap()).collect();
    assert_eq!((&*ended.stdout, &entered[..]), ("4999950000\n", &[0, 1, 0][..]));
}

fn variables_stay_and_values_are_echoed(engine: Engine) {
    converse_on(
        engine,
        r#"
        local a = 1, b = a + 1
        local a = a + b
        [a, "b", null] // [3, "b", null]
        null
        print("plain") // plain
        function next() { a += 1; return a }
        next(); next() // 5
        local triple = fn(x) { x * a }
        a = 3
        triple(2) // 6
        local a
        a == null // true
        global g = 1
        global g
        g == null // true
        nowait later = 6 * 7
        await later // 42
        if b == 2 {
            local b = "inner"
            b
        } // "inner"
        b // 2
        {x: 1}.get("x") // 1
        function main() { print("not an entry point") }
        "#,
    );
}

fn an_error_loses_nothing(engine: Engine) {
    converse_on(
        engine,
        r#"
        local a = 1
        function f() { return "old" }
        1 + * 2 // !expected
        a = 2; function f() { return nope } // !`nope` is not declared
        [a, f()] // [1, "old"]
        a = 3; 1 / 0; a = 4 // !ZeroDivisionError
        function deep() { return deep() + 1 }
        deep() // !StackOverflow
        a // 3
        "#,
    );
}

fn functions_can_be_declared_again_and_in_any_order(engine: Engine) {
    converse_on(
        engine,
        r#"
        function sum() { local s = 0; for i in 0..2000 { s += step(i) }; return s }
        sum() // !no function `step`
        function step(i) { return 1 }
        local held = step
        sum() // 2000
        function step(i) { return 0.5 }
        [sum(), held(0)] // [1000.0, 0.5]
        function step(i, j) { return 2 }
        [step(0), step(0, 0)] // [0.5, 2]
        local step = fn(i) { 3 }
        sum() // 6000
        local sum = sum() + 1
        sum // 6001
        local fresh = fresh + 1 // !`fresh` is not declared
        local down = fn(n) { n == 0 ? 0 : down(n - 1) }
        down(3) // 0
        function twice() { } function twice() { } // !declared twice
        "#,
    );
}

fn boxes_and_enums_can_be_declared_again(engine: Engine) {
    converse_on(
        engine,
        r#"
        box Shelter { adopt() { return new Dog() } }
        box Dog { a = 1; speak() { return "woof" + me.a } }
        box Puppy from Dog { override speak() { return from Dog.speak() + "!" } }
        local shelter = new Shelter(), old = shelter.adopt()
        box Dog { b = 2; a = 3; speak() { return "bark" + me.a } }
        [old.speak(), shelter.adopt().speak(), new Puppy().speak()] // ["woof1", "bark3", "woof1!"]
        static function Dog.stray() { } // !cannot gain a method
        static box Config { level = 1 }
        function level() { return Config.level }
        static box Config { level = 2 }
        level() // 2
        enum Shape { Dot }
        function name(shape) { return match shape { Dot => "dot" } }
        enum Shape { Dot, Line }
        match Shape::Line { Dot => 0, Line => 1 } // 1
        function name(shape) { return match shape { Dot => "dot", Line => "line" } }
        name(Shape::Dot) // "dot"
        "#,
    );
}

fn finalisers_run_when_a_variable_lets_go(engine: Engine) {
    let entries = r#"
        new Noisy(0).name // bye 0 // 0
        local a = new Noisy(1)
        local a = new Noisy(2) // bye 1
        local b = new Noisy(3)
        .reset
        "" // bye 3 // bye 2 // ""
        "#;
    converse_on(engine, &format!("{NOISY}{entries}{NOISY} local c = new Noisy(4) // bye 4"));
}

fn a_limit_ends_only_the_entry(engine: Engine) {
    let folder = Folder::new();
    let limited = |flag| repl(&folder).args(engine.flags()).args([flag]);
    converse(limited("--timeout=2"), "local a = 1\nloop { } // !time limit\na // 1");
    let growing = "local a = 1\n{ local all = []; loop { all.push([a]) } } // !memory limit\n[a] // [1]";
    converse(limited("--max-memory=8M"), growing);
    for element in ["[1]", "'a' * 100000"] {
        let held = format!(
            "local all = []
            loop {{ all.push({element}) }} // !memory limit
            all.isEmpty() // false
            loop {{ all.push({element}) }} // !memory limit
            all = null
            ('a' * 1000000).length() // 1000000"
        );
        converse(limited("--max-memory=8M"), &held);
    }
}

fn imports_and_their_aliases_stay() {
    let library = "global count = 5\nstatic box Greeter { hello() { return count } }";
    let folder =
        Folder::new().with("lib/greet.nyash", library).with("other.nyash", "function hello() { return 6 }");
    let dialogue = "
        using missing // !cannot find
        function ask() { return Later.hello() }
        using greet as G
        using greet
        using greet as Later
        ask() // 5
        using other as Later
        [ask(), Later.hello()] // [6, 6]
        local count = 0
        [G.hello(), greet.hello(), G.count, count] // [5, 5, 5, 0]
        box Greeter { }
        [new Greeter(), G.Greeter.hello()] // [Greeter {}, 5]
        function early() { return LATE }
        local held = fn() { early() }
        global A = held(), LATE = 1 // !before its initialiser
        LATE = 2
        early() // 2
        ";
    converse(repl(&folder), dialogue);
}

fn a_pipe_gives_a_status() {
    let folder = Folder::new();
    repl(&folder).stdin("\u{FEFF}ConsoleBox.readLine()\r\nread\r\n[\r\n1]").run().prints("\"read\"\n[1]\n");
    repl(&folder).stdin("if true {\n").run().fails(1, "<entry 1>:1");
    assert_eq!(repl(&folder).stdin("exit(3)\nexit(4)").run().status, 3);
    repl(&folder).stdin("1 / 0\nexit(0)").run().fails(1, "ZeroDivisionError");
    assert_eq!(repl(&folder).stdin("box B { fini() { exit(5) } } local b = new B()").run().status, 5);
    let endless =
        repl(&folder).args(["--timeout=0.2"]).stdin("box B { fini() { loop { } } } local b = new B()");
    endless.run().fails(1, "time limit");
    assert!(!folder.path(".nyash_history").exists());
}

fn exit_leaves_an_open_entry() {
    let folder = Folder::new();
    let ended = repl(&folder).stdin("function f() {\n.exit\n}\nprint('still here')\n").run();
    assert_eq!((ended.status, &*ended.stdout), (1, ""));
    repl(&folder).stdin("'a\n.exit\nb'").run().prints("\"a\\n.exit\\nb\"\n");
    let mut terminal = Terminal::start(repl(&folder));
    terminal.submit("[1,\r.exit");
    assert_eq!(terminal.status(), 0);
}

fn llvm_is_not_offered() {
    let folder = Folder::new();
    repl(&folder).args(["--backend", "llvm"]).run().fails(2, "[possible values: jit, vm, interpreter]");
    let help = repl(&folder).args(["--help"]).run().stdout;
    assert!(help.contains("--backend") && !help.contains("llvm") && !help.contains("clang"), "{help}");
}

fn patterns_declare_variables_that_stay(engine: Engine) {
    converse_on(
        engine,
        r#"local (a, b) = (1, 2), [x, ...others] = [3, 4, 5]
        local (a, c) = (b, a)
        (a, b, c, x, others) // (2, 2, 1, 3, [4, 5])
        local {name, age: years} = {name: "Ann", age: 31}
        {name} = {name: name + years}
        function greeting() { return name }
        greeting() // "Ann31"
        local (a, b) = [7, 8, 9] // !MatchError
        (a, b) = (b + 1, a)
        (a, b) // (3, 2)
        local (d, d) = (1, 2) // !declared twice"#,
    );
}

fn a_generator_goes_on_in_later_entries(engine: Engine) {
    converse_on(
        engine,
        r#"function count(to, by = 1) { fini { print("closed") }; for i in 0..to step by { yield i } }
        local numbers = count(3), doubled = count(9, 4).map(fn(n) { n * 2 })
        numbers.next() // 0
        doubled.next() // 0
        function count(to, by = 1) { yield "new" }
        numbers.toArray() // closed // [1, 2]
        count(1).toArray() // ["new"]
        doubled.next() // 8
        doubled = null // closed
        yield 1 // !outside a function"#,
    );
}

fn earlier_code_takes_later_iterators_and_operators(engine: Engine) {
    converse_on(
        engine,
        "function total(items) { local sum = 0; for item in items { sum += item }; return sum }
        function less(a, b) { return a - b }
        less(total([1, 2]), 1) // 2
        total(1..=4) // 10
        box Debt { operator -(other) { return -other } }
        less(new Debt(), 5) // -5",
    );
}

fn an_unfinished_form_asks_for_more() {
    let dialogue = "0..
        3 // 0..3
        1..=9 step
        2 // 1..=9 step 2
        2 **
        3 // 8
        local (a,
        b) =
        (1,
        2)
        local {
        c } = {c: 3}
        function all(first = 0, ...
        rest) { yield ...
        rest }
        [...
        all(a, b, c)] // [2, 3]";
    let folder = Folder::new();
    converse(repl(&folder), dialogue);
}
