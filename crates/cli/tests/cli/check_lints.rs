//! The warnings of `nyash check` about code that gives a wrong answer without raising. Each has code that it must pass, too.

use libtest_mimic::Trial;
use serde_json::Value;

use crate::check::of_source;
use crate::once;
use crate::process::{Folder, repository};

pub fn trials() -> Vec<Trial> {
    once![
        misspelt_field,
        new_array_equals_nothing,
        comment_for_division,
        dropped_result,
        or_for_default,
        names_without_brackets,
        dropped_iterator,
        loop_over_pairs,
        backspace_in_regex,
        unknown_types,
        annotations,
        unused_part,
        global_in_a_worker,
        none_in_the_examples_and_benchmarks,
    ]
    .into()
}

/// Each line is a program, after `before`. What follows its ` ⚠ ` is part of its one warning, and without that it has no finding.
#[track_caller]
fn expect(before: &str, programs: &str) {
    let failures = programs.lines().filter_map(|line| {
        let (source, wanted) =
            line.split_once(" ⚠ ").map_or((line, None), |(source, wanted)| (source, Some(wanted)));
        let found = of_source(&format!("{before}\n{source}\n"));
        let is_right = match (&found[..], wanted) {
            ([one], Some(wanted)) => one.contains(" warning ") && one.contains(wanted),
            (found, wanted) => found.is_empty() && wanted.is_none(),
        };
        (!is_right).then(|| format!("{}: {found:?}", line.trim()))
    });
    assert_eq!(failures.collect::<Vec<_>>(), [""; 0]);
}

fn misspelt_field() {
    expect(
        "box Unit { hp = 3 }",
        "box A { hp = 3; hit() { me.hpp = me.hp - 1 } } ⚠ a new field `hpp`, which nothing reads
        box A { birth() { me.hp = 3 } hit() { me.hpp = me.hp - 1 } } ⚠ `hpp`
        box A from Unit { birth() { (me.hpp, me.level) = (1, 2) } } ⚠ `hpp`
        box A from Unit { hit() { me.hpp = 1 } } print(new A().hpp)
        box A from Unit { hpp; hit() { me.hpp = me.hp } }
        box A { birth() { me.vx = 0; me.vy = 0 } speed() { return me.vx } }
        box A { x1 = 0; move() { me.x2 = me.x1 } }",
    );
}

fn global_in_a_worker() {
    expect(
        "global rate = 1\nfunction scale(n) { return n * rate }",
        "rate = 2; print(await WorkerBox.run(scale, 1)) ⚠ `scale` sees only the initial value of `rate`
        function f(n) { return [n].map(fn(m) { scale(m) }) } rate += 1; print(WorkerBox.map([1], f)) ⚠ `f` sees only
        box A { get() { return rate } } function f() { return new A().get() } rate = 2; WorkerBox.run(f) ⚠ `rate`
        print(WorkerBox.map([1], scale))
        rate = 2; print([1].map(scale), await FutureBox.start(fn() { scale(1) }))
        function f(n) { return n + 1 } rate = 2; print(WorkerBox.map([rate], f))
        function f(given) { rate = given; return scale(2) } rate = 2; print(await WorkerBox.run(f, rate))",
    );
}

fn new_array_equals_nothing() {
    expect(
        "local _seen = new SetBox(), _all = [[1, 2]], _map = {}",
        "print(_seen.has([0, 0])) ⚠ a new array is `==` to nothing else
        print(_all.contains([1, 2])) ⚠ a new array
        print(_map[[1, 2]]) ⚠ a new array
        print(_all[0] == [1, 2]) ⚠ a new array
        print({} != _map) ⚠ a new map
        print(_seen.has((0, 0)), _all[0].equals([1, 2]), _map.get(1, []), _all.concat([1]))
        box Grid { has(point) { return true } } print(new Grid().has([0, 0]))",
    );
}

fn comment_for_division() {
    expect(
        "local _total = 9, _parts = [1], _half = 0",
        "local _a = _total // 2 ⚠ this is a comment, not a division
        _half = _half + (_total - _half) // 2 ⚠ not a division
        _half = _total//_parts.length() + 1 ⚠ not a division
        _half = _parts.length() // 2 ⚠ not a division
        local _a = 30 // 60
        local _a = _total // 2 at most
        local _a = _total // pixels
        local _a = _total   // 9
        local _a = _total + _half // 9
        local _a = _total.abs() // 9",
    );
}

fn dropped_result() {
    expect(
        "",
        "function double(x) { x * 2 } ⚠ `double` drops this value
        box P { x = 1; getX() { me.x } } print(new P().getX()) ⚠ `getX` drops this value
        function sign(x) { if x < 0 { -1 } else { 1 } } ⚠ `sign` drops
        function name(x) { match x { 1 => 'one', _ => f'{x}' } } ⚠ `name` drops
        function show(x) { x.isEmpty() or x.pop() }
        function show(x) { match x { 1 => print(x), _ => 0 } }
        function fail(x) { 1 / x } fail(1)
        print(fn(x) { x * 2 }(1))",
    );
}

fn or_for_default() {
    expect(
        "local _name = env.get('NAME') ?? ''",
        "print(_name || 'default') ⚠ this gives a bool
        print(_name.length() or 80) ⚠ this gives a bool
        print(_name || _name.isEmpty(), _name || false, _name ?? 'default')",
    );
}

