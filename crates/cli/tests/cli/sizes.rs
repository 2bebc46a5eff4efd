//! The largest programs that the manual promises to run, under a cap on memory and time. The syntax and the model
//! test their own refusals, and `display_of_cycles_and_deep_data.nyash` has the limit on data.

use std::fmt::Display;

use libtest_mimic::Trial;

use crate::engines::{ENGINES, Engine};
use crate::process::{Ended, Folder};

const MANY: usize = 65_000;

pub fn trials() -> Vec<Trial> {
    let long = crate::once![
        many_locals_constants_and_fields,
        long_literals,
        long_functions_and_chains,
        children_share_what_they_inherit
    ];
    let each = crate::on_each_engine![any_call_takes_255_arguments, source_past_a_limit_is_refused];
    long.into_iter().chain(each).collect()
}

/// The caps are far above what is needed, and far below what a quadratic step would take.
fn run(engine: Engine, source: &str) -> Ended {
    let folder = Folder::new().with("main.nyash", source);
    let nyash = folder.on(engine).limited(libc::RLIMIT_DATA, 3 << 30).limited(libc::RLIMIT_CPU, 100);
    nyash.args(["main.nyash"]).run()
}

fn repeated(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

/// The JIT leaves functions this long to the VM, so these two engines are all there are.
#[track_caller]
fn prints(source: &str, line: impl Display) {
    for &engine in ENGINES.iter().filter(|engine| matches!(engine.name, "interpreter" | "vm")) {
        run(engine, source).prints(&format!("{line}\n"));
    }
}

#[track_caller]
fn gives(body: &str, result: impl Display) {
    prints(&format!("function f(x) {{ {body} }} print(f(1))"), result);
}

fn many_locals_constants_and_fields() {
    gives(&(repeated(MANY, |i| format!("local v{i} = x\n")) + "return v0 + v64999"), 2);
    gives(&(repeated(MANY, |i| format!("x = 'k{i}'\n")) + "return x"), "k64999");
    let fields = repeated(MANY, |i| format!("f{i} = {i}\n"));
    prints(&format!("box A {{ {fields} }} local a = new A(); print(a.f1, a.f64999)"), "1 64999");
}

/// A copy of the members for each child would be 400 million entries.
fn children_share_what_they_inherit() {
    const COUNT: usize = 20_000;
    let members =
        repeated(COUNT, |i| format!("f{i} = {i}\nm{i}() {{ return {i} }}\np{i}: Integer {{ return {i} }}\n"));
    let required = repeated(COUNT, |i| format!("m{i}()\n"));
    let common =
        format!("box Large {{ {members} }}\nbox Small {{ s\nt() {{ }} }}\ninterface All {{ {required} }}\n");
    let children: [fn(usize) -> String; 3] = [
        |i| format!("box C{i} from Large implements All {{ own{i}\noverride m{i}() {{ return {i} }} }}\n"),
        |i| format!("box A{i} from Small {{ a }}\nbox C{i} from A{i}, Large {{ }}\n"),
        |i| {
            format!(
                "box A{i} from Large {{ a }}\nbox B{i} from Large {{ b() {{ }} }}\nbox C{i} from A{i}, B{i} {{ }}\n"
            )
        },
    ];
    for child in children {
        let source =
            common.clone() + &repeated(COUNT, child) + "local c = new C7(); print(c.f5, c.m6(), c.p8)";
        prints(&source, "5 6 8");
    }
}

fn long_literals() {
    gives(&format!("return [{}].last()", repeated(MANY, |i| format!("x + {i}, "))), MANY);
    gives(&format!("return {{ {} }}.size()", repeated(MANY, |i| format!("k{i}: x, "))), MANY);
}

fn long_functions_and_chains() {
    let body = repeated(MANY, |i| format!("if x > {i} {{ n += 1 }}\n"));
    gives(&format!("local n = 0; for pass in 0..2 {{ {body} }} return n"), 2);
    gives(&format!("return 0{}", " + x".repeat(MANY)), MANY);
    gives(&format!("return x{}", ".abs()".repeat(MANY)), 1);
    let branches = repeated(MANY, |i| format!(" else if x == {} {{ return {i} }}", MANY - i));
    gives(&format!("if x < 0 {{ }}{branches}"), MANY - 1);
}

fn any_call_takes_255_arguments(engine: Engine) {
    let list = |prefix| (1..=255).map(|i| format!("{prefix}{i}")).collect::<Vec<_>>().join(", ");
    let (names, values) = (list("p"), list(""));
    let source = format!(
        "function f({names}) {{ return p255 }}
        box A {{ birth({names}) {{ me.last = p255 }} m({names}) {{ return p255 }} }}
        local a = new A({values})
        local lambda = fn({names}) {{ p255 }}
        print(f({values}), a.last, a.m({values}), lambda({values}))
        print({values})"
    );
    run(engine, &source).prints(&format!("255 255 255 255\n{}\n", values.replace(',', "")));
}

fn source_past_a_limit_is_refused(engine: Engine) {
    for levels in [nyash_syntax::MAX_NESTING + 1, 1_000_000] {
        run(engine, &format!("{}1{}", "[\n".repeat(levels), "]".repeat(levels)))
            .fails(1, "nested too deeply");
    }
    run(engine, &format!("box A {{ {} }}", repeated(1 << 16, |i| format!("f{i} = 1\n")))).fails(1, "fields");
}
