//! Bytecode as text. `r` is a register, `!` marks an operand that is released, and `@` a position.

use std::fmt::Write;

use nyash_mir::print;
use nyash_model::FunctionId;

use crate::bytecode::*;

impl BytecodeModule {
    pub fn disassemble(&self, id: FunctionId) -> String {
        let (code, program) = (self.function(id), self.mir.runtime().program());
        let mut out = format!(
            "function {} ({} registers)\n",
            print::function_name(program, id),
            code.frame_size / WORD as usize
        );
        for &at in &code.instructions {
            // SAFETY: an instruction starts there.
            let Instruction { op, flags, x, a, b, c } = unsafe { code.words[at as usize].instruction };
            let operand = |offset: i32| match offset {
                0.. => format!("r{}", offset / WORD),
                _ => print::constant(program, code.constants[(at as i32 + offset / WORD) as usize]),
            };
            let freed = |offset, flag| operand(offset) + if flags & flag != 0 { "!" } else { "" };
            let target = format!("@{}", at as i32 + a / WORD);
            let site = || {
                let site = &code.sites[code.site_at[at as usize] as usize];
                let args = site
                    .args
                    .iter()
                    .map(|arg| operand(*arg) + if site.frees.contains(arg) { "!" } else { "" });
                let result = site.result.map(|result| operand(result) + " = ").unwrap_or_default();
                let error =
                    if site.op.can_raise() { format!(" else @{}", site.error) } else { String::new() };
                format!(
                    "{result}{}({}){error}",
                    print::op(program, site.op),
                    args.collect::<Vec<_>>().join(", ")
                )
            };
            use Opcode::*;
            let detail = match op {
                Move | Retain | Assign => format!("{} = {}", operand(a), operand(b)),
                Release | Return | ReturnCopy => operand(a),
                Raise | Halt => String::new(),
                Jump | Loop | LoopLess => target,
                Less | LessOrEqual | Equal | Truth | IsNull | IsClass | IsType | Test => {
                    format!(
                        "{target} {} {}",
                        if (flags & WHEN != 0) == (x == 0) { "if" } else { "unless" },
                        site()
                    )
                }
                LoadGlobal | StoreGlobal => format!("{}, global {c}", operand(a)),
                LoadSlot | StoreSlot | LoadShared | StoreShared => {
                    format!("{}, {}[{x}]", operand(a), freed(b, FREE_B))
                }
                NewBox => format!(
                    "{} = {}",
                    operand(a),
                    self.mir.runtime().class(nyash_kernel::ClassId(c as u32)).name
                ),
                Length | ListPush => {
                    format!("{}, {}, then @{}", freed(a, FREE_C), freed(b, FREE_B), at + u32::from(x))
                }
                ListGet | ListSet => {
                    format!(
                        "{}, {}[{}], then @{}",
                        freed(a, FREE_C),
                        freed(b, FREE_B),
                        operand(c),
                        at + u32::from(x)
                    )
                }
                _ => site(),
            };
            _ = writeln!(out, "{}", format!("{at:6}  {:15}{detail}", format!("{op:?}")).trim_end());
        }
        out
    }
}
