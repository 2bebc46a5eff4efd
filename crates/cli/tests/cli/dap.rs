//! `nyash dap`, and through it the debugger's core.

use libtest_mimic::Trial;
use serde_json::json;

use crate::dap_client::{Client, conform, listed};
use crate::once;
use crate::process::Folder;

pub fn trials() -> Vec<Trial> {
    once![
        the_schema_refuses_a_wrong_message,
        breakpoints_move_to_a_statement_and_heed_their_conditions,
        places_are_counted_as_the_editor_counts,
        steps_go_in_over_and_out,
        steps_follow_loops_generators_and_errors,
        variables_are_those_in_sight,
        values_open_into_their_parts,
        large_collections_come_in_pages,
        expressions_are_evaluated_in_a_frame,
        names_mean_what_they_do_in_the_program,
        an_expression_sees_what_its_own_calls_assign,
        a_handler_does_not_see_a_later_variable,
        a_step_over_leads_from_the_top_level_into_main,
        what_was_shown_is_finalised_when_an_expression_lets_go,
        looking_runs_no_code_and_delays_no_finaliser,
        a_finaliser_can_stop_while_its_caller_releases_variables,
        errors_stop_where_they_are_raised,
        a_stack_overflow_can_be_looked_at,
        tasks_are_threads,
        holders_are_found_by_the_shortest_chain,
        a_program_is_paused_whether_it_computes_or_waits,
        imported_files_are_followed_and_workers_are_not,
        the_protocols_streams_are_out_of_the_programs_reach,
        bad_requests_are_refused_and_the_session_goes_on,
        ending_the_program_runs_its_clean_up,
    ]
    .into()
}

fn the_schema_refuses_a_wrong_message() {
    let stopped = |body| conform(&json!({ "seq": 1, "type": "event", "event": "stopped", "body": body }));
    assert_eq!(stopped(json!({ "reason": "step", "threadId": 1 })), Ok(()));
    for wrong in [json!({}), json!({ "reason": 1 }), json!({ "reason": "step", "threadId": 1u64 << 31 })] {
        assert!(stopped(wrong).is_err());
    }
}

fn breakpoints_move_to_a_statement_and_heed_their_conditions() {
    let source = "function show(n) {\n\n    // A comment\n    print(n)\n}\nfor i in 0..5 {\n    show(i)\n}\nenv.debug.stop()\n\n";
    let mut client =
        Client::launch(Folder::new().with("main.nyash", source).with("other.nyash", "print(1)"), json!({}));
    let wanted =
        json!([{ "line": 2, "condition": "n == 3" }, { "line": 10 }, { "line": 7, "condition": "i ==" }]);
    let set = client.break_at("main.nyash", wanted);
    assert_eq!((&set[0]["verified"], &set[0]["line"]), (&json!(true), &json!(4)));
    assert!(set[1]["message"].as_str().unwrap().ends_with("has no statement from line 10 on"));
    assert!(set[2]["verified"] == false && set[2]["message"].as_str().unwrap().starts_with("syntax error"));
    assert_eq!(client.break_at("other.nyash", json!([{ "line": 1 }]))[0]["verified"], false);
    client.ask("configurationDone", json!({}));
    assert_eq!((client.stopped(), client.output()), ("breakpoint show:4".into(), "0\n1\n2\n".into()));

    client.break_at("main.nyash", json!([{ "line": 7, "condition": "j > 1" }]));
    assert_eq!(client.go("continue"), "breakpoint <top level>:7");
    assert!(
        client
            .output()
            .starts_with("3\n[console] the breakpoint's condition has failed: NameError: no value named `j`")
    );
    client.ask("setFunctionBreakpoints", json!({ "breakpoints": [{ "name": "show" }] }));
    assert_eq!(client.go("continue"), "breakpoint show:4");
    assert_eq!(client.go("continue"), "breakpoint <top level>:9");
    assert_eq!(client.finish(), (0, "4\n".into()));
}

