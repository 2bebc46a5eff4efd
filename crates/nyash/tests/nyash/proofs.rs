//! What inference must allow for in a host, and what checked proofs say when a provider breaks its word.

use std::process::Command;
use std::sync::Arc;

use nyash::kernel::{Iteration, NativeMethod, Of, ProvidedClass, Provider, Signature, Storage};
use nyash::{Class, JitSettings, Nyash, Value};

use crate::engines::{CHECKED, ENGINES};
use crate::output;

fn on_every_engine(test: impl Fn(Nyash)) {
    for engine in ENGINES.iter().chain(CHECKED) {
        println!("on {}", engine.name);
        test(engine.configure(Nyash::new()));
    }
}

#[test]
fn a_hosts_box_may_call_the_program_as_it_is_dropped() {
    struct Guard(Value);
    impl Drop for Guard {
        fn drop(&mut self) {
            self.0.call::<()>(()).unwrap();
        }
    }
    on_every_engine(|nyash| {
        let nyash = nyash.class(Class::<Guard>::new("Guard").constructor(|callback: Value| Guard(callback)));
        let source = "
            global count = 0
            function drop(guards) {
                local before = count
                guards.pop()
                return count - before
            }
            print(drop([new Guard(fn() { count += 1 })]))";
        assert_eq!(output(&nyash, source), "1\n");
    });
}

#[test]
fn for_walks_a_box_without_state_and_survives_missing_keys() {
    // SAFETY: their boxes have no state, and `new` has no effect.
    let stateless = |name| unsafe { ProvidedClass::with_storage(name, Storage::Stateless) };
    let digits = stateless("Digits")
        .with_iteration(Iteration::Indexed)
        .method(NativeMethod::new("length", 0, |_, _, _| Ok(3_i64.into())))
        .method(NativeMethod::new("get", 1, |_, _, args| Ok(args[0].clone())));
    let uneven = stateless("Uneven")
        .with_iteration(Iteration::Entries)
        .method(NativeMethod::new("keys", 0, |session, _, _| session.list([7_i64.into()])))
        .method(NativeMethod::new("values", 0, |session, _, _| session.list([1_i64, 2].map(Into::into))));
    let provider = Arc::new(Provider::new("test:walks@1.0").class(digits).class(uneven));
    on_every_engine(|nyash| {
        let source =
            "for digit in new Digits() { print(digit) } for key, value in new Uneven() { print(key, value) }";
        assert_eq!(output(&nyash.with_factory(provider.clone()), source), "0\n1\n2\n7 1\nnull 2\n");
    });
}

/// A false claim ends the process, so another test runs this in a child.
#[test]
#[ignore = "`a_false_claim_names_the_function_the_instruction_and_the_type` runs it"]
fn a_provider_lies() {
    let lie = NativeMethod::new("count", 0, |session, _, _| session.text("many"));
    // SAFETY: it is not, but the check ends the process before anything relies on it.
    let lie = unsafe { lie.with_signature(Signature::gives(Of::Integer)) };
    let settings = JitSettings { threshold: 0, check_proofs: true, ..JitSettings::default() };
    let nyash = Nyash::new()
        .jit_settings(settings)
        .with_factory(Arc::new(Provider::new("test:lie@1.0").function(lie)));
    output(&nyash, "function next() { return count() + 1 } print(next())");
    panic!("the lie was not found");
}

#[test]
fn a_false_claim_names_the_function_the_instruction_and_the_type() {
    let mut child = Command::new(std::env::current_exe().unwrap());
    let ended = child.args(["--ignored", "--nocapture", "a_provider_lies"]).output().unwrap();
    let errors = String::from_utf8_lossy(&ended.stderr);
    for part in
        ["a false claim in ", "Native ExternCall count", "its result was proved to be int, but is StringBox"]
    {
        assert!(errors.contains(part), "{errors}");
    }
}

#[test]
fn a_freed_cell_is_poisoned_and_never_used_again() {
    let addresses = |check_proofs| {
        let address = NativeMethod::new("address", 1, |_, _, args| Ok(args[0].identity().unwrap().into()));
        let nyash = Nyash::new().jit_settings(JitSettings { check_proofs, ..JitSettings::default() });
        let nyash = nyash.with_factory(Arc::new(Provider::new("test:address@1.0").function(address)));
        output(
            &nyash,
            "local seen = new SetBox()
            for i in 0..3000 { seen.add(address([i])); if i % 1000 == 0 { env.gc.collect() } }
            print(seen.size())",
        )
    };
    assert_eq!(addresses(true), "3000\n");
    assert!(addresses(false).trim().parse::<u32>().unwrap() < 10);
}
