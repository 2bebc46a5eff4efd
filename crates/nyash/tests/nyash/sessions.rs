//! Compiling, running, calling, and the lives of sessions and their values.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Barrier;
use std::time::Duration;

use nyash::{Error, Host, Nyash, Place, Program, Stream, Value};

use crate::{message, on_each_engine, session};

#[test]
fn eight_sessions_of_one_runtime_share_nothing() {
    let source = "
        global total = 0
        static box Log { lines = [] }
        function add(n) {
            for i in 0..5000 { total += n }
            Log.lines.push(n)
            print(n, total, Log.lines)
        }";
    on_each_engine(|nyash| {
        let (program, barrier) = (nyash.compile(source).unwrap(), Barrier::new(8));
        let run = |n: i64| {
            let session = program.session().unwrap();
            let calls = [(); 2].map(|()| {
                barrier.wait();
                session.call::<()>("add", (n,))
            });
            calls.into_iter().for_each(Result::unwrap);
            assert_eq!(session.global::<i64>("total").unwrap(), n * 10_000);
            assert_eq!(
                session.take_output(),
                format!("{n} {} [{n}]\n{n} {} [{n}, {n}]\n", n * 5000, n * 10_000)
            );
        };
        std::thread::scope(|scope| (1..=8).for_each(|n| drop(scope.spawn(move || run(n)))));
    });
}

#[test]
fn what_threads_share_is_send_and_sync() {
    fn shared<T: Send + Sync>(_: &T) {}
    let nyash = Nyash::new();
    let (program, error): (Program, Error) = (nyash.compile("").unwrap(), nyash.compile("(").unwrap_err());
    assert!(matches!(error, Error::Compile(_)));
    shared(&(nyash, program, error));
}

#[test]
fn a_host_calls_functions_methods_and_closures() {
    let source = "
        global rate = 2
        box Point { private secret; birth(x) { me.x = x } scaled() { return me.x * rate } toString() { return 'P' } }
        static box Ids { n = 0; next() { me.n += 1; return me.n } }
        function adder(n) { return fn(x) { x + n } }
        function main(args) { print(ConsoleBox.readLine(), env.get('WHO'), env.get('PATH')); return args }";
    on_each_engine(|nyash| {
        let builder = nyash.compile(source).unwrap().session_builder();
        let session = builder.args(["a"]).input("line\r\n").variable("WHO", "Ann").build().unwrap();
        assert_eq!(session.run::<Vec<String>>().unwrap(), ["a"]);
        assert!(matches!(session.run::<()>(), Err(Error::AlreadyRun)));
        assert_eq!(session.take_output(), "line Ann null\n");

        let point = session.new_box("Point", (3,)).unwrap();
        session.set_global("rate", 0.5).unwrap();
        point.set("x", point.get::<i64>("x").unwrap() + 2).unwrap();
        assert_eq!(point.call_method::<f64>("scaled", ()).unwrap(), 2.5);
        assert_eq!((point.type_name().unwrap(), point.display().unwrap()), ("Point".into(), "P".into()));
        assert_eq!(message(point.get::<()>("secret")), "NameError: `secret` is private in Point");
        assert_eq!(session.new_box("Ids", ()).unwrap().call_method::<i64>("next", ()).unwrap(), 1);
        assert_eq!(session.call::<Value>("adder", vec![1]).unwrap().call::<i64>((41,)).unwrap(), 42);
        assert_eq!(session.call::<()>("adder", ()).unwrap_err().kind(), Some("ArgumentError"));
        assert_eq!(session.call::<()>("absent", ()).unwrap_err().kind(), Some("NameError"));
        assert_eq!(session.global::<()>("absent").unwrap_err().kind(), Some("NameError"));
    });
}

