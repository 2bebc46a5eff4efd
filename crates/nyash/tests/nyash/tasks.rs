//! A host that polls its tasks, and completes futures.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, Mutex, mpsc};
use std::task::Wake;
use std::time::Duration;

use nyash::{Boxed, Class, Completer, Due, Error, Halt, Host, HostFuture, Nyash, Session, Stream, Value};
use serde_json::json;

use crate::surprises::{HOT, on_each_engine};
use crate::{message, output, session};

type Pending<T> = Arc<Mutex<Vec<Completer<T>>>>;

/// With `ask()`, whose completers are kept in order.
fn asking<T: nyash::IntoNyash + Send + 'static>(nyash: Nyash) -> (Nyash, Pending<T>) {
    let pending = Pending::default();
    let kept = pending.clone();
    let ask = move || {
        let (future, completer) = nyash::future();
        kept.lock().unwrap().push(completer);
        future
    };
    (nyash.function("ask", ask), pending)
}

fn next<T>(pending: &Pending<T>) -> Completer<T> {
    pending.lock().unwrap().remove(0)
}

/// Polls for as long as a task is ready.
fn settle(session: &Session) -> Due {
    std::iter::repeat_with(|| session.poll().unwrap()).find(|due| *due != Due::Now).unwrap()
}

#[derive(Default)]
struct GameClock(Cell<Duration>);

impl Host for GameClock {
    fn write(&self, _: Stream, _: &[u8]) -> std::io::Result<()> {
        Ok(())
    }

    fn monotonic_time(&self) -> Duration {
        self.0.get()
    }

    fn sleep(&self, _: Duration) {
        panic!("a poll never sleeps")
    }
}

#[test]
fn a_poll_gives_each_ready_task_one_turn_and_says_when_the_next_is_due() {
    on_each_engine(|nyash| {
        let source = "global steps = 0
            nowait walk = { for i in 0..2 { TimeBox.sleep(0); steps += 1 }; TimeBox.sleep(100); steps = 9 }";
        let clock = Rc::new(GameClock::default());
        let session = nyash.compile(source).unwrap().session_builder().host(clock.clone()).build().unwrap();
        let poll_at = |time| {
            clock.0.set(Duration::from_millis(time));
            (session.poll().unwrap(), session.global::<i64>("steps").unwrap())
        };
        assert_eq!(poll_at(0), (Due::Now, 1));
        assert_eq!(poll_at(0), (Due::In(Duration::from_millis(100)), 2));
        assert_eq!(poll_at(70), (Due::In(Duration::from_millis(30)), 2));
        assert_eq!(poll_at(100), (Due::Never, 9));
    });
}

#[test]
fn a_future_gives_its_value_or_its_error() {
    on_each_engine(|nyash| {
        let (nyash, pending) = asking::<Vec<i64>>(nyash);
        let mut session =
            session(&nyash, "for i in 0..3 { nowait f = print(try { await ask() } catch (e) { e }) }");
        assert_eq!(session.poll().unwrap(), Due::WhenWoken);
        let [first, second, third] = [(); 3].map(|()| next(&pending));
        second.fail(Error::new("Closed", "no answer"));
        drop(third);
        first.complete(vec![1, 2]);
        assert_eq!(settle(&session), Due::Never);
        assert_eq!(
            session.take_output(),
            "Closed: no answer\nCancelledError: the host has given this future up\n[1, 2]\n"
        );
        session.end().unwrap();
        assert_eq!(session.live_cells(), 0);
    });
}

#[test]
fn a_run_waits_for_another_thread() {
    fn doubled(n: i64) -> nyash::Result<HostFuture<i64>> {
        let (future, completer) = nyash::future();
        match n {
            0 => completer.complete(0),
            1.. => drop(std::thread::spawn(move || completer.complete(n * 2))),
            _ => return Err(Error::new("ValueError", "negative")),
        }
        Ok(future)
    }
    on_each_engine(|nyash| {
        let nyash = nyash.function("doubled", doubled);
        let source =
            "print(doubled(0).isReady(), await doubled(1), FutureBox.all([2, 3].map(fn(n) { doubled(n) })))
            try { doubled(-1) } catch (e) { print(e) }";
        assert_eq!(output(&nyash, source), "true 2 [4, 6]\nValueError: negative\n");
    });
    let bare = Nyash::bare().function("doubled", doubled);
    assert_eq!(bare.eval::<i64>("local n = 4; return await doubled(n)").unwrap(), 8);
}

