//! A table in a Parquet file.

use std::{fs::File, path::Path, sync::Arc};

use anyhow::{Context, Result, bail};
use parquet::{
    file::reader::{FileReader, SerializedFileReader},
    record::Field,
    schema::types::Type,
};

use super::{
    contents::{Contents, Row},
    table::{Cell, Columns, Table},
};

pub fn read(path: &Path, wanted: &Columns) -> Result<Contents> {
    let reader = SerializedFileReader::new(File::open(path)?).context("it is not a whole Parquet file")?;
    let schema = reader.metadata().file_metadata().schema();
    let fields = schema.get_fields();
    let mut table = Table::new(&fields.iter().map(|field| field.name()).collect::<Vec<_>>(), wanted)?;
    let used = fields.iter().enumerate().filter(|(column, _)| table.uses(*column));
    let used: Vec<_> = used.map(|(_, field)| Arc::clone(field)).collect();
    if let Some(field) = used.iter().find(|field| field.is_group()) {
        bail!("column {:?} holds lists or records; spread it over columns, or list it under ignore", field.name());
    }
    let projection = Type::group_type_builder(schema.name()).with_fields(used).build()?;
    for (index, record) in reader.get_row_iter(Some(projection))?.enumerate() {
        let row = Row::Index(index);
        let record = record.with_context(|| format!("it is damaged at {row}"))?;
        table.push(row, record.get_column_iter().map(|(_, field)| cell(field)))?;
    }
    table.finish()
}

fn cell(field: &Field) -> Cell<'_> {
    Cell::Number(match *field {
        Field::Null => return Cell::Text("".into()),
        Field::Str(ref text) => return Cell::Text(text.into()),
        Field::Bool(value) => value.into(),
        Field::Byte(value) => value.into(),
        Field::Short(value) => value.into(),
        Field::Int(value) => value.into(),
        Field::Long(value) => return Cell::Whole(value.into()),
        Field::UByte(value) => value.into(),
        Field::UShort(value) => value.into(),
        Field::UInt(value) => value.into(),
        Field::ULong(value) => return Cell::Whole(value.into()),
        Field::Float16(value) => value.into(),
        Field::Float(value) => value.into(),
        Field::Double(value) => value,
        Field::Decimal(_) => field.to_string().parse().unwrap_or(f64::NAN),
        _ => return Cell::Text(field.to_string().into()),
    })
}
