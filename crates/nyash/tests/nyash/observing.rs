//! What an observer is told.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use nyash::kernel::{Extent, Observer, ObserverMaker, Raised, Session, Value};
use nyash::{Form, MarkId, Nyash, Observation, Program};

/// The lines of the statements that have run, in any session.
#[derive(Clone, Default)]
struct Lines(Arc<Mutex<Vec<u32>>>);

impl Observer for Lines {
    fn statement(&self, session: &Session, mark: MarkId) -> Result<(), Raised> {
        let program = session.program();
        self.0.lock().unwrap().push(program.sources.location(program[mark].span).line);
        Ok(())
    }

    fn for_workers(&self) -> Option<Arc<ObserverMaker>> {
        let lines = self.clone();
        Some(Arc::new(move || Rc::new(lines.clone())))
    }
}

fn run(source: &str, observation: Observation, observer: Rc<dyn Observer>) -> Program {
    let program = Nyash::new().observed(observation).compile(source).unwrap();
    let session = program.session_builder().observer(observer).build_whole_run().unwrap();
    assert_eq!((session.run().unwrap(), session.live_cells()), (0, 0), "{}", session.finish().errors);
    program
}

/// The lines of all statements, and those that ran, in order.
fn lines(source: &str) -> (Vec<u32>, Vec<u32>) {
    let ran = Lines::default();
    let compiled = run(source, Observation::Statements, Rc::new(ran.clone()));
    let program = compiled.runtime().program();
    let mut all: Vec<_> = program.marks.iter().map(|mark| program.sources.location(mark.span).line).collect();
    all.sort_unstable();
    (all, ran.0.lock().unwrap().clone())
}

#[test]
fn a_plain_program_has_no_marks() {
    let program = Nyash::new().compile("for i in 0..2 { try { print(i) } catch { } }").unwrap();
    let mir = program.dump(Form::Mir).unwrap();
    assert!(
        program.runtime().program().marks.is_empty() && !mir.contains("Mark") && !mir.contains("Observe")
    );
}

#[test]
fn each_statement_is_listed_and_reported() {
    let source = "global G = 1
        function unused() {
            print(0)
        }
        for i in 0..2 {
            if i == 0 {
                continue
            } else if i == 1 {
                print(match i {
                    0 => 'no'
                    _ => 'yes'
                })
            }
        }";
    let (all, ran) = lines(&source.replace('\'', "\""));
    assert_eq!(all, [1, 3, 5, 6, 7, 8, 9, 10, 11]);
    assert_eq!(ran, [1, 5, 6, 7, 5, 6, 8, 9, 11, 5]);
}

#[test]
fn a_generator_reports_nothing_while_it_resumes_nor_does_the_prelude() {
    let source = "function numbers() {
            local n = 1
            yield n
            yield n + 1
        }
        print(numbers().take(5).toArray())";
    assert_eq!(lines(source), (vec![2, 3, 4, 6], vec![6, 2, 3, 4]));
}

#[test]
fn a_worker_has_an_observer_of_its_own() {
    let source = "function work() {
            return 1
        }
        print(await WorkerBox.run(work))";
    assert_eq!(lines(source).1, [4, 2]);
}

#[derive(Default)]
struct Log(RefCell<String>);

impl Observer for Log {
    fn statement(&self, _: &Session, _: MarkId) -> Result<(), Raised> {
        Ok(())
    }

    fn enter(&self, session: &Session, extent: Extent, value: &Value) {
        *self.0.borrow_mut() += &match extent {
            Extent::Call(id) => format!("({} ", session.program()[id].name),
            Extent::Variable(_) => format!("({} ", value.as_integer().unwrap()),
            Extent::Catch(_) => "(catch ".into(),
        };
    }

    fn leave(&self, _: &Session) {
        self.0.borrow_mut().push(')');
    }

    fn assign(&self, _: &Session, _: nyash::LocalId, value: &Value) {
        *self.0.borrow_mut() += &format!("={} ", value.as_integer().unwrap());
    }

    fn raised(&self, _: &Session, _: &Value, _: nyash::Span) {
        self.0.borrow_mut().push('!');
    }
}

#[test]
fn extents_nest_however_code_is_left() {
    let source = "function f(a) { local b = 2; b = 3; loop { local c = 4; break }; throw b }
        try { f(1) } catch { }";
    let log = Rc::new(Log::default());
    run(source, Observation::Frames, log.clone());
    assert_eq!(*log.0.borrow(), "(<top level> (catch (f (1 (2 =3 (4 )!)))))");
}
