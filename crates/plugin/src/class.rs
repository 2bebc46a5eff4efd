//! The class of a plugin box.
//!
//! A library can only be asked for one method at a time, so methods are made as they are looked up. Engines cache
//! what they find, and a call then costs no search and no allocation.

use std::cell::RefCell;
use std::sync::Arc;

use elsa::sync::FrozenMap;
use nyash_kernel::{
    BoxClass, BoxLifecycle, ClassId, ClassTraits, ErrorKind, Iteration, Method, NativeMethod, Of, Outcome,
    Raised, Session, Signature, Storage, Value,
};

use crate::call::Caller;
use crate::instance::{Holdings, Instance, Origin};
use crate::port::Port;
use crate::source::Sources;

/// A plugin keeps only copies of what TLV carries, and cannot call back. Every box that it returns came from it.
const SIGNATURE: Signature = Signature::gives(Of::Either(&[Of::Foreign, Of::Receiver])).changing();
const BIRTH_SIGNATURE: Signature = Signature::gives(Of::Foreign);

fn signed(method: NativeMethod) -> NativeMethod {
    // SAFETY: see the signature. The methods of a collection, which keep their arguments, do not come here.
    unsafe { method.with_signature(SIGNATURE) }
}

/// The methods that have been looked up, and the names that were found to be none.
#[derive(Default)]
pub(crate) struct Methods(FrozenMap<String, Box<Option<NativeMethod>>>);

impl Methods {
    pub fn get(&self, name: &str, make: impl FnOnce() -> Option<NativeMethod>) -> Option<&NativeMethod> {
        self.0.get(name).unwrap_or_else(|| self.0.insert(name.into(), Box::new(make()))).as_ref()
    }
}

/// The singletons of a session, in the order of their birth.
#[derive(Default)]
struct Singletons(RefCell<Vec<(ClassId, Value)>>);

impl Drop for Singletons {
    fn drop(&mut self) {
        self.0.take().into_iter().rev().for_each(drop);
    }
}

pub(crate) struct PluginClass {
    name: String,
    sources: Arc<Sources>,
    source: usize,
    methods: Methods,
}

impl PluginClass {
    pub fn new(name: &str, sources: Arc<Sources>, source: usize) -> Self {
        Self { name: name.into(), sources, source, methods: Methods::default() }
    }

    /// A library that the program names is loaded before the run. A host or the prompt may ask for another later.
    fn port(&self) -> Result<&Arc<Port>, &String> {
        self.sources.0[self.source].port(&self.name)
    }

    fn birth(&self, session: &Session, port: &Arc<Port>, args: &[Value]) -> Outcome {
        let holdings = &Holdings::of(session);
        let id =
            Caller { session, holdings, sources: &self.sources, port }.birth(&port.birth_plan(), args)?;
        let this = holdings.box_of(session, port, id, Origin::Born)?;
        if let Some(instance) = this.state::<Instance>().filter(|_| self.is_collection()) {
            instance.keep(args);
        }
        Ok(this)
    }

    /// Its methods may keep their arguments, and so have no signature.
    fn is_collection(&self) -> bool {
        self.traits().iteration != Iteration::None
    }

    fn make_method(&self, name: &str) -> Option<NativeMethod> {
        let port = self.port().ok()?;
        if name == "fini" && port.configured.singleton {
            // Others hold it too, so it lasts until the session ends.
            return Some(signed(NativeMethod::new("fini", 0, |_, _, _| Ok(Value::NULL))));
        }
        let (plan, sources, is_collection) = (port.method(name)?, self.sources.clone(), self.is_collection());
        let method = NativeMethod::new(name.to_owned(), 0.., move |session, this, args| {
            let Some(instance @ Instance { port, holdings, .. }) = this.state() else {
                return Err(session.raise(ErrorKind::Type, format!("`{}` needs a plugin box", plan.name)));
            };
            let id = instance.id(session)?;
            if is_collection {
                instance.keep(args);
            }
            Caller { session, holdings, sources: &sources, port }.call(id, &plan, args)
        });
        Some(if is_collection { method } else { signed(method) })
    }
}

pub(crate) fn refuse_in_sandbox(session: &Session, name: &str) -> Result<(), Raised> {
    if !session.limits().sandbox {
        return Ok(());
    }
    Err(session.raise(ErrorKind::Plugin, format!("{name} is in a shared library, which the sandbox forbids")))
}

// SAFETY: a method is made once, and there is none only while the library is not loaded, and so has no instances.
unsafe impl BoxClass for PluginClass {
    fn name(&self) -> &str {
        &self.name
    }

    fn instantiate(&self, session: &Session, class: ClassId, args: &[Value]) -> Outcome {
        refuse_in_sandbox(session, &self.name)?;
        let port = self.port().map_err(|message| session.raise(ErrorKind::Plugin, message))?;
        if !port.configured.singleton {
            return self.birth(session, port, args);
        }
        let singletons = session.local(Singletons::default);
        if let Some((_, this)) = singletons.0.borrow().iter().find(|singleton| singleton.0 == class) {
            return Ok(this.clone());
        }
        let this = self.birth(session, port, args)?;
        singletons.0.borrow_mut().push((class, this.clone()));
        Ok(this)
    }

    fn prepare_as_parent(&self) {
        // Why it cannot be loaded is raised when the parent is made.
        _ = self.port();
    }

    fn lookup_method(&self, name: &str, arity: usize) -> Option<Method<'_>> {
        // The optimiser asks every class, which must not load every library. One that is not loaded has no instances.
        if !self.sources.0[self.source].is_loaded() {
            return None;
        }
        let method = self.methods.get(name, || self.make_method(name));
        method.filter(|method| method.arity.accepts(arity)).map(Method::Native)
    }

    fn method_names(&self) -> Vec<&str> {
        let port = self.sources.0[self.source].is_loaded().then(|| self.port().ok()).flatten();
        let listed = port.into_iter().flat_map(|port| port.listed_methods());
        listed.filter(|name| self.lookup_method(name, 0).is_some()).collect()
    }

    fn lifecycle(&self) -> Option<&dyn BoxLifecycle> {
        Some(self)
    }

    /// The syntax of the two collections works on whichever provider has their names.
    fn traits(&self) -> ClassTraits {
        let (iteration, has_entries) = match &*self.name {
            "ArrayBox" => (Iteration::Indexed, false),
            "MapBox" => (Iteration::Entries, true),
            _ => (Iteration::None, false),
        };
        ClassTraits { storage: Storage::Other, iteration, has_entries, is_ranked: false }
    }

    fn constructor_signature(&self, _arity: usize) -> Option<&Signature> {
        (!self.is_collection()).then_some(&BIRTH_SIGNATURE)
    }
}

impl BoxLifecycle for PluginClass {
    fn on_fini(&self, session: &Session, this: &Value) -> Result<(), Raised> {
        this.state::<Instance>().map_or(Ok(()), |instance| instance.finalise(session))
    }
}
