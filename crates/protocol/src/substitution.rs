//! Replaces `${params.<name>}` in a pod template: arguments, variables, images and resources.

use std::borrow::Cow;

use serde_json::Value;

use crate::Params;

pub const OPENING: &str = "${params.";

/// A parameter as a process sees it: strings bare, other values as JSON.
pub fn render(value: &Value) -> Cow<'_, str> {
    value.as_str().map_or_else(|| value.to_string().into(), Cow::from)
}

/// One pass, so a value that looks like a placeholder stays as it is. Fails with a name that the trial lacks.
pub fn substitute<'a>(mut text: &'a str, params: &Params) -> Result<String, &'a str> {
    let mut result = String::with_capacity(text.len());
    while let Some((before, placeholder)) = text.split_once(OPENING)
        && let Some((name, after)) = placeholder.split_once('}')
    {
        result.push_str(before);
        result.push_str(&render(params.get(name).ok_or(name)?));
        text = after;
    }
    Ok(result + text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn params(object: Value) -> Params {
        serde_json::from_value(object).unwrap()
    }

    #[test]
    fn strings_arrive_bare_and_other_values_as_json() {
        let params = params(json!({"n": 32, "lr": 1.0, "act": "re lu", "sizes": [1, "a"], "decay": null}));
        let text = "${params.n} ${params.lr}${params.act} --sizes=${params.sizes},${params.decay}";
        assert_eq!(substitute(text, &params).unwrap(), r#"32 1.0re lu --sizes=[1,"a"],null"#);
    }

    #[test]
    fn shell_syntax_is_left_alone() {
        for text in ["$HOME ${HOME} $(date) $$ ${params} ${params:-x}", "${params.open", "$params.n}"] {
            assert_eq!(substitute(text, &params(json!({"n": 1}))).unwrap(), text);
        }
    }

    #[test]
    fn an_absent_parameter_is_named() {
        assert_eq!(substitute("${params.n}${params.m}", &params(json!({"n": 1}))), Err("m"));
    }

    proptest! {
        #[test]
        fn a_value_is_never_read_again(value in r"(\$\{params\.a\}|\$\{params\.|\}|.){0,8}") {
            let result = substitute("<${params.a}${params.a}>", &params(json!({"a": value})));
            prop_assert_eq!(result, Ok(format!("<{value}{value}>")));
        }
    }
}
