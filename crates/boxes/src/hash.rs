//! HashBox: digests and checksums, of one string or buffer or of many in turn.

use std::any::TypeId;
use std::cell::RefCell;

use hmac::{Hmac, KeyInit, Mac};
use md5::Md5;
use nyash_kernel::{NativeMethod, NyashBox, Outcome, ProvidedClass, Provider, Raised, Session, Storage};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use crate::bytes::{PIECE, bytes};
use crate::call::{Call, method, quoted};
use crate::class::LazyClass;
use crate::gives;

/// Bytes in the longest digest.
const LONGEST: usize = 32;

#[derive(Clone)]
enum Hasher {
    Sha256(Sha256),
    Sha1(Sha1),
    Md5(Md5),
    Crc32(crc32fast::Hasher),
}

type Start = fn() -> Hasher;

const ALGORITHMS: [(&str, Start); 4] = [
    ("sha256", || Hasher::Sha256(Sha256::new())),
    ("sha1", || Hasher::Sha1(Sha1::new())),
    ("md5", || Hasher::Md5(Md5::new())),
    ("crc32", || Hasher::Crc32(crc32fast::Hasher::new())),
];

struct Running(RefCell<Hasher>);

impl NyashBox for Running {}

pub fn provider() -> Provider {
    let class = LazyClass::new("HashBox", Storage::State(TypeId::of::<Running>()), methods);
    Provider::new("kernel:hash@1.0").class(class)
}

fn methods(class: ProvidedClass) -> ProvidedClass {
    ALGORITHMS
        .into_iter()
        .map(at_once)
        .fold(class, ProvidedClass::static_method)
        .static_method(method("hmacSha256", 2, gives::TEXT, |c| {
            let mut mac = Hmac::<Sha256>::new_from_slice(&bytes(c, 0)?).expect("a key has any length");
            in_pieces(c.session, &bytes(c, 1)?, |piece| mac.update(piece))?;
            hex(c.session, &mac.finalize().into_bytes())
        }))
        .constructor(method("HashBox", 1, gives::fresh("HashBox"), new))
        .method(method("update", 1, gives::NULL, |c| c.state::<Running>().0.borrow_mut().update(c)))
        .method(method("hex", 0, gives::TEXT, |c| c.state::<Running>().0.borrow().clone().hex(c.session)))
}

fn at_once((name, start): (&'static str, Start)) -> NativeMethod {
    method(name, 1, gives::TEXT, move |c| {
        let mut hasher = start();
        hasher.update(c)?;
        hasher.hex(c.session)
    })
}

fn new(c: &Call) -> Outcome {
    let wanted = c.str(0)?;
    match ALGORITHMS.iter().find(|(name, _)| *name == wanted) {
        Some((_, start)) => c.session.native(Running(start().into())),
        None => {
            let names = ALGORITHMS.map(|(name, _)| quoted(name)).join(" or ");
            Err(c.unusable(format_args!("needs {names}, not {}", quoted(wanted))))
        }
    }
}

impl Hasher {
    /// Adds the call's argument.
    fn update(&mut self, c: &Call) -> Result<(), Raised> {
        in_pieces(c.session, &bytes(c, 0)?, |piece| match self {
            Self::Sha256(hasher) => hasher.update(piece),
            Self::Sha1(hasher) => hasher.update(piece),
            Self::Md5(hasher) => hasher.update(piece),
            Self::Crc32(hasher) => hasher.update(piece),
        })
    }

    fn hex(self, session: &Session) -> Outcome {
        match self {
            Self::Sha256(hasher) => hex(session, &hasher.finalize()),
            Self::Sha1(hasher) => hex(session, &hasher.finalize()),
            Self::Md5(hasher) => hex(session, &hasher.finalize()),
            Self::Crc32(hasher) => hex(session, &hasher.finalize().to_be_bytes()),
        }
    }
}

fn hex(session: &Session, digest: &[u8]) -> Outcome {
    let digits = &mut [0; 2 * LONGEST][..2 * digest.len()];
    session.text(const_hex::encode_to_str(digest, digits).expect("there are two digits for each byte"))
}

/// Hands the bytes over a piece at a time, and looks at the limits between.
#[inline]
fn in_pieces(session: &Session, bytes: &[u8], mut take: impl FnMut(&[u8])) -> Result<(), Raised> {
    bytes.chunks(PIECE).try_for_each(|piece| session.poll().map(|()| take(piece)))
}
