//! `env.canvas`, which draws in SVG. A host that can show a picture adds functions of the same names after these.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, BufWriter};

use nyash_kernel::{List, NativeMethod, Outcome, Provider, Raised, Value};
use svg::Document;
use svg::node::Blob;
use svg::node::element::{Circle, Line, Rectangle, Text};

use crate::call::{Call, method};
use crate::gives;
use crate::map::{empty_map, table_of};
use crate::scratch::with_printer;
use crate::system::{self, failed, system_method};

const DEFAULT_SIZE: [f64; 2] = [640.0, 480.0];

/// A map that no program sees, so that pictures count toward the memory limit. For each id it has an array: the width,
/// the height, and then the markup of each shape.
#[derive(Default)]
struct Canvases(OnceCell<Value>);

pub fn provider() -> Provider {
    Provider::new("kernel:canvas@1.0")
        .function(method("env.canvas.size", 3, gives::NULL, |c| {
            let size = [length(c, 1)?, length(c, 2)?];
            with_canvas(c, |canvas| {
                size.into_iter()
                    .enumerate()
                    .for_each(|(index, length)| drop(canvas.replace(index, length.into())));
                Ok(())
            })
        }))
        .function(method("env.canvas.clear", 1, gives::NULL, |c| {
            with_canvas(c, |canvas| {
                canvas.take().into_iter().take(DEFAULT_SIZE.len()).try_for_each(|length| canvas.push(length))
            })
        }))
        .function(shape("env.canvas.fillRect", 6, |c| Ok(rectangle(c)?.set("fill", xml_text(c, 5)?))))
        .function(shape("env.canvas.strokeRect", 6, |c| {
            Ok(rectangle(c)?.set("fill", "none").set("stroke", xml_text(c, 5)?))
        }))
        .function(shape("env.canvas.fillCircle", 5, |c| {
            let circle = Circle::new().set("cx", finite(c, 1)?).set("cy", finite(c, 2)?);
            Ok(circle.set("r", length(c, 3)?).set("fill", xml_text(c, 4)?))
        }))
        .function(shape("env.canvas.drawLine", 7, |c| {
            let line = Line::new().set("x1", finite(c, 1)?).set("y1", finite(c, 2)?);
            let line = line.set("x2", finite(c, 3)?).set("y2", finite(c, 4)?);
            Ok(line.set("stroke", xml_text(c, 5)?).set("stroke-width", length(c, 6)?))
        }))
        .function(shape("env.canvas.fillText", 6, |c| {
            let text = Text::new(xml_text(c, 1)?).set("x", finite(c, 2)?).set("y", finite(c, 3)?);
            Ok(text
                .set("style", font_style(&xml_text(c, 4)?))
                .set("fill", xml_text(c, 5)?)
                .set("xml:space", "preserve"))
        }))
        .function(system_method("env.canvas.save", 2, gives::NULL, save))
}

/// Lends the canvas that the first argument names.
fn with_canvas(c: &Call, draw: impl FnOnce(&List) -> Result<(), Raised>) -> Result<(), Raised> {
    draw(canvas(c)?.as_list().expect("it was made as a list"))
}

fn canvas(c: &Call) -> Outcome {
    let (session, id) = (c.session, c.session.text(c.str(0)?)?);
    let (canvases, empty) = (session.local(Canvases::default), empty_map(session)?);
    let canvases = canvases.0.get_or_init(|| empty);
    if let Some(canvas) = table_of(canvases).get(session, &id)? {
        return Ok(canvas);
    }
    let canvas = session.list(DEFAULT_SIZE.map(Value::from))?;
    table_of(canvases).insert(session, canvases, &id, &canvas).map(|_| canvas)
}

fn shape<S: ToString + 'static>(
    name: &'static str,
    arity: usize,
    make: fn(&Call) -> Result<S, Raised>,
) -> NativeMethod {
    method(name, arity, gives::NULL, move |c| {
        with_canvas(c, |canvas| canvas.push(c.session.text(&make(c)?.to_string())?))
    })
}

/// As in a browser, a negative width or height goes the other way from the corner.
fn rectangle(c: &Call) -> Result<Rectangle, Raised> {
    let (x, y, width, height) = (finite(c, 1)?, finite(c, 2)?, finite(c, 3)?, finite(c, 4)?);
    let corner = Rectangle::new().set("x", x.min(x + width)).set("y", y.min(y + height));
    Ok(corner.set("width", width.abs()).set("height", height.abs()))
}

fn finite(c: &Call, index: usize) -> Result<f64, Raised> {
    match c.number(index)? {
        number if number.is_finite() => Ok(number),
        number => {
            Err(c.unusable(format_args!("needs a finite number as argument {}, not {number}", index + 1)))
        }
    }
}

fn length(c: &Call, index: usize) -> Result<f64, Raised> {
    match finite(c, index)? {
        length @ 0.0.. => Ok(length),
        length => Err(c.unusable(format_args!("needs 0 or more as argument {}, not {length}", index + 1))),
    }
}

/// A string without the characters that XML has no way to write. The `svg` crate escapes the rest.
fn xml_text(c: &Call, index: usize) -> Result<String, Raised> {
    /// What the longest escape makes of a byte.
    const GROWTH: usize = "&quot;".len();
    let text = c.str(index)?;
    c.session.admit_text(text.len().saturating_mul(GROWTH))?;
    let unwritable = |character| matches!(character, '\0'..='\x08' | '\x0B' | '\x0C' | '\x0E'..='\x1F' | '\u{FFFE}' | '\u{FFFF}');
    Ok(text.replace(unwritable, "\u{FFFD}"))
}

/// One CSS declaration, whatever the font holds: what could end it or call a function is escaped.
fn font_style(font: &str) -> String {
    font.chars().fold(String::from("font: "), |mut style, character| {
        match character {
            ';' | '{' | '}' | '(' | ')' | '\\' => style += &format!("\\{:x} ", u32::from(character)),
            _ => style.push(character),
        }
        style
    })
}

fn save(c: &Call) -> Result<(), Raised> {
    let path = c.str(1)?;
    with_canvas(c, |canvas| {
        let mut parts = canvas.iter();
        let [width, height] =
            DEFAULT_SIZE.map(|default| parts.next().and_then(|part| part.as_float()).unwrap_or(default));
        let shapes = with_printer(c.session, |printer| {
            parts.try_for_each(|shape| printer.value(&shape).and_then(|()| printer.text("\n")))?;
            Ok(std::mem::take(&mut printer.out))
        })?;
        let document =
            Document::new().set("width", width).set("height", height).set("viewBox", (0, 0, width, height));
        write_document(path, &document.add(Blob::new(shapes)))
            .map_err(|error| failed(c.session, "write", path, error))
    })
}

fn write_document(path: &str, document: &Document) -> io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    svg::write(&mut file, document)?;
    system::close(file.into_inner()?)
}
