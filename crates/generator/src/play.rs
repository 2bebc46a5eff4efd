//! Plays a host's [script](crate::script) on ordinary sessions, and writes down all that it sees.
//!
//! The host's functions find their session through a thread-local, as a real host's might. So a step can reach into the
//! program from a function whose types say nothing of that.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use nyash::{Class, Due, Error, FromNyash, Nyash, Result, Session, Value};
use serde_json::Value as Data;

use crate::script::{Action, Step, When};

thread_local! {
    /// The player whose step is under way.
    static CURRENT: RefCell<Option<Rc<Player>>> = const { RefCell::new(None) };
}

fn current() -> Option<Rc<Player>> {
    CURRENT.with_borrow(Clone::clone)
}

fn tick() {
    if let Some(player) = current() {
        player.tick();
    }
}

struct Sentry;

impl Drop for Sentry {
    fn drop(&mut self) {
        tick();
    }
}

/// The name under which the answer is kept.
const ANSWER: &str = "answer";

pub(crate) fn with_player(nyash: Nyash) -> Nyash {
    let data = || current().map(|player| player.answer.borrow().clone()).unwrap_or_default();
    nyash
        .class(
            Class::<Sentry>::new("HostSentry").constructor(|| Sentry).method("tick", |_: &mut Sentry| tick()),
        )
        .function("hostTick", tick)
        .function("hostData", data)
        .function("hostInteger", move || data().as_i64())
        .function("hostValue", || current().ok_or(Error::SessionEnded)?.kept(ANSWER))
}

struct Player {
    session: Session,
    kept: RefCell<BTreeMap<String, Value>>,
    answer: RefCell<Data>,
    /// Each with the ticks that it still lets go by.
    waiting: RefCell<Vec<(u32, Action)>>,
    log: RefCell<String>,
}

/// What the sessions of a script have shown.
#[derive(Default)]
pub(crate) struct Played {
    /// The output, with the outcome of each step in its place.
    pub log: String,
    pub errors: String,
    pub live_cells: usize,
}

/// The sessions are all alive together, and take each step in turn.
pub(crate) fn play(script: &[Step], new_session: impl Fn() -> Result<Session>) -> Result<Played> {
    let mut players = BTreeMap::new();
    for Step(numbers, when, action) in script {
        for number in numbers {
            if !players.contains_key(number) {
                players.insert(number, Rc::new(Player::new(new_session()?)));
            }
            let player = &players[number];
            CURRENT.set(Some(player.clone()));
            match *when {
                When::Now(times) => (0..times).for_each(|_| player.take(action)),
                When::AtTick(ticks) => player.waiting.borrow_mut().push((ticks, action.clone())),
            }
            CURRENT.set(None);
        }
    }
    let mut played = Played::default();
    for (number, player) in players {
        // What it still keeps is left for the end of the session to release.
        let Player { mut session, log, kept: _kept, .. } =
            Rc::into_inner(player).expect("no step is under way");
        let ended = session.end().map_err(|error| error.to_string());
        played.log += &format!("session {number}\n{}{}{ended:?}\n", log.into_inner(), session.take_output());
        played.errors += &session.take_errors();
        played.live_cells += session.live_cells();
    }
    Ok(played)
}

/// Evaluates to a call that is given the actions' values: as copies if all are data, and otherwise as held values.
macro_rules! with_arguments {
    ($player:ident, $actions:ident, |$args:ident| $call:expr) => {
        match $actions.iter().map(as_data).collect::<Option<Vec<_>>>() {
            Some($args) => $call,
            None => {
                let $args =
                    $actions.iter().map(|action| $player.value(action)).collect::<Result<Vec<_>>>()?;
                $call
            }
        }
    };
}

fn as_data(action: &Action) -> Option<&Data> {
    if let Action::Data(data) = action { Some(data) } else { None }
}

impl Player {
    fn new(session: Session) -> Self {
        Self {
            session,
            kept: RefCell::default(),
            answer: RefCell::default(),
            waiting: RefCell::default(),
            log: RefCell::default(),
        }
    }

    fn tick(&self) {
        let is_due =
            |(ticks, _): &mut (u32, Action)| ticks.checked_sub(1).map(|left| *ticks = left).is_none();
        let due: Vec<_> = self.waiting.borrow_mut().extract_if(.., is_due).collect();
        for (_, action) in due {
            self.take(&action);
        }
    }

    /// The result is only copied, so that the host holds no more than the script says.
    fn take(&self, action: &Action) {
        let outcome = match self.evaluate::<Data>(action) {
            Ok(data) => format!("= {data}\n"),
            Err(error) => error.report(false),
        };
        self.log.borrow_mut().extend([self.session.take_output(), outcome]);
    }

    fn kept(&self, name: &str) -> Result<Value> {
        self.kept.borrow().get(name).cloned().ok_or_else(|| Error::new("NotKept", name))
    }

    fn keep(&self, name: &str, value: Value) {
        // Dropping the old one may come back here.
        let old = self.kept.borrow_mut().insert(name.to_owned(), value);
        drop(old);
    }

    fn value(&self, action: &Action) -> Result<Value> {
        self.evaluate(action)
    }

    fn evaluate<R: FromNyash>(&self, action: &Action) -> Result<R> {
        let session = &self.session;
        let nothing = || session.value(())?.to();
        match action {
            Action::Data(data) => session.value(data)?.to(),
            Action::Call(name, args) => with_arguments!(self, args, |args| session.call(name, args)),
            Action::Function(name, arity) => session.function(name, *arity)?.to(),
            Action::CallValue(callee, args) => {
                with_arguments!(self, args, |args| self.value(callee)?.call(args))
            }
            Action::Send(receiver, name, args) => {
                with_arguments!(self, args, |args| self.value(receiver)?.call_method(name, args))
            }
            Action::New(name, args) => with_arguments!(self, args, |args| session.new_box(name, args)?.to()),
            Action::Global(name) => session.global(name),
            Action::SetGlobal(name, value) => {
                match as_data(value) {
                    Some(data) => session.set_global(name, data)?,
                    None => session.set_global(name, self.value(value)?)?,
                }
                nothing()
            }
            Action::Get(holder, name) => self.value(holder)?.get(name),
            Action::Set(holder, name, value) => {
                match as_data(value) {
                    Some(data) => self.value(holder)?.set(name, data)?,
                    None => self.value(holder)?.set(name, self.value(value)?)?,
                }
                nothing()
            }
            Action::Display(value) => session.value(self.value(value)?.display()?)?.to(),
            Action::Keep(name, value) => {
                self.keep(name, self.value(value)?);
                nothing()
            }
            Action::Poll => session.value(session.poll()? != Due::Never)?.to(),
            Action::Kept(name) => self.kept(name)?.to(),
            Action::Answer(value) => {
                self.answer.replace(as_data(value).cloned().unwrap_or_default());
                self.keep(ANSWER, self.value(value)?);
                nothing()
            }
        }
    }
}
