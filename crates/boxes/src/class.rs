//! A class whose methods are made when one is first needed. A run uses few of the library's, and starts sooner for it.

use std::sync::OnceLock;

use nyash_kernel::{
    BoxClass, BoxLifecycle, ClassId, ClassTraits, Iteration, Method, NativeMethod, Outcome, ProvidedClass,
    Session, Signature, Storage, Value,
};

pub struct LazyClass {
    name: &'static str,
    traits: ClassTraits,
    fill: fn(ProvidedClass) -> ProvidedClass,
    table: OnceLock<ProvidedClass>,
}

impl LazyClass {
    /// `fill` adds the constructors, the methods and the lifecycle.
    pub fn new(name: &'static str, storage: Storage, fill: fn(ProvidedClass) -> ProvidedClass) -> Self {
        Self { name, traits: ClassTraits { storage, ..ClassTraits::default() }, fill, table: OnceLock::new() }
    }

    pub fn with_iteration(mut self, iteration: Iteration) -> Self {
        self.traits.iteration = iteration;
        self
    }

    pub fn with_entries(mut self) -> Self {
        self.traits.has_entries = true;
        self
    }

    pub fn ranked(mut self) -> Self {
        self.traits.is_ranked = true;
        self
    }

    fn table(&self) -> &ProvidedClass {
        // SAFETY: as for the class itself.
        let empty = || unsafe { ProvidedClass::with_storage(self.name, self.traits.storage) };
        self.table.get_or_init(|| (self.fill)(empty()))
    }
}

// SAFETY: its table is made once, and each provider names the storage that its constructors make. See `promise.rs`.
unsafe impl BoxClass for LazyClass {
    fn name(&self) -> &str {
        self.name
    }

    fn traits(&self) -> ClassTraits {
        self.traits
    }

    fn is_named_by_signatures(&self) -> bool {
        true
    }

    fn instantiate(&self, session: &Session, class: ClassId, args: &[Value]) -> Outcome {
        self.table().instantiate(session, class, args)
    }

    fn lookup_method(&self, name: &str, arity: usize) -> Option<Method<'_>> {
        self.table().lookup_method(name, arity)
    }

    fn method_names(&self) -> Vec<&str> {
        self.table().method_names()
    }

    fn lifecycle(&self) -> Option<&dyn BoxLifecycle> {
        self.table().lifecycle()
    }

    fn constructor_signature(&self, arity: usize) -> Option<&Signature> {
        self.table().constructor_signature(arity)
    }

    fn plain_constructor(&self, arity: usize) -> Option<&NativeMethod> {
        self.table().plain_constructor(arity)
    }
}
