//! Rust closures and types as library functions and boxes.
//!
//! Every way into the host's code passes through [`guarded`], so a panic there becomes a PluginError and never unwinds
//! through an engine. What the types of a closure's parameters and result promise goes to the optimiser as its
//! [`HostCode`].

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};

use nyash_kernel::{
    self as kernel, BoxLifecycle, ErrorKind, HostCode, NativeMethod, NyashBox, ProvidedClass, Raised,
};

use crate::convert::{Within, for_each_arity};
use crate::error::OrError;
use crate::{Error, FromNyash, IntoNyash, Result};

/// Tells [`Returns`] of a plain value from that of a `Result`, so that the compiler can choose between them.
pub enum Plain {}
pub enum Fallible {}

/// What a host's closure may give in place of a `T`: a `Result` of it, whose error is raised in the program.
pub trait Returns<T, Kind> {
    #[doc(hidden)]
    fn into_result(self) -> Result<T>;
}

impl<T> Returns<T, Plain> for T {
    fn into_result(self) -> Result<T> {
        Ok(self)
    }
}

impl<T, E: Into<Error>> Returns<T, Fallible> for Result<T, E> {
    fn into_result(self) -> Result<T> {
        self.map_err(Into::into)
    }
}

/// What a host's function or method may give: a value for the program or a [`crate::HostFuture`], or a `Result` of one.
pub trait Answer<Kind> {
    #[doc(hidden)]
    const IS_FUTURE: bool = false;

    #[doc(hidden)]
    fn answer(self, within: Within) -> Result<kernel::Value>;

    #[doc(hidden)]
    fn promise() -> HostCode;
}

impl<T: IntoNyash> Answer<Plain> for T {
    #[inline]
    fn answer(self, within: Within) -> Result<kernel::Value> {
        self.into_nyash(within)
    }

    fn promise() -> HostCode {
        T::promise()
    }
}

impl<T: IntoNyash, E: Into<Error>> Answer<Fallible> for Result<T, E> {
    #[inline]
    fn answer(self, within: Within) -> Result<kernel::Value> {
        self.map_err(Into::into)?.into_nyash(within)
    }

    fn promise() -> HostCode {
        T::promise()
    }
}

/// A closure of up to eight [`FromNyash`] parameters.
pub trait HostFunction<Parameters>: Send + Sync + 'static {
    type Output;
    #[doc(hidden)]
    const ARITY: usize;
    #[doc(hidden)]
    fn takes_data() -> bool;
    #[doc(hidden)]
    fn call(&self, within: Within, name: &str, args: &[kernel::Value]) -> Result<Self::Output>;
}

/// A closure of a `&mut T` and up to eight [`FromNyash`] parameters.
pub trait HostMethod<T, Parameters>: Send + Sync + 'static {
    type Output;
    #[doc(hidden)]
    const ARITY: usize;
    #[doc(hidden)]
    fn takes_data() -> bool;
    #[doc(hidden)]
    fn call(
        &self,
        within: Within,
        name: &str,
        this: &kernel::Value,
        args: &[kernel::Value],
    ) -> Result<Self::Output>;
}

macro_rules! closures {
    ($($type:ident $name:ident),*) => {
        impl<Closure, Output, $($type: FromNyash),*> HostFunction<($($type,)*)> for Closure
        where
            Closure: Fn($($type),*) -> Output + Send + Sync + 'static,
        {
            type Output = Output;
            const ARITY: usize = <[&str]>::len(&[$(stringify!($name)),*]);

            fn takes_data() -> bool {
                true $(&& $type::is_data())*
            }

            #[inline]
            fn call(&self, _within: Within, _name: &str, args: &[kernel::Value]) -> Result<Output> {
                let mut _args = args.iter().enumerate();
                Ok(self($(parameter::<$type>(_within, _name, _args.next())?),*))
            }
        }

        impl<Closure, T: 'static, Output, $($type: FromNyash),*> HostMethod<T, ($($type,)*)> for Closure
        where
            Closure: Fn(&mut T, $($type),*) -> Output + Send + Sync + 'static,
        {
            type Output = Output;
            const ARITY: usize = <[&str]>::len(&[$(stringify!($name)),*]);

            fn takes_data() -> bool {
                true $(&& $type::is_data())*
            }

            #[inline]
            fn call(&self, within: Within, _name: &str, this: &kernel::Value, args: &[kernel::Value]) -> Result<Output> {
                let mut _args = args.iter().enumerate();
                $(let $name = parameter::<$type>(within, _name, _args.next())?;)*
                with_state(within.0, this, |state| self(state, $($name),*))
            }
        }
    };
}

