//! Whatever a host passes in or changes once code is hot, the answers stay right.
//!
//! Most cases are tried at each [`Moment`]: between two calls, and from the host's own code in the middle of a hot loop.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use nyash::{Class, Error, Nyash, Session, Value};
use serde_json::json;

use crate::engines::{CHECKED, ENGINES, Engine};
use crate::message;

/// More calls or passes than the default threshold.
pub const HOT: i64 = 5000;

pub fn on_each_engine(test: impl Fn(Nyash)) {
    // With this threshold, a loop is entered midway.
    let midway = Engine { name: "jit-checked-midway", threshold: Some(3), ..CHECKED[0] };
    for engine in ENGINES.iter().chain(CHECKED).chain([&midway]) {
        println!("on {}", engine.name);
        test(engine.configure(Nyash::new()));
    }
}

type Surprise = Box<dyn FnOnce()>;

thread_local! {
    static SURPRISE: RefCell<Option<Surprise>> = const { RefCell::new(None) };
    static TICKS_LEFT: Cell<i64> = const { Cell::new(0) };
}

fn tick() {
    if TICKS_LEFT.replace(TICKS_LEFT.get() - 1) == 0
        && let Some(surprise) = SURPRISE.take()
    {
        surprise();
    }
}

struct Sentry;

impl Drop for Sentry {
    fn drop(&mut self) {
        tick();
    }
}

struct Clock;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Moment {
    BetweenCalls,
    InFunction,
    InMethod,
    InConstructor,
    InDrop,
}

const MOMENTS: [(Moment, &str); 5] = [
    (Moment::BetweenCalls, ""),
    (Moment::InFunction, "tick()"),
    (Moment::InMethod, "clock.tick()"),
    (Moment::InConstructor, "new Clock(0)"),
    (Moment::InDrop, "new Sentry()"),
];

/// A loop evaluates `probe`, which gives `before` until the host has sprung its surprise, and then `after`. An error shows
/// as its kind. `prepare` runs first, and gives the surprise.
#[track_caller]
fn survives<F: FnOnce(&Session) + 'static>(
    declarations: &str,
    probe: &str,
    [before, after]: [&str; 2],
    prepare: impl Fn(&Session) -> F,
) {
    on_each_engine(|nyash| {
        let clock = Class::<Clock>::new("Clock")
            .constructor(|| Clock)
            .constructor(|_: i64| {
                tick();
                Clock
            })
            .method("tick", |_: &mut Clock| tick());
        let nyash = nyash
            .function("tick", tick)
            .class(clock)
            .class(Class::<Sentry>::new("Sentry").constructor(|| Sentry));
        for (moment, statement) in MOMENTS {
            let source = format!(
                "{declarations}
                function watch(passes) {{
                    local clock = new Clock()
                    local seen = []
                    for i in 0..passes {{
                        local earlier = try {{ {probe} }} catch (e) {{ e.kind() }}
                        {statement}
                        local later = try {{ {probe} }} catch (e) {{ e.kind() }}
                        if i >= passes - 2 {{ seen.push(f'{{earlier}}'); seen.push(f'{{later}}') }}
                    }}
                    return seen
                }}"
            );
            let session = Rc::new(crate::session(&nyash, &source));
            let surprise = prepare(&session);
            let watch = || session.call::<Vec<String>>("watch", (HOT,)).unwrap();
            assert_eq!(watch(), [before; 4], "{moment:?}");
            if moment == Moment::BetweenCalls {
                surprise(&session);
            } else {
                let session = session.clone();
                SURPRISE.set(Some(Box::new(move || surprise(&session))));
                TICKS_LEFT.set(HOT - 2);
                assert_eq!(watch(), [before, after, after, after], "{moment:?}");
            }
            assert_eq!(watch(), [after; 4], "{moment:?}");
            assert_eq!(session.take_errors(), "");
        }
    });
}

fn global(session: &Session, name: &str) -> Value {
    session.global(name).unwrap()
}

const CAT: &str =
    "box Cat { birth(age) { me.age = age } grow(by) { me.age += by } older() { return me.age + 1 } }
    global cat = new Cat(3)";

#[test]
fn a_global_gets_another_value_or_type() {
    survives("global n = 1", "n + 1", ["2", "6"], |_| |session| session.set_global("n", 5).unwrap());
    survives("global n = 1", "n + 1", ["2", "a1"], |_| |session| session.set_global("n", "a").unwrap());
}

#[test]
fn a_field_gets_a_new_type() {
    survives(CAT, "cat.older()", ["4", "1.5"], |_| |session| global(session, "cat").set("age", 0.5).unwrap());
}

#[test]
fn a_box_that_was_held_all_along_gets_a_new_type_through_its_method() {
    survives(CAT, "cat.age * 2", ["6", "6.5"], |session| {
        let cat = global(session, "cat");
        move |_| cat.call_method("grow", (0.25,)).unwrap()
    });
}

