//! Uncaught errors as users see them. Every engine must give the one snapshot.

use libtest_mimic::Trial;

use crate::engines::ENGINES;
use crate::process::Folder;

const PROGRAMS: &[(&str, &str)] = &[
    (
        "call_stack",
        "box Cart {
    birth(prices) { me.prices = prices }
    average() { return divide(me.prices.sum(), me.prices.length()) }
}
function divide(a, b) { return a / b }
function main() {
    [[2, 4], []].forEach(fn(prices) { print(new Cart(prices).average()) })
}",
    ),
    (
        "call_stack_through_hot_code",
        "function double(n) { return n * 2 }
function step(n, i) { return i < 50000 ? n : double(n) }
local n = 1
for i in 0..60000 { n = step(n, i) }",
    ),
    ("misspelt_method", "local names = ['Ann']\nprint(names.lenght())"),
    ("misspelt_field", "box Account { owner = 'Ann' }\nprint(new Account().onwer)"),
    ("misspelt_function", "pritn('hello')"),
    ("misspelt_box", "local names = new AraryBox()"),
    ("misspelt_variable", "local total = 0\ntotl += 1"),
    ("wrong_number_of_arguments", "print('text'.substring())"),
    ("method_of_null", "local ages = {Ann: 31}\nprint(ages.get('Bo').abs())"),
    ("thrown_value", "function check(n) { throw f'{n} is too small' }\ncheck(3)"),
    (
        "error_in_finaliser",
        "box Lock { fini() { throw new ErrorBox('stuck') } }\nnew Lock()\nprint('goes on')",
    ),
    ("several_syntax_errors", "let a = 1\nif a === 1 { print(a) }\nprint(a +)"),
];

pub fn trials() -> Vec<Trial> {
    let trials = PROGRAMS.iter().map(|&(name, source)| {
        Trial::test(format!("reports::{name}"), move || {
            let folder = Folder::new().with("shop.nyash", source);
            let report = |&engine| {
                let ended = folder.checking_leaks_on(engine).args(["shop.nyash"]).run();
                assert_eq!(ended.status, 1, "{ended:?}");
                ended.stderr
            };
            let first = report(&ENGINES[0]);
            insta::assert_snapshot!(name, first, source);
            ENGINES[1..].iter().for_each(|engine| assert_eq!(report(engine), first, "on {}", engine.name));
            let build = folder.nyash().args(["build", "shop.nyash"]).run();
            let built = if build.status == 0 { folder.executable("shop").run() } else { build };
            assert_eq!((built.status, built.stderr), (1, first), "in an executable");
            Ok(())
        })
    });
    trials.collect()
}
