//! No call is a way round the host's limits on memory and time.

use std::cell::Cell;

use nyash_kernel::layout::ELEMENT_SIZE;
use nyash_kernel::{Halt, Limits, Outcome, Value};

use crate::support::{Library, StillHost, integer};

const LIMIT: usize = 4 << 20;
/// More calls than it takes for any of the loops below to pass the limit many times over.
const ENOUGH: i64 = 1_000_000;

type Attempt = fn(&Library) -> Outcome;

fn megabyte(library: &Library) -> Value {
    library.string(&"a".repeat(1 << 20))
}

fn numbers(library: &Library) -> Value {
    library.array((0..100_000).map(integer))
}

fn again_and_again(call: impl Fn(i64) -> Outcome) -> Outcome {
    (0..ENOUGH).try_fold(Value::NULL, |_, count| call(count))
}

fn shell(library: &Library, script: &str) -> Outcome {
    library.call_extern(
        "env.run",
        &[library.string("/bin/sh"), library.array(["-c", script].map(|arg| library.string(arg)))],
    )
}

#[test]
fn growth_ends_at_the_memory_limit() {
    let attempts: [(&str, Attempt); _] = [
        ("new ArrayBox", |l| l.make("ArrayBox", &[integer(ENOUGH), Value::NULL])),
        ("new BufferBox", |l| l.make("BufferBox", &[integer(1 << 30)])),
        ("repeat", |l| l.call_method(&l.string("ab"), "repeat", &[integer(1 << 30)])),
        ("padEnd", |l| l.call_method(&l.string("ab"), "padEnd", &[integer(1 << 30)])),
        ("replace", |l| l.call_method(&megabyte(l), "replace", &[l.string("a"), megabyte(l)])),
        ("split", |l| l.call_method(&megabyte(l), "split", &[l.string("")])),
        ("join", |l| l.call_method(&l.array(vec![megabyte(l); 1000]), "join", &[l.string("")])),
        ("join of numbers", |l| {
            l.call_method(&l.array(vec![1e300.into(); 100_000]), "join", &[l.string("")])
        }),
        ("split into many", |l| l.call_method(&l.string(&"ab,".repeat(200_000)), "split", &[l.string(",")])),
        ("print", |l| l.call_extern("print", &[l.array(vec![megabyte(l); 1000])])),
        ("stringify", |l| l.call_extern("JSONBox.stringify", &[l.array(vec![megabyte(l); 1000])])),
        ("parse", |l| l.call_extern("JSONBox.parse", &[l.string(&format!("[{}0]", "0,".repeat(1 << 20)))])),
        ("regex replace", |l| {
            l.call_method(
                &l.make("RegexBox", &[l.string(".+")])?,
                "replace",
                &[megabyte(l), l.string(&"$0".repeat(1000))],
            )
        }),
        ("split on white space", |l| l.call_method(&l.string(&"ab ".repeat(200_000)), "split", &[])),
        ("split with a limit", |l| l.call_method(&megabyte(l), "split", &[l.string(""), integer(1 << 30)])),
        ("graphemes", |l| l.call_method(&megabyte(l), "graphemes", &[])),
        ("reverse", |l| l.call_method(&l.string(&"é".repeat(LIMIT / 3)), "reverse", &[])),
        ("enumerate", |l| l.call_method(&numbers(l), "enumerate", &[])),
        ("zip", |l| l.call_method(&numbers(l), "zip", &[numbers(l)])),
        ("chunks", |l| l.call_method(&numbers(l), "chunks", &[integer(1)])),
        ("unique", |l| l.call_method(&numbers(l), "unique", &[])),
        ("groupBy", |l| {
            l.on_call(|_, args| Ok(args[0].clone()));
            l.call_method(&numbers(l), "groupBy", &[l.function(1)])
        }),
        ("flatMap", |l| {
            let array = numbers(l);
            l.on_call(move |_, _| Ok(array.clone()));
            l.call_method(&numbers(l), "flatMap", &[l.function(1)])
        }),
        ("extend", |l| {
            let array = numbers(l);
            again_and_again(|_| l.call_method(&array, "extend", std::slice::from_ref(&array)))
        }),
        ("heap push", |l| {
            let heap = l.make("HeapBox", &[])?;
            again_and_again(|count| l.call_method(&heap, "push", &[integer(count)]))
        }),
        ("writeInt", |l| {
            let buffer = l.make("BufferBox", &[])?;
            again_and_again(|count| l.call_method(&buffer, "writeInt", &[count * 8, 8, 0].map(integer)))
        }),
        ("regex function", |l| {
            l.on_call(|session, _| session.text(&"a".repeat(1000)));
            l.call_method(&l.make("RegexBox", &[l.string(".")])?, "replace", &[megabyte(l), l.function(1)])
        }),
        ("capturesAll", |l| {
            l.call_method(&l.make("RegexBox", &[l.string("(.)")])?, "capturesAll", &[megabyte(l)])
        }),
        ("escape", |l| l.call_extern("RegexBox.escape", &[l.string(&".".repeat(3 << 20))])),
        ("CSV rows", |l| l.call_extern("CSVBox.parse", &[l.string(&"a\n".repeat(1 << 19))])),
        ("CSV cells", |l| {
            l.call_extern("CSVBox.parse", &[l.string(&("a".to_owned() + &",".repeat(1 << 20)))])
        }),
        ("CSV file", |l| l.call_extern("CSVBox.read", &[l.string("/dev/zero")])),
        ("CSV text", |l| l.call_extern("CSVBox.stringify", &[l.array(vec![l.array([megabyte(l)]); 1000])])),
        ("TOML tables", |l| {
            l.call_extern("TOMLBox.parse", &[l.string(&format!("a = [{}]", "{a=1},".repeat(50_000)))])
        }),
        ("TOML text", |l| {
            let map = nyash_boxes::new_map(l, [(l.string("a"), l.array(vec![megabyte(l); 1000]))])?;
            l.call_extern("TOMLBox.stringify", &[map])
        }),
        ("hexEncode", |l| {
            l.call_extern("EncodingBox.hexEncode", &[l.make("BufferBox", &[integer(3 << 20)])?])
        }),
        ("urlEncode", |l| {
            l.call_extern("EncodingBox.urlEncode", &[l.make("BufferBox", &[integer(2 << 20)])?])
        }),
        ("decode", |l| {
            let euros = nyash_boxes::new_buffer(l, &vec![0x80; 2 << 20])?;
            l.call_extern("EncodingBox.decode", &[euros, l.string("windows-1252")])
        }),
        ("secureBytes", |l| l.call_extern("RandomBox.secureBytes", &[integer(1 << 30)])),
        ("map set", |l| {
            let map = l.make("MapBox", &[])?;
            again_and_again(|count| l.call_method(&map, "set", &[integer(count), Value::NULL]))
        }),
        ("buffer write", |l| {
            let buffer = nyash_boxes::new_buffer(l, b"a")?;
            again_and_again(|_| l.call_method(&buffer, "write", std::slice::from_ref(&buffer)))
        }),
        ("env.set", |l| {
            let value = "a".repeat(1 << 20);
            again_and_again(|count| l.call_extern("env.set", &[l.display(&integer(count))?, l.text(&value)?]))
        }),
        ("canvas", |l| {
            let args = [l.string("id"), integer(0), integer(0), integer(1), l.string(&"red".repeat(100))];
            again_and_again(|_| l.call_extern("env.canvas.fillCircle", &args))
        }),
        ("read", |l| read_large_file(l, "read")),
        ("readLine", |l| read_large_file(l, "readLine")),
        ("readBytes", |l| read_large_file(l, "readBytes")),
        ("env.run", |l| shell(l, "while :; do printf '%01000d' 0; done")),
    ];
    for (name, attempt) in attempts {
        let library = limited();
        assert_eq!(library.failure(attempt(&library)), Halt::MemoryLimit.to_string(), "{name}");
    }
}

