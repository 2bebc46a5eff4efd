//! `env.get` and `env.set`, on the session's own copy of the environment.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsString;

use nyash_kernel::{ErrorKind, Outcome, Provider, Raised, Session, Value};

use crate::call::{Call, method, quoted};
use crate::gives;
use crate::map::{empty_map, table_of};
use crate::system::outside_sandbox;

#[derive(Default)]
struct Environment {
    /// A map that no program sees, so that the variables count toward the memory limit.
    texts: OnceCell<Value>,
    /// The host's variables whose name or value is not UTF-8.
    others: RefCell<Vec<(OsString, OsString)>>,
}

pub fn provider() -> Provider {
    Provider::new("kernel:env@1.0").function(method("env.get", 1, gives::TEXT_OR_NULL, get)).function(method(
        "env.set",
        2,
        gives::NULL,
        set,
    ))
}

/// Every variable, for a program that the session runs.
#[cfg(all(unix, feature = "system"))]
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
                    table_of(&texts).insert(session, &texts, &session.text(name)?, &session.text(value)?)?;
                }
                _ => others.push((name, value)),
            }
        }
        self.others.replace(others);
        Ok(self.texts.get_or_init(|| texts))
    }
}

fn get(c: &Call) -> Outcome {
    outside_sandbox(c.session, "env.get")?;
    let name = c.str(0)?;
    let environment = c.session.local(Environment::default);
    if let Some(value) = table_of(environment.texts(c.session)?).get(c.session, &c.args[0])? {
        return Ok(value);
    }
    if environment.others.borrow().iter().any(|(other, _)| other == name) {
        let message = format!("cannot read the variable {}: it is not valid UTF-8", quoted(name));
        return Err(c.session.raise(ErrorKind::Io, message));
    }
    Ok(Value::NULL)
}

fn set(c: &Call) -> Result<(), Raised> {
    outside_sandbox(c.session, "env.set")?;
    let (name, value) = (c.str(0)?, c.str(1)?);
    if name.is_empty() || name.bytes().any(|byte| matches!(byte, b'=' | 0)) {
        return Err(c.unusable(format_args!(
            "needs a name that is not empty and has no `=` or NUL, not {}",
            quoted(name)
        )));
    }
    if value.contains('\0') {
        return Err(c.unusable("needs a value that has no NUL"));
    }
    let environment = c.session.local(Environment::default);
    let texts = environment.texts(c.session)?;
    table_of(texts).insert(c.session, texts, &c.args[0], &c.args[1])?;
    environment.others.borrow_mut().retain(|(other, _)| other != name);
    Ok(())
}
