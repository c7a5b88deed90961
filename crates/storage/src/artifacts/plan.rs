//! Which files the `artifacts` settings let through.

use cultivar_protocol::ArtifactFilter;
use globset::{GlobBuilder, GlobSet};

use super::{Ledger, STDERR_LOG, STDOUT_LOG, UNSCORED, scan::Changed};
use crate::{Error, Result, key};

#[derive(Debug)]
pub struct Rules {
    include: GlobSet,
    exclude: GlobSet,
    max_bytes: u64,
}

impl Rules {
    pub fn new(filter: &ArtifactFilter) -> Result<Self> {
        Ok(Self {
            include: compile("include", &filter.include)?,
            exclude: compile("exclude", &filter.exclude)?,
            max_bytes: filter.max_bytes,
        })
    }

    pub fn wants(&self, path: &str) -> bool {
        let matches = |globs: &GlobSet| key::ancestors(path).chain([path]).any(|path| globs.is_match(path));
        let is_exempt = is_log(path) || key::ancestors(path).next() == Some(UNSCORED);
        is_exempt || ((self.include.is_empty() || matches(&self.include)) && !matches(&self.exclude))
    }

    /// Splits changed files into those that fit and those that don't.
    ///
    /// What is stored keeps its room, and the rest goes to the files that need the least, so that one huge file
    /// doesn't crowd out a hundred plots.
    pub fn admit(&self, mut changed: Vec<Changed>, ledger: &Ledger) -> (Vec<Changed>, Vec<Changed>) {
        let stored = |path: &str| ledger.get(path).and_then(|stored| stored.digest).map_or(0, |digest| digest.size);
        let mut used: u64 = ledger.keys().filter(|path| !is_log(path)).map(|path| stored(path)).sum();
        changed.sort_by_cached_key(|file| (i128::from(file.size) - i128::from(stored(&file.path)), file.path.clone()));
        changed.into_iter().partition(|file| {
            if is_log(&file.path) {
                return true;
            }
            let after = (used - stored(&file.path)).saturating_add(file.size);
            let fits = after <= self.max_bytes.max(used);
            if fits {
                used = after;
            }
            fits
        })
    }
}

pub fn is_log(path: &str) -> bool {
    [STDOUT_LOG, STDERR_LOG].contains(&path)
}

/// As in `.gitignore`: `*` stops at a `/`, and a glob with no `/` before its end matches at any depth.
fn compile(field: &str, globs: &[String]) -> Result<GlobSet> {
    let mut set = GlobSet::builder();
    for glob in globs {
        let pattern = glob.trim_end_matches('/');
        let pattern = if pattern.contains('/') {
            pattern.trim_start_matches("./").trim_start_matches('/').to_owned()
        } else {
            format!("**/{pattern}")
        };
        let compiled = GlobBuilder::new(&pattern).literal_separator(true).build();
        set.add(compiled.map_err(|error| {
            Error::Refused(format!("artifacts.{field} has the invalid glob {glob:?}: {}", error.kind()))
        })?);
    }
    set.build().map_err(|error| Error::Refused(format!("artifacts.{field} is invalid: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(include: &[&str], exclude: &[&str]) -> Result<Rules> {
        let owned = |globs: &[&str]| globs.iter().map(ToString::to_string).collect();
        Rules::new(&ArtifactFilter { include: owned(include), exclude: owned(exclude), max_bytes: 0 })
    }

    #[test]
    fn globs_match_as_in_gitignore() {
        for (glob, path, matches) in [
            ("*.png", "a.png", true),
            ("*.png", "plots/deep/a.png", true),
            ("/*.png", "plots/a.png", false),
            ("./*.png", "a.png", true),
            ("plots/*.png", "plots/deep/a.png", false),
            ("plots/**", "plots/deep/a.png", true),
            ("cache", "deep/cache/a", true),
            ("cache/", "cache/a", true),
            ("cache", "cached/a", false),
            ("**", "deep/a", true),
        ] {
            assert_eq!(rules(&[glob], &[]).unwrap().wants(path), matches, "include {glob} on {path}");
            assert_eq!(rules(&[], &[glob]).unwrap().wants(path), !matches, "exclude {glob} on {path}");
        }
    }

    #[test]
    fn exclude_beats_include_but_not_the_logs() {
        let rules = rules(&["*.log"], &["*"]).unwrap();
        assert!(rules.wants("stdout.log") && rules.wants("stderr.log"));
        assert!(!rules.wants("train.log") && !rules.wants("old/stdout.log"));
    }

    #[test]
    fn a_bad_glob_is_named_with_its_field() {
        let message = rules(&[], &["ok", "[oops"]).unwrap_err().to_string();
        assert!(message.starts_with(r#"artifacts.exclude has the invalid glob "[oops""#), "{message}");
    }
}
