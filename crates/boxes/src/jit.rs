//! JitConfigBox and JitStatsBox. A configuration starts as a copy of the session's settings, and `apply` puts it back.

use std::any::TypeId;
use std::cell::Cell;

use nyash_kernel::{FunctionStats, JitSettings, NyashBox, Outcome, ProvidedClass, Provider, Raised, Storage};

use crate::call::{Call, method, quoted};
use crate::class::LazyClass;
use crate::gives;

type Flag = fn(&mut JitSettings) -> &mut bool;

const FLAGS: [(&str, Flag); 5] = [
    ("exec", |settings| &mut settings.exec),
    ("stats", |settings| &mut settings.stats),
    ("stats_json", |settings| &mut settings.stats_json),
    ("dump", |settings| &mut settings.dump),
    ("only", |settings| &mut settings.only),
];

struct Config(Cell<JitSettings>);

impl NyashBox for Config {}

pub fn provider() -> Provider {
    let config = LazyClass::new("JitConfigBox", Storage::State(TypeId::of::<Config>()), config_methods);
    let stats = LazyClass::new("JitStatsBox", Storage::Stateless, stats_methods);
    Provider::new("kernel:jit@1.0").class(config).class(stats)
}

fn config_methods(class: ProvidedClass) -> ProvidedClass {
    class
        .constructor(method("JitConfigBox", 0, gives::fresh("JitConfigBox"), |c| {
            c.session.native(Config(c.session.jit_settings().into()))
        }))
        .method(method("getFlag", 1, gives::BOOL, |c| Ok(*flag(c)?(&mut this(c).get()))))
        .method(method("setFlag", 2, gives::NULL, |c| {
            set_flag(c, c.args[1].as_bool().ok_or_else(|| c.wrong_type(1, "a bool"))?)
        }))
        .method(method("enable", 1, gives::NULL, |c| set_flag(c, true)))
        .method(method("disable", 1, gives::NULL, |c| set_flag(c, false)))
        .method(method("setThreshold", 1, gives::NULL, |c| {
            let threshold = c.count(0)?.try_into().unwrap_or(u32::MAX);
            this(c).update(|settings| JitSettings { threshold, ..settings });
            Ok(())
        }))
        .method(method("fromRuntimeProbe", 0, gives::NULL, |c| {
            if !c.session.can_compile() {
                this(c).update(|settings| JitSettings { exec: false, only: false, ..settings });
            }
            Ok(())
        }))
        .method(method("apply", 0, gives::NULL, |c| {
            c.session.set_jit_settings(this(c).get());
            Ok(())
        }))
        .method(method("toJson", 0, gives::TEXT, |c| {
            c.session.text(&serde_json::Value::from_iter(entries(c)).to_string())
        }))
        .method(method("summary", 0, gives::TEXT, |c| {
            c.session.text(
                &entries(c).map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" "),
            )
        }))
}

fn stats_methods(class: ProvidedClass) -> ProvidedClass {
    class
        .static_method(method("toJson", 0, gives::TEXT, |c| c.session.text(&c.session.jit_stats().to_json())))
        .static_method(method("summary", 0, gives::TEXT, |c| {
            c.session.text(&c.session.jit_stats().summary())
        }))
        .static_method(method("top5", 0, gives::TEXT, |c| json_array(c, &c.session.jit_stats().top5)))
        .static_method(method("perFunction", 0, gives::TEXT, |c| {
            json_array(c, &c.session.jit_stats().per_function)
        }))
}

fn json_array(c: &Call, functions: &[FunctionStats]) -> Outcome {
    c.session.text(&serde_json::Value::from_iter(functions.iter().map(FunctionStats::to_json)).to_string())
}

fn this<'a>(c: &Call<'a>) -> &'a Cell<JitSettings> {
    &c.state::<Config>().0
}

/// The flag that the first argument names.
fn flag(c: &Call) -> Result<Flag, Raised> {
    let name = c.str(0)?;
    FLAGS.into_iter().find(|flag| flag.0 == name).map(|flag| flag.1).ok_or_else(|| {
        let known = FLAGS.map(|flag| flag.0).join(", ");
        c.unusable(format_args!("needs one of the flags {known}, not {}", quoted(name)))
    })
}

fn set_flag(c: &Call, on: bool) -> Result<(), Raised> {
    let mut settings = this(c).get();
    *flag(c)?(&mut settings) = on;
    this(c).set(settings);
    Ok(())
}

fn entries(c: &Call) -> impl Iterator<Item = (&'static str, serde_json::Value)> {
    let mut settings = this(c).get();
    let flags = FLAGS.map(|(name, flag)| (name, (*flag(&mut settings)).into()));
    flags.into_iter().chain([("threshold", settings.threshold.into())])
}
