//! Which lead gets the store tasks and the heartbeat, and what it can be asked.

use std::cmp::Reverse;

use crate::view::{Group, View};

/// The first of those with the newest agent.
pub fn choose<'a, 'b>(groups: &'a [Group<'b>]) -> Option<&'a Group<'b>> {
    groups.iter().filter(|group| group.is_reachable()).min_by_key(|group| Reverse(version(group)))
}

/// Its agent is of version 1, which knows no audit, and drops a task's newer fields when it repeats the task.
///
/// Such a task is not wanted meanwhile. So nothing keeps these pods once they are idle, and newer ones take their place.
pub fn is_outdated(view: &View) -> bool {
    choose(&view.groups()).is_some_and(|group| version(group) < Some(2))
}

fn version(group: &Group) -> Option<u32> {
    Some(group.link()?.version)
}
