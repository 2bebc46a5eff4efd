//! The intended types of values, and the outline of what a program declares.

use super::Writer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// It may turn out to hold any immediate, but never text, which `*` and `+` could double.
    Integer,
    Float,
    Bool,
    Text,
    /// Whatever displays in little space.
    Any,
    /// A declared box, or a child of it.
    Object(usize),
    /// A lambda from an integer to an integer.
    Function,
    Enum,
    Result,
    Weak,
    Set,
    Buffer,
    Array(Element),
    Map(Element),
    /// A tuple of an integer and an element.
    Pair(Element),
    Iterator(Element),
    /// The prelude's box that has every operator.
    Amount,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Integer,
    Float,
    Text,
    Any,
    Object(usize),
    Function,
}

impl Element {
    pub fn ty(self) -> Type {
        match self {
            Self::Integer => Type::Integer,
            Self::Float => Type::Float,
            Self::Text => Type::Text,
            Self::Any => Type::Any,
            Self::Object(class) => Type::Object(class),
            Self::Function => Type::Function,
        }
    }
}

impl Type {
    pub const INTEGERS: Self = Self::Array(Element::Integer);

    /// The type of what it holds.
    pub fn element(self) -> Option<Element> {
        match self {
            Self::Array(element) | Self::Map(element) | Self::Pair(element) | Self::Iterator(element) => {
                Some(element)
            }
            _ => None,
        }
    }

    pub fn as_element(self) -> Option<Element> {
        Some(match self {
            Self::Integer => Element::Integer,
            Self::Float => Element::Float,
            Self::Text => Element::Text,
            Self::Any => Element::Any,
            Self::Object(class) => Element::Object(class),
            Self::Function => Element::Function,
            _ => return None,
        })
    }

    pub fn is_scalar(self) -> bool {
        matches!(self, Self::Integer | Self::Float | Self::Bool | Self::Text)
    }

    /// Whether making one may run a `birth`.
    pub fn may_hold_objects(self) -> bool {
        match self.element() {
            Some(element) => element.ty().may_hold_objects(),
            None => matches!(self, Self::Object(_) | Self::Any | Self::Weak),
        }
    }

    /// The name by which a pattern or `is` tests for it, if it is one that rules test for.
    pub fn box_name(self) -> Option<String> {
        Some(match self {
            Self::Integer => "IntegerBox".to_owned(),
            Self::Float => "FloatBox".to_owned(),
            Self::Text => "StringBox".to_owned(),
            Self::Object(class) => format!("C{class}"),
            _ => return None,
        })
    }

    /// Its kind in a draft. The shrinker swaps only expressions of one kind.
    pub fn letter(self) -> char {
        match self {
            Self::Integer => 'i',
            Self::Float => 'f',
            Self::Bool => 'b',
            Self::Text => 's',
            Self::Any => 'a',
            Self::Object(_) => 'o',
            Self::Function => 'c',
            Self::Enum => 'e',
            Self::Result => 'r',
            Self::Weak => 'w',
            Self::Set => 'S',
            Self::Buffer => 'U',
            Self::Array(_) => 'A',
            Self::Map(_) => 'M',
            Self::Pair(_) => 'Z',
            Self::Iterator(_) => 'I',
            Self::Amount => 'q',
        }
    }
}

#[derive(Clone)]
pub struct Variable {
    /// How it is written, such as `v3`, `me` or `Shared.s1`.
    pub name: String,
    pub ty: Type,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Local,
    Global,
    /// Never assigned, like the next.
    Counter,
    Fixed,
    /// A box that `birth` is given. It is often null, and a fault there would end the program early.
    Unsure,
}

/// A member's name means the same in each box that has it, so that one site can meet several classes.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub is_property: bool,
}

/// How far a call may depart from a list of parameters.
#[derive(Clone, Copy, Default)]
pub struct Leeway {
    /// So many of the last ones have a default.
    pub defaults: usize,
    /// Any number of integers may follow them.
    pub has_rest: bool,
}

#[derive(Clone)]
pub struct Routine {
    pub name: String,
    pub params: Vec<Type>,
    pub leeway: Leeway,
    pub result: Type,
    pub budget: u32,
    /// It has one more parameter, the first, which counts down.
    pub is_recursive: bool,
}

#[derive(Clone, Default)]
pub struct Class {
    pub parent: Option<usize>,
    /// Positions in the program's lists, the inherited ones included.
    pub fields: Vec<usize>,
    pub methods: Vec<usize>,
    pub birth: Vec<Type>,
    pub leeway: Leeway,
}

impl Writer {
    pub(super) fn fits(&self, found: Type, wanted: Type) -> bool {
        match (found, wanted) {
            (Type::Object(found), Type::Object(wanted)) => {
                std::iter::successors(Some(found), |&class| self.classes[class].parent)
                    .any(|class| class == wanted)
            }
            _ => found == wanted,
        }
    }

    /// A type that the program is about.
    pub(super) fn some_type(&mut self) -> Type {
        self.palette[self.random.usize(..self.palette.len())]
    }

    pub(super) fn some_element(&mut self) -> Element {
        let held = self.palette.iter().filter_map(|ty| ty.element());
        self.pick(&held.collect::<Vec<_>>()).unwrap_or(Element::Integer)
    }

    pub(super) fn some_class(&mut self) -> Option<usize> {
        self.random.choice(0..self.classes.len())
    }

    pub(super) fn declare(&mut self, name: &str, ty: Type, role: Role) {
        self.variables.push(Variable { name: name.to_owned(), ty, role });
    }

    /// Prefers the latest, so that values are used near where they are made.
    pub(super) fn variable(&mut self, suits: impl Fn(&Self, &Variable) -> bool) -> Option<Variable> {
        let is_late = |variable: &Variable| variable.role == Role::Global && variable.ty.may_hold_objects();
        let usable =
            self.variables.iter().filter(|variable| !(self.place.avoids_late_globals && is_late(variable)));
        let found: Vec<_> = usable.filter(|variable| suits(self, variable)).collect();
        let index = self.random.choice(0..found.len())?.max(self.random.usize(..found.len()));
        Some(found[index].clone())
    }

    pub(super) fn variable_of(&mut self, ty: Type) -> Option<String> {
        self.variable(|writer, variable| writer.fits(variable.ty, ty)).map(|variable| variable.name)
    }

    /// One whose members may be used.
    pub(super) fn box_variable(&mut self) -> Option<Variable> {
        self.variable(|_, variable| matches!(variable.ty, Type::Object(_)) && variable.role != Role::Unsure)
    }

    pub(super) fn counter(&mut self) -> Option<String> {
        self.variable(|_, variable| variable.role == Role::Counter).map(|variable| variable.name)
    }
}
