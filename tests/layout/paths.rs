//! Finds the paths that one Rust file names.
//!
//! A path counts wherever it is written: in a `use`, a type, an expression, an attribute or the
//! arguments of a macro. Paths are taken as they are spelt. After `use crate::a;`, the expression
//! `a::b::f()` therefore adds nothing to the import of `crate::a`.

use std::collections::BTreeSet;

use proc_macro2::{TokenStream, TokenTree};
use syn::{
    Ident, ItemExternCrate, ItemMod, ItemUse, Token, UseTree, Visibility,
    ext::IdentExt,
    parse::{ParseStream, Parser},
    visit::{self, Visit},
};

/// A path from the crate's root, without the leading `crate`.
pub type ModulePath = Vec<String>;

#[derive(Default)]
pub struct NamedPaths {
    /// The paths that begin with `crate`, `super` or `self`, and the modules that `mod` lines
    /// declare. Since a `mod` line counts, a child that imports its parent makes a circle.
    pub in_crate: BTreeSet<ModulePath>,
    /// The first word of every other path. The names of the crates in use are among these words.
    pub other_roots: BTreeSet<String>,
}

/// Parses `text`, which is the source of `module`, and returns the paths that the text names.
pub fn named_in(text: &str, module: ModulePath) -> syn::Result<NamedPaths> {
    let file = syn::parse_file(text)?;
    let mut finder = PathFinder {
        module,
        found: NamedPaths::default(),
    };
    finder.visit_file(&file);
    Ok(finder.found)
}

struct PathFinder {
    /// The module that is being visited, which may be an inline one such as `mod tests { .. }`.
    module: ModulePath,
    found: NamedPaths,
}

impl Visit<'_> for PathFinder {
    fn visit_item_mod(&mut self, item: &ItemMod) {
        self.module.push(item.ident.to_string());
        if item.content.is_none() {
            self.found.in_crate.insert(self.module.clone());
        }
        visit::visit_item_mod(self, item);
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.record_use_tree(&[], &item.tree);
    }

    fn visit_item_extern_crate(&mut self, item: &ItemExternCrate) {
        self.found.other_roots.insert(item.ident.to_string());
    }

    fn visit_path(&mut self, path: &syn::Path) {
        // A single word is a local name, such as a variable or the `self` of a method.
        if path.segments.len() > 1 {
            let words: Vec<Ident> = path.segments.iter().map(|s| s.ident.clone()).collect();
            self.record(&words);
        }
        visit::visit_path(self, path);
    }

    /// Skips the path in `pub(in crate::a)`, which imports nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}

    /// Searches the arguments of a macro or an attribute, which `syn` leaves as bare tokens.
    fn visit_token_stream(&mut self, tokens: &TokenStream) {
        let search = |input: ParseStream| self.search_tokens(input);
        search
            .parse2(tokens.clone())
            .expect("the search accepts any tokens");
    }
}

impl PathFinder {
    /// Records each path in `tree`, which stands after `prefix` in a `use`.
    fn record_use_tree(&mut self, prefix: &[Ident], tree: &UseTree) {
        match tree {
            UseTree::Path(path) => self.record_use_tree(&joined(prefix, &path.ident), &path.tree),
            UseTree::Name(name) => self.record(&joined(prefix, &name.ident)),
            UseTree::Rename(rename) => self.record(&joined(prefix, &rename.ident)),
            UseTree::Glob(_) => self.record(prefix),
            UseTree::Group(group) => {
                for branch in &group.items {
                    self.record_use_tree(prefix, branch);
                }
            }
        }
    }

    /// Records the `use` items and the paths among tokens whose grammar is unknown.
    fn search_tokens(&mut self, input: ParseStream) -> syn::Result<()> {
        while !input.is_empty() {
            if input.fork().parse::<ItemUse>().is_ok() {
                self.visit_item_use(&input.parse()?);
            } else if input.peek(Ident::peek_any) && input.peek2(Token![::]) {
                self.record(&parse_path_words(input)?);
            } else if let TokenTree::Group(group) = input.parse()? {
                self.visit_token_stream(&group.stream());
            }
        }
        Ok(())
    }

    fn record(&mut self, words: &[Ident]) {
        let root = words[0].to_string();
        if !matches!(root.as_str(), "crate" | "super" | "self") {
            self.found.other_roots.insert(root);
            return;
        }

        let mut path = self.module.clone();
        for word in words {
            if word == "crate" {
                path.clear();
            } else if word == "super" {
                path.pop();
            } else if word != "self" {
                path.push(word.to_string());
            }
        }
        self.found.in_crate.insert(path);
    }
}

fn joined(prefix: &[Ident], word: &Ident) -> Vec<Ident> {
    let mut words = prefix.to_vec();
    words.push(word.clone());
    words
}

/// Parses `a::b::c`, and stops before anything else, such as the `::<u8>` of a call.
fn parse_path_words(input: ParseStream) -> syn::Result<Vec<Ident>> {
    let mut words = vec![Ident::parse_any(input)?];
    // `::` is two tokens, so the word after it is the third.
    while input.peek(Token![::]) && input.peek3(Ident::peek_any) {
        input.parse::<Token![::]>()?;
        words.push(Ident::parse_any(input)?);
    }
    Ok(words)
}
