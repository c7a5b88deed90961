//! Keeps a pod for a moment while its logs are followed. Without storage, their last lines would go with it.
//!
//! The plugin's reader takes a shared lock on a file, and PID 1 waits for that lock before it exits.

use std::{fs::File, io, path::Path, time::Duration};

use tokio::time::{sleep, timeout};

const LOCK_FILE: &str = "followed";
/// The plugin asks twice a second, and leaves once it has seen the trial go.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(50);

/// For as long as the file is open.
pub fn join(home: &Path) -> io::Result<File> {
    let file = File::create(home.join(LOCK_FILE))?;
    file.lock_shared()?;
    Ok(file)
}

pub async fn wait_until_gone(home: &Path) {
    let Ok(file) = File::open(home.join(LOCK_FILE)) else { return };
    let gone = async {
        while file.try_lock().is_err() {
            sleep(POLL).await;
        }
    };
    // One that stays has had its chance.
    let _ = timeout(PATIENCE, gone).await;
}
