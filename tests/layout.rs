//! The shape of the source tree, and its agreement with the runbook.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs,
    path::{Path, PathBuf},
};

use indexpipe::api::{Class, Reason};

/// A path from the crate's root, without `crate`.
type ModulePath = Vec<String>;
/// For each file, the files that it imports.
type Graph = BTreeMap<String, BTreeSet<String>>;

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut sources = BTreeMap::new();
    read_sources(&root().join("src"), &mut sources);
    sources.remove("main.rs");
    let graph = graph(&sources);
    assert!(
        graph["fault.rs"].contains("api/mod.rs"),
        "imports are not being found"
    );
    let circles = circles(&graph);
    assert!(
        circles.is_empty(),
        "these files import each other:\n{}",
        circles.join("\n")
    );
}

#[test]
fn only_one_file_imports_a_database_from_outside_its_folder() {
    let mut sources = BTreeMap::new();
    read_sources(&root().join("src"), &mut sources);
    sources.remove("main.rs");
    for folder in ["source/postgres/", "source/mysql/"] {
        let reaches_in = |(file, imported): (String, BTreeSet<String>)| {
            (!file.starts_with(folder) && imported.iter().any(|other| other.starts_with(folder)))
                .then_some(file)
        };
        // The first only declares the module.
        assert_eq!(
            Vec::from_iter(graph(&sources).into_iter().filter_map(reaches_in)),
            ["source/mod.rs", "source/uri.rs"]
        );
    }
}

#[test]
fn circles_are_found_however_they_are_written() {
    let circles_with = |text: &str| {
        let sources = [
            ("lib.rs", "mod m;"),
            ("m/mod.rs", "mod a; mod b;"),
            ("m/a.rs", "use super::b::B;"),
            ("m/b.rs", text),
        ];
        circles(&graph(
            &sources
                .into_iter()
                .map(|(file, text)| (file.into(), text.into()))
                .collect(),
        ))
    };
    for text in [
        "use super::a::A;",
        "use crate::{m::{b, a::{self as other}}};",
        "fn f<'a>(x: &'a str) { let quote = '\"'; crate::m::a::f::<u8>(); }",
        "mod tests { use super::super::a; }",
        "mod tests {} use super::a::*;",
    ] {
        assert_eq!(circles_with(text), ["m/a.rs -> m/b.rs -> m/a.rs"], "{text}");
    }
    for text in ["use super::*;", "use super::Exported;", "use crate::m;"] {
        assert_eq!(
            circles_with(text),
            ["m/b.rs -> m/mod.rs -> m/b.rs"],
            "{text}"
        );
    }
    for text in [
        "mod tests { fn f() {} use super::*; }",
        "pub(super) struct B; // super::a",
        "/* super::a */ const S: &str = \"\\\" super::a\";",
        "const S: &str = r#\"\" super::a\"#;",
    ] {
        assert_eq!(circles_with(text), [""; 0], "{text}");
    }
}

#[test]
fn every_reason_has_an_entry_in_the_runbook() {
    let runbook = fs::read_to_string(root().join("docs/runbook.md")).unwrap();
    let (_, healthy) = runbook
        .split_once("\n## Healthy reasons\n")
        .expect("a table of the healthy reasons");
    let has_entry = |reason: &&Reason| {
        let is_in_table =
            reason.class() == Class::Healthy && healthy.contains(&format!("| `{reason}` |\n"));
        is_in_table || runbook.contains(&format!("\n### {reason}\n"))
    };
    let missing: Vec<_> = Reason::ALL
        .iter()
        .filter(|reason| !has_entry(reason))
        .collect();
    assert!(
        missing.is_empty(),
        "docs/runbook.md has no entry for {missing:?}"
    );
}

fn root() -> PathBuf {
    env!("CARGO_MANIFEST_DIR").into()
}

fn read_sources(directory: &Path, sources: &mut BTreeMap<String, String>) {
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            read_sources(&path, sources);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let name = path
                .strip_prefix(root().join("src"))
                .unwrap()
                .display()
                .to_string();
            sources.insert(name, fs::read_to_string(&path).unwrap());
        }
    }
}

fn module_of(file: &str) -> ModulePath {
    let parts = file.trim_end_matches(".rs").split('/');
    parts
        .filter(|part| !matches!(*part, "mod" | "lib"))
        .map(String::from)
        .collect()
}

fn graph(sources: &BTreeMap<String, String>) -> Graph {
    let files: BTreeMap<_, _> = sources.keys().map(|file| (module_of(file), file)).collect();
    let mut graph = Graph::new();
    for (file, text) in sources {
        let mut imported = BTreeSet::new();
        for mut path in paths(&tokens(text), module_of(file)) {
            while !files.contains_key(&path) {
                path.pop().expect("every path starts in lib.rs");
            }
            imported.insert(files[&path].clone());
        }
        imported.remove(file);
        graph.insert(file.clone(), imported);
    }
    graph
}

