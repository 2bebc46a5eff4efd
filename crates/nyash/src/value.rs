//! A host's reference to a value of a session.
//!
//! It is a number in the session's handle table, never a pointer into the heap. So a value that has outlived its
//! session, or is handed to another, is an error and nothing worse.

use std::fmt;
use std::rc::{Rc, Weak};

use nyash_kernel::{self as kernel, Handle, Slot};
use nyash_model::Symbol;

use crate::binding::with_state;
use crate::convert::Within;
use crate::crossing::{self, MethodName};
use crate::error::{Attempt, OrError};
use crate::session::{Link, State, call};
use crate::{Arguments, Error, FromNyash, IntoNyash, Result, Session};

/// Keeps a box alive until it is dropped or its session ends. Clones refer to the same box.
pub struct Value {
    session: Weak<State>,
    handle: Handle,
    slot: Slot,
}

impl Value {
    pub(crate) fn hold(session: &kernel::Session, value: kernel::Value) -> Result<Self> {
        let owner = Link::of(session).ok_or(Error::SessionEnded)?;
        let handle = crossing::hold(session, value);
        let slot = session.handles().slot(handle).expect("it has just been issued");
        Ok(Self { session: Rc::downgrade(&owner.0), handle, slot })
    }

    /// The value itself, if `session` is the one that it belongs to.
    #[inline]
    pub(crate) fn inside(&self, session: &kernel::Session) -> Result<kernel::Value> {
        if !std::ptr::eq(self.session()?.kernel(), session) {
            return Err(Error::ForeignValue);
        }
        session.handles().get_at(self.slot, self.handle).ok_or(Error::SessionEnded)
    }

    #[inline]
    fn session(&self) -> Result<Session> {
        let Some(state) = self.session.upgrade() else { return Err(Error::SessionEnded) };
        Ok(Session(state))
    }

    #[inline(always)]
    fn with<R>(&self, work: impl FnOnce(&kernel::Session, &kernel::Value) -> Attempt<R>) -> Result<R> {
        self.session()?.enter(
            #[cfg_attr(not(target_family = "wasm"), inline(always))]
            |session| match session.handles().get_at(self.slot, self.handle) {
                Some(this) => work(session, &this),
                None => Err(Error::SessionEnded.into()),
            },
        )
    }

    /// A copy as a Rust type.
    pub fn to<T: FromNyash>(&self) -> Result<T> {
        self.with(|session, this| Ok(T::from_nyash(this, Within(session))?))
    }

    /// Calls a function value.
    #[inline]
    pub fn call<R: FromNyash>(&self, args: impl Arguments) -> Result<R> {
        self.with(|session, this| call(session, args, |args| crossing::call_value(session, this, args)))
    }

    #[inline]
    pub fn call_method<R: FromNyash>(&self, name: &str, args: impl Arguments) -> Result<R> {
        self.with(|session, this| {
            call(session, args, |args| {
                crossing::call_method(session, this, MethodName::new(session, name), args)
            })
        })
    }

    /// Reads a public field, a property, or an entry of a map.
    pub fn get<T: FromNyash>(&self, name: &str) -> Result<T> {
        self.with(|session, this| call(session, (), |_| crossing::get_field(session, this, name)))
    }

    /// Assigns a public field, or an entry of a map.
    pub fn set(&self, name: &str, value: impl IntoNyash) -> Result<()> {
        self.with(|session, this| {
            crossing::set_field(session, this, name, value.into_nyash(Within(session))?)
                .or_boxed_error(session)
        })
    }

    pub fn type_name(&self) -> Result<String> {
        self.with(|session, this| Ok(session.type_name(this).to_owned()))
    }

    /// What `print` would show.
    pub fn display(&self) -> Result<String> {
        self.with(|session, this| call(session, (), |_| crossing::display(session, this)))
    }

    /// Lends the Rust value inside a box of a registered [`crate::Class`].
    pub fn with_state<T: 'static, R>(&self, work: impl FnOnce(&mut T) -> R) -> Result<R> {
        self.with(|session, this| Ok(with_state(session, this, work)?))
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        if let Ok(session) = self.session() {
            session.kernel().handles().retain(self.handle);
        }
        Self { session: self.session.clone(), ..*self }
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        if let Ok(session) = self.session() {
            // A finaliser's error is reported by the session, as any implicit one is.
            _ = session.enter_even_if_halted(|session| Ok(crossing::release(session, self.handle)));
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

/// A method's name that one session has looked up, from [`Session::method`]. It serves for a receiver of any type.
#[derive(Clone, Debug)]
pub struct Method {
    session: Weak<State>,
    name: Box<str>,
    symbol: Option<Symbol>,
}

impl Method {
    pub(crate) fn new(session: &Session, name: &str) -> Self {
        let symbol = MethodName::new(session.kernel(), name).symbol;
        Self { session: Rc::downgrade(&session.0), name: name.into(), symbol }
    }

    /// As [`Value::call_method`].
    #[inline]
    pub fn call<R: FromNyash>(&self, receiver: &Value, args: impl Arguments) -> Result<R> {
        if !self.session.ptr_eq(&receiver.session) {
            return Err(Error::ForeignValue);
        }
        let name = MethodName { text: &self.name, symbol: self.symbol };
        receiver.with(|session, this| {
            call(session, args, |args| crossing::call_method(session, this, name, args))
        })
    }
}
