//! Where two values first differ, for the message of a failed `assert(a.equals(b))`.
//!
//! It goes by what `inspect` shows, and calls no `equals`. So a failed assertion runs none of the program's code twice, and
//! one that may fail hides nothing from the optimiser.

use std::collections::HashSet;

use nyash_kernel::{ClassKind, Raised, Session, Table, Tag, Value};

use crate::set::{has_member, set_members};

/// Of two strings, so many characters are shown from the place on. Shorter ones inside other data are shown whole.
const EXCERPT: usize = 20;

/// One step from a value to a part of it.
enum Step<'a> {
    Position(usize),
    Key(Value),
    Field(&'a str),
}

/// The words for a difference, if there is one.
type Found = Result<Option<String>, Raised>;

struct Search<'a> {
    session: &'a Session,
    path: Vec<Step<'a>>,
    /// The pairs of boxes that have been entered, so that cycles end.
    seen: HashSet<(usize, usize)>,
    /// The first two boxes that look alike but are compared by identity. They are blamed if nothing else is.
    twins: Option<String>,
}

/// The end of the message, which is empty if the values themselves say it all.
pub fn describe(session: &Session, left: &Value, right: &Value) -> Result<String, Raised> {
    let mut search = Search { session, path: Vec::new(), seen: HashSet::new(), twins: None };
    Ok(search.values(left, right)?.or(search.twins).unwrap_or_default())
}

impl<'a> Search<'a> {
    fn values(&mut self, left: &Value, right: &Value) -> Found {
        let session = self.session;
        if left.tag() != Tag::Variant && session.equal(left, right)? {
            return Ok(None);
        }
        if let Some((left, right)) = left.as_str().zip(right.as_str()) {
            return self.texts(left, right);
        }
        if left.class() != right.class() || left.tag() < Tag::Text {
            return self.unlike(Some(left), Some(right));
        }
        if left.identity().zip(right.identity()).is_some_and(|pair| !self.seen.insert(pair)) {
            return Ok(None);
        }
        session.admit(self.seen.len() * size_of::<[usize; 4]>())?;
        let found = session.nested(|| self.boxes(left, right))?;
        let has_equals = session.runtime().class(left.class()).behaviour.lookup_method("equals", 1).is_some();
        if found.is_none() && self.twins.is_none() && !has_equals && left.tag() != Tag::Variant {
            let name = session.type_name(left);
            self.twins = self.here(&format!("they are two boxes, and {name} has no `equals` of its own"))?;
        }
        Ok(found)
    }

    /// Two of one class.
    fn boxes(&mut self, left: &Value, right: &Value) -> Found {
        let session = self.session;
        if let Some((left, right)) = left.as_list().zip(right.as_list()) {
            let positions = 0..left.len().max(right.len());
            return self.parts(positions.map(|at| (Step::Position(at), left.get(at), right.get(at))));
        }
        if let Some((left, right)) = left.as_map().zip(right.as_map()) {
            return self.maps(left, right);
        }
        if set_members(left).is_some() {
            return self.sets(left, right);
        }
        if let Some((left, right)) = session.public_fields(left).zip(session.public_fields(right)) {
            let fields = left.into_iter().zip(right);
            return self.parts(fields.map(|((name, a), (_, b))| (Step::Field(name), Some(a), Some(b))));
        }
        if let ClassKind::Variant(id) = session.runtime().class(left.class()).kind
            && let Some((left, right)) = left.as_record().zip(right.as_record())
        {
            let (program, variant) = (session.program(), &session.program()[id]);
            return self.parts((0..variant.parts).map(|slot| {
                let name = variant.part_names.get(slot as usize);
                let step = name.map_or(Step::Position(slot as usize), |&name| Step::Field(&program[name]));
                (step, Some(left.get(slot)), Some(right.get(slot)))
            }));
        }
        match left.as_result().zip(right.as_result()) {
            Some((Ok(a), Ok(b))) => self.part(Step::Field("getValue()"), Some(a), Some(b)),
            Some((Err(a), Err(b))) => self.part(Step::Field("getError()"), Some(a), Some(b)),
            _ if self.shown(Some(left))? == self.shown(Some(right))? => Ok(None),
            _ => self.unlike(Some(left), Some(right)),
        }
    }

    fn maps(&mut self, left: &Table, right: &Table) -> Found {
        for (key, _) in left.iter().chain(right.iter()) {
            let (a, b) = (left.get(self.session, &key)?, right.get(self.session, &key)?);
            if let Some(found) = self.part(Step::Key(key), a, b)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn sets(&self, left: &Value, right: &Value) -> Found {
        for (which, set, other) in [("first", left, right), ("second", right, left)] {
            for member in set_members(set).into_iter().flatten() {
                if !has_member(self.session, other, &member)? {
                    return self.here(&format!("only the {which} has {}", self.shown(Some(&member))?));
                }
            }
        }
        Ok(None)
    }

    fn texts(&mut self, left: &str, right: &str) -> Found {
        let is_short = |text: &str| text.chars().nth(EXCERPT).is_none();
        let mut start = 0;
        if self.path.is_empty() || !is_short(left) || !is_short(right) {
            start = left.chars().zip(right.chars()).take_while(|(a, b)| a == b).count();
            self.path.push(Step::Position(start));
        }
        let excerpt =
            |text: &str| self.session.text(&String::from_iter(text.chars().skip(start).take(EXCERPT)));
        self.unlike(Some(&excerpt(left)?), Some(&excerpt(right)?))
    }

    fn parts(&mut self, parts: impl Iterator<Item = (Step<'a>, Option<Value>, Option<Value>)>) -> Found {
        for (step, left, right) in parts {
            if let Some(found) = self.part(step, left, right)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn part(&mut self, step: Step<'a>, left: Option<Value>, right: Option<Value>) -> Found {
        self.session.poll()?;
        self.path.push(step);
        let found = match (&left, &right) {
            (Some(left), Some(right)) => self.values(left, right),
            _ => self.unlike(left.as_ref(), right.as_ref()),
        };
        self.path.pop();
        found
    }

    fn unlike(&self, left: Option<&Value>, right: Option<&Value>) -> Found {
        if self.path.is_empty() {
            return Ok(Some(String::new()));
        }
        self.here(&format!("{} and {}", self.shown(left)?, self.shown(right)?))
    }

    fn here(&self, difference: &str) -> Found {
        let steps = self.path.iter().map(|step| match step {
            Step::Position(position) => Ok(format!("[{position}]")),
            Step::Key(key) => self.shown(Some(key)).map(|key| format!("[{key}]")),
            Step::Field(name) => Ok(format!(".{name}")),
        });
        Ok(Some(match steps.collect::<Result<String, _>>()?.as_str() {
            "" => format!("; {difference}"),
            path => format!("; they first differ at {path}: {difference}"),
        }))
    }

    fn shown(&self, value: Option<&Value>) -> Result<String, Raised> {
        let Some(value) = value else { return Ok("nothing".into()) };
        Ok(self.session.inspect(value)?.as_str().unwrap_or_default().to_owned())
    }
}
