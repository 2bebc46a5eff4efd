//! A profile in a reader's terms: functions and lines by name, whichever engine ran them.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;
use nyash_kernel::{ClassId, NyashRuntime};
use nyash_mir::Op;
use nyash_model::{FileId, FunctionId, Span};
use nyash_vm::{BytecodeModule, BytecodePlace};

use super::State;
use super::tree::{Frame, Runtime};
use super::walk::{CodeMap, NativePlace};
use crate::plain;

pub struct Profile {
    pub(super) functions: Vec<Function>,
    /// Positions in `functions`, from the outermost in.
    pub(super) stacks: BTreeMap<Vec<usize>, Duration>,
    pub(super) lines: Vec<Line>,
    /// The name of the program's first file.
    pub(super) name: String,
    pub(super) samples: u64,
    pub(super) elapsed: Duration,
}

pub(super) struct Function {
    pub name: String,
    /// Its file and line, if it is written in Nyash.
    pub source: Option<(String, u32)>,
    /// The time in which it was the innermost.
    pub own: BTreeMap<Mode, Duration>,
    /// One of the ways in which it has run.
    pub mode: Mode,
}

/// What a sample was running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mode {
    Native,
    Inlined,
    Bytecode,
    Library,
    Releasing,
    Runtime,
}

pub(super) struct Line {
    pub file: String,
    pub number: u32,
    pub text: String,
    /// With that of the library's functions that it calls, and of releasing what it has made.
    pub time: Duration,
}

impl Function {
    pub fn own_time(&self) -> Duration {
        self.own.values().sum()
    }

    /// Its name, with its place if it has one.
    pub fn title(&self) -> String {
        self.source
            .as_ref()
            .map_or(self.name.clone(), |(file, line)| format!("{} ({file}:{line})", self.name))
    }
}

impl Profile {
    pub(super) fn new(state: &State, bytecode: &BytecodeModule, elapsed: Duration) -> Self {
        let runtime = &**bytecode.mir().runtime();
        let (program, sources) = (runtime.program(), &runtime.program().sources);
        let (numbers, spans, known) = Default::default();
        let mut names =
            Names { runtime, bytecode, code: &state.code, functions: Vec::new(), numbers, spans, known };
        let (mut stacks, mut lines) = (BTreeMap::new(), BTreeMap::<(FileId, u32), (Span, Duration)>::new());
        for (frames, time) in state.tree.stacks() {
            let frames = frames.into_iter().flat_map(|frame| {
                let releases = matches!(frame, Frame::Bytecode(at) if bytecode.releases_at(at));
                releases.then_some(Frame::Runtime(Runtime::Releasing)).into_iter().chain([frame])
            });
            let named = frames.enumerate().filter_map(|(depth, frame)| names.of(frame, depth == 0));
            let mut named: Vec<_> = named.collect();
            if named.is_empty() {
                named.extend(names.of(Frame::Runtime(Runtime::Other), true));
            }
            *names.functions[named[0].function].own.entry(named[0].mode).or_default() += time;
            let mut spans =
                named.iter().take_while(|frame| frame.mode != Mode::Runtime).filter_map(|frame| frame.span);
            // What the compiler writes itself has no place, and counts for the line that called it.
            if let Some(span) = spans.find(|&span| span != Span::default()) {
                lines.entry((span.file, sources.location(span).line)).or_insert((span, Duration::ZERO)).1 +=
                    time;
            }
            let mut stack: Vec<_> = named.iter().rev().map(|frame| frame.function).collect();
            stack.dedup();
            *stacks.entry(stack).or_default() += time;
        }
        let lines = lines.into_iter().map(|((file, number), (span, time))| Line {
            file: plain(sources.name(file)),
            number,
            text: line_around(sources.text(file), span.start as usize),
            time,
        });
        let name = plain(sources.name(program[program.start].span.file));
        Self {
            functions: names.functions,
            stacks,
            lines: lines.collect(),
            name,
            samples: state.samples,
            elapsed,
        }
    }

    pub(super) fn cpu_time(&self) -> Duration {
        self.stacks.values().sum()
    }
}

/// As much as fits in a table.
fn line_around(text: &str, offset: usize) -> String {
    const MOST: usize = 70;
    let start = text[..text.floor_char_boundary(offset)].rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].lines().next().unwrap_or_default().trim();
    plain(&line.char_indices().nth(MOST).map_or(line.to_owned(), |(end, _)| format!("{}...", &line[..end])))
}

