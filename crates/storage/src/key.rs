//! Paths within the store.

use crate::{Error, Result};

/// Starts the name of a file that the volume backend is still writing.
pub const UNFINISHED_PREFIX: &str = ".cultivar-unfinished-";

/// A key in `folder` that no listing shows and nobody else uses.
pub fn hidden_in(folder: &str) -> String {
    format!("{folder}/{UNFINISHED_PREFIX}{:016x}", rand::random::<u64>())
}

/// The one spelling of a path, so that `a//b/./` means the same in a bucket as on a volume.
pub fn normalize(path: &str) -> Result<String> {
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let key = parts.join("/");
    if is_plain(&key) { Ok(key) } else { Err(Error::Refused(format!("{path:?} is not a path inside the store"))) }
}

/// Whether a relative path is in normal form, and so can't lead out of the folder that it is joined to.
pub fn is_plain(path: &str) -> bool {
    !path.contains('\0')
        && path.split('/').all(|part| !matches!(part, "" | "." | "..") && !part.starts_with(UNFINISHED_PREFIX))
}

/// What follows `folder` in `key`, if the key lies inside it.
pub fn below<'a>(folder: &str, key: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(key) } else { key.strip_prefix(folder)?.strip_prefix('/') }
}

/// The folders that lead to `path`, outermost first.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// Whether `name` is `prefix` and a rank, as in `worker_3`.
pub fn is_ranked(prefix: &str, name: &str) -> bool {
    name.strip_prefix(prefix).is_some_and(|digits| digits.parse::<u32>().is_ok_and(|rank| rank.to_string() == digits))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redundant_separators_and_dots_are_dropped() {
        for path in ["a/b", "/a/b", "a//b/", "./a/b/./"] {
            assert_eq!(normalize(path).unwrap(), "a/b");
        }
    }

    #[test]
    fn the_root_and_ways_out_of_it_are_refused() {
        for path in ["", "/", ".", "..", "a/../b", "a\0b"] {
            assert!(matches!(normalize(path), Err(Error::Refused(_))), "{path:?}");
        }
    }

    #[test]
    fn a_sibling_with_a_longer_name_is_not_inside() {
        assert_eq!(below("t/tour-1", "t/tour-1/x"), Some("x"));
        assert_eq!(below("t/tour-1", "t/tour-10/x"), None);
    }
}
