//! Finds the line that says what went wrong, among a traceback's frames and whatever was printed after it.

/// A launcher's own exception, which only says that a rank failed.
const LAUNCHER: &str = "ChildFailedError";

/// The last exception of Python, panic of Rust or `what()` of C++, or the last line that is headed as an error.
pub fn find(output: &str) -> Option<&str> {
    let mut found: Option<(&str, bool)> = None;
    let mut announced = false;
    for line in output.lines().map(without_rank) {
        let text = line.trim();
        if text.starts_with("File \"") || (text.starts_with("thread '") && text.contains(" panicked at ")) {
            announced = true;
        } else if !text.is_empty() {
            // A traceback's frames are indented, and its exception is not.
            let follows = announced && !line.starts_with(' ');
            announced &= !follows;
            if (follows || (found.is_none_or(|(_, sure)| !sure) && is_headed_as_error(text)))
                && !text.contains(LAUNCHER)
            {
                found = Some((text, follows));
            }
        }
    }
    found.map(|(text, _)| text)
}

/// What a terminal would show last.
pub fn last_line(output: &str) -> Option<&str> {
    output.rsplit(['\n', '\r']).map(str::trim).find(|line| !line.is_empty())
}

/// PyTorch puts `[rank3]: ` before each line of a traceback.
fn without_rank(line: &str) -> &str {
    line.strip_prefix("[rank").and_then(|rest| rest.split_once("]: ")).map_or(line, |(_, text)| text)
}

fn is_headed_as_error(text: &str) -> bool {
    text.split_once(": ").is_some_and(|(head, _)| {
        !head.contains(' ') && ["Error", "Exception", "what()"].iter().any(|ending| head.ends_with(ending))
    })
}

#[cfg(test)]
mod tests {
    use crate::{Cause, CauseKind, Failure};

    const FRAMES: &str = "Traceback (most recent call last):\n  File \"t.py\", line 3, in <module>\n    f()\n    ^^^\n";

    #[test]
    fn the_exception_is_found_whatever_surrounds_it() {
        let ranked =
            "[rank1]:   File \"t.py\", line 3\n[rank1]:     f()\n[rank1]: KeyError: 'lr'\n[rank1]:[W1227 x] leak";
        for (output, exception) in [
            (format!("epoch 1\n{FRAMES}ValueError: bad lr\n"), "ValueError: bad lr"),
            (format!("{FRAMES}Diverged\nwandb: View run at x\nOSError: in atexit\n"), "Diverged"),
            (
                format!("{FRAMES}RuntimeError: CUDA error: assert\nFor debugging pass X=1\n"),
                "RuntimeError: CUDA error: assert",
            ),
            (
                format!("{FRAMES}KeyError: 1\n\nDuring handling, another occurred:\n\n{FRAMES}TypeError: 2\n"),
                "TypeError: 2",
            ),
            (format!("{FRAMES}KeyError: 1\n{FRAMES}torch.errors.ChildFailedError: \n=====\n"), "KeyError: 1"),
            (ranked.to_owned(), "KeyError: 'lr'"),
            (
                "ame cut off\ntorch.OutOfMemoryError: CUDA out of memory\nbye".into(),
                "torch.OutOfMemoryError: CUDA out of memory",
            ),
            (
                "thread 'main' (7) panicked at src/main.rs:2:5:\nno data\nnote: run with `RUST_BACKTRACE=1`".into(),
                "no data",
            ),
            ("Error: cannot read the data\n\nCaused by:\n    no such file\n".into(), "Error: cannot read the data"),
            ("10%\r20%\rcat: can't open 'model.pt'\r\n\n".into(), "cat: can't open 'model.pt'"),
        ] {
            assert_eq!(Failure::new(Cause::exit(1), output.clone()).exception(), Some(exception), "{output}");
        }
    }

    #[test]
    fn what_a_killed_program_printed_last_is_not_blamed() {
        let exception = |cause, output: &str| Failure::new(cause, output.into()).exception().map(str::to_owned);
        assert_eq!(exception(Cause::signal(9, "SIGKILL"), "epoch 3"), None);
        assert_eq!(exception(Cause::new(CauseKind::Timeout, "late"), "OSError: retrying"), None);
        assert_eq!(exception(Cause::signal(6, "SIGABRT"), "terminate\n  what():  bad\n").unwrap(), "what():  bad");
    }
}
