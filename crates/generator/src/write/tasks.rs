//! Tasks, channels, groups and cancellation.
//!
//! No wait depends on a clock, so tasks run in one order. A task's work counts against the budget of the code that starts it.
//! Futures, groups and channels have no name that other code could use, and no `yield` stands where one is alive. So none is in a
//! cycle, whose collection would report errors or cancel tasks in an unspecified order.

use super::features::Feature;
use super::lifetimes::Store;
use super::rules::{always, code, daring, some};
use super::types::Type;
use super::{Rule, Usage, Writer};
use crate::draft::line;

pub const EVERY_TYPE: &[Rule] = &[
    always(8, "paused($T)"),
    always(4, "former($T, TimeBox.sleep(0))"),
    some(3, "former($p, await FutureBox.start(fn() { TimeBox.sleep(0); $p = $v }))"),
    some(3, "(await FutureBox.start($L))"),
    some(2, "(await soon($T))"),
    some(1, "soon($T).get()"),
    some(1, "soon($T).timeout(100000000)"),
    some(1, "FutureBox.all([soon($x), soon($T)])[1]"),
    some(1, "FutureBox.race([soon($T), FutureBox.start($L)])"),
    some(2, "relayed($T)"),
    some(1, "trickle($x, $T).skip(1).next()"),
    some(1, "(await $J(soon($T)))"),
    some(1, "$J(new TaskGroupBox()).spawn(constantly($T)).get()"),
    some(1, "hostCall(paused, $T)"),
];

pub const SIMPLE_STATEMENTS: &[Rule] = &[
    always(25, "TimeBox.sleep(0)"),
    code(25, Usage::Always, Writer::overwritten_during_a_wait),
    some(6, "FutureBox.start(fn() { TimeBox.sleep(0); $p = $v })"),
    some(4, "FutureBox.start(fn() { for $1 in 0..3 { TimeBox.sleep(0); $@.pop() } })"),
    some(3, "FutureBox.start(fn() { TimeBox.sleep(0); $%.clear() })"),
    daring(2, "FutureBox.start(fn() { TimeBox.sleep(0); $&.fini() })"),
    daring(1, "new ChannelBox().receive()"),
];

pub const COMPOUND_STATEMENTS: &[Rule] = &[code(150, Usage::Always, Writer::scene_of_tasks)];

const SCENES: &[Rule] = &[
    // Two tasks share variables.
    always(8, "{\nnowait $1 = {\nTimeBox.sleep(0)\n$X\n}\n$B\n$p = await $1\n}"),
    always(6, "{\nnowait $1 = {\nTimeBox.sleep(0)\n$p = $X\n}\nlocal $2 = $p\nawait $1\nprint($2, $p)\n}"),
    always(
        6,
        "{\nnowait $1 = {\nfor $2 in 0..3 {\nTimeBox.sleep(0)\n$F\n}\n}\nfor $3 in 0..3 {\n$B\nTimeBox.sleep(0)\n}\nawait $1\n}",
    ),
    some(
        4,
        "{\nnowait $1 = {\nfor $2 in 0..3 { TimeBox.sleep(0); $@.pop(); $@.insert(0, $O) }\n}\nfor $3 in $@ { TimeBox.sleep(0); print($3, $@[0], $@.length()) }\nawait $1\n}",
    ),
    some(
        4,
        "if $@.length() < 9 {\nnowait $1 = { TimeBox.sleep(0); $@.clear() }\nprint($@.map(fn($2) { TimeBox.sleep(0); $2 }))\n}",
    ),
    some(
        3,
        "{\nnowait $1 = { TimeBox.sleep(0); $%.clear(); $%.b = $O }\nfor $2, $3 in $% { TimeBox.sleep(0); print($2, $3, $%[$2]) }\n}",
    ),
    some(
        3,
        "{\nlocal $1 = 0\nnowait $2 = { for turn in 0..3 { TimeBox.sleep(0); $1 = turn == 1 ? 0.5 : turn } }\nfor $3 in 0..5 { $1 += $3; TimeBox.sleep(0); print($1) }\n}",
    ),
    // It goes on after its block.
    always(
        4,
        "FutureBox.start(fn() {\nfor $1 in 0..2 {\nTimeBox.sleep(0)\ntry $F catch (e) { print(e) }\n}\n})",
    ),
    // Cancellation
    always(
        6,
        "{\nnowait $1 = try {\nlocal $2 = $X\nTimeBox.sleep(0)\n$F\nTimeBox.sleep(0)\n$2\n} catch (e) { print(e) } cleanup $F\nif $b { TimeBox.sleep(0) }\n$1.cancel()\nprint(outcome($1))\n}",
    ),
    some(
        3,
        "{\nnowait $1 = {\nlocal $2 = new Noisy($X)\nfini $F\nformer(new Noisy(1), new ChannelBox().receive())\n}\n$1.cancel()\n$B\nprint(outcome($1))\n}",
    ),
    some(
        3,
        "{\nnowait $1 = [$X, $X].map(fn($2) { TimeBox.sleep(0); [$2] })\nif $b { TimeBox.sleep(0) }\n$1.cancel()\nif $b { print(outcome($1)) }\n}",
    ),
    some(
        3,
        "{\nlocal $1 = trickle($T, $x)\nnowait $2 = { for $3 in $1 { print($3) } }\nif $b { $2.cancel() }\nprint(try { $1.next() } catch (e) { e })\nprint(outcome($2), $1.next())\n}",
    ),
    some(3, "print(FutureBox.all([FutureBox.start($L), soon($x), FutureBox.start($L)]))"),
    some(
        3,
        "{\nlocal $1 = [soon($x), FutureBox.start(fn() { TimeBox.sleep(0); if flip() { throw 1 }; paused(2) }), FutureBox.start($L)]\nprint(try { $b ? FutureBox.all($1) : FutureBox.race($1) } catch (e) { e })\nprint($1.map(outcome))\n}",
    ),
    // Groups
    always(
        8,
        "{\nlocal $1 = new TaskGroupBox()\nfor $2 in 0..2 { $1.spawn(fn() { TimeBox.sleep(0); $X }) }\n$B\n$p = $1.joinAll()[1]\n}",
    ),
    some(
        4,
        "{\nlocal $1 = new TaskGroupBox()\n$1.spawn($L)\n$1.spawn(fn() {\ntry { new ChannelBox().receive() } cleanup $F\n})\n$B\nif $b { $1.cancelAll() }\n}",
    ),
    // Channels
    always(
        6,
        "{\nlocal $1 = new ChannelBox(1)\nnowait $2 = try { for turn in 0..3 { $1.send($X ?? 0) } } cleanup { $1.close() }\ntry {\nfor $3 in $1 {\n$p = $3\n$B\n}\n} cleanup { $2.cancel() }\n}",
    ),
    some(
        4,
        "{\nlocal $1 = new ChannelBox(2)\nnowait $2 = { for $3 in $1 {\nprint($3)\n$F\n} }\ntry { for turn in 0..2 { $1.send([$T]); $1.send($x ?? 0) } } cleanup { $1.close() }\nawait $2\n}",
    ),
    some(
        3,
        "{\nlocal $1 = new ChannelBox(1)\nnowait $2 = $1.receive()\nnowait $3 = $1.receive()\n$1.send(new Holder($T))\nif $b { $2.cancel() }\n$1.close()\nprint(outcome($2).typeName(), (await $3)?.held)\n}",
    ),
    some(1, "{\nlocal $1 = $J(new ChannelBox())\n$1.send(new Holder($T))\n$B\n$p = $1.receive().held\n}"),
    daring(2, "{\nlocal $1 = new ChannelBox(1)\nnowait $2 = $1.send($1.receive())\n$B\n}"),
];

