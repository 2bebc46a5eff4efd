//! A profile in speedscope's format: one sample for each stack, weighted by its time.

use std::time::Duration;

use serde_json::json;

use super::profile::Profile;

impl Profile {
    pub fn speedscope(&self) -> String {
        let milliseconds = |time: &Duration| time.as_micros() as f64 / 1000.0;
        let frames = self.functions.iter().map(|function| match &function.source {
            Some((file, line)) => json!({"name": function.name, "file": file, "line": line}),
            None => json!({"name": function.name}),
        });
        let profile = json!({
            "type": "sampled",
            "name": self.name,
            "unit": "milliseconds",
            "startValue": 0,
            "endValue": milliseconds(&self.cpu_time()),
            "samples": self.stacks.keys().collect::<Vec<_>>(),
            "weights": self.stacks.values().map(milliseconds).collect::<Vec<_>>(),
        });
        let file = json!({
            "$schema": "https://www.speedscope.app/file-format-schema.json",
            "name": self.name,
            "exporter": concat!("nyash@", env!("CARGO_PKG_VERSION")),
            "shared": {"frames": frames.collect::<Vec<_>>()},
            "profiles": [profile],
        });
        file.to_string() + "\n"
    }
}
