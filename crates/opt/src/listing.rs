//! The typed IR and the low IR as text, for people and for the file tests.
//!
//! A block's heading says if it is cold, and names the innermost loop that it is in by that loop's header. The way from a rare
//! case back to a gate counts as no loop. A typed value that
//! has a count of its own is marked `!`.

use nyash_infer::{Solver, Type};
use nyash_kernel::Intrinsic;
use nyash_mir::graph::{Graph, Inst};
use nyash_mir::print::{self, Notation};
use nyash_mir::verify::Ownership;
use nyash_native::Symbol;

use crate::low::{self, Constant, Low, LowValue};
use crate::passes::loops;
use crate::typed::{Kind, Typed, TypedGraph, TypedValue};

fn function<O, V>(
    name: &str,
    graph: &Graph<O, V>,
    op: impl Fn(&Inst<O>) -> String,
    notation: &impl Notation<V>,
) -> String {
    let mut headers = vec![None; graph.blocks.len()];
    let is_repeated_warm = |looped: &loops::Loop| {
        looped
            .blocks
            .iter()
            .any(|&id| !graph[id].cold && graph[id].end.targets().any(|target| target == looped.header))
    };
    for looped in loops::find(graph).into_iter().filter(is_repeated_warm) {
        for block in looped.blocks {
            headers[block.index()] = Some(looped.header);
        }
    }
    let blocks = graph.block_ids().map(|id| {
        let (mut heading, lines) = print::block(graph, id, &op, notation);
        if let Some(header) = headers[id.index()] {
            heading += &format!(" in loop bb{}", header.0);
        }
        print::paragraph((heading, lines))
    });
    format!("function {name} {{\n{}}}\n\n", blocks.collect::<String>())
}

pub fn typed(solver: &Solver, name: &str, graph: &TypedGraph) -> String {
    let mut graph = graph.clone();
    graph.spread_cold();
    function(name, &graph, |inst| Names(solver).typed_op(&inst.op), &Names(solver))
}

pub fn typed_inst(solver: &Solver, graph: &TypedGraph, inst: &Inst<Typed>) -> String {
    print::inst(graph, inst, &Names(solver).typed_op(&inst.op), &Names(solver))
}

pub fn low(solver: &Solver, source: &low::Function) -> String {
    function(&source.name, &source.graph, |inst| Names(solver).low_op(inst.op), &Names(solver))
}

struct Names<'a>(&'a Solver);

impl Names<'_> {
    fn ty(&self, ty: Type) -> String {
        self.0.types.describe(self.0.runtime(), ty)
    }

    fn typed_op(&self, op: &Typed) -> String {
        let runtime = self.0.runtime();
        match op.kind {
            _ if let Some(view) = op.view => {
                format!("{} in place of {view:?}", self.typed_op(&Typed { view: None, ..op.clone() }))
            }
            Kind::Mir(op) => print::op(runtime.program(), op),
            Kind::Make { class, .. } => format!("Make {}", runtime.class(class).name),
            Kind::MakeMap(_) => "MakeMap".into(),
            Kind::Native { op, intrinsic: Some(Intrinsic::Unboxed(_)), .. } => {
                format!("Unboxed {}", print::op(runtime.program(), op))
            }
            Kind::Get { slot, .. } => format!("Get {slot}"),
            Kind::Set { slot, .. } => format!("Set {slot}"),
            Kind::Spill { home, .. } => format!("Spill({home})"),
            Kind::Resume(..) => "Resume".into(),
            Kind::SetEntry { .. } => "SetEntry".into(),
            Kind::Is { ty, .. } => format!("Is {}", self.ty(ty)),
            Kind::Call(id) => format!("Call <{}>", self.0.describe(id)),
            Kind::Native { intrinsic: Some(intrinsic), .. } => format!("Intrinsic {intrinsic:?}"),
            Kind::Native { op, .. } => format!("Native {}", print::op(runtime.program(), op)),
            kind => format!("{kind:?}"),
        }
    }

    fn low_op(&self, op: Low) -> String {
        match op {
            Low::Int(op) => format!("Int {op:?}"),
            Low::Checked(op) => format!("Checked {op:?}"),
            Low::Float(op) => format!("Float {op:?}"),
            Low::Compare(comparison) => format!("Compare {comparison:?}"),
            Low::CompareFloats(comparison) => format!("CompareFloats {comparison:?}"),
            Low::Load { offset, bytes: 8, region, .. } => format!("Load {region:?} +{offset}"),
            Low::Load { offset, bytes, region, .. } => format!("Load {region:?} +{offset}:{bytes}"),
            Low::Store { offset, region, .. } => format!("Store {region:?} +{offset}"),
            Low::Call(id) => format!("Call <{}>", self.0.describe(id)),
            Low::CallHelper(helper) => format!("Helper {helper:?}"),
            op => format!("{op:?}"),
        }
    }
}

impl Notation<TypedValue> for Names<'_> {
    fn note(&self, value: &TypedValue) -> String {
        format!(" {}{}", self.ty(value.ty), if value.ownership == Ownership::Owned { "!" } else { "" })
    }
}

impl Notation<LowValue> for Names<'_> {
    fn note(&self, value: &LowValue) -> String {
        format!(" {:?}", value.machine)
    }

    fn literal(&self, value: &LowValue) -> Option<String> {
        let program = self.0.runtime().program();
        Some(match value.constant? {
            Constant::Integer(integer) => integer.to_string(),
            Constant::Float(bits) => format!("{:?}", f64::from_bits(bits)),
            Constant::Address(Symbol::Constant(constant)) => {
                format!("&{}", print::constant(program, constant))
            }
            Constant::Address(Symbol::Site(key) | Symbol::Unboxed(key)) => {
                format!("&<{}>", print::op(program, key.op))
            }
            Constant::Address(Symbol::Place(_)) => "&Place".into(),
            Constant::Address(symbol) => format!("&{symbol:?}"),
        })
    }
}
