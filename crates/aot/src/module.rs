//! An LLVM module as text, with what its functions share: the table of symbols, declarations and metadata.

use std::collections::BTreeSet;
use std::hash::Hash;

use foldhash::HashMap;
use nyash_native::Symbol;

use crate::effort::Effort;

/// The module's one export: the address of the table of symbols, then of each entry in the order of definition.
pub const EXPORTS: &str = "nyash_exports";

/// Numbers things in the order in which they are first seen.
struct Numbering<T> {
    items: Vec<T>,
    numbers: HashMap<T, usize>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { items: Vec::new(), numbers: HashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    fn number(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

pub struct Function {
    /// Any text.
    pub comment: String,
    pub name: String,
    /// What its definition and its declaration have in common.
    pub head: String,
    pub body: String,
    /// The names of the functions that it calls.
    pub callees: Vec<String>,
}

/// What one run of clang compiles.
pub struct Part {
    pub text: String,
    pub effort: Effort,
}

#[derive(Default)]
pub struct Module {
    functions: Vec<Function>,
    entries: Vec<String>,
    /// Intrinsics and shims.
    support: BTreeSet<String>,
    symbols: Numbering<Symbol>,
    metadata: Numbering<String>,
}

impl Module {
    pub fn define(&mut self, function: Function) {
        self.functions.push(function);
    }

    /// It is still to be defined.
    pub fn add_entry(&mut self, name: String) {
        self.entries.push(name);
    }

    pub fn entry_count(&self) -> usize {
        self.entries.len()
    }

    /// Adds a declaration or a definition, unless the module has it.
    pub fn require(&mut self, text: String) {
        self.support.insert(text);
    }

    /// The constant address of the word that holds a symbol's address.
    pub fn word_of(&mut self, symbol: Symbol) -> String {
        format!("getelementptr inbounds (i64, ptr @symbols, i64 {})", self.symbols.number(symbol))
    }

    /// The name of the metadata node with these fields.
    pub fn node(&mut self, fields: &str) -> String {
        format!("!{}", self.metadata.number(fields.to_owned()))
    }

    /// Marks an access as touching nothing that accesses with another name do.
    pub fn apart(&mut self, name: &str) -> String {
        let root = self.node("!\"regions\"");
        let region = self.node(&format!("!\"{name}\", {root}, i64 0"));
        format!(", !tbaa {}", self.node(&format!("{region}, {region}, i64 0")))
    }

    pub fn into_symbols(self) -> Vec<Symbol> {
        self.symbols.items
    }

    /// The bytes of each function, in the order of definition.
    pub fn sizes(&self) -> impl Iterator<Item = usize> {
        self.functions.iter().map(|function| function.body.len())
    }

    pub fn text(&self) -> String {
        self.part(&self.functions.iter().collect::<Vec<_>>(), true, "internal", &self.heads())
    }

    /// The text, as modules that clang can compile side by side, given the effort for each function.
    pub fn parts(&self, efforts: &[Effort]) -> Vec<Part> {
        assert_eq!(efforts.len(), self.functions.len());
        let mut groups = Vec::new();
        for effort in Effort::ALL {
            let mut room = 0;
            for (function, _) in self.functions.iter().zip(efforts).filter(|pair| *pair.1 == effort) {
                if room == 0 {
                    groups.push((effort, Vec::new()));
                    room = effort.part_size();
                }
                room = room.saturating_sub(function.body.len());
                groups.last_mut().expect("a group is open").1.push(function);
            }
        }
        // The table and the exports need a module, even when there is no function.
        if groups.is_empty() {
            groups.push((Effort::Least, Vec::new()));
        }
        let heads = self.heads();
        let linkage = if groups.len() == 1 { "internal" } else { "hidden" };
        let parts = groups.iter().enumerate().map(|(number, (effort, functions))| Part {
            text: self.part(functions, number == 0, linkage, &heads),
            effort: *effort,
        });
        parts.collect()
    }

    fn heads(&self) -> HashMap<&str, &str> {
        self.functions.iter().map(|function| (&*function.name, &*function.head)).collect()
    }

    fn part(
        &self,
        functions: &[&Function],
        is_first: bool,
        linkage: &str,
        heads: &HashMap<&str, &str>,
    ) -> String {
        let mut items = vec!["source_filename = \"nyash\"".to_owned()];
        let mut named: BTreeSet<_> = functions.iter().flat_map(|function| &function.callees).collect();
        let table = format!("[{} x i64]", self.symbols.items.len());
        if is_first {
            let entries: String = self.entries.iter().flat_map(|entry| [", ptr ", entry]).collect();
            let count = 1 + self.entries.len();
            items.push(format!("@symbols = hidden global {table} zeroinitializer, align 8"));
            items.push(format!("@{EXPORTS} = constant [{count} x ptr] [ptr @symbols{entries}], align 8"));
            named.extend(&self.entries);
        } else {
            items.push(format!("@symbols = external hidden global {table}, align 8"));
        }
        for Function { comment, name, head, body, .. } in functions {
            named.remove(name);
            items.push(format!("; {}\ndefine {linkage} {head} {{\n{body}}}", comment.escape_default()));
        }
        items.extend(named.into_iter().map(|name| format!("declare hidden {}", heads[name.as_str()])));
        items.extend(self.support.iter().cloned());
        let nodes =
            self.metadata.items.iter().enumerate().map(|(n, fields)| format!("!{n} = !{{{fields}}}\n"));
        items.push(nodes.collect());
        items.join("\n\n")
    }
}
