//! `print`, `env.console` and ConsoleBox, all of which go through the session's host.

use nyash_kernel::{NativeMethod, Of, ProvidedClass, Provider, Raised, Storage, Stream};

use crate::call::{Call, method};
use crate::class::LazyClass;
use crate::stdin::{Reader, read_line};
use crate::{buffer, file, gives, iterator};

pub fn provider() -> Provider {
    let class = LazyClass::new("ConsoleBox", Storage::Stateless, methods);
    Provider::new("kernel:console@1.0")
        .class(class)
        .function(line_writer("print", Stream::Output))
        .function(line_writer("println", Stream::Output))
        .function(line_writer("env.console.log", Stream::Output))
        .function(line_writer("env.console.warn", Stream::Error))
        .function(line_writer("env.console.error", Stream::Error))
        .function(line_writer("env.error", Stream::Error))
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    class
        .static_method(line_writer("log / println / print / info / debug", Stream::Output))
        .static_method(line_writer("warn / error", Stream::Error))
        .static_method(method("write", 1, gives::NULL.displaying(), write))
        .static_method(method("readLine", 0, gives::TEXT_OR_NULL.waiting(), |c| read_line(c, Reader::Task)))
        .static_method(method("readAll", 0, gives::TEXT.waiting(), |c| file::read_input(c.session)))
        .static_method(method("readBytes", 0, buffer::FRESH.waiting(), |c| file::read_input_bytes(c.session)))
        .static_method(method("isTerminal", 0, gives::BOOL, |c| Ok(c.session.host().is_terminal())))
        .static_method(method("lines", 0, iterator::over(&Of::Text), |c| {
            iterator::new(c, |c| Ok(Some(read_line(c, Reader::Task)?).filter(|line| !line.is_null())))
        }))
}

fn write(c: &Call) -> Result<(), Raised> {
    match buffer::buffer_bytes(&c.args[0]) {
        Some(bytes) => c.session.write_bytes(Stream::Output, &bytes),
        None => c.session.write(Stream::Output, c.session.display(&c.args[0])?.as_str().unwrap_or_default()),
    }
}

fn line_writer(name: &'static str, stream: Stream) -> NativeMethod {
    method(name, 0.., gives::NULL.displaying(), move |c| {
        c.session.with_printer(|printer| {
            for (index, value) in c.args.iter().enumerate() {
                if index > 0 {
                    printer.text(" ")?;
                }
                printer.value(value)?;
            }
            printer.text("\n")?;
            c.session.write(stream, &printer.out)
        })
    })
}
