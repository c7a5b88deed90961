//! What the other tests take for granted.

use std::thread;

use cultivar_e2e::{Backend, Sandbox};

#[test]
fn a_key_that_appears_while_it_is_read_is_missing_or_whole_and_an_empty_one_is_not_missing() {
    let sandbox = Sandbox::on(Backend::S3, "harness");
    let store = &sandbox.store;
    let keys: Vec<_> = (0..10).map(|index| format!("folder/{index}")).collect();

    for key in &keys {
        thread::scope(|scope| {
            let writer = scope.spawn(|| store.write(key, b"whole"));
            while !writer.is_finished() {
                let seen = store.try_read(key);
                assert!(matches!(seen.as_deref(), None | Some(b"whole")), "{key} was read as {seen:?}");
            }
        });
        assert_eq!(store.read(key), "whole");
    }
    assert_eq!(store.list(""), keys);

    store.write("folder-2/empty", b"");
    assert_eq!(store.try_read("folder-2/empty"), Some(Vec::new()));
    assert_eq!(store.try_read("folder-2/missing"), None);
    assert_eq!(store.list("folder").len(), keys.len());
}
