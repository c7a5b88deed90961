//! Whether the targets are classes or quantities, and the labels' checks.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use tch::{Kind, Tensor};

use super::contents::{Contents, Part, Values, listed, signed};

const MAX_CLASSES: usize = 65_535;
/// More whole numbers than this may as well be prices, so the user is asked.
const USUAL_CLASSES: usize = 100;
/// A label may be this far above the one before it. A further one, such as 99 among 0 and 1, stands for "unknown".
const WIDEST_GAP: f64 = 10.0;
const AS_NAMES: &str = "To take the labels as names, list the target under categorical";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Problem {
    Classification,
    Regression,
}

pub struct Targets {
    /// For each part: the index of each example's class, or its row of quantities.
    pub values: Vec<Tensor>,
    /// In the order of the model's outputs. `None` for a regression.
    pub classes: Option<Vec<Value>>,
}

pub fn read(contents: &Contents, problem: Option<Problem>, as_names: bool) -> Result<Targets> {
    let Values::Numbers(train) = &contents.train.targets else { return named(contents, problem) };
    let width = train.size()[1];
    let numbers = |part: &Part| match &part.targets {
        Values::Numbers(values) if values.size()[1] == width => Ok(values.shallow_clone()),
        _ => bail!("{}: it must be a row of {width} numbers, as in the training data", part.places.of(0, 0)),
    };
    let values = contents.parts().map(numbers).collect::<Result<Vec<_>>>()?;
    // A few fractions among whole numbers are more likely bad labels than a regression.
    let has_fractions = train.frac().ne(0.0).mean(Kind::Double).double_value(&[]) >= 0.05;
    if problem.map_or(has_fractions && !as_names, |problem| problem == Problem::Regression) {
        ensure!(!as_names, "the target is listed under categorical, but the task is regression");
        return Ok(Targets { values, classes: None });
    }
    ensure!(
        width == 1,
        "it has {width} targets for each row. For classes give one label, not a one-hot row; or set task to regression"
    );
    if as_names { named(contents, problem) } else { numbered(contents, &values, problem.is_some()) }
}

/// Rounding leaves -0 beside 0, and the sum makes them one.
fn labels_of(values: &Tensor) -> Result<Vec<f64>> {
    Ok(Vec::<f64>::try_from(values.reshape(-1))?.into_iter().map(|label| label + 0.0).collect())
}

/// Each label is the index of its class.
fn numbered(contents: &Contents, values: &[Tensor], is_asked_for: bool) -> Result<Targets> {
    let labels = values.iter().map(labels_of).collect::<Result<Vec<_>, _>>()?;
    let refuse = |is_bad: &dyn Fn(f64) -> bool, why: &str| {
        for (part, labels) in contents.parts().zip(&labels) {
            if let Some(row) = labels.iter().position(|label| is_bad(*label)) {
                let or_else = if is_asked_for { "" } else { "; for a quantity, set task to regression" };
                bail!("{}: {} is a bad label: {why}{or_else}", part.places.of(row, 0), labels[row]);
            }
        }
        Ok(())
    };
    refuse(&|label| label.fract() != 0.0, "classes are whole numbers. Mend it")?;
    let mut known = labels[0].clone();
    known.sort_by(f64::total_cmp);
    known.dedup();
    ensure!(
        is_asked_for || known.len() <= USUAL_CLASSES,
        "the target has {} different whole numbers; set the parameter task to regression or classification",
        known.len()
    );
    refuse(&|label| label < 0.0, &format!("classes count from 0. {AS_NAMES}"))?;
    refuse(
        &|_| known[0] > WIDEST_GAP,
        &format!("classes count from 0, and the least here is {}. {AS_NAMES}", known[0]),
    )?;
    let last = known.iter().fold(0.0, |last, &label| if label - last <= WIDEST_GAP { label } else { last });
    let is_unknown = |label: f64| known.binary_search_by(|known| known.total_cmp(&label)).is_err();
    refuse(&is_unknown, "no training example has it. Mend it")?;
    refuse(&|label| label > last, &format!("the classes before it end at {last}. {AS_NAMES}"))?;
    let classes = (0..u32::MAX).take_while(|class| f64::from(*class) <= last).map(Value::from).collect();
    classified(values.iter().map(|values| values.reshape(-1).to_kind(Kind::Int64)).collect(), classes, known.len())
}

/// The classes are the training data's labels, sorted as text.
fn named(contents: &Contents, problem: Option<Problem>) -> Result<Targets> {
    let labels = |part: &Part| match &part.targets {
        Values::Text(labels) => Ok(labels.clone()),
        Values::Numbers(values) => Ok(labels_of(values)?.iter().map(f64::to_string).collect()),
    };
    let labels = contents.parts().map(labels).collect::<Result<Vec<Vec<_>>>>()?;
    if problem == Some(Problem::Regression) {
        let row = labels[0].iter().position(|label| label.parse::<f64>().is_err()).unwrap_or(0);
        bail!("{}: {:?} is text, and a regression needs numbers", contents.train.places.of(row, 0), labels[0][row]);
    }
    let classes = Vec::from_iter(labels[0].iter().collect::<BTreeSet<_>>());
    // Such as amounts with a currency sign, or a decimal comma.
    ensure!(
        problem.is_some() || classes.len() <= USUAL_CLASSES,
        "the target has {} different texts, such as {:?}. If they are classes, set the parameter task to classification",
        classes.len(),
        classes[0]
    );
    let mut values = Vec::new();
    for (part, labels) in contents.parts().zip(&labels) {
        let index = |(row, label)| match classes.binary_search(&label) {
            Ok(index) => Ok(signed(index)),
            Err(_) => bail!(
                "{}: {label:?} is a bad label: the training data has {}",
                part.places.of(row, 0),
                listed(&classes)
            ),
        };
        values.push(Tensor::from_slice(&labels.iter().enumerate().map(index).collect::<Result<Vec<_>>>()?));
    }
    classified(values, classes.iter().map(|name| name.as_str().into()).collect(), classes.len())
}

fn classified(values: Vec<Tensor>, classes: Vec<Value>, present: usize) -> Result<Targets> {
    ensure!(present > 1, "every example has the same label, so there is nothing to learn");
    ensure!(classes.len() <= MAX_CLASSES, "it has {} classes, and the limit is {MAX_CLASSES}", classes.len());
    Ok(Targets { values, classes: Some(classes) })
}
