//! The optimiser trusts signatures unchecked, so here every method is called with assorted operands and held to its own.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use nyash_boxes::{map_entries, new_buffer, new_map, set_members};
use nyash_kernel::{ClassId, Limits, Method, NativeMethod, Of, Outcome, Signature, Tag, Value};
use nyash_model::hir::DIFFERENCE;

use crate::support::{Library, StillHost, integer};

/// The most arguments that any method needs.
const MAX_ARITY: usize = 7;
/// No signature could tell the truth about these.
const UNSIGNED: [&str; 7] = [
    "ArrayBox.equals",
    "FunctionBox.call",
    "FutureBox.get",
    "HttpBox.serve",
    "MapBox.equals",
    "ResultBox.equals",
    "env.gc.collect",
];

/// Calls with many arguments that no list of samples suits.
const LONG_CALLS: [(&str, &[Sample]); 3] = [
    ("BufferBox.readInt", &[|_| integer(0), |_| integer(2), |l| l.string("big")]),
    ("BufferBox.writeInt", &[|_| integer(2), |_| integer(2), |_| integer(9), |l| l.string("big")]),
    ("TimeBox.parse", &[|l| l.string("0"), |l| l.string("%s"), |l| l.string("Asia/Tokyo")]),
];
/// These boxes do not show what they hold, so every one is taken to hold those items.
const OPAQUE: [&str; 3] = ["HeapBox", "ChannelBox", "TaskGroupBox"];
const HEAP_ITEMS: [f64; 2] = [7.5, 6.5];

type Sample = fn(&Library) -> Value;

