//! CSVBox, by RFC 4180 and as spreadsheets save it. Reading has three layers: a `window` on the text, the `records` in it,
//! and the `rows` that a program gets.

mod guard;
mod records;
mod rows;
mod window;
mod write;

use nyash_kernel::{Of, Outcome, ProvidedClass, Provider, Raised, Signature, Storage};
use rows::Rows;
use window::Window;

use crate::call::{Call, method, quoted, to_index};
use crate::class::LazyClass;
use crate::collection::try_collect;
use crate::options::Options;
use crate::system::{self, system_method};
use crate::{charset, gives, iterator};

/// Those that spreadsheets use, and so those that a header is searched for.
const SEPARATORS: [u8; 3] = *b",;\t";
const ROW: Of =
    Of::Either(&[Of::New { class: "MapBox", items: &Of::Text, keys: &Of::Text }, Of::List(&Of::Text)]);

/// The options that reading and writing share.
#[derive(Clone, Copy)]
struct Dialect {
    separator: Option<u8>,
    has_header: bool,
    guards: bool,
}

impl Dialect {
    fn of(c: &Call, options: &Options) -> Result<Self, Raised> {
        let separator = text(options, "separator")?.map(|text| match text.as_bytes() {
            &[byte] if !b"\"\r\n'".contains(&byte) => Ok(byte),
            _ => Err(c.unusable(format_args!(
                "needs one ASCII character that is no quote or line end as `separator`, not {}",
                quoted(&text)
            ))),
        });
        Ok(Self {
            separator: separator.transpose()?,
            has_header: options.flag("header", true)?,
            guards: options.flag("guard", true)?,
        })
    }
}

fn text(options: &Options, name: &str) -> Result<Option<String>, Raised> {
    // Enough to know it by, or to quote.
    const LONGEST: usize = 256;
    let Some(given) = options.value(name)? else { return Ok(None) };
    let text = given.as_str().ok_or_else(|| options.wrong_type(name, "a string", &given))?;
    Ok(Some(text[..text.floor_char_boundary(LONGEST)].to_owned()))
}

fn lines_to_skip(c: &Call, options: &Options) -> Result<usize, Raised> {
    let Some(given) = options.value("skip")? else { return Ok(0) };
    match given.as_integer().ok_or_else(|| options.wrong_type("skip", "an integer", &given))? {
        count @ 0.. => Ok(to_index(count)),
        count => Err(c.unusable(format_args!("needs 0 or more as `skip`, not {count}"))),
    }
}

pub fn provider() -> Provider {
    Provider::new("kernel:csv@1.0").class(LazyClass::new("CSVBox", Storage::Stateless, methods))
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .static_method(system_method("read", 1..=2, iterator::over(&ROW), read))
        .static_method(method("parse", 1..=2, Signature::gives(Of::List(&ROW)), parse))
        .static_method(method("stringify", 1..=2, gives::TEXT.displaying(), |c| {
            write::stringify(c, Dialect::of(c, &Options::new(c, 1, &["separator", "header", "guard"])?)?)
        }))
}

fn read(c: &Call) -> Outcome {
    let path = system::path(c, 0)?;
    let options = Options::new(c, 1, &["separator", "header", "guard", "skip", "encoding"])?;
    let (dialect, skip) = (Dialect::of(c, &options)?, lines_to_skip(c, &options)?);
    let encoding = text(&options, "encoding")?.map(|label| charset::named(c, &label)).transpose()?;
    let (mut rows, mut counted) = (Rows::new(c, Window::of_file(c, path, encoding)?, dialect, skip)?, 0);
    iterator::new(c, move |c| {
        if counted != rows.footprint() {
            counted = rows.footprint();
            c.session.set_footprint(c.this, counted)?;
        }
        rows.next(c)
    })
}

fn parse(c: &Call) -> Outcome {
    let text = c.str(0)?;
    let options = Options::new(c, 1, &["separator", "header", "guard", "skip"])?;
    let (dialect, skip) = (Dialect::of(c, &options)?, lines_to_skip(c, &options)?);
    let mut rows = Rows::new(c, Window::of_text(text), dialect, skip)?;
    try_collect(c.session, 0, std::iter::from_fn(|| rows.next(c).transpose()))
}
