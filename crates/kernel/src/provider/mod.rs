//! What a provider implements. Every box that a program does not declare comes through these traits.
//!
//! Most providers need only [`Provider`] and [`ProvidedClass`], which implement them from tables of closures. They
//! need no `unsafe`, and get plain calls. Whatever the optimiser or the collector takes on trust is `unsafe` to say.

mod contents;
mod host_code;
mod method;
mod signature;
mod tables;

use std::any::{Any, TypeId};
use std::cell::Ref;
use std::sync::Arc;

pub use contents::{Contents, Drain, Trace, Tracer};
pub use host_code::HostCode;
pub use method::{MethodParts, NativeFunction, NativeMethod};
use nyash_model::{BoxDeclaration, FunctionId};
pub use signature::{Each, Intrinsic, Of, Signature, Unboxed};
pub use tables::{Arity, ProvidedClass, Provider};

use crate::{ClassId, Outcome, Printer, Raised, Session, Value};

/// A source of classes and library functions.
pub trait BoxFactory: Send + Sync {
    /// Such as `kernel:string@1.0`.
    fn id(&self) -> &str;

    /// The types that it offers. Of two factories that offer one name, the one that was added later is used.
    fn declarations(&self) -> Vec<BoxDeclaration>;

    fn can_build(&self, declaration: &BoxDeclaration) -> bool {
        self.declarations().iter().any(|offered| offered.name == declaration.name)
    }

    fn build_class(&self, declaration: &BoxDeclaration) -> Result<Arc<dyn BoxClass>, String>;

    /// Library functions, each under the dotted name that programs use.
    fn externs(&self) -> Vec<Arc<NativeMethod>> {
        Vec::new()
    }

    /// Whether its boxes or functions start tasks. Only a program that names one of them may, and only there does a wait count as
    /// changing anything.
    fn starts_tasks(&self) -> bool {
        false
    }
}

/// The behaviour that the boxes of one type share.
///
/// # Safety
/// Engines keep its answers and make code from them, so they never change, except that a class which has had no instance
/// and no child may come to have methods. Its instances are as its [`Storage`] says. What it promises of its
/// constructors holds, [`BoxLifecycle::on_birth`] included, and so does what each of its methods promises, for a
/// receiver of this class. It gives no value of another session.
pub unsafe trait BoxClass: Send + Sync {
    fn name(&self) -> &str;

    /// Makes a box of this class, which is registered as `class`, and runs its `birth`.
    fn instantiate(&self, session: &Session, class: ClassId, args: &[Value]) -> Outcome;

    /// Tells it that a declared box inherits from it, so that its methods may be looked up before any instance is made.
    fn prepare_as_parent(&self) {}

    fn lookup_method(&self, name: &str, arity: usize) -> Option<Method<'_>>;

    /// The names of its methods, for messages and for completion.
    fn method_names(&self) -> Vec<&str>;

    fn lifecycle(&self) -> Option<&dyn BoxLifecycle> {
        None
    }

    fn traits(&self) -> ClassTraits {
        ClassTraits::default()
    }

    /// Whether it is the class that an [`Of::New`] of its name makes. If none says so, that is the first of the name.
    /// Freeing a box of such a class calls nothing but the finalisers of what its signatures say it holds.
    fn is_named_by_signatures(&self) -> bool {
        false
    }

    /// What `instantiate` does with that many arguments, if the provider says.
    fn constructor_signature(&self, _arity: usize) -> Option<&Signature> {
        None
    }

    /// The function, with a null receiver, that is all that `new` does with that many arguments, if there is one.
    fn plain_constructor(&self, _arity: usize) -> Option<&NativeMethod> {
        None
    }

    fn constructor_intrinsic(&self, arity: usize) -> Option<Intrinsic> {
        self.plain_constructor(arity)?.intrinsic
    }

    /// [`MethodParts::host_code`], of what `instantiate` runs for that many arguments.
    fn host_constructor(&self, _arity: usize) -> Option<HostCode> {
        None
    }

    /// Whether it is a type of the host's, all of whose methods have a [`HostCode`].
    fn is_host_class(&self) -> bool {
        false
    }

    /// Whether finalising or freeing a box of such a class runs the host's code, which is handed no value but may call back.
    fn frees_by_host_code(&self) -> bool {
        false
    }
}

/// A class's hooks. Each runs once for a box.
pub trait BoxLifecycle: Send + Sync {
    /// Whether [`Self::on_fini`] does only what the end of the process would do anyway, such as closing a descriptor.
    /// If not, a program that names the class polls for signals in all its compiled loops.
    fn only_frees(&self) -> bool {
        false
    }

    /// After `new` has made the box.
    fn on_birth(&self, _session: &Session, _this: &Value) -> Result<(), Raised> {
        Ok(())
    }

    /// At `this.fini()`, unless the class has a method of that name, or else when the last reference goes.
    fn on_fini(&self, session: &Session, this: &Value) -> Result<(), Raised>;
}

/// See [`NyashBox::pack`].
pub type Packed = Result<Option<Box<dyn crate::Portable>>, Raised>;

/// The state of one of a provider's boxes. It is always shared, so what changes needs a `Cell` or a `RefCell`.
pub trait NyashBox: Any {
    /// How the collector finds the values that it holds. Without that, they go when the state is dropped, and a cycle
    /// through them leaks.
    const CONTENTS: Contents<Self> = Contents::HIDDEN;

    /// For a box whose `length` and `get` count and give bytes: those, so that `for` need not call the two.
    fn bytes(&self) -> Option<Ref<'_, [u8]>> {
        None
    }

    /// For a collection: what a debugger lists. It runs no Nyash code.
    fn items(&self) -> Option<Vec<Value>> {
        None
    }

    /// For a class that [`ClassTraits::is_ranked`]: a number that never changes.
    fn rank(&self) -> Option<i128> {
        None
    }

    /// Copies it for another session, if that can be done, and adds the values that it holds to `held`. It runs no Nyash code.
    fn pack(&self, _session: &Session, _held: &mut Vec<Value>) -> Packed {
        Ok(None)
    }

    /// Writes the display form, or the inspect form if the printer says so.
    fn display(&self, this: &Value, printer: &mut Printer) -> Result<(), Raised> {
        printer.opaque(this);
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub enum Method<'a> {
    Declared(FunctionId),
    Native(&'a NativeMethod),
}

/// What the language needs to know about a class besides its methods.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClassTraits {
    pub storage: Storage,
    pub iteration: Iteration,
    /// Whether `m.k` means `m["k"]`, through the methods `has`, `get` and `set`.
    pub has_entries: bool,
    /// Whether its boxes are `==`, one key, and in order, by their [`NyashBox::rank`].
    pub is_ranked: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    /// The kernel stores the values of this type, and the class only adds methods. See [`ClassId::BUILTIN_NAMES`].
    Builtin,
    /// Instances have an identity and nothing else, and `new` takes no arguments and has no effect.
    Stateless,
    /// A [`NyashBox`] of this type, so [`Session::native`] can find the class.
    State(TypeId),
    /// A [`NyashBox`] made with [`Session::native_of`].
    #[default]
    Other,
}

/// How `for` walks a box.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Iteration {
    #[default]
    None,
    /// By `get(i)`, against its current `length()`.
    Indexed,
    /// Over the array that `values()` gives at the start.
    Members,
    /// Over the arrays that `keys()` and `values()` give at the start.
    Entries,
    /// By [`ADVANCE`](crate::protocol::method::ADVANCE) and [`TAKE`](crate::protocol::method::TAKE), which use its items up.
    Stream,
}