/// Calls with many arguments draw only on the first two.
const SAMPLES: &[Sample] = &[
    |l| l.string("exec"),
    |_| integer(2),
    |_| integer(0),
    |_| integer(-1),
    |_| integer(i64::MAX),
    |_| integer(i64::MIN),
    |_| 2.5.into(),
    |_| f64::NAN.into(),
    |_| Value::NULL,
    |_| true.into(),
    |l| l.string(""),
    |l| l.string(" 10 "),
    |l| l.string("(猫)|(e)"),
    |l| l.string(r#"[1, {"a": null}]"#),
    |l| l.string("2024-02-28T12:00:00Z"),
    |l| l.array([]),
    |l| l.array([integer(3), integer(1), integer(200)]),
    |l| l.array([integer(7), 0.5.into()]),
    |l| l.array([l.string("pear"), l.array([]), Value::NULL]),
    |l| new_map(l, []).unwrap(),
    |l| new_map(l, [(integer(2), l.string("two")), (l.string("exec"), l.array([]))]).unwrap(),
    |l| l.make("SetBox", &[l.array([integer(2), l.string("member")])]).unwrap(),
    |l| l.make("SetBox", &[l.array([2.0.into(), false.into()])]).unwrap(),
    |l| new_buffer(l, b"abc").unwrap(),
    |l| l.function(1),
    |l| l.function(2),
    |l| l.result(Ok(l.array([]))),
    |l| l.result(Err(l.string("no"))),
    |l| l.function(0),
    |l| l.future(Ok(integer(1))),
    |l| l.array([l.future(Ok(l.string("done")))]),
    |l| {
        let channel = l.make("ChannelBox", &[]).unwrap();
        l.call(&channel, "send", &[HEAP_ITEMS[0].into()]);
        channel
    },
    |l| {
        let group = l.make("TaskGroupBox", &[]).unwrap();
        l.on_call(|_, _| Ok(HEAP_ITEMS[0].into()));
        l.call(&group, "spawn", &[l.function(0)]);
        group
    },
    |l| l.weaken(&l.array([])).unwrap(),
    |l| l.make("ErrorBox", &[l.string("no")]).unwrap(),
    |l| l.make("RandomBox", &[]).unwrap(),
    |l| l.make("DateTimeBox", &[]).unwrap(),
    |l| l.string("Asia/Tokyo"),
    |l| l.string("%FT%TZ"),
    |l| l.function(0),
    |l| l.pair(l.string("key"), l.array([])).unwrap(),
    |l| l.array([l.pair(integer(1), 0.5.into()).unwrap(), l.array([l.string("key"), l.array([])])]),
    |l| l.make("HeapBox", &[]).unwrap(),
    |l| heap_of_two(l, &[]),
    |l| heap_of_two(l, &[l.function(1)]),
    |l| {
        l.make("DateTimeBox", &[])
            .and_then(|now| l.call_method(&now, "inZone", &[l.string("Asia/Tokyo")]))
            .unwrap()
    },
    |l| l.make("TimerBox", &[]).unwrap(),
    |l| l.make("RegexBox", &[l.string("(猫)|(e)")]).unwrap(),
    |l| l.string("md5"),
    |l| l.string("latin1"),
    |l| l.string("a,b\n1,2"),
    |l| l.string("a = [1979-05-27T07:32:00Z]"),
    |l| l.string(":memory:"),
    |l| l.string("select 1 a, 1.5 b, 'c' c, x'0d' d, null e"),
    |l| l.string("select ? a"),
    |l| l.make("SqliteBox", &[l.string(":memory:")]).unwrap(),
    |l| l.make("HashBox", &[l.string("md5")]).unwrap(),
    |l| l.make("FileBox", &[]).unwrap(),
    |l| {
        let line = l.make("ArgsBox", &[l.string("about")]).unwrap();
        l.call(&line, "option", &[l.string("size"), l.string("large"), l.string("help")])
    },
    |l| l.make("JitConfigBox", &[]).unwrap(),
];

fn heap_of_two(library: &Library, args: &[Value]) -> Value {
    let heap = library.make("HeapBox", args).unwrap();
    library.on_call(|_, _| Ok(integer(0)));
    HEAP_ITEMS.iter().for_each(|&item| drop(library.call(&heap, "push", &[item.into()])));
    heap
}

fn items(value: &Value) -> Vec<Value> {
    let elements = value.as_list().into_iter().flat_map(|list| list.iter());
    let values = map_entries(value).into_iter().flatten().map(|(_, value)| value);
    let content = value.as_result().map(|(Ok(content) | Err(content))| content);
    // A future that has failed gives nothing.
    let future = value.as_record().filter(|slots| value.class() == ClassId::FUTURE && slots.get(1).is_null());
    let content = content.or(future.map(|slots| slots.get(0)));
    let parts = value.as_record().filter(|_| value.tag() == Tag::Variant);
    let parts = parts.into_iter().flat_map(|parts| (0..parts.len()).map(|slot| parts.get(slot)));
    elements
        .chain(parts)
        .chain(values)
        .chain(set_members(value).into_iter().flatten())
        .chain(content)
        .collect()
}

fn keys(value: &Value) -> Vec<Value> {
    map_entries(value).into_iter().flatten().map(|(key, _)| key).collect()
}

/// The optimiser knows a plain value by its type, and any other box by where it was made.
fn alike(a: &Value, b: &Value) -> bool {
    a.tag() == b.tag() && (a.tag() <= Tag::Text || a.identity() == b.identity())
}

/// An operand, and what it held before the call.
struct Operand {
    value: Value,
    items: Vec<Value>,
    keys: Vec<Value>,
}

impl Operand {
    fn new(value: &Value) -> Self {
        Self { value: value.clone(), items: items(value), keys: keys(value) }
    }

    fn is_unchanged(&self) -> bool {
        let bits =
            |values: &[Value]| values.iter().map(|value| (value.tag(), value.raw().bits)).collect::<Vec<_>>();
        bits(&self.items) == bits(&items(&self.value)) && bits(&self.keys) == bits(&keys(&self.value))
    }
}

/// One call. The receiver is the first operand.
struct Observed<'a> {
    library: &'a Library,
    operands: Vec<Operand>,
    callback_result: Value,
}

