//! Which lead does the store tasks. After an upgrade, not every lead can do every one.

use std::cmp::Reverse;

use cultivar_protocol::{control::VERSION, store_task::StoreTask};

use super::store_tasks;
use crate::view::{Group, View};

/// The first of those with the newest agent.
pub fn choose<'a>(groups: &[Group<'a>]) -> Option<&'a str> {
    let reachable = groups.iter().filter(|group| group.is_reachable());
    reachable.min_by_key(|group| Reverse(group.protocol_version())).map(|group| group.name)
}

/// Its agent might not understand a folder that the wanted task would have it write to.
pub fn is_too_old(view: &View, group: &Group) -> bool {
    group.is_older_than(Some(VERSION)) && group.is_older_than(protocol_needed(view))
}

fn protocol_needed(view: &View) -> Option<u32> {
    let StoreTask::Settle(settlements) = store_tasks::wanted(view)? else { return None };
    settlements.iter().filter_map(|it| view.protocol_needed(view.trial(&it.stored.trial)?)).max()
}
