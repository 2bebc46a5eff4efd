//! What engines rely on in a program, and no run of one would show.

use nyash_model::hir::{Constant, ExprKind, Function, Statement, Variable};
use nyash_model::{Compiler, NoImports, Program, SourceFile};

use crate::{compile_with, library, program};

fn function<'a>(program: &'a Program, name: &str) -> &'a Function {
    program.functions.iter().find(|function| function.name == name).unwrap()
}

#[test]
fn captures_are_in_the_order_of_declaration_and_shared_only_if_assigned() {
    let program = program("function f(a) { local b, c\n local g = fn() { [c, a, b] }\n b = 1 }");
    let (outer, lambda) = (function(&program, "f"), function(&program, "f.<lambda>"));
    let captures = lambda.captures.iter().map(|capture| match capture.from {
        Variable::Local(id) => (&program[outer.locals[id.0 as usize].name], capture.shared),
        other => panic!("{other:?}"),
    });
    assert_eq!(captures.collect::<Vec<_>>(), [("a", false), ("b", true), ("c", false)]);
    let ExprKind::Array(elements) = &lambda.body.value.as_ref().unwrap().kind else { panic!() };
    let indices = elements.iter().map(|element| match element.kind {
        ExprKind::Variable(Variable::Capture(index)) => index,
        _ => panic!("{element:?}"),
    });
    assert_eq!(indices.collect::<Vec<_>>(), [2, 0, 1]);
}

#[test]
fn a_shared_ancestor_is_inherited_once() {
    let program = program(
        "box D from B, C { d = 4 } box B from A { b = 2 } box C from A { f() { me.c = 3 } } box A from MapBox { a = 1 }",
    );
    let child = &program.boxes[0];
    let fields: Vec<_> = child.fields.iter().map(|field| &program[field.name]).collect();
    assert_eq!(fields, ["MapBox#parent", "a", "b", "c", "d"]);
    let initialisers: Vec<_> = child.initialisers.iter().map(|&id| &*program[id].name).collect();
    assert_eq!(initialisers, ["A.<fields>", "B.<fields>", "D.<fields>"]);
    assert_eq!((child.library_parents.len(), child.conforms_to.len()), (1, 4));
}

#[test]
fn library_types_are_those_that_the_program_names_and_does_not_declare() {
    let program = program("box A from P { } new A() new N() new N() S.f() env.get(1) local L = 1 L.f()");
    let names: Vec<_> = program.library_types.iter().map(|&name| &program[name]).collect();
    assert_eq!(names, ["P", "N", "S"]);
}

#[test]
fn negative_literals_are_constants() {
    let program = program("local a = -1, b = -0.0");
    let constants = program[program.start].body.statements.iter().map(|statement| match statement {
        Statement::Let(_, value) if let ExprKind::Constant(constant) = value.kind => constant,
        other => panic!("{other:?}"),
    });
    assert_eq!(constants.collect::<Vec<_>>(), [Constant::Integer(-1), Constant::Float((-0.0f64).to_bits())]);
}

#[test]
fn a_file_that_uses_the_root_does_not_merge_it_again() {
    let program =
        compile_with("using other\nbox A { }", &[("other", "using main.nyash\nbox B from A { }")]).unwrap();
    assert_eq!(program.boxes.len(), 2);
}

#[test]
fn more_source_leaves_ids_as_they_were() {
    let mut compiler = Compiler::new(library());
    let mut add = |text: &str| {
        assert_eq!(
            compiler
                .add_entry(SourceFile::new("entry", text), &mut NoImports)
                .map_err(|errors| errors.to_string()),
            Ok(())
        );
        compiler.program().functions.iter().map(|function| function.name.clone()).collect::<Vec<_>>()
    };
    let before = add("global g = 1 box A { x = 1 f() { } } function main() { }");
    let after = add("box B from A { override f() { return g } } main()");
    assert_eq!(before, after[..before.len()]);
    assert_eq!(compiler.program().boxes[1].initialisers, compiler.program().boxes[0].initialisers);
}

#[test]
fn a_child_changes_nothing_that_it_shares_with_its_parent_or_its_siblings() {
    let program = program(
        "box A { x\n y\n size: Integer { return 1 }\n f() { } }
        box B from A { weak x\n size\n override f() { } }
        box C from A { z }
        box D from B, C { override f() { } }",
    );
    let fields = |index: usize| {
        let each = program.boxes[index].fields.iter();
        each.map(|field| format!("{}{}", &program[field.name], if field.weak { "?" } else { "" }))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [0, 1, 2, 3].map(|index| fields(index).join(" ")),
        ["x y", "x? y size", "x y z", "x? y size z"]
    );
    let has_property = program.boxes.iter().map(|declared| declared.properties.get("size", 0).is_some());
    assert_eq!(has_property.collect::<Vec<_>>(), [true, false, true, true]);
    let methods = program.boxes.iter().flat_map(|declared| &declared.methods);
    let methods: Vec<_> = methods.map(|method| &*program[method.function].name).collect();
    assert_eq!(methods, ["A.f", "B.f", "A.f", "D.f"]);
}

#[test]
fn fields_are_in_the_order_of_the_parents_whichever_is_the_largest() {
    let program = program(
        "box S { s } box L { a\n b\n c } box T { t\n weak b }
        box X from S, MapBox, L, T { x\n weak a }
        box Y from T, L { }
        box Z from T, X { z }
        box W { w } box V from W, X { weak c }",
    );
    let expected = [
        ("X", "s MapBox#parent a b c t x"),
        ("Y", "t b a c"),
        ("Z", "t b s MapBox#parent a c x z"),
        ("V", "w s MapBox#parent a b c t x"),
    ];
    for (name, order) in expected {
        let fields = &program[program.box_id(name).unwrap()].fields;
        let names: Vec<_> = fields.iter().map(|field| &program[field.name]).collect();
        assert_eq!(names.join(" "), order);
        assert!((0..).zip(names).all(|(slot, name)| fields.locate(name, 0).unwrap().0 == slot), "{name}");
    }
}
