//! What the pod's first process sets up once, and all its seats share.

use std::{net::IpAddr, path::PathBuf};

use cultivar_protocol::pod::Setup;
use cultivar_storage::Store;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::{
    files::{layout::Layout, leftovers::Leftovers, strays::Strays},
    process::{invocation::Container, oom::OomKills, reaper::Reaper},
};
use crate::links::tracking::Tracking;

/// What lasts as long as the pod.
pub struct Pod {
    pub setup: Setup,
    pub host: IpAddr,
    pub store: Option<Store>,
    pub tracking: Option<Tracking>,
    pub container: Container,
    pub layout: Layout,
    /// What is in the pod's copy of the code, once that is there and `workers.setup` has run.
    pub code: OnceCell<Vec<CodeEntry>>,
    pub leftovers: Leftovers,
    pub strays: Strays,
    pub reaper: Reaper,
    pub oom_kills: OomKills,
    /// Cancelled when the kubelet asks the pod to stop.
    pub terminating: CancellationToken,
}

pub struct CodeEntry {
    /// Relative to the code's folder.
    pub path: PathBuf,
    pub kind: CodeKind,
    pub size: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CodeKind {
    Folder,
    File,
    MadeBySetup,
}
