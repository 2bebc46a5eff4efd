//! `nyash debug`, on a terminal and from a pipe. What it shares with the adapter is tested in `dap`.

use libtest_mimic::Trial;

use crate::once;
use crate::process::Folder;
use crate::terminal::Terminal;

pub fn trials() -> Vec<Trial> {
    once![
        a_session_on_a_terminal,
        ctrl_c_pauses_the_program_and_breaks_off_an_expression,
        ctrl_c_ends_a_program_that_cannot_pause,
        a_step_starts_from_the_chosen_call,
        sigterm_at_the_prompt_ends_the_program_in_good_order,
        commands_and_the_program_share_a_pipe,
        a_bad_command_is_refused_and_the_session_goes_on,
    ]
    .into()
}

const ORDERS: &str = r#"box Order { birth(id) { me.id = id; me.lines = [] } }
function total(order) {
    local sum = 0
    for price in order.lines {
        sum += price
    }
    return sum
}
local orders = [new Order(7)]
orders[0].lines = (1..=50).toArray()
print(total(orders[0]))
"#;

fn on_terminal(folder: &Folder) -> Terminal {
    Terminal::start(folder.nyash().env("HOME", folder.path("")).args(["debug", "main.nyash"]))
}

fn a_session_on_a_terminal() {
    let folder = Folder::new().with("main.nyash", ORDERS);
    let mut terminal = on_terminal(&folder);
    assert_eq!(terminal.ask("bre\t 5 if price == 3"), "Breakpoint 1 at main.nyash:5 if price == 3\n");
    assert_eq!(terminal.ask("c"), "Breakpoint 1\nat total (main.nyash:5)\n>   5          sum += price\n");
    assert_eq!(terminal.ask("sum + pri\t"), "6\n");
    assert!(terminal.ask("n").starts_with("at total (main.nyash:4)"));
    assert!(terminal.ask("").starts_with("at total (main.nyash:5)"));
    assert_eq!(terminal.ask("\x1b[A\x1b[A"), "10\n");
    assert_eq!(terminal.ask("where"), ">  0  total (main.nyash:5)\n   1  <top level> (main.nyash:11)\n");
    let holders = "order, from a variable of total\norders[0], from a variable of <top level>\n";
    assert_eq!(terminal.ask("holders order"), holders);
    assert!(terminal.ask("open order.lines").ends_with("[39] = 40\n... and 10 more; `more` shows them\n"));
    assert!(terminal.ask("").starts_with("[40] = 41\n"));
    terminal.ask("up");
    assert!(terminal.ask("locals").starts_with("orders = [Order { id: 7, lines: [1, 2, 3, "));
    terminal.submit("continue");
    assert_eq!(terminal.until("The program has ended with status 0."), "1275\n");
    assert_eq!(terminal.status(), 0);
    assert!(folder.read(".nyash_debug_history").contains("holders order"));
}

fn ctrl_c_pauses_the_program_and_breaks_off_an_expression() {
    let source =
        "function spin() {\n    print(\"spinning\")\n    loop { }\n}\nfini { print(\"cleaned\") }\nspin()";
    let folder = Folder::new().with("main.nyash", source);
    let mut terminal = on_terminal(&folder);
    for (command, answer) in
        [("c", "Paused\nat spin (main.nyash:3)"), ("spin()", "the expression was interrupted")]
    {
        terminal.submit(command);
        terminal.until("spinning");
        terminal.press("\x03");
        assert!(terminal.answer().contains(answer));
    }
    terminal.press("dropped\x03");
    terminal.answer();
    assert_eq!(terminal.ask("1"), "1\n");
    terminal.press("\x04");
    terminal.until("cleaned");
    assert_eq!(terminal.status(), 0);
}

fn ctrl_c_ends_a_program_that_cannot_pause() {
    let folder =
        Folder::new().with("main.nyash", "fini { print(\"cleaned\") }\nprint(\"spinning\")\nloop { }");
    let mut terminal = on_terminal(&folder);
    terminal.submit("detach");
    terminal.until("spinning");
    terminal.press("\x03");
    terminal.until("cleaned");
    assert_eq!(terminal.status(), 130);
}

fn a_step_starts_from_the_chosen_call() {
    let source =
        "function inner() {\nfor i in 0..3 { }\n}\nfunction outer() {\ninner()\nprint(1)\n}\nouter()";
    let folder = Folder::new().with("main.nyash", source);
    let ended = folder.nyash().args(["debug", "main.nyash"]).stdin("break inner\nc\nup\nfinish\n").run();
    let places: Vec<_> = ended.stderr.lines().filter(|line| line.starts_with("at ")).skip(1).collect();
    assert_eq!(
        places,
        ["at inner (main.nyash:2)", "at outer (main.nyash:5)", "at <top level> (main.nyash:8)"]
    );
    assert_eq!((ended.status, &*ended.stdout), (0, "1\n"));
}

fn sigterm_at_the_prompt_ends_the_program_in_good_order() {
    let folder = Folder::new().with("main.nyash", "fini { print(\"cleaned\") }\nprint(\"not reached\")");
    let mut terminal = on_terminal(&folder);
    terminal.ask("next");
    terminal.running.signal(libc::SIGTERM);
    assert!(!terminal.until("cleaned").contains("not reached\n"));
    assert_eq!(terminal.status(), -libc::SIGTERM);
}

fn commands_and_the_program_share_a_pipe() {
    let source = "function main(args) {\nlocal line = new ConsoleBox().readLine()\nenv.debug.stop()\nprint(line, args)\nthrow 5\n}";
    let folder = Folder::new().with("main.nyash", source);
    let ended =
        folder.nyash().args(["debug", "-x", "c", "main.nyash", "-x"]).stdin("typed\nline\nc\nc\n").run();
    assert_eq!((ended.status, &*ended.stdout), (1, "typed [-x]\n"));
    let told = "Stopped by env.debug.stop()\nat main (main.nyash:3)\n>   3  env.debug.stop()\n\"typed\"\nUncaught 5\nat main (main.nyash:5)";
    assert!(ended.stderr.contains(told), "{}", ended.stderr);
}

fn a_bad_command_is_refused_and_the_session_goes_on() {
    let cases = [
        ("break 99", "main.nyash has no statement from line 99 on"),
        ("break other.nyash:1", "the program has no file other.nyash"),
        ("break main.nyash:x", "`x` is not the number of a line"),
        ("break totl", "no function named `totl`"),
        ("break 3 if (", "syntax error"),
        ("delete 4", "there is no breakpoint 4"),
        ("delete", "`delete` needs NUMBER"),
        ("frame one", "`frame` needs a number"),
        ("up", "this is the outermost call"),
        ("down", "this is the innermost call"),
        ("task 2", "there is no such task"),
        ("catch some", "`catch` needs all, uncaught or none"),
        ("more", "there is no more"),
        ("contineu", "NameError"),
    ];
    let commands: String = cases.iter().map(|(command, _)| format!("{command}\n")).collect();
    let folder = Folder::new().with("main.nyash", ORDERS);
    let ended = folder.nyash().args(["debug", "main.nyash"]).stdin(commands + "detach\n").run();
    let errors: Vec<_> = ended.stderr.lines().filter_map(|line| line.strip_prefix("error: ")).collect();
    assert_eq!((ended.status, &*ended.stdout, errors.len()), (0, "1275\n", cases.len()), "{}", ended.stderr);
    cases.iter().zip(errors).for_each(|((_, wanted), error)| assert!(error.starts_with(wanted), "{error}"));
    assert!(ended.stderr.contains("There is a command `continue`"));
}
