//! The parsers of this crate, on random input.

use std::{sync::LazyLock, time::Duration};

use cultivar_api::{ByteSize, ExperimentSpec, TimeSpan};
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};
use regex::Regex;
use serde_json::{from_value, json};

const SIZE_UNITS: [(&str, u64); 5] = [("", 1), ("k", 1000), ("Ki", 1 << 10), ("G", 1_000_000_000), ("Ti", 1 << 40)];
const TIME_UNITS: [(&str, u64); 5] = [("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000), ("d", 86_400_000)];

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{params\.([^}]*)\}").unwrap());

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn fuzzed_text_that_is_read_as_a_unit_keeps_its_spelling(text in r"[0-9.+eEkKMGPimsdh é-]{0,44}|[0-9]{1,44}[GP]i?") {
        if let Ok(size) = from_value::<ByteSize>(json!(text)) {
            prop_assert_eq!(json!(size), json!(text));
        }
        if let Ok(span) = from_value::<TimeSpan>(json!(text)) {
            prop_assert_eq!(json!(span), json!(text));
        }
    }

    /// Otherwise an Experiment that the API server took would be unreadable.
    #[test]
    fn fuzzed_sizes_that_the_crd_accepts_are_read(text in "[0-9]{1,15}([.][0-9]{1,14})?(k|Ki|[MGTP]i?)?") {
        prop_assert!(text.parse::<ByteSize>().is_ok());
    }

    #[test]
    fn fuzzed_sizes_have_their_value(whole in 0..1_000_000_u64, hundredths in 0..100_u64, unit in select(&SIZE_UNITS)) {
        let size: ByteSize = format!("{whole}.{hundredths:02}{}", unit.0).parse().unwrap();
        prop_assert_eq!(size.bytes(), whole * unit.1 + hundredths * unit.1 / 100);
    }

    #[test]
    fn fuzzed_durations_are_the_sum_of_their_parts(
        parts in prop::collection::vec((0..10_000_000_u64, select(&TIME_UNITS)), 1..5),
    ) {
        let text = parts.iter().map(|(count, unit)| format!("{count}{}", unit.0)).collect::<Vec<_>>().concat();
        let milliseconds = parts.iter().map(|(count, unit)| count * unit.1).sum();
        prop_assert_eq!(from_value::<TimeSpan>(json!(text)).unwrap().duration(), Duration::from_millis(milliseconds));
    }

    #[test]
    fn fuzzed_arguments_are_refused_only_for_a_placeholder_that_names_nothing(
        text in r"(\$\{params\.|\$\{params\.a\}|\}|a|é|\$|\{){0,8}",
    ) {
        let template = json!({"spec": {"containers": [{"name": "trainer", "command": [text]}]}});
        let spec = json!({"parameters": [{"name": "a", "value": 1}], "workers": {"template": template}});
        let unknown = from_value::<ExperimentSpec>(spec).unwrap().validate().err().map(|error| error.unknown_parameter);

        let expected = PLACEHOLDER.captures_iter(&text).map(|found| found[1].to_owned()).find(|name| name != "a");
        prop_assert_eq!(unknown, expected.map(Some));
    }
}
