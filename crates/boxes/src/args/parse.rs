//! Reads a command line by its declaration. Asking for help, or a mistake, ends the run.

use std::ffi::OsString;

use lexopt::{Arg, Parser};
use nyash_kernel::{Counted, Outcome, Raised, Session, Stream, Tag, Value};

use super::{CommandLine, Kind, Parameter, usage};
use crate::call::{Call, quoted};
use crate::map::{empty_map, table_of};

const MISUSED: i64 = 2;

/// Why a command line gives no values.
enum Stop {
    Help,
    Mistake(String),
    Raised(Raised),
}

impl From<Raised> for Stop {
    fn from(raised: Raised) -> Self {
        Self::Raised(raised)
    }
}

impl From<lexopt::Error> for Stop {
    fn from(error: lexopt::Error) -> Self {
        Self::Mistake(match error {
            lexopt::Error::MissingValue { option: Some(option) } => format!("`{option}` needs a value"),
            lexopt::Error::UnexpectedValue { option, .. } => format!("`{option}` takes no value"),
            other => other.to_string(),
        })
    }
}

pub fn parse(c: &Call, line: &CommandLine) -> Outcome {
    let session = c.session;
    let given = c.list(0)?;
    let lengths = given.iter().map(|word| word.as_str().map(|word| word.len() + 2 * size_of::<OsString>()));
    let bytes = lengths.sum::<Option<usize>>().ok_or_else(|| c.wrong_type(0, "an array of strings"))?;
    let _words = Counted::new(session, bytes)?;
    let words = given.iter().map(|word| OsString::from(word.as_str().unwrap_or_default()));
    match read(session, line, Parser::from_args(words)) {
        Ok(values) => {
            let map = empty_map(session)?;
            for (parameter, value) in line.parameters.iter().zip(values) {
                table_of(&map).insert(session, &map, &session.key_text(&parameter.key)?, &value)?;
            }
            Ok(map)
        }
        Err(Stop::Raised(raised)) => Err(raised),
        Err(Stop::Help) => {
            session.write(Stream::Output, &usage::help(session, line)?)?;
            Err(session.exit(0))
        }
        Err(Stop::Mistake(mistake)) => {
            let usage = usage::summary(session, line);
            session.write(Stream::Error, &format!("error: {mistake}\n{usage}\nTry `--help` for more.\n"))?;
            Err(session.exit(MISUSED))
        }
    }
}

/// The value of each parameter.
fn read(session: &Session, line: &CommandLine, mut parser: Parser) -> Result<Vec<Value>, Stop> {
    let parameters = &line.parameters;
    let defaults = parameters.iter().map(|parameter| match &parameter.kind {
        Kind::Flag => Ok(false.into()),
        Kind::Option(default) => Ok(default.clone()),
        Kind::Argument => Ok(Value::NULL),
        Kind::Rest => session.list([]),
    });
    let mut values = defaults.collect::<Result<Vec<_>, _>>()?;
    let mut unfilled = (0..parameters.len()).filter(|&index| parameters[index].is_positional()).peekable();
    let named = |test: &dyn Fn(&Parameter) -> bool| {
        parameters.iter().position(|parameter| !parameter.is_positional() && test(parameter))
    };
    loop {
        session.poll()?;
        let number = parser.try_raw_args().and_then(|mut words| words.next_if(is_negative_number));
        let word = match number {
            Some(number) => Some(Arg::Value(number)),
            None => parser.next()?,
        };
        let index = match word {
            None => break,
            Some(Arg::Long("help")) => return Err(Stop::Help),
            Some(Arg::Long(name)) => named(&|it| it.name == name).ok_or_else(|| unknown(line, name))?,
            Some(Arg::Short(letter)) => match named(&|it| it.letter == Some(letter)) {
                Some(index) => index,
                None if letter == 'h' => return Err(Stop::Help),
                None => return Err(Stop::Mistake(format!("there is no option `-{}`", letter.escape_debug()))),
            },
            Some(Arg::Value(word)) => {
                let word = word.to_string_lossy();
                let Some(&index) = unfilled.peek() else {
                    return Err(Stop::Mistake(format!("{} is one argument too many", quoted(&word))));
                };
                match values[index].as_list() {
                    Some(rest) => rest.push(session.text(&word)?)?,
                    None => {
                        values[index] = session.text(&word)?;
                        unfilled.next();
                    }
                }
                continue;
            }
        };
        values[index] = match &parameters[index] {
            Parameter { kind: Kind::Option(default), name, .. } => {
                convert(session, name, default, &parser.value()?.to_string_lossy())?
            }
            _ => true.into(),
        };
    }
    match unfilled.next().map(|index| &parameters[index]) {
        Some(missing @ Parameter { kind: Kind::Argument, .. }) => {
            Err(Stop::Mistake(format!("{} is missing", usage::form(missing))))
        }
        _ => Ok(values),
    }
}

/// No option's letter is a digit.
fn is_negative_number(word: &std::ffi::OsStr) -> bool {
    matches!(word.as_encoded_bytes(), [b'-', b'0'..=b'9', ..] | [b'-', b'.', b'0'..=b'9', ..])
}

fn unknown(line: &CommandLine, name: &str) -> Stop {
    let name = &name[..name.floor_char_boundary(64)];
    let known = line.parameters.iter().filter(|it| !it.is_positional()).map(|it| &*it.name).chain(["help"]);
    let hint = nyash_syntax::suggest(name, known).map(|close| format!("; did you mean `--{close}`?"));
    Stop::Mistake(format!("there is no option `--{}`{}", name.escape_debug(), hint.unwrap_or_default()))
}

fn convert(session: &Session, name: &str, default: &Value, word: &str) -> Result<Value, Stop> {
    let (value, wanted) = match default.tag() {
        Tag::Integer => (word.parse::<i64>().ok().map(Value::from), "an integer"),
        Tag::Float => (word.parse::<f64>().ok().filter(|x| x.is_finite()).map(Value::from), "a number"),
        Tag::Bool => (word.parse::<bool>().ok().map(Value::from), "true or false"),
        _ => return Ok(session.text(word)?),
    };
    value.ok_or_else(|| Stop::Mistake(format!("`--{name}` takes {wanted}, not {}", quoted(word))))
}
