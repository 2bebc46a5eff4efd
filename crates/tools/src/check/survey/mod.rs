//! Every name of a program with its meaning, and what else one walk over the syntax trees shows.

mod meanings;
mod walk;

use foldhash::HashSet;
use nyash_model::{BoxId, Diagnostic, FileId, Span, TypeId};
use nyash_syntax::ast::{self, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// By the place of its declaration.
    Local(Span),
    /// A global, function, box, interface or enum, by the places of the declarations that it may mean. With none, it is the
    /// library's or unknown.
    Global(Vec<Span>),
    /// A name that `using` gives in one file, with the static box that it denotes.
    Alias(Option<BoxId>),
    /// With its enum, if that is written, and the places of the variants that it may mean.
    Variant(Option<TypeId>, Vec<Span>),
    /// `site` is the span of the operation, under which inference knows it.
    Member { receiver: Receiver, site: Span },
    /// A dotted name of the library, such as `env.console.log`, or the start of one.
    Library(Text),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Receiver {
    /// `me`, in that box.
    Me(TypeId),
    /// A box, an interface or an enum by its name.
    Type(TypeId),
    /// A parent that the program does not declare.
    Library(Text),
    /// Only inference can say.
    Value,
}

impl Receiver {
    pub fn owner(&self) -> Option<TypeId> {
        match self {
            Self::Me(owner) | Self::Type(owner) => Some(*owner),
            Self::Library(_) | Self::Value => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Name {
    pub text: Text,
    pub span: Span,
    pub meaning: Meaning,
    /// For a declaration, the text that shows what it declares, without any body.
    pub header: Option<Span>,
    /// It is declared or assigned here, and not read.
    pub is_write: bool,
    pub is_call: bool,
    /// Only a type can stand here.
    pub is_type: bool,
    /// The name before its dot, if that is an alias.
    pub prefix: Option<Text>,
}

pub struct Local {
    pub span: Span,
    /// Where code can name it.
    pub scope: Span,
    /// It is pointless unless it is read.
    pub wants_use: bool,
    /// A pattern declares it.
    pub is_part: bool,
}

#[derive(Default)]
pub struct Survey {
    /// By file.
    trees: Vec<ast::File>,
    /// In the order of the source. In the patterns `Rect { w }` and `{w}`, the variable and then the member have one span.
    pub names: Vec<Name>,
    pub locals: Vec<Local>,
    /// The parents that boxes name.
    pub parents: Vec<Span>,
    /// What may be the key of a map: strings, and fields that are assigned.
    pub keys: HashSet<Text>,
    /// The literals that are not among the `names`.
    pub strings: Vec<(Text, Span)>,
    /// Any of those may be compared with the name of a type, as in `x.typeName() == "Point"`.
    pub reads_type_names: bool,
    /// The names in `is`, `as`, patterns and `catch` that also fit a type or an error of the library.
    pub library_tests: HashSet<Span>,
    /// The files that have a syntax error, or are not text.
    pub unparsed: Vec<FileId>,
    pub lints: Vec<Diagnostic>,
    /// Code whose errors are caught.
    pub(super) handled: Regions,
    /// Code that has any `catch`.
    pub(super) tried: Regions,
    /// Code that no run need enter: what a flag decides, and the bodies of `catch`.
    pub(super) optional: Regions,
    /// The body of each function and method, in order, with the name that calls it.
    functions: Vec<(Span, Text)>,
    inheritable_sites: HashSet<Span>,
}

impl Survey {
    pub fn tree(&self, file: FileId) -> &ast::File {
        &self.trees[file.0 as usize]
    }

    /// The name that holds the offset, or ends there.
    pub fn name_at(&self, file: FileId, offset: u32) -> Option<&Name> {
        let next = self.names.partition_point(|name| (name.span.file, name.span.end) < (file, offset));
        self.names.get(next).filter(|name| name.span.file == file && name.span.start <= offset)
    }

    /// The name that calls the function or method around a place.
    pub(super) fn function_at(&self, place: Span) -> Option<&str> {
        around(&self.functions, |function| function.0, place).map(|function| &*function.1)
    }

    /// Whether the operation there is on `me`, in a box that is not static.
    pub(super) fn is_on_inheritable_me(&self, site: Span) -> bool {
        self.inheritable_sites.contains(&site)
    }
}

/// Pieces of code, which may lie inside each other until they are settled.
#[derive(Default)]
pub(super) struct Regions(Vec<Span>);

impl Regions {
    /// Keeps the outermost, in order.
    fn settle(&mut self) {
        self.0.sort_by_key(|span| (span.file, span.start, !span.end));
        self.0.dedup_by(|inner, outer| inner.file == outer.file && inner.end <= outer.end);
    }

    pub fn holds(&self, place: Span) -> bool {
        around(&self.0, |&span| span, place).is_some()
    }
}

/// Of pieces that are in order and apart, the one in which `place` starts.
fn around<T>(pieces: &[T], span: impl Fn(&T) -> Span, place: Span) -> Option<&T> {
    let next =
        pieces.partition_point(|piece| (span(piece).file, span(piece).end) <= (place.file, place.start));
    pieces.get(next).filter(|piece| span(piece).file == place.file && span(piece).start <= place.start)
}
