//! What files of several packages see of each other, and which reads of globals are tested.

use nyash_model::hir::ExprKind;
use nyash_model::walk::walk_program;
use nyash_model::{CompileErrors, LoadError, Loader, Package, Program, SourceFile};

use crate::{Files, compile_with, library, program};

/// A file whose name starts with `md` is of another package.
struct Packages<'a>(Files<'a>);

impl Loader for Packages<'_> {
    fn find(&mut self, target: &str, importer: &str) -> Result<String, LoadError> {
        self.0.find(target, importer)
    }

    fn read(&mut self, name: &str) -> Result<Vec<u8>, LoadError> {
        self.0.read(name)
    }

    fn package(&self, name: &str) -> Package {
        Package { id: name.starts_with("md").into(), ..Package::default() }
    }
}

fn with_package(text: &str) -> Result<Program, CompileErrors> {
    let files = [
        ("md", "using md.tokens\nbox Parser { }\nglobal limit = 1\nfunction trim(s) { return ours(s) }"),
        ("md.tokens", "enum Token { Rule }\ninterface Reader { }"),
    ];
    let root = SourceFile::new("main.nyash", format!("using md\nfunction ours(s) {{ }}\n{text}"));
    nyash_model::compile(root, &mut Packages(Files(&files)), library())
}

/// The messages of the mistakes that raise when they are reached.
fn failures(mut program: Program) -> Vec<String> {
    let mut messages = Vec::new();
    walk_program(&mut program, |expr| {
        if let ExprKind::Fail { message, .. } = expr.kind {
            messages.push(message);
        }
    });
    messages.into_iter().map(|message| program[message].to_owned()).collect()
}

#[test]
fn another_package_is_reached_only_through_an_alias() {
    let qualified = "box P from md.Parser implements md.Reader { }\nmatch md.trim(md.limit) { md.Rule => 1 }";
    let mut program = with_package(qualified).unwrap();
    let (ours, mut calls_ours) = (program.function_id("ours", 1).unwrap(), false);
    walk_program(&mut program, |expr| calls_ours |= matches!(expr.kind, ExprKind::Call(id, _) if id == ours));
    assert!(!calls_ours && failures(program).is_empty());

    for (text, spelling) in [
        ("new Parser()", "md.Parser"),
        ("Parser.make()", "md.Parser"),
        ("trim(1)", "md.trim"),
        ("Token::Rule", "md.Token"),
        ("print(limit)", "md.limit"),
        ("box P from Parser { }", "md.Parser"),
        ("box P implements Reader { }", "md.Reader"),
        ("match 1 { Parser => 1, _ => 2 }", "md.Parser"),
        ("match 1 { Rule => 1, _ => 2 }", "md.Token::Rule"),
    ] {
        let said =
            with_package(text).map_or_else(|errors| errors.to_string(), |program| failures(program).concat());
        assert!(said.contains(&format!("write `{spelling}`")), "{text}: {said}");
    }
}

#[test]
fn a_box_of_another_package_gains_no_method() {
    let errors = with_package("static function md.Parser.more() { }").unwrap_err();
    assert!(errors.to_string().contains("belongs to another package"), "{errors}");
}

#[test]
fn only_code_that_an_initialiser_may_run_tests_a_global() {
    for (text, tests) in [
        ("global A = 1, B = f()\nfunction f() { return A }", 0),
        ("global A = f(), B = 1\nfunction f() { return 1 }\nfunction hot() { return A + B }", 0),
        ("global A = new S(), B = 1\nbox S { hot() { return A + B } }", 0),
        ("static box Main { n = 0\nmain() { return B } }\nglobal B = 1", 0),
        ("global f = fn(n) { f(n) + B }, B = 1", 0),
        ("global A = f(), B = 1\nfunction f() { return B }", 1),
        ("global A = new S().get(), B = 1\nbox S { get() { return B } }", 1),
        ("global f = fn() { B }, A = f(), B = 1", 1),
    ] {
        assert_eq!(failures(program(text)).len(), tests, "{text}");
    }
}

#[test]
fn many_files_may_declare_one_name() {
    let count = 5000;
    let text = "private function helper() { }\nbox Parser { f() { helper(); return new Parser() } }";
    let names: Vec<_> = (0..count).map(|index| format!("file{index}")).collect();
    let files: Vec<_> = names.iter().map(|name| (&**name, text)).collect();
    let root: String = names.iter().map(|name| format!("using {name}\nnew {name}.Parser()\n")).collect();
    assert_eq!(compile_with(&root, &files).unwrap().boxes.len(), count);
}