#[test]
fn hot_code_takes_types_that_only_the_host_passes() {
    let source = "
        global step = 1
        box Cell { value = 1 }
        global cell = new Cell()
        function twice(x) { return x + x + step + cell.value }
        for i in 0..5000 { twice(i) }";
    on_each_engine(|nyash| {
        let session = session(&nyash, source);
        assert_eq!(session.call::<String>("twice", ("ab",)).unwrap(), "abab11");
        session.set_global("step", 0.5).unwrap();
        assert_eq!(session.call::<f64>("twice", (1,)).unwrap(), 3.5);
        session.global::<Value>("cell").unwrap().set("value", "!").unwrap();
        assert_eq!(session.call::<String>("twice", (1,)).unwrap(), "2.5!");
    });
}

#[test]
fn errors_are_typed_and_the_session_goes_on() {
    let place = |line, column| Place { file: "<script>".into(), line, column };
    on_each_engine(|nyash| {
        let Err(Error::Compile(errors)) = nyash.compile("local a = 1\nb = 2") else { panic!("it compiled") };
        assert_eq!(errors.iter().map(|found| found.0).collect::<Vec<_>>(), [place(2, 1)]);

        let session = session(&nyash, "function f(n) { return 6 / n }\nfunction g(n) { return f(n) }");
        let error = session.call::<i64>("g", (0,)).unwrap_err();
        assert!(error.report(false).contains("at g (<script>:2:"));
        let Error::Raised(exception) = error else { panic!("{error:?}") };
        assert_eq!(exception.kind, "ZeroDivisionError");
        assert_eq!(exception.trace().iter().map(|place| place.line).collect::<Vec<_>>(), [1, 2]);
        assert!(matches!(session.call::<()>("exit", (3,)), Err(Error::Exit(3))));
        assert_eq!(session.call::<i64>("g", (2,)).unwrap(), 3);
    });
}

const NOISY: &str = "box Noisy { fini() { print('fini') } } function same(x) { return x }";

#[test]
fn a_value_holds_its_box_until_the_last_clone_goes() {
    on_each_engine(|nyash| {
        let session = session(&nyash, NOISY);
        let first = session.new_box("Noisy", ()).unwrap();
        let second = first.clone();
        drop(first);
        assert_eq!((&*session.take_output(), session.jit_stats().handles), ("", 1));
        drop(second);
        assert_eq!((&*session.take_output(), session.jit_stats().handles), ("fini\n", 0));
    });
}

#[test]
fn a_value_is_useless_outside_its_session() {
    on_each_engine(|nyash| {
        let (home, other) = (session(&nyash, NOISY), session(&nyash, NOISY));
        let (value, _same_handle) = (home.new_box("Noisy", ()).unwrap(), other.value(1).unwrap());
        assert!(matches!(other.call::<()>("same", (&value,)), Err(Error::ForeignValue)));
        assert_eq!(home.finish().output, "fini\n");
        assert!(matches!(value.clone().display(), Err(Error::SessionEnded)));
        assert!(matches!(other.call::<()>("same", (value,)), Err(Error::SessionEnded)));
    });
}

thread_local! {
    static KEPT: RefCell<Vec<nyash::Session>> = const { RefCell::new(Vec::new()) };
}

#[test]
fn a_session_that_is_dropped_during_a_call_lasts_until_its_end() {
    on_each_engine(|nyash| {
        let nyash = nyash.function("forget", || drop(KEPT.take()));
        let session = session(&nyash, "global word = 'still'\nreturn fn() { forget(); word + ' here' }");
        let closure = session.run::<Value>().unwrap();
        KEPT.set(vec![session]);
        assert_eq!(closure.call::<String>(()).unwrap(), "still here");
        assert!(matches!(closure.call::<()>(()), Err(Error::SessionEnded)));
    });
}

#[test]
fn sessions_may_call_each_other() {
    let source = "function down(n) { return n == 0 ? 0 : down(n - 1) + 1 } function hop(n) { return n == 0 ? down(9000) : other(n - 1) }";
    on_each_engine(|nyash| {
        let other = |n: usize| KEPT.with_borrow(|kept| kept[n % 2].call::<i64>("hop", (n,)));
        let nyash = nyash.function("other", other);
        KEPT.set(vec![session(&nyash, source), session(&nyash, source)]);
        assert_eq!(other(5).unwrap(), 9000);
        KEPT.take();
    });
}

