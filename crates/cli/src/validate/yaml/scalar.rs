//! What unquoted text means to kubectl: YAML 1.1, with Go's numbers.

use serde_json::Value;

/// The error is for a value that JSON can't hold.
pub(super) fn resolve(text: &str) -> Result<Value, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ if is_not_finite(text) => {
            return Err(format!("{text} can't be sent as JSON; use a finite number, or put it in quotes"));
        }
        _ => number(text).map_or_else(|| text.into(), as_sent),
    })
}

/// Any tag but these four makes text of it.
pub(super) fn resolve_tagged(text: &str, tag: &str) -> Result<Value, String> {
    let (fits, expected) = match tag.strip_prefix("tag:yaml.org,2002:") {
        Some("bool") => (resolve(text)?.is_boolean(), "a boolean"),
        Some("int") => (number(text).is_some_and(|number| !number.is_f64()), "an integer"),
        Some("float") => (resolve(text)?.is_number(), "a float"),
        Some("null") => (resolve(text)?.is_null(), "null"),
        _ => return Ok(text.into()),
    };
    if fits { resolve(text) } else { Err(format!("not YAML: invalid value: string {text:?}, expected {expected}")) }
}

/// On its way through Go, a whole float becomes an integer, and an integer of more than 63 bits a float.
pub(super) fn as_sent(value: Value) -> Value {
    match value {
        Value::Number(number) if !number.is_i64() => {
            let float = number.as_f64().unwrap_or_default();
            float.to_string().parse::<i64>().map_or_else(|_| float.into(), Value::from)
        }
        Value::Array(items) => items.into_iter().map(as_sent).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, field)| (key, as_sent(field))).collect(),
        other => other,
    }
}

fn is_not_finite(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    matches!(unsigned, ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN")
}

fn number(text: &str) -> Option<Value> {
    let digits = text.replace('_', "");
    match text.chars().next()? {
        '0'..='9' | '+' | '-' => integer(&digits).or_else(|| float(&digits)),
        '.' if has_underscores_only_between_digits(text) => float(&digits),
        _ => None,
    }
}

fn integer(text: &str) -> Option<Value> {
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    // Go's library takes a sign after 0b, and nowhere else after a prefix.
    if digits.starts_with(['+', '-']) && !text.starts_with("0b") {
        return None;
    }
    let signed = i64::from_str_radix(&format!("{sign}{digits}"), radix).ok().map(Value::from);
    signed.or_else(|| u64::from_str_radix(digits, radix).ok().filter(|_| sign.is_empty()).map(Value::from))
}

/// Rust's syntax is Go's, apart from the words for what isn't finite.
fn float(text: &str) -> Option<Value> {
    text.parse::<f64>().ok().filter(|float| float.is_finite()).map(Value::from)
}

fn has_underscores_only_between_digits(text: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    text.match_indices('_').all(|(at, _)| text[..at].ends_with(is_digit) && text[at + 1..].starts_with(is_digit))
}
