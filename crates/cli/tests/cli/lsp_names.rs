//! The language server tells apart the declarations of one name, and follows qualified names.

use libtest_mimic::Trial;
use serde_json::json;

use crate::editor::Editor;
use crate::once;
use crate::process::Folder;
use crate::repositories::World;

const A: &str = "a.nyash";
const MAIN: &str = "using \"./md.nyash\" as Md
using \"./csv.nyash\" as Csv
box Strict from Md.Parser { }
box Detailed from Md { }
function show(parser: Md.Parser) {
    return match parser { Md.Parser => Md.trim(1), Csv.Parser => Csv.trim(2), Md.Token::Rule => 3, _ => 4 }
}
Md.LIMIT = show(new Md.Parser()) + new Csv.Parser().parse() + Md.Parser.make().parse() + Md.version()
";

pub fn trials() -> Vec<Trial> {
    once![definition, completion, rename, a_fetched_package_is_never_renamed].into()
}

fn library(name: &str) -> String {
    format!(
        "global LIMIT = 1
enum Token {{ Rule }}
box Parser {{ parse() {{ return 1 }} static make() {{ return new Parser() }} }}
static box About {{ version() {{ return 1 }} }}
function trim(text) {{ return helper(text) }}
function only_{name}() {{ }}
private function helper(text) {{ return text }}
"
    )
}

fn project() -> Editor {
    let mut editor =
        Editor::new(Folder::new().with("md.nyash", library("md")).with("csv.nyash", library("csv")));
    assert_eq!(editor.set(A, MAIN), [json!(null); 0]);
    editor
}

fn definition() {
    let mut editor = project();
    for (around, file, line) in [
        ("from Md.$Parser", "md.nyash", 2),
        ("parser: Md.$Parser", "md.nyash", 2),
        ("Csv.$Parser =>", "csv.nyash", 2),
        ("Csv.$trim", "csv.nyash", 4),
        ("Token::$Rule", "md.nyash", 1),
        ("Md.$LIMIT", "md.nyash", 0),
        ("Csv.Parser().$parse", "csv.nyash", 2),
        ("Parser.$make", "md.nyash", 2),
        ("Md.$version", "md.nyash", 3),
    ] {
        let answer = editor.ask("definition", A, around, json!({})).unwrap();
        let found: Vec<_> = answer
            .as_array()
            .unwrap()
            .iter()
            .map(|at| json!([at["uri"], at["range"]["start"]["line"]]))
            .collect();
        assert_eq!(found, [json!([editor.uri(file), line])], "{around}");
    }
}

fn completion() {
    let mut editor = project();
    for (code, present, absent) in [
        ("Md.$", "LIMIT Parser Token trim only_md version", "helper only_csv print"),
        ("print(Csv.on$)", "only_csv", "only_md"),
        ("local p = new Md.$", "Parser", "Token trim ArrayBox Strict"),
        ("Md.Parser.$", "make", "parse trim"),
        ("Md.Token::$", "Rule", "Parser"),
        ("match 1 { Md.$ }", "Parser Token", "trim"),
        ("try { } catch (Md.$", "Parser", "trim"),
        ("print($)", "Md Csv only_md show", "helper"),
    ] {
        editor.set(A, &format!("{MAIN}{}", code.replace('$', "")));
        let items = editor.ask("completion", A, &format!("()\n{code}"), json!({})).unwrap();
        let labels: Vec<_> =
            items.as_array().unwrap().iter().map(|item| item["label"].as_str().unwrap()).collect();
        assert!(present.split(' ').all(|label| labels.contains(&label)), "{code}: {labels:?}");
        assert!(!absent.split(' ').any(|label| labels.contains(&label)), "{code}: {labels:?}");
    }
}

fn rename() {
    let mut editor = project();
    let md = library("md");
    for (around, new, main, declaring) in [
        ("new Md.$Parser", "Reader", MAIN.replace("Md.Parser", "Md.Reader"), md.replace("Parser", "Reader")),
        ("Md.$trim", "strip", MAIN.replace("Md.trim", "Md.strip"), md.replace("trim", "strip")),
        ("Md.$LIMIT", "MOST", MAIN.replace("LIMIT", "MOST"), md.replace("LIMIT", "MOST")),
        ("::$Rule", "Line", MAIN.replace("Rule", "Line"), md.replace("Rule", "Line")),
        ("new $Md", "Markdown", MAIN.replace("Md", "Markdown"), md.clone()),
    ] {
        let answer = editor.ask("rename", A, around, json!({ "newName": new })).unwrap();
        let edited = [A, "md.nyash", "csv.nyash"]
            .map(|name| editor.edited(name, &answer["changes"][editor.uri(name)]));
        assert_eq!(edited, [main, declaring, library("csv")], "{around}");
    }
    // The static box's method would capture the call.
    assert!(editor.ask("rename", A, "Md.$trim", json!({ "newName": "version" })).is_err());
}

fn a_fetched_package_is_never_renamed() {
    let world = World::with_dependencies("md = { git = '$/md' }\ncsv = { path = '../csv' }");
    let commit = world.release("md", "v1", &[("md.nyash", &library("md"))]);
    world.write("csv/csv.nyash", &library("csv"));
    world.ok("fetch");
    let mut editor = Editor::start(world.0, Some("app"), json!({}));
    let (main, cached) = ("app/main.nyash", &format!("cache/nyash/packages/{commit}/files/md.nyash"));
    let text =
        "using md\nusing csv\nbox Strict from md.Parser { override parse() { } }\nmd.trim(csv.trim(1))";
    assert_eq!(editor.set(main, text), [json!(null); 0]);
    editor.set(cached, &library("md"));

    let mut rename = |file: &str, around| editor.ask("rename", file, around, json!({ "newName": "other" }));
    for (file, around) in [(main, "md.$trim"), (main, "override $parse"), (cached, "function $helper")] {
        let answer = rename(file, around);
        assert!(
            answer.as_ref().is_err_and(|error| error.contains("fetched package")),
            "{around}: {answer:?}"
        );
    }
    assert_eq!(rename(main, "csv.$trim").unwrap()["changes"].as_object().unwrap().len(), 2);
}
