//! `env.canvas`, which draws in SVG. A host that can show a picture adds its own [`canvas_provider`] after this one.

use std::cell::OnceCell;

use nyash_kernel::{List, Outcome, Provider, Raised, Session, Value};
use svg::Document;
use svg::node::Blob;
use svg::node::element::{Circle, Element, Line, Rectangle, Text};

use crate::call::{Call, method};
use crate::map::{empty_map, table_of};
use crate::system::{self, system_method};
use crate::{file, gives};

const DEFAULT_SIZE: [f64; 2] = [640.0, 480.0];

/// A map that no program sees, so that pictures count toward the memory limit. For each id it has an array: the width,
/// the height, and then the markup of each shape.
#[derive(Default)]
struct Canvases(OnceCell<Value>);

/// One call of `env.canvas`, with its arguments checked. Every number is finite, and no width or radius is negative.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Drawing<'a> {
    Size { width: f64, height: f64 },
    Clear,
    FillRect { corner: [f64; 2], size: [f64; 2], color: &'a str },
    StrokeRect { corner: [f64; 2], size: [f64; 2], color: &'a str },
    FillCircle { center: [f64; 2], radius: f64, color: &'a str },
    DrawLine { from: [f64; 2], to: [f64; 2], color: &'a str, width: f64 },
    FillText { text: &'a str, at: [f64; 2], font: &'a str, color: &'a str },
}

/// Puts a drawing on the canvas of that id.
pub type Draw = fn(&Session, &str, Drawing) -> Result<(), Raised>;

pub fn provider() -> Provider {
    canvas_provider("kernel:canvas@1.0", draw_svg).function(system_method(
        "env.canvas.save",
        2,
        gives::NULL,
        save,
    ))
}

/// The functions of `env.canvas` that draw.
pub fn canvas_provider(id: &'static str, draw: Draw) -> Provider {
    let drawing = |name, arity: usize, read: for<'a> fn(&Call<'a>) -> Result<Drawing<'a>, Raised>| {
        method(name, arity, gives::NULL, move |c| draw(c.session, c.str(0)?, read(c)?))
    };
    Provider::new(id)
        .function(drawing("env.canvas.size", 3, |c| {
            Ok(Drawing::Size { width: length(c, 1)?, height: length(c, 2)? })
        }))
        .function(drawing("env.canvas.clear", 1, |_| Ok(Drawing::Clear)))
        .function(drawing("env.canvas.fillRect", 6, |c| {
            Ok(Drawing::FillRect { corner: pair(c, 1)?, size: pair(c, 3)?, color: c.str(5)? })
        }))
        .function(drawing("env.canvas.strokeRect", 6, |c| {
            Ok(Drawing::StrokeRect { corner: pair(c, 1)?, size: pair(c, 3)?, color: c.str(5)? })
        }))
        .function(drawing("env.canvas.fillCircle", 5, |c| {
            Ok(Drawing::FillCircle { center: pair(c, 1)?, radius: length(c, 3)?, color: c.str(4)? })
        }))
        .function(drawing("env.canvas.drawLine", 7, |c| {
            Ok(Drawing::DrawLine {
                from: pair(c, 1)?,
                to: pair(c, 3)?,
                color: c.str(5)?,
                width: length(c, 6)?,
            })
        }))
        .function(drawing("env.canvas.fillText", 6, |c| {
            Ok(Drawing::FillText { text: c.str(1)?, at: pair(c, 2)?, font: c.str(4)?, color: c.str(5)? })
        }))
}

fn draw_svg(session: &Session, id: &str, drawing: Drawing) -> Result<(), Raised> {
    let xml = |text| xml_text(session, text);
    with_canvas(session, id, |canvas| {
        let shape = match drawing {
            Drawing::Size { width, height } => {
                drop((canvas.replace(0, width.into()), canvas.replace(1, height.into())));
                return Ok(());
            }
            Drawing::Clear => {
                while canvas.len() > DEFAULT_SIZE.len() {
                    canvas.pop();
                }
                canvas.trim();
                return Ok(());
            }
            Drawing::FillRect { corner, size, color } => {
                rectangle(corner, size).set("fill", xml(color)?).to_string()
            }
            Drawing::StrokeRect { corner, size, color } => {
                rectangle(corner, size).set("fill", "none").set("stroke", xml(color)?).to_string()
            }
            Drawing::FillCircle { center: [x, y], radius, color } => {
                Circle::new().set("cx", x).set("cy", y).set("r", radius).set("fill", xml(color)?).to_string()
            }
            Drawing::DrawLine { from: [x1, y1], to: [x2, y2], color, width } => {
                let line = Line::new().set("x1", x1).set("y1", y1).set("x2", x2).set("y2", y2);
                line.set("stroke", xml(color)?).set("stroke-width", width).to_string()
            }
            Drawing::FillText { text, at: [x, y], font, color } => {
                let text =
                    Text::new(xml(text)?).set("x", x).set("y", y).set("style", font_style(&xml(font)?));
                // As a `Text`, it would be written with line ends around it, which show as spaces.
                Element::from(text.set("fill", xml(color)?).set("xml:space", "preserve")).to_string()
            }
        };
        canvas.push(session.text(&shape)?)
    })
}

/// Lends the canvas of that id.
fn with_canvas(
    session: &Session,
    id: &str,
    draw: impl FnOnce(&List) -> Result<(), Raised>,
) -> Result<(), Raised> {
    draw(canvas(session, id)?.as_list().expect("it was made as a list"))
}

fn canvas(session: &Session, id: &str) -> Outcome {
    let id = session.text(id)?;
    let (canvases, empty) = (session.local(Canvases::default), empty_map(session)?);
    let canvases = canvases.0.get_or_init(|| empty);
    if let Some(canvas) = table_of(canvases).get(session, &id)? {
        return Ok(canvas);
    }
    let canvas = session.list(DEFAULT_SIZE.map(Value::from))?;
    table_of(canvases).insert(session, canvases, &id, &canvas).map(|_| canvas)
}

/// As in a browser, a negative width or height goes the other way from the corner.
fn rectangle([x, y]: [f64; 2], [width, height]: [f64; 2]) -> Rectangle {
    let corner = Rectangle::new().set("x", x.min(x + width)).set("y", y.min(y + height));
    corner.set("width", width.abs()).set("height", height.abs())
}

fn pair(c: &Call, first: usize) -> Result<[f64; 2], Raised> {
    Ok([finite(c, first)?, finite(c, first + 1)?])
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
fn xml_text(session: &Session, text: &str) -> Result<String, Raised> {
    /// What the longest escape makes of a byte.
    const GROWTH: usize = "&quot;".len();
    /// A shape has up to three texts, and `svg` holds each several times as it writes them.
    const COPIES: usize = 12;
    session.admit_text(text.len().saturating_mul(GROWTH))?;
    session.admit(text.len().saturating_mul(GROWTH * COPIES))?;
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
    let path = system::path(c, 1)?;
    with_canvas(c.session, c.str(0)?, |canvas| {
        let mut parts = canvas.iter();
        let [width, height] =
            DEFAULT_SIZE.map(|default| parts.next().and_then(|part| part.as_float()).unwrap_or(default));
        let shapes = c.session.with_printer(|printer| {
            parts.try_for_each(|shape| printer.value(&shape).and_then(|()| printer.text("\n")))?;
            Ok(std::mem::take(&mut printer.out))
        })?;
        // `svg` writes from a copy.
        c.session.admit_draft(shapes.len())?;
        let document =
            Document::new().set("width", width).set("height", height).set("viewBox", (0, 0, width, height));
        file::write_whole(c.session, path, document.add(Blob::new(shapes)).to_string().as_bytes())
    })
}