impl Observed<'_> {
    fn operand(&self, of: &Of) -> Option<&Operand> {
        match *of {
            Of::Receiver => self.operands.first(),
            Of::Arg(index) => self.operands.get(usize::from(index) + 1),
            _ => panic!("this test does not know the contents of {of:?}"),
        }
    }

    fn is_fresh(&self, value: &Value) -> bool {
        let mut known =
            self.operands.iter().flat_map(|old| old.items.iter().chain(&old.keys).chain([&old.value]));
        !known.any(|old| alike(old, value))
    }

    fn covers(&self, of: &Of, value: &Value) -> bool {
        let among = |values: &[Value]| values.iter().any(|other| alike(other, value));
        let all = |of, values: Vec<Value>| values.iter().all(|value| self.covers(of, value));
        match of {
            Of::Nothing => false,
            Of::Null => value.tag() == Tag::Null,
            Of::Bool => value.tag() == Tag::Bool,
            Of::Integer => value.tag() == Tag::Integer,
            Of::Float => value.tag() == Tag::Float,
            Of::Text => value.tag() == Tag::Text,
            Of::Foreign => value.tag() <= Tag::Text || self.is_fresh(value),
            Of::Receiver | Of::Arg(_) => self.operand(of).is_some_and(|operand| alike(&operand.value, value)),
            Of::ArgsFrom(first) => {
                self.operands[usize::from(*first) + 1..].iter().any(|arg| alike(&arg.value, value))
            }
            Of::Items(Of::CallbackResult) => among(&items(&self.callback_result)),
            Of::Items(Of::Items(of)) => {
                self.operand(of).is_some_and(|operand| operand.items.iter().any(|inner| among(&items(inner))))
            }
            Of::Items(Of::Receiver) if OPAQUE.contains(&self.library.type_name(&self.operands[0].value)) => {
                among(&HEAP_ITEMS.map(Value::from))
            }
            Of::Pair(first, second) => {
                matches!(self.library.as_tuple(value), Some([a, b]) if self.covers(first, a) && self.covers(second, b))
            }
            Of::Items(of) => self.operand(of).is_some_and(|operand| among(&operand.items)),
            Of::Keys(of) => self.operand(of).is_some_and(|operand| among(&operand.keys)),
            Of::CallbackResult => alike(&self.callback_result, value),
            Of::Either(choices) => choices.iter().any(|of| self.covers(of, value)),
            Of::Numbers(of) => value.as_number().is_some() && self.covers(of, value),
            Of::Data => {
                let holders =
                    [Of::List(&Of::Data), Of::New { class: "MapBox", items: &Of::Data, keys: &Of::Text }];
                value.tag() <= Tag::Text || holders.iter().any(|of| self.covers(of, value))
            }
            Of::List(of) => value.tag() == Tag::List && self.is_fresh(value) && all(of, items(value)),
            // These tests have no program that names an iterator, so they get its stream.
            Of::Iterator { stream, items } => {
                let next = || {
                    let has_more = self.library.sequence_length(value).is_ok_and(|length| length > 0);
                    has_more.then(|| self.library.sequence_item(value, 0).unwrap())
                };
                self.library.type_name(value) == *stream && all(items, std::iter::from_fn(next).collect())
            }
            Of::New { class, items: of_items, keys: of_keys } => {
                self.library.type_name(value) == *class
                    && self.is_fresh(value)
                    && all(of_items, items(value))
                    && all(of_keys, keys(value))
            }
        }
    }
}