/// Each result would fit. What the call needs on the way does not.
#[test]
fn working_memory_counts_toward_the_limit() {
    /// An array that takes half the limit.
    fn floats(l: &Library) -> Value {
        l.array((0..LIMIT / 2 / ELEMENT_SIZE).map(|index| Value::from(-(index as f64))))
    }
    fn regex(l: &Library, pattern: &str) -> Outcome {
        l.make("RegexBox", &[l.string(pattern)])
    }
    let attempts: [(&str, Attempt); _] = [
        ("sort", |l| l.call_method(&floats(l), "sort", &[])),
        ("sortBy", |l| {
            l.on_call(|_, args| Ok(args[0].clone()));
            l.call_method(&floats(l), "sortBy", &[l.function(1)])
        }),
        ("sort within sort", |l| {
            let (array, depth) = (l.array(vec![integer(0); LIMIT / 8 / size_of::<Value>()]), Cell::new(0));
            let (inner, compare) = (array.clone(), l.function(2));
            l.on_call(move |session, _| {
                assert!(depth.replace(depth.get() + 1) < 16, "the copies take twice the limit");
                session.call_method(&inner, "sort", std::slice::from_ref(&compare))
            });
            l.call_method(&array, "sort", &[l.function(2)])
        }),
        ("shuffle", |l| {
            let _other = megabyte(l);
            l.call_method(&l.make("RandomBox", &[])?, "shuffle", &[floats(l)])
        }),
        ("stringify", |l| l.call_extern("JSONBox.stringify", &[l.array(vec![megabyte(l); 3])])),
        ("join of paths", |l| {
            l.call_extern("PathBox.join", &[l.string(&"a".repeat(LIMIT / 2)), megabyte(l)])
        }),
        ("arguments", |l| l.call_extern("env.run", &[l.string("/bin/sh"), l.array(vec![megabyte(l); 10])])),
        ("classes in a pattern", |l| regex(l, &r"\pL".repeat(1000))),
        ("groups in a pattern", |l| regex(l, &"(a?)".repeat(1000))),
        ("patterns", |l| {
            let all = (0..100).map(|count| regex(l, &format!(r"\w{{4}}{count}")));
            l.list(all.collect::<Result<Vec<_>, _>>()?)
        }),
    ];
    for (name, attempt) in attempts {
        let library = limited();
        let outcome = attempt(&library);
        assert!(outcome.is_err(), "{name}");
        assert_eq!(library.failure(outcome), Halt::MemoryLimit.to_string(), "{name}");
    }
}

