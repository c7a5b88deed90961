//! Keeps the code readable from the leaves up: no files import each other in a circle, and the agent has layers.
//!
//! A file imports another if a `use` or a path leads to something that the other defines, through any re-exports.
//! A `mod` line alone is no import, and `#[cfg(test)]` modules are left out.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use proc_macro2::{Spacing, TokenStream, TokenTree};
use syn::{UseTree, visit::Visit};

const AGENT: &str = "crates/agent/src";
const WITHOUT_CIRCLES: &[&str] = &[AGENT, "crates/lead/src", "operator/src/plan"];
/// Each of the agent's layers, and the others that it may use.
const LAYERS: &[(&str, &[&str])] = &[
    ("lib.rs", &["entry.rs"]),
    ("entry.rs", &["pod", "commands"]),
    ("pod", &["lead", "follower", "rank", "links"]),
    ("lead", &["rank", "links"]),
    ("follower", &["rank", "links"]),
    ("rank", &["links"]),
    ("links", &[]),
    ("commands", &["links"]),
];

type Segments = Vec<String>;
/// By file, relative to the folder.
type Imports = BTreeMap<PathBuf, BTreeSet<PathBuf>>;

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// What `use` items bring in, by the name that it has here.
    names: BTreeMap<String, Segments>,
    paths: Vec<Segments>,
}

#[derive(Default)]
struct Modules {
    folder: PathBuf,
    /// The length of the path of the folder's own module.
    depth: usize,
    current: Segments,
    all: BTreeMap<Segments, Module>,
}

impl Modules {
    fn here(&mut self) -> &mut Module {
        self.all.entry(self.current.clone()).or_default()
    }

    fn read_current(&mut self) {
        let stem: PathBuf = self.current[self.depth..].iter().collect();
        let files = [stem.with_extension("rs"), stem.join("mod.rs"), stem.join("lib.rs")];
        let file = files.into_iter().find(|file| self.folder.join(file).is_file()).expect("a module has a file");
        let syntax = syn::parse_file(&fs::read_to_string(self.folder.join(&file)).unwrap()).unwrap();
        self.here().file = file;
        self.visit_file(&syntax);
    }

    fn add_use(&mut self, mut path: Segments, tree: &UseTree) {
        let (last, name) = match tree {
            UseTree::Path(step) => return self.add_use([path, vec![step.ident.to_string()]].concat(), &step.tree),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_use(path.clone(), tree)),
            UseTree::Glob(_) => return self.here().paths.push(path),
            UseTree::Name(name) => (&name.ident, None),
            UseTree::Rename(rename) => (&rename.ident, Some(rename.rename.to_string())),
        };
        path.extend((last != "self").then(|| last.to_string()));
        self.here().names.insert(name.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone());
        self.here().paths.push(path);
    }

    /// The module that a path leads to or into. Nothing if that lies outside the folder.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<Segments> {
        let mut at = from.to_vec();
        for (index, segment) in path.iter().enumerate() {
            let child = [&at[..], &path[index..=index]].concat();
            match (segment.as_str(), self.all.get(&at).map(|module| module.names.get(segment))) {
                ("crate", _) => at.clear(),
                ("super", _) => drop(at.pop()),
                ("self", _) => {}
                // Above the folder, nothing is known but the way down.
                (_, None) => at = child,
                _ if self.all.contains_key(&child) => at = child,
                (_, Some(Some(source))) if source[0] != *segment => {
                    return self.resolve(&at, &[source, &path[index + 1..]].concat());
                }
                _ if index == 0 => return None,
                _ => break,
            }
        }
        self.all.contains_key(&at).then_some(at)
    }
}

impl Visit<'_> for Modules {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let mut lists = item.attrs.iter().filter_map(|attribute| attribute.meta.require_list().ok());
        if lists.any(|list| list.path.is_ident("cfg") && list.tokens.to_string() == "test") {
            return;
        }
        let file = self.here().file.clone();
        self.current.push(item.ident.to_string());
        self.here().file = file;
        match &item.content {
            Some((_, items)) => items.iter().for_each(|item| self.visit_item(item)),
            None => self.read_current(),
        }
        self.current.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Vec::new(), &item.tree);
    }

    /// `pub(in crate::a)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.here().paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }

    /// The body of a macro such as `select!` is only tokens.
    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.here().paths.extend(paths_in(call.tokens.clone()).into_iter().filter(|path| path.len() > 1));
    }
}

