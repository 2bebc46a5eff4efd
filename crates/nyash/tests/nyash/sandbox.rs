//! A sandboxed program reaches no file, variable or process.

use std::fs;

use nyash::{Nyash, Session, Value};
use tempfile::TempDir;

use crate::on_each_engine;

const SECRET: &str = "hunter2";

/// A folder with one file, and a session with one variable. Both hold the secret, and so does the file's name.
struct World {
    folder: TempDir,
    session: Session,
}

impl World {
    fn new(nyash: &Nyash, code: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("old"), SECRET).unwrap();
        fs::write(folder.path().join(SECRET), "").unwrap();
        let program =
            nyash.compile(format!("function attempt(folder, old, fresh) {{ return {code} }}")).unwrap();
        Self { session: program.session_builder().variable("TOKEN", SECRET).build().unwrap(), folder }
    }

    /// The folder, the file, and a path where there is nothing.
    fn paths(&self) -> Vec<String> {
        ["", "old", "fresh"].map(|name| self.folder.path().join(name).to_str().unwrap().to_owned()).into()
    }

    fn is_untouched(&self) -> bool {
        let old = fs::read_to_string(self.folder.path().join("old"));
        old.is_ok_and(|old| old == SECRET) && fs::read_dir(&self.folder).unwrap().count() == 2
    }
}

/// Whether a result tells something of the world.
fn tells(result: nyash::Result<Value>) -> bool {
    result.and_then(|value| value.display()).unwrap_or_else(|error| error.to_string()).contains(SECRET)
}

#[test]
fn what_reaches_the_machine_is_refused() {
    let attempts = [
        "new FileBox(old).read()",
        "new FileBox(old).readLine()",
        "new FileBox(old).readBytes().toText()",
        "new FileBox(old).exists()",
        "new FileBox(fresh).write('x')",
        "new FileBox().open(fresh, 'w')",
        "PathBox.exists(old)",
        "PathBox.isDir(folder)",
        "PathBox.list(folder)",
        "PathBox.makeDir(fresh)",
        "PathBox.remove(old)",
        "PathBox.rename(old, fresh)",
        "env.canvas.save('picture', fresh)",
        "env.get('TOKEN')",
        "env.set('TOKEN', '')",
        "env.run('/bin/cat', [old])",
        "env.run('/bin/cat', [old], {check: true})",
        "env.spawn('/bin/cat', [old]).readAll()",
        "new FileBox(old).readBytes(1)",
        "new FileBox(old).seek(1)",
        "new FileBox(old).size()",
        "new FileBox(old).flush()",
        "new FileBox(old).sync()",
        "new TempDirBox()",
        "PathBox.stat(old)",
        "PathBox.isFile(old)",
        "PathBox.isLink(old)",
        "{ PathBox.symlink(old, fresh); PathBox.readLink(fresh) }",
        "PathBox.chmod(old, 0o600)",
        "PathBox.absolute('a')",
        "PathBox.canonical(old)",
        "PathBox.relative(old, '.')",
        "PathBox.copy(old, fresh)",
        "PathBox.removeAll(old)",
        "PathBox.walk(folder).toArray()",
        "PathBox.glob(folder + '*')",
        "PathBox.readText(old)",
        "PathBox.writeText(old, '')",
        "env.vars()",
        "env.cwd()",
        "env.scriptPath()",
        "env.cpuCount()",
    ];
    on_each_engine(|nyash| {
        for code in attempts {
            let open = World::new(&nyash, code);
            open.session.call::<()>("attempt", open.paths()).expect(code);
            let closed = World::new(&nyash.clone().sandbox(true), code);
            let error = closed.session.call::<()>("attempt", closed.paths()).expect_err(code).to_string();
            assert!(error.starts_with("IOError") && error.contains("sandbox"), "{code}: {error}");
            assert!(closed.is_untouched(), "{code}");
        }
    });
}

/// It asks the registry, so a box that is added to the library is tried too.
#[test]
fn no_box_or_function_of_the_library_reads_or_changes_a_file() {
    on_each_engine(|nyash| {
        let world = World::new(&nyash.sandbox(true), "null");
        let (session, paths) = (&world.session, world.paths());
        let singles = paths.iter().map(|path| vec![path.clone()]);
        let pairs = paths.iter().flat_map(|a| paths.iter().map(move |b| vec![a.clone(), b.clone()]));
        let lists: Vec<_> = [vec![], vec!["TOKEN".into()]].into_iter().chain(singles).chain(pairs).collect();
        let runtime = session.runtime();
        let mut calls = 0;
        for (name, class) in runtime.registry().provided() {
            for (birth, method) in lists
                .iter()
                .flat_map(|birth| runtime.member_names(class).into_iter().map(move |method| (birth, method)))
            {
                let Ok(receiver) = session.new_box(name, birth.clone()) else { continue };
                for args in &lists {
                    assert!(!tells(receiver.call_method(method, args.clone())), "{name}.{method}({args:?})");
                    calls += 1;
                }
            }
            assert!(world.is_untouched(), "{name}");
        }
        for function in runtime.registry().externs() {
            assert!(
                !lists.iter().any(|args| tells(session.call(&function.name, args.clone()))),
                "{}",
                function.name
            );
            assert!(world.is_untouched(), "{}", function.name);
        }
        assert!(calls > 1000 && !session.take_output().contains(SECRET));
    });
}
