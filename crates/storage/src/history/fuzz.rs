//! Any row, and any line found in a store, passes through the result files' codecs.

use cultivar_model::{
    Params,
    results::{
        Row,
        json::{STANDARD, decode, encode, fields},
        table::{Columns, as_text},
    },
};
use proptest::prelude::*;
use serde_json::json;

use crate::fuzz;

proptest! {
    #![proptest_config(fuzz::config())]

    #[test]
    fn a_fuzzed_line_is_left_out_or_can_be_written_again(line in fuzz::spoiled(json!({
        "training_iteration": 1, "timestamp": 2, "time_this_iter_s": 0.5, "config": {}, "loss": 1, "metrics/date": 1,
    }))) {
        if let Some(row) = decode(&line) {
            let again = decode(&encode(&fields("tour-0", &row, 0), &row.params)).unwrap();
            prop_assert_eq!((again.iteration, again.metrics, again.params), (row.iteration, row.metrics, row.params));
        }
    }

    #[test]
    fn a_row_comes_back_under_fuzzed_metric_names(
        metrics in prop::collection::btree_map(
            "(metrics/){0,2}(config|date|training_iteration|timestamp|loss|\\PC{0,3})",
            any::<f64>().prop_map(cultivar_protocol::metric_value),
            0..8,
        ),
        iteration: u64,
        at: u32,
        duration: u32,
    ) {
        let params = Params::from([("lr".into(), json!(1.0)), ("layers".into(), json!([1, null]))]);
        let row = Row { iteration, metrics, params, at_ms: u64::from(at) * 1000, duration_ms: duration.into() };
        prop_assert_eq!(decode(&encode(&fields("tour-0", &row, 0), &row.params)), Some(row));
    }
}

proptest! {
    #![proptest_config(fuzz::config())]

    #[test]
    fn fuzzed_names_and_text_keep_to_their_own_cells(name in fuzz::any_text(), text in fuzz::any_text()) {
        let mut columns = Columns::default();
        let full = columns.encode(&vec![(name.as_str().into(), json!(text))]);
        let file = [columns.header(), columns.encode(&Vec::new()), full].concat();
        let records = csv::ReaderBuilder::new().has_headers(false).from_reader(&*file).into_records();
        let last: Vec<_> = records.map(|record| record.unwrap()[STANDARD.len()].to_owned()).collect();
        prop_assert_eq!(last, [as_text(&name), "".into(), as_text(&text)]);
    }
}