for_each_arity!(closures);

#[inline]
fn parameter<T: FromNyash>(within: Within, name: &str, next: Option<(usize, &kernel::Value)>) -> Result<T> {
    let (index, value) = next.expect("the kernel has checked the number of arguments");
    T::from_nyash(value, within).map_err(|mut error| {
        if let Error::Raised(exception) = &mut error {
            exception.message = format!("argument {} of `{name}`: {}", index + 1, exception.message);
        }
        error
    })
}

/// Runs the host's code for a program.
#[inline]
pub(crate) fn guarded<T>(
    session: &kernel::Session,
    name: &str,
    run: impl FnOnce() -> Result<T>,
) -> Result<T, Raised> {
    let result = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
        let message = format!("the host's `{name}` panicked: {}", panic_message(&*panic));
        Err(Error::of_kind(ErrorKind::Plugin, message))
    });
    let value = result.map_err(|error| error.raise(session))?;
    // The host may have swallowed the end of the run, which it met while calling back.
    session.poll().map(|()| value)
}

pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let owned = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(owned).unwrap_or("no message")
}

pub(crate) fn native_function<P, K, F>(name: &str, label: String, function: F) -> NativeMethod
where
    F: HostFunction<P, Output: Answer<K>>,
{
    let method = NativeMethod::new(name.to_owned(), F::ARITY, move |session, _, args| {
        guarded(session, &label, || function.call(Within(session), &label, args)?.answer(Within(session)))
    });
    promising(method, F::takes_data(), F::Output::promise())
}

pub(crate) fn gives_future<P, K, F: HostFunction<P, Output: Answer<K>>>(_: &F) -> bool {
    F::Output::IS_FUTURE
}

/// `gives` is the promise of the type of the method's result.
fn promising(method: NativeMethod, takes_data: bool, gives: HostCode) -> NativeMethod {
    // SAFETY: the host's closure is handed only its converted arguments and its own state, so it reaches the session
    // through this crate alone. The traits are sealed, and `convert::promise` says which types it trusts.
    unsafe { method.with_host_code(if takes_data { gives } else { HostCode::References }) }
}

/// A Rust type as a box. The value is dropped when its box is finalised, so `Drop` is its `fini`.
pub struct Class<T> {
    pub(crate) name: String,
    pub(crate) class: ProvidedClass,
    pub(crate) gives_futures: bool,
    state: PhantomData<fn(T)>,
}

