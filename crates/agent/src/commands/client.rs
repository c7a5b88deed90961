//! The commands that a training process runs. They start no runtime, because a script may run one for every step.

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, anyhow, bail};
use cultivar::{Connection, Environment};
use cultivar_model::{Metrics, metric_value};
use cultivar_protocol::process::{INTERRUPT_FILE_VAR, Offer, Reply, Request, SOCKET_VAR, Verdict};
use serde_json::Value;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// End an iteration. Exit code 0: go on; 3: leave now, and exit with 0
    Report {
        /// Offer this folder as the iteration's checkpoint. It is copied if wanted, and stays yours
        #[arg(long, value_name = "DIR")]
        checkpoint: Option<PathBuf>,
        /// No report will follow, so the checkpoint is wanted whatever the policy says
        #[arg(long)]
        last: bool,
        /// Numbers (also nan, inf and -inf) or text
        #[arg(value_name = "NAME=VALUE")]
        metrics: Vec<String>,
    },
    /// Ask whether the next report should offer a checkpoint. Exit code 0: yes; 1: no
    WantsCheckpoint,
    /// Ask whether the trial should save and leave. Exit code 0: yes; 1: no
    Interrupted,
    /// Save an unscored checkpoint in the middle of an iteration. Exit code 3: leave now, and exit with 0
    SaveAndLeave { dir: PathBuf },
}

const LEAVE_CODE: u8 = 3;

pub fn ask(verb: Verb) -> anyhow::Result<ExitCode> {
    let request = match verb {
        Verb::Interrupted => return Ok(yes_or_no(trial_path(INTERRUPT_FILE_VAR)?.exists())),
        Verb::WantsCheckpoint => Request::WantsCheckpoint,
        Verb::SaveAndLeave { dir } => Request::SaveAndLeave { offer: offer(&dir)? },
        Verb::Report { checkpoint, last, metrics } => Request::Report {
            metrics: parse_metrics(&metrics)?,
            offer: checkpoint.as_deref().map(offer).transpose()?,
            last,
        },
    };
    let mut agent = Connection::open(&trial_path(SOCKET_VAR)?)?;
    match agent.ask(&request)? {
        Reply::WantsCheckpoint(wanted) => Ok(yes_or_no(wanted)),
        Reply::Verdict(Verdict::Continue) => Ok(ExitCode::SUCCESS),
        Reply::Verdict(Verdict::Leave) => Ok(LEAVE_CODE.into()),
        other => Err(agent.unexpected(&other).into()),
    }
}

fn yes_or_no(yes: bool) -> ExitCode {
    u8::from(!yes).into()
}

fn trial_path(variable: &str) -> anyhow::Result<PathBuf> {
    let path = Environment::current()?.path(variable);
    path.with_context(|| format!("{variable} is not set: this command works only inside a trial's process"))
}

fn offer(dir: &Path) -> anyhow::Result<Offer> {
    let folder = fs::canonicalize(dir).with_context(|| format!("cannot offer {} as a checkpoint", dir.display()))?;
    let text = folder.to_str().with_context(|| format!("the path {} is not UTF-8", folder.display()))?;
    Ok(Offer::Folder(text.to_owned()))
}

fn parse_metrics(pairs: &[String]) -> anyhow::Result<Metrics> {
    let mut metrics = Metrics::new();
    for pair in pairs {
        let (name, value) = pair
            .split_once('=')
            .filter(|(name, _)| !name.is_empty())
            .ok_or_else(|| anyhow!("{pair:?} is not of the form name=value"))?;
        if metrics.insert(name.to_owned(), parse_value(value)).is_some() {
            bail!("the metric {name:?} is given twice");
        }
    }
    Ok(metrics)
}

/// Takes numbers as shell tools print them: `.5` from bc, `-nan` from awk, padded by printf or wc. What would lose
/// digits as a number, such as `007`, a long serial number or the commit `12e3456`, stays text.
fn parse_value(text: &str) -> Value {
    let number = text.trim();
    let unsigned = number.strip_prefix(['+', '-']).unwrap_or(number);
    if unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
        let integer = number.parse::<i64>().map(Value::from).or_else(|_| number.parse::<u64>().map(Value::from));
        return integer.ok().filter(|_| unsigned == "0" || !unsigned.starts_with('0')).unwrap_or_else(|| text.into());
    }
    match number.parse::<f64>() {
        Ok(float) if float.is_finite() || unsigned.starts_with(char::is_alphabetic) => metric_value(float),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn numbers_are_read_as_shell_tools_print_them() {
        let cases = [
            ("0", json!(0)),
            ("-3", json!(-3)),
            ("  42\r", json!(42)),
            ("18446744073709551615", json!(u64::MAX)),
            ("1.0", json!(1.0)),
            (".5", json!(0.5)),
            ("+1E-3", json!(0.001)),
            ("-nan", json!("NaN")),
            ("inf", json!("Infinity")),
            ("-Infinity", json!("-Infinity")),
        ];
        for (text, value) in cases {
            assert_eq!(parse_value(text), value, "{text}");
        }
    }

    #[test]
    fn text_stays_text() {
        for text in ["", " ", "-", "007", "12e3456", "123456789012345678901234", "true", "null", "[1]", "1,5", "0x10"] {
            assert_eq!(parse_value(text), text);
        }
    }

    #[test]
    fn a_pair_splits_at_its_first_equals_sign() {
        assert_eq!(json!(parse_metrics(&["eval/note=a=b c".into()]).unwrap()), json!({"eval/note": "a=b c"}));
    }

    #[test]
    fn a_malformed_or_repeated_pair_is_named() {
        let error = |pairs: [&str; 2]| parse_metrics(&pairs.map(String::from)).unwrap_err().to_string();
        assert_eq!(error(["loss=", "0.5"]), r#""0.5" is not of the form name=value"#);
        assert_eq!(error(["loss=1", "=2"]), r#""=2" is not of the form name=value"#);
        assert_eq!(error(["loss=1", "loss=2"]), r#"the metric "loss" is given twice"#);
    }
}
