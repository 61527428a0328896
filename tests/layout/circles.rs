//! No files import each other in a circle.

use std::collections::{BTreeSet, VecDeque};

use crate::tree::SourceTree;

#[test]
fn no_files_import_each_other_in_a_circle() {
    let circles = circles(SourceTree::of_library());
    assert!(
        circles.is_empty(),
        "these files import each other:\n{}",
        circles.join("\n")
    );
}

#[test]
fn circles_are_found_however_they_are_written() {
    for text in [
        "use super::a::A;",
        "use crate::{m::{b, a::{self as other}}};",
        "fn f<'a>(x: &'a str) { let quote = '\"'; crate::m::a::f::<u8>(); }",
        "mod tests { use super::super::a; }",
        "mod tests {} use super::a::*;",
        "fn f() -> Vec<super::a::A> {}",
        "fn f() { super::a::run!(); }",
    ] {
        assert_eq!(
            circles_when_b_is(text),
            ["m/a.rs -> m/b.rs -> m/a.rs"],
            "{text}"
        );
    }
}

#[test]
fn paths_inside_macros_and_attributes_count() {
    for text in [
        "fn f() { assert!(x, \"{}\", g([crate::m::a::f::<u8>()])); }",
        "fn f() { select! { x = g::<super::a::A>() => {} } }",
        "mod tests { cases! { 'a: super::super::a::A } }",
        "macro_rules! m { () => { $crate::m::a::f() }; }",
        "items! { use crate::m::{a::A, b}; }",
        "#[derive(super::a::A)] struct B;",
    ] {
        assert_eq!(
            circles_when_b_is(text),
            ["m/a.rs -> m/b.rs -> m/a.rs"],
            "{text}"
        );
    }
}

#[test]
fn a_child_that_imports_its_parent_makes_a_circle() {
    for text in ["use super::*;", "use super::Exported;", "use crate::m;"] {
        assert_eq!(
            circles_when_b_is(text),
            ["m/b.rs -> m/mod.rs -> m/b.rs"],
            "{text}"
        );
    }
}

#[test]
fn what_only_looks_like_an_import_makes_no_circle() {
    for text in [
        "mod tests { fn f() {} use super::*; }",
        "pub(super) struct B; // super::a",
        "pub(in crate::m) struct B;",
        "/* super::a */ const S: &str = \"\\\" super::a\";",
        "const S: &str = r#\"\" super::a\"#;",
        "fn f() { println!(\"super::a\"); }",
    ] {
        assert_eq!(circles_when_b_is(text), [""; 0], "{text}");
    }
}

/// Returns the circles of a tree in which `m/a.rs` imports `m/b.rs`, and `m/b.rs` holds `text`.
fn circles_when_b_is(text: &str) -> Vec<String> {
    circles(&SourceTree::of_example(&[
        ("lib.rs", "mod m;"),
        ("m/mod.rs", "mod a; mod b;"),
        ("m/a.rs", "use super::b::B;"),
        ("m/b.rs", text),
    ]))
}

/// Describes the shortest circle through each file. A circle is left out if it passes through all
/// the files of a circle that is already described.
fn circles(tree: &SourceTree) -> Vec<String> {
    let mut candidates: Vec<_> = tree
        .files
        .keys()
        .filter_map(|file| shortest_circle(tree, file))
        .collect();
    candidates.sort_by_key(Vec::len);

    let mut distinct: Vec<Vec<&str>> = Vec::new();
    for circle in candidates {
        let repeats_another = distinct
            .iter()
            .any(|known| known.iter().all(|file| circle.contains(file)));
        if !repeats_another {
            distinct.push(circle);
        }
    }
    distinct.iter().map(|circle| circle.join(" -> ")).collect()
}

/// Searches breadth first for a chain of imports that leads from `start` back to `start`.
fn shortest_circle<'a>(tree: &'a SourceTree, start: &'a str) -> Option<Vec<&'a str>> {
    let mut chains = VecDeque::from([vec![start]]);
    let mut seen = BTreeSet::new();
    while let Some(chain) = chains.pop_front() {
        let last = chain[chain.len() - 1];
        for next in &tree.files[last].imports {
            let mut longer = chain.clone();
            longer.push(next);
            if next == start {
                return Some(longer);
            }
            if seen.insert(next) {
                chains.push_back(longer);
            }
        }
    }
    None
}
