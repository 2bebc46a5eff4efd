//! Held functions and methods, the clock of a call, and what the host's types promise the optimiser.

use std::time::{Duration, Instant};

use nyash::kernel::{Callee, HostCode, Iteration, Of, ProvidedClass, Provider, Signature};
use nyash::{Boxed, Class, Error, Halt, Nyash, Value};

use crate::{message, on_each_engine, session};

#[test]
fn a_held_function_is_the_one_of_its_arity() {
    on_each_engine(|nyash| {
        let session = session(&nyash, "function f(a) { return a + 1 } function f(a, b) { return a * b }");
        let (one, two) = (session.function("f", 1).unwrap(), session.function("f", 2).unwrap());
        assert_eq!(one.call::<i64>((4,)).unwrap(), 5);
        assert_eq!(two.call::<String>(("ab", 2)).unwrap(), "abab");
        assert_eq!(message(one.call::<()>(())), "ArgumentError: `f` takes 1 argument, not 0");
        assert_eq!(message(session.function("f", 3)), "ArgumentError: `f` takes 1 or 2 arguments, not 3");
        assert_eq!(message(session.function("g", 0)), "NameError: the program has no function `g`");
        drop(session);
        assert!(matches!(one.call::<i64>((4,)), Err(Error::SessionEnded)));
    });
}

#[test]
fn a_held_method_serves_any_receiver_of_its_session() {
    on_each_engine(|nyash| {
        let source = "box A { size() { return 7 } } box B { }";
        let (own, other) = (session(&nyash, source), session(&nyash, source));
        let (size, array) = (own.method("size"), own.value([1, 2]).unwrap());
        assert_eq!(size.call::<i64>(&own.new_box("A", ()).unwrap(), ()).unwrap(), 7);
        assert_eq!(size.call::<i64>(&array, ()).unwrap(), 2);
        assert_eq!(own.method("join").call::<String>(&array, ("+",)).unwrap(), "1+2");
        assert_eq!(
            message(size.call::<()>(&own.new_box("B", ()).unwrap(), ())),
            "NameError: no method `size` on B"
        );
        assert!(matches!(size.call::<()>(&other.new_box("A", ()).unwrap(), ()), Err(Error::ForeignValue)));
    });
}

#[test]
fn each_call_of_each_session_has_its_own_clock() {
    let program = Nyash::new().compile("function short() { } function spin() { loop { } }").unwrap();
    let with_limit = |limit| program.session_builder().timeout(limit).build().unwrap();
    let limit = Duration::from_millis(30);
    let (patient, hasty) = (with_limit(Duration::from_secs(3600)), with_limit(limit));
    hasty.call::<()>("short", ()).unwrap();
    std::thread::sleep(2 * limit);
    let start = Instant::now();
    assert!(matches!(hasty.call::<()>("spin", ()), Err(Error::Halted(Halt::Timeout))));
    assert!(start.elapsed() >= limit);
    patient.call::<()>("short", ()).unwrap();

    // The timer's thread ends for want of sessions, and the next starts another.
    drop((patient, hasty));
    std::thread::sleep(Duration::from_millis(300));
    assert!(matches!(with_limit(limit).call::<()>("spin", ()), Err(Error::Halted(Halt::Timeout))));
}

/// What the optimiser is told of the function `f`.
fn signature(nyash: Nyash) -> Option<Signature> {
    let program = nyash.compile("").unwrap();
    let function = program.runtime().registry().externs().find(|function| function.name == "f").unwrap();
    assert_eq!(function.signature, None, "no signature allows for calling back");
    program.runtime().host_signature(function.host_code.unwrap())
}

#[test]
fn a_function_promises_what_its_types_do() {
    #[derive(serde::Serialize)]
    struct Metres(i64);

    let gives = |result| Some(Signature::gives(result));
    assert_eq!(signature(Nyash::new().function("f", |n: Vec<i64>| n.len())), gives(Of::Integer));
    assert_eq!(signature(Nyash::new().function("f", || ())), gives(Of::Null));
    assert_eq!(signature(Nyash::new().function("f", || "text")), gives(Of::Text));
    assert_eq!(signature(Nyash::new().function("f", || Ok::<_, Error>(0.5))), gives(Of::Float));
    assert_eq!(
        signature(Nyash::new().function("f", || Some(true))),
        gives(Of::Either(&[Of::Bool, Of::Null]))
    );
    assert_eq!(signature(Nyash::new().function("f", || vec![String::new()])), gives(Of::List(&Of::Text)));
    assert_eq!(signature(Nyash::new().function("f", || Metres(1))), gives(Of::Foreign));
    assert_eq!(signature(Nyash::new().function("f", |_: i64, _: Value| 1)), None);
    assert_eq!(signature(Nyash::new().function("f", || Err::<Value, _>(Error::AlreadyRun))), None);
}

#[test]
fn nothing_is_promised_where_a_copy_may_run_a_providers_code() {
    let walked = ProvidedClass::new("Walked").with_iteration(Iteration::Indexed);
    for class in [walked, ProvidedClass::new("ArrayBox"), ProvidedClass::new("MapBox")] {
        let nyash = Nyash::new().with_factory(std::sync::Arc::new(Provider::new("test").class(class)));
        assert_eq!(signature(nyash.function("f", |n: Vec<i64>| n)), None);
    }
}

#[test]
fn a_class_promises_what_its_types_do() {
    let class = Class::<u8>::new("Byte")
        .constructor(|| 0)
        .constructor(|_: Value| 0)
        .method("get", |this: &mut u8| *this)
        .method("copy", |this: &mut u8| Boxed(*this));
    let program = Nyash::new().class(class).compile("").unwrap();
    let runtime = program.runtime();
    let id = runtime.registry().get_class("Byte").unwrap();
    let method = |name| match runtime.resolve_method(id, name, 0, None) {
        Callee::Native(method) => method.host_code.unwrap(),
        _ => panic!("no method {name}"),
    };
    let behaviour = &runtime.class(id).behaviour;
    assert!(behaviour.is_host_class());
    assert_eq!(runtime.class_made_by(behaviour.host_constructor(0).unwrap()), Some(id));
    assert_eq!(behaviour.host_constructor(1), Some(HostCode::References));
    assert_eq!(method("get"), HostCode::Data(Of::Integer));
    assert_eq!(runtime.class_made_by(method("copy")), Some(id));
}
