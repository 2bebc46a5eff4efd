//! Statements in which a value outlives what held it: the holder is overwritten, abandoned or collected.
//!
//! Each takes any value, and puts it in random [`Wrapper`]s and places. These are declared for the one statement, so
//! that the rest of the program does not blur their types, and the optimiser drops all the counts that it dares to.

use super::Writer;
use super::features::Feature;
use super::types::Type;
use crate::draft::line;

/// A cell that holds one value.
pub(super) struct Wrapper {
    open: String,
    close: &'static str,
    /// What follows the wrapper to give the value.
    pub read: &'static str,
}

impl Wrapper {
    pub fn around(&self, value: &str) -> String {
        format!("{}{value}{}", self.open, self.close)
    }

    /// Makes more cells of its size, which take the memory of any that has been freed too soon.
    pub fn churn(&self) -> String {
        line(format!("print([{}, {}].length())", self.around("(-7)"), self.around("(-8)")))
    }
}

/// Something to assign to.
pub(super) struct Store {
    /// The statements that make it.
    pub setup: String,
    pub place: String,
}

impl Writer {
    /// Declares a box whose `birth` sets its field `held`.
    fn fresh_box(&mut self, members: &str) -> String {
        let name = self.fresh("Cell");
        let padding = self.one_of(["", "", "before\n"]);
        let birth = "birth(x) { me.held = x }";
        self.extras.push(line(format!("box {name} {{\n{padding}held\n{birth}\n{members}}}")));
        name
    }

    /// Declares a global or a static box's field.
    fn fresh_global(&mut self) -> String {
        let name = self.fresh("Kept");
        let (declaration, place) = match self.chance(70) {
            true => (format!("global {name} = null"), name),
            false => (format!("static box {name} {{ held }}"), format!("{name}.held")),
        };
        self.extras.push(line(declaration));
        place
    }

    pub(super) fn wrapper(&mut self) -> Wrapper {
        let (open, close, read) = match self.random.u32(..14) {
            0 | 1 => ("([".to_owned(), "])", "[0]"),
            2 => ("({a: ".to_owned(), "})", ".a"),
            3 => ("ResultBox.ok(".to_owned(), ")", ".getValue()"),
            4 => ("constantly(".to_owned(), ")", "()"),
            _ => (format!("new {}(", self.fresh_box("")), ")", ".held"),
        };
        Wrapper { open, close, read }
    }

    /// A field of a box that may become variables, or else a place that is surely in memory.
    pub(super) fn store(&mut self, is_local: bool) -> Store {
        if !is_local && self.chance(40) {
            return Store { setup: String::new(), place: self.fresh_global() };
        }
        let name = self.fresh("t");
        let mut setup = format!("local {name} = new {}(null)\n", self.fresh_box(""));
        if !is_local {
            setup += &line(format!("{} = {name}", self.fresh_global()));
        }
        Store { setup, place: format!("{name}.held") }
    }

    /// Now and then, a statement of any kind.
    fn interlude(&mut self) -> String {
        if self.fuel > 0 && self.chance(15) { line(self.block(None)) } else { String::new() }
    }

    /// Stores a value and overwrites it, while a part of it is still in use.
    pub(super) fn moved_value(&mut self, ty: Type) -> Option<String> {
        self.spend();
        let [outer, middle, inner] = [self.wrapper(), self.wrapper(), self.wrapper()];
        let value = outer.around(&middle.around(&inner.around(&self.expression(ty))));
        let is_local = self.chance(15);
        let Store { mut setup, place } = self.store(is_local);
        let saved = self.store(true);
        setup += &saved.setup;
        let [whole, part] = [self.fresh("t"), self.fresh("t")];
        let replacement = self.one_of(["null", "null", "0", &part]);
        let steps = [
            format!("local {whole} = {value}\nlocal {part} = {whole}{}\n", outer.read),
            line(format!("{place} = {whole}")),
            self.interlude(),
            line(format!("{place} = {replacement}")),
            line(format!("{} = {part}{}", saved.place, middle.read)),
        ];
        let shown = line(format!("print({}{})", saved.place, inner.read));
        Some(format!("{{\n{setup}{{\n{}}}\n{}{shown}}}", steps.concat(), inner.churn()))
    }