#[test]
fn the_waker_tells_a_sleeping_host() {
    struct Bell(mpsc::Sender<()>);
    impl Wake for Bell {
        fn wake(self: Arc<Self>) {
            _ = self.0.send(());
        }
    }
    let (nyash, pending) = asking::<String>(Nyash::new());
    let session = session(&nyash, "nowait f = print(await ask())");
    let (bell, rung) = mpsc::channel();
    session.set_waker(Arc::new(Bell(bell)).into());
    assert_eq!(session.poll().unwrap(), Due::WhenWoken);
    std::thread::spawn(move || next(&pending).complete("yes".into()));
    rung.recv().unwrap();
    assert_eq!((settle(&session), &*session.take_output()), (Due::Never, "yes\n"));
}

#[test]
fn the_host_learns_that_a_future_is_not_wanted() {
    on_each_engine(|nyash| {
        let (nyash, pending) = asking::<i64>(nyash);
        let source = "global first = ask(), second = ask()
            nowait f = try { await second } cleanup { print('left') }
            function cancel() { first.cancel() }";
        let mut session = session(&nyash, source);
        session.call::<()>("cancel", ()).unwrap();
        settle(&session);
        let [first, second] = [(); 2].map(|()| next(&pending));
        assert_eq!((first.is_wanted(), second.is_wanted()), (false, true));
        first.complete(1);
        session.end().unwrap();
        assert_eq!((second.is_wanted(), session.live_cells(), &*session.take_output()), (false, 0, "left\n"));
        drop(session);
        second.complete(2);
    });
}

#[test]
fn a_panic_in_the_conversion_is_the_futures_error() {
    struct Faulty;
    impl serde::Serialize for Faulty {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("faulty")
        }
    }
    let (nyash, pending) = asking::<Faulty>(Nyash::new());
    let session = session(&nyash, "nowait f = try { await ask() } catch (e) { print(e.kind()) }");
    settle(&session);
    next(&pending).complete(Faulty);
    settle(&session);
    assert_eq!(session.take_output(), "PluginError\n");
}

#[test]
fn a_task_cannot_be_left_inside_the_hosts_function() {
    on_each_engine(|nyash| {
        let nyash = nyash.function("apply", |f: Value| f.call::<Value>(()));
        let source = "nowait other = { TimeBox.sleep(0); print('other') }
            nowait f = apply(fn() { TimeBox.sleep(0); try { await other } catch (e) { e.kind() } })
            print(await f)";
        assert_eq!(output(&nyash, source), "ValueError\nother\n");
    });
}

#[test]
fn a_poll_reports_how_the_run_has_ended() {
    crate::on_each_engine(|nyash| {
        let polled = |body: &str| {
            let program = nyash.compile(format!("nowait f = {{ TimeBox.sleep(0); {body} }}")).unwrap();
            let session = program.session_builder().max_memory(8 << 20).build().unwrap();
            (session.poll(), session.take_errors())
        };
        assert!(matches!(polled("exit(3)").0, Err(Error::Exit(3))));
        let growing = polled("local all = []; loop { all.push([1]) }").0;
        assert!(matches!(growing, Err(Error::Halted(Halt::MemoryLimit))));
        assert!(matches!(polled("throw 'lost'"), (Ok(Due::Never), errors) if errors.contains("lost")));
        assert!(message(session(&nyash, "new ChannelBox().receive()").poll()).starts_with("DeadlockError"));
    });
}

/// Adds up what it is told, in a loop that is hot by the time of the last answer.
const SUM: &str =
    "function sum(n) { local total = 0; for i in 0..n { total = total + await ask() } return total }";

#[test]
fn a_future_may_hold_a_new_kind_of_data() {
    on_each_engine(|nyash| {
        let (nyash, pending) = asking::<serde_json::Value>(nyash);
        let session = session(&nyash, &format!("{SUM}\nnowait f = print(sum({HOT} + 2))"));
        for answer in std::iter::repeat_n(json!(1), HOT as usize).chain([json!("a"), json!([2.5])]) {
            settle(&session);
            next(&pending).complete(answer);
        }
        assert_eq!((settle(&session), session.take_output()), (Due::Never, format!("{HOT}a[2.5]\n")));
    });
}

