//! A profile as a flame graph: an SVG picture with no script, in which each function lies on its caller and is as wide as its time.

use std::time::Duration;

use svg::Document;
use svg::node::element::{Group, Rectangle, Text, Title};

use super::profile::{Function, Mode, Profile};
use super::table::shown;

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 10.0;
const HEADING: f64 = 36.0;
const ROW: f64 = 18.0;
const FONT_SIZE: f64 = 12.0;
/// Of a monospaced font.
const CHARACTER: f64 = 0.61 * FONT_SIZE;
const PADDING: f64 = 3.0;
const LEAST_WIDTH: f64 = 0.3;

struct Bar {
    function: usize,
    depth: usize,
    start: Duration,
    end: Duration,
}

impl Profile {
    pub fn flame_graph(&self) -> String {
        let cpu = self.cpu_time().max(Duration::from_nanos(1));
        let pixels = |time: Duration| (WIDTH - 2.0 * MARGIN) * time.div_duration_f64(cpu);
        let mut bars = self.bars();
        bars.retain(|bar| pixels(bar.end - bar.start) >= LEAST_WIDTH);
        let height = HEADING + ROW * bars.iter().map(|bar| bar.depth + 1).max().unwrap_or(0) as f64 + MARGIN;
        let heading = format!("{}: {} of CPU time", self.name, shown(cpu));
        let mut picture = Document::new()
            .set("viewBox", (0, 0, WIDTH, height))
            .set("width", WIDTH)
            .set("height", height)
            .set("font-family", "monospace")
            .set("font-size", FONT_SIZE)
            .add(Title::new(&heading))
            .add(Rectangle::new().set("width", "100%").set("height", "100%").set("fill", "white"))
            .add(Text::new(&heading).set("x", MARGIN).set("y", 22).set("font-size", 15));
        for Bar { function, depth, start, end } in bars {
            let (function, time) = (&self.functions[function], end - start);
            let (x, y, width) =
                (MARGIN + pixels(start), height - MARGIN - ROW * (depth + 1) as f64, pixels(time));
            let share = 100.0 * time.div_duration_f64(cpu);
            let bar = Rectangle::new()
                .set("x", rounded(x))
                .set("y", y)
                .set("width", rounded(width))
                .set("height", ROW);
            let mut group = Group::new()
                .add(Title::new(format!("{}: {}, {share:.1}%", function.title(), shown(time))))
                .add(bar.set("fill", colour(function)).set("stroke", "white").set("stroke-width", 0.5));
            if let Some(label) = fitted(&function.name, width) {
                group = group.add(Text::new(label).set("x", rounded(x + PADDING)).set("y", y + ROW - 5.0));
            }
            picture = picture.add(group);
        }
        picture.to_string() + "\n"
    }

    /// The stacks are in order, so those that begin alike are neighbours.
    fn bars(&self) -> Vec<Bar> {
        let (mut bars, mut open, mut now) = (Vec::<Bar>::new(), Vec::<usize>::new(), Duration::ZERO);
        for (stack, &time) in &self.stacks {
            let shared = open
                .iter()
                .zip(stack)
                .take_while(|&(&bar, &function)| bars[bar].function == function)
                .count();
            open.truncate(shared);
            for (depth, &function) in stack.iter().enumerate().skip(shared) {
                open.push(bars.len());
                bars.push(Bar { function, depth, start: now, end: now });
            }
            now += time;
            open.iter().for_each(|&bar| bars[bar].end = now);
        }
        bars
    }
}

fn rounded(pixels: f64) -> String {
    format!("{pixels:.2}")
}

/// As much of a name as fits in a bar.
fn fitted(name: &str, width: f64) -> Option<String> {
    match ((width - 2.0 * PADDING) / CHARACTER) as usize {
        room if name.chars().count() <= room => Some(name.into()),
        0..3 => None,
        room => Some(name.chars().take(room - 1).chain(['…']).collect()),
    }
}

/// The program is warm, the library blue and the rest grey. A function has the same shade in every picture.
fn colour(function: &Function) -> String {
    let shade =
        function.name.bytes().fold(0u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())) % 64;
    let [red, green, blue] = match function.mode {
        Mode::Native | Mode::Inlined | Mode::Bytecode => [250, 150 + shade, 90],
        Mode::Library => [140, 175 + shade / 2, 240],
        Mode::Releasing | Mode::Runtime => [190 + shade / 2; 3],
    };
    format!("#{red:02x}{green:02x}{blue:02x}")
}
