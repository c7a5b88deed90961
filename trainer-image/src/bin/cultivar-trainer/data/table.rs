//! A table's cells as features and targets, whichever format they come from.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use anyhow::{Context, Result, bail, ensure};
use tch::{Device, Kind, Tensor};

use super::{
    contents::{Contents, Part, Places, Row, Values, listed, signed},
    memory::{self, CHUNK},
};

const MAX_CATEGORIES: usize = 1000;
const DOUBLE: u64 = size_of::<f64>() as u64;

/// The columns that the parameters name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Columns {
    pub targets: Vec<String>,
    pub categorical: Vec<String>,
    pub ignored: Vec<String>,
}

pub enum Cell<'a> {
    Number(f64),
    /// As a name it keeps every digit.
    Whole(i128),
    /// Of a format with types, so it is not a number whatever it looks like. Empty if the value is missing.
    Text(Cow<'a, str>),
    /// Of a format without.
    Untyped(&'a str),
}

impl Cell<'_> {
    #[expect(clippy::cast_precision_loss, reason = "features are doubles")]
    fn number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Whole(number) => Some(*number as f64),
            Self::Text(_) => None,
            Self::Untyped(text) if text.eq_ignore_ascii_case("true") => Some(1.0),
            Self::Untyped(text) if text.eq_ignore_ascii_case("false") => Some(0.0),
            Self::Untyped(text) => text.parse().ok(),
        }
    }

    fn text(&self) -> Result<Cow<'_, str>> {
        let text: Cow<str> = match self {
            Self::Number(number) if number.is_nan() => "".into(),
            Self::Number(number) => (number + 0.0).to_string().into(),
            Self::Whole(number) => number.to_string().into(),
            Self::Text(text) => text.as_ref().into(),
            Self::Untyped(text) => (*text).into(),
        };
        ensure!(!text.is_empty(), "the value is missing");
        Ok(text)
    }

    fn finite(&self, way_out: &str) -> Result<f64> {
        match self.number() {
            Some(number) if number.is_finite() => Ok(number),
            Some(number) => bail!("the value is {number}, so it is missing or not finite"),
            None => bail!("{:?} is not a number{way_out}", self.text()?),
        }
    }
}

enum Column {
    Ignored,
    Feature,
    /// Each category has a code, in the order of first sight.
    Categorical {
        categories: BTreeMap<String, usize>,
        codes: Vec<i64>,
    },
    /// Whether it holds numbers is known only at the end.
    Target {
        cells: Vec<Cell<'static>>,
        spellings: Vec<String>,
    },
}

pub struct Table {
    wanted: Columns,
    columns: Vec<(String, Column)>,
    rows: Vec<Row>,
    /// The features that are numbers, row after row. Only the latest are not yet in a tensor.
    chunks: Vec<Tensor>,
    latest: Vec<f64>,
}

impl Table {
    pub fn new(header: &[&str], wanted: &Columns) -> Result<Self> {
        let Columns { targets, categorical, ignored } = wanted;
        for (parameter, names) in [("target", targets), ("categorical", categorical), ("ignore", ignored)] {
            if let Some(name) = names.iter().find(|name| !header.contains(&name.as_str())) {
                let hint = if header.len() == 1 { "; if another character divides them, set delimiter" } else { "" };
                bail!(
                    "it has no column {name:?} for the parameter {parameter}. Its columns are {}{hint}",
                    listed(header)
                );
            }
        }
        let mut seen = BTreeSet::new();
        let mut columns = Vec::new();
        for (place, name) in header.iter().map(|name| (*name).to_owned()).enumerate() {
            // pandas and R write their row numbers so. In a file that is sorted by label, they give the label away.
            let is_index =
                (place == 0 && name.is_empty()) || name.starts_with("Unnamed: 0") || name.starts_with("__index_level_");
            let column = if targets.contains(&name) {
                Column::Target { cells: Vec::new(), spellings: Vec::new() }
            } else if is_index || ignored.contains(&name) {
                Column::Ignored
            } else if categorical.contains(&name) {
                Column::Categorical { categories: BTreeMap::new(), codes: Vec::new() }
            } else {
                Column::Feature
            };
            ensure!(
                matches!(column, Column::Ignored) || seen.insert(name.clone()),
                "it has two columns called {name:?}"
            );
            columns.push((name, column));
        }
        Ok(Self { wanted: wanted.clone(), columns, rows: Vec::new(), chunks: Vec::new(), latest: Vec::new() })
    }

