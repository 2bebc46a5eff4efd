//! A host names things as the program's first file does.

use nyash::{Nyash, Session, Source, Value};

use crate::{message, on_each_engine, session};

const LIBRARY: &str = "
    global rate = #
    function shared() { return # }
    function twice() { return # }
    private function hidden() { return # }
    box Parser { number() { return # } }";

fn importing(nyash: &Nyash, main: &str) -> Session {
    let folder = tempfile::tempdir().unwrap();
    for number in ["1", "2"] {
        std::fs::write(folder.path().join(format!("lib{number}.nyash")), LIBRARY.replace('#', number))
            .unwrap();
    }
    let text = format!("using './lib1.nyash' as One\nusing './lib2.nyash' as Two\n{main}");
    nyash.compile(Source::from(text).as_if_at(folder.path().join("main.nyash"))).unwrap().session().unwrap()
}

#[test]
fn its_own_names_come_first_and_an_alias_reaches_the_others() {
    on_each_engine(|nyash| {
        let session = importing(&nyash, "global rate = 0\nprivate function shared() { return 0 }");
        let call = |name| session.call::<i64>(name, ()).unwrap();
        assert_eq!(["shared", "One.shared", "Two.shared"].map(call), [0, 1, 2]);
        session.set_global("Two.rate", 20).unwrap();
        assert_eq!(
            ["rate", "One.rate", "Two.rate"].map(|name| session.global::<i64>(name).unwrap()),
            [0, 1, 20]
        );
        let parser: Value = session.new_box("Two.Parser", ()).unwrap();
        assert_eq!(parser.call_method::<i64>("number", ()).unwrap(), 2);
    });
}

#[test]
fn an_ambiguous_or_private_name_says_so() {
    let session = importing(&Nyash::new(), "");
    for (error, wanted) in [
        (message(session.call::<i64>("twice", ())), "write `One.twice`"),
        (message(session.global::<i64>("rate")), "lib2.nyash declare it"),
        (message(session.new_box("Parser", ())), "write `One.Parser`"),
        (message(session.call::<i64>("hidden", ())), "is private to"),
        (message(session.call::<i64>("One.hidden", ())), "is private to"),
    ] {
        assert!(error.contains(wanted), "{error}");
    }
}

#[test]
fn a_method_that_only_the_host_calls_cannot_read_a_global_early() {
    on_each_engine(|nyash| {
        let nyash = nyash.function("visit", |visitor: Value| visitor.call_method::<i64>("look", ()));
        let source = "box Visitor { look() { return LATE } }\nglobal EARLY = visit(new Visitor()), LATE = 1";
        assert!(
            message(session(&nyash, source).run::<()>()).contains("`LATE` is read before its initialiser")
        );
    });
}
