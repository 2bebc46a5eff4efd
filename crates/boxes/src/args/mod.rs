//! ArgsBox: the program declares its command line, and `parse` reads one by that. `lexopt` cuts the words up.

mod parse;
mod usage;

use std::any::TypeId;
use std::cell::RefCell;

use nyash_kernel::{NyashBox, Of, Outcome, ProvidedClass, Provider, Raised, Signature, Storage, Value};

use crate::call::{Call, method, quoted};
use crate::class::LazyClass;
use crate::gives;

/// Each new name is compared with all the others.
const MAX_PARAMETERS: usize = 1000;

struct CommandLine {
    about: String,
    parameters: Vec<Parameter>,
    footprint: usize,
}

struct Parameter {
    kind: Kind,
    /// Without dashes, as is the letter.
    name: String,
    letter: Option<char>,
    /// In the map that `parse` gives.
    key: String,
    help: String,
}

enum Kind {
    Flag,
    /// With its default, which is null, a bool, a number or text.
    Option(Value),
    Argument,
    Rest,
}

impl Parameter {
    fn is_positional(&self) -> bool {
        matches!(self.kind, Kind::Argument | Kind::Rest)
    }
}

struct Args(RefCell<CommandLine>);

impl NyashBox for Args {}

pub fn provider() -> Provider {
    let class = LazyClass::new("ArgsBox", Storage::State(TypeId::of::<Args>()), methods);
    Provider::new("kernel:args@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    const CHAINED: Signature = Signature::gives(Of::Receiver);
    const VALUE: Of = Of::Either(&[Of::Null, Of::Bool, Of::Integer, Of::Float, Of::Text, gives::TEXTS.result]);
    const VALUES: Signature = Signature::gives(Of::New { class: "MapBox", items: &VALUE, keys: &Of::Text });
    class
        .constructor(method("ArgsBox", 1, gives::fresh("ArgsBox"), |c| {
            let about = c.str(0)?;
            c.session.admit(about.len())?;
            let line = CommandLine { about: about.to_owned(), parameters: Vec::new(), footprint: about.len() };
            let this = c.session.native(Args(line.into()))?;
            c.session.set_footprint(&this, about.len()).map(|()| this)
        }))
        .method(method("flag", 2, CHAINED, |c| declare(c, Kind::Flag)))
        .method(method("option", 3, CHAINED, |c| match &c.args[1] {
            // A copy, since the signature says that no value is kept.
            default if let Some(text) = default.as_str() => declare(c, Kind::Option(c.session.text(text)?)),
            default if !default.tag().is_counted() => declare(c, Kind::Option(default.clone())),
            _ => Err(c.wrong_type(1, "a string, a number, a bool or null")),
        }))
        .method(method("argument", 2, CHAINED, |c| declare(c, Kind::Argument)))
        .method(method("rest", 2, CHAINED, |c| declare(c, Kind::Rest)))
        .method(method("parse", 1, VALUES, |c| parse::parse(c, &c.state::<Args>().0.borrow())))
}

/// The name is the first argument, and the help the last.
fn declare(c: &Call, kind: Kind) -> Outcome {
    let ((name, letter), help) = (names(c)?, c.str(c.args.len() - 1)?);
    let line = &mut *c.state::<Args>().0.borrow_mut();
    line.footprint += 2 * (size_of::<Parameter>() + name.len()) + help.len();
    c.session.set_footprint(c.this, line.footprint)?;
    let new = Parameter { kind, name: name.to_owned(), letter, key: key_of(name), help: help.to_owned() };

    let any = |test: &dyn Fn(&Parameter) -> bool| line.parameters.iter().any(test);
    let reason = if any(&|old| old.key == new.key || letter.is_some() && old.letter == letter) {
        "that name is taken"
    } else if name == "help" && !new.is_positional() {
        "`--help` is built in"
    } else if new.is_positional() && letter.is_some() {
        "only a flag or an option has a letter"
    } else if new.is_positional() && any(&|old| matches!(old.kind, Kind::Rest)) {
        "`rest` has taken all the remaining arguments"
    } else if line.parameters.len() == MAX_PARAMETERS {
        &format!("there are {MAX_PARAMETERS} already")
    } else {
        line.parameters.push(new);
        return Ok(c.this.clone());
    };
    Err(c.unusable(format_args!("cannot add {}: {reason}", quoted(c.str(0)?))))
}

/// The two parts of `"verbose, v"`.
fn names<'a>(c: &Call<'a>) -> Result<(&'a str, Option<char>), Raised> {
    let given = c.str(0)?;
    let (name, letter) = match given.split_once(',') {
        Some((name, letter)) => (name.trim(), Some(letter.trim())),
        None => (given, None),
    };
    let is_name = name.starts_with(char::is_alphanumeric)
        && name.chars().all(|each| each.is_alphanumeric() || matches!(each, '-' | '_'));
    match letter.map(str::parse::<char>).transpose() {
        Ok(letter) if is_name && letter.is_none_or(char::is_alphabetic) => Ok((name, letter)),
        _ => Err(c.unusable(format_args!(
            r#"needs a name without leading dashes, such as "min-size" or "verbose, v", not {}"#,
            quoted(given)
        ))),
    }
}

/// `min-size` is `minSize`.
fn key_of(name: &str) -> String {
    let mut words = name.split('-').map(str::chars);
    let mut key: String = words.next().into_iter().flatten().collect();
    for mut word in words {
        key.extend(word.next().into_iter().flat_map(char::to_uppercase).chain(word));
    }
    key
}
