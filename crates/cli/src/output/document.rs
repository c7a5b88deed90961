//! JSON and YAML that are safe on a terminal, and that every reader takes for the same values.

use std::fmt::Write;

use serde_json::Value;

use crate::terminal::steers;

pub fn json(value: &Value) -> String {
    escape_controls(format!("{value:#}\n"))
}

/// Without a line end.
pub fn json_line(value: &Value) -> String {
    escape_controls(value.to_string())
}

/// JSON itself only has the ASCII ones escaped. The others can be nowhere but in a string.
fn escape_controls(json: String) -> String {
    let is_unwanted = |it: char| !it.is_ascii_whitespace() && (steers(it) || matches!(it, '\u{fffe}' | '\u{ffff}'));
    if !json.contains(is_unwanted) {
        return json;
    }
    json.chars().fold(String::new(), |mut escaped, character| {
        let _ = if is_unwanted(character) {
            write!(escaped, "\\u{:04x}", u32::from(character))
        } else {
            escaped.write_char(character)
        };
        escaped
    })
}

/// serde's emitter writes YAML 1.2. kubectl and PyYAML read 1.1, where its `on` is a boolean and its `1e-7` is text.
pub fn yaml(value: &Value) -> String {
    let mut text = block(value).join("\n");
    text.push('\n');
    text
}

fn block(value: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    match value {
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                let marks = std::iter::once("- ").chain(std::iter::repeat("  "));
                lines.extend(marks.zip(block(item)).map(|(mark, line)| format!("{mark}{line}")));
            }
        }
        Value::Object(entries) if !entries.is_empty() => {
            for (key, inner) in entries {
                let indent = match inner {
                    Value::Array(items) if !items.is_empty() => "",
                    Value::Object(entries) if !entries.is_empty() => "  ",
                    _ => {
                        lines.push(format!("{}: {}", text(key), scalar(inner)));
                        continue;
                    }
                };
                lines.push(format!("{}:", text(key)));
                lines.extend(block(inner).into_iter().map(|line| format!("{indent}{line}")));
            }
        }
        _ => lines.push(scalar(value)),
    }
    lines
}

fn scalar(value: &Value) -> String {
    match value {
        Value::String(string) => text(string),
        Value::Number(number) => match number.to_string().split_once('e') {
            Some((digits, exponent)) => {
                let point = if digits.contains('.') { "" } else { ".0" };
                format!("{digits}{point}e{}{exponent}", if exponent.starts_with(['-', '+']) { "" } else { "+" })
            }
            None => number.to_string(),
        },
        other => other.to_string(),
    }
}

fn text(string: &str) -> String {
    const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_plain = string.starts_with(|first: char| first.is_ascii_alphabetic())
        && string.chars().all(|it| it.is_ascii_alphanumeric() || matches!(it, '_' | '-' | '.' | '/'))
        && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(string));
    if is_plain { string.to_owned() } else { json_line(&string.into()) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_text_comes_back_unchanged_and_reaches_no_terminal_raw() {
        let texts =
            ["", "a: b", "- c", "#", "1", "0x1f", "~", "\u{1b}[2J\u{7f}\u{85}\u{9b}\u{202e}\u{2028}", "a\nb", "損😀"];
        let keyed: serde_json::Map<_, _> = texts.iter().map(|&text| (text.to_owned(), json!([text]))).collect();
        let value = json!([keyed, [[], {}, [1, [2.5e300]]], {"a": {"b": null}}]);
        assert_eq!(serde_json::from_str::<Value>(&json(&value)).unwrap(), value);
        assert_eq!(serde_yaml::from_str::<Value>(&yaml(&value)).unwrap(), value);
        assert!(!(json(&value) + &yaml(&value)).contains(|character| character != '\n' && steers(character)));
    }

    #[test]
    fn yaml_means_the_same_to_kubectl_and_python() {
        let value = json!({"lr": 1e-7, "n": "off", "trials": [{"name": "tour-1", "phase": "Running"}]});
        assert_eq!(yaml(&value), "lr: 1.0e-7\n\"n\": \"off\"\ntrials:\n- name: tour-1\n  phase: Running\n");
    }
}
