//! A process that has said `Done`. It waits in its seat's state until `start` gives it the next trial.

use std::{sync::Arc, time::Duration};

use cultivar_protocol::process::Reply;
use tokio::time::timeout;

use super::{
    process::{
        Process,
        invocation::{Invocation, ProcessSpec},
        leak::LeakWatch,
    },
    reports::socket::Connection,
};

/// How long a process has for its exit handlers.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

pub struct KeptProcess {
    pub process: Arc<Process>,
    /// Waits for the answer to `Done`.
    pub connection: Connection,
    /// Of its last trial.
    pub invocation: Invocation,
    pub leaks: LeakWatch,
}

impl KeptProcess {
    /// Whether it is still there, and a new process would be started no differently.
    pub fn can_follow(&self, spec: &ProcessSpec) -> bool {
        self.process.is_untouched() && self.connection.is_waiting() && self.invocation.spec == *spec
    }

    pub async fn hand_over(mut self, next: &Invocation) -> LeakWatch {
        let variables = next.changes_since(&self.invocation);
        let working_dir = next.working_dir.to_string_lossy().into();
        // If it has died this very moment, its exit fails the run.
        self.connection.send(&Reply::Next { variables, working_dir }).await;
        self.leaks
    }

    /// Ends it in good order if it will, and otherwise kills it.
    pub async fn shut_down(mut self) {
        let exit = async {
            self.connection.send(&Reply::Exit).await;
            self.process.reaped().await
        };
        let _ = timeout(EXIT_PATIENCE, exit).await;
        self.process.end().await;
    }
}
