//! What a running program reaches: the console, the clocks and the canvas, all of them JavaScript's.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use nyash::kernel::{ErrorKind, Raised, Session};
use nyash::{Host, Stream};
use nyash_boxes::Drawing;
use serde_json::json;

use crate::js;

pub struct JavaScript {
    input: RefCell<VecDeque<String>>,
}

impl JavaScript {
    pub fn new(input: &str) -> Self {
        let input = input.strip_prefix('\u{FEFF}').unwrap_or(input);
        Self { input: RefCell::new(nyash_boxes::lines(input).map(String::from).collect()) }
    }
}

impl Host for JavaScript {
    fn write(&self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        js::write(stream, bytes);
        Ok(())
    }

    fn read_line(&self) -> io::Result<Option<String>> {
        Ok(self.input.borrow_mut().pop_front())
    }

    fn unix_time(&self) -> Duration {
        js::unix_time()
    }

    fn monotonic_time(&self) -> Duration {
        js::monotonic_time()
    }

    fn sleep(&self, duration: Duration) {
        js::wait(duration);
    }

    fn zone_offset(&self, zone: &str, unix_seconds: i64) -> Option<i32> {
        js::zone_offset(zone, unix_seconds)
    }

    fn keep_up(&self) {
        js::busy();
    }

    fn random_seed(&self) -> u64 {
        js::random_seed()
    }

    /// The seeds come from `crypto.getRandomValues`.
    fn secure_bytes(&self, bytes: &mut [u8]) -> io::Result<()> {
        for word in bytes.chunks_mut(size_of::<u64>()) {
            word.copy_from_slice(&js::random_seed().to_le_bytes()[..word.len()]);
        }
        Ok(())
    }
}

/// Sends a `Drawing` of `web/src/canvas.ts`.
pub fn draw(session: &Session, id: &str, drawing: Drawing) -> Result<(), Raised> {
    let mut message = match drawing {
        Drawing::Size { width, height } => json!({ "kind": "size", "width": width, "height": height }),
        Drawing::Clear => json!({ "kind": "clear" }),
        Drawing::FillRect { corner, size, color } => {
            json!({ "kind": "fillRect", "corner": corner, "size": size, "color": color })
        }
        Drawing::StrokeRect { corner, size, color } => {
            json!({ "kind": "strokeRect", "corner": corner, "size": size, "color": color })
        }
        Drawing::FillCircle { center, radius, color } => {
            json!({ "kind": "fillCircle", "center": center, "radius": radius, "color": color })
        }
        Drawing::DrawLine { from, to, color, width } => {
            json!({ "kind": "drawLine", "from": from, "to": to, "color": color, "width": width })
        }
        Drawing::FillText { text, at, font, color } => {
            json!({ "kind": "fillText", "text": text, "at": at, "font": font, "color": color })
        }
    };
    message["canvas"] = id.into();
    js::draw(&message).map_err(|reason| session.raise(ErrorKind::Io, format!("cannot draw: {reason}")))
}