/// Makes one call and checks it. Gives whether it succeeded.
fn check(
    library: &Library,
    name: &str,
    signature: &Signature,
    this: &Value,
    args: &[Value],
    call: impl FnOnce() -> Outcome,
) -> bool {
    let operands = [this].into_iter().chain(args).map(Operand::new).collect();
    let gives_items = signature.result == Of::List(&Of::Items(&Of::CallbackResult));
    let callback_result = if gives_items { library.array([1.5.into()]) } else { 1.5.into() };
    let observed = Observed { library, operands, callback_result };
    let callbacks = Rc::new(RefCell::new(Vec::new()));
    let (record, result) = (callbacks.clone(), observed.callback_result.clone());
    library.on_call(move |_, args| {
        record.borrow_mut().push(args.to_vec());
        Ok(result.clone())
    });
    let outcome = call().inspect_err(|_| drop(library.take_failure()));

    let context = || {
        format!(
            "{name} on {}",
            library.show(&library.array(observed.operands.iter().map(|old| old.value.clone())))
        )
    };
    if let Ok(result) = &outcome {
        assert!(observed.covers(&signature.result, result), "{} gave {}", context(), library.show(result));
    }
    for given in callbacks.take() {
        let (_, declared) = signature.calls.unwrap_or_else(|| panic!("{} called back", context()));
        let fits = given.len() == declared.len()
            && declared.iter().zip(&given).all(|(of, arg)| observed.covers(of, arg));
        assert!(fits, "{} called back with {given:?}", context());
    }
    let kept = |new: Vec<Value>, old, stored| {
        new.iter().all(|value| observed.covers(old, value) || observed.covers(stored, value))
    };
    assert!(kept(items(this), &Of::Items(&Of::Receiver), &signature.stores), "{} stored an item", context());
    assert!(kept(keys(this), &Of::Keys(&Of::Receiver), &signature.stores_keys), "{} stored a key", context());
    let unchanged = &observed.operands[usize::from(signature.changes)..];
    assert!(unchanged.iter().all(Operand::is_unchanged), "{} changed an operand", context());
    outcome.is_ok()
}

/// Every list of that many samples.
fn argument_lists(library: &Library, arity: usize) -> impl Iterator<Item = Vec<Value>> {
    let choices = if arity <= 2 { SAMPLES.len() } else { 2 };
    let digits =
        move |number: usize| (0..arity as u32).map(move |place| number / choices.pow(place) % choices);
    (0..choices.pow(arity as u32))
        .map(move |number| digits(number).map(|sample| SAMPLES[sample](library)).collect())
}

/// Each method and function under its full name, with each number of arguments that it takes.
fn methods(library: &Library) -> Vec<(String, usize, &NativeMethod)> {
    let (runtime, mut found) = (library.runtime(), Vec::new());
    for arity in 0..=MAX_ARITY {
        let functions = runtime.registry().externs().filter(|function| function.arity.accepts(arity));
        let functions = functions.chain(runtime.registry().get_extern(DIFFERENCE, arity));
        found.extend(functions.map(|function| (function.name.to_string(), arity, function)));
        for (owner, class) in runtime.registry().provided() {
            let behaviour = &runtime.class(class).behaviour;
            for name in BTreeSet::from_iter(behaviour.method_names()) {
                if let Some(Method::Native(method)) = behaviour.lookup_method(name, arity) {
                    found.push((format!("{owner}.{name}"), arity, method));
                }
            }
        }
    }
    found
}

