//! The colours of the command's own output.

use clap::builder::styling::{AnsiColor, Style};

pub const PASSED: Style = AnsiColor::Green.on_default();
pub const FAILED: Style = AnsiColor::Red.on_default().bold();
pub const HEADING: Style = Style::new().bold();
pub const KEYWORD: Style = AnsiColor::Magenta.on_default();
pub const NUMBER: Style = AnsiColor::Yellow.on_default();
pub const STRING: Style = AnsiColor::Green.on_default();
pub const TYPE: Style = AnsiColor::Cyan.on_default();
pub const COMMENT: Style = AnsiColor::BrightBlack.on_default();

/// Text for stdout, which is in that style if stdout takes colours.
pub fn paint(style: Style, text: &str) -> String {
    if crate::stdio::colours_output() { format!("{style}{text}{style:#}") } else { text.to_owned() }
}
