//! What the checker puts in place of code that it cannot follow: mistakes, and the boxes of plugins, whose libraries it
//! never loads. Inference reads their signatures, and nothing calls them.

use nyash_kernel::{
    BoxClass, ClassId, ClassTraits, ErrorKind, Method, NativeMethod, Of, Outcome, Provider, Session,
    Signature, Storage, Value,
};
use nyash_model::{Program, Symbol};

/// No program can write these names.
const UNKNOWN_VALUE: &str = "<a value of unknown type>";
const UNKNOWN_CALL: &str = "<a call of unknown effect>";
const PROBE: &str = "<the value that is asked about>";

/// Library functions, by their names in one program.
#[derive(Clone, Copy)]
pub struct StandIns {
    /// Gives anything.
    pub value: Symbol,
    /// Gives anything, and may do anything to its arguments.
    pub call: Symbol,
    /// Gives its argument.
    pub probe: Symbol,
}

impl StandIns {
    pub fn new(program: &mut Program) -> Self {
        let [value, call, probe] =
            [UNKNOWN_VALUE, UNKNOWN_CALL, PROBE].map(|name| program.names.intern(name));
        Self { value, call, probe }
    }
}

pub fn provider(plugin_types: &[String]) -> Provider {
    // SAFETY: no code is made from them, and all that they do is raise.
    let functions = unsafe {
        Provider::new("checker")
            .function(never_run(UNKNOWN_VALUE).with_signature(Signature::gives(Of::Foreign)))
            .function(never_run(UNKNOWN_CALL))
            .function(never_run(PROBE).with_signature(Signature::gives(Of::Arg(0))))
    };
    let class = |name: &String| UnloadedClass { name: name.clone(), method: never_run(UNKNOWN_CALL) };
    plugin_types.iter().map(class).fold(functions, Provider::class)
}

fn never_run(name: &'static str) -> NativeMethod {
    NativeMethod::new(name, 0.., |session, _, _| {
        Err(session.raise(ErrorKind::Plugin, "the checker runs nothing"))
    })
}

/// A plugin's box, which may have any method.
struct UnloadedClass {
    name: String,
    method: NativeMethod,
}

// SAFETY: it has no instances, and its answers never change.
unsafe impl BoxClass for UnloadedClass {
    fn name(&self) -> &str {
        &self.name
    }

    fn instantiate(&self, session: &Session, _: ClassId, args: &[Value]) -> Outcome {
        self.method.call(session, &Value::NULL, args)
    }

    fn lookup_method(&self, _: &str, _: usize) -> Option<Method<'_>> {
        Some(Method::Native(&self.method))
    }

    fn method_names(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Strings and numbers stay the kernel's when a plugin gives them methods.
    fn traits(&self) -> ClassTraits {
        let is_value = ClassId::BUILTIN_NAMES[..=ClassId::TEXT.0 as usize].contains(&&*self.name);
        ClassTraits {
            storage: if is_value { Storage::Builtin } else { Storage::Other },
            ..ClassTraits::default()
        }
    }
}