/// The calls that a sandbox refuses, with operands that work. `$` stands for a folder.
const SYSTEM_CALLS: [(&str, &[&str]); 65] = [
    ("FileBox.exists", &[]),
    ("FileBox.open", &["$/file", "rw"]),
    ("FileBox.write", &["one\ntwo"]),
    ("FileBox.open", &["$/file"]),
    ("FileBox.readLine", &[]),
    ("FileBox.#advance", &[]),
    ("FileBox.read", &[]),
    ("FileBox.readLine", &[]),
    ("FileBox.readAll", &[]),
    ("FileBox.readBytes", &[]),
    ("CSVBox.read", &["$/file"]),
    ("CSVBox.read", &["$/file", "{}"]),
    ("PathBox.makeDir", &["$/folder"]),
    ("PathBox.exists", &["$/folder"]),
    ("PathBox.isDir", &["$/folder"]),
    ("PathBox.list", &["$"]),
    ("PathBox.rename", &["$/folder", "$/other"]),
    ("PathBox.remove", &["$/other"]),
    ("env.get", &["NAME"]),
    ("env.set", &["NAME", "value"]),
    ("env.get", &["NAME"]),
    ("env.canvas.save", &["id", "$/picture.svg"]),
    ("env.run", &["/bin/sh", "[]"]),
    ("env.run", &["/bin/sh", "[]", "echo text"]),
    ("env.run", &["/bin/sh", "[]", r"printf '\377'"]),
    ("env.run", &["/bin/sh", "[]", "exit 3"]),
    ("FileBox.seek", &["1"]),
    ("FileBox.readBytes", &["2"]),
    ("FileBox.size", &[]),
    ("FileBox.flush", &[]),
    ("FileBox.sync", &[]),
    ("PathBox.writeText", &["$/text", "text"]),
    ("PathBox.readText", &["$/text"]),
    ("PathBox.symlink", &["text", "$/link"]),
    ("PathBox.readLink", &["$/link"]),
    ("PathBox.isLink", &["$/link"]),
    ("PathBox.isFile", &["$/link"]),
    ("PathBox.stat", &["$/link"]),
    ("PathBox.canonical", &["$/link"]),
    ("PathBox.absolute", &["link"]),
    ("PathBox.relative", &["$/link", "$"]),
    ("PathBox.chmod", &["$/text", "384"]),
    ("PathBox.copy", &["$/text", "$/copy"]),
    ("PathBox.walk", &["$"]),
    ("PathBox.glob", &["$/*"]),
    ("PathBox.removeAll", &["$/copy"]),
    ("TempDirBox.path", &[]),
    ("env.vars", &[]),
    ("env.cwd", &[]),
    ("env.scriptPath", &[]),
    ("env.cpuCount", &[]),
    ("env.debug.stop", &[]),
    ("env.spawn", &["/bin/sh", "[]"]),
    ("env.spawn", &["/bin/sh", "[]", "{}"]),
    ("ProcessBox.pid", &[]),
    ("ProcessBox.write", &["echo one; echo two; printf '\\377'\n"]),
    ("ProcessBox.closeInput", &[]),
    ("ProcessBox.readLine", &[]),
    ("ProcessBox.#advance", &[]),
    ("ProcessBox.#take", &[]),
    ("ProcessBox.readAll", &[]),
    ("ProcessBox.readAll", &[]),
    ("ProcessBox.readLine", &[]),
    ("ProcessBox.wait", &[]),
    ("ProcessBox.kill", &[]),
];

#[test]
fn methods_keep_to_their_signatures() {
    let host = StillHost { stride: Duration::MAX, ..StillHost::default() };
    let library = Library::with(host, Limits { sandbox: true, ..Limits::default() });
    let (mut unsigned, mut never_succeeded) = (BTreeSet::new(), BTreeSet::new());
    for (name, arity, method) in methods(&library) {
        let Some(signature) = &method.signature else {
            unsigned.insert(name);
            continue;
        };
        let is_receiver = |sample: &Sample| match sample(&library) {
            this if method.ignores_receiver => this.is_null(),
            this => name.starts_with(library.type_name(&this)),
        };
        let mut succeeded = false;
        for sample in SAMPLES.iter().copied().filter(is_receiver) {
            let long = LONG_CALLS.iter().filter(|call| call.0 == name && call.1.len() == arity);
            let long = long.map(|call| call.1.iter().map(|sample| sample(&library)).collect());
            for args in argument_lists(&library, arity).chain(long) {
                let this = sample(&library);
                succeeded |=
                    check(&library, &name, signature, &this, &args, || method.call(&library, &this, &args));
            }
        }
        // No sample suits a statement with many values.
        let has_extras = method.arity.most == usize::MAX && arity > 2;
        if !succeeded
            && !has_extras
            && !NETWORK_CALLS.iter().any(|call| call.0 == name && call.1.len() == arity)
            && !SYSTEM_CALLS.iter().any(|call| call.0 == name && call.1.len() == arity)
        {
            never_succeeded.insert(name);
        }
    }
    assert_eq!(Vec::from_iter(unsigned), UNSIGNED);
    // These tests have no engine for a worker. The conformance suite holds WorkerBox to its signatures, in the checked mode.
    assert_eq!(Vec::from_iter(never_succeeded), ["WorkerBox.map", "WorkerBox.run", "exit"]);
}

