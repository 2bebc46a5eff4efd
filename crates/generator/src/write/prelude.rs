//! Fixed declarations that templates may use. Each takes values of any type, so one function gets many instances and one
//! field many types. None calls generated code, except through a lambda that it is given.

use crate::draft::line;

/// Each with the text that shows a need for it. They may use only those further down.
const DECLARATIONS: &[(&str, &str)] = &[
    (
        "viaJson(",
        "function viaJson(x) {\nlocal parsed = JSONBox.parse(\"{}\")\nparsed[\"x\"] = x\nreturn parsed[\"x\"]\n}",
    ),
    ("viaStack(", "function viaStack(x) {\nlocal stack = new Stack()\nstack.push(x)\nreturn stack.pop()\n}"),
    ("viaTable(", "function viaTable(x) { return new Table(x)[0] }"),
    ("viaCall(", "function viaCall(x) { return (fn(y) { y }).call(x) }"),
    ("viaHost(", "function viaHost(x) { return new HostCell(x).get() }"),
    ("Stack", "box Stack from ArrayBox {\npeek() { return me.get(me.length() - 1) }\n}"),
    ("Table", "box Table from MapBox {\nbirth(x) { from MapBox.set(0, x) }\n}"),
    ("Watchman", "box Watchman from HostSentry {\nbirth() { from HostSentry.birth() }\n}"),
    ("SHELF", "global SHELF = new HostCell(null)"),
    ("FRAGILE", "global FRAGILE = false"),
    ("LEAKED", "global LEAKED = null"),
    ("flip(", "function flip() {\nFLIPPED = FLIPPED != true\nreturn !FLIPPED\n}"),
    ("FLIPPED", "global FLIPPED = false"),
    ("bound(", "function bound(method) { return method }"),
    ("constantly(", "function constantly(x) { return fn() { x } }"),
    ("variable(", "function variable(x) {\nreturn fn(y) {\nif y != null { x = y }\nx\n}\n}"),
    ("latest", "function latest(a, b = a, ...rest) { return rest.isEmpty() ? b : rest.last() }"),
    ("soon(", "function soon(x) { return FutureBox.start(fn() { paused(x) }) }"),
    ("paused", "function paused(x) {\nTimeBox.sleep(0)\nreturn x\n}"),
    ("outcome", "function outcome(future) { return try { await future } catch (e) { e } }"),
    (
        "relayed(",
        "function relayed(x) {
local channel = new ChannelBox(1)
nowait sender = { TimeBox.sleep(0); channel.send([x]) }
return channel.receive()[0]
}",
    ),
    ("trickle(", "function trickle(a, b) {\nyield a\nTimeBox.sleep(0)\nyield b\n}"),
    ("twoOf(", "function twoOf(a, b) {\nyield a\nyield b\n}"),
    ("cycled(", "function cycled(a, b) {\nloop {\nyield a\n(a, b) = (b, a)\n}\n}"),
    ("nested(", "function nested(n, x) {\nif n > 0 { yield ...nested(n - 1, x) }\nyield x\n}"),
    ("Rack", "box Rack from Holder {\niterator() { return me.held }\n}"),
    (
        "twins(",
        "function twins(yielding, calling, given, n) {
for stop in [0, 1 + n.abs() % 5] {
local first = [], second = [], left = stop
try {
for item in yielding(first, null, given(first), n) {
first.push([item])
if (left = left - 1) == 0 { break }
}
} catch (e) { first.push(e.typeName()) }
left = stop
local emit = fn(item) {
second.push([item])
if (left = left - 1) == 0 { throw \"stop\" }
}
try { calling(second, emit, given(second), n) } catch (e) { if e != \"stop\" { second.push(e.typeName()) } }
if !first.equals(second) { print(\"a generator differs from its twin:\", first, second) }
print(first)
}
}
function emitting(emit) {
return fn(items) { for item in items { emit(item) } }
}",
    ),
    ("noted(", "function noted(log, n) {\nlog.push(n)\nreturn n\n}"),
    ("watched(", "function watched(log, n) {\ntry { yield n; yield 1 } cleanup { log.push((\"left\", n)) }\n}"),
    (
        "Witness",
        "box Witness {
init { log, n }
birth(log, n) { me.log = log; me.n = n }
plus(n) { return me.n + n }
fini() { me.log.push((\"gone\", me.n)) }
}",
    ),
    (
        "Debt",
        "box Debt from Amount {
override operator +(other) { return new Debt(me.n - me.of(other)) }
override compareTo(other) { return 0.5 * me.of(other) - me.n }
}",
    ),
    (
        "Amount",
        "box Amount {
n
birth(n) { me.n = n }
of(other) { return other.is(\"Amount\") ? other.n : other }
operator +(other) { return new Amount(me.n + me.of(other)) }
operator -(other) { return other == 0 ? me : new Amount(me.n - me.of(other)) }
operator *(other) { return new Amount(me.n * other) }
operator /(other) { return new Amount(me.n / other) }
operator %(other) { return new Amount(me.n % other) }
operator -() { return new Amount(-me.n) }
compareTo(other) { return me.n - me.of(other) }
}",
    ),
    (
        "drifted(",
        "function drifted(at, step, n) {
for i in 0..n { if i != 2 { at = new Spot(at.x + step.x * 6 / (7 - i), at.y + step.y) } }
return at
}",
    ),
    ("Spot", "box Spot {\ninit { x, y }\nbirth(x, y) { me.x = x; me.y = y }\n}"),
    (
        "skipping(",
        "function skipping(at, end, step) {
local total = 0
loop {
loop {
if at >= end { return total }
at += 1
if at % step != 0 { break }
}
total += at * 5
}
}",
    ),
    ("heaped(", "function heaped(heap, items) {\nfor item in items { heap.push(item) }\nreturn heap\n}"),
    ("instant(", "function instant(n) { return TimeBox.fromTimestamp(n == 0 ? 0 : n == 1 ? 1 : 2) }"),
    ("raise(", "function raise(x) { throw x }"),
    ("former", "function former(a, b) { return a }"),
    ("apply(", "function apply(f, x) { return f(x) }"),
    ("descend(", "function descend(n, x) {\nif n > 0 { return descend(n - 1, x) }\nreturn x\n}"),
    (
        "troupe(",
        "function troupe(x) {
return [new Holder(x), new Mime(x), new Mute(x), new Juggler(x), new Clown(x), new Usher(x), new Understudy(x)]
}
box Mime from Holder { override swap(x) { return x } }
box Mute from Holder { override swap(x) { return null } }
box Juggler from Holder { override swap(x) { return [from Holder.swap(x), x] } }
box Clown from Holder { override swap(x) { return me.held ?? 1.5 } }
box Usher from Holder { override swap(x) { return from Holder.swap(new Link(x, null)) } }
box Understudy from Clown { }",
    ),
    (
        "Both",
        "interface Gives { get() }
box Tagged {
private tag = 7
mark() { return me.tag }
}
box Both from Tagged, Holder implements Gives {
birth(x) { from Holder.birth(x) }
}",
    ),
    (
        "Noisy",
        "box Noisy from Holder {
fini() {
FINALISED = (FINALISED ?? 0) + 1
if LOUD == true { print(\"fini Noisy\", me.held.typeName()) }
}
}",
    ),
    ("Defer", "box Defer from Holder {\nfini() { if LOUD == true { me.held() } }\n}"),
    (
        "Holder",
        "box Holder {
held
birth(x) { me.held = x }
static of(x) { return new Holder(x) }
get() { return me.held }
swap(x) {
local old = me.held
me.held = x
return old
}
}",
    ),
    (
        "Link",
        "box Link {
init { item, next }
birth(item, next) { me.item = item; me.next = next }
}",
    ),
    (
        "counting(",
        "function counting(x) {
local calls = 0
return fn(y) {
local old = x
calls += 1
x = y
calls > 1 ? old : y
}
}",
    ),
];

pub fn needed_by(program: &str) -> Vec<String> {
    let mut needed: Vec<String> = Vec::new();
    for (sign, declaration) in DECLARATIONS {
        if program.contains(sign) || needed.iter().any(|text| text.contains(sign)) {
            needed.push(line(declaration));
        }
    }
    needed
}
