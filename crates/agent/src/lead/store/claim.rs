//! Whether an Experiment may take a folder, given what is in it. `opening` asks, and does the writing.

use std::collections::BTreeSet;

use cultivar_model::{Params, Resume, fingerprint};
use cultivar_protocol::store_task::{ExperimentStamp, Open, Owner};
use cultivar_storage::records::StoredExperiment;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::redact::without_secrets;

/// Several heartbeats, with room for clocks that differ.
const HEARTBEAT_EXPIRY: SignedDuration = SignedDuration::from_secs(45);
const VALUE_CHARS_SHOWN: usize = 80;

pub enum Found {
    Nothing,
    /// Trials, with no `experiment.json` to say whose they are.
    Orphans {
        last_owner: Option<LastOwner>,
    },
    Damaged {
        cause: String,
        last_owner: Option<LastOwner>,
    },
    Experiment(Box<StoredExperiment>),
}

/// As the trials' records have it. Those of 0.1.0 don't.
pub struct LastOwner {
    pub stamp: ExperimentStamp,
    /// The latest that has run a trial.
    pub incarnation: u32,
}

impl Found {
    /// What is wrong with `experiment.json`.
    pub fn flaw(&self, folder: &str) -> Option<String> {
        match self {
            Self::Orphans { .. } => Some(format!("{folder}/experiment.json is missing")),
            Self::Damaged { cause, .. } => Some(cause.clone()),
            Self::Nothing | Self::Experiment(_) => None,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Decision {
    /// Write this to `experiment.json`.
    Claim(Box<StoredExperiment>),
    Held(Owner),
    Refuse(String),
    /// A person must see to the file, which may not even be ours.
    AwaitRepair(String),
    TryNext,
}

pub fn decide(open: &Open, folder: &str, found: Found, now: Timestamp) -> Decision {
    let claim = |incarnation, seed| {
        let (owner, identity, spec) = (open.owner.clone(), open.identity.clone(), without_secrets(&open.spec));
        Decision::Claim(Box::new(StoredExperiment { owner, heartbeat: now, incarnation, seed, identity, spec }))
    };
    if let Some(incarnation) = open.incarnation {
        return match found {
            Found::Experiment(stored) if has_taken_over(&stored, open, incarnation) => Decision::Held(stored.owner),
            _ => claim(incarnation, open.seed),
        };
    }
    let way_out = "set storage.path to another folder, or storage.resume to Never";
    match (found, open.resume) {
        (Found::Experiment(stored), _) if stored.owner.uid == open.owner.uid => claim(stored.incarnation, stored.seed),
        (Found::Nothing, Resume::Required) => {
            Decision::Refuse(format!("storage.resume is Required, but {folder} holds no Experiment"))
        }
        (Found::Nothing, _) => claim(1, open.seed),
        (_, Resume::Never) => Decision::TryNext,
        (Found::Orphans { last_owner: None }, _) => Decision::Refuse(format!(
            "{folder} holds trials but no experiment.json, and they don't say whose they are; \
             restore that file and apply the Experiment anew, or {way_out}"
        )),
        (Found::Damaged { cause, last_owner: None }, _) => {
            Decision::AwaitRepair(format!("{cause}; restore that file, or {way_out}"))
        }
        (Found::Orphans { last_owner: Some(last) } | Found::Damaged { last_owner: Some(last), .. }, _) => {
            let LastOwner { stamp, incarnation } = last;
            // There is no heartbeat to go by. An owner on another cluster would have mended the record with its next.
            if open.rivals.contains(&stamp.owner.uid) {
                Decision::Held(stamp.owner)
            } else if stamp.identity == fingerprint::identity_digest(&open.identity) {
                claim(incarnation + 1, stamp.seed)
            } else {
                Decision::Refuse(format!("{folder} holds a different Experiment, by its trials' records; {way_out}"))
            }
        }
        // An owner that is still there may be about to delete its folder, so a mismatch is not final until it has gone.
        (Found::Experiment(stored), _) if is_alive(&stored, open, now) => Decision::Held(stored.owner),
        (Found::Experiment(stored), _) => match mismatch(&stored.identity, &open.identity) {
            Some(conflict) => Decision::Refuse(format!("{folder} holds a different Experiment: {conflict}; {way_out}")),
            None => claim(stored.incarnation + 1, stored.seed),
        },
    }
}

/// A predecessor's record comes back with a backup, or with a late heartbeat that had no condition. A younger Experiment
/// with an earlier incarnation has found the folder empty, and has as much in it as a successor.
fn has_taken_over(stored: &StoredExperiment, open: &Open, incarnation: u32) -> bool {
    if stored.owner.uid == open.owner.uid {
        stored.incarnation > incarnation
    } else {
        stored.incarnation >= incarnation || stored.owner.created > open.owner.created
    }
}

fn is_alive(stored: &StoredExperiment, open: &Open, now: Timestamp) -> bool {
    // The lead of a deleted Experiment may still be trying, with a list from before the owner was created.
    let would_be_listed =
        stored.owner.installation == open.owner.installation && stored.owner.created < open.owner.created;
    open.rivals.contains(&stored.owner.uid)
        || (!would_be_listed && now.duration_since(stored.heartbeat) <= HEARTBEAT_EXPIRY)
}

fn mismatch(stored: &Params, wanted: &Params) -> Option<String> {
    let names: BTreeSet<_> = stored.keys().chain(wanted.keys()).collect();
    let or_null = |value: Option<&Value>| value.cloned().unwrap_or_default();
    names.into_iter().find_map(|name| difference(name, &or_null(stored.get(name)), &or_null(wanted.get(name))))
}

/// Describes the first place where two values differ. A field that is absent equals one that is null.
fn difference(path: &str, stored: &Value, wanted: &Value) -> Option<String> {
    match (stored, wanted) {
        (Value::Object(a), Value::Object(b)) => a
            .keys()
            .chain(b.keys())
            .find_map(|name| difference(&format!("{path}.{name}"), &stored[name], &wanted[name])),
        (Value::Array(a), Value::Array(b)) => (0..a.len().max(b.len())).find_map(|index| {
            let path = format!("{path}[{index}]");
            match (a.get(index), b.get(index)) {
                (Some(a), Some(b)) => difference(&path, a, b),
                (a, b) => Some(describe(&path, a, b)),
            }
        }),
        // The API server turns 1.0 into 1.
        (Value::Number(a), Value::Number(b)) if (a.is_f64() || b.is_f64()) && a.as_f64() == b.as_f64() => None,
        _ if stored == wanted => None,
        _ => {
            let (stored, wanted) = (Some(stored).filter(|v| !v.is_null()), Some(wanted).filter(|v| !v.is_null()));
            Some(describe(path, stored, wanted))
        }
    }
}

fn describe(path: &str, stored: Option<&Value>, wanted: Option<&Value>) -> String {
    let show = |value: Option<&Value>| {
        let text = value.map_or_else(|| "not set".to_owned(), Value::to_string);
        match text.char_indices().nth(VALUE_CHARS_SHOWN) {
            Some((cut, _)) => format!("{}…", &text[..cut]),
            None => text,
        }
    };
    format!("{path} is {} there and {} here", show(stored), show(wanted))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_second(seconds).unwrap()
    }

    fn open(uid: &str, resume: Resume, identity: Value) -> Open {
        Open {
            folder: "team/tour".into(),
            resume,
            owner: Owner { uid: uid.into(), name: "team/tour".into(), installation: "here".into(), created: 5 },
            rivals: Vec::new(),
            identity: serde_json::from_value(identity).unwrap(),
            spec: json!({}),
            seed: 7,
            revision: None,
            incarnation: None,
            reserved: false,
        }
    }

    fn left_by(installation: &str, identity: Value) -> Found {
        let Open { owner, identity, spec, .. } = open("old", Resume::Auto, identity);
        let owner = Owner { installation: installation.into(), created: 3, ..owner };
        Found::Experiment(Box::new(StoredExperiment {
            owner,
            heartbeat: at(0),
            incarnation: 3,
            seed: 99,
            identity,
            spec,
        }))
    }

    fn claimed(decision: Decision) -> (u32, u64) {
        let Decision::Claim(record) = decision else { panic!("{decision:?}") };
        (record.incarnation, record.seed)
    }

    fn refusal(decision: Decision) -> String {
        let Decision::Refuse(text) = decision else { panic!("{decision:?}") };
        text
    }

    #[test]
    fn the_first_owner_gets_incarnation_one_and_its_own_seed() {
        for resume in [Resume::Auto, Resume::Never] {
            assert_eq!(claimed(decide(&open("new", resume, json!({})), "f", Found::Nothing, at(0))), (1, 7));
        }
    }

    #[test]
    fn an_owner_that_asks_again_gets_the_same_answer() {
        for resume in [Resume::Auto, Resume::Never, Resume::Required] {
            assert_eq!(
                claimed(decide(&open("old", resume, json!({})), "f", left_by("here", json!({})), at(1))),
                (3, 99)
            );
        }
    }

    #[test]
    fn a_successor_gets_the_next_incarnation_and_the_stored_seed() {
        let new = open("new", Resume::Required, json!({}));
        assert_eq!(claimed(decide(&new, "f", left_by("here", json!({})), at(1))), (4, 99));
    }

    #[test]
    fn an_owner_from_this_installation_holds_the_folder_while_it_is_a_rival() {
        let new = Open { rivals: vec!["old".into()], ..open("new", Resume::Auto, json!({"objective": 1})) };
        assert!(
            matches!(decide(&new, "f", left_by("here", json!({})), at(1000)), Decision::Held(owner) if owner.uid == "old")
        );
    }

    #[test]
    fn a_deleted_experiments_lead_does_not_take_the_folder_from_a_successor_that_it_never_heard_of() {
        let mut stale = open("deleted", Resume::Auto, json!({}));
        stale.owner.created = 2;
        assert!(matches!(decide(&stale, "f", left_by("here", json!({})), at(10)), Decision::Held(_)));
    }

    #[test]
    fn an_owner_from_elsewhere_holds_the_folder_until_its_heartbeat_expires() {
        let new = open("new", Resume::Auto, json!({}));
        assert!(matches!(decide(&new, "f", left_by("there", json!({})), at(45)), Decision::Held(_)));
        assert_eq!(claimed(decide(&new, "f", left_by("there", json!({})), at(46))), (4, 99));
    }

    #[test]
    fn a_required_resume_refuses_an_empty_folder() {
        let text = refusal(decide(&open("new", Resume::Required, json!({})), "team/tour", Found::Nothing, at(0)));
        assert_eq!(text, "storage.resume is Required, but team/tour holds no Experiment");
    }

    #[test]
    fn trials_without_an_experiment_record_are_never_overwritten() {
        let decision =
            |resume| decide(&open("new", resume, json!({})), "f", Found::Orphans { last_owner: None }, at(0));
        assert!(refusal(decision(Resume::Auto)).contains("no experiment.json"));
        assert_eq!(decision(Resume::Never), Decision::TryNext);
    }

    #[test]
    fn trials_that_name_their_owner_stand_in_for_its_record() {
        let Open { owner, identity, .. } = open("old", Resume::Auto, json!({"p": 1}));
        let stamp = ExperimentStamp { owner, seed: 99, identity: fingerprint::identity_digest(&identity) };
        let orphans = || Found::Orphans { last_owner: Some(LastOwner { stamp: stamp.clone(), incarnation: 3 }) };
        let new = |identity| open("new", Resume::Auto, identity);
        assert_eq!(claimed(decide(&new(json!({"p": 1})), "f", orphans(), at(0))), (4, 99));
        assert!(refusal(decide(&new(json!({"p": 2})), "f", orphans(), at(0))).contains("a different Experiment"));
        let rivalled = Open { rivals: vec!["old".into()], ..new(json!({"p": 1})) };
        assert_eq!(decide(&rivalled, "f", orphans(), at(0)), Decision::Held(stamp.owner.clone()));
    }

    #[test]
    fn an_owner_keeps_its_folder_from_a_predecessor_and_never_takes_it_back_from_a_successor() {
        // The stored owner is incarnation 3, and was created at 3.
        for (uid, incarnation, created, keeps) in [
            ("new", 4, 5, true),
            ("new", 3, 5, false),
            ("new", 2, 1, false),
            ("new", 4, 1, false),
            ("old", 3, 3, true),
            ("old", 2, 3, false),
        ] {
            let mut owner = Open { incarnation: Some(incarnation), ..open(uid, Resume::Auto, json!({})) };
            owner.owner.created = created;
            let decision = decide(&owner, "f", left_by("there", json!({})), at(1000));
            if keeps {
                assert_eq!(claimed(decision), (incarnation, 7));
            } else {
                assert!(matches!(decision, Decision::Held(_)), "{uid} {incarnation}: {decision:?}");
            }
        }
    }

    #[test]
    fn a_mismatch_names_the_field() {
        let stored = json!({"parameters": [{"float": {"max": 0.5}}], "scheduler": {"pbt": {}}});
        for (wanted, conflict) in [
            (json!({"parameters": [{"float": {"max": 0.6}}]}), "parameters[0].float.max is 0.5 there and 0.6 here"),
            (json!({"parameters": [{"float": {"max": 0.5}}, 2]}), "parameters[1] is not set there and 2 here"),
            (json!({"parameters": [{"float": {"max": 0.5}}]}), r#"scheduler is {"pbt":{}} there and not set here"#),
        ] {
            let text = refusal(decide(&open("new", Resume::Auto, wanted), "f", left_by("here", stored.clone()), at(0)));
            assert!(text.contains(conflict), "{text}");
        }
    }

    #[test]
    fn numbers_match_by_value() {
        let decision = |stored, wanted| decide(&open("new", Resume::Auto, wanted), "f", left_by("here", stored), at(0));
        assert_eq!(claimed(decision(json!({"p": [1.0], "q": null}), json!({"p": [1]}))), (4, 99));
        assert!(refusal(decision(json!({"p": u64::MAX}), json!({"p": u64::MAX - 1}))).contains("p is"));
    }
}
