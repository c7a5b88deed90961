//! A folder to run the plugin in, as a user's own.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Counts from its checkpoint, saves at each step, and waits at iteration 2 until `$HERE/open` exists or it is interrupted.
pub const STEPS: &str = r#"
    i=$CULTIVAR_ITERATION sum=$(cat "${CULTIVAR_RESTORE_DIR:-none}/sum" 2>/dev/null || echo 0)
    mkdir -p state
    while true; do
      while [ $i = 2 ] && [ ! -e "$HERE/open" ] && ! cultivar-agent interrupted; do echo $$ > "$HERE/at-$CULTIVAR_TRIAL"; sleep 0.05; done
      i=$((i + 1)) sum=$((sum + PARAM_gain))
      echo $sum > state/sum
      echo "step $i"
      echo "$CULTIVAR_TRIAL $i" >> "$HERE/steps-$RANK"
      cultivar-agent report --checkpoint state sum=$sum || exit 0
    done
"#;
pub const TWO_GAINS: &str = "
    objective: {metric: sum, mode: max}
    parameters: [{name: gain, grid: [1, 10]}]
    stop: {iterations: 4}";

pub struct Machine(TempDir);

pub struct Done {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Machine {
    pub fn new() -> Self {
        let machine = Self(tempfile::tempdir().unwrap());
        fs::create_dir(machine.path("tmp")).unwrap();
        machine
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        let mut lines: Vec<_> = fs::read_to_string(self.path(name)).unwrap().lines().map(str::to_owned).collect();
        lines.sort();
        lines
    }

    /// Writes `tour.yaml`. `container` is laid over one that runs `script`.
    pub fn experiment(&self, spec: &str, container: &str, script: &str) {
        self.write("train.sh", script);
        let mut trainer = json!({"name": "trainer", "command": ["sh", self.path("train.sh")]});
        let fields: Value = serde_yaml::from_str(container).unwrap();
        trainer.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap_or_default());
        let mut spec: Value = serde_yaml::from_str(spec).unwrap();
        spec["workers"]["template"]["spec"]["containers"] = json!([trainer]);
        let metadata = json!({"name": "tour"});
        let manifest =
            json!({"apiVersion": "cultivar.dev/v1alpha1", "kind": "Experiment", "metadata": metadata, "spec": spec});
        self.write("tour.yaml", manifest.to_string());
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-cultivar"));
        command
            .args(line.split(' '))
            .current_dir(self.0.path())
            .env_clear()
            .env("PATH", "/usr/local/bin:/usr/bin:/bin");
        command.env("HERE", self.0.path()).env("TMPDIR", self.path("tmp")).env("CUDA_VISIBLE_DEVICES", "");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn start(&self, line: &str) -> Runner {
        Runner::of(&mut self.command(line))
    }

    #[track_caller]
    pub fn succeeds(&self, line: &str) -> Done {
        let done = self.start(line).wait();
        assert_eq!(done.code, Some(0), "{line}: {}{}", done.stdout, done.stderr);
        done
    }

    #[track_caller]
    pub fn fails(&self, line: &str, cause: &str) {
        let Done { code, stdout, stderr } = self.start(line).wait();
        assert!(code == Some(1) && (stdout.contains(cause) || stderr.contains(cause)), "{code:?}: {stdout}{stderr}");
    }

    /// What a reading verb says of the default store.
    #[track_caller]
    pub fn read(&self, line: &str) -> Value {
        serde_json::from_str(&self.succeeds(&format!("{line} --store cultivar-results -o json")).stdout).unwrap()
    }

    #[track_caller]
    pub fn column(&self, trial: &str, name: &str) -> Vec<Value> {
        self.read(&format!("export {trial}")).as_array().unwrap().iter().map(|row| row[name].clone()).collect()
    }

    /// Gives the process id of each trial of [`TWO_GAINS`], once both wait in [`STEPS`].
    pub fn wait_at_the_gate(&self) -> [i32; 2] {
        let pid = |trial| fs::read_to_string(self.path(format!("at-tour-{trial}"))).ok()?.trim().parse().ok();
        [0, 1].map(|trial| wait_for("the gate", || pid(trial)))
    }
}

/// Killed if the test ends first.
pub struct Runner(Option<Child>);

impl Runner {
    pub fn of(command: &mut Command) -> Self {
        Self(Some(command.spawn().unwrap()))
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.0.as_ref().unwrap().id().cast_signed()), signal).unwrap();
    }

    pub fn wait(mut self) -> Done {
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Done { code: output.status.code(), stdout, stderr }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = (child.kill(), child.wait());
        }
    }
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < Duration::from_mins(2), "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// A zombie is not: whoever adopts an orphan may never wait for it.
pub fn is_alive(pid: i32) -> bool {
    fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|command| !command.is_empty())
}
