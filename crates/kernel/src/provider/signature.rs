//! What a provider may promise about a method, so that engines can make it fast.
//!
//! The optimiser builds on these promises without checking them, so giving one to a method is `unsafe`.

use crate::Tag;

/// A set of values, in terms of the operands of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Of {
    Nothing,
    Null,
    Bool,
    Integer,
    Float,
    Text,
    /// Any immediate or text, any fresh box, or any box that a method without a signature has seen.
    /// It does not cover an operand or its contents.
    Foreign,
    Receiver,
    /// Nothing, if the call has no such argument.
    Arg(u8),
    /// That argument and all after it. Among the arguments of a callback, they are passed one by one.
    ArgsFrom(u8),
    /// The elements of an array, the parts of a tuple, the values of a map, the members of a set or the content of a result, a future or a weak reference.
    Items(&'static Of),
    /// The keys of a map.
    Keys(&'static Of),
    /// What the callback of [`Signature::calls`] returns.
    CallbackResult,
    Either(&'static [Of]),
    /// The integers and floats among those.
    Numbers(&'static Of),
    /// A fresh array of the kernel's storage with such elements.
    List(&'static Of),
    /// A fresh tuple of two such parts, from [`crate::Session::pair`].
    Pair(&'static Of, &'static Of),
    /// A fresh box of the provider's class of that name.
    New {
        class: &'static str,
        items: &'static Of,
        keys: &'static Of,
    },
    /// What [`crate::Session::iterator`] makes of a fresh stream of the provider's class of that name. Only as a whole result.
    Iterator {
        stream: &'static str,
        items: &'static Of,
    },
    /// Null, a bool, a number or text; or a fresh array, or a fresh MapBox whose keys are text, that holds more of these.
    Data,
}

/// All that a method does. It keeps no value, changes no collection's contents, calls no Nyash code and throws nothing
/// but fresh ErrorBoxes, except as stated here. It may read anything, do I/O and change state that holds no values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Signature {
    pub result: Of,
    /// What it adds to the receiver's items and keys.
    pub stores: Of,
    pub stores_keys: Of,
    /// It adds to, removes from or reorders the receiver's contents.
    pub changes: bool,
    /// What it calls, and the arguments of those calls.
    pub calls: Option<(Of, &'static [Of])>,
    /// It takes display forms, which may call `toString` on anything that its operands reach.
    pub displays: bool,
    /// What it puts in order, which may call `compareTo` on those and on what the tuples and arrays among them hold.
    pub orders: Of,
    /// What it may throw.
    pub throws: Of,
    /// It finalises the receiver.
    pub finalises: bool,
    /// It may let other tasks run.
    pub waits: bool,
    /// Its calls are made in another session, where copies stand for their arguments and results.
    pub calls_in_worker: bool,
}

impl Signature {
    pub const fn gives(result: Of) -> Self {
        Self {
            result,
            stores: Of::Nothing,
            stores_keys: Of::Nothing,
            changes: false,
            calls: None,
            displays: false,
            orders: Of::Nothing,
            throws: Of::Nothing,
            finalises: false,
            waits: false,
            calls_in_worker: false,
        }
    }

    pub const fn storing(self, items: Of) -> Self {
        Self { stores: items, changes: true, ..self }
    }

    pub const fn storing_keys(self, keys: Of) -> Self {
        Self { stores_keys: keys, changes: true, ..self }
    }

    pub const fn changing(self) -> Self {
        Self { changes: true, ..self }
    }

    pub const fn calling(self, argument: u8, with: &'static [Of]) -> Self {
        self.calling_among(Of::Arg(argument), with)
    }

    pub const fn calling_among(self, functions: Of, with: &'static [Of]) -> Self {
        Self { calls: Some((functions, with)), ..self }
    }

    pub const fn ordering(self, orders: Of) -> Self {
        Self { orders, ..self }
    }

    pub const fn throwing(self, throws: Of) -> Self {
        Self { throws, ..self }
    }

    pub const fn finalising(self) -> Self {
        Self { finalises: true, ..self }
    }

    pub const fn waiting(self) -> Self {
        Self { waits: true, ..self }
    }

    pub const fn in_worker(self) -> Self {
        Self { calls_in_worker: true, waits: true, ..self }
    }

    pub const fn displaying(self) -> Self {
        Self { displays: true, ..self }
    }
}

/// The common case of a method, which an engine may do itself. In any other case it calls the method.
///
/// The operands are the receiver, unless the method ignores it, and then the arguments. The method raises if a position
/// is no integer, or a number no number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intrinsic {
    ListLength,
    ListIsEmpty,
    /// `(list, i)`: the element, or null when the integer `i` is outside.
    ListGet,
    /// The same, but a negative `i` counts from the end.
    ListAt,
    /// `(list, i, value)`: replaces an element that exists, and gives null.
    ListSet,
    /// `(list, value)`: gives null.
    ListPush,
    /// The last element, removed, or null.
    ListPop,
    /// The first element, or null.
    ListFirst,
    ListLast,
    /// `(list, function)`, or to fold, `(list, first, function)`.
    ListEach(Each),
    /// `(tuple, i)`: the part, or null when the integer `i` is outside.
    TuplePart,
    TupleLength,
    /// For this and the next five, the receiver's whole state is a [`crate::Bytes`].
    BytesLength,
    /// `(bytes, i)`: the byte at a position that exists.
    BytesGet,
    /// `(bytes, i, byte)`: replaces one that exists, and gives null.
    BytesSet,
    /// `(bytes, byte)`: adds one, and gives null.
    BytesPush,
    /// `(bytes, i, width)`: the integer in 1 to 8 bytes that exist, the lowest first. Only one of 8 can be negative.
    BytesRead,
    /// `(bytes, i, width, integer)`: replaces them by one that they would give, and gives null.
    BytesWrite,
    /// `(table, key)` or `(table, key, default)`: the key's value, or else null or the default.
    ///
    /// For this and the next seven, the receiver's whole state is a [`crate::Table`]. In the signatures of its class, the
    /// items are the table's values or its keys, and all that adds or removes a key `changes` the receiver.
    TableGet,
    /// `(table, key, function)`: the value of a key that is present. The function is then not called.
    TableGetOrCall,
    /// `(table, key)`
    TableHas,
    /// `(table, key, value)`: replaces the value of a key that is present, and gives null.
    TableSet,
    /// `(table)`: the number of its entries.
    TableLength,
    TableIsEmpty,
    /// `(table)`: a fresh list of its keys, in order.
    TableKeys,
    TableValues,
    /// A constructor that gives an empty list.
    NewList,
    /// A constructor that gives an empty [`crate::Map`]. The class has the intrinsics of a table, and no lifecycle.
    NewMap,
    /// `(x, name)`: whether the class of `x` conforms to that type.
    Is,
    TypeName,
    /// `(x, y)`: always `x == y`.
    Equal,
    /// `(condition, ..)`: null, with no effect, if the condition is `true`.
    Require,
    /// `(function, arguments..)`: always `function(arguments..)`.
    Call,
    /// In characters.
    TextLength,
    TextIsEmpty,
    /// `(text, i)`: the character at a position that exists. The method never gives more than one.
    TextCharAt,
    /// The same, but a negative `i` counts from the end.
    TextAt,
    /// `(text, i)`: the code point at a position that exists.
    TextCharCode,
    /// `(text, i, j)`: the characters from `i` up to `j`, when both are inside and in order. The method never gives
    /// more than `j - i`.
    TextSubstring,
    /// `(code)`: the text of that one character, if it is ASCII. The method never gives more than one.
    Character,
    /// Of a number, as a float.
    SquareRoot,
    /// Of a number, in its own type, unless that overflows.
    Absolute,
    /// Of two integers, or of two floats that are ordered and unequal.
    Minimum,
    Maximum,
    /// `(x, least, most)`, of numbers with the bounds in order: the bound that `x` lies beyond, or else `x`.
    Clamp,
    /// Of a number, in its own type: 1 or -1, or for a zero or NaN the number itself.
    Sign,
    /// Of a number.
    IsNaN,
    /// A number as the integer at or below it, if there is one.
    Floor,
    Ceiling,
    /// A number as the nearest integer, with halves away from zero, if there is one.
    Round,
    /// A number as the integer toward zero, if there is one.
    Truncate,
    ToFloat,
    /// `()`: always the float with these bits.
    FloatConstant(u64),
    /// The method gives what this function does, which compiled code calls without making values.
    Unboxed(Unboxed),
    /// Of two integers.
    WrappingAdd,
    WrappingMultiply,
    /// Of an integer by a positive one, rounded down.
    FloorDivide,
    /// What that leaves over.
    Modulo,
    /// `(box)`: whether the last slot of a declared box has the only count of another, to which no weak reference leads.
    OwnsLastSlot,
    /// `(content)`: a result of the kernel's own storage, which is ok or not.
    NewResult(bool),
    /// `(result)`: whether it is ok, or with `false`, whether it is not.
    ResultIs(bool),
    /// `(result)`: its content if that holds, or else null.
    ResultContent(bool),
    /// `(result)`: its content, if it is ok.
    ResultValue,
    /// `(error)`: that part of an error of the kernel's own storage, which never changes.
    ErrorKind,
    ErrorMessage,
}

/// What a method makes of calling a function with each element in turn, no further than the length then or now. In each pass it
/// lets go of the answer, then of the element, and then of what it had folded. An answer that is tested counts as a condition does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Each {
    /// Null.
    Visit,
    /// A list of the answers.
    Map,
    /// A list of the elements that pass.
    Filter,
    /// The last answer. The function takes the one before, and then the element.
    Fold,
    /// The first element that passes, or null.
    Find,
    /// Its position, or -1.
    FindIndex,
    Any,
    All,
    /// How many elements pass.
    Count,
    /// The first element with the least answer, or null. Numbers are ordered by `<`, with NaN last. In each pass it lets go of the
    /// element or of the best before it, whichever has lost.
    Least,
    /// The same with the greatest.
    Greatest,
}

/// A function on machine values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unboxed {
    is_pure: bool,
    result: Tag,
    address: usize,
}

impl Unboxed {
    /// In place of an integer or a bool, this has the method itself called.
    pub const DECLINED: i64 = i64::MIN;

    /// Of a number as a float. Its result depends on nothing else, and it has no effect, so it may be called early or not at all.
    pub fn of_float(function: extern "C" fn(f64) -> f64) -> Self {
        Self { is_pure: true, result: Tag::Float, address: function as usize }
    }

    /// The same, of two numbers.
    pub fn of_floats(function: extern "C" fn(f64, f64) -> f64) -> Self {
        Self { is_pure: true, result: Tag::Float, address: function as usize }
    }

    /// Of the receiver's state, of which it touches no value. It is called once for each call of the method.
    pub fn of_state<T: crate::NyashBox>(function: extern "C" fn(&T) -> f64) -> Self {
        Self { is_pure: false, result: Tag::Float, address: function as usize }
    }

    /// The same, for an integer. The method does nothing more, unless it raises where this has [`Self::DECLINED`].
    pub fn integer_of_state<T: crate::NyashBox>(function: extern "C" fn(&T) -> i64) -> Self {
        Self { is_pure: false, result: Tag::Integer, address: function as usize }
    }

    /// The same, for a bool as 0 or 1.
    pub fn bool_of_state<T: crate::NyashBox>(function: extern "C" fn(&T) -> i64) -> Self {
        Self { result: Tag::Bool, ..Self::integer_of_state(function) }
    }

    pub fn result(self) -> Tag {
        self.result
    }

    /// If not, its operand is a state.
    pub fn is_pure(self) -> bool {
        self.is_pure
    }

    pub fn address(self) -> usize {
        self.address
    }
}
