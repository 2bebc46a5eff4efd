//! What a batch of programs gives the compiler to do.
//!
//! An operation is reached when a function that inference finds callable has it, whether or not it then runs. A pass is
//! reached when it changes a graph as the start function is compiled with all its callees.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use nyash_mir::{MirModule, Op};
use nyash_opt::{EntryPoint, Heat, Meter, Optimizer, Settings};

use crate::compare::compile;
use crate::host::needs_host;

/// Defines the list of names, and a `match` that fails to compile when the list lacks one.
macro_rules! operations {
    ($($name:ident)*) => {
        const OPERATIONS: &[&str] = &[$(stringify!($name)),*];

        fn name(op: Op) -> &'static str {
            match op {
                $(Op::$name { .. } => stringify!($name),)*
                Op::Mark(_) | Op::Observe(_) => unreachable!("no generated program is observed"),
            }
        }
    };
}

operations! {
    Const Retain Release Move Assign Load Store NewShared BinOp Compare Unary Truth Is Expect Show Format Join
    NewBox Abandon Construct NewProvided NewVariant Make NewArray NewMap NewClosure Part Fill Vacate
    GetField SetField Spread Refuse
    Call BoxCall CallValue ExternCall ParentCall LoopKeys LoopItems SequenceLength SequenceItem Safepoint
    Throw Fail NoMatch ErrorFits Catch SuspendError ResumeError SupersedeError
}

/// How often each operation and each pass was reached.
pub struct Coverage {
    operations: BTreeMap<&'static str, usize>,
    passes: BTreeMap<&'static str, usize>,
    programs: usize,
    inferred: usize,
}

impl Default for Coverage {
    fn default() -> Self {
        let operations = OPERATIONS.iter().map(|&name| (name, 0)).collect();
        Self { operations, passes: BTreeMap::new(), programs: 0, inferred: 0 }
    }
}

impl Coverage {
    pub fn add(&mut self, source: &str) -> Result<(), String> {
        let runtime = compile(source).map_err(|fault| fault.detail)?.runtime().clone();
        let (start, mir) = (runtime.program().start, Arc::new(MirModule::new(runtime)));
        let settings = Settings { open_world: needs_host(source), verify: true, ..Settings::default() };
        let mut optimizer = Optimizer::new(mir.clone(), settings, None, Meter::default());
        for id in mir.ids().filter(|&id| optimizer.can_run(id)) {
            for inst in mir.function(id).graph.insts() {
                *self.operations.entry(name(inst.op)).or_default() += 1;
            }
        }
        optimizer.compile(EntryPoint::Function(start), None, &|_| Heat::Warm(1))?;
        for (&pass, changes) in optimizer.pass_changes() {
            *self.passes.entry(pass.name()).or_default() += changes;
        }
        self.programs += 1;
        self.inferred += usize::from(optimizer.knows_whole_program());
        Ok(())
    }

    /// The names of the operations, and then of the passes.
    pub fn unreached(&self) -> Vec<&'static str> {
        self.operations
            .iter()
            .chain(&self.passes)
            .filter(|entry| *entry.1 == 0)
            .map(|entry| *entry.0)
            .collect()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (title, counts) in [("MIR operations", &self.operations), ("Changes by pass", &self.passes)] {
            writeln!(f, "{title}")?;
            counts.iter().try_for_each(|(name, count)| writeln!(f, "{count:>10}  {name}"))?;
        }
        writeln!(f, "Inference covered the whole of {} programs in {}.", self.inferred, self.programs)?;
        match self.unreached().as_slice() {
            [] => writeln!(f, "All were reached."),
            names => writeln!(f, "Never reached: {}", names.join(", ")),
        }
    }
}
