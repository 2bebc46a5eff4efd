//! How the kernel and providers call back into whichever engine runs the session, and what they may ask it.

use std::cell::Cell;

use nyash_model::FunctionId;

use crate::{Crossing, Outcome, Raw, Session, Value};

pub trait Engine {
    /// Runs a function. `inputs` are borrowed.
    ///
    /// # Safety
    /// This is the session's engine, the inputs are as many as the function takes, and they are as
    /// [`crate::unchecked::call_function`] requires.
    unsafe fn call(&self, session: &Session, function: FunctionId, inputs: &[Value]) -> Outcome;

    /// Runs the rest of a function for compiled code whose world has ended. `position` is in the engine's own terms.
    ///
    /// # Safety
    /// The engine made that code, and `homes` are the function's, as they are at that position.
    unsafe fn resume(
        &self,
        _session: &Session,
        _function: FunctionId,
        _position: u64,
        _homes: *mut Raw,
    ) -> Outcome {
        unreachable!("this engine compiles nothing")
    }

    /// For an engine with a stack of frames of its own: the end of the innermost. Frames point only to each other and to the heap.
    fn frames_top(&self) -> Option<&Cell<*mut u8>> {
        None
    }

    /// Gets a second such stack, for the tasks. Gives whether there was room for it.
    fn prepare_for_tasks(&self) -> bool {
        true
    }

    /// Goes on with the other of the two.
    fn swap_frames(&self) {}

    /// How many calls of it are under way. This and the next three are for WebAssembly; see `tasks/replay.rs`.
    fn runs(&self) -> usize {
        0
    }

    /// The instruction that is about to fail has not raised, and its call is to end at once, with its frames as they are.
    fn ask_to_stop(&self) {}

    fn take_stopped(&self) -> Option<Stopped> {
        None
    }

    /// Goes on with that call, from the start of that instruction.
    ///
    /// # Safety
    /// Its frames, which began at `first_frame`, have been copied to the present top.
    unsafe fn go_on(&self, _session: &Session, _first_frame: *mut u8, _stopped: Stopped) -> Outcome {
        unreachable!("this engine never stops")
    }

    /// Whether it must be told of each new kind of [`Crossing`].
    fn follows_crossings(&self) -> bool {
        false
    }

    fn admit(&self, _session: &Session, _crossing: &Crossing) {}

    fn jit_stats(&self, _session: &Session) -> JitStats {
        JitStats::default()
    }

    /// Whether it can make native code on this machine.
    fn can_compile(&self) -> bool {
        false
    }

    /// Tells it that [`Session::jit_settings`] have changed.
    fn settings_changed(&self, _session: &Session) {}
}

/// Where an engine has stopped, in its own terms.
#[derive(Clone, Copy)]
pub struct Stopped {
    pub frame: *mut Raw,
    pub instruction: *mut u8,
    /// The end of that frame.
    pub top: *mut u8,
}

/// Who may call into the program besides its one start, from the fewest to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Callers {
    Nobody,
    /// A host that announces each [`Crossing`].
    Announced,
    Anyone,
}

/// What matters most while code is being compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    /// The least CPU time: the program waits for the compiler, unless it is large.
    Throughput,
    /// No stalls: it goes on meanwhile, if there is a second core.
    Latency,
}

/// The one set of controls behind the JIT's flags, their variables and JitConfigBox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JitSettings {
    /// Whether hot code is compiled and entered. On by default.
    pub exec: bool,
    /// Entries, or passes of a loop, before it is compiled. With 0, each function is compiled before it first runs.
    /// Only with the default does the JIT choose a later moment, or another thread.
    pub threshold: u32,
    /// A function that fails to compile ends the run, instead of staying on the VM. Off by default, like the next three.
    pub only: bool,
    /// Writes each compiled function's signature and size to stderr.
    pub dump: bool,
    /// Writes the statistics to stderr after the run.
    pub stats: bool,
    pub stats_json: bool,
    /// Whether types are inferred across the program and the passes run. On by default.
    pub optimize: bool,
    /// Infers only what holds whatever other code may do. For tests, like the next.
    pub open_world: bool,
    /// Compiled code tests each type that inference claims, and freed cells are poisoned. A false claim aborts the process.
    pub check_proofs: bool,
}

impl Default for JitSettings {
    fn default() -> Self {
        Self {
            exec: true,
            threshold: 4000,
            only: false,
            dump: false,
            stats: false,
            stats_json: false,
            optimize: true,
            open_world: false,
            check_proofs: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct JitStats {
    pub sites: u64,
    pub compiled: u64,
    pub hits: u64,
    pub exec_ok: u64,
    pub trap: u64,
    pub osr_entries: u64,
    pub compile_ms: f64,
    pub handles: u64,
    pub phi_total_slots: u64,
    pub phi_b1_slots: u64,
    /// The first five of `per_function`.
    pub top5: Vec<FunctionStats>,
    /// Each function that the VM has entered, the hottest first.
    pub per_function: Vec<FunctionStats>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FunctionStats {
    pub name: String,
    pub hits: u64,
    pub compiled: bool,
}

impl FunctionStats {
    pub fn to_json(&self) -> serde_json::Value {
        serde_json::json!({"name": self.name, "hits": self.hits, "compiled": self.compiled})
    }
}

impl JitStats {
    /// How compiled signatures carry bools: Cranelift has no one-bit type.
    pub const ABI_MODE: &str = "i64_bool";

    pub fn fallback_rate(&self) -> f64 {
        if self.trap == 0 { 0.0 } else { self.trap as f64 / (self.exec_ok + self.trap) as f64 }
    }

    pub fn to_json(&self) -> String {
        let top5 = self.top5.iter().map(FunctionStats::to_json);
        let json = serde_json::json!({
            "version": 1, "sites": self.sites, "compiled": self.compiled, "hits": self.hits,
            "exec_ok": self.exec_ok, "trap": self.trap, "fallback_rate": self.fallback_rate(),
            "osr_entries": self.osr_entries, "compile_ms": self.compile_ms, "handles": self.handles,
            "abi_mode": Self::ABI_MODE, "phi_total_slots": self.phi_total_slots, "phi_b1_slots": self.phi_b1_slots,
            "top5": top5.collect::<Vec<_>>(),
        });
        json.to_string()
    }

    pub fn summary(&self) -> String {
        let Self { sites, compiled, hits, exec_ok, trap, osr_entries, compile_ms, handles, .. } = self;
        let mut lines = vec![
            format!(
                "jit: sites={sites} compiled={compiled} hits={hits} compile_ms={compile_ms:.2} handles={handles}"
            ),
            format!(
                "jit: exec_ok={exec_ok} trap={trap} fallback_rate={} osr_entries={osr_entries}",
                self.fallback_rate()
            ),
            format!(
                "jit: abi_mode={} phi_total_slots={} phi_b1_slots={}",
                Self::ABI_MODE,
                self.phi_total_slots,
                self.phi_b1_slots
            ),
        ];
        lines.extend(
            self.top5.iter().map(|f| format!("jit: {} hits={} compiled={}", f.name, f.hits, f.compiled)),
        );
        lines.join("\n")
    }
}
