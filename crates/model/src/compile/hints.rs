//! Wording that several errors share, and guesses at what a wrong name was meant to be.

use super::Compiler;
use crate::{Arities, Declaration, Declared, FileId};

/// "Did you mean" looks at this many names in all, so that many mistakes among many names stay quick.
const MAX_NAMES_COMPARED: usize = 100_000;
/// Comparing two names takes time quadratic in their length.
const MAX_NAME_COMPARED: usize = 100;

impl Compiler {
    pub(super) fn did_you_mean<'a>(
        &self,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Option<String> {
        self.nearest(name, known).map(|found| format!("did you mean `{found}`?"))
    }

    pub(super) fn nearest<'a>(
        &self,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Option<&'a str> {
        if name.len() > MAX_NAME_COMPARED {
            return None;
        }
        let known = known.into_iter().take_while(|_| self.may_compare());
        nyash_syntax::suggest(name, known)
    }

    pub(super) fn has_given_up_hints(&self) -> bool {
        self.names_compared.get() >= MAX_NAMES_COMPARED
    }

    /// The names of one kind that a file can use, for [`Self::did_you_mean`].
    pub(super) fn names_of(&self, file: FileId, wanted: fn(Declared) -> bool) -> impl Iterator<Item = &str> {
        let is_wanted =
            move |known: &&Declaration| wanted(known.what) && self.program.is_in_sight(file, known);
        self.compared_declarations().filter(is_wanted).map(|known| &self.program[known.name])
    }

    pub(super) fn compared_declarations(&self) -> impl Iterator<Item = &Declaration> {
        self.program.declarations().take_while(|_| self.may_compare())
    }

    fn may_compare(&self) -> bool {
        self.names_compared.replace(self.names_compared.get() + 1) < MAX_NAMES_COMPARED
    }
}

/// What Nyash has in place of a name from another language.
pub(super) fn habit(name: &str) -> Option<&'static str> {
    Some(match name {
        "self" | "Self" => "a box calls itself `me`",
        "super" => "call a parent's method with `from Parent.method(..)`",
        "nil" | "None" | "NULL" | "Null" | "undefined" => "write `null`",
        "True" | "TRUE" => "write `true`",
        "False" | "FALSE" => "write `false`",
        "console" | "puts" | "printf" | "echo" | "System" => "write to the output with `print(..)`",
        "math" | "Math" => "use MathBox, as in `MathBox.sqrt(2)`",
        "json" | "JSON" => "use JSONBox, as in `JSONBox.parse(text)`",
        "len" => "write `x.length()`",
        "str" => "write `x.toString()`",
        "int" | "parseInt" => "write `x.toInteger()`",
        "float" | "parseFloat" => "write `x.toFloat()`",
        "range" => "count with `for i in 0..n`",
        "Ok" => "write `ResultBox.ok(value)`",
        "Err" => "write `ResultBox.err(error)`",
        "pass" => "a block may be empty",
        _ => return None,
    })
}

/// The same for a name that is called. These are too common as variables to be taken for a habit anywhere else.
pub(super) fn habit_of_call(name: &str) -> Option<&'static str> {
    Some(match name {
        "max" => "write `MathBox.max(a, b)`, or `items.max()`",
        "min" => "write `MathBox.min(a, b)`, or `items.min()`",
        "abs" => "write `x.abs()`",
        "round" => "write `x.round()`, or `x.toFixed(digits)` for a string",
        "floor" => "write `x.floor()`",
        "ceil" => "write `x.ceil()`",
        "sqrt" => "write `MathBox.sqrt(x)`",
        "pow" => "write `MathBox.pow(x, y)`",
        "divmod" => "write `a.floorDiv(b)` and `a.mod(b)`",
        "sum" => "write `items.sum()`",
        "sorted" => "write `items.copy().sort()`",
        "reversed" => "write `items.copy().reverse()`",
        "enumerate" => "write `for i, item in items`",
        "open" | "fopen" => "write `new FileBox(path)`",
        "input" => "write `ConsoleBox.readLine()`",
        "type" | "typeof" => "write `x.typeName()`",
        "isinstance" => "write `x.is(\"Name\")`",
        "repr" => "write `x.inspect()`",
        "ord" => "write `text.charCodeAt(0)`",
        "chr" => "write `code.toChar()`",
        "Error" | "Exception" => "write `new ErrorBox(message)`",
        _ => return habit(name),
    })
}

/// `1 argument`, `2 arguments`
pub(super) fn arguments(takes: Arities) -> String {
    format!("{takes} argument{}", if takes == Arities::exactly(1) { "" } else { "s" })
}

/// The message of an ArgumentError.
pub(super) fn wrong_arity(what: &str, given: usize, accepted: impl IntoIterator<Item = Arities>) -> String {
    let mut accepted = Vec::from_iter(accepted);
    accepted.sort_unstable();
    let last = arguments(accepted.pop().unwrap_or_default());
    let others: String = accepted.iter().map(|arity| format!("{arity} or ")).collect();
    format!("`{what}` takes {others}{last}, not {given}")
}

/// The message of an error at run time, which has no separate place for a hint.
pub(super) fn with_hint(message: String, hint: Option<String>) -> String {
    match hint {
        Some(hint) => format!("{message}; {hint}"),
        None => message,
    }
}