fn names_without_brackets() {
    expect(
        "function pair() { return (1, 2) }",
        "local a, b = pair(); print(a, b) ⚠ `b` takes the whole value, and `a` is null
        local a, b = (1, 2); print(a, b); a = 3 ⚠ `a` is null
        local a, b = pair(); a = 1; print(a, b)
        local a, b = 0; print(a, b)
        local (a, b) = pair(); print(a, b)",
    );
}

fn dropped_iterator() {
    expect(
        "function numbers() { yield 1 }",
        "numbers() ⚠ this iterator is dropped before it has run
        (0..3).map(fn(n) { print(n) }) ⚠ this iterator is dropped
        box Tree { walk() { yield 1; if [].isEmpty() { me.walk() } } } print(new Tree().walk().sum()) ⚠ is dropped
        local make = fn() { yield 1 }; make() ⚠ is dropped
        [1].map(fn(n) { print(n) }); numbers().forEach(fn(n) { print(n) }); numbers().next()
        local all = [numbers()]; all.remove(0)
        box Job { start() { me.steps = numbers(); return me.steps } } new Job().start()
        print((0..2).flatMap(fn(_) { numbers() }).sum())",
    );
}

fn loop_over_pairs() {
    expect(
        "local _pairs = [('a', 1)], _map = {a: (1, 2)}",
        "for name, age in _pairs { print(name, age) } ⚠ `name` is a position here, and `age` a whole pair
        for key, value in _map.entries() { print(key, value) } ⚠ `key` is a position
        for i, x in (0..3).enumerate() { print(i, x) } ⚠ `i` is a position
        for a, b in (0..3).zip('abc') { print(a, b) } ⚠ `a` is a position
        for (name, age) in _pairs { print(name, age) }
        for i, pair in _pairs { print(i, pair) }
        for row, pair in _pairs { print(row, pair[0]) }
        for row, (name, age) in _pairs { print(row, name, age) }
        for name, point in _map { print(name, point) }",
    );
}

fn backspace_in_regex() {
    expect(
        "",
        r#"print(new RegexBox("\bfoo")) ⚠ is a backspace
        print(new RegexBox(f"\b{1}")) ⚠ is a backspace
        print(new RegexBox(r"\bfoo"), new RegexBox("\\bfoo"), new RegexBox("\x08"), "\b")"#,
    );
}

fn unknown_types() {
    expect(
        "box Point { }",
        "function f(p: Piont) { } ⚠ no type is named `Piont`
        local _all: ArrayBox<int> = [] ⚠ no type is named `int`
        interface Shape { area(): Flaot } ⚠ `Flaot`
        box A<T> { x: T } box B { y: T } ⚠ no type is named `T`
        function f<K>(a: MapBox<K, Point>, b: Integer, c: any, b2: Box, d: TupleBox, e: Iterator<K>): void { }
        enum Tree<T> { Leaf(value), Node(Tree<T>, T) }
        try { print(1) } catch (ZeroDivisonError e) { } ⚠ no type or kind of error is named `ZeroDivisonError`
        try { print(1) } catch (Exception e) { } ⚠ `Exception`
        try { throw new ErrorBox('no', 'NotFound') } catch (NotFound e) { } catch (Point e) { } catch (String e) { }",
    );
}

fn annotations() {
    expect(
        "interface Shape { area() } box Dot implements Shape { size: FloatBox = 0; area() { return 0 } }",
        "function f(x: IntegerBox) { } f(1); f('a') ⚠ `x` is given StringBox, not IntegerBox
        function f(a, s: Shape = null) { } f(1); f(1, new Dot()); f(1, [2]) ⚠ `s` is given ArrayBox<IntegerBox>, not Shape
        box A { birth(n: Integer) { } } print(new A(1.5)) ⚠ `n` is given FloatBox
        box A { put(n: Integer) { } } for a in [new A()] { a.put(true) } ⚠ `n` is given BoolBox
        local f = fn((a, b): TupleBox) { a + b }; f([1, 2]) ⚠ `(a, b)` is given ArrayBox
        function f(): StringBox { return 1 } ⚠ `f` returns IntegerBox, not StringBox
        function f(): ArrayBox { yield 1 } print(f()) ⚠ `f` returns IteratorBox
        local n: IntegerBox = 1; n = 'a'; print(n) ⚠ `n` is given StringBox
        global N: StringBox = 1 ⚠ `N` is given IntegerBox
        new Dot().size = 'big' ⚠ `size` is given StringBox, not FloatBox
        box A { name: StringBox = 1 } ⚠ `name` is given IntegerBox
        function f(x: FloatBox, s: Shape): Shape { return s } f(1, null); f([1.5, 'a'][0], new Dot())
        function f<Dot>(x: Dot, ...rest: IntegerBox) { } f(1, 2, 3)
        function f(x: IntegerBox) { } f(JSONBox.parse('1'))",
    );
}

fn unused_part() {
    expect(
        "",
        "local (a, b) = (1, 2); print(a) ⚠ `b` is never used
        local a = 0, b = 0; (a, b) = (1, 2); print(a) ⚠ `b` is never used
        local (a, _) = (1, 2); for (x, y) in [(a, a)] { }",
    );
}

/// An example may raise on purpose, to show an error.
fn none_in_the_examples_and_benchmarks() {
    let folders = ["examples", "bench"].map(|name| repository().join(name));
    let ended = Folder::new().nyash().args(["check", "--format", "json"]).args(folders).run();
    let mut found: Vec<Value> = serde_json::from_str(&ended.stdout).unwrap();
    found.retain(|finding| !finding["label"].as_str().is_some_and(|label| label.starts_with("raises")));
    assert_eq!(found, [Value::Null; 0]);
}
