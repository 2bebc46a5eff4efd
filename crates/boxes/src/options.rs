//! The map of options that a method takes last. An option that is null counts as left out.

use nyash_kernel::{ErrorKind, Raised, Value};

use crate::call::{Call, quoted};
use crate::map::{map_entries, map_get};

pub struct Options<'a> {
    call: &'a Call<'a>,
    map: Option<&'a Value>,
}

impl<'a> Options<'a> {
    /// The argument at `index`, which may be left out. A key that is not `known` raises.
    pub fn new(call: &'a Call<'a>, index: usize, known: &[&str]) -> Result<Self, Raised> {
        let Some(map) = call.args.get(index) else { return Ok(Self { call, map: None }) };
        for (key, _) in map_entries(map).ok_or_else(|| call.wrong_type(index, "a map of options"))? {
            match key.as_str() {
                Some(name) if known.contains(&name) => {}
                Some(name) => {
                    let start = &name[..name.floor_char_boundary(64)];
                    let hint = match nyash_syntax::suggest(start, known.iter().copied()) {
                        Some(close) => format!("did you mean `{close}`?"),
                        None => format!("it has `{}`", known.join("`, `")),
                    };
                    return Err(call.unusable(format_args!("has no option {}; {hint}", quoted(name))));
                }
                None => return Err(call.wrong_type(index, "a map whose keys are strings")),
            }
        }
        Ok(Self { call, map: Some(map) })
    }

    pub fn value(&self, name: &str) -> Result<Option<Value>, Raised> {
        let (session, Some(map)) = (self.call.session, self.map) else { return Ok(None) };
        Ok(map_get(session, map, &session.text(name)?)?.filter(|given| !given.is_null()))
    }

    #[cfg_attr(not(feature = "system"), allow(dead_code, reason = "a small build has no such option"))]
    pub fn flag(&self, name: &str, default: bool) -> Result<bool, Raised> {
        let Some(given) = self.value(name)? else { return Ok(default) };
        given.as_bool().ok_or_else(|| self.wrong_type(name, "true or false", &given))
    }

    #[cold]
    pub fn wrong_type(&self, name: &str, wanted: &str, given: &Value) -> Raised {
        let (method, found) = (self.call.name, self.call.session.type_name(given));
        self.call
            .session
            .raise(ErrorKind::Type, format!("`{method}` takes {wanted} as `{name}`, not {found}"))
    }

    /// What the word of that option stands for. The first word is its default.
    pub fn choice<T: Copy>(&self, name: &str, words: &[(&str, T)]) -> Result<T, Raised> {
        let session = self.call.session;
        let Some(given) = self.value(name)? else { return Ok(words[0].1) };
        match words.iter().find(|(word, _)| given.as_str() == Some(word)) {
            Some(&(_, meaning)) => Ok(meaning),
            None => {
                let words: Vec<_> = words.iter().map(|(word, _)| quoted(word)).collect();
                let found = given.as_str().map_or_else(|| session.type_name(&given).to_owned(), quoted);
                Err(self.call.unusable(format_args!("needs {} as `{name}`, not {found}", words.join(" or "))))
            }
        }
    }
}