#[test]
fn methods_that_reach_the_system_keep_to_their_signatures() {
    let (library, folder) = (Library::new(), tempfile::tempdir().unwrap());
    let (file, methods) = (library.make("FileBox", &[]).unwrap(), methods(&library));
    let scratch = library.make("TempDirBox", &[]).unwrap();
    let child = library.call_extern("env.spawn", &[library.string("/bin/sh"), library.array([])]).unwrap();
    let operand = |&arg: &&str| match arg {
        "[]" => library.array([]),
        "{}" => new_map(&library, []).unwrap(),
        _ if let Ok(number) = arg.parse() => integer(number),
        _ => library.string(&arg.replace('$', folder.path().to_str().unwrap())),
    };
    for (name, args) in SYSTEM_CALLS {
        let (.., method) = methods.iter().find(|method| method.0 == name && method.1 == args.len()).unwrap();
        let (signature, args) = (method.signature.unwrap(), Vec::from_iter(args.iter().map(operand)));
        let this = [&scratch, &child].into_iter().find(|this| name.starts_with(library.type_name(this)));
        let this = this.unwrap_or(&file);
        assert!(
            check(&library, name, &signature, this, &args, || method.call(&library, this, &args)),
            "{name} failed"
        );
    }
}

/// In an order in which none waits for ever. `@` stands for an address that the test listens on.
const NETWORK_CALLS: [(&str, &[&str]); 36] = [
    ("HttpBox.get", &["http://@"]),
    ("HttpBox.get", &["http://@", "{}"]),
    ("HttpBox.post", &["http://@"]),
    ("HttpBox.post", &["http://@", "{}"]),
    ("HttpBox.request", &["PUT", "http://@"]),
    ("HttpBox.request", &["PUT", "http://@", "{}"]),
    ("HttpBox.response", &["200", "text"]),
    ("HttpBox.response", &["200", "text", "{}"]),
    ("HttpResponseBox.status", &[]),
    ("HttpResponseBox.header", &["date"]),
    ("HttpResponseBox.headers", &[]),
    ("HttpResponseBox.text", &[]),
    ("HttpResponseBox.json", &[]),
    ("HttpResponseBox.bytes", &[]),
    ("HttpResponseBox.lines", &[]),
    ("HttpRequestBox.method", &[]),
    ("HttpRequestBox.path", &[]),
    ("HttpRequestBox.query", &["absent"]),
    ("HttpRequestBox.header", &["host"]),
    ("HttpRequestBox.text", &[]),
    ("HttpRequestBox.json", &[]),
    ("HttpRequestBox.bytes", &[]),
    ("HttpRequestBox.form", &[]),
    ("TcpBox.listen", &["127.0.0.1:0"]),
    ("TcpBox.connect", &["@"]),
    ("TcpBox.connect", &["@", "{}"]),
    ("TcpConnectionBox.write", &["one"]),
    ("TcpConnectionBox.readLine", &[]),
    ("TcpConnectionBox.readBytes", &["2"]),
    ("TcpConnectionBox.close", &[]),
    ("TcpListenerBox.accept", &[]),
    ("TcpListenerBox.port", &[]),
    ("TcpListenerBox.close", &[]),
    ("HttpServerBox.port", &[]),
    ("HttpServerBox.close", &[]),
    ("HttpServerBox.wait", &[]),
];

