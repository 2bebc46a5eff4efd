//! `env.get` and `env.set`, on the session's own copy of the environment.

use std::cell::OnceCell;

use nyash_kernel::{Outcome, Provider, Raised, Session, Value};

use crate::call::{Call, method, quoted};
use crate::gives;
use crate::map::{empty_map, table_of};
use crate::system::outside_sandbox;

/// A map that no program sees, so that the variables count toward the memory limit.
#[derive(Default)]
struct Environment(OnceCell<Value>);

pub fn provider() -> Provider {
    Provider::new("kernel:env@1.0").function(method("env.get", 1, gives::TEXT_OR_NULL, get)).function(method(
        "env.set",
        2,
        gives::NULL,
        set,
    ))
}

/// A map from names to values, all strings.
pub fn variables(session: &Session) -> Outcome {
    let environment = session.local(Environment::default);
    if let Some(variables) = environment.0.get() {
        return Ok(variables.clone());
    }
    let variables = empty_map(session)?;
    session
        .host()
        .environment()
        .iter()
        .try_for_each(|(name, value)| store(session, &variables, name, value))?;
    Ok(environment.0.get_or_init(|| variables).clone())
}

fn store(session: &Session, variables: &Value, name: &str, value: &str) -> Result<(), Raised> {
    table_of(variables).insert(session, variables, &session.text(name)?, &session.text(value)?).map(drop)
}

fn get(c: &Call) -> Outcome {
    outside_sandbox(c.session, "env.get")?;
    c.text(0)?;
    Ok(table_of(&variables(c.session)?).get(c.session, &c.args[0])?.unwrap_or_default())
}

fn set(c: &Call) -> Result<(), Raised> {
    outside_sandbox(c.session, "env.set")?;
    let (name, value) = (c.str(0)?, c.str(1)?);
    if name.is_empty() || name.contains(['=', '\0']) {
        return Err(c.unusable(format_args!(
            "needs a name that is not empty and has no `=` or NUL, not {}",
            quoted(name)
        )));
    }
    if value.contains('\0') {
        return Err(c.unusable("needs a value that has no NUL"));
    }
    store(c.session, &variables(c.session)?, name, value)
}
