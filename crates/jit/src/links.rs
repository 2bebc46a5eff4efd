//! How compiled code reaches what is outside its function: conventions, declarations, and the shims of helpers.

use cranelift_codegen::Context;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self, AbiParam, InstBuilder, MemFlagsData, Signature, Value, types};
use cranelift_codegen::isa::CallConv;
use cranelift_jit::JITModule;
use cranelift_module::{FuncId, Linkage, Module};
use foldhash::HashMap;
use nyash_kernel::layout;
use nyash_native::{Helper, Linker};
use nyash_opt::InstanceId;

use crate::program::Program;

/// What the translation of one function may ask for.
pub struct Links<'a> {
    pub program: &'a Program,
    pub linker: &'a mut Linker,
    pub module: &'a mut JITModule,
    pub instances: &'a HashMap<InstanceId, FuncId>,
    pub shims: &'a mut HashMap<Helper, FuncId>,
}

pub fn text(error: impl std::fmt::Debug) -> String {
    format!("{error:?}")
}

/// The convention of [`nyash_os::returning_pairs`], which all compiled functions have.
pub fn returning_pairs(module: &JITModule) -> CallConv {
    match module.isa().default_call_conv() {
        CallConv::WindowsFastcall => CallConv::SystemV,
        native => native,
    }
}

/// Under `perf record`, Cranelift writes each function's name to perf's map file.
pub fn declare(module: &mut JITModule, name: &str, signature: &Signature) -> Result<FuncId, String> {
    // Namesakes differ in what a name leaves out, such as where a list was made.
    let numbered = module
        .get_name(name)
        .map(|_| format!("{name} #{}", module.declarations().get_functions().size_hint().0));
    module.declare_function(numbered.as_deref().unwrap_or(name), Linkage::Local, signature).map_err(text)
}

impl Links<'_> {
    pub fn helper_signature(&self, helper: Helper) -> Signature {
        let ((params, returns), word) = (helper.signature(), AbiParam::new(types::I64));
        Signature {
            params: vec![word; usize::from(helper.takes_session()) + params],
            returns: vec![word; returns],
            call_conv: if returns == 2 {
                returning_pairs(self.module)
            } else {
                self.module.isa().default_call_conv()
            },
        }
    }

    /// A function that calls a helper and keeps every register, so that a rare call costs the code around it nothing.
    /// Its arguments and results are in the session's spare words: a register that was fixed for one would move values about on the common path.
    pub fn shim(&mut self, helper: Helper) -> Result<FuncId, String> {
        if let Some(&known) = self.shims.get(&helper) {
            return Ok(known);
        }
        let signature = Signature::new(CallConv::PreserveAll);
        let id = declare(self.module, &format!("call of {helper:?}"), &signature)?;
        let mut context =
            Context::for_function(ir::Function::with_name_signature(Default::default(), signature));
        write_shim(helper, self.helper_signature(helper), &mut context.func);
        self.module.define_function(id, &mut context).map_err(text)?;
        self.shims.insert(helper, id);
        Ok(id)
    }
}

fn write_shim(helper: Helper, signature: ir::Signature, target: &mut ir::Function) {
    let (block, signature) = (target.dfg.make_block(), target.import_signature(signature));
    let mut cursor = FuncCursor::new(target);
    cursor.insert_block(block);
    let address = cursor.ins().iconst(types::I64, helper.address() as i64);
    let session = cursor.ins().get_pinned_reg(types::I64);
    let params = (0..helper.signature().0).map(|index| load_spare(&mut cursor, session, index));
    let args: Vec<_> = helper.takes_session().then_some(session).into_iter().chain(params).collect();
    let call = cursor.ins().call_indirect(signature, address, &args);
    let results = cursor.func.dfg.inst_results(call).to_vec();
    store_spares(&mut cursor, session, &results);
    cursor.ins().return_(&[]);
}

fn spare_word(index: usize) -> i32 {
    assert!(index < layout::SPARE_COUNT, "the session has a spare word for each argument of a helper");
    (layout::SPARE_WORDS + index * size_of::<u64>()) as i32
}

pub fn load_spare(cursor: &mut FuncCursor, session: Value, index: usize) -> Value {
    cursor.ins().load(types::I64, MemFlagsData::trusted(), session, spare_word(index))
}

pub fn store_spares(cursor: &mut FuncCursor, session: Value, values: &[Value]) {
    for (index, &value) in values.iter().enumerate() {
        cursor.ins().store(MemFlagsData::trusted(), value, session, spare_word(index));
    }
}
