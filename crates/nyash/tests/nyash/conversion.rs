//! Data copied through `serde`.

use std::collections::{BTreeMap, BTreeSet};

use nyash::Value;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{message, on_each_engine, session};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Empty,
    Circle(f64),
    Line(i32, i32),
    Rect { w: u8, h: u8 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Drawing {
    title: Option<String>,
    shapes: Vec<Shape>,
    layers: BTreeMap<i64, (char, bool)>,
    saved: Result<u32, String>,
}

const SHAPES: [Shape; 4] = [Shape::Empty, Shape::Circle(1.5), Shape::Line(1, -2), Shape::Rect { w: 3, h: 4 }];

#[test]
fn rust_data_goes_in_and_comes_back() {
    let layers = BTreeMap::from([(7, ('猫', true))]);
    let drawing = Drawing { title: None, shapes: SHAPES.into(), layers, saved: Err("full".into()) };
    on_each_engine(|nyash| {
        let session = session(&nyash, "");
        let value = session.value(&drawing).unwrap();
        assert_eq!(
            value.display().unwrap(),
            "{title: null, shapes: [Empty, {Circle: 1.5}, {Line: [1, -2]}, {Rect: {w: 3, h: 4}}], \
             layers: {7: [猫, true]}, saved: Err(full)}"
        );
        assert_eq!(value.to::<Drawing>().unwrap(), drawing);
        let bytes = session.value(c"a\xff").unwrap();
        assert_eq!(
            (bytes.type_name().unwrap(), bytes.to().unwrap()),
            ("BufferBox".into(), c"a\xff".to_owned())
        );
    });
}

#[test]
fn boxes_enums_and_sets_come_out() {
    let source = "
        enum Shape { Empty, Circle(FloatBox), Line(IntegerBox, IntegerBox), Rect { w: IntegerBox, h: IntegerBox } }
        box User { name = 'Ann'; private password = 'x'; friends = [] }
        function shapes() { return [Shape::Empty, Shape::Circle(1.5), Shape::Line(1, -2), Shape::Rect { w: 3, h: 4 }] }
        function set() { return new SetBox([2, 1, 2]) }";
    on_each_engine(|nyash| {
        let session = session(&nyash, source);
        assert_eq!(session.call::<Vec<Shape>>("shapes", ()).unwrap(), SHAPES);
        assert_eq!(session.call::<BTreeSet<u8>>("set", ()).unwrap(), BTreeSet::from([1, 2]));
        let user: serde_json::Value = session.new_box("User", ()).unwrap().to().unwrap();
        assert_eq!(user, json!({"name": "Ann", "friends": []}));
    });
}

#[test]
fn what_does_not_fit_is_an_error() {
    on_each_engine(|nyash| {
        assert_eq!(message(nyash.eval::<u8>("return 256")), "ValueError: expected u8, not integer `256`");
        assert_eq!(
            message(nyash.eval::<i64>("return 1.5")),
            "TypeError: expected i64, not floating point `1.5`"
        );
        assert_eq!(
            message(nyash.eval::<String>("return fn() { }")),
            "TypeError: expected a string, not FunctionBox"
        );
        assert_eq!(nyash.eval::<(u8, u8)>("return [1, 2, 3]").unwrap_err().kind(), Some("TypeError"));
        assert_eq!(session(&nyash, "").value(u64::MAX).unwrap_err().kind(), Some("OverflowError"));
    });
}

#[test]
fn a_number_is_not_changed_to_fit_a_float() {
    let nyash = nyash::Nyash::new();
    assert_eq!(
        nyash.eval::<(f64, f32, f32)>("return [9007199254740992, 16777216, 0.1]").unwrap(),
        (2f64.powi(53), 16777216.0, 0.1)
    );
    for number in ["9007199254740993", "9223372036854775807"] {
        assert_eq!(nyash.eval::<f64>(format!("return {number}")).unwrap_err().kind(), Some("ValueError"));
    }
    for number in ["16777217", "1e39"] {
        assert_eq!(nyash.eval::<f32>(format!("return {number}")).unwrap_err().kind(), Some("ValueError"));
    }
}

#[test]
fn keys_that_become_one_are_refused() {
    let map = BTreeMap::from([(None, 1), (Some(()), 2)]);
    let error = session(&nyash::Nyash::new(), "").value(map).unwrap_err();
    assert_eq!(error.to_string(), "ValueError: two entries have the key null");
}

#[test]
fn data_nests_a_thousand_deep_and_never_for_ever() {
    let source = "function nest(n) { local a = 0; for i in 0..n { a = [a] } return a }
        function circle() { local a = []; a.push(a); return a }";
    on_each_engine(|nyash| {
        let session = session(&nyash, source);
        let deepest: serde_json::Value = session.call("nest", (1000,)).unwrap();
        session.value(&deepest).unwrap();
        assert_eq!(session.value([deepest]).unwrap_err().kind(), Some("ValueError"));
        assert_eq!(
            session.call::<serde_json::Value>("nest", (1001,)).unwrap_err().kind(),
            Some("ValueError")
        );
        let circle: Value = session.call("circle", ()).unwrap();
        assert_eq!(circle.to::<serde_json::Value>().unwrap_err().kind(), Some("ValueError"));
    });
}

#[test]
fn a_box_that_delegates_to_a_collection_has_its_contents() {
    on_each_engine(|nyash| {
        let source = "box Stack from ArrayBox { }
            box Tally from MapBox { name = 't' }
            local stack = new Stack(), tally = new Tally()
            stack.push(1)
            tally['a'] = stack
            return tally";
        assert_eq!(nyash.eval::<serde_json::Value>(source).unwrap(), json!({"name": "t", "a": [1]}));
    });
}
