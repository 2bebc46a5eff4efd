//! The language's protocols, stated on tags and classes instead of on values: which operands an operator takes, what a
//! `for` walks, and which methods the language itself calls.
//!
//! The kernel acts on these answers, and inference, the optimiser and the checker reason from the same ones, so they cannot
//! drift apart.

use nyash_model::BoxId;
use nyash_model::hir::{BinaryOp, UnaryOp};

use crate::{ClassId, Iteration, NyashRuntime, Tag, TagSet};

/// The methods that the language itself calls.
pub mod method {
    use nyash_model::hir::{COMPARE_TO, ITERATOR};

    /// `x[i]`, `x.key` of a box with entries, and each item of a sequence.
    pub const GET: &str = "get";
    /// `x[i] = v`, `x.key = v`, and each pair of a map literal.
    pub const SET: &str = "set";
    /// Whether an `x.key` that gave null has an entry.
    pub const HAS: &str = "has";
    /// Of a sequence, before each pass of a `for`.
    pub const LENGTH: &str = "length";
    /// Of a stream, before each pass of a `for`: whether it has another item.
    pub const ADVANCE: &str = "#advance";
    /// That item. It is asked for once, before anything else is done with the stream.
    pub const TAKE: &str = "#take";
    /// `text * count`
    pub const REPEAT: &str = "repeat";
    /// The display form of a declared box. Displaying any box may call it on all that the box reaches.
    pub const TO_STRING: &str = "toString";

    /// All that may be called on a declared box although no code names it, apart from constructors and finalisers.
    pub const IMPLICIT: [&str; 15] = [
        GET, SET, HAS, LENGTH, TO_STRING, "equals", "keys", "values", ITERATOR, COMPARE_TO, "+", "-", "*",
        "/", "%",
    ];
}

/// What may stand where a condition is wanted.
pub const CONDITIONS: TagSet = TagSet::NUMBERS.or(TagSet::of(Tag::Bool)).or(TagSet::of(Tag::Text));
/// What may be a bound of `a..b`.
pub const RANGE_BOUNDS: TagSet = TagSet::of(Tag::Integer);
/// What `compareTo` may give.
pub const ORDERS: TagSet = TagSet::NUMBERS;
/// What may stand beside text in a `+`.
pub const JOINABLE: TagSet = TagSet::ALL.without(TagSet::of(Tag::Null));

/// What a binary operator does with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Integers,
    /// Two numbers, of which one at least is a float.
    Floats,
    /// Their display forms as one string.
    Join,
    /// A call of [`method::REPEAT`] on the left one.
    Repeat,
}

impl Arithmetic {
    /// `None` if the operator refuses such operands.
    #[inline]
    pub fn of(op: BinaryOp, left: Tag, right: Tag) -> Option<Self> {
        let both = TagSet::of(left).or(TagSet::of(right));
        match op {
            _ if both == TagSet::of(Tag::Integer) => Some(Self::Integers),
            _ if both.within(TagSet::NUMBERS) && !op.is_bitwise() => Some(Self::Floats),
            BinaryOp::Add if both.has(Tag::Text) && both.within(JOINABLE) => Some(Self::Join),
            BinaryOp::Multiply if (left, right) == (Tag::Text, Tag::Integer) => Some(Self::Repeat),
            _ => None,
        }
    }

    /// Whether it raises for some values, as an overflow or a division by zero does.
    pub fn can_fail(self, op: BinaryOp) -> bool {
        match self {
            Self::Integers => !matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor),
            Self::Floats => matches!(op, BinaryOp::Divide | BinaryOp::Remainder),
            Self::Join | Self::Repeat => true,
        }
    }
}

/// Whether `<` and its kin take all such operands. They also take two tuples, two boxes of a class that
/// [`NyashRuntime::is_ranked`], and a box that has `compareTo` on their left.
#[inline]
pub fn have_order(left: Tag, right: Tag) -> bool {
    let both = TagSet::of(left).or(TagSet::of(right));
    both.within(TagSet::NUMBERS) || both == TagSet::of(Tag::Text)
}

/// Whether `==` looks inside such operands, and so raises if they are nested too deeply.
pub fn equality_descends(left: Tag, right: Tag) -> bool {
    (left, right) == (Tag::Variant, Tag::Variant)
}

/// The tags that a unary operator takes.
pub fn operands_of(op: UnaryOp) -> TagSet {
    match op {
        UnaryOp::Not => CONDITIONS,
        UnaryOp::Negate => TagSet::NUMBERS,
        UnaryOp::Invert => TagSet::of(Tag::Integer),
        UnaryOp::Weak => TagSet::BOXES.or(TagSet::of(Tag::Null)),
        UnaryOp::Await => TagSet::of(Tag::Record),
    }
}

