//! What every format is read into, and how a value's place in the file is named.

use tch::Tensor;

pub struct Contents {
    pub train: Part,
    pub validation: Option<Part>,
    pub test: Option<Part>,
    /// A table's. Arrays have no names.
    pub features: Vec<String>,
    /// So many of the last features are 0 or 1 for a category, and are not scaled.
    pub indicators: i64,
}

impl Contents {
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        [&self.train].into_iter().chain(&self.validation).chain(&self.test)
    }
}

pub struct Part {
    /// All finite: a row of features for each example, or an image with its channel last.
    pub inputs: Tensor,
    pub targets: Values,
    pub places: Places,
}

pub enum Values {
    /// Finite doubles, a row for each example.
    Numbers(Tensor),
    Text(Vec<String>),
}

/// Where the targets stand in the file.
pub enum Places {
    Array(String),
    Table { rows: Vec<Row>, columns: Vec<String> },
}

impl Places {
    pub fn of(&self, row: usize, column: usize) -> String {
        match self {
            Self::Array(name) => format!("array {name}, {}, column {column}", Row::Index(row)),
            Self::Table { rows, columns } => rows[row].at(&columns[column]),
        }
    }
}

/// A row, as the tools for its format number it.
#[derive(Clone, Copy)]
pub enum Row {
    Index(usize),
    Spreadsheet(u64),
}

impl Row {
    pub fn at(self, column: &str) -> String {
        format!("{self}, column {column:?}")
    }
}

impl std::fmt::Display for Row {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Index(row) => write!(f, "row {row} (counting from 0)"),
            Self::Spreadsheet(row) => write!(f, "row {row} (the header is row 1)"),
        }
    }
}

pub fn signed(count: usize) -> i64 {
    i64::try_from(count).unwrap_or(i64::MAX)
}

/// Up to ten, for a message.
pub fn listed<T: std::fmt::Debug>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(10).map(|name| format!("{name:?}")).collect();
    match names.count() {
        0 if shown.is_empty() => "none".into(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
