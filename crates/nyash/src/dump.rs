//! A program's forms on the way to machine code, as text.

use nyash_mir::{MirCompiler, dot, print};
use nyash_model::{FunctionId, SourceMap};

use crate::stack::on_large_stack;
use crate::{Error, Program, Result, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    JoinIr,
    Mir,
    Bytecode,
    /// What the optimiser makes of each function that can run, with its values still Nyash values.
    #[cfg(feature = "jit")]
    Typed,
    /// The same as machine values, which is what Cranelift and LLVM are given.
    #[cfg(feature = "jit")]
    Low,
    /// The control-flow graphs, for Graphviz.
    Dot,
    /// The LLVM IR that clang is given.
    #[cfg(feature = "llvm")]
    Llvm,
}

impl Source {
    /// The syntax tree of this one file.
    pub fn dump_ast(&self) -> Result<String> {
        on_large_stack(|| {
            let name = &self.file.name;
            let text =
                nyash_syntax::decode(&self.file.bytes).map_err(|at| Error::Setup(format!("{name}: {at}")))?;
            let mut sources = SourceMap::default();
            let parsed = nyash_syntax::parse(sources.add(name.clone(), text.clone()), &text);
            if parsed.diagnostics.iter().any(|diagnostic| diagnostic.is_error()) {
                return Err(Error::compile(sources, parsed.diagnostics));
            }
            Ok(nyash_syntax::dump(&parsed.file))
        })
    }
}

impl Program {
    pub fn dump(&self, form: Form) -> Result<String> {
        let (code, program) = (&self.0.code, self.runtime().program());
        let mir = code.mir();
        let each = |show: &dyn Fn(FunctionId) -> String| mir.ids().map(show).collect::<Vec<_>>().join("\n");
        on_large_stack(|| {
            Ok(match form {
                Form::JoinIr => {
                    each(&|id| print::join_function(program, &MirCompiler::new(self.runtime()).join_ir(id)))
                }
                Form::Mir => each(&|id| print::function(program, mir.function(id))),
                Form::Bytecode => each(&|id| code.bytecode.disassemble(id)),
                #[cfg(feature = "jit")]
                Form::Typed | Form::Low => {
                    let stage =
                        if form == Form::Typed { nyash_jit::Stage::Typed } else { nyash_jit::Stage::Low };
                    nyash_jit::inspect(mir, self.0.jit, Some(stage)).map_err(internal)?
                }
                Form::Dot => dot::module(mir),
                #[cfg(feature = "llvm")]
                Form::Llvm => self.plan(self.whole_run_settings(false))?.ir(),
            })
        })
    }

    /// Checks the MIR, and with the feature `jit` the result of every pass. A failure is a fault in Nyash, not in the
    /// program.
    pub fn verify(&self) -> Result<()> {
        let mir = self.0.code.mir();
        on_large_stack(|| {
            let verified = mir.ids().try_for_each(|id| {
                let name = || print::function_name(self.runtime().program(), id);
                mir.function(id).verify().map_err(|fault| format!("in {}, {fault}", name()))
            });
            #[cfg(feature = "jit")]
            let verified = verified.and_then(|()| nyash_jit::inspect(mir, self.0.jit, None).map(drop));
            verified.map_err(internal)
        })
    }
}

pub(crate) fn internal(fault: String) -> Error {
    Error::Setup(format!("internal error: {fault}"))
}
