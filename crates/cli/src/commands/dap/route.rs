//! The way to a value that the editor may open later.
//!
//! A route is walked again at each request, so that a box which has been shown is not held for that: an expression that lets go of it
//! finalises it there and then. Only what an expression has computed cannot be found again, and is kept until the program goes on.

use std::rc::Rc;

use nyash::kernel::Value;
use nyash_debug::{Care, FrameId, Part, Stop};

pub enum Route {
    Computed(Value),
    /// An expression that only looks.
    Read(Option<FrameId>, String),
    /// By its position and its name.
    Part(List, usize, String),
}

#[derive(Clone)]
pub enum List {
    Locals(FrameId),
    Globals,
    Fields(Rc<Route>),
    Items(Rc<Route>),
}

impl Route {
    pub fn value(&self, stop: &Stop) -> Result<Value, String> {
        match self {
            Self::Computed(value) => Ok(value.clone()),
            Self::Read(frame, text) => stop.evaluate(*frame, text, Care::OnlyLooks),
            Self::Part(list, position, name) => {
                let nth = |parts: Vec<Part>| parts.into_iter().nth(*position);
                let part = match list {
                    List::Locals(frame) => nth(stop.locals(*frame)),
                    List::Globals => nth(stop.globals()),
                    List::Fields(holder) => nth(stop.viewer().fields(&holder.value(stop)?)),
                    List::Items(holder) => {
                        stop.viewer().items(&holder.value(stop)?, *position..position + 1).pop()
                    }
                };
                let part = part.filter(|part| part.name == *name);
                Ok(part.ok_or_else(|| format!("`{name}` is no longer where it was shown"))?.value)
            }
        }
    }
}