#[test]
fn a_box_gives_way_to_one_of_a_class_that_the_program_never_makes() {
    let declarations = format!("{CAT}\nbox Dog {{ name = 'Pochi'; age = 20 }}");
    survives(&declarations, "cat.age + 1", ["4", "21"], |_| {
        |session| session.set_global("cat", session.new_box("Dog", ()).unwrap()).unwrap()
    });
}

#[test]
fn a_box_is_finalised_in_a_program_without_finalisers() {
    survives(CAT, "cat.age", ["3", "UseAfterFini"], |_| {
        |session| global(session, "cat").call_method("fini", ()).unwrap()
    });
}

#[test]
fn a_box_is_finalised_while_a_frame_borrows_it() {
    on_each_engine(|nyash| {
        let source =
            format!("{CAT}\nfunction pat(pet) {{ tick(); local age = pet.age; pet = null; return age }}");
        let session = crate::session(&nyash.function("tick", tick), &source);
        let cat = global(&session, "cat");
        let doomed = cat.clone();
        SURPRISE.set(Some(Box::new(move || doomed.call_method("fini", ()).unwrap())));
        TICKS_LEFT.set(HOT);
        (0..HOT).for_each(|_| assert_eq!(session.call::<i64>("pat", (&cat,)).unwrap(), 3));
        assert!(message(session.call::<i64>("pat", (&cat,))).starts_with("UseAfterFini"));
    });
}

#[test]
fn dropping_a_held_box_runs_a_finaliser_that_changes_a_type() {
    survives("global n = 1; box Last { fini() { n = 0.5 } }", "n + 1", ["2", "1.5"], |session| {
        let last = session.new_box("Last", ()).unwrap();
        move |_| drop(last)
    });
}

#[test]
fn a_static_box_gets_a_new_type() {
    survives("static box Rates { tax = 2 }", "Rates.tax * 2", ["4", "abab"], |_| {
        |session| session.new_box("Rates", ()).unwrap().set("tax", "ab").unwrap()
    });
}

#[test]
fn an_array_gains_a_new_type_or_is_emptied() {
    survives("global all = [1]", "all.last() + all.length()", ["2", "2.5"], |session| {
        let all = global(session, "all");
        move |_| all.call_method("push", (0.5,)).unwrap()
    });
    survives("global all = [1]", "all.get(0) == null", ["false", "true"], |_| {
        |session| global(session, "all").call_method("clear", ()).unwrap()
    });
}

#[test]
fn a_map_that_serves_as_a_record_changes_its_keys() {
    survives("global point = {x: 1, y: 2}", "point.y + 1", ["3", "1.5"], |_| {
        |session| {
            let point = global(session, "point");
            point.call_method::<()>("clear", ()).unwrap();
            point.set("y", 0.5).unwrap();
        }
    });
}

#[test]
fn a_function_that_nothing_calls_changes_a_type() {
    survives("global n = 1; function spoil() { n = [7] }", "n", ["1", "[7]"], |_| {
        |session| session.call("spoil", ()).unwrap()
    });
}

#[test]
fn a_closure_changes_what_it_shares() {
    let declarations = "function pair() { local n = 1; return [fn() { n }, fn(to) { n = to }] }
        global both = pair()";
    survives(declarations, "both[0]() + 1", ["2", "a1"], |_| {
        |session| global(session, "both").call_method::<Value>("get", (1,)).unwrap().call(("a",)).unwrap()
    });
}

#[test]
fn a_property_and_a_display_form_run_only_for_the_host() {
    let declarations = "global n = 1
        box Spy { peek: Any { n = 0.5; return 0 }
            toString() { n = 'a'; return 'spy' } }";
    let spy = |session: &Session| session.new_box("Spy", ()).unwrap();
    survives(declarations, "n + 1", ["2", "1.5"], |_| move |session| spy(session).get("peek").unwrap());
    survives(declarations, "n + 1", ["2", "a1"], |_| move |session| drop(spy(session).display().unwrap()));
}

#[test]
fn a_value_in_use_outlives_the_place_that_the_host_overwrites() {
    on_each_engine(|nyash| {
        let source = "box Cat { birth(name) { me.name = name * 20 } }
            global cat = new Cat('a')
            function watch(passes) {
                local total = 0
                for i in 0..passes { local name = cat.name; tick(); total += name.length() }
                return total
            }";
        let session = Rc::new(crate::session(&nyash.function("tick", tick), source));
        let inner = session.clone();
        SURPRISE.set(Some(Box::new(move || {
            inner.set_global("cat", inner.new_box("Cat", ("bc",)).unwrap()).unwrap()
        })));
        TICKS_LEFT.set(HOT - 2);
        assert_eq!(session.call::<i64>("watch", (HOT,)).unwrap(), (HOT - 1) * 20 + 40);
    });
}