/// How one task waits for a *rival*: what it needs first, how the rival ends, and the wait.
const WAITS: [(&str, &str, &str); 11] = [
    ("", "", "TimeBox.sleep(0)"),
    ("", "", "TimeBox.sleep(0)"),
    ("", "", "paused(0)"),
    ("", "", "await rival"),
    ("", "", "rival.get()"),
    ("", "", "rival.timeout(100000000)"),
    ("", "", "FutureBox.all([rival])"),
    ("", "", "FutureBox.race([rival])"),
    ("local gate = new ChannelBox()", "gate.close()", "gate.receive()"),
    ("local gate = new ChannelBox()", "gate.close()", "for _ in gate { }"),
    (
        "local gate = new ChannelBox(1); gate.send(0)",
        "gate.receive()",
        "if !rival.isReady() { gate.send(1) }",
    ),
];

/// Where the code `USE` may stand.
const SETTINGS: [&str; 6] = [
    "{\nUSE}",
    "{\nUSE}",
    "for _ in 0..3 {\nUSE}",
    "([1, 2]).forEach(fn(_) {\nUSE})",
    "await FutureBox.start(fn() {\nUSE})",
    // The last needs generators.
    "for _ in (fn() {\nyield 1\nUSE\nyield 2\n})() { }",
];

impl Writer {
    fn scene_of_tasks(&mut self, ty: Type) -> Option<String> {
        self.within(
            |place| (place.yields, place.budget) = (None, (place.budget / 4).max(super::LEAF)),
            |writer| writer.apply(&[SCENES], ty),
        )
    }

    /// One task holds a part of a value, and waits while its rival overwrites the whole. See [`super::lifetimes`].
    fn overwritten_during_a_wait(&mut self, ty: Type) -> Option<String> {
        self.spend();
        let [outer, inner] = [self.wrapper(), self.wrapper()];
        let values = [ty, self.some_type()].map(|ty| {
            let value = self.within(|place| *place = place.closed(), |writer| writer.leaf(ty));
            outer.around(&inner.around(&value))
        });
        let is_local = self.chance(30);
        let Store { setup, place } = self.store(is_local);
        let [part, next] = [(); 2].map(|()| self.fresh("t"));
        let (first, last, wait) = self.one_of(WAITS);
        let overwriting = [line(format!("{place} = {next}")), inner.churn(), last.to_owned()].concat();
        let using = [
            format!("local {part} = {place}{}\n", outer.read),
            line(wait),
            line(format!("print({part}{})", inner.read)),
            line(format!("print({place}{}{})", outer.read, inner.read)),
        ];
        let usable = SETTINGS.len() - usize::from(!self.features.has(Feature::Generators));
        let setting = SETTINGS[self.random.usize(..usable)].replace("USE", &using.concat());
        Some(format!(
            "{{\n{setup}{first}\n{place} = {}\nlocal {next} = {}\nnowait rival = {{\nTimeBox.sleep(0)\n{overwriting}\n}}\n{setting}\n}}",
            values[0], values[1],
        ))
    }
}
