//! The messages that the manual quotes are ones that the product gives.

use std::{fs, path::Path};

use regex::Regex;
use walkdir::WalkDir;

/// The product's Rust and Python, without its tests, and with Rust's continued strings joined.
fn sources(repository: &Path) -> String {
    let mut text = String::new();
    for folder in ["crates", "operator", "python/src", "trainer-image/src"] {
        let is_product = |entry: &walkdir::DirEntry| entry.path().file_stem().is_some_and(|stem| stem != "tests");
        for entry in WalkDir::new(repository.join(folder)).into_iter().filter_entry(is_product).map(Result::unwrap) {
            if entry.path().extension().is_some_and(|extension| extension == "rs" || extension == "py") {
                let source = fs::read_to_string(entry.path()).unwrap();
                text.push_str(source.split("mod tests {").next().unwrap());
            }
        }
    }
    Regex::new(r"\\\n\s*").unwrap().replace_all(&text, "").into_owned()
}

/// What stands in backticks in the columns headed Message, cut at each `…`.
fn quotations(page: &str) -> Vec<&str> {
    let (mut column, mut quotations) = (None, Vec::new());
    for line in page.lines() {
        let mut cells = line.split('|');
        column = match column {
            Some(position) if line.starts_with('|') => {
                let quoted = cells.nth(position).unwrap().split('`').skip(1).step_by(2);
                quotations.extend(quoted.flat_map(|message| message.split('…')).map(str::trim));
                column
            }
            _ => cells.position(|heading| heading.trim() == "Message"),
        };
    }
    quotations
}

#[test]
fn every_quoted_message_is_in_the_source() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let sources = sources(&repository);
    for name in ["docs/troubleshooting.md", "docs/limits.md"] {
        let page = fs::read_to_string(repository.join(name)).unwrap();
        let (found, missing): (Vec<_>, Vec<_>) = quotations(&page).into_iter().partition(|text| sources.contains(text));
        assert!(missing.is_empty() && !found.is_empty(), "{name} quotes what no source says: {missing:?}");
    }
}
