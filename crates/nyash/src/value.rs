//! A host's reference to a value of a session.
//!
//! It is a number in the session's handle table, never a pointer into the heap. So a value that has outlived its
//! session, or is handed to another, is an error and nothing worse.

use std::fmt;
use std::rc::{Rc, Weak};

use nyash_kernel::{self as kernel, Handle};

use crate::binding::with_state;
use crate::convert::Within;
use crate::error::OrError;
use crate::session::{Link, State};
use crate::{Arguments, Error, FromNyash, IntoNyash, Result, Session};

/// Keeps a box alive until it is dropped or its session ends. Clones refer to the same box.
pub struct Value {
    session: Weak<State>,
    handle: Handle,
}

impl Value {
    pub(crate) fn hold(session: &kernel::Session, value: kernel::Value) -> Result<Self> {
        let owner = Link::of(session).ok_or(Error::SessionEnded)?;
        Ok(Self { session: Rc::downgrade(&owner.0), handle: session.handles().insert(value) })
    }

    /// The value itself, if `session` is the one that it belongs to.
    pub(crate) fn inside(&self, session: &kernel::Session) -> Result<kernel::Value> {
        if !std::ptr::eq(self.session()?.kernel(), session) {
            return Err(Error::ForeignValue);
        }
        session.handles().get(self.handle).ok_or(Error::SessionEnded)
    }

    fn session(&self) -> Result<Session> {
        self.session.upgrade().map(Session).ok_or(Error::SessionEnded)
    }

    fn with<R>(&self, work: impl FnOnce(&kernel::Session, &kernel::Value) -> Result<R>) -> Result<R> {
        self.session()?.enter(|session| work(session, &self.inside(session)?))
    }

    /// A copy as a Rust type.
    pub fn to<T: FromNyash>(&self) -> Result<T> {
        self.with(|session, this| T::from_nyash(this, Within(session)))
    }

    /// Calls a function value.
    pub fn call<R: FromNyash>(&self, args: impl Arguments) -> Result<R> {
        self.with(|session, this| crate::session::call(session, args, |args| session.call_value(this, args)))
    }

    pub fn call_method<R: FromNyash>(&self, name: &str, args: impl Arguments) -> Result<R> {
        self.with(|session, this| {
            crate::session::call(session, args, |args| session.call_method(this, name, args))
        })
    }

    /// Reads a public field, a property, or an entry of a map.
    pub fn get<T: FromNyash>(&self, name: &str) -> Result<T> {
        self.with(|session, this| crate::session::call(session, (), |_| session.get_field_named(this, name)))
    }

    /// Assigns a public field, or an entry of a map.
    pub fn set(&self, name: &str, value: impl IntoNyash) -> Result<()> {
        self.with(|session, this| {
            session.set_field_named(this, name, value.into_nyash(Within(session))?).or_error(session)
        })
    }

    pub fn type_name(&self) -> Result<String> {
        self.with(|session, this| Ok(session.type_name(this).to_owned()))
    }

    /// What `print` would show.
    pub fn display(&self) -> Result<String> {
        self.with(|session, this| crate::session::call(session, (), |_| session.display(this)))
    }

    /// Lends the Rust value inside a box of a registered [`crate::Class`].
    pub fn with_state<T: 'static, R>(&self, work: impl FnOnce(&mut T) -> R) -> Result<R> {
        self.with(|session, this| with_state(session, this, work))
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        if let Ok(session) = self.session() {
            session.kernel().handles().retain(self.handle);
        }
        Self { session: self.session.clone(), handle: self.handle }
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        if let Ok(session) = self.session() {
            // A finaliser's error is reported by the session, as any implicit one is.
            _ = session.enter_even_if_halted(|session| Ok(session.handles().release(self.handle)));
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.type_name() {
            Ok(name) => write!(f, "Value({name})"),
            Err(error) => write!(f, "Value({error})"),
        }
    }
}
