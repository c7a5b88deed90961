//! A process that has said `Done`, and waits for its next trial.

use std::{sync::Arc, time::Duration};

use cultivar_protocol::process::Reply;
use tokio::time::timeout;

use super::{
    process::{
        Process,
        invocation::{Invocation, Recipe},
        leak::LeakWatch,
    },
    reports::socket::Link,
};

/// How long a process has for its exit handlers.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

pub struct Kept {
    pub process: Arc<Process>,
    /// Waits for the answer to `Done`.
    pub link: Link,
    /// Of its last trial.
    pub invocation: Invocation,
    pub leaks: LeakWatch,
}

impl Kept {
    /// Whether it is still there, and a new process would be started no differently.
    pub fn can_follow(&self, recipe: &Recipe) -> bool {
        self.process.is_untouched() && self.link.is_waiting() && self.invocation.recipe == *recipe
    }

    pub async fn hand_over(mut self, next: &Invocation) -> LeakWatch {
        let variables = next.changes_since(&self.invocation);
        let working_dir = next.working_dir.to_string_lossy().into();
        // If it has died this very moment, its exit fails the run.
        self.link.send(&Reply::Next { variables, working_dir }).await;
        self.leaks
    }

    /// Ends it in good order if it will, and otherwise kills it.
    pub async fn dismiss(mut self) {
        let exit = async {
            self.link.send(&Reply::Exit).await;
            self.process.reaped().await
        };
        let _ = timeout(EXIT_PATIENCE, exit).await;
        self.process.end().await;
    }
}
