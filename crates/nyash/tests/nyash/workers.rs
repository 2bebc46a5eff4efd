//! Workers under a host: its limits, its sandbox and its crossings cover them.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use nyash::kernel::CapturedHost;
use nyash::{Error, Halt, Nyash, Result};

use crate::{message, on_each_engine, output, session};

const MEGABYTE: usize = 1 << 20;

fn under_limit(nyash: &Nyash, source: &str) -> Result<i64> {
    nyash.compile(source).unwrap().session_builder().max_memory(32 * MEGABYTE).build().unwrap().run()
}

#[test]
fn the_time_limit_ends_workers_and_theirs() {
    let source = "function spin() { local n = 0; loop { n = n ^ 1 } }
        function chatter() { loop { print('x' * 1000) } }
        function nest() { await WorkerBox.run(spin) }
        FutureBox.all([WorkerBox.run(nest), WorkerBox.run(chatter)])";
    on_each_engine(|nyash| {
        let program = nyash.compile(source).unwrap();
        let session = program.session_builder().timeout(Duration::from_millis(50)).build().unwrap();
        assert!(matches!(session.run::<()>(), Err(Error::Halted(Halt::Timeout))));
    });
}

#[test]
fn the_memory_limit_covers_all_workers_together() {
    let holding = |count: usize| {
        format!(
            "function hold(held, done) {{
                local pieces = []
                for i in 0..100 {{ pieces.push(new BufferBox(50000)) }}
                held.send(true); done.receive()
                return pieces.length()
            }}
            local held = new ChannelBox(), done = new ChannelBox(), all = []
            for i in 0..{count} {{ all.push(WorkerBox.run(hold, held, done)); held.receive() }}
            done.close()
            return FutureBox.all(all).sum()"
        )
    };
    let queueing = "function f(channel) { loop { channel.send('x' * 100000) } }
        await WorkerBox.run(f, new ChannelBox(1000000))";
    on_each_engine(|nyash| {
        assert_eq!(under_limit(&nyash, &holding(4)).unwrap(), 400);
        for source in [&holding(8), queueing] {
            assert!(matches!(under_limit(&nyash, source), Err(Error::Halted(Halt::MemoryLimit))), "{source}");
        }
    });
}

#[test]
fn memory_comes_back_when_a_worker_ends() {
    let source = "function f(bytes) { return new BufferBox(bytes.length()) }
        local bytes = new BufferBox(2000000)
        for i in 0..30 { bytes = await WorkerBox.run(f, bytes) }
        return bytes.length()";
    on_each_engine(|nyash| assert_eq!(under_limit(&nyash, source).unwrap(), 2_000_000));
}

#[test]
fn shared_channels_that_only_hold_each_other_are_freed() {
    let source = "function share(channel) { }
        local kept = new ChannelBox()
        await WorkerBox.run(share, kept)
        for i in 0..100 {
            local own = new ChannelBox(), first = new ChannelBox(), second = new ChannelBox()
            own.send(own); first.send([second]); second.send(first)
            kept.send((own, first))
            for channel in [own, second] { channel.send('x' * 1000000) }
            if i > 0 { kept.receive() }
        }
        local (own, _) = kept.receive()
        return own.receive().receive().length()";
    assert_eq!(under_limit(&Nyash::new(), source).unwrap(), 1_000_000);
}

#[test]
fn a_memory_limit_allows_32_workers() {
    let source = "function f(channel) { channel.receive() }
        local channel = new ChannelBox(), all = []
        for i in 0..33 { all.push(WorkerBox.run(f, channel)) }
        channel.close()
        try { await all.pop() } catch (MemoryError e) { return FutureBox.all(all).length() }";
    assert_eq!(under_limit(&Nyash::new(), source).unwrap(), 32);
}

#[test]
fn a_worker_inherits_the_sandbox_and_the_environment() {
    let source = "function f() { return env.get('NAME') + env.args()[0] } return await WorkerBox.run(f)";
    let run = |nyash: Nyash| {
        let program = nyash.compile(source).unwrap();
        program.session_builder().variable("NAME", "Ann").args(["!"]).build().unwrap().run::<String>()
    };
    assert_eq!(run(Nyash::new()).unwrap(), "Ann!");
    assert!(message(run(Nyash::new().sandbox(true))).contains("the sandbox has no files"));
}

#[test]
fn lines_of_workers_stay_whole_and_in_order() {
    let source =
        "function f(letter) { for i in 0..300 { ConsoleBox.write(letter); ConsoleBox.write(f'{i}\\n') } }
        FutureBox.all(['a', 'b', 'c'].map(fn(letter) { WorkerBox.run(f, letter) }))";
    on_each_engine(|nyash| {
        let mut next = BTreeMap::new();
        for line in output(&nyash, source).lines() {
            let count = next.entry(line[..1].to_owned()).or_insert(0);
            assert_eq!(line[1..], count.to_string());
            *count += 1;
        }
        assert_eq!(Vec::from_iter(next.into_values()), [300; 3]);
    });
}

#[test]
fn what_a_host_passes_reaches_a_worker_that_is_running() {
    let source = "global jobs = new ChannelBox(), answers = new ChannelBox()
        function twice(x) { local sum = x; for i in 0..5000 { sum = x + x } return sum }
        function serve(jobs, answers) { for job in jobs { answers.send(twice(job)) } }
        function ask(x) { jobs.send(x); return answers.receive() }
        WorkerBox.run(serve, jobs, answers)";
    on_each_engine(|nyash| {
        let session = session(&nyash, source);
        assert_eq!(session.call::<i64>("ask", (2,)).unwrap(), 4);
        assert_eq!(session.call::<f64>("ask", (0.25,)).unwrap(), 0.5);
        assert_eq!(session.call::<String>("ask", ("ab",)).unwrap(), "abab");
    });
}

#[test]
fn a_worker_calls_the_functions_of_the_host() {
    on_each_engine(|nyash| {
        let nyash = nyash.function("double", |n: i64| 2 * n);
        let source = "function f(n) { return double(n) } print(WorkerBox.map([1, 2], f))";
        assert_eq!(output(&nyash, source), "[2, 4]\n");
    });
}

#[test]
fn at_the_prompt_a_worker_runs_the_initialisers_of_earlier_entries() {
    on_each_engine(|nyash| {
        let mut prompt = nyash.prompt(Rc::new(CapturedHost::default()), None).unwrap();
        prompt.enter("global rate = [3]").unwrap();
        prompt.enter("global broken = 1 / 0").unwrap_err();
        prompt.enter("function f(n) { return n * rate[0] }; rate = [5]").unwrap();
        assert_eq!(prompt.enter("WorkerBox.map([1, 2], f)").unwrap().unwrap(), "[3, 6]");
    });
}