#[derive(Clone, Copy)]
struct Named {
    function: usize,
    span: Option<Span>,
    mode: Mode,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Declared(FunctionId),
    Other(String),
}

struct Names<'a> {
    runtime: &'a NyashRuntime,
    bytecode: &'a BytecodeModule,
    code: &'a CodeMap,
    functions: Vec<Function>,
    numbers: HashMap<Key, usize>,
    spans: HashMap<FunctionId, Vec<(u32, Span)>>,
    known: HashMap<(Frame, bool), Option<Named>>,
}

impl Names<'_> {
    /// A frame that only leads to another has no name.
    fn of(&mut self, frame: Frame, is_innermost: bool) -> Option<Named> {
        if let Some(&known) = self.known.get(&(frame, is_innermost)) {
            return known;
        }
        let named = self.describe(frame, is_innermost).map(|(key, span, mode)| Named {
            function: self.number(key, mode),
            span,
            mode,
        });
        self.known.insert((frame, is_innermost), named);
        named
    }

    fn describe(&mut self, frame: Frame, is_innermost: bool) -> Option<(Key, Option<Span>, Mode)> {
        let (op, class) = match frame {
            Frame::Runtime(what) => {
                let mode = if what == Runtime::Releasing { Mode::Releasing } else { Mode::Runtime };
                return Some((Key::Other(name_of(what).into()), None, mode));
            }
            Frame::Bytecode(at) => {
                return Some((Key::Declared(at.function), Some(self.span_at(at)), Mode::Bytecode));
            }
            Frame::BytecodeCall(at, class) => (self.bytecode.call_at(at)?, Some(class)),
            Frame::Native(number) => match self.code.places[number as usize] {
                NativePlace::None => return None,
                NativePlace::Release { .. } => {
                    return self.describe(Frame::Runtime(Runtime::Releasing), is_innermost);
                }
                NativePlace::Library { op, class, .. } => (op, class),
                NativePlace::Source { function, span, caller } => {
                    let mode = if caller == 0 { Mode::Native } else { Mode::Inlined };
                    return Some((Key::Declared(function), Some(span), mode));
                }
            },
        };
        Some((Key::Other(self.library_name(op, class, is_innermost)?), None, Mode::Library))
    }

    fn library_name(&self, op: Op, class: Option<ClassId>, is_innermost: bool) -> Option<String> {
        let program = self.runtime.program();
        match (op, class) {
            (Op::ExternCall(name), _) => Some(program[name].into()),
            (Op::NewProvided(name), _) => Some(format!("new {}", &program[name])),
            (Op::BoxCall(selector), Some(class)) => {
                Some(format!("{}.{}", self.runtime.class(class).name, &program[selector.name]))
            }
            // Its receiver could be of many classes. If that leads to a function of the program, it is no call of the library.
            (Op::BoxCall(selector), None) => is_innermost.then(|| format!("?.{}", &program[selector.name])),
            _ => None,
        }
    }

    fn span_at(&mut self, at: BytecodePlace) -> Span {
        let spans = self.spans.entry(at.function).or_insert_with(|| self.bytecode.spans(at.function));
        let earlier = &spans[..spans.partition_point(|&(word, _)| word <= at.word)];
        earlier.last().map_or(self.runtime.program()[at.function].span, |&(_, span)| span)
    }

    fn number(&mut self, key: Key, mode: Mode) -> usize {
        let program = self.runtime.program();
        *self.numbers.entry(key).or_insert_with_key(|key| {
            let (name, span) = match key {
                Key::Declared(id) => (&program[*id].name, Some(program[*id].span)),
                Key::Other(name) => (name, None),
            };
            let source = span
                .map(|span| (plain(program.sources.name(span.file)), program.sources.location(span).line));
            self.functions.push(Function { name: plain(name), source, own: BTreeMap::new(), mode });
            self.functions.len() - 1
        })
    }
}

fn name_of(what: Runtime) -> &'static str {
    match what {
        Runtime::Loading => "(loading)",
        Runtime::Releasing => "(releasing)",
        Runtime::Collecting => "(collector)",
        Runtime::Compiling => "(compiler)",
        Runtime::SecondThread => "(compiler, on its own thread)",
        Runtime::Other => "(runtime)",
        Runtime::Unsampled => "(too short to sample)",
        Runtime::Worker => "(worker)",
        Runtime::Omitted => "(more frames)",
    }
}
