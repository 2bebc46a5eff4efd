//! A factory and a class that are just tables of [`NativeMethod`]s.

use std::any::TypeId;
use std::borrow::Cow;
use std::ops::{RangeFrom, RangeInclusive};
use std::sync::Arc;

use nyash_model::BoxDeclaration;

use super::{
    BoxClass, BoxFactory, BoxLifecycle, ClassTraits, HostCode, Iteration, Method, NativeMethod, Signature,
    Storage,
};
use crate::{ClassId, NyashBox, Outcome, Session, Value};

/// The numbers of arguments that a method takes: `2`, `1..=2` or `0..`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arity {
    pub least: usize,
    pub most: usize,
}

impl Arity {
    #[inline]
    pub fn accepts(self, count: usize) -> bool {
        (self.least..=self.most).contains(&count)
    }
}

impl From<usize> for Arity {
    fn from(count: usize) -> Self {
        Self { least: count, most: count }
    }
}

impl From<RangeInclusive<usize>> for Arity {
    fn from(range: RangeInclusive<usize>) -> Self {
        Self { least: *range.start(), most: *range.end() }
    }
}

impl From<RangeFrom<usize>> for Arity {
    fn from(range: RangeFrom<usize>) -> Self {
        Self { least: range.start, most: usize::MAX }
    }
}

pub struct ProvidedClass {
    name: Cow<'static, str>,
    traits: ClassTraits,
    constructors: Vec<NativeMethod>,
    /// Searched in order: sessions and engines cache what they find.
    methods: Vec<NativeMethod>,
    lifecycle: Option<Box<dyn BoxLifecycle>>,
    is_host_class: bool,
    frees_by_host_code: bool,
}

impl ProvidedClass {
    /// A class whose boxes are made with [`Session::native_of`].
    pub fn new(name: impl Into<Cow<'static, str>>) -> Self {
        // SAFETY: this storage promises nothing.
        unsafe { Self::with_storage(name, Storage::Other) }
    }

    /// The class of the boxes that [`Session::native`] makes of a `T`.
    pub fn of<T: NyashBox>(name: impl Into<Cow<'static, str>>) -> Self {
        // SAFETY: the kernel puts no other state in a box of this class, and the caller can name the type.
        unsafe { Self::with_storage(name, Storage::State(TypeId::of::<T>())) }
    }

    /// # Safety
    /// The boxes of the class are as the storage says, with the constructors and the lifecycle that are still to be
    /// added. A type of state is the caller's own, and not one that another provider makes.
    pub unsafe fn with_storage(name: impl Into<Cow<'static, str>>, storage: Storage) -> Self {
        let traits = ClassTraits { storage, ..ClassTraits::default() };
        Self {
            name: name.into(),
            traits,
            constructors: Vec::new(),
            methods: Vec::new(),
            lifecycle: None,
            is_host_class: false,
            frees_by_host_code: false,
        }
    }

    /// What `new` runs for that arity, with a null receiver. A stateless class needs none.
    pub fn constructor(mut self, constructor: NativeMethod) -> Self {
        self.constructors.push(constructor);
        self
    }

    /// Adds a method under each of its names, which are written `length / size`.
    pub fn method(mut self, method: NativeMethod) -> Self {
        match method.name {
            Cow::Borrowed(names) => self.methods.extend(names.split(" / ").map(|name| method.alias(name))),
            Cow::Owned(_) => self.methods.push(method),
        }
        self
    }

    /// Adds a method that ignores its receiver, and so also works on the type's name.
    pub fn static_method(self, method: NativeMethod) -> Self {
        self.method(method.ignoring_receiver())
    }

    pub fn with_lifecycle(mut self, lifecycle: impl BoxLifecycle + 'static) -> Self {
        self.lifecycle = Some(Box::new(lifecycle));
        self
    }

    /// # Safety
    /// The lifecycle and the state's `Drop` are as [`BoxClass::frees_by_host_code`] says, and the state holds no value.
    pub unsafe fn into_host_class(self, frees_by_host_code: bool) -> Self {
        Self { is_host_class: true, frees_by_host_code, ..self }
    }

