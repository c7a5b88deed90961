//! Says why a rank could not start or how it ended, in the words that go into its `Exit`.

use std::{
    ffi::OsStr,
    io,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::ExitStatus,
};

use cultivar_model::{Cause, CauseKind};
use nix::{errno::Errno, sys::signal::Signal};

use super::invocation::Invocation;

/// `image_dir` is where the container would have started without the agent.
pub fn start_failure(error: &io::Error, invocation: &Invocation, image_dir: &Path) -> String {
    let program = Path::new(&invocation.spec.command[0]);
    let name = program.display();
    let search_path = invocation.spec.variables.get(OsStr::new("PATH")).cloned().unwrap_or_default();
    let is_path = program.as_os_str().as_encoded_bytes().contains(&b'/');
    let folders = if is_path { vec![PathBuf::new()] } else { std::env::split_paths(&search_path).collect() };
    let found_from = |dir: &Path| folders.iter().any(|folder| dir.join(folder).join(program).is_file());
    let found = found_from(&invocation.working_dir);

    match error.raw_os_error().map(Errno::from_raw) {
        Some(Errno::ENOENT) if found => format!("the interpreter or loader that {name} asks for is not in the image"),
        Some(Errno::ENOENT) if found_from(image_dir) => needs_working_dir(program, image_dir),
        Some(Errno::ENOENT) if is_path => format!("command not found: {name}"),
        // A folder on PATH that this user may not search turns "not found" into "permission denied".
        Some(Errno::ENOENT | Errno::EACCES) if !is_path && !found => {
            format!("command not found: {name} (PATH is {})", search_path.display())
        }
        Some(Errno::EACCES) => format!("{name} is not executable"),
        Some(Errno::ENOEXEC) => format!("{name} is built for another architecture, or is a script with no #! line"),
        _ => format!("{name}: {error}"),
    }
}

/// Nothing after exit code 0.
///
/// `out_of_memory`: the kernel killed the rank, or some process of the rank's.
pub fn exit_failure(status: ExitStatus, out_of_memory: bool) -> Option<Cause> {
    let cause = match status.signal().map(|number| (number, Signal::try_from(number))) {
        Some((number, Ok(signal))) => Cause::signal(number, signal.as_str()),
        Some((number, Err(_))) => Cause::signal(number, format!("signal {number}")),
        None => Cause::exit(status.code().filter(|code| *code != 0)?),
    };
    Some(if out_of_memory { Cause { kind: CauseKind::OutOfMemory, ..cause } } else { cause })
}

/// Explains a failure whose output mentions a file that the command names and only `image_dir` has.
pub fn misplaced_file(invocation: &Invocation, image_dir: &Path, output: &str) -> Option<String> {
    // Split up, to see into `--config=a.yaml` and `sh -c "python train.py"`.
    let separator = |character: char| character.is_whitespace() || "=;&|()<>'\"".contains(character);
    let words =
        invocation.spec.command.iter().filter_map(|argument| argument.to_str()).flat_map(|it| it.split(separator));
    let mut files = words.filter(|word| !word.is_empty()).flat_map(|word| {
        // Of `python -m package.module`, the error names only the package.
        let (package, module) = (word.split('.').next().unwrap_or(word), word.replace('.', "/"));
        [(word, word.to_owned()), (package, format!("{module}.py")), (package, format!("{module}/__main__.py"))]
    });
    let (_, file) = files.find(|(mention, file)| {
        output.contains(mention) && image_dir.join(file).is_file() && !invocation.working_dir.join(file).exists()
    })?;
    Some(needs_working_dir(Path::new(&file), image_dir))
}

fn needs_working_dir(file: &Path, image_dir: &Path) -> String {
    let (file, dir) = (file.display(), image_dir.display());
    format!(
        "{file} is in {dir}, but a rank starts in its output folder; \
         use an absolute path, or set `workingDir: {dir}` on the container"
    )
}

/// Whether the process, or one that it waited for, seems to have got SIGKILL.
pub fn looks_killed(status: ExitStatus, output: &str) -> bool {
    const SIGKILL: i32 = Signal::SIGKILL as i32;
    status.signal() == Some(SIGKILL)
        || status.code() == Some(128 + SIGKILL)
        || ["Killed", "SIGKILL"].iter().any(|word| output.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_ending_is_named_by_code_signal_or_memory() {
        let failure =
            |raw, out_of_memory| exit_failure(ExitStatus::from_raw(raw), out_of_memory).map(|it| it.to_string());
        assert_eq!(failure(0, true), None);
        assert_eq!(failure(3 << 8, false).unwrap(), "exited with code 3");
        assert_eq!(failure(9, false).unwrap(), "was killed by SIGKILL");
        assert_eq!(failure(9, true).unwrap(), "ran out of memory (OOMKilled)");
        assert_eq!(failure(40, false).unwrap(), "was killed by signal 40");
        let wrapped = "exited with code 137 after a process ran out of memory (OOMKilled)";
        assert_eq!(failure(137 << 8, true).unwrap(), wrapped);
    }

    #[test]
    fn only_an_ending_that_shows_a_kill_looks_killed() {
        let killed = |raw, output| looks_killed(ExitStatus::from_raw(raw), output);
        assert!(killed(9, "") && killed(137 << 8, ""));
        assert!(killed(1 << 8, "RuntimeError: DataLoader worker (pid 7) is killed by signal: Killed."));
        assert!(!killed(1 << 8, "KeyError") && !killed(11, ""));
    }
}
