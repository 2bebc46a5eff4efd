//! `nyash doc [NAME]`

use clap::Args;
use nyash_tools::manual;

use crate::failure::{Failure, Outcome};
use crate::{stdio, style};

pub const EXAMPLES: &str = "\
Examples:
  nyash doc ArrayBox                      All about a box
  nyash doc ArrayBox.sortBy               One of its methods
  nyash doc indexOf                       That method of each box that has it
  nyash doc env.run                       A function
  nyash doc nowait                        A keyword
  nyash doc generators                    A part of the language
  nyash doc                               List the boxes and the other parts";

#[derive(Args)]
pub struct Arguments {
    /// A box, a method, a function, a keyword, or a heading of the manual
    name: Vec<String>,
}

pub fn main(arguments: &Arguments) -> Outcome {
    let name = arguments.name.join(" ");
    let parts = if name.is_empty() { manual::contents() } else { manual::look_up(&name) };
    if parts.is_empty() {
        let hint = match manual::closest(&name) {
            Some(close) => format!("did you mean `{close}`?"),
            None => "`nyash doc` lists what it has".to_owned(),
        };
        return Err(Failure::Usage(format!("the manual has no `{name}`; {hint}")));
    }
    let shown =
        parts.iter().map(|part| format!("{}\n\n{}\n", style::paint(style::HEADING, part.heading), part.text));
    stdio::print(&shown.collect::<Vec<_>>().join("\n"))?;
    Ok(0)
}
