//! Strings, numbers and bools with a plugin's methods. They stay values of the kernel: a method that the plugin has
//! runs on an instance that is born from the value and finalised afterwards, and the rest stay linked in.
//!
//! A method that is taken over has no signature and no intrinsic, which is all that keeps engines from inlining the
//! linked-in one.

use std::sync::Arc;

use nyash_kernel::{
    BoxClass, ClassId, ClassTraits, Method, NativeMethod, Outcome, ProvidedClass, Session, Signature,
    Storage, Value,
};

use crate::call::Caller;
use crate::class::{Methods, refuse_in_sandbox};
use crate::instance::Holdings;
use crate::port::Port;
use crate::source::Sources;

pub(crate) struct ValueClass {
    linked: Arc<dyn BoxClass>,
    port: Arc<Port>,
    sources: Arc<Sources>,
    methods: Methods,
}

impl ValueClass {
    pub fn new(linked: Option<Arc<dyn BoxClass>>, port: Arc<Port>, sources: Arc<Sources>) -> Self {
        // SAFETY: the kernel stores every type that has `readers`.
        let bare =
            || Arc::new(unsafe { ProvidedClass::with_storage(port.name.clone(), Storage::Builtin) }) as _;
        let linked = linked.unwrap_or_else(bare);
        Self { linked, port, sources, methods: Methods::default() }
    }

    fn make_method(&self, name: &str) -> Option<NativeMethod> {
        let (plan, birth) = (self.port.method(name)?, self.port.birth_plan());
        let (port, sources) = (self.port.clone(), self.sources.clone());
        Some(NativeMethod::new(name.to_owned(), 0.., move |session, this, args| {
            refuse_in_sandbox(session, &port.name)?;
            let caller = Caller { session, holdings: &Holdings::of(session), sources: &sources, port: &port };
            let id = caller.birth(&birth, std::slice::from_ref(this))?;
            caller.end(id, caller.call(id, &plan, args))
        }))
    }
}

// SAFETY: its boxes, and all that it promises, are those of the linked-in class. The methods that it adds promise nothing.
unsafe impl BoxClass for ValueClass {
    fn name(&self) -> &str {
        &self.port.name
    }

    fn instantiate(&self, session: &Session, class: ClassId, args: &[Value]) -> Outcome {
        self.linked.instantiate(session, class, args)
    }

    fn lookup_method(&self, name: &str, arity: usize) -> Option<Method<'_>> {
        let taken_over = self.methods.get(name, || self.make_method(name));
        taken_over.map(Method::Native).or_else(|| self.linked.lookup_method(name, arity))
    }

    fn method_names(&self) -> Vec<&str> {
        self.linked.method_names().into_iter().chain(self.port.listed_methods()).collect()
    }

    fn traits(&self) -> ClassTraits {
        self.linked.traits()
    }

    fn constructor_signature(&self, arity: usize) -> Option<&Signature> {
        self.linked.constructor_signature(arity)
    }
}