fn paths_in(tokens: TokenStream) -> Vec<Segments> {
    let (mut paths, mut continues) = (vec![Segments::new()], false);
    for token in tokens {
        continues = match token {
            TokenTree::Punct(colon) if colon.as_char() == ':' => continues || colon.spacing() == Spacing::Joint,
            TokenTree::Ident(name) => {
                paths.extend((!continues).then(Vec::new));
                paths.last_mut().unwrap().push(name.to_string());
                false
            }
            TokenTree::Group(group) => {
                paths.extend(paths_in(group.stream()));
                false
            }
            _ => false,
        };
    }
    paths
}

/// `folder` is a crate's `src`, or a module's folder within one.
fn imports(folder: &Path) -> Imports {
    let below_src = folder.iter().rev().take_while(|name| *name != "src");
    let mut current: Segments = below_src.map(|name| name.to_string_lossy().into()).collect();
    current.reverse();
    let mut modules = Modules { folder: folder.into(), depth: current.len(), current, all: BTreeMap::new() };
    modules.read_current();
    let mut imports = Imports::new();
    for (name, module) in &modules.all {
        let files = module.paths.iter().filter_map(|path| Some(&modules.all[&modules.resolve(name, path)?].file));
        imports.entry(module.file.clone()).or_default().extend(files.filter(|file| **file != module.file).cloned());
    }
    imports
}

/// One circle, with its first file again at the end.
fn circle(mut imports: Imports) -> Option<String> {
    while let Some((leaf, _)) = imports.iter().find(|(_, used)| used.iter().all(|file| !imports.contains_key(file))) {
        imports.remove(&leaf.clone());
    }
    // Each file that is left imports another that is left.
    let mut trail = vec![imports.keys().next()?];
    loop {
        let next = imports[trail[trail.len() - 1]].iter().find(|file| imports.contains_key(*file))?;
        let start = trail.iter().position(|file| *file == next);
        trail.push(next);
        if let Some(start) = start {
            return Some(trail[start..].iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>().join(" -> "));
        }
    }
}

fn against_the_layers(imports: &Imports) -> Vec<String> {
    let layer = |file: &Path| file.iter().next().unwrap().to_string_lossy().into_owned();
    let may_use = |from: &str, to: &str| from == to || LAYERS.iter().any(|(it, may)| *it == from && may.contains(&to));
    let pairs = imports.iter().flat_map(|(file, used)| used.iter().map(move |used| (file, used)));
    let wrong = pairs.filter(|(file, used)| !may_use(&layer(file), &layer(used)));
    wrong.map(|(file, used)| format!("{} -> {}", file.display(), used.display())).collect()
}

fn in_repository(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder)
}

fn planted(folder: &str, files: &[(&str, &str)]) -> Imports {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join(folder);
    for (file, text) in files {
        fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
        fs::write(folder.join(file), text).unwrap();
    }
    imports(&folder)
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for folder in WITHOUT_CIRCLES {
        assert_eq!(circle(imports(&in_repository(folder))), None, "in {folder}");
    }
}

#[test]
fn the_agents_layers_use_only_those_to_their_right() {
    assert_eq!(against_the_layers(&imports(&in_repository(AGENT))), [""; 0]);
}

#[test]
fn a_planted_circle_is_found_however_it_is_spelled() {
    let parent = "mod a; mod b; mod c; pub use self::{a::A, c::C}; struct Parent;";
    for (b, found) in [
        ("use super::a::{self, A};", Some("a.rs -> b.rs -> a.rs")),
        ("use crate::plan::A as Reexported;", Some("a.rs -> b.rs -> a.rs")),
        ("fn f() { crate::plan::a::f() }", Some("a.rs -> b.rs -> a.rs")),
        ("fn f() { select! { x = (super::a::f()) => {} } }", Some("a.rs -> b.rs -> a.rs")),
        ("use super::Parent;", Some("a.rs -> b.rs -> mod.rs -> a.rs")),
        ("use super::C; use crate::view::a; #[cfg(test)] mod tests { use crate::plan::A; }", None),
    ] {
        let files = [("mod.rs", parent), ("a.rs", "use super::b::B;"), ("b.rs", b), ("c.rs", "")];
        assert_eq!(circle(planted("src/plan", &files)).as_deref(), found, "{b}");
    }
}

#[test]
fn a_planted_use_of_a_layer_to_the_left_is_found() {
    let files = [("lib.rs", "mod pod; mod rank;"), ("pod/mod.rs", ""), ("rank/mod.rs", "use crate::pod::Pod;")];
    assert_eq!(against_the_layers(&planted("src", &files)), ["rank/mod.rs -> pod/mod.rs"]);
}