#[test]
fn methods_of_the_network_keep_to_their_signatures() {
    let library = Library::new();
    let (l, methods) = (&library, methods(&library));
    let [http, tcp] = ["HttpBox", "TcpBox"].map(|name| l.make(name, &[]).unwrap());
    let address = |listening| format!("127.0.0.1:{}", l.show(&l.call(listening, "port", &[])));
    let server = l.call(&http, "serve", &[l.string("127.0.0.1:0"), l.function(1)]);
    let request = Rc::new(RefCell::new(Value::NULL));
    let kept = request.clone();
    l.on_call(move |session, args| {
        kept.replace(args[0].clone());
        session.text(r#"[1, {"a": null}]"#)
    });
    let form =
        new_map(l, [(l.string("content-type"), l.string("application/x-www-form-urlencoded"))]).unwrap();
    let options = new_map(l, [(l.string("body"), l.string("[1]")), (l.string("headers"), form)]).unwrap();
    let response = l.call(&http, "post", &[l.string(&format!("http://{}", address(&server))), options]);
    let listener = l.call(&tcp, "listen", &[l.string("127.0.0.1:0")]);
    let [near, _unaccepted] = [(); 2].map(|()| l.call(&tcp, "connect", &[l.string(&address(&listener))]));
    let far = l.call(&listener, "accept", &[]);
    l.call(&far, "write", &[l.string("line\nmore")]);
    let (site, request) = (address(&server), request.take());
    let operand = |&arg: &&str| match arg {
        "{}" => new_map(l, []).unwrap(),
        _ if let Ok(number) = arg.parse() => integer(number),
        _ => l.string(&arg.replace('@', &site)),
    };
    for (name, args) in NETWORK_CALLS {
        let (.., method) = methods.iter().find(|method| method.0 == name && method.1 == args.len()).unwrap();
        let (signature, args) = (method.signature.unwrap(), Vec::from_iter(args.iter().map(operand)));
        let receivers = [&http, &tcp, &server, &request, &response, &listener, &near];
        let this = receivers.into_iter().find(|this| name.starts_with(l.type_name(this))).unwrap();
        let call = || {
            // The server's handler is no callback of these.
            l.on_call(|_, _| Ok(Value::NULL));
            method.call(l, this, &args)
        };
        assert!(check(l, name, &signature, this, &args, call), "{name} failed");
    }
}

#[test]
fn constructors_keep_to_their_signatures() {
    let library = Library::new();
    let sandbox = Library::with(StillHost::default(), Limits { sandbox: true, ..Limits::default() });
    for (name, class) in library.runtime().registry().provided() {
        for arity in 0..=2 {
            let Some(signature) = library.runtime().class(class).behaviour.constructor_signature(arity)
            else {
                continue;
            };
            let succeeds = |library: &Library| {
                let calls = argument_lists(library, arity).map(|args| {
                    check(library, name, signature, &Value::NULL, &args, || library.ny_new_box(class, &args))
                });
                calls.filter(|&succeeded| succeeded).count() > 0
            };
            // The sandbox comes first, since elsewhere a database would make a file of each sample's name.
            assert!(succeeds(&sandbox) || succeeds(&library), "new {name} never succeeded");
        }
    }
}

#[test]
fn every_method_has_a_row_in_the_benchmarks() {
    let table =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../bench/methods/table.txt"));
    let mut timed = BTreeSet::new();
    let mut owner = String::new();
    for line in table.unwrap().lines() {
        if let Some(section) = line.strip_prefix('[') {
            owner = section.replace("functions]", "").replace(']', ".");
        } else if let Some((names, _)) = line.split_once(" | ") {
            timed.extend(names.split(" / ").map(|name| format!("{owner}{name}")));
        }
    }
    let library = Library::new();
    let names = methods(&library).into_iter().map(|(name, ..)| name);
    let missing = BTreeSet::from_iter(names.filter(|name| !timed.contains(name) && !name.contains('#')));
    assert_eq!(missing, BTreeSet::new(), "bench/methods/table.txt lacks these");
}
