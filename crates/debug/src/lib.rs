//! The debugger's core, under both `nyash debug` and `nyash dap`. It does no input or output.
//!
//! A [`Debugger`] observes a program that was compiled for [`nyash_model::Observation::Frames`]. To stop, it calls its [`FrontEnd`] on the
//! program's own thread, with a [`Stop`] to look through, and the program goes on when that returns. [`Controls`] are for any thread.
//!
//! **Invariant.** While the program runs, the debugger holds no count on any value, so each finaliser runs when it would have. While
//! it is stopped, only an expression that the user has written runs any of its code.
//!
//! | Module | Its job |
//! |---|---|
//! | `stacks` | The calls and variables of each task |
//! | `controls` | Breakpoints, and the request to pause |
//! | `debugger` | When to stop |
//! | `stop` | What a front end may ask then |
//! | `values` | How a value is shown, and what it opens into |
//! | `holders` | What keeps a box alive |
//! | `evaluate` | Expressions |
//! | `names` | What the names in them mean |

mod controls;
mod debugger;
mod evaluate;
mod holders;
mod names;
mod stacks;
mod stop;
mod values;

pub use controls::{Breakpoint, Controls, Errors, Target};
pub use debugger::{Debugger, FrontEnd, Reason, Resume, Step};
pub use evaluate::Care;
pub use stacks::{MAIN_TASK, TaskId};
pub use stop::{Frame, FrameId, Stop, Task};
pub use values::{Part, Viewer};