fn places_are_counted_as_the_editor_counts() {
    let folder = Folder::new().with("main.nyash", "\nprint(\"🐈\", [1].map(fn(x) { x + 1 }))");
    let source = json!({ "path": folder.path("main.nyash") });
    let mut client = Client::new(
        folder,
        json!({ "adapterID": "nyash", "linesStartAt1": false, "columnsStartAt1": false }),
    );
    client.ask("launch", json!({ "program": "main.nyash" }));
    client.event("initialized");
    let places = client.ask("breakpointLocations", json!({ "source": source, "line": 1 }));
    assert_eq!(places["breakpoints"], json!([{ "line": 1, "column": 0 }, { "line": 1, "column": 28 }]));
    assert_eq!(client.break_at("main.nyash", json!([{ "line": 1, "column": 28 }]))[0]["column"], 28);
    client.ask("configurationDone", json!({}));
    assert_eq!(client.stopped(), "breakpoint <lambda>:1");
    assert_eq!(client.finish(), (0, "🐈 [2]\n".into()));
}

fn steps_go_in_over_and_out() {
    let source = "function fact(n) {
            if n == 1 { return 1 }
            local rest = fact(n - 1)
            return n * rest
        }
        function main() {
            print(fact(3))
            print(fact(2))
        }";
    let mut client = Client::launch(Folder::new().with("main.nyash", source), json!({ "stopOnEntry": true }));
    client.ask("configurationDone", json!({}));
    assert_eq!((client.stopped(), client.stack()), ("entry main:7".into(), vec!["main:7".into()]));
    assert_eq!(
        ["stepIn", "next", "next"].map(|step| client.go(step)),
        ["step fact:2", "step fact:3", "step fact:4"]
    );
    assert_eq!((client.locals(0), client.stack().len()), ("n = 3; rest = 2".into(), 2));
    assert_eq!(
        ["stepOut", "next", "stepIn"].map(|step| client.go(step)),
        ["step main:7", "step main:8", "step fact:2"]
    );
    assert_eq!(client.go("stepOut"), "step main:8");
    client.ask("next", json!({ "threadId": 1 }));
    assert_eq!(client.ended(), (0, "6\n2\n".into()));
}

fn steps_follow_loops_generators_and_errors() {
    let mut client = Client::on(
        "function pair(first) {
            local second = first + 1
            yield first
            throw second
        }
        try {
            for n in pair(5) { // <
                print(n)
            }
        } catch (e) {
            print(e)
        }",
    );
    assert_eq!(client.stopped(), "breakpoint <top level>:7");
    client.break_at("main.nyash", json!([]));
    let steps =
        ["stepIn", "next", "next", "next", "next", "stepIn"].map(|step| client.go(step)[5..].to_owned());
    assert_eq!(steps, ["pair:2", "pair:3", "<top level>:7", "<top level>:8", "<top level>:7", "pair:4"]);
    assert_eq!(client.locals(0), "first = 5; second = 6");
    assert_eq!((client.go("next"), client.locals(0)), ("step <top level>:11".into(), "e = 6".into()));
    assert_eq!(client.finish(), (0, "5\n6\n".into()));
}

