//! The library's files, and what each of them imports.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
    sync::LazyLock,
};

use crate::paths::{self, ModulePath};

pub struct SourceTree {
    /// Each file by its path below `src/`, such as `stream/inbox.rs`.
    pub files: BTreeMap<String, SourceFile>,
}

pub struct SourceFile {
    pub module: ModulePath,
    /// The other files that this file imports or declares.
    pub imports: BTreeSet<String>,
    /// The first word of each path that does not lead into our own crate, such as `kube`.
    pub other_roots: BTreeSet<String>,
}

impl SourceTree {
    /// Returns the real library, which is read from `src/` once for all tests.
    pub fn of_library() -> &'static Self {
        static LIBRARY: LazyLock<SourceTree> = LazyLock::new(SourceTree::read_library);
        &LIBRARY
    }

    /// Makes up a tree from each file's name and text.
    pub fn of_example(files: &[(&str, &str)]) -> Self {
        let texts = files
            .iter()
            .map(|(name, text)| (name.to_string(), text.to_string()))
            .collect();
        Self::parse(&texts)
    }

    fn read_library() -> Self {
        let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let mut texts = BTreeMap::new();
        read_folder(&src, &src, &mut texts);
        // The binary is a crate of its own.
        texts.remove("main.rs");

        let tree = Self::parse(&texts);
        assert!(
            tree.files["fault.rs"].imports.contains("api/mod.rs"),
            "imports are not being found"
        );
        tree
    }

    fn parse(texts: &BTreeMap<String, String>) -> Self {
        let file_of_module: BTreeMap<ModulePath, &str> = texts
            .keys()
            .map(|name| (module_of(name), name.as_str()))
            .collect();

        let mut files = BTreeMap::new();
        for (name, text) in texts {
            let module = module_of(name);
            let named = paths::named_in(text, module.clone())
                .unwrap_or_else(|error| panic!("cannot parse {name}: {error}"));

            let mut imports = BTreeSet::new();
            for path in &named.in_crate {
                imports.insert(file_holding(path, &file_of_module).to_owned());
            }
            imports.remove(name);

            let file = SourceFile {
                module,
                imports,
                other_roots: named.other_roots,
            };
            files.insert(name.clone(), file);
        }
        Self { files }
    }
}

impl SourceFile {
    /// Returns the top-level module that the file belongs to, or `None` for `lib.rs`.
    pub fn top_module(&self) -> Option<&str> {
        self.module.first().map(String::as_str)
    }
}

/// Adds the text of every Rust file in or below `folder` to `texts`, by its path below `src`.
fn read_folder(src: &Path, folder: &Path, texts: &mut BTreeMap<String, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            read_folder(src, &path, texts);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let name = path.strip_prefix(src).unwrap().display().to_string();
            texts.insert(name, fs::read_to_string(&path).unwrap());
        }
    }
}

fn module_of(file: &str) -> ModulePath {
    file.trim_end_matches(".rs")
        .split('/')
        .filter(|part| !matches!(*part, "mod" | "lib"))
        .map(String::from)
        .collect()
}

/// Returns the file of the innermost module on `path`.
fn file_holding<'a>(path: &[String], file_of_module: &BTreeMap<ModulePath, &'a str>) -> &'a str {
    for length in (0..=path.len()).rev() {
        if let Some(file) = file_of_module.get(&path[..length]) {
            return file;
        }
    }
    panic!("the tree has no lib.rs");
}
