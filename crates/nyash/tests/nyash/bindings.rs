//! The host's closures, types and streams inside a program.

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use nyash::{Boxed, Class, Error, Host, Nyash, Stream, Value};

use crate::{message, on_each_engine, output, session};

#[test]
fn a_host_supplies_hostbridge_and_extern_symbols() {
    on_each_engine(|nyash| {
        let nyash =
            nyash.function("hostbridge.twice", |n: i64| n * 2).function("mem.size-of", |n: i64| n + 1);
        assert_eq!(output(&nyash, r#"print(hostbridge.twice(4), externcall "mem.size-of"(4))"#), "8 5\n");
    });
}

#[test]
fn a_closure_is_a_function() {
    on_each_engine(|nyash| {
        let nyash = nyash
            .function("add", |a: i64, b: i64| a + b)
            .function("add", |a: String| format!("{a}+"))
            .function(
                "root",
                |x: f64| if x < 0.0 { Err(Error::new("DomainError", "negative")) } else { Ok(x.sqrt()) },
            )
            .function("read", |path: String| std::fs::read_to_string(path));
        let source = "
            local sum = 0
            for i in 0..5000 { sum = add(sum, i) }
            print(sum, add('a'), root(4))
            try { root(-1) } catch (DomainError e) { print(e) }
            try { read('') } catch (e) { print(e.kind()) }";
        assert_eq!(output(&nyash, source), "12497500 a+ 2\nDomainError: negative\nIOError\n");
        assert_eq!(
            message(nyash.eval::<()>("add(1, null)")),
            "TypeError: argument 2 of `add`: expected i64, not null"
        );
        assert_eq!(message(nyash.eval::<()>("add()")), "ArgumentError: `add` takes 1 or 2 arguments, not 0");
    });
}

#[test]
fn a_closure_calls_back_and_errors_pass_through_it() {
    on_each_engine(|nyash| {
        let nyash = nyash.function("twice", |f: Value, x: Value| f.call::<Value>((f.call::<Value>((x,))?,)));
        let source = "
            print(twice(fn(x) { [x] }, 1))
            try { twice(fn(x) { x / 0 }, 1) } catch (ZeroDivisionError e) { print('caught') }
            function endless(x) { twice(endless, x) }
            try { endless(1) } catch (StackOverflow e) { print('too deep') }
            try { twice(fn(x) { exit(0) }, 1) } catch (e) { print('not reached') }";
        let builder = nyash.compile(source).unwrap().session_builder().max_memory(8 << 20);
        let run = builder.build_whole_run().unwrap();
        assert_eq!((run.run().unwrap(), run.live_cells()), (0, 0));
        assert_eq!(run.finish().output, "[[1]]\ncaught\ntoo deep\n");
    });
}

struct Counter {
    count: i64,
    drops: Arc<AtomicUsize>,
}

impl Drop for Counter {
    fn drop(&mut self) {
        self.drops.fetch_add(1, SeqCst);
        assert!(self.count != 13, "unlucky");
    }
}

fn with_counter(nyash: Nyash, drops: &Arc<AtomicUsize>) -> Nyash {
    let (drops, seen) = (drops.clone(), drops.clone());
    let class = Class::<Counter>::new("Counter")
        .constructor(move |count: i64| Counter { count, drops: drops.clone() })
        .constructor(|| Err(Error::new("ValueError", "where do I start?")))
        .method("add", |this: &mut Counter, n: i64| this.count += n)
        .method("get", |this: &mut Counter| this.count)
        .method("copy", |this: &mut Counter| Boxed(Counter { count: this.count, drops: this.drops.clone() }))
        .method("visit", |_: &mut Counter, visitor: Value| visitor.call::<()>(()))
        .static_method("drops", move || seen.load(SeqCst));
    nyash.class(class)
}

#[test]
fn a_rust_type_is_a_box_that_drops_on_time() {
    let source = "
        box Loud from Counter { birth() { from Counter.birth(7) } }
        local a = new Counter(1)
        for i in 0..5000 { a.add(1) }
        print(a.copy().get(), Counter.drops(), new Loud().get(), Counter.drops())
        try { new Counter() } catch (e) { print(e) }
        try { a.visit(fn() { a.get() }) } catch (e) { print(e) }
        try { a.visit(fn() { 1 }); a.fini(); a.get() } catch (e) { print(e, Counter.drops()) }";
    on_each_engine(|nyash| {
        let drops = Arc::default();
        assert_eq!(
            output(&with_counter(nyash, &drops), source),
            "5001 1 7 2\nValueError: where do I start?\nValueError: this Counter is in use by one of its methods\n\
             UseAfterFini: this Counter is finalised 3\n"
        );
        assert_eq!(drops.load(SeqCst), 3);
    });
}

#[test]
fn the_host_hands_a_rust_value_in_and_sees_it_change() {
    on_each_engine(|nyash| {
        let drops = Arc::default();
        let session = session(&with_counter(nyash, &drops), "function bump(c) { c.add(2) }");
        let counter = session.value(Boxed(Counter { count: 40, drops: drops.clone() })).unwrap();
        session.call::<()>("bump", (&counter,)).unwrap();
        assert_eq!(counter.with_state(|counter: &mut Counter| counter.count).unwrap(), 42);
        assert_eq!(message(counter.with_state(|_: &mut u8| ())), "TypeError: Counter holds no u8");
        assert_eq!(message(session.value(Boxed(1u8))), "NameError: no class is registered for u8");
        drop(session);
        assert_eq!(drops.load(SeqCst), 1);
    });
}

#[test]
fn a_panic_in_the_host_is_an_error() {
    let source = "
        function hot(i) { return check(i) }
        try { for i in 0..9000 { hot(i) } } catch (e) { print(e) }
        try { new Counter(13).fini() } catch (e) { print(e) }";
    on_each_engine(|nyash| {
        let nyash =
            with_counter(nyash, &Arc::default()).function("check", |i: i64| assert!(i < 8000, "{i}!"));
        assert_eq!(
            output(&nyash, source),
            "PluginError: the host's `check` panicked: 8000!\nPluginError: the host's `fini` panicked: unlucky\n"
        );
    });
}

#[test]
fn a_panic_in_the_hosts_stream_is_an_error() {
    struct Broken;
    impl Host for Broken {
        fn write(&self, _: Stream, bytes: &[u8]) -> io::Result<()> {
            panic!("no room for {} bytes", bytes.len())
        }
    }
    on_each_engine(|nyash| {
        let session =
            nyash.compile("print(1)").unwrap().session_builder().host(Rc::new(Broken)).build().unwrap();
        assert_eq!(
            message(session.run::<()>()),
            "IOError: cannot write the output: the host panicked: no room for 2 bytes"
        );
    });
}

#[test]
fn a_host_cannot_use_the_session_from_its_own_methods() {
    #[derive(Default)]
    struct Meddler(std::cell::RefCell<Option<Value>>);
    impl Host for Meddler {
        fn write(&self, _: Stream, _: &[u8]) -> io::Result<()> {
            let list = self.0.take().unwrap();
            list.call_method::<()>("clear", ()).map_err(|error| io::Error::other(error.to_string()))
        }
    }
    on_each_engine(|nyash| {
        let host = Rc::new(Meddler::default());
        let program = nyash.compile("global list = [1]\nfunction show() { print(list) }").unwrap();
        let session = program.session_builder().host(host.clone()).build().unwrap();
        host.0.replace(Some(session.global("list").unwrap()));
        assert!(message(session.call::<()>("show", ())).contains("from inside a method of its `Host`"));
        assert_eq!(session.global::<Vec<i64>>("list").unwrap(), [1]);
    });
}

#[test]
fn a_cycle_through_the_hosts_state_ends_with_the_session() {
    struct Button(Option<Value>);
    on_each_engine(|nyash| {
        let class = Class::<Button>::new("Button")
            .constructor(|| Button(None))
            .method("onClick", |this: &mut Button, handler: Value| this.0 = Some(handler));
        let source = "box Noisy { fini() { print('fini') } }
            local button = new Button(), noisy = new Noisy()
            button.onClick(fn() { [button, noisy] })";
        assert_eq!(output(&nyash.class(class), source), "fini\n");
    });
}
