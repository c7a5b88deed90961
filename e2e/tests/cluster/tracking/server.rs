//! A real MLflow server, on loopback.

use std::{
    env,
    net::{SocketAddr, TcpListener},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use cultivar_e2e::{run, try_run, wait_for};
use serde_json::Value;
use tempfile::TempDir;

const DUMP: &str = include_str!("runs.py");
pub const NO_TELEMETRY: [(&str, &str); 2] = [("MLFLOW_DISABLE_TELEMETRY", "true"), ("WANDB_ERROR_REPORTING", "false")];

pub struct Server {
    pub address: SocketAddr,
    child: Child,
    _folder: TempDir,
}

/// Has MLflow and W&B.
pub fn python() -> PathBuf {
    let prefix = run(&env::var("CULTIVAR_PYTHON").unwrap(), &["-c", "import sys; print(sys.prefix, end='')"]);
    Path::new(&prefix).with_file_name("trackers").join("bin/python")
}

impl Server {
    /// Each has a loopback address of its own, so that nothing takes its port while it starts.
    pub fn start(host: u8) -> Self {
        let address = TcpListener::bind(SocketAddr::from(([127, 77, 0, host], 0))).unwrap().local_addr().unwrap();
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(python());
        command.args(["-B", "-m", "mlflow", "server", "--workers=1", "--backend-store-uri=sqlite:///runs.db"]);
        command.args(["--allowed-hosts=*", "--host", &address.ip().to_string(), "--port", &address.port().to_string()]);
        command.envs(NO_TELEMETRY).env("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false").env("HOME", folder.path());
        command.current_dir(&folder).process_group(0).stdout(Stdio::null()).stderr(Stdio::null());
        let server = Self { address, child: command.spawn().unwrap(), _folder: folder };
        wait_for("MLflow to start", || server.dump().is_ok());
        server
    }

    /// By name. A second of one name has " again" after it.
    pub fn runs(&self) -> Value {
        serde_json::from_slice(&self.dump().unwrap()).unwrap()
    }

    /// Adds a page of running runs to the MLflow experiment of the run with this name.
    pub fn crowd(&self, name: &str) {
        let id = self.runs()[name]["id"].as_str().unwrap().to_owned();
        run(python().to_str().unwrap(), &["-c", include_str!("crowd.py"), &self.address.to_string(), &id]);
    }

    fn dump(&self) -> Result<Vec<u8>, String> {
        try_run(python().to_str().unwrap(), &["-c", DUMP, &self.address.to_string()], b"")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = Command::new("kill").args(["-KILL", "--", &format!("-{}", self.child.id())]).status();
        let _ = self.child.wait();
    }
}
