//! Numbers as programs print them.

use cultivar_model::metric_value;
use serde_json::Value;

/// What PyTorch, NumPy, JAX and TensorFlow print around a scalar, in lower case and without a width.
const WRAPPERS: [&str; 9] = ["tensor", "array", "devicearray", "float", "bfloat", "double", "int", "uint", "decimal"];

/// The number that is all of the text.
pub fn whole(text: &str) -> Option<Value> {
    leading(text.trim()).filter(|(_, rest)| matches!(*rest, "" | "." | ",")).map(|(value, _)| value)
}

/// The number that the text begins with, and what follows it.
pub fn leading(text: &str) -> Option<(Value, &str)> {
    wrapped(text).or_else(|| enclosed(text))
}

/// `tensor(0.5, device='cuda:0')`, `np.float64(0.5)`.
fn wrapped(text: &str) -> Option<(Value, &str)> {
    let call = text.trim_start_matches(|next: char| next.is_ascii_alphanumeric() || next == '.');
    let inside = call.strip_prefix('(')?;
    let name = text[..text.len() - call.len()].rsplit('.').next()?.trim_end_matches(|last: char| last.is_ascii_digit());
    WRAPPERS.iter().find(|wrapper| wrapper.eq_ignore_ascii_case(name))?;
    let (value, rest) = enclosed(inside)?;
    let mut depth = 1;
    let end = rest.find(|next| {
        depth += i32::from(next == '(') - i32::from(next == ')');
        depth == 0
    });
    Some((value, end.map_or("", |end| &rest[end + 1..])))
}

/// `'0.5'`, as Hugging Face's Trainer prints it, and `[0.5]`.
fn enclosed(text: &str) -> Option<(Value, &str)> {
    let closing = match text.chars().next()? {
        quote @ ('\'' | '"') => quote,
        '[' => ']',
        _ => return bare(text),
    };
    let (value, rest) = bare(text[1..].trim_start())?;
    Some((value, rest.trim_start().strip_prefix(closing)?))
}

fn bare(text: &str) -> Option<(Value, &str)> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let word = ["infinity", "inf", "nan"].into_iter().find_map(|word| {
        unsigned
            .split_at_checked(word.len())
            .filter(|(start, _)| start.eq_ignore_ascii_case(word))
            .map(|(_, rest)| rest)
    });
    let rest = word.or_else(|| after_decimal(unsigned))?;
    let number = text[..text.len() - rest.len()].replace(',', "");
    let value = match number.parse::<i64>() {
        Ok(integer) => integer.into(),
        // What overflows, such as the commit `12e3456`, was never a number.
        Err(_) => metric_value(number.parse().ok().filter(|float: &f64| float.is_finite() || word.is_some())?),
    };
    let mut following = rest.chars();
    match (following.next(), following.next()) {
        // A progress bar.
        (Some('%'), Some('|')) => None,
        (Some('%'), _) => Some((value, &rest[1..])),
        // A unit, a word, a fraction, a time, a date, a version or a list.
        (Some(next), _) if next.is_ascii_alphanumeric() || next == '_' => None,
        (Some('/' | ':' | '-' | '.' | ','), Some('0'..='9')) => None,
        _ => Some((value, rest)),
    }
}

fn after_decimal(text: &str) -> Option<&str> {
    let mut rest = after_digits(text);
    let mut digits = text.len() - rest.len();
    // `12,345`, but not `0,345`.
    while (1..=3).contains(&digits)
        && !text.starts_with('0')
        && let Some(group) = rest.strip_prefix(',').filter(|group| group.len() - after_digits(group).len() == 3)
    {
        rest = after_digits(group);
    }
    if let Some(fraction) = rest.strip_prefix('.') {
        rest = after_digits(fraction);
        digits += fraction.len() - rest.len();
    }
    if let Some(exponent) = rest.strip_prefix(['e', 'E']).map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest))
        && after_digits(exponent).len() < exponent.len()
    {
        rest = after_digits(exponent);
    }
    (digits > 0).then_some(rest)
}

fn after_digits(text: &str) -> &str {
    text.trim_start_matches(|next: char| next.is_ascii_digit())
}
