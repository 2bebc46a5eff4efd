//! Methods that are the host's own code, behind the embedding API.
//!
//! The host may keep a value or the session anywhere, so any such method may call back into the session, or `exit`. No
//! [`Signature`] can say that, and so these methods have none of their own. What their types promise is a signature of
//! all that they do *besides*, for an optimiser that learns of the host's crossings as they happen.

use std::any::TypeId;

use super::{Of, Signature};
use crate::protocol::{Sequence, method};
use crate::{Callee, ClassId, NyashRuntime, arities};

/// What a host's function, constructor or method takes and gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostCode {
    /// It copies its arguments as data, keeps nothing of its receiver, and gives such data.
    Data(Of),
    /// The same, but it gives a fresh box of the class that has this type of state.
    NewBox(TypeId),
    /// It takes or gives values by reference, so it may keep its arguments, and give any value that the host holds.
    References,
}

impl NyashRuntime {
    /// All that the host's code does, apart from calling back through the embedding API and `exit`.
    pub fn host_signature(&self, code: HostCode) -> Option<Signature> {
        let result = match code {
            HostCode::Data(result) => result,
            HostCode::NewBox(_) => Of::Foreign,
            HostCode::References => return None,
        };
        self.copying_data_runs_no_code().then_some(Signature::gives(result))
    }

    /// The class of the fresh box that the host's code gives, which a signature can only call foreign.
    pub fn class_made_by(&self, code: HostCode) -> Option<ClassId> {
        let HostCode::NewBox(state) = code else { return None };
        self.registry().class_of_state(state)
    }

    /// Whether a method of the class may give a value that the host holds.
    pub fn gives_references(&self, class: ClassId) -> bool {
        let gives = |name, arity| match self.resolve_method(class, name, arity, None) {
            Callee::Native(method) => method.host_code == Some(HostCode::References),
            _ => false,
        };
        self.class(class)
            .behaviour
            .method_names()
            .into_iter()
            .any(|name| arities().any(|arity| gives(name, arity)))
    }

    /// A copy walks and makes collections by their methods, and a provider's may do anything unless it says otherwise.
    pub fn copying_data_runs_no_code(&self) -> bool {
        let is_signed = |class, name, arity| matches!(self.resolve_method(class, name, arity, None), Callee::Native(method) if method.signature.is_some());
        let walks_plainly = |class| {
            let iteration = self.iteration(class);
            let mut sequences = [false, true]
                .into_iter()
                .filter_map(|with_keys| iteration.items(with_keys))
                .chain([iteration.keys()]);
            !iteration.is_collection()
                || sequences.all(|sequence| match sequence {
                    Sequence::Positions => true,
                    Sequence::Subject if [ClassId::LIST, ClassId::TEXT].contains(&class) => true,
                    Sequence::Subject => {
                        is_signed(class, method::LENGTH, 0) && is_signed(class, method::GET, 1)
                    }
                    Sequence::Snapshot(name) => is_signed(class, name, 0),
                })
        };
        let registry = self.registry();
        registry.get_class("ArrayBox").is_none_or(|class| class == ClassId::LIST)
            && registry.get_class("MapBox") == self.own_map_class()
            && self.classes().filter(|&class| self.declared_box(class).is_none()).all(walks_plainly)
    }
}
