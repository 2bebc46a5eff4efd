//! The methods that take a path apart, against the standard library's parts, on every short path.

use std::path::{Component, Path, PathBuf};

use crate::support::Library;

fn normal(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for part in path.components() {
        match (part, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => _ = normal.pop(),
            _ => normal.push(part),
        }
    }
    normal
}

fn or_current(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

#[test]
fn short_paths_agree_with_the_standard_library() {
    let l = Library::new();
    let call = |name: &str, paths: &[&str]| {
        let args: Vec<_> = paths.iter().map(|path| l.string(path)).collect();
        l.call_extern(&format!("PathBox.{name}"), &args).unwrap().as_str().unwrap().to_owned()
    };
    let (here, base) = (std::env::current_dir().unwrap(), "a/../../a/a");
    for (len, number) in (0..=8).flat_map(|len| (0..3_usize.pow(len)).map(move |number| (len, number))) {
        let text: String = (0..len).map(|at| ['a', '.', '/'][number / 3_usize.pow(at) % 3]).collect();
        let (path, absolute) = (Path::new(&text), normal(&here.join(&text)));
        let expected = [
            ("normalize", or_current(&normal(path)).to_owned()),
            ("dirname", or_current(path.parent().unwrap_or(path)).to_owned()),
            ("basename", path.file_name().unwrap_or_default().into()),
            ("absolute", absolute.clone()),
        ];
        for (name, expected) in expected {
            assert_eq!(Some(&*call(name, &[&text])), expected.to_str(), "{name} of {text:?}");
        }
        let way = call("relative", &[&text, base]);
        assert_eq!(normal(&here.join(base).join(&way)), absolute, "{text:?}");
        assert_eq!(or_current(&normal(Path::new(&way))).to_str(), Some(&*way), "{text:?}");
    }
}