    pub fn with_iteration(mut self, iteration: Iteration) -> Self {
        self.traits.iteration = iteration;
        self
    }

    pub fn with_entries(mut self) -> Self {
        self.traits.has_entries = true;
        self
    }

    fn find_constructor(&self, arity: usize) -> Option<&NativeMethod> {
        self.constructors.iter().find(|constructor| constructor.arity.accepts(arity))
    }
}

// SAFETY: its tables never change, and each promise in them was `unsafe` to make.
unsafe impl BoxClass for ProvidedClass {
    fn name(&self) -> &str {
        &self.name
    }

    fn instantiate(&self, session: &Session, class: ClassId, args: &[Value]) -> Outcome {
        match self.find_constructor(args.len()) {
            Some(constructor) => constructor.call(session, &Value::NULL, args),
            None if self.traits.storage == Storage::Stateless && args.is_empty() => {
                Ok(session.stateless_box(class))
            }
            None => Err(session.wrong_arity(&format!("new {}", self.name), args.len(), |arity| {
                self.find_constructor(arity).is_some()
                    || self.traits.storage == Storage::Stateless && arity == 0
            })),
        }
    }

    fn lookup_method(&self, name: &str, arity: usize) -> Option<Method<'_>> {
        self.methods
            .iter()
            .find(|method| method.name == name && method.arity.accepts(arity))
            .map(Method::Native)
    }

    fn method_names(&self) -> Vec<&str> {
        self.methods.iter().map(|method| &*method.name).collect()
    }

    fn lifecycle(&self) -> Option<&dyn BoxLifecycle> {
        self.lifecycle.as_deref()
    }

    fn traits(&self) -> ClassTraits {
        self.traits
    }

    fn constructor_signature(&self, arity: usize) -> Option<&Signature> {
        // A library function can be taken from any provider, and its promise does not cover this class's `on_birth`.
        self.find_constructor(arity).filter(|constructor| !constructor.ignores_receiver)?.signature.as_ref()
    }

    fn plain_constructor(&self, arity: usize) -> Option<&NativeMethod> {
        self.find_constructor(arity).filter(|_| self.lifecycle.is_none())
    }

    fn host_constructor(&self, arity: usize) -> Option<HostCode> {
        self.find_constructor(arity)?.host_code.filter(|_| self.is_host_class)
    }

    fn is_host_class(&self) -> bool {
        self.is_host_class
    }

    fn frees_by_host_code(&self) -> bool {
        self.frees_by_host_code
    }
}

/// Some classes and library functions under one id.
pub struct Provider {
    id: Cow<'static, str>,
    classes: Vec<Arc<dyn BoxClass>>,
    externs: Vec<Arc<NativeMethod>>,
    starts_tasks: bool,
}

impl Provider {
    pub fn new(id: impl Into<Cow<'static, str>>) -> Self {
        Self { id: id.into(), classes: Vec::new(), externs: Vec::new(), starts_tasks: false }
    }

    /// See [`BoxFactory::starts_tasks`].
    pub fn starting_tasks(self) -> Self {
        Self { starts_tasks: true, ..self }
    }

    pub fn class(mut self, class: impl BoxClass + 'static) -> Self {
        self.classes.push(Arc::new(class));
        self
    }

    pub fn function(mut self, function: NativeMethod) -> Self {
        self.externs.push(Arc::new(function.ignoring_receiver()));
        self
    }
}

impl BoxFactory for Provider {
    fn id(&self) -> &str {
        &self.id
    }

    fn declarations(&self) -> Vec<BoxDeclaration> {
        self.classes.iter().map(|class| BoxDeclaration::provided(class.name())).collect()
    }

    fn build_class(&self, declaration: &BoxDeclaration) -> Result<Arc<dyn BoxClass>, String> {
        let class = self.classes.iter().find(|class| class.name() == declaration.name);
        class.cloned().ok_or_else(|| format!("{} has no box named {}", self.id, declaration.name))
    }

    fn externs(&self) -> Vec<Arc<NativeMethod>> {
        self.externs.clone()
    }

    fn starts_tasks(&self) -> bool {
        self.starts_tasks
    }
}
