//! `acme:string@2.1`: a StringBox that counts what a reader sees as characters, where the linked-in one counts code
//! points. The methods that it leaves out stay with the linked-in provider.

#![forbid(unsafe_code)]

use nyash_plugin_sdk::{Args, Method, PluginBox, Result, export};
use unicode_segmentation::UnicodeSegmentation;

struct Text(String);

impl PluginBox for Text {
    const TYPE_ID: u32 = 13;
    const METHODS: &[Method<Self>] = &[
        ("length", |this, _| Ok(this.0.graphemes(true).count().into())),
        ("charAt", |this, args| {
            let position = usize::try_from(args.integer(0)?).ok();
            Ok(position.and_then(|position| this.0.graphemes(true).nth(position)).unwrap_or("").into())
        }),
        ("reverse", |this, _| Ok(this.0.graphemes(true).rev().collect::<String>().into())),
    ];

    fn birth(args: &Args) -> Result<Self> {
        Ok(Self(args.text(0)?.to_owned()))
    }
}

export!(StringBox = Text);