#[test]
fn hot_functions_and_methods_take_new_types() {
    on_each_engine(|nyash| {
        let source = "function twice(x) { return x + x }
            function first(all) { return all[0] + 1 }
            box Cat { age() { return 3 } } box Dog { age() { return 'old' } }
            box Vet { ask(pet) { return pet.age() + 1 } }
            function apply(f) { return f() + 1 }
            function one() { return 1 } function half() { return 0.5 }";
        let session = crate::session(&nyash, source);
        let [cat, dog, vet] = ["Cat", "Dog", "Vet"].map(|name| session.new_box(name, ()).unwrap());
        let [one, half] = ["one", "half"].map(|name| session.function(name, 0).unwrap());
        let twice = session.function("twice", 1).unwrap();
        for n in 0..HOT {
            assert_eq!(twice.call::<i64>((n,)).unwrap(), 2 * n);
            assert_eq!(session.call::<i64>("first", ([n],)).unwrap(), n + 1);
            assert_eq!(vet.call_method::<i64>("ask", (&cat,)).unwrap(), 4);
            assert_eq!(session.call::<i64>("apply", (&one,)).unwrap(), 2);
        }
        assert_eq!(twice.call::<String>(("ab",)).unwrap(), "abab");
        assert_eq!(session.call::<f64>("twice", (0.25,)).unwrap(), 0.5);
        assert_eq!(twice.call::<()>(((),)).unwrap_err().kind(), Some("TypeError"));
        assert_eq!(session.call::<f64>("first", ([0.5],)).unwrap(), 1.5);
        assert_eq!(session.call::<String>("first", (["a"],)).unwrap(), "a1");
        assert_eq!(vet.call_method::<String>("ask", (&dog,)).unwrap(), "old1");
        assert_eq!(session.call::<f64>("apply", (&half,)).unwrap(), 1.5);
        cat.call_method::<()>("fini", ()).unwrap();
        assert_eq!(message(vet.call_method::<()>("ask", (&cat,))), "UseAfterFini: this Cat is finalised");
    });
}

#[test]
fn a_hosts_function_gives_a_new_type_late() {
    on_each_engine(|nyash| {
        let nyash = nyash
            .function("data", |n: i64| if n < HOT { json!(1) } else { json!("a") })
            .function("maybe", |n: i64| (n < HOT).then_some(1))
            .function("fallible", |n: i64| if n < HOT { Ok(1) } else { Err(Error::new("Late", "")) })
            .function("either", |n: i64, early: Value, late: Value| if n < HOT { early } else { late });
        let source = "function last(passes) {
            local seen = null
            for n in 0..passes + 1 {
                seen = [data(n) + 1, maybe(n) ?? 0.5, try { fallible(n) } catch (e) { e.kind() }, either(n, 1, 0.5) + 1]
            }
            return seen
        }";
        let seen: serde_json::Value = crate::session(&nyash, source).call("last", (HOT,)).unwrap();
        assert_eq!(seen, json!(["a1", 0.5, "Late", 1.5]));
    });
}

#[test]
fn the_hosts_class_is_made_only_as_a_parent() {
    for statement in ["kid.tick()", "new Kid()"] {
        on_each_engine(|nyash| {
            let class =
                Class::<Sentry>::new("Sentry").constructor(|| Sentry).method("tick", |_: &mut Sentry| tick());
            let source = format!(
                "box Kid from Sentry {{ birth() {{ from Sentry.birth() }} }}
                global list = [1], kid = new Kid()
                function work() {{ local old = list; {statement}; return old[0] + list[0] }}"
            );
            let session = Rc::new(crate::session(&nyash.class(class), &source));
            let own = session.clone();
            SURPRISE.set(Some(Box::new(move || own.set_global("list", [0.5]).unwrap())));
            TICKS_LEFT.set(HOT);
            let sums: Vec<f64> = (0..HOT + 2).map(|_| session.call("work", ()).unwrap()).collect();
            assert_eq!(sums[HOT as usize - 1..], [2.0, 1.5, 1.0]);
        });
    }
}

#[test]
fn a_hosts_function_exits_late() {
    on_each_engine(|nyash| {
        let nyash = nyash.function("check", |n: i64| if n < HOT { Ok(n) } else { Err(Error::Exit(3)) });
        let session = crate::session(&nyash, "global n = 0; function spin() { loop { n = check(n) + 1 } }");
        assert!(matches!(session.call::<()>("spin", ()), Err(Error::Exit(3))));
        assert_eq!(session.global::<i64>("n").unwrap(), HOT);
    });
}

#[test]
fn the_sessions_of_one_program_have_hosts_that_differ() {
    on_each_engine(|nyash| {
        let source = "global step = 1
            function walk(start, passes) { local at = start; for i in 0..passes { at = start + step } return at }";
        let program = nyash.compile(source).unwrap();
        let walk =
            |session: &Session, start| session.call::<serde_json::Value>("walk", (start, HOT)).unwrap();
        let first = program.session().unwrap();
        assert_eq!(walk(&first, json!(1)), json!(2));
        let second = program.session().unwrap();
        second.set_global("step", 0.5).unwrap();
        assert_eq!(walk(&second, json!(1)), json!(1.5));
        assert_eq!(walk(&program.session().unwrap(), json!("a")), json!("a1"));
        assert_eq!(walk(&first, json!(1)), json!(2));
        drop(first);
        assert_eq!(walk(&second, json!("a")), json!("a0.5"));
    });
}
