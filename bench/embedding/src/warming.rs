//! What a host feels of compiling: in its slowest frame, and in the sessions that it makes of one program.

use std::time::{Duration, Instant};

use nyash::{Backend, Nyash, Program, Session};

const BOXES: i64 = 10_000;
const FRAMES: usize = 200;
const SESSIONS: usize = 100;
/// Each starts from a new program. The least of them is given, since a busy machine also makes a frame slow.
const ROUNDS: usize = 5;

const WORLD: &str = "
    box Vector {
        birth(x, y) { me.x = x; me.y = y }
        plus(other) { return new Vector(me.x + other.x, me.y + other.y) }
        times(factor) { return new Vector(me.x * factor, me.y * factor) }
    }
    box Ball {
        birth(n) {
            me.place = new Vector(n % 100 * 1.0, n / 100 * 1.0)
            me.speed = new Vector(n % 7 - 3.0, 0.0)
            me.bounces = 0
        }
        update() {
            me.speed = me.speed.plus(new Vector(wind(), -0.2))
            me.place = me.place.plus(me.speed.times(0.1))
            if me.place.y < 0.0 {
                me.place.y = -me.place.y
                me.speed.y = -0.9 * me.speed.y
                me.bounces += 1
            }
            return me.bounces
        }
    }
    function request(passes) {
        local ball = new Ball(1234)
        for i in 0..passes { ball.update() }
        return ball.bounces
    }";

fn compile(backend: Backend) -> Program {
    Nyash::new().backend(backend).sandbox(true).function("wind", || 0.01).compile(WORLD).unwrap()
}

fn start(program: &Program) -> Session {
    program.session_builder().timeout(Duration::from_secs(10)).max_memory(256 << 20).build().unwrap()
}

fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}

/// The time of each frame, the shortest first, and the sum of the answers.
fn frames(backend: Backend) -> (Vec<f64>, i64) {
    let session = start(&compile(backend));
    let balls: Vec<_> = (0..BOXES).map(|n| session.new_box("Ball", (n,)).unwrap()).collect();
    let (mut times, mut bounces) = (Vec::new(), 0);
    for _ in 0..FRAMES {
        let start = Instant::now();
        for ball in &balls {
            bounces += ball.call_method::<i64>("update", ()).unwrap();
        }
        times.push(milliseconds_since(start));
    }
    times.sort_by(f64::total_cmp);
    (times, bounces)
}

pub fn report_frames() {
    println!("{:26}{:>13}{:>13}", "ms for a frame", "slowest", "median");
    let answer = frames(Backend::Vm).1;
    for backend in [Backend::default(), Backend::Vm] {
        let (mut slowest, mut median) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..ROUNDS {
            let (times, bounces) = frames(backend);
            assert_eq!(bounces, answer);
            slowest = slowest.min(times[FRAMES - 1]);
            median = median.min(times[FRAMES / 2]);
        }
        println!("{:26}{slowest:13.2}{median:13.2}", format!("nyash-{backend}"));
    }
}

pub fn report_sessions() {
    let request = |session: &Session| session.call::<i64>("request", (20_000,)).unwrap();
    let answer = request(&start(&compile(Backend::Vm)));
    println!("{:26}{:>13}{:>13}{:>13}", "a session for a request", "ms", "compiled", "compile ms");
    for backend in [Backend::default(), Backend::Vm] {
        let program = compile(backend);
        for number in 1..=SESSIONS {
            let began = Instant::now();
            let session = start(&program);
            assert_eq!(request(&session), answer);
            let stats = session.jit_stats();
            drop(session);
            let time = milliseconds_since(began);
            if number == 1 || number == SESSIONS {
                let name = format!("nyash-{backend}, number {number}");
                println!("{name:26}{time:13.2}{:13}{:13.2}", stats.compiled, stats.compile_ms);
            }
        }
    }
}