/// The sequences that the kernel reads itself. It reads a stream by [`method::ADVANCE`] and [`method::TAKE`], and any
/// other by [`method::LENGTH`] and [`method::GET`].
pub const OWN_SEQUENCES: TagSet = TagSet::of(Tag::List).or(TagSet::of(Tag::Text));

/// Where a `for` gets the sequence for one of its variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sequence {
    /// The numbers from 0 on, for which null stands.
    Positions,
    Subject,
    /// What this method of the subject gives at the start.
    Snapshot(&'static str),
}

impl Iteration {
    /// Whether it holds its items, so that it is data, and to walk it changes nothing.
    pub fn is_collection(self) -> bool {
        !matches!(self, Self::None | Self::Stream)
    }

    /// For the first of two variables.
    pub fn keys(self) -> Sequence {
        match self {
            Self::Entries => Sequence::Snapshot("keys"),
            Self::None | Self::Indexed | Self::Members | Self::Stream => Sequence::Positions,
        }
    }

    /// For the last variable. `None` if `for` refuses the subject.
    pub fn items(self, with_keys: bool) -> Option<Sequence> {
        match self {
            Self::None => None,
            Self::Indexed | Self::Stream => Some(Sequence::Subject),
            Self::Entries if !with_keys => Some(self.keys()),
            Self::Entries | Self::Members => Some(Sequence::Snapshot("values")),
        }
    }
}

impl NyashRuntime {
    /// See [`crate::ClassTraits::is_ranked`].
    #[inline]
    pub fn is_ranked(&self, class: ClassId) -> bool {
        self.class(class).behaviour.traits().is_ranked
    }

    /// How `for` walks the boxes of a class.
    #[inline]
    pub fn iteration(&self, class: ClassId) -> Iteration {
        match class {
            ClassId::LIST | ClassId::TEXT => Iteration::Indexed,
            _ if let Some(id) = self.declared_box(class) => self.delegated_iteration(id),
            _ => self.class(class).behaviour.traits().iteration,
        }
    }

    /// That of the first library parent that is a collection.
    fn delegated_iteration(&self, id: BoxId) -> Iteration {
        let program = self.program();
        let parents = program[id]
            .library_parents
            .iter()
            .filter_map(|parent| self.registry().get_class(&program[parent.name]));
        let collections = parents.filter(|&class| class != ClassId::TEXT).map(|class| self.iteration(class));
        collections.into_iter().find(|iteration| iteration.is_collection()).unwrap_or_default()
    }
}

/// The message of each TypeError with which a protocol refuses its operands, given the names of their types.
pub mod refusal {
    use nyash_model::hir::UnaryOp;

    use crate::ClassId;

    pub fn operands(symbol: &str, left: &str, right: &str) -> String {
        let hint = match (symbol, left, right) {
            ("+", "ArrayBox", "ArrayBox") => "; join two arrays with `[...a, ...b]`",
            ("+" | "|", "MapBox", "MapBox") => "; merge two maps with `{...a, ...b}`",
            _ => "",
        };
        format!("cannot apply `{symbol}` to {left} and {right}{hint}")
    }

    pub fn operand(op: UnaryOp, found: &str) -> String {
        match op {
            UnaryOp::Not => condition(found),
            UnaryOp::Negate => format!("cannot apply `-` to {found}"),
            UnaryOp::Invert => format!("cannot apply `~` to {found}"),
            UnaryOp::Weak => format!("cannot refer weakly to {found}, which is a plain value"),
            UnaryOp::Await => format!("`await` takes a FutureBox, not {found}"),
        }
    }

    pub fn condition(found: &str) -> String {
        if found == ClassId::BUILTIN_NAMES[ClassId::NULL.0 as usize] {
            "null is not a condition; compare it with `!= null`".into()
        } else {
            format!("{found} is not a condition")
        }
    }

    pub fn range_bound(found: &str) -> String {
        format!("the bounds of a range are integers, not {found}")
    }

    pub fn order(found: &str) -> String {
        format!("`compareTo` gives a number, such as `a - b`, not {found}")
    }

    pub fn subject_of_for(found: &str) -> String {
        format!("`for` cannot walk {found}")
    }

    pub fn propagated(found: &str) -> String {
        format!("`?` takes a ResultBox, not {found}")
    }

    pub fn callee(found: &str) -> String {
        format!("{found} is not a function")
    }
}
