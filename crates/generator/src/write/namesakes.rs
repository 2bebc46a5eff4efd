//! Files that all declare the same names, and code that reaches each of them through an alias.
//!
//! All engines share the front end, so comparing them cannot find a name that means the wrong thing. Each file therefore
//! has a number of its own, and the code raises [`WRONG_NAME`] if another comes back.

use super::Writer;
use crate::draft::line;
use crate::files::HEADING;

pub const WRONG_NAME: &str = "a name has the wrong meaning";

/// `#` stands for the file's number. The last three would capture the program's own names if they were not private.
const MODULE: [&str; 11] = [
    "global WEIGHT = #",
    "private function secret() { return # }",
    "function weigh() { return secret() }",
    "interface Weighed { weigh() }",
    "box Parcel implements Weighed { weigh() { return # }\nstatic label() { return # } }",
    "box Spill from ErrorBox { birth() { from ErrorBox.birth(\"spilt\", \"Spill\") } }",
    "enum Load { Nil, Some(IntegerBox) }",
    "static box Scale { read() { return WEIGHT } }",
    "private global LOUD = #, FINALISED = #",
    "private enum E { Number }",
    "private function g0(a) { return # }",
];

/// Each gives the number of the file whose alias is `$`, and not of the one that is `~`.
const USES: [&str; 13] = [
    "$.WEIGHT",
    "$.weigh()",
    "$.read()",
    "$.Scale.read()",
    "$.Parcel.label()",
    "new $.Parcel().weigh()",
    "new Child$().weigh()",
    "($.WEIGHT += 0)",
    "match new Child$() { ~.Parcel => -1, $.Parcel(parcel) => parcel.weigh(), _ => -2 }",
    "match new $.Parcel() { ~.Weighed => -1, $.Weighed => $.WEIGHT, _ => -2 }",
    "match $.Load::Some($.WEIGHT) { ~.Load::Some(_) => -1, $.Some(n) => n, _ => -2 }",
    "match $.Load::Nil { ~.Load => -1, $.Load => $.WEIGHT, _ => -2 }",
    "try { throw new $.Spill() } catch (~.Spill e) { -1 } catch ($.Spill e) { $.WEIGHT }",
];

impl Writer {
    /// Gives what the main file needs, and the other files.
    pub(super) fn namesakes(&mut self) -> (String, String) {
        let count = self.random.usize(2..5);
        let (mut main, mut files) = (String::new(), String::new());
        for index in 0..count {
            files += &format!("{HEADING}module{index}.nyash\n");
            files.extend(MODULE.map(|declaration| line(declaration.replace('#', &index.to_string()))));
            main += &line(format!("using \"./module{index}.nyash\" as M{index}"));
            main += &line(format!(
                "box ChildM{index} from M{index}.Parcel {{ override weigh() {{ return from M{index}.Parcel.weigh() }} }}"
            ));
        }
        let mut checks = String::new();
        for _ in 0..self.random.u32(1..5) {
            let index = self.random.usize(..count);
            let other = (index + self.random.usize(1..count)) % count;
            let value =
                self.one_of(USES).replace('$', &format!("M{index}")).replace('~', &format!("M{other}"));
            checks += &line(format!("if ({value}) != {index} {{ throw \"{WRONG_NAME}\" }}"));
        }
        main += &line(format!("for pass in 0..{} {{\n{checks}}}", self.one_of([1, 2, 8])));
        (main, files)
    }
}