impl<T: 'static> Class<T> {
    pub fn new(name: &str) -> Self {
        let class =
            ProvidedClass::of::<State<T>>(name.to_owned()).with_lifecycle(DropState::<T>(PhantomData));
        // SAFETY: all that runs is the `Drop` of a `T`, which can hold a value only by its handle.
        let class = unsafe { class.into_host_class(std::mem::needs_drop::<T>()) };
        Self { name: name.to_owned(), class, gives_futures: false, state: PhantomData }
    }

    /// What `new` runs. There may be one for each number of arguments.
    pub fn constructor<P, K, F>(mut self, constructor: F) -> Self
    where
        F: HostFunction<P, Output: Returns<T, K>>,
    {
        let label = format!("new {}", self.name);
        let birth = NativeMethod::new("birth", F::ARITY, move |session, _, args| {
            let make = || constructor.call(Within(session), &label, args)?.into_result();
            guarded(session, &label, || Boxed(make()?).into_box(session))
        });
        self.class = self.class.constructor(promising(birth, F::takes_data(), Boxed::<T>::PROMISE));
        self
    }

    pub fn method<P, K, F>(mut self, name: &str, method: F) -> Self
    where
        F: HostMethod<T, P, Output: Answer<K>>,
    {
        let label = format!("{}.{name}", self.name);
        let native = NativeMethod::new(name.to_owned(), F::ARITY, move |session, this, args| {
            let call = || method.call(Within(session), &label, this, args);
            guarded(session, &label, || call()?.answer(Within(session)))
        });
        self.gives_futures |= F::Output::IS_FUTURE;
        self.class = self.class.method(promising(native, F::takes_data(), F::Output::promise()));
        self
    }

    /// A method that needs no instance, and so also works on the type's name.
    pub fn static_method<P, K>(
        mut self,
        name: &str,
        function: impl HostFunction<P, Output: Answer<K>>,
    ) -> Self {
        self.gives_futures |= gives_future(&function);
        self.class =
            self.class.static_method(native_function(name, format!("{}.{name}", self.name), function));
        self
    }
}

/// Hands a Rust value to a program as a box of the [`Class`] that is registered for its type.
pub struct Boxed<T>(pub T);

impl<T: 'static> Boxed<T> {
    pub(crate) const PROMISE: HostCode = HostCode::NewBox(TypeId::of::<State<T>>());

    pub(crate) fn into_box(self, session: &kernel::Session) -> Result<kernel::Value> {
        session.native(State(RefCell::new(Some(Box::new(self.0))))).or_error(session).map_err(|_| {
            Error::of_kind(
                ErrorKind::Name,
                format_args!("no class is registered for {}", std::any::type_name::<T>()),
            )
        })
    }
}

/// Empty once the box is finalised. The `Box` lets `T` have any size and alignment.
struct State<T>(RefCell<Option<Box<T>>>);

impl<T: 'static> NyashBox for State<T> {}

#[inline]
pub(crate) fn with_state<T: 'static, R>(
    session: &kernel::Session,
    this: &kernel::Value,
    work: impl FnOnce(&mut T) -> R,
) -> Result<R> {
    let mut state = borrow_state::<T>(session, this)?;
    let dead = || {
        Error::of_kind(ErrorKind::UseAfterFini, format_args!("this {} is finalised", session.type_name(this)))
    };
    Ok(work(state.as_deref_mut().ok_or_else(dead)?))
}

#[inline]
fn borrow_state<'a, T: 'static>(
    session: &kernel::Session,
    this: &'a kernel::Value,
) -> Result<std::cell::RefMut<'a, Option<Box<T>>>> {
    let name = || session.type_name(this);
    let State(state) = this.state::<State<T>>().ok_or_else(|| {
        Error::of_kind(ErrorKind::Type, format_args!("{} holds no {}", name(), std::any::type_name::<T>()))
    })?;
    let busy =
        |_| Error::of_kind(ErrorKind::Value, format_args!("this {} is in use by one of its methods", name()));
    state.try_borrow_mut().map_err(busy)
}

struct DropState<T>(PhantomData<fn(T)>);

impl<T: 'static> BoxLifecycle for DropState<T> {
    fn on_fini(&self, session: &kernel::Session, this: &kernel::Value) -> Result<(), Raised> {
        guarded(session, "fini", || {
            // The borrow ends first, since the value's own `Drop` may call back.
            let state = borrow_state::<T>(session, this)?.take();
            drop(state);
            Ok(())
        })
    }
}

impl<T> Drop for State<T> {
    /// Only a box whose `fini()` was refused still holds its value here, where no error can be raised.
    fn drop(&mut self) {
        let state = self.0.take();
        _ = catch_unwind(AssertUnwindSafe(|| drop(state)));
    }
}
