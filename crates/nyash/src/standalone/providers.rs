//! What native code takes for granted about the providers.
//!
//! It has the numbers of their classes built in, and knows which methods each has. A shared library can be replaced
//! after the build, so these are asked again before the code runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use nyash_kernel::{BoxFactory, ClassId, ClassKind, Method, NyashRuntime};
use nyash_mir::Op;
use serde::{Deserialize, Serialize};

use crate::Program;

#[derive(Serialize, Deserialize)]
pub(super) struct Providers {
    /// Each provided class in order, as its name and its provider's.
    classes: Vec<(String, String)>,
    /// For each class from a shared library, the answer for each name and arity that the program calls.
    methods: Vec<(ClassId, String, usize, Answer)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Answer {
    Missing,
    WithSignature,
    WithoutSignature,
}

impl Providers {
    pub fn of(program: &Program, linked: &[Arc<dyn BoxFactory>]) -> Self {
        let (runtime, mut methods) = (program.runtime(), Vec::new());
        let is_linked =
            |provider: &str| provider.is_empty() || linked.iter().any(|known| known.id() == provider);
        let calls = calls(program);
        for (class, ..) in classes(runtime).filter(|class| !is_linked(class.2)) {
            let each =
                calls.iter().map(|&(name, n)| (class, name.to_owned(), n, answer(runtime, class, name, n)));
            methods.extend(each);
        }
        Self { classes: classes(runtime).map(|class| (class.1.into(), class.2.into())).collect(), methods }
    }

    pub fn check(&self, runtime: &NyashRuntime) -> Result<(), String> {
        let differs =
            |what| format!("{what} is not as it was when this executable was built; build it again");
        let mut now = classes(runtime).map(|class| (class.1, class.2));
        let changed = self.classes.iter().find(|then| now.next() != Some((&then.0, &then.1)));
        if let Some(name) = changed.map(|then| &*then.0).or_else(|| Some(now.next()?.0)) {
            return Err(differs(format!("the provider of {name}")));
        }
        for (class, name, arity, then) in &self.methods {
            if answer(runtime, *class, name, *arity) != *then {
                let (class, provider) = &self.classes[class.0 as usize];
                return Err(differs(format!("`{class}.{name}` of {provider}")));
            }
        }
        Ok(())
    }
}

/// They are the first classes of a runtime.
fn classes(runtime: &NyashRuntime) -> impl Iterator<Item = (ClassId, &str, &str)> {
    runtime.classes().map_while(|id| match &runtime.class(id).kind {
        ClassKind::Provided(provider) => Some((id, &*runtime.class(id).name, &**provider)),
        _ => None,
    })
}

fn answer(runtime: &NyashRuntime, class: ClassId, name: &str, arity: usize) -> Answer {
    match runtime.class(class).behaviour.lookup_method(name, arity) {
        Some(Method::Native(method)) if method.signature.is_some() => Answer::WithSignature,
        Some(_) => Answer::WithoutSignature,
        None => Answer::Missing,
    }
}

/// The name and the arity of each method that the program calls.
fn calls(program: &Program) -> BTreeSet<(&str, usize)> {
    let (mir, names) = (program.0.code.mir(), program.runtime().program());
    let insts = mir.ids().flat_map(|id| mir.function(id).graph.insts());
    let calls = insts.filter_map(|inst| match inst.op {
        Op::BoxCall(selector) => Some((&names[selector.name], inst.args.len() - 1)),
        Op::ParentCall { method, .. } => Some((&names[method?], inst.args.len() - 1)),
        Op::ExternCall(name) => Some((names[name].split_once('.')?.1, inst.args.len())),
        _ => None,
    });
    calls.collect()
}