#[test]
fn source_nested_to_the_limit_runs_from_a_small_thread() {
    on_each_engine(|nyash| {
        let source = format!("return {}1{}", "[".repeat(1000), "][0]".repeat(1000));
        let thread =
            std::thread::Builder::new().stack_size(64 << 10).spawn(move || nyash.eval::<i64>(source));
        assert_eq!(thread.unwrap().join().unwrap().unwrap(), 1);
    });
}

#[test]
fn a_runtime_without_providers_has_integers_and_declared_boxes() {
    for engine in crate::engines::ENGINES {
        let nyash = engine.configure(Nyash::bare());
        let source = "box Sum { n = 0; add(x) { me.n += x } } local s = new Sum(); for i in 0..5000 { s.add(i) } return s.n";
        assert_eq!(nyash.eval::<i64>(source).unwrap(), 12_497_500);
        assert_eq!(nyash.eval::<()>("'abc'.length()").unwrap_err().kind(), Some("NameError"));
    }
}

#[test]
fn only_source_with_a_folder_can_use_files() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("seven.nyash");
    std::fs::write(&file, "function seven() { return 7 }").unwrap();
    let source = format!("using {file:?}\nreturn seven()");
    on_each_engine(|nyash| {
        assert!(matches!(nyash.compile(&*source), Err(Error::Compile(_))));
        assert_eq!(
            nyash.eval::<i64>(nyash::Source::from(&source).as_if_at(folder.path().join("a.nyash"))).unwrap(),
            7
        );
    });
}

#[test]
fn a_custom_host_supplies_the_clocks_and_seeds() {
    #[derive(Default)]
    struct Simulated(Cell<Duration>);
    impl Host for Simulated {
        fn write(&self, _: Stream, _: &[u8]) -> std::io::Result<()> {
            Ok(())
        }
        fn unix_time(&self) -> Duration {
            self.0.get()
        }
        fn monotonic_time(&self) -> Duration {
            self.0.get()
        }
        fn sleep(&self, duration: Duration) {
            self.0.set(self.0.get() + duration);
        }
        fn random_seed(&self) -> u64 {
            7
        }
    }
    let source = "TimeBox.sleep(2000)
        return [new DateTimeBox().timestamp(), new RandomBox().random() == new RandomBox().random()].toString()";
    let builder = Nyash::new().compile(source).unwrap().session_builder();
    let session = builder.host(Rc::new(Simulated::default())).build().unwrap();
    assert_eq!(session.run::<String>().unwrap(), "[2, true]");
}

#[test]
fn a_failure_is_not_lost_with_the_result_or_the_output() {
    let nyash = Nyash::new();
    let failing = "function main() { return ResultBox.err('no disk') }";
    assert!(nyash.eval::<()>(failing).unwrap_err().to_string().contains("returned an error: no disk"));
    assert_eq!(nyash.eval::<Result<(), String>>(failing).unwrap(), Err("no disk".into()));
    let unsaved = "box Log { fini() { throw 'disk full' } } global log = new Log(); return 1";
    assert!(nyash.eval::<i64>(unsaved).unwrap_err().to_string().contains("disk full"));
}

/// Any other program's compiled loops need not poll for a signal.
#[test]
fn a_program_has_clean_up_only_if_a_signal_could_lose_some() {
    for (source, has_clean_up) in [
        ("box Plain { } new Plain(); try { } catch { }", false),
        ("new FileBox('notes').write('kept')", false),
        ("env.run('true', [])", false),
        ("env.spawn('true', [])", true),
        ("new TempDirBox()", true),
        ("box Lock { fini() { } }", true),
        ("fn() { try { } cleanup { } }", true),
        ("local x = 1 fini { }", true),
    ] {
        assert_eq!(Nyash::new().compile(source).unwrap().runtime().has_clean_up(), has_clean_up, "{source}");
    }
}