#[test]
fn working_memory_is_given_back_and_shared() {
    let l = limited();
    let array = l.array((0..LIMIT / 8 / size_of::<Value>()).map(|index| Value::from(index as f64)));
    (0..20).for_each(|_| drop(l.call(&array, "sort", &[])));
    assert_eq!(l.show(&l.call(&array, "last", &[])), "32767.0");

    let patterns = l.array((0..5000).map(|_| l.make("RegexBox", &[l.string("a+b")]).unwrap()));
    assert_eq!(l.show(&l.call(&l.call(&patterns, "last", &[]), "find", &[l.string("caab")])), r#""aab""#);
    drop((array, patterns));

    let full = l.array(vec![integer(0); LIMIT * 7 / 8 / ELEMENT_SIZE]);
    l.call(&full, "clear", &[]);
    assert_eq!(l.show(&full), "[]");
}

#[test]
fn an_emptied_array_gives_its_memory_back() {
    let l = limited();
    let count = LIMIT / 8 / size_of::<Value>();
    let mut kept = Vec::new();
    for (method, args) in [("clear", &[][..]), ("pop", &[]), ("remove", &[integer(0)])] {
        for _ in 0..16 {
            let array = l.make("ArrayBox", &[integer(count as i64), integer(0)]).unwrap();
            while !array.as_list().unwrap().is_empty() {
                l.call(&array, method, args);
            }
            kept.push(array);
        }
    }
    assert!(l.admit(LIMIT).is_ok());
}

#[test]
fn the_report_of_a_huge_error_is_cut_short() {
    let l = limited();
    let report = l.failure(Err(l.throw(megabyte(&l))));
    assert!(report.len() < LIMIT / 32 && report.ends_with("a... and 983040 more bytes"));
    let unlimited = Library::new();
    assert!(unlimited.failure(Err(unlimited.throw(megabyte(&unlimited)))).len() > 1 << 20);
}

fn limited() -> Library {
    Library::with(StillHost::default(), Limits { max_memory: LIMIT, ..Limits::default() })
}

fn read_large_file(library: &Library, method: &str) -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(LIMIT as u64 * 8).unwrap();
    library.call_method(
        &library.make("FileBox", &[library.string(file.path().to_str().unwrap())])?,
        method,
        &[],
    )
}

