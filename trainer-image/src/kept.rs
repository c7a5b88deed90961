//! What a process keeps from one trial to the next.

/// One costly value, such as a data set on its device. Declare it outside of [`run`](crate::run).
#[derive(Debug)]
pub struct Kept<K, V>(Option<(K, V)>);

impl<K, V> Default for Kept<K, V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: PartialEq, V> Kept<K, V> {
    /// The value for `key`, which is made unless the last call had the same key.
    ///
    /// The key must hold all that the value depends on, and trials must not change the value.
    pub fn get<E>(&mut self, key: K, make: impl FnOnce(&K) -> Result<V, E>) -> Result<&V, E> {
        // Another key's value goes first: there may be no room for two.
        let kept = self.0.take().filter(|(kept, _)| *kept == key);
        let value = match kept {
            Some((_, value)) => value,
            None => make(&key)?,
        };
        Ok(&self.0.insert((key, value)).1)
    }
}