    /// A `birth` lets `me` out, saves one of its fields by way of that reference, and raises.
    pub(super) fn abandoned_box(&mut self, ty: Type) -> Option<String> {
        if !self.features.has(Feature::FailingBirths) {
            return None;
        }
        self.spend();
        let wrapper = self.wrapper();
        let leak = self.fresh_global();
        let steps = [
            line(format!("me.held = {}", wrapper.around("x"))),
            line(format!("{leak} = me")),
            line(format!("out.held = {}.held", self.one_of([leak.as_str(), &leak, &leak, "me"]))),
            line(self.one_of(["throw 1", "throw 1", "throw me", "if fails { throw 1 }", "me.held = 1 / 0"])),
        ];
        let class = self.fresh_box(&format!("birth(out, x, fails) {{\n{}}}\n", steps.concat()));
        let is_local = self.chance(85);
        let Store { setup, place } = self.store(true);
        let out = place.trim_end_matches(".held");
        let [value, fails] = [self.fresh("t"), self.fresh("t")];
        let args =
            format!("local {value} = {}\nlocal {fails} = {}\n", self.expression(ty), self.leaf(Type::Bool));
        let steps = [
            if is_local { String::new() } else { line(format!("{} = {out}", self.fresh_global())) },
            line(format!("try {{ new {class}({out}, {value}, {fails}) }} catch (e) {{ }}")),
            self.interlude(),
            wrapper.churn(),
            line(format!("print({place}{})", wrapper.read)),
            line(format!("print(try {{ {leak}.held{} }} catch (e) {{ e }})", wrapper.read)),
        ];
        Some(format!("{{\n{args}{setup}{}}}", steps.concat()))
    }

    /// Makes a box of the program's own while `FRAGILE` is set, so that its `birth` may leak `me` and raise.
    pub(super) fn fragile_construction(&mut self, _: Type) -> Option<String> {
        let class = self.some_class().filter(|_| self.features.has(Feature::FailingBirths))?;
        let construction = self.construction(Type::Object(class))?;
        let attempt =
            format!("try {{ {construction} }} catch (e) {{ print(e) }} cleanup {{ FRAGILE = false }}");
        let field = self.pick(&self.fields.clone()).filter(|field| !field.is_property)?.name;
        Some(format!("FRAGILE = true\n{attempt}\nprint(try {{ LEAKED?.{field} }} catch (e) {{ e }})"))
    }

    /// The finaliser of a box in a cycle keeps what the box held. That leads to a cycle too, so the collector has
    /// already taken it for garbage.
    pub(super) fn revived_value(&mut self, ty: Type) -> Option<String> {
        if !self.features.has(Feature::Finalisers) {
            return None;
        }
        let collection = self.fill("$!local $1 = LOUD; LOUD = false; env.gc.collect(); LOUD = $1", ty)?;
        self.spend();
        let kept = self.fresh_global();
        // It must report nothing, in an unspecified order, even when shrinking has deleted the global.
        let class = self.fresh_box(&format!("cycle\nfini() {{ try {{ {kept} = me.held }} catch {{ }} }}\n"));
        let [owner, ring, held] = [self.fresh("t"), self.fresh("t"), self.fresh("t")];
        let value = self.expression(ty);
        let link = self.one_of([&ring, &ring, &owner]);
        let mut making = format!(
            "local {ring} = [{value}]\nlocal {owner} = new {class}(null)\n{ring}.push({link})\n{owner}.cycle = {owner}\n"
        );
        let read = if self.features.has(Feature::Futures) && self.chance(85) {
            let function = self.one_of(["raise", "raise", "raise", ""]);
            making += &format!("nowait {held} = {function}({ring})\n");
            // Without this, the error is reported during the collection.
            if self.chance(80) {
                making += &line(format!("try {{ await {held} }} catch (e) {{ }}"));
            }
            if self.chance(75) { format!("(await {kept})") } else { format!("{kept}.get()") }
        } else {
            let wrapper = self.wrapper();
            making += &format!("local {held} = {}\n", wrapper.around(&ring));
            format!("{kept}{}", wrapper.read)
        };
        let shown = line(format!("print(try {{ {read}?.first() }} catch (e) {{ e.typeName() }})"));
        Some(format!("{{\n{{\n{making}{owner}.held = {held}\n}}\n{collection}\n{shown}}}"))
    }
}
