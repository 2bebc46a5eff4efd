//! The session's own copy of the environment, and what else `env` says of the run.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use nyash_kernel::{ErrorKind, Of, Outcome, Provider, Raised, Session, Signature, Value};
use nyash_os::respelt_variable;

use crate::call::{Call, method, quoted};
use crate::gives;
use crate::map::{empty_map, new_map, table_of};
use crate::system::{buffered_method, outside_sandbox};

#[derive(Default)]
struct Environment {
    /// A map that no program sees, so that the variables count toward the memory limit.
    texts: OnceCell<Value>,
    /// The host's variables whose name or value is not UTF-8.
    others: RefCell<Vec<(OsString, OsString)>>,
    /// Counting them reads several files.
    processors: OnceCell<usize>,
}

pub fn provider() -> Provider {
    const TEXTS: Signature = Signature::gives(Of::New { class: "MapBox", items: &Of::Text, keys: &Of::Text });
    Provider::new("kernel:env@1.0")
        .function(method("env.get", 1, gives::TEXT_OR_NULL, |c| {
            outside_sandbox(c.session, c.name)?;
            c.str(0).and_then(|_| get(c.session, &c.args[0]))
        }))
        .function(method("env.set", 2, gives::NULL, set))
        .function(method("env.vars", 0, TEXTS, |c| {
            outside_sandbox(c.session, c.name)?;
            new_map(c.session, table_of(c.session.local(Environment::default).texts(c.session)?).iter())
        }))
        .function(method("env.args", 0, gives::TEXTS, |c| c.session.arguments()))
        .function(buffered_method("env.cwd", 0, gives::TEXT, |c| {
            path_text(c.session, "the working directory", std::env::current_dir())
        }))
        .function(buffered_method("env.scriptPath", 0, gives::TEXT_OR_NULL, |c| {
            let Some(path) = c.session.host().script_path() else { return Ok(Value::NULL) };
            path_text(c.session, "the program's file", std::path::absolute(path))
        }))
        .function(buffered_method("env.cpuCount", 0, gives::INTEGER, |c| {
            let count = || std::thread::available_parallelism().map_or(1, usize::from);
            Ok(*c.session.local(Environment::default).processors.get_or_init(count))
        }))
        // Only the VM runs a program that is observed, so the signature need not say what a debugger may do.
        .function(method("env.debug.stop", 0, gives::NULL, |c| {
            c.session.observer().map_or(Ok(()), |observer| observer.stop(c.session))
        }))
}

fn path_text(session: &Session, what: &str, path: io::Result<PathBuf>) -> Outcome {
    let refused = |reason: &dyn std::fmt::Display| {
        session.raise(ErrorKind::Io, format!("cannot name {what}: {reason}"))
    };
    let path = path.map_err(|error| refused(&error))?;
    session.text(&nyash_os::paths::slashed(path.to_str().ok_or_else(|| refused(&"its path is not UTF-8"))?))
}

/// Every variable, for a program that the session runs.
#[cfg(feature = "system")]
pub fn variables(session: &Session) -> Result<Vec<(OsString, OsString)>, Raised> {
    let environment = session.local(Environment::default);
    let texts = environment.texts(session)?;
    let mut all = environment.others.borrow().clone();
    let mut bytes = 0;
    for (name, value) in table_of(texts).iter() {
        if let (Some(name), Some(value)) = (name.as_str(), value.as_str()) {
            bytes += name.len() + value.len();
            session.admit(bytes)?;
            all.push((name.into(), value.into()));
        }
    }
    Ok(all)
}

/// One variable, for the library's own use.
#[cfg(feature = "system")]
pub fn variable(session: &Session, name: &str) -> Result<Option<Value>, Raised> {
    let environment = session.local(Environment::default);
    table_of(environment.texts(session)?).get(session, &session.text(name)?)
}

impl Environment {
    /// A map from names to values, all strings.
    #[inline]
    fn texts(&self, session: &Session) -> Result<&Value, Raised> {
        self.texts.get().map_or_else(|| self.load(session), Ok)
    }

    #[cold]
    fn load(&self, session: &Session) -> Result<&Value, Raised> {
        let texts = empty_map(session)?;
        let mut others = Vec::new();
        for (name, value) in session.host().environment_os() {
            match (name.to_str(), value.to_str()) {
                (Some(name), Some(value)) => {
                    let respelt = respelt_variable(name);
                    let name = respelt.as_deref().unwrap_or(name);
                    table_of(&texts).insert(session, &texts, &session.text(name)?, &session.text(value)?)?;
                }
                _ => others.push((name, value)),
            }
        }
        self.others.replace(others);
        Ok(self.texts.get_or_init(|| texts))
    }
}

/// The value of the variable that a string names, or null.
fn get(session: &Session, name: &Value) -> Outcome {
    if let Some(respelt) = name.as_str().and_then(respelt_variable) {
        return get(session, &session.text(&respelt)?);
    }
    let environment = session.local(Environment::default);
    if let Some(value) = table_of(environment.texts(session)?).get(session, name)? {
        return Ok(value);
    }
    let name = name.as_str().unwrap_or_default();
    if environment.others.borrow().iter().any(|(other, _)| other == name) {
        let message = format!("cannot read the variable {}: it is not valid UTF-8", quoted(name));
        return Err(session.raise(ErrorKind::Io, message));
    }
    Ok(Value::NULL)
}

/// Raises unless a process could have that variable.
pub fn check_variable(c: &Call, name: &str, value: &str) -> Result<(), Raised> {
    if name.is_empty() || name.bytes().any(|byte| matches!(byte, b'=' | 0)) {
        return Err(c.unusable(format_args!(
            "needs a name that is not empty and has no `=` or NUL, not {}",
            quoted(name)
        )));
    }
    if value.contains('\0') {
        return Err(c.unusable("needs a value that has no NUL"));
    }
    Ok(())
}

fn set(c: &Call) -> Result<(), Raised> {
    outside_sandbox(c.session, c.name)?;
    let name = c.str(0)?;
    check_variable(c, name, c.str(1)?)?;
    let environment = c.session.local(Environment::default);
    let texts = environment.texts(c.session)?;
    let key = respelt_variable(name).map_or_else(|| Ok(c.args[0].clone()), |name| c.session.text(&name))?;
    table_of(texts).insert(c.session, texts, &key, &c.args[1])?;
    environment.others.borrow_mut().retain(|(other, _)| other != name);
    Ok(())
}
