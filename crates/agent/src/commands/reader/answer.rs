//! What `stored` and `tail` give back for the reader to write to the plugin.

use cultivar_protocol::reader::Reply;

/// A reply, and the bytes that follow it.
pub type Answer = (Reply, Vec<u8>);
