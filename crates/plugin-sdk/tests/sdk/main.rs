//! A box written with the SDK, called through its exported symbols as a host would.

use std::ffi::{CStr, c_char};
use std::sync::Mutex;

use nyash_plugin_sdk::abi::{BIRTH, FINI, Status, TypeBox};
use nyash_plugin_sdk::tlv::{self, Entry, Writer};
use nyash_plugin_sdk::{Args, Method, PluginBox, Reply, Result, export};

struct Tally(i64);

impl PluginBox for Tally {
    const TYPE_ID: u32 = 100;
    const METHODS: &[Method<Self>] = &[
        ("get", |this, _| Ok(this.0.into())),
        ("divide", |this, args| Ok((this.0 / args.integer(0)?).into())),
        ("pad", |this, _| {
            this.0 += 1;
            Ok(" ".repeat(70_000).into())
        }),
        ("plus", |this, args| {
            Ok(Reply::new_box(Self(this.0 + args.with_box(0, |other: &mut Self| other.0)?)))
        }),
    ];

    fn birth(args: &Args) -> Result<Self> {
        Ok(Self(args.integer(0)?))
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        assert!(self.0 != 13, "unlucky");
    }
}

export!(TallyBox = Tally);

unsafe extern "C" {
    safe static nyash_typebox_TallyBox: TypeBox;
    #[link_name = "nyash_plugin_error_text"]
    safe fn error_text() -> *const c_char;
}

/// A host makes one call at a time, so the tests take turns.
static TURN: Mutex<()> = Mutex::new(());

fn id_of(method: &CStr) -> u32 {
    // SAFETY: it is a C string.
    unsafe { nyash_typebox_TallyBox.resolve.unwrap()(method.as_ptr()) }
}

fn invoke(instance: u32, method: u32, args: &[Entry], out: &mut [u8]) -> (Status, usize) {
    let (mut message, mut len) = (Vec::new(), out.len());
    let mut writer = Writer::new(&mut message);
    args.iter().for_each(|&entry| writer.push(entry).unwrap());
    let invoke = nyash_typebox_TallyBox.invoke_id.unwrap();
    // SAFETY: both buffers are as long as we say.
    (
        Status(unsafe {
            invoke(instance, method, message.as_ptr(), message.len(), out.as_mut_ptr(), &mut len)
        }),
        len,
    )
}

/// The integer or the instance id of the reply, or the status and the error's text.
fn call(instance: u32, method: u32, args: &[Entry]) -> Result<i64, (Status, String)> {
    let mut out = [0; 16];
    match (invoke(instance, method, args, &mut out).0, tlv::decode_reply(&out).unwrap()) {
        (Status::OK, Entry::I64(value)) => Ok(value),
        (Status::OK, Entry::Handle { type_id: 100, instance_id }) => Ok(instance_id.into()),
        (Status::OK, _) => Ok(0),
        // SAFETY: a call has just failed, so there is a text.
        (status, _) => Err((status, unsafe { CStr::from_ptr(error_text()) }.to_str().unwrap().into())),
    }
}

fn tally(count: i64) -> u32 {
    call(0, BIRTH, &[Entry::I64(count)]).unwrap() as u32
}

#[test]
fn a_panic_becomes_a_status_and_the_box_goes_on() {
    let _turn = TURN.lock();
    let id = tally(13);
    let panicked = |text| Err((Status::PLUGIN_ERROR, format!("it panicked: {text}")));
    assert_eq!(call(id, id_of(c"divide"), &[Entry::I64(0)]), panicked("attempt to divide by zero"));
    assert_eq!(call(id, id_of(c"divide"), &[Entry::I32(2)]), Ok(6));
    assert_eq!(call(id, FINI, &[]), panicked("unlucky"));
}

#[test]
fn wrong_arguments_methods_and_stale_handles_have_their_statuses() {
    let _turn = TURN.lock();
    let id = tally(1);
    let wanted = Err((Status::BAD_ARGUMENTS, "argument 1 must be an integer".into()));
    assert_eq!(call(id, id_of(c"divide"), &[Entry::String("2")]), wanted);
    assert_eq!((id_of(c"purr"), call(id, 99, &[]).unwrap_err().0), (0, Status::BAD_METHOD));
    assert_eq!(call(id, FINI, &[]), Ok(0));
    assert_ne!(tally(2), id);
    assert_eq!(call(id, id_of(c"get"), &[]).unwrap_err().0, Status::BAD_HANDLE);
    assert_eq!(call(id, FINI, &[]).unwrap_err().0, Status::BAD_HANDLE);
}

#[test]
fn a_retry_after_a_short_buffer_does_not_run_the_method_again() {
    let _turn = TURN.lock();
    let (id, mut out) = (tally(0), vec![0; 70_008]);
    assert_eq!(invoke(id, id_of(c"pad"), &[], &mut out[..100]), (Status::SHORT_BUFFER, 70_008));
    assert_eq!(invoke(id, id_of(c"pad"), &[], &mut out), (Status::OK, 70_008));
    assert_eq!(tlv::decode_reply(&out), Ok(Entry::String(&" ".repeat(70_000))));
    assert_eq!(call(id, id_of(c"get"), &[]), Ok(1));
}

#[test]
fn a_method_can_take_and_make_boxes_of_its_own_type() {
    let _turn = TURN.lock();
    let (two, three) = (tally(2), tally(3));
    let plus = |instance_id| call(two, id_of(c"plus"), &[Entry::Handle { type_id: 100, instance_id }]);
    assert_eq!(call(plus(three).unwrap() as u32, id_of(c"get"), &[]), Ok(5));
    assert_eq!(plus(two), Err((Status::BAD_ARGUMENTS, "one box is used twice in this call".into())));
}
