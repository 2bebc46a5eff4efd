//! What `--help` prints.

use nyash_kernel::{Raised, Session, Tag};

use super::{CommandLine, Kind, Parameter};

/// A longer form pushes only its own help to the right.
const MAX_WIDTH: usize = 32;

/// The line that starts with `Usage:`.
pub fn summary(session: &Session, line: &CommandLine) -> String {
    let path = session.host().script_path();
    let program = path.as_deref().and_then(|path| path.file_name()).unwrap_or("program".as_ref());
    let positional = line.parameters.iter().filter(|parameter| parameter.is_positional());
    let arguments: String = positional.map(|parameter| format!(" {}", form(parameter))).collect();
    format!("Usage: {} [OPTIONS]{arguments}", program.display())
}

pub fn help(session: &Session, line: &CommandLine) -> Result<String, Raised> {
    // The rows, and the text that they are joined into.
    session.admit(line.footprint.saturating_mul(2))?;
    let (mut arguments, mut options) = (Vec::new(), Vec::new());
    for parameter in &line.parameters {
        let mut help = parameter.help.clone();
        if let Kind::Option(default) = &parameter.kind
            && let Some(shown) = session.display(default)?.as_str()
            && !default.is_null()
            && !shown.is_empty()
        {
            session.admit(help.len() + shown.len())?;
            help += &format!(" (default: {shown})");
        }
        if parameter.is_positional() { &mut arguments } else { &mut options }.push((form(parameter), help));
    }
    let is_h_taken = line.parameters.iter().any(|parameter| parameter.letter == Some('h'));
    options.push((if is_h_taken { "    --help" } else { "-h, --help" }.into(), "Show this help".into()));

    let widths = arguments.iter().chain(&options).map(|(form, _)| form.chars().count());
    let width = widths.filter(|&width| width <= MAX_WIDTH).max().unwrap_or(0);
    let mut text = format!("{}\n\n{}\n", line.about, summary(session, line));
    for (title, rows) in [("Arguments", arguments), ("Options", options)] {
        if !rows.is_empty() {
            text += &format!("\n{title}:\n");
        }
        for (form, help) in rows {
            text += format!("  {form:width$}  {}", help.trim_start()).trim_end();
            text.push('\n');
        }
    }
    Ok(text)
}

/// How the user writes it.
pub fn form(Parameter { kind, name, letter, .. }: &Parameter) -> String {
    let value = match kind {
        Kind::Argument => return name.to_uppercase(),
        Kind::Rest => return format!("[{}...]", name.to_uppercase()),
        Kind::Flag => "",
        Kind::Option(default) => match default.tag() {
            Tag::Integer => " N",
            Tag::Float => " NUMBER",
            Tag::Bool => " true|false",
            _ => " TEXT",
        },
    };
    let short = letter.map_or_else(|| "    ".to_owned(), |letter| format!("-{letter}, "));
    format!("{short}--{name}{value}")
}
