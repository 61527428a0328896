//! Only one file chooses between the databases. All other code reaches a database through traits.

use crate::tree::{SourceFile, SourceTree};

#[test]
fn only_one_file_imports_a_database_from_outside_its_folder() {
    let tree = SourceTree::of_library();
    let postgres = outside_importers(tree, "postgres");
    let mysql = outside_importers(tree, "mysql");

    assert!(
        postgres.len() == 1 && postgres[0].starts_with("source/"),
        "one file in source/ should import the folder postgres/, but these do: {postgres:?}"
    );
    assert_eq!(mysql, postgres, "one file should import both databases");
}

#[test]
fn importers_of_a_database_are_found_wherever_the_files_lie() {
    let tree = SourceTree::of_example(&[
        ("lib.rs", "mod cli; mod source;"),
        ("cli.rs", "use crate::source::kinds::mysql::read::Rows;"),
        ("source/mod.rs", "mod kinds;"),
        ("source/kinds/mod.rs", "mod choice; mod mysql;"),
        ("source/kinds/choice.rs", "use super::mysql::MySql;"),
        ("source/kinds/mysql/mod.rs", "mod read; mod sql;"),
        ("source/kinds/mysql/read.rs", "use super::sql::quote;"),
        ("source/kinds/mysql/sql.rs", ""),
    ]);
    assert_eq!(
        outside_importers(&tree, "mysql"),
        ["cli.rs", "source/kinds/choice.rs"]
    );
}

/// Returns the files that import from the folder of `database` and lie outside that folder. The
/// file that declares the folder's module is left out.
fn outside_importers<'a>(tree: &'a SourceTree, database: &str) -> Vec<&'a str> {
    let folder = database_module(tree, database);
    let parent = &folder[..folder.len() - 1];
    let is_inside = |file: &SourceFile| file.module.starts_with(folder);

    let mut importers = Vec::new();
    for (name, file) in &tree.files {
        if is_inside(file) || file.module == parent {
            continue;
        }
        if file.imports.iter().any(|name| is_inside(&tree.files[name])) {
            importers.push(name.as_str());
        }
    }
    importers
}

/// Returns the outermost module below `source` that is named after `database`.
fn database_module<'a>(tree: &'a SourceTree, database: &str) -> &'a [String] {
    tree.files
        .values()
        .filter(|file| file.top_module() == Some("source"))
        .map(|file| file.module.as_slice())
        .filter(|module| module.last().is_some_and(|name| name == database))
        .min_by_key(|module| module.len())
        .unwrap_or_else(|| panic!("source/ has no module named {database}"))
}