#[test]
fn long_calls_notice_an_interrupt() {
    let attempts: [(&str, Attempt); _] = [
        ("sleep", |l| l.call_extern("TimeBox.sleep", &[integer(1000)])),
        ("env.run", |l| shell(l, "while :; do :; done")),
        ("read", |l| read_large_file(l, "read")),
        ("findAll", |l| l.call_method(&l.make("RegexBox", &[l.string("a")])?, "findAll", &[megabyte(l)])),
        ("capturesAll", |l| {
            l.call_method(&l.make("RegexBox", &[l.string("a")])?, "capturesAll", &[megabyte(l)])
        }),
        ("sha256", |l| l.call_extern("HashBox.sha256", &[megabyte(l)])),
        ("base64Encode", |l| l.call_extern("EncodingBox.base64Encode", &[megabyte(l)])),
        ("hexDecode", |l| l.call_extern("EncodingBox.hexDecode", &[megabyte(l)])),
        ("secureBytes", |l| l.call_extern("RandomBox.secureBytes", &[integer(1 << 20)])),
        ("CSV rows", |l| l.call_extern("CSVBox.parse", &[megabyte(l)])),
        ("CSV text", |l| l.call_extern("CSVBox.stringify", &[l.array([l.array([megabyte(l)])])])),
        ("TOML", |l| l.call_extern("TOMLBox.parse", &[megabyte(l)])),
        ("sort", |l| l.call_method(&l.array(vec![megabyte(l); 100]), "sort", &[])),
        ("contains", |l| l.call_method(&l.array([megabyte(l)]), "contains", &[megabyte(l)])),
        ("equals", |l| l.call_method(&l.array([megabyte(l)]), "equals", &[l.array([megabyte(l)])])),
        ("max", |l| l.call_method(&l.array([megabyte(l), megabyte(l)]), "max", &[])),
        ("unique", |l| l.call_method(&l.array([megabyte(l), megabyte(l)]), "unique", &[])),
        ("binarySearch", |l| l.call_method(&l.array([megabyte(l)]), "binarySearch", &[megabyte(l)])),
        ("enumerate", |l| l.call_method(&numbers(l), "enumerate", &[])),
        ("graphemes", |l| l.call_method(&megabyte(l), "graphemes", &[])),
        ("count", |l| l.call_method(&megabyte(l), "count", &[l.string("aa")])),
        ("new MapBox", |l| l.make("MapBox", &[l.array([l.array([megabyte(l), Value::NULL])])])),
        ("format", |l| {
            l.call_method(&l.make("DateTimeBox", &[])?, "format", &[l.string(&"%d".repeat(9999))])
        }),
        ("new SetBox", |l| l.make("SetBox", &[l.array([megabyte(l), megabyte(l)])])),
        ("join", |l| l.call_method(&l.array([megabyte(l)]), "join", &[l.string("")])),
        ("stringify", |l| l.call_extern("JSONBox.stringify", &[megabyte(l)])),
    ];
    for (name, attempt) in attempts {
        let library = Library::new();
        library.interrupter().interrupt(Halt::Timeout);
        assert_eq!(library.failure(attempt(&library)), Halt::Timeout.to_string(), "{name}");
    }
}

#[test]
fn a_sandbox_has_zones_but_not_the_local_one() {
    let l = Library::with(StillHost::default(), Limits { sandbox: true, ..Limits::default() });
    let now = l.make("DateTimeBox", &[]).unwrap();
    let tokyo = l.call(&now, "inZone", &[l.string("asia/tokyo")]);
    assert_eq!(l.show(&l.call(&tokyo, "format", &[l.string("%R %Z %Q")])), r#""10:46 JST Asia/Tokyo""#);
    assert!(l.failure(l.call_method(&now, "inZone", &[l.string("local")])).starts_with("IOError"));
}
