//! Reports that are too large.

use super::*;

#[test]
fn a_report_past_a_limit_is_refused_with_the_limit_and_the_rank_carries_on() {
    let mut worker = Worker::with_script(
        r"text() { head -c $1 /dev/zero | tr '\0' x; }
        report $(seq -f m%g=1 1001); report $(text 257)=1; report a=$(text 4097)
        report $(seq -f m%g=$(text 4000) 300)
        report $(seq -f m%g=1 998) $(text 256)=1 a=$(text 4096)",
    );
    worker.start(launch());
    assert_eq!(worker.reported().len(), 1000);
    worker.send(&CONTINUE);
    let output = worker.succeeded();
    let refusals = [
        "a report may hold 1000 metrics, and this one has 1001",
        "a metric's name may have 256 bytes",
        "a metric's value may have 4096 bytes, and that of \"a\" has 4097",
        "a request may have 1048576 bytes, and this one has 120",
    ];
    assert_eq!(output.lines().count(), refusals.len(), "{output}");
    assert!(output.lines().zip(refusals).all(|(line, refusal)| line.contains(refusal)), "{output}");
}
