//! `nyash check` on the forms that the compiler writes in terms of others: patterns, defaults, spreading, generators and operators.

use libtest_mimic::Trial;

use crate::check::of_source;
use crate::once;
use crate::process::Folder;

pub fn trials() -> Vec<Trial> {
    once![correct_programs_have_no_finding, mistakes_are_errors, one_mistake_hides_no_other].into()
}

fn correct_programs_have_no_finding() {
    for source in [
        "function f(a, b = a * 2, ...rest) { return a + b + rest.length() }\nlocal g = f\nprint(g(1), g(1, 2, 3, 4), f(...[1]))",
        "box B { birth(n = 1) { me.n = n } add(...all) { return me.n + all.sum() } }\nprint(new B(...[]).add(...0..3))",
        "function g(limit = null) { if limit != null { yield limit + 1; yield limit.abs() } }\nprint(g().toArray())",
        "box Leaf { left\n walk() { if me.left != null { yield ...me.left.walk() }; yield 1 } }\nprint(new Leaf().walk().sum())",
        "function g(x) { yield x?.get({ yield 1; 0 }) }\nprint(g(null).count())",
        "function g() { local n = 0, add = fn() { n += 1 }; yield add(); yield n }\nprint(g().toArray())",
        "box V { operator -(o) { return me } }\nlocal all = [new V()], m = {v: new V()}\nall[0] -= new V()\nm.v -= new V()",
        "box V { compareTo(o) { return 0 } }\nlocal all = [new V(), new V()].sort()\nprint(all[0] < all[1])",
        "box P { x = 1 }\nfor each in [new P(), {x: 2}] { local {x} = each; print(x, each?.x) }",
        "box P { }\nlocal all = [{y: 1}, new P()]\nprint(all[0]?.y, all[0].y ?? 0)",
        "local all = [(1, 2)]\nlocal (_, _) = all[0]\nlocal [a, ...b] = all[0]\nprint(a, b, {...[{}][0]})",
        "function g() { yield 1 }\nlocal all = [g()]\nfor x in all[0] { print(x) }\nprint([[1]][0].iterator().next())",
        "global LIMIT = 2\nprint(match (1, 2) { (0, y) => y, [_, LIMIT] => 2 ** LIMIT, _ => null })",
        "box P { x, y\n birth() { (me.x, me.y) = (1, 2) } }\nprint(new P().x + new P().y)",
    ] {
        assert_eq!(
            Folder::new().with("a.nyash", source).nyash().args(["a.nyash"]).run().status,
            0,
            "{source}"
        );
        assert_eq!(of_source(source), [""; 0], "{source}");
    }
}

/// Each is the error of a run too.
fn mistakes_are_errors() {
    for (source, message) in [
        ("print((0..3).mapp(fn(x) { x }))", "no method `mapp` on RangeBox"),
        ("print((0..3).map(fn(x) { x }).length())", "no method `length` on IteratorBox"),
        ("print((0..3).map(fn(x) { x.lenght() }).toArray())", "no method `lenght` on IntegerBox"),
        ("print((0..3).take())", "`RangeBox.take` takes 1 argument, not 0"),
        ("print((0..3).map(5))", "this method takes a function, not IntegerBox"),
        ("print((0..3).zip(5))", "`for` cannot walk IntegerBox"),
        ("print(0..1.5)", "the bounds of a range are integers, not FloatBox"),
        ("print((1, 2).push(3))", "no method `push` on TupleBox"),
        ("local (a, b) = 5; print(a, b)", "this pattern takes a tuple or an array of 2, not IntegerBox"),
        ("local (a, b) = (1, 2, 3); print(a, b)", "not TupleBox<IntegerBox, IntegerBox, IntegerBox>"),
        ("box P { x = 1 } local {y} = new P(); print(y)", "a box with a public field `y`, not P"),
        ("for (a, b) in [(1, 'x')] { print(a, b.lenght()) }", "no method `lenght` on StringBox"),
        ("box P { } print(new P()?.y)", "no field `y` on P"),
        ("function g() { for x in 5 { yield x } } print(g().next())", "`for` cannot walk IntegerBox"),
        ("function g() { yield 1; [].psuh(1) } for x in g() { print(x) }", "no method `psuh` on ArrayBox"),
        ("function f(a, b = 1) { } local g = f; g(1, 2, 3)", "`f` takes 1 or 2 arguments, not 3"),
        ("function f(a = [].psuh()) { } f()", "no method `psuh` on ArrayBox"),
        ("function f(...all) { all.psuh(1) } f(...[1])", "no method `psuh` on ArrayBox"),
        ("[].psuh(...[1])", "no method `psuh` on ArrayBox"),
        ("print(new Absent(...[1]))", "no box named `Absent`"),
        ("print({...[1]})", "`...` in a map takes a map, not ArrayBox"),
        ("box V { operator +(o) { return me } } print(new V() - 1)", "cannot apply `-` to V and IntegerBox"),
        ("box V { compareTo(o) { return true } } print(new V() < 1)", "`compareTo` gives a number"),
    ] {
        assert_eq!(
            Folder::new().with("a.nyash", source).nyash().args(["a.nyash"]).run().status,
            1,
            "{source}"
        );
        let found = of_source(source);
        assert!(
            matches!(&found[..], [one] if one.contains(" error ") && one.contains(message)),
            "{source}: {found:?}"
        );
    }
}

fn one_mistake_hides_no_other() {
    let found = of_source(
        "local (a, b) = 5\nprint(0..'x', a, b)\nprint([]?.x)\nprint([...5])\nprint((0..1).map(1))\n[].psuh()",
    );
    let lines: Vec<_> = found.iter().map(|finding| &finding[..15]).collect();
    assert_eq!(lines, [1, 2, 3, 4, 5, 6].map(|line| format!("a.nyash:{line} error")), "{found:?}");
}
