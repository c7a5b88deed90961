//! A trial's variables. They are kept apart from the process's, which can't be changed safely once it has threads.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    path::PathBuf,
};

use cultivar_protocol::process::{RANKS_VAR, Variables};
use serde::de::DeserializeOwned;

use crate::Error;

pub(crate) const RANK_VAR: &str = "RANK";
pub(crate) const WORLD_SIZE_VAR: &str = "WORLD_SIZE";

/// Shared with the agent's own commands. Training code wants [`Trial::variable`](crate::Trial::variable).
#[doc(hidden)]
#[derive(Clone)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    /// The process's variables and, under an external launcher, its rank's own.
    pub fn current() -> Result<Self, Error> {
        Self::new(env::vars_os())
    }

    pub(crate) fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Result<Self, Error> {
        Self(variables.into_iter().collect()).for_own_rank()
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.get(name).map(PathBuf::from)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.0.iter().map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self, name: &'static str) -> Result<Option<T>, Error> {
        let parse = |text: &OsStr| {
            serde_json::from_slice(text.as_encoded_bytes())
                .map_err(|cause| Error::Variable { name, cause: format!("{cause}, in `{}`", text.display()) })
        };
        self.get(name).map(parse).transpose()
    }

    /// A template sets -1 to tell a framework that no launcher has started the process.
    pub(crate) fn rank(&self) -> Result<Option<u32>, Error> {
        if self.get(RANK_VAR).is_some_and(|rank| rank == "-1") { Ok(None) } else { self.parse(RANK_VAR) }
    }

    pub(crate) fn for_next_trial(self, changes: Variables) -> Result<Self, Error> {
        self.with(changes).for_own_rank()
    }

    fn for_own_rank(self) -> Result<Self, Error> {
        let Some(mut ranks) = self.parse::<BTreeMap<u32, Variables>>(RANKS_VAR)? else { return Ok(self) };
        let known: Vec<_> = ranks.keys().copied().collect();
        let rank = self.rank()?.or(if let [only] = known[..] { Some(only) } else { None });
        match rank.and_then(|rank| ranks.remove(&rank)) {
            Some(own) => Ok(self.with(own)),
            None => Err(Error::UnknownRank { rank, known }),
        }
    }

    fn with(mut self, changes: Variables) -> Self {
        for (name, value) in changes {
            match value {
                Some(value) => self.0.insert(name.into(), value.into()),
                None => self.0.remove(OsStr::new(&name)),
            };
        }
        self
    }
}

/// Names only: the values may be secrets.
impl std::fmt::Debug for Environment {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_set().entries(self.0.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_RANKS: &str = r#"{"2": {"OWN": "two", "SHARED": null}, "3": {"OWN": "three"}}"#;

    fn environment(variables: &[(&str, &str)]) -> Result<Environment, Error> {
        Environment::new(variables.iter().map(|(name, value)| (name.into(), value.into())))
    }

    #[test]
    fn a_launched_process_takes_the_variables_of_its_rank() {
        let of = |rank| environment(&[(RANKS_VAR, TWO_RANKS), (RANK_VAR, rank), ("SHARED", "pod")]).unwrap();
        assert_eq!((of("2").get("OWN"), of("2").get("SHARED")), (Some("two".as_ref()), None));
        assert_eq!((of("3").get("OWN"), of("3").get("SHARED")), (Some("three".as_ref()), Some("pod".as_ref())));
    }

    #[test]
    fn a_pods_only_rank_need_not_be_named() {
        let alone = environment(&[(RANKS_VAR, r#"{"5": {"OWN": "five"}}"#)]).unwrap();
        assert_eq!(alone.get("OWN").unwrap(), "five");
    }

    #[test]
    fn a_missing_or_foreign_rank_names_the_pods_own() {
        let error = |rank| environment(&[(RANKS_VAR, TWO_RANKS), (RANK_VAR, rank)]).unwrap_err().to_string();
        assert!(error("").starts_with("RANK is not set, but this pod's ranks are [2, 3]"), "{}", error(""));
        assert_eq!(error("-1"), error(""));
        assert!(error("4").starts_with("RANK is 4, but this pod's ranks are [2, 3]"), "{}", error("4"));
        assert!(error("two").starts_with("RANK is not valid"), "{}", error("two"));
    }

    #[test]
    fn the_next_trial_has_its_own_table_of_ranks() {
        let first = environment(&[(RANKS_VAR, TWO_RANKS), (RANK_VAR, "3")]).unwrap();
        let changes = [(RANKS_VAR.to_owned(), Some(r#"{"3": {"OWN": "again"}}"#.to_owned()))];
        assert_eq!(first.for_next_trial(changes.into()).unwrap().get("OWN").unwrap(), "again");
    }
}
