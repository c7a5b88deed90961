//! Reads from the end of a failed torchrun's output which of its ranks failed first.

use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

/// In each line that torchrun logs as it winds its ranks down.
const LOGGER: &str = "multiprocessing/api.py";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Culprit {
    pub local_rank: u32,
    pub status: ExitStatus,
}

/// Also gives what was printed before torchrun's own long traceback, which would hide the rank's.
pub fn first_failure(stderr: &str) -> Option<(Culprit, &str)> {
    // `… failed (exitcode: -9) local_rank: 1 (pid: 52) of binary: …`
    let (before, rest) = stderr.rsplit_once("failed (exitcode: ")?;
    let (code, rest) = rest.split_once(") local_rank: ")?;
    let (code, local_rank): (i16, _) = (code.parse().ok()?, rest.split(' ').next()?.parse().ok()?);
    let status = ExitStatus::from_raw(if code < 0 { -i32::from(code) } else { i32::from(code) << 8 });
    let mut ranks_own = before.rsplit_once('\n').map_or("", |(lines, _)| lines);
    while let Some((lines, last)) = ranks_own.rsplit_once('\n')
        && last.contains(LOGGER)
    {
        ranks_own = lines;
    }
    (code != 0).then_some((Culprit { local_rank, status }, ranks_own))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rank_its_status_and_its_own_output_are_found() {
        let log = "W0101 12:00:00.1 7 torch/distributed/elastic/multiprocessing/api.py:1012]";
        for (code, status) in [(7, (Some(7), None)), (-9, (None, Some(9)))] {
            let stderr = format!(
                "Traceback\nKeyError: 'lr'\n{log} Sending process 51 closing signal SIGTERM\n\
                 {log} failed (exitcode: {code}) local_rank: 1 (pid: 52) of binary: python\nTraceback\nChildFailedError"
            );
            let (culprit, output) = first_failure(&stderr).unwrap();
            assert_eq!((culprit.local_rank, (culprit.status.code(), culprit.status.signal())), (1, status));
            assert_eq!(output, "Traceback\nKeyError: 'lr'");
        }
        assert_eq!(first_failure("torchrun: error: unrecognized arguments"), None);
    }
}
