//! `compile` parses bodies one at a time, and in a large program drops them until they are used. None of that may show.

use std::path::Path;

use nyash_model::{Compiler, SourceFile};

use crate::{Files, compile_with, errors, library, program};

/// Makes a program large.
fn padded(text: &str) -> String {
    format!("{text}\n/*{}*/", " ".repeat(128 << 10))
}

/// Holds `compile` to the compiler of the tools, which parses whole files and keeps every body.
#[track_caller]
fn compiles_as_if_whole(text: &str) {
    let mut whole = Compiler::new(library());
    let diagnostics = whole.add(SourceFile::new("main.nyash", text), &mut Files(&[]));
    let shown = text.trim_end_matches([' ', '*', '/']);
    match compile_with(text, &[]) {
        Ok(program) => {
            assert!(diagnostics.is_empty(), "{diagnostics:?}\n{shown}");
            assert_eq!(program.functions.len(), whole.program().functions.len(), "{shown}");
            // Not in the order in which they were first made.
            for (late, kept) in program.functions.iter().zip(&whole.program().functions).rev() {
                assert_eq!(format!("{late:?}"), format!("{kept:?}"), "{shown}");
            }
        }
        Err(errors) => assert_eq!(format!("{:?}", errors.diagnostics), format!("{diagnostics:?}"), "{shown}"),
    }
}

fn corpus() -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let entries =
        ["tests/conformance", "bench", "examples"].map(|folder| walkdir::WalkDir::new(root.join(folder)));
    let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().into_path());
    let sources = paths.filter(|path| path.extension().is_some_and(|extension| extension == "nyash"));
    sources.filter_map(|path| std::fs::read_to_string(path).ok()).collect()
}

#[test]
fn every_program_of_the_repository_compiles_as_if_whole() {
    let check = || {
        let corpus = corpus();
        assert!(corpus.len() > 100);
        for text in corpus {
            compiles_as_if_whole(&padded(&text));
            // The same with a fault. A broken body may hide a `using`, and with it the error of a missing file.
            for (at, _) in text.match_indices(['{', '}', '"', '(']).step_by(17).take(3) {
                if !text.contains("using") {
                    compiles_as_if_whole(&[&text[..at], &text[at + 1..]].concat());
                }
            }
        }
    };
    std::thread::Builder::new().stack_size(64 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn a_brace_in_a_string_or_a_comment_does_not_end_a_body() {
    for statement in [
        r#"print("}", '}', "\"}", '\\', "{")"#,
        r##"print(r"}\", r#"}"}"#, r'{')"##,
        r##"print(f"}}{a["}"]}{f'{a}"'}{a:#>5}{a:"<3}{{", f'{ {k: "}"}.k }')"##,
        "// }\n# }\n/* } \" */ print(a / 2, a /* ' */ / 3)",
        "local r = 1, elf = 2, éf = 3\nprint(r# }\n, elf\n\"}\")",
        "local elf = 1, éf = 2, ür = 3\nelf\"{\" éf\"{\" ür\"\\\"}\" \u{3000}f\"{a[\"}\"]}\"",
        "print(%{1 => {}}, 1.5e+3/2)",
        "{ using nyashstd }",
        "print(1) } catch (e) { print(e)",
        "// \r print(1)",
    ] {
        compiles_as_if_whole(&padded(&format!("function f(a) {{ {statement}\n}}\nfunction g() {{ f(1) }}")));
        compiles_as_if_whole(&padded(&format!("box B {{ m(a) {{ {statement}\n}}\nn() {{ m(1) }} }}")));
    }
}

#[test]
fn a_large_program_holds_only_the_bodies_that_are_read_or_cannot_be_made_again() {
    let deep = format!("{}1{}", "[".repeat(16), "]".repeat(16));
    let text = format!(
        "function plain(a) {{ return fn() {{ print(a) }} }}
        function mistaken() {{ plain() }}
        function deep() {{ return {deep} }}"
    );
    let pending = |program: &nyash_model::Program| {
        let functions = program.functions.iter().filter(|function| function.body.is_pending());
        functions.map(|function| function.name.clone()).collect::<Vec<_>>()
    };
    assert!(pending(&program(&text)).is_empty());
    let large = program(&padded(&text));
    assert_eq!(pending(&large), ["plain"]);
    assert_eq!(large.functions[0].body.statements.len(), 1);
    assert!(pending(&large).is_empty());
}

#[test]
fn an_error_in_a_body_that_nothing_calls_is_reported() {
    assert!(errors(&padded("function f() { missing }")).to_string().contains("`missing` is not declared"));
    assert!(errors(&padded("function f() { 1 + }")).to_string().contains("expected an expression"));
    for left_out in ["static box Main { main() { 1 + } }", "function main() { 1 + }"] {
        let errors = compile_with("using \"other\"", &[("other", left_out)]).unwrap_err();
        assert!(errors.to_string().contains("expected an expression"), "{errors}");
    }
}