#[test]
fn a_future_may_hold_a_box_of_the_program() {
    thread_local!(static PENDING: RefCell<Option<Completer<Value>>> = const { RefCell::new(None) });
    let ask = || {
        let (future, completer) = nyash::future();
        PENDING.set(Some(completer));
        future
    };
    // Only what comes through a future is ever given text, or called.
    let source = "box Cell { n = 1 }
        global cell = new Cell(), list = [1]
        function adder() { return fn(x) { x + cell.n } }
        function total(n) { local sum = 0; for i in 0..n { sum += cell.n + list[0] } return sum }
        function watch(n) {
            local sum = 0
            for i in 0..n {
                local given = await ask()
                if given.is('Cell') { given.n = 0.5 } else if given.is('Array') { given[0] = 0.25 }
                if given.is('Function') { print(given('f')) }
                sum += cell.n + list[0]
            }
            print(sum, total(4))
        }
        function begin(n) { nowait f = watch(n) }";
    on_each_engine(|nyash| {
        let mut session = session(&nyash.function("ask", ask), source);
        assert_eq!(session.call::<i64>("total", (HOT,)).unwrap(), 2 * HOT);
        let surprises = [session.global("cell"), session.global("list"), session.call("adder", ())];
        let plain = session.value(0).unwrap();
        session.call::<()>("begin", (HOT + 3,)).unwrap();
        for answer in std::iter::repeat_n(plain, HOT as usize).chain(surprises.map(Result::unwrap)) {
            PENDING.take().unwrap().complete(answer);
            settle(&session);
        }
        assert_eq!(session.take_output(), format!("f0.5\n{} 3\n", 2 * HOT + 3));
        session.end().unwrap();
        assert_eq!(session.live_cells(), 0);
    });
}

#[test]
fn a_method_may_give_a_future_in_a_program_that_names_no_task() {
    struct Dialog;
    struct Choice(i64);
    let dialog = Class::<Dialog>::new("Dialog").method("show", |_: &mut Dialog, n: i64| {
        let (future, completer) = nyash::future();
        match n {
            0 => drop(std::thread::spawn(move || completer.complete(Boxed(Choice(7))))),
            _ => completer.complete(Boxed(Choice(1))),
        }
        future
    });
    let nyash = Nyash::new().class(dialog);
    let nyash = nyash.class(Class::<Choice>::new("Choice").method("number", |this: &mut Choice| this.0));
    let source = "function sum(dialog, n) {
        local total = 0
        for i in 0..n { total += (await dialog.show(n - 1 - i)).number() }
        return total
    }";
    for engine in crate::engines::ENGINES.iter().chain(crate::engines::CHECKED) {
        let session = session(&engine.configure(nyash.clone()), source);
        assert_eq!(session.call::<i64>("sum", (Boxed(Dialog), HOT)).unwrap(), HOT + 6, "{}", engine.name);
    }
}

#[test]
fn the_world_may_change_while_a_task_waits_in_compiled_code() {
    let waits = [
        "TimeBox.sleep(0)",
        "await FutureBox.start(fn() { TimeBox.sleep(0) })",
        "[1].forEach(fn(_) { TimeBox.sleep(0) })",
        "for _ in pauses() { }",
        "{ local gate = new ChannelBox(); nowait f = { TimeBox.sleep(0); gate.close() }; gate.receive() }",
    ];
    for wait in waits {
        let source = format!(
            "box Cell {{ items = [1] }}
            global step = 1, cell = new Cell(), passes = 0
            function pauses() {{ TimeBox.sleep(0); yield 1 }}
            function pass() {{ local old = cell.items; passes += 1; {wait}; return old[0] + cell.items[0] + step }}
            nowait f = {{ local last = 0; for i in 0..{HOT} {{ last = pass() }}; print(last) }}"
        );
        on_each_engine(|nyash| {
            let mut session = session(&nyash, &source);
            while session.global::<i64>("passes").unwrap() < HOT {
                session.poll().unwrap();
            }
            session.set_global("step", "!").unwrap();
            session.global::<Value>("cell").unwrap().set("items", [0.5]).unwrap();
            assert_eq!((settle(&session), &*session.take_output()), (Due::Never, "1.5!\n"), "{wait}");
            session.end().unwrap();
            assert_eq!(session.live_cells(), 0);
        });
    }
}