    pub fn uses(&self, column: usize) -> bool {
        !matches!(self.columns[column].1, Column::Ignored)
    }

    /// `cells` has one for each column that the table [uses](Self::uses).
    pub fn push<'a>(&mut self, row: Row, cells: impl Iterator<Item = Cell<'a>>) -> Result<()> {
        let used = self.columns.iter_mut().filter(|(_, column)| !matches!(column, Column::Ignored));
        for ((name, column), cell) in used.zip(cells) {
            column.push(&cell, &mut self.latest).with_context(|| row.at(name))?;
        }
        self.rows.push(row);
        if self.latest.len() >= CHUNK {
            self.chunks.push(Tensor::from_slice(&self.latest));
            self.latest.clear();
            // They are joined in the end, which takes as much again.
            memory::ensure_room(((self.chunks.len() + 2) * CHUNK) as u64 * DOUBLE)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Contents> {
        let count = signed(self.rows.len());
        ensure!(count > 0, "it has no rows");
        let targets = self.targets()?;
        let plain = self.columns.iter().filter(|(_, column)| matches!(column, Column::Feature));
        let mut features: Vec<_> = plain.map(|(name, _)| name.clone()).collect();
        let (width, mut ones) = (signed(features.len()), Vec::new());
        for (name, column) in &self.columns {
            let Column::Categorical { categories, codes } = column else { continue };
            let mut places = vec![0; categories.len()];
            for (category, code) in categories {
                places[*code] = signed(features.len());
                features.push(format!("{name}={category}"));
            }
            ones.push(Tensor::from_slice(&places).index_select(0, &Tensor::from_slice(codes)));
        }
        ensure!(!features.is_empty(), "it has no column left for features");

        memory::ensure_room((self.rows.len() * features.len()) as u64 * DOUBLE)?;
        let mut inputs = Tensor::f_zeros([count, signed(features.len())], (Kind::Double, Device::Cpu))?;
        self.chunks.push(Tensor::from_slice(&self.latest));
        let mut first = 0;
        for chunk in self.chunks.into_iter().filter(|chunk| chunk.numel() > 0) {
            let rows = signed(chunk.numel()) / width;
            inputs.narrow(0, first, rows).narrow(1, 0, width).f_copy_(&chunk.view([rows, width]))?;
            first += rows;
        }
        for places in ones {
            let _ = inputs.f_scatter_value_(1, &places.unsqueeze(1), 1.0)?;
        }
        let train = Part { inputs, targets, places: Places::Table { rows: self.rows, columns: self.wanted.targets } };
        Ok(Contents { train, validation: None, test: None, indicators: signed(features.len()) - width, features })
    }

    fn targets(&mut self) -> Result<Values> {
        let mut numbers = Vec::new();
        for name in &self.wanted.targets {
            let found = self.columns.iter_mut().find(|(own, _)| own == name);
            let Some((_, Column::Target { cells, spellings })) = found else { continue };
            // A few words among numbers, such as NA, are mistakes and not classes.
            let is_text = cells.iter().filter(|cell| cell.number().is_none()).count() * 2 > cells.len();
            if self.wanted.targets.len() == 1 && (is_text || self.wanted.categorical.contains(name)) {
                return Ok(Values::Text(std::mem::take(spellings)));
            }
            let way_out = ", as the other targets are. If they are names of classes, list the column under categorical";
            let each =
                cells.iter().zip(&self.rows).map(|(cell, row)| cell.finite(way_out).with_context(|| row.at(name)));
            numbers.push(Tensor::from_slice(&each.collect::<Result<Vec<_>>>()?));
        }
        Ok(Values::Numbers(Tensor::f_stack(&numbers, 1)?))
    }
}

impl Column {
    fn push(&mut self, cell: &Cell, features: &mut Vec<f64>) -> Result<()> {
        match self {
            Self::Ignored => {}
            Self::Feature => features
                .push(cell.finite(". Mend it; or if the column holds names, list it under categorical or ignore")?),
            Self::Categorical { categories, codes } => {
                let next = categories.len();
                codes.push(signed(*categories.entry(cell.text()?.into()).or_insert(next)));
                ensure!(
                    categories.len() <= MAX_CATEGORIES,
                    "the column has over {MAX_CATEGORIES} categories; list it under ignore"
                );
            }
            Self::Target { cells, spellings } => {
                let text = cell.text()?.into_owned();
                cells.push(cell.number().map_or_else(|| Cell::Text(text.clone().into()), Cell::Number));
                spellings.push(text);
            }
        }
        Ok(())
    }
}