fn variables_are_those_in_sight() {
    let mut client = Client::on(
        "global LIMIT = 9
        static box Config { verbose = true }
        box Counter {
            total = 0
            add(step = 2) {
                local count = 0, x = 'outer'
                { local gone = 1 }
                {
                    fini { }
                    [7].forEach(fn(item) {
                        count += step + me.total
                        return // <
                    })
                    local x = 'inner'
                    x = 'changed'
                    print(x) // <
                }
            }
        }
        new Counter().add()"
            .replace('\'', "\"")
            .as_str(),
    );
    client.stopped();
    assert_eq!(client.stack(), ["Counter.add.<lambda>:12", "Counter.add:10", "<top level>:20"]);
    assert_eq!(client.locals(0), "item = 7; me = Counter { total: 0 }; step = 2; count = 2");
    assert_eq!(client.locals(1), r#"me = Counter { total: 0 }; step = 2; count = 2; x = "outer""#);
    assert_eq!(listed(&client.scope(0, 1)), "LIMIT = 9; Config = Config { verbose: true }");
    client.go("continue");
    assert!(client.locals(0).ends_with(r#"count = 2; x = "changed""#));
    assert_eq!(client.finish().0, 0);
}

fn values_open_into_their_parts() {
    let mut client = Client::on(
        r#"enum Shape { Dot, Circle(r), Rect { w, h } }
        box Node { private { secret }
            weak up
            birth() { me.secret = 1.0 }
            fini() { }
        }
        local node = new Node(), dead = new Node(), ring = [], n = 4
        node.up = node; dead.fini(); ring.push(ring)
        local set = new SetBox(); set.add(3)
        local all = [{"a\n": (1, null)}, Shape::Rect { w: 1, h: 2 }, Shape::Circle(2), Shape::Dot, node, dead, ring, set,
            fn() { n }, new ErrorBox("m", "K"), "é" * 3000]
        print(n) // <"#,
    );
    client.stopped();
    let all = client.evaluate_in(0, "watch", "all").unwrap();
    let items = client.open(&all);
    assert_eq!(
        listed(&items[..10]),
        "[0] = {\"a\\n\": (1, null)}; [1] = Shape::Rect { w: 1, h: 2 }; [2] = Shape::Circle(2); [3] = Shape::Dot; \
         [4] = Node { secret: 1.0, up: weak Node { ... } }; [5] = Node (finalised); [6] = [[[[... 1 in all]]]]; [7] = SetBox [3]; \
         [8] = function <lambda>; [9] = K: \"m\""
    );
    assert!(items[10]["value"].as_str().unwrap().ends_with("é\"... 3000 characters"));
    assert_eq!(listed(&client.open(&items[8])), "captured n = 4");
    let entry = client.open(&items[0]);
    let path = client.open(&entry[0])[0]["evaluateName"].as_str().unwrap().to_owned();
    assert_eq!((&*path, &*client.evaluate(&path)), (r#"all[0]["a\n"][0]"#, "1"));
    assert_eq!(client.finish().0, 0);
}

fn large_collections_come_in_pages() {
    let mut client = Client::on("local big = new ArrayBox(1000000, 0); big[123456] = 7\nprint(1) // <");
    client.stopped();
    let big = client.scope(0, 0).remove(0);
    assert!(
        big["indexedVariables"] == 1_000_000
            && big["value"].as_str().unwrap().ends_with("0, ... 1000000 in all]")
    );
    let page = json!({ "variablesReference": big["variablesReference"], "filter": "indexed", "start": 123_455, "count": 2 });
    assert_eq!(
        listed(client.ask("variables", page)["variables"].as_array().unwrap()),
        "[123455] = 0; [123456] = 7"
    );
    let found = [12, 34, 56].into_iter().fold(big, |group, at| {
        let mut parts = client.open(&group);
        assert_eq!(parts.len(), 100);
        parts.remove(at)
    });
    assert_eq!(listed(&[found]), "[123456] = 7");
    assert_eq!(client.finish().0, 0);
}

fn expressions_are_evaluated_in_a_frame() {
    let mut client = Client::on(
        r#"global G = 10
        enum Colour { Red, Grey(level) }
        function twice(n) { return n * 2 }
        function forever() { print("spinning"); loop { } }
        box Money {
            private { cents }
            birth(cents) { me.cents = cents }
            operator +(other) { return new Money(me.cents + other.cents) }
            static zero() { return new Money(0) }
            half() { return me.cents / 2 }
            show(options) {
                print(me.cents, G, options) // <
            }
        }
        local outer = Colour::Grey(3)
        new Money(8).show({"depth": 1})"#,
    );
    client.stopped();
    for (expression, result) in [
        ("me.cents + G * twice(2) ** 2", "168"),
        ("half() == 4 && !false ? -1 : 0", "-1"),
        ("me + Money.zero() + new Money(1)", "Money { cents: 9 }"),
        (r#"f"{options.depth}!".length()"#, "2"),
        ("options.width ?? options?.other?.x ?? MathBox.sqrt(4)", "2.0"),
        ("{a: [1, (2, 3)]}", r#"{"a": [1, (2, 3)]}"#),
        ("me.cents = G = 3", "syntax error"),
        ("me.cents = 5", "5"),
        ("G = 6", "6"),
        (r#"options["depth"] = 7"#, "7"),
        ("options = 1", "ValueError: the debugger assigns only"),
        ("1 / 0", "ZeroDivisionError"),
        ("option", "NameError: no value named `option` here; did you mean `options`?"),
        ("twice(1, 2)", "ArgumentError"),
        ("[1].map(fn(x) { x })", "ValueError: the debugger cannot evaluate a lambda"),
        ("1 +", "syntax error"),
        ("local x = 1", "expected one expression"),
        ("1) + (2", "syntax error"),
        (&"(".repeat(1999), "syntax error"),
        (&format!("{}1", "- ".repeat(990)), "1"),
        (&"1".repeat(3000), "an expression may have at most"),
    ] {
        let found = client.evaluate(expression);
        assert!(found.starts_with(result), "{expression:.40}: {found}");
    }
    assert_eq!(client.evaluate_in(1, "repl", "outer == Colour::Grey(3)").unwrap()["result"], "true");

    let endless = client.send("evaluate", json!({ "expression": "forever()" }));
    client.wait_for_output("spinning");
    let pause = client.send("pause", json!({ "threadId": 1 }));
    assert_eq!(client.response(endless), Err("CancelledError: the expression was interrupted".into()));
    client.response(pause).unwrap();
    assert_eq!(client.finish(), (0, "spinning\n5 6 {depth: 7}\n".into()));
}

fn names_mean_what_they_do_in_the_program() {
    let expressions = [
        "size()",
        "half()",
        "half(1)",
        "own()",
        "made()",
        "Child.made()",
        "Parent.made(1)",
        "Child.made(1)",
        "(Parent.only)()",
        "Tally.next()",
        "Tally.size()",
        "T.next()",
        "T.n",
        "new Tally().n",
        "T.Tool.kind()",
        "(options.absent) ?? 11",
    ];
    let source = format!(
        "using 'lib.nyash' as Tally
        using 'lib.nyash' as T
        function half(n) {{ return 1 }}
        function own() {{ return 2 }}
        box Parent {{
            static made() {{ return 3 }}
            static made(n) {{ return 4 }}
            static only() {{ return 5 }}
        }}
        box Child from Parent {{
            size() {{ return 6 }}
            half() {{ return 7 }}
            own() {{ return 0 }}
            show(options) {{
                print({}) // <
            }}
        }}
        new Child().show({{}})",
        expressions.join(", ")
    );
    let library = "function size() { return 8 }
        function next() { return 0 }
        static box Tally { n = 9; next() { return 10 } }
        box Tool { static kind() { return 12 } }";
    let folder = Folder::new().with("main.nyash", &source).with("lib.nyash", library);
    let mut client = Client::launch(folder, json!({}));
    client.break_at("main.nyash", json!([{ "line": 15 }]));
    client.ask("configurationDone", json!({}));
    client.stopped();
    let found = expressions.map(|expression| client.evaluate(expression)).join(" ");
    assert_eq!(found, "6 7 1 2 3 3 4 4 5 10 8 10 9 9 12 11");
    assert_eq!(client.finish(), (0, found + "\n"));
}

fn an_expression_sees_what_its_own_calls_assign() {
    let mut client = Client::on(
        "box Held { fini() { print(1) } }
        local n = 0, held = new Held()
        local count = fn() { n += 1; n }, release = fn() { held = null; print(2) }
        print(n) // <",
    );
    client.stopped();
    assert_eq!(client.evaluate("[n, count(), n, release(), held]"), "[0, 1, 1, null, null]");
    assert_eq!(client.finish(), (0, "1\n2\n1\n".into()));
}

fn a_handler_does_not_see_a_later_variable() {
    let mut client = Client::on(
        "global G = 1
        local x = 2
        {
            fini {
                print(G, x) // <
            }
            local G = 3, x = 4, y = 5
        }",
    );
    client.stopped();
    assert_eq!((client.evaluate("[G, x]"), client.locals(0)), ("[1, 2]".into(), "x = 2; y = 5".into()));
    assert_eq!(client.finish(), (0, "1 2\n".into()));
}

fn a_step_over_leads_from_the_top_level_into_main() {
    for (source, main) in [
        ("global A = 1\nfunction main() {\nprint(A)\n}", "step main:3"),
        ("static box Main { a = 1\nmain() {\nprint(me.a)\n} }", "step Main.main:3"),
    ] {
        let mut client =
            Client::launch(Folder::new().with("main.nyash", source), json!({ "stopOnEntry": true }));
        client.ask("configurationDone", json!({}));
        assert!(client.stopped().ends_with(":1"));
        assert_eq!(client.go("next"), main);
        assert_eq!(client.finish(), (0, "1\n".into()));
    }
}

fn what_was_shown_is_finalised_when_an_expression_lets_go() {
    let mut client = Client::on(
        "box Held { birth(n) { me.n = n } fini() { print(me.n) } }
        local all = [new Held(1), new Held(2), new Held(3)], probe = weak all[0]
        print(0) // <",
    );
    client.stopped();
    let all = client.scope(0, 0).remove(0);
    let items = client.open(&all);
    let watched = client.evaluate_in(0, "watch", "all[1]").unwrap();
    assert_eq!(listed(&client.open(&watched)[..1]), "n = 2");
    client.evaluate("all.clear()");
    assert_eq!((client.output(), client.evaluate("probe")), ("1\n2\n3\n".into(), "weak null".into()));
    let gone = client.request("variables", json!({ "variablesReference": items[0]["variablesReference"] }));
    assert_eq!(gone, Err("`[0]` is no longer where it was shown".into()));
    let made = client.evaluate_in(0, "repl", "[new Held(4), new Held(5)]").unwrap();
    let last = client.open(&made).remove(1);
    assert_eq!(listed(&client.open(&last)[..1]), "n = 5");
    assert_eq!(client.finish(), (0, "4\n5\n0\n".into()));
}

fn looking_runs_no_code_and_delays_no_finaliser() {
    let mut client = Client::on(
        r#"box Loud {
            name = "x"
            size: IntegerBox { print("size"); 1 }
            get(key) { print("get") }
            toString() { print("toString"); return "" }
            fini() { print("fini") }
        }
        local all = [new Loud()]
        all.clear() // <
        print("after")"#,
    );
    client.stopped();
    let all = client.scope(0, 0).remove(0);
    let loud = client.open(&all).remove(0);
    let parts = client.open(&loud);
    assert_eq!(listed(&client.open(&parts[1])), "1 = all[0], from a variable of <top level>");
    assert_eq!(client.evaluate_in(0, "hover", "all[0].name").unwrap()["result"], "\"x\"");
    for runs_code in
        ["all[0].size", "all[0][1]", "all[0].toString()", "all.pop()", "\"\" + all", "new Loud()"]
    {
        assert!(
            client.evaluate_in(0, "hover", runs_code).unwrap_err().contains("might run the program's code")
        );
    }
    assert_eq!(client.finish(), (0, "fini\nafter\n".into()));
}

fn a_finaliser_can_stop_while_its_caller_releases_variables() {
    let mut client = Client::on(
        "box Held {
            birth(n) { me.n = n }
            fini() {
                print(me.n) // <
            }
        }
        function work() {
            local a = new Held(1), b = new Held(2), list = [3]
            a = new Held(4)
        }
        work()",
    );
    client.stopped();
    assert_eq!(client.locals(1), "a = Held { n: 4 }; b = Held { n: 2 }; list = [3]");
    client.go("continue");
    assert_eq!(
        (client.locals(0), client.locals(1)),
        ("me = Held { n: 2 }".into(), "a = Held { n: 4 }".into())
    );
    client.go("continue");
    assert_eq!(client.locals(1), "");
    assert_eq!(client.finish(), (0, "1\n2\n4\n".into()));
}

fn errors_stop_where_they_are_raised() {
    let source = "function divide(n) {
            return 1 +
                6 / n
        }
        try { assert(1 == 2) } catch { }
        try { divide(0) } catch (ZeroDivisionError e) { }
        try { divide(0) } catch (TypeError e) { }";
    let mut client = Client::on(source);
    assert_eq!(
        (client.stopped(), client.stack().pop()),
        ("exception divide:3".into(), Some("<top level>:7".into()))
    );
    let info = client.ask("exceptionInfo", json!({ "threadId": 1 }));
    assert_eq!(
        (&info["exceptionId"], &info["breakMode"]),
        (&json!("ZeroDivisionError"), &json!("unhandled"))
    );
    assert!(client.evaluate("n.nothing()").starts_with("NameError"));
    let (status, output) = client.finish();
    assert!(status == 1 && output.starts_with("[stderr] error: ZeroDivisionError"), "{output}");

    let mut client = Client::launch(Folder::new().with("main.nyash", source), json!({}));
    client.ask("setExceptionBreakpoints", json!({ "filters": ["raised"] }));
    client.ask("configurationDone", json!({}));
    assert_eq!(client.stopped(), "exception <top level>:5");
    assert_eq!(
        client.ask("exceptionInfo", json!({ "threadId": 1 }))["description"],
        "assertion failed: 1 == 2"
    );
    assert_eq!(client.go("continue"), "exception divide:3");
    client.ask("setExceptionBreakpoints", json!({ "filters": [] }));
    assert_eq!(client.finish().0, 1);
}

fn a_stack_overflow_can_be_looked_at() {
    let mut client = Client::on(
        "function one() { return 1 }\nfunction down(n) { [n].map(fn(m) { down(m + 1) }) }\ndown(0)",
    );
    assert!(client.stopped().starts_with("exception down"));
    assert!(
        client.ask("stackTrace", json!({ "threadId": 1, "levels": 1 }))["totalFrames"].as_u64()
            > Some(10_000)
    );
    assert_eq!(client.evaluate("one()"), "1");
    assert_eq!(client.finish().0, 1);
}

fn tasks_are_threads() {
    let mut client = Client::on(
        "function fetch(name, channel) {
            local got = channel.receive()
            return name + got
        }
        local channel = new ChannelBox(2)
        nowait a = fetch(1, channel)
        nowait b = fetch(2, channel)
        channel.send(10); channel.send(20) // <
        print(await a, await b)
        function nap() { TimeBox.sleep(0) }",
    );
    client.stopped();
    let threads = json!([{ "id": 1, "name": "main" }, { "id": 2, "name": "task 2: fetch" }, { "id": 3, "name": "task 3: fetch" }]);
    assert_eq!(client.ask("threads", json!({}))["threads"], threads);
    assert!(client.evaluate("await a").contains("while all tasks are stopped"));
    assert!(client.evaluate("channel.receive()").contains("cannot wait"));
    client.evaluate("FutureBox.start(nap)");
    assert_eq!(client.ask("threads", json!({}))["threads"][0], threads[0]);
    client.task = json!(3);
    assert_eq!(
        (client.stack(), client.evaluate("name")),
        (vec!["fetch:2".into(), "<task>:7".into()], "2".into())
    );
    assert_eq!((client.go("next"), client.evaluate("got")), ("step fetch:3".into(), "20".into()));
    assert_eq!(client.task, 3);
    assert_eq!(client.finish(), (0, "11 22\n".into()));
}

fn holders_are_found_by_the_shortest_chain() {
    let mut client = Client::on(
        r#"global CACHE = {}
        box Link { next }
        function keeper(kept) { return fn() { kept } }
        function make() {
            local target = new Link(), near = new Link(), far = new Link()
            near.next = target; far.next = near; target.next = target
            CACHE["k"] = [far, near, keeper(target)]
            return weak target
        }
        local probe = make(), ring = new Link()
        ring.next = ring; ring = weak ring
        print(1) // <"#,
    );
    client.stopped();
    let chains = "CACHE[\"k\"][1].next, from a global\nCACHE[\"k\"][2].<captured kept>, from a global";
    assert_eq!(client.evaluate(".holders probe"), chains);
    assert!(client.evaluate(".holders ring").starts_with("no variable leads to it"));
    assert_eq!(client.evaluate(".holders 1"), "1 is not on the heap, so nothing holds it");
    assert_eq!(client.finish().0, 0);
}

fn a_program_is_paused_whether_it_computes_or_waits() {
    let mut client =
        Client::on("global spins = true\nprint(1)\nloop(spins) { }\nprint(2); TimeBox.sleep(600000)");
    client.wait_for_output("1");
    assert_eq!(
        client.request("stackTrace", json!({ "threadId": 1 })),
        Err("the program is not stopped".into())
    );
    client.task = json!(1);
    assert_eq!(client.go("pause"), "pause <top level>:3");
    client.ask("continue", json!({ "threadId": 1 }));
    client.break_at("main.nyash", json!([{ "line": 3 }]));
    assert_eq!(client.stopped(), "breakpoint <top level>:3");
    client.evaluate("spins = false");
    client.ask("continue", json!({ "threadId": 1 }));
    client.wait_for_output("2");
    assert_eq!(client.go("pause"), "pause <top level>:4");
    assert_eq!(client.disconnect(), "1\n2\n");
}

fn imported_files_are_followed_and_workers_are_not() {
    let folder = Folder::new()
        .with("main.nyash", "using \"lib/tools.nyash\" as Tools\nprint(await WorkerBox.run(Tools.twice, 1))\nprint(Tools.twice(2))")
        .with("lib/tools.nyash", "function twice(n) {\n    env.debug.stop()\n    return n * 2\n}");
    let mut client = Client::launch(folder, json!({}));
    client.break_at("lib/tools.nyash", json!([{ "line": 3 }]));
    client.ask("configurationDone", json!({}));
    assert_eq!((client.stopped(), client.output()), ("breakpoint twice:2".into(), "2\n".into()));
    assert_eq!(client.go("continue"), "breakpoint twice:3");
    let frames = client.ask("stackTrace", json!({ "threadId": 1 }));
    assert_eq!(frames["stackFrames"][0]["source"]["path"], json!(client.folder.path("lib/tools.nyash")));
    assert_eq!(client.evaluate_in(1, "repl", "Tools.twice(4)").unwrap()["result"], "8");
    assert_eq!(client.finish(), (0, "4\n".into()));
}

fn the_protocols_streams_are_out_of_the_programs_reach() {
    let source = r#"function main(args) {
        print(args, env.get("GIVEN"), env.get("HOME"), new ConsoleBox().readLine(), PathBox.exists("here"))
        env.run("sh", ["-c", "cat; echo Content-Length: 1"], {inherit: true})
        env.error("é")
        return 3
    }"#;
    let folder = || Folder::new().with("main.nyash", source).with("work/here", "typed\n");
    let mut client = Client::launch(folder(), json!({ "noDebug": true, "env": { "HOME": "h" } }));
    client.ask("configurationDone", json!({}));
    assert_eq!(client.ended(), (3, "[] null h null false\nContent-Length: 1\n[stderr] é\n".into()));

    let arguments =
        json!({ "args": ["a b"], "env": { "GIVEN": "yes", "HOME": null }, "cwd": "work", "stdin": "here" });
    let mut client = Client::launch(folder(), arguments);
    client.ask("configurationDone", json!({}));
    assert_eq!(client.ended(), (3, "[a b] yes null typed true\nContent-Length: 1\n[stderr] é\n".into()));
}

fn bad_requests_are_refused_and_the_session_goes_on() {
    let folder = Folder::new().with("main.nyash", "local a = [1]\nprint(a)").with("bad.nyash", "print(");
    let mut client = Client::new(folder, json!({ "adapterID": "nyash" }));
    let refuses = |client: &mut Client, command, arguments, reason| {
        let refusal = client.request(command, arguments).unwrap_err();
        assert!(refusal.contains(reason), "{command}: {refusal}");
    };
    refuses(&mut client, "configurationDone", json!({}), "before a program is launched");
    refuses(&mut client, "attach", json!({}), "use `launch`");
    refuses(&mut client, "launch", json!(7), "needs `program`");
    refuses(&mut client, "launch", json!({ "program": "absent.nyash" }), "cannot read absent.nyash");
    refuses(&mut client, "launch", json!({ "program": "bad.nyash" }), "bad.nyash:1");
    refuses(&mut client, "launch", json!({ "program": "main.nyash", "args": "a" }), "`args` cannot be \"a\"");
    client.ask("launch", json!({ "program": "main.nyash", "stopOnEntry": true }));
    client.event("initialized");
    client.ask("configurationDone", json!({}));
    client.stopped();
    let earlier = client.frame(0);
    client.go("next");
    refuses(&mut client, "scopes", json!({ "frameId": earlier }), "at this stop");
    refuses(&mut client, "variables", json!({ "variablesReference": -1 }), "cannot be -1");
    refuses(&mut client, "next", json!({ "threadId": 9 }), "no task 9");
    refuses(&mut client, "launch", json!({ "program": "main.nyash" }), "already");
    refuses(&mut client, "setExceptionBreakpoints", json!({ "filters": ["some"] }), "no filter");
    refuses(&mut client, "stepBack", json!({}), "not supported");
    assert_eq!(client.break_at("main.nyash", json!([{ "line": "2" }]))[0]["verified"], false);
    client.write("{");
    client.write("[]");
    assert_eq!(client.locals(0), "a = [1]");
    assert_eq!(client.output().matches("was ignored").count(), 2);
    assert_eq!(client.finish(), (0, "[1]\n".into()));
}

fn ending_the_program_runs_its_clean_up() {
    let source = |middle| {
        format!("fini {{ print(2); PathBox.writeText(\"end\", \"clean\") }}\nprint(1)\n{middle}\nprint(3)")
    };
    for (middle, stops) in [("print(0) // <", true), ("loop { }", false)] {
        let start = || {
            let mut client = Client::on(&source(middle));
            client.wait_for_output("1");
            stops.then(|| client.stopped());
            client
        };
        let mut client = start();
        client.ask("terminate", json!({}));
        assert_eq!(client.ended(), (143, "1\n2\n".into()));
        assert_eq!(start().disconnect(), "1\n2\n");
        assert_eq!(start().vanish().read("end"), "clean");
    }
}