/// Words, `::` and single signs, without comments and literals.
fn tokens(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = text.chars().next() {
        if let Some(rest) = after_comment_or_literal(text) {
            text = rest;
            continue;
        }
        let length = match text.find(|c: char| !c.is_alphanumeric() && c != '_') {
            Some(0) if text.starts_with("::") => 2,
            Some(0) => first.len_utf8(),
            Some(word) => word,
            None => text.len(),
        };
        if !first.is_whitespace() {
            tokens.push(&text[..length]);
        }
        text = &text[length..];
    }
    tokens
}

fn after_comment_or_literal(text: &str) -> Option<&str> {
    let after =
        |start: usize, end: &str| text[start..].split_once(end).map_or("", |(_, rest)| rest);
    let mut chars = text.chars();
    match (chars.next()?, chars.next()?) {
        ('/', '/') => Some(after(2, "\n")),
        ('/', '*') => Some(after(2, "*/")),
        ('\'', '\\') => Some(after(3, "'")),
        // Without the closing quote, it is a lifetime.
        ('\'', _) => chars.as_str().strip_prefix('\''),
        ('"', _) => {
            let mut chars = text[1..].chars();
            loop {
                match chars.next()? {
                    '"' => return Some(chars.as_str()),
                    '\\' => chars.next()?,
                    other => other,
                };
            }
        }
        ('r', _) | ('b', 'r') => {
            let (opening, _) = text.split_once('"')?;
            let hashes = opening.trim_start_matches('b').strip_prefix('r')?;
            hashes
                .chars()
                .all(|c| c == '#')
                .then(|| after(opening.len() + 1, &format!("\"{hashes}")))
        }
        _ => None,
    }
}

/// All that a file names within the crate. A `mod` line counts, so a child that imports its parent makes a circle.
fn paths<'a>(mut tokens: &'a [&'a str], mut module: ModulePath) -> Vec<ModulePath> {
    let mut paths = Vec::new();
    // For each open brace, whether it is a module's.
    let mut braces = Vec::new();
    while !tokens.is_empty() {
        match tokens {
            ["crate" | "super" | "self", "::", ..] => {
                tokens = read_tree(tokens, module.clone(), &mut paths);
                continue;
            }
            ["mod", name, ";", ..] => paths.push([&module[..], &[name.to_string()]].concat()),
            ["mod", name, "{", rest @ ..] => {
                module.push(name.to_string());
                braces.push(true);
                tokens = rest;
                continue;
            }
            ["{", ..] => braces.push(false),
            ["}", ..] => {
                let closes_module = braces.pop().expect("braces match");
                module.truncate(module.len() - usize::from(closes_module));
            }
            _ => {}
        }
        tokens = &tokens[1..];
    }
    paths
}

/// Reads `a::b` or `a::{b, c::d}` below `path`, and gives the tokens that follow it.
fn read_tree<'a>(
    tokens: &'a [&'a str],
    mut path: ModulePath,
    paths: &mut Vec<ModulePath>,
) -> &'a [&'a str] {
    let mut rest = &tokens[1..];
    match tokens[0] {
        "{" => {
            while rest[0] != "}" {
                rest = read_tree(rest, path.clone(), paths);
                rest = rest.strip_prefix(&[","]).unwrap_or(rest);
            }
            return &rest[1..];
        }
        "crate" => path.clear(),
        "super" => path.truncate(path.len() - 1),
        "self" => {}
        name => path.push(name.into()),
    }
    if let ["::", below @ ..] = rest {
        return read_tree(below, path, paths);
    }
    paths.push(path);
    match rest {
        ["as", _, rest @ ..] => rest,
        _ => rest,
    }
}

/// The shortest circle through each file, leaving out those that only add to one already named.
fn circles(graph: &Graph) -> Vec<String> {
    let mut shortest: Vec<_> = graph
        .keys()
        .filter_map(|file| shortest_circle(graph, file))
        .collect();
    shortest.sort_by_key(Vec::len);
    let mut named: Vec<Vec<&str>> = Vec::new();
    for circle in shortest {
        if !named
            .iter()
            .any(|known| known.iter().all(|file| circle.contains(file)))
        {
            named.push(circle);
        }
    }
    named.iter().map(|circle| circle.join(" -> ")).collect()
}

fn shortest_circle<'a>(graph: &'a Graph, start: &'a str) -> Option<Vec<&'a str>> {
    let mut trails = VecDeque::from([vec![start]]);
    let mut seen = BTreeSet::new();
    while let Some(trail) = trails.pop_front() {
        for next in &graph[*trail.last()?] {
            let longer = [&trail[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if seen.insert(next) {
                trails.push_back(longer);
            }
        }
    }
    None
}
