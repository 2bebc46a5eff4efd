//! NullBox and BoolBox, which have only the methods of every value.

use nyash_kernel::{ProvidedClass, Provider, Storage};

use crate::call::method;
use crate::class::LazyClass;
use crate::gives;

pub fn null_provider() -> Provider {
    let methods = |class: ProvidedClass| class.constructor(method("NullBox", 0, gives::NULL, |_| Ok(())));
    Provider::new("kernel:null@1.0").class(LazyClass::new("NullBox", Storage::Builtin, methods))
}

pub fn bool_provider() -> Provider {
    let methods = |class: ProvidedClass| {
        class.constructor(method("BoolBox", 0..=1, gives::BOOL, |c| {
            c.args.first().map_or(Ok(false), |x| c.session.truth(x))
        }))
    };
    Provider::new("kernel:bool@1.0").class(LazyClass::new("BoolBox", Storage::Builtin, methods))
}
