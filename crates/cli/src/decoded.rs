//! Text in another encoding, read as UTF-8. Unlike `encoding_rs_io`, it refuses bad bytes and does not replace them.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

pub struct Decoded<R> {
    input: R,
    decoder: Decoder,
    state: State,
}

enum State {
    Reading,
    Ended,
    /// The text before the bad bytes is given first.
    Malformed,
}

impl<R: BufRead> Decoded<R> {
    pub fn new(input: R, encoding: &'static Encoding) -> Self {
        Self { input, decoder: encoding.new_decoder_without_bom_handling(), state: State::Reading }
    }
}

impl<R: BufRead> Read for Decoded<R> {
    /// `out` has room for at least one character.
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let State::Reading = self.state {
            let ready = self.input.fill_buf()?;
            let is_last = ready.is_empty();
            let (result, read, written) =
                self.decoder.decode_to_utf8_without_replacement(ready, out, is_last);
            self.input.consume(read);
            match result {
                DecoderResult::Malformed(..) => self.state = State::Malformed,
                DecoderResult::InputEmpty if is_last => self.state = State::Ended,
                _ => {}
            }
            if written > 0 {
                return Ok(written);
            }
        }
        match self.state {
            State::Malformed => {
                Err(io::Error::other(format!("it is not valid {}", self.decoder.encoding().name())))
            }
            _ => Ok(0),
        }
    }
}
