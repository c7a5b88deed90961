//! A run: one stretch of a trial, from the start of its processes to their exit.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Params;

/// One stretch of a trial on one worker group. Later runs compare greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Run {
    /// Rises each time an Experiment adopts the folder.
    pub incarnation: u32,
    /// Rises with every retry, turn, clone and edit.
    pub number: u32,
}

/// What a run trains with. None of it changes while the run lasts: a change takes another run.
#[derive(Clone, Debug, PartialEq)]
pub struct RunSpec {
    pub parameters: Params,
    pub seed: u64,
    pub world_size: u32,
    /// Absent for a run that 0.1.0 assigned.
    pub revision: Option<Revision>,
}

/// The code that a run trains with.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Revision {
    /// A fingerprint of workers.template, workers.setup and code, or unrecorded for results that don't say.
    pub template: String,
    /// The first container's image, as its pod names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// That image's digest, as the node reported it. If the pods of a group had different ones, they are joined by +.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

impl Revision {
    /// Of a template whose image no node has reported.
    pub fn of_template(template: &str) -> Self {
        Self { template: template.to_owned(), image: None, digest: None }
    }

    /// Stands for the code of results that name none, as those of 0.1.0 don't.
    pub fn unrecorded() -> Self {
        Self::of_template("unrecorded")
    }

    /// The two are known to be different code. Images that a parameter chooses are meant to differ, so digests count
    /// only under one name.
    pub fn differs_from(&self, other: &Self) -> bool {
        let digests = self.digest.as_ref().zip(other.digest.as_ref());
        self.template != other.template || (self.image == other.image && digests.is_some_and(|(a, b)| a != b))
    }

    /// Whether this code is among that of these runs. An image that none of them had is no sign of a change.
    pub fn is_among(&self, runs: &[Self]) -> bool {
        let of_template = || runs.iter().filter(|run| run.template == self.template);
        let mut of_image = of_template().filter(|run| run.image == self.image).peekable();
        if of_image.peek().is_some() {
            of_image.any(|run| !run.differs_from(self))
        } else {
            of_template().next().is_some()
        }
    }
}

/// `<template>-<start of the digest>`, so that a reader sees which of the two has changed.
impl fmt::Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.template)?;
        for (digest, joint) in self.digest.iter().flat_map(|all| all.split('+')).zip(['-', '+', '+', '+']) {
            write!(f, "{joint}{:.8}", digest.rsplit(':').next().unwrap_or(digest))?;
        }
        Ok(())
    }
}

/// The iterations of a trial that one revision trained: from `after` to the next span, or to the end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RevisionSpan {
    /// Iterations done before it began.
    pub after: u64,
    /// The run that it began with.
    pub run: u32,
    #[serde(flatten)]
    pub revision: Revision,
}

/// The revision that trained an iteration, if it is on record.
pub fn revision_at(spans: &[RevisionSpan], iteration: u64) -> Option<&Revision> {
    spans.iter().rfind(|span| span.after < iteration).map(|span| &span.revision)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn revision(template: &str, image: &str, digest: &str) -> Revision {
        Revision { template: template.into(), image: Some(image.into()), digest: Some(digest.into()) }
    }

    #[test]
    fn code_differs_by_its_template_or_by_the_digest_under_one_image_name() {
        let base = revision("t", "a", "1");
        for (other, differs) in [
            (revision("t", "a", "1"), false),
            (revision("u", "a", "1"), true),
            (revision("t", "a", "2"), true),
            (revision("t", "b", "2"), false),
            (Revision::of_template("t"), false),
            (Revision::of_template("u"), true),
        ] {
            assert_eq!((base.differs_from(&other), other.differs_from(&base)), (differs, differs), "{other:?}");
        }
    }

    #[test]
    fn another_images_runs_do_not_vouch_for_one_that_was_rebuilt() {
        let runs = [revision("t", "a", "1"), revision("t", "b", "2")];
        assert!(revision("t", "a", "1").is_among(&runs) && revision("t", "c", "3").is_among(&runs));
        assert!(!revision("t", "a", "3").is_among(&runs) && !revision("u", "a", "1").is_among(&runs));
    }

    #[test]
    fn a_revision_reads_as_its_template_and_the_start_of_each_digest() {
        assert_eq!(revision("0a1b", "a", "sha256:0123456789+sha256:abcdefabcd").to_string(), "0a1b-01234567+abcdefab");
        assert_eq!(Revision::of_template("0a1b").to_string(), "0a1b");
    }
}
