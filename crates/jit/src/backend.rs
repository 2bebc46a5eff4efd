//! One world's Cranelift module: its settings, its code memory, and the functions that it has.
//!
//! The session that runs the code is in a pinned register, which each entry sets and restores.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cranelift_codegen::Context;
use cranelift_codegen::ir::{AbiParam, Signature, types};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{ArenaMemoryProvider, JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, default_libcall_names};
use foldhash::HashMap;
use nyash_kernel::address_space;
use nyash_native::{Helper, Linker};
use nyash_opt::{InstanceId, Optimizer, Unit, low};
use region::Protection;

use crate::links::{Links, declare, returning_pairs, text};
use crate::program::Program;
use crate::translate::{self, machine_type};
use crate::witness::Notes;

/// Address space for code, reserved at once so that every call is a near one. Under a limit on that, it takes less.
const CODE_SPACE: usize = 120 << 20;

pub struct Backend {
    program: Arc<Program>,
    /// `None` only while it is being dropped.
    module: Option<JITModule>,
    context: Context,
    linker: Linker,
    instances: HashMap<InstanceId, FuncId>,
    shims: HashMap<Helper, FuncId>,
}

fn signature(signature: &low::MachineSignature, convention: CallConv) -> Signature {
    let params = signature.params.iter().map(|&machine| AbiParam::new(machine_type(machine))).collect();
    Signature {
        params,
        returns: [types::I64, machine_type(signature.payload)].map(AbiParam::new).into(),
        call_conv: convention,
    }
}

impl Backend {
    /// Code that checks proofs is slow whatever is done to it, so that is only made quickly.
    pub fn new(program: Arc<Program>, checks_proofs: bool) -> Result<Self, String> {
        // Cranelift panics if the system refuses it executable pages, so we ask first.
        let page = region::alloc(1, Protection::READ_WRITE).map_err(text)?;
        // SAFETY: the page is ours, and nothing refers to it.
        unsafe { region::protect(page.as_ptr::<u8>(), 1, Protection::READ_EXECUTE) }.map_err(text)?;

        let mut flags = settings::builder();
        let verify = if cfg!(debug_assertions) { "true" } else { "false" };
        for (name, value) in [
            ("opt_level", if checks_proofs { "none" } else { "speed" }),
            ("regalloc_algorithm", if checks_proofs { "single_pass" } else { "backtracking" }),
            // It would hoist from branches that are seldom taken. The optimiser has hoisted what is worth it.
            ("enable_licm", "false"),
            ("enable_verifier", verify),
            ("unwind_info", "false"),
            ("is_pic", "false"),
            ("enable_pinned_reg", "true"),
            ("preserve_frame_pointers", if program.witness.get().is_some() { "true" } else { "false" }),
        ] {
            flags.set(name, value).map_err(text)?;
        }
        let isa = cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(text)?;
        let mut builder = JITBuilder::with_isa(isa, default_libcall_names());
        builder.memory_provider(Box::new(
            ArenaMemoryProvider::new_with_size(CODE_SPACE.min(address_space() / 16)).map_err(text)?,
        ));
        let (instances, shims) = Default::default();
        Ok(Self {
            module: Some(JITModule::new(builder)),
            context: Context::new(),
            linker: Linker::new(program.mir.runtime().clone()),
            program,
            instances,
            shims,
        })
    }

    /// Gives the address of the unit's entry, and the size of each instance and then of the entry.
    pub fn define(&mut self, optimizer: &Optimizer, unit: &Unit) -> Result<(*const u8, Vec<usize>), String> {
        let module = self.module.as_mut().expect("it is not being dropped");
        self.linker.add_claims(&unit.claims);
        let convention = returning_pairs(module);
        let mut functions = Vec::new();
        for (id, function) in &unit.instances {
            debug_assert_eq!(function.signature, optimizer.signature(*id));
            let declared = declare(module, &function.name, &signature(&function.signature, convention))?;
            self.instances.insert(*id, declared);
            functions.push((declared, function));
        }
        let mut entry_signature = signature(&unit.entry.signature, convention);
        entry_signature.params.push(AbiParam::new(types::I64));
        let entry = declare(module, &unit.entry.name, &entry_signature)?;
        functions.push((entry, &unit.entry));
        let tables = || unit.functions().flat_map(|function| &function.tables);
        tables().for_each(|(number, table)| _ = self.linker.table(*number, table.classes().len()));
        let mut links = Links {
            program: &self.program,
            linker: &mut self.linker,
            module,
            instances: &self.instances,
            shims: &mut self.shims,
        };
        // Nothing is handed to the module until all has compiled, so that a failure leaves no call without a target.
        let (mut compiled, mut places) = (Vec::new(), Vec::new());
        let witness = self.program.witness.get();
        for &(id, function) in &functions {
            self.context.clear();
            self.context.func.signature = links.module.declarations().get_function_decl(id).signature.clone();
            let mut notes = witness.map(|witness| Notes::new(&**witness, function));
            translate::function(function, id == entry, &mut self.context.func, &mut links, notes.as_mut())?;
            let (isa, noted) = (links.module.isa(), &mut None);
            let code = match notes {
                Some(notes) => {
                    let (code, own) = notes.compile(&mut self.context, isa).map_err(text)?;
                    places.push((id, code.code_buffer().len(), own));
                    &*noted.insert(code)
                }
                None => {
                    self.context.compile(isa, &mut Default::default()).map_err(|error| text(error.inner))?;
                    self.context.compiled_code().expect("it has just compiled")
                }
            };
            let relocations = code.buffer.relocs().iter();
            let relocations = relocations.map(|relocation| {
                cranelift_module::ModuleReloc::from_mach_reloc(relocation, &self.context.func, id)
            });
            compiled.push((
                code.code_buffer().to_vec(),
                u64::from(code.buffer.alignment),
                relocations.collect::<Vec<_>>(),
            ));
        }
        for (&(id, _), (bytes, alignment, relocations)) in functions.iter().zip(&compiled) {
            links.module.define_function_bytes(id, (*alignment).max(32), bytes, relocations).map_err(text)?;
        }
        links.module.finalize_definitions().map_err(text)?;
        if let Some(witness) = witness {
            for (id, size, places) in places {
                let start = links.module.get_finalized_function(id).addr();
                witness.add_code(start..start + size, places);
            }
        }
        for (number, table) in tables() {
            let words = links.linker.table(*number, table.classes().len());
            for (class, id) in &table.0 {
                let address = links.module.get_finalized_function(links.instances[id]);
                words[(class.0 - table.classes().start) as usize].store(address as u64, Ordering::Release);
            }
        }
        Ok((links.module.get_finalized_function(entry), compiled.iter().map(|code| code.0.len()).collect()))
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        if let Some(module) = self.module.take() {
            // SAFETY: each entry keeps its backend, and a session keeps the entries that it has taken until its engine goes.
            unsafe { module.free_memory() }
        }
    }
}
