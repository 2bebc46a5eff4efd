//! A method or library function written in Rust.
//!
//! Its promises are about its function, so the two cannot be parted: all of it can be read, but nothing can be assigned,
//! and one class's method cannot be cloned into another.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Arity, HostCode, Intrinsic, Signature};
use crate::{Action, ErrorKind, Outcome, Session, Value};

/// The session, the receiver (null for a library function) and the arguments, whose number has been checked.
pub type NativeFunction = dyn Fn(&Session, &Value, &[Value]) -> Outcome + Send + Sync;

pub struct NativeMethod(MethodParts);

/// What a [`NativeMethod`] reads as.
#[derive(Clone)]
pub struct MethodParts {
    pub name: Cow<'static, str>,
    pub arity: Arity,
    pub function: Arc<NativeFunction>,
    /// Without one, the optimiser assumes that the method may keep, change or call all that it can reach.
    pub signature: Option<Signature>,
    pub intrinsic: Option<Intrinsic>,
    /// It is the host's code, which may call back into the session.
    pub host_code: Option<HostCode>,
    /// It is a library function, or also works on the type's name.
    pub ignores_receiver: bool,
}

impl std::ops::Deref for NativeMethod {
    type Target = MethodParts;

    #[inline]
    fn deref(&self) -> &MethodParts {
        &self.0
    }
}

impl NativeMethod {
    /// A result that belongs to another session raises PluginError.
    pub fn new(
        name: impl Into<Cow<'static, str>>,
        arity: impl Into<Arity>,
        function: impl Fn(&Session, &Value, &[Value]) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        let checked = move |session: &Session, this: &Value, args: &[Value]| {
            // It may read a file that the program has written.
            session.send_held()?;
            match session.pinned(|| function(session, this, args))? {
                result if session.owns(&result) => Ok(result),
                _ => Err(session.raise(ErrorKind::Plugin, "a provider gave a value of another session")),
            }
        };
        // SAFETY: the result has been checked.
        unsafe { Self::trusted(name, arity, checked) }
    }

    /// [`Self::new`], without the check of each result, and without [`Session::send_held`] before each call.
    ///
    /// # Safety
    /// The function gives no value of another session.
    pub unsafe fn trusted(
        name: impl Into<Cow<'static, str>>,
        arity: impl Into<Arity>,
        function: impl Fn(&Session, &Value, &[Value]) -> Outcome + Send + Sync + 'static,
    ) -> Self {
        Self(MethodParts {
            name: name.into(),
            arity: arity.into(),
            function: Arc::new(function),
            signature: None,
            intrinsic: None,
            host_code: None,
            ignores_receiver: false,
        })
    }

    /// # Safety
    /// The signature is all that the function does, whatever it is given, in the class that the method is added to.
    pub unsafe fn with_signature(self, signature: Signature) -> Self {
        Self(MethodParts { signature: Some(signature), ..self.0 })
    }

    /// # Safety
    /// The function does just what the intrinsic describes, and its class has the storage that the intrinsic reads.
    pub unsafe fn with_intrinsic(self, intrinsic: Intrinsic) -> Self {
        Self(MethodParts { intrinsic: Some(intrinsic), ..self.0 })
    }

    /// # Safety
    /// The function takes and gives what `code` says, whatever it is given, and does all else through the embedding API.
    pub unsafe fn with_host_code(self, code: HostCode) -> Self {
        let own = self.0.function;
        let mut function: Arc<NativeFunction> =
            Arc::new(move |session, this, args| session.pinned(|| own(session, this, args)));
        if code == HostCode::References {
            function = Arc::new(move |session, this, args| {
                function(session, this, args)
                    .inspect(|result| session.announce(Action::Return, Some(result), &[]))
            });
        }
        Self(MethodParts { host_code: Some(code), function, ..self.0 })
    }

    /// Makes it a library function, or a method that also works on its type's name.
    pub fn ignoring_receiver(self) -> Self {
        Self(MethodParts { ignores_receiver: true, ..self.0 })
    }

    /// The same method of the same class, under another name.
    pub(super) fn alias(&self, name: &'static str) -> Self {
        Self(MethodParts { name: name.into(), ..self.0.clone() })
    }

    #[inline]
    pub fn call(&self, session: &Session, this: &Value, args: &[Value]) -> Outcome {
        (self.function)(session, this, args)
    }
}
