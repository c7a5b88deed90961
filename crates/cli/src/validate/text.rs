//! Reviews as text. Problems go to stderr, in the `file:line:` form that editors follow.

use std::io::{self, Write};

use cultivar_tuning::Params;

use super::{
    forecast::Forecast,
    review::{Review, Verdict},
};
use crate::{
    output::{Column, Sheet, words::count},
    terminal::plain,
};

pub fn print_problems(Review { file, problems, .. }: &Review) -> io::Result<()> {
    for problem in problems {
        let place = if problem.line == 0 { file.clone() } else { format!("{file}:{}", problem.line) };
        let severity = if problem.is_error() { "error" } else { "warning" };
        let field = if problem.field.is_empty() { String::new() } else { format!("{}: ", problem.field) };
        writeln!(io::stderr(), "{}", plain(&format!("{place}: {severity}: {field}{}", problem.message)))?;
    }
    Ok(())
}

pub fn print(review: &Review) -> io::Result<()> {
    print_problems(review)?;
    let Review { file, line, kind, name, result, forecast, .. } = review;
    let verdict = match result {
        Verdict::Valid => "is valid",
        Verdict::Skipped => "is not Cultivar's, and was not checked",
        Verdict::Invalid => return Ok(()),
    };
    let object = [kind, name].into_iter().flatten().cloned().collect::<Vec<_>>().join(" ");
    writeln!(io::stdout(), "{}", plain(&format!("{file}:{line}: {object} {verdict}")))?;
    forecast.iter().flat_map(describe).try_for_each(|line| writeln!(io::stdout(), "  {line}"))
}

fn describe(forecast: &Forecast) -> Vec<String> {
    let Forecast { trials, trials_at_once, ranks_per_trial, groups, pods, pods_in_all, .. } = *forecast;
    let in_all = if pods_in_all > pods { format!(" at a time, and {pods_in_all} in all") } else { String::new() };
    let mut lines = vec![
        format!("{} of {}, {trials_at_once} at a time", count(trials, "trial"), count(ranks_per_trial, "rank")),
        format!("{} in {}{in_all}", count(pods, "pod"), count(groups, "worker group")),
    ];
    if !forecast.samples.is_empty() {
        lines.push(
            if forecast.samples_are_exact { "The first trials:" } else { "Trials could look like these:" }.into(),
        );
        lines.extend(table(forecast).lines().map(|line| format!("  {line}")));
    }
    lines
}

fn table(forecast: &Forecast) -> String {
    let row = |sample: &Params| {
        forecast.parameters.iter().map(|name| sample.get(name).cloned().unwrap_or_default()).collect()
    };
    let columns = forecast.parameters.iter().map(|name| Column::parameter(name)).collect();
    Sheet { columns, rows: forecast.samples.iter().map(row).collect() }.table(true, false)
}
