//! What the library has in place of a type or a method of another language. A name is offered only where it exists.
//!
//! Each hint is the end of a message, and so starts with `; `.

use crate::{ClassId, ErrorKind, NyashRuntime, arities};

impl NyashRuntime {
    /// For a member that the class lacks.
    pub(crate) fn method_habit(&self, class: ClassId, name: &str) -> Option<String> {
        let advice = match (&*self.class(class).name, name) {
            ("StringBox", "join") => "the array comes first: `items.join(separator)`",
            ("StringBox", "format") => "write a format string: `f\"{name}: {x:.2f}\"`",
            ("ArrayBox", "shift") => "write `remove(0)`",
            ("ArrayBox", "unshift") => "write `insert(0, x)`",
            ("FileBox", "lines" | "readlines" | "readLines") => {
                "write `for line in file`, or `file.read().lines()`"
            }
            ("MathBox", "random") => "write `new RandomBox().random()`",
            _ => {
                let members = self.member_names(class);
                let ours = synonyms(name).iter().find(|ours| members.contains(ours))?;
                return Some(format!("; did you mean `{ours}`?"));
            }
        };
        Some(format!("; {advice}"))
    }

    /// For `new Name(..)`, or `Name.method(..)`, where no type has that name.
    pub(crate) fn type_habit(&self, name: &str, method: Option<&str>) -> Option<String> {
        if method.is_none() && ErrorKind::ALL.iter().any(|kind| kind.name() == name) {
            return Some(format!("; write `new ErrorBox(message, \"{name}\")`"));
        }
        let ours = match name {
            "Exception" | "RuntimeError" | "RuntimeException" | "RangeError" => "ErrorBox".to_owned(),
            "List" | "ArrayList" | "Vec" => "ArrayBox".to_owned(),
            "Dict" | "HashMap" => "MapBox".to_owned(),
            "HashSet" => "SetBox".to_owned(),
            "RegExp" => "RegexBox".to_owned(),
            "Json" => "JSONBox".to_owned(),
            "Date" if method.is_some() => "TimeBox".to_owned(),
            "Date" => "DateTimeBox".to_owned(),
            _ => format!("{name}Box"),
        };
        let class = self.registry().get_class(&ours)?;
        let Some(method) = method else { return Some(format!("; write `new {ours}(..)`")) };
        let is_static = |method: &&str| {
            let name = format!("{ours}.{method}");
            arities().any(|arity| self.registry().get_extern(&name, arity).is_some())
        };
        Some(match [method].into_iter().chain(synonyms(method).iter().copied()).find(is_static) {
            Some(method) => format!("; write `{ours}.{method}(..)`"),
            None => self.method_habit(class, method).unwrap_or_else(|| format!("; did you mean `{ours}`?")),
        })
    }
}

/// Our names for a method, the likeliest first.
fn synonyms(name: &str) -> &'static [&'static str] {
    match name {
        "append" | "add" | "push" => &["push", "add"],
        "includes" | "contains" | "has" | "containsKey" | "hasOwnProperty" => &["contains", "has"],
        "index" => &["indexOf"],
        "put" => &["set"],
        "items" => &["entries"],
        "delete" | "discard" => &["remove"],
        "clone" => &["copy"],
        "some" => &["any"],
        "every" => &["all"],
        "each" => &["forEach"],
        "strip" => &["trim"],
        "lstrip" => &["trimStart"],
        "rstrip" => &["trimEnd"],
        "upper" => &["toUpperCase"],
        "lower" => &["toLowerCase"],
        "splitlines" => &["lines"],
        "substr" => &["substring"],
        "replaceAll" => &["replace"],
        "dumps" => &["stringify"],
        "loads" => &["parse"],
        _ => &[],
    }
}
