//! What the trials were started with, so that a reader of the page can run them again.

use cultivar_api::Experiment;
use cultivar_model::Revision;
use cultivar_model::text::WITHHELD;
use serde::Serialize;

/// How the names of flags and variables end whose values don't belong on a page that is passed around.
const SECRET_NAMES: [&str; 7] = ["token", "secret", "password", "passwd", "apikey", "accesskey", "secretkey"];

#[derive(Serialize)]
pub struct Launch<'a> {
    image: Option<&'a str>,
    /// With its arguments, as a shell takes it.
    command: Option<String>,
    setup: Option<String>,
    /// The digest of the shipped folder.
    code: Option<&'a str>,
    /// As text, because JavaScript would round it.
    seed: Option<String>,
    revision: Option<Code<'a>>,
}

#[derive(Serialize, PartialEq)]
pub struct Code<'a> {
    name: String,
    image: Option<&'a str>,
    digest: Option<&'a str>,
}

impl<'a> Code<'a> {
    pub fn unrecorded() -> Self {
        Self { name: Revision::unrecorded().to_string(), image: None, digest: None }
    }

    pub fn of(revision: &'a Revision) -> Self {
        Self { name: revision.to_string(), image: revision.image.as_deref(), digest: revision.digest.as_deref() }
    }
}

impl<'a> Launch<'a> {
    pub fn of(experiment: &'a Experiment) -> Self {
        let (spec, status) = (&experiment.spec, experiment.status.as_ref());
        let container = &spec.workers.template["spec"]["containers"][0];
        let words = ["command", "args"].into_iter().filter_map(|field| container[field].as_array()).flatten();
        Self {
            image: container["image"].as_str(),
            command: command_line(words.filter_map(|word| word.as_str())),
            setup: command_line(spec.workers.setup.iter().map(String::as_str)),
            code: spec.code.as_ref().map(|code| code.digest.as_str()),
            seed: status.and_then(|status| status.seed).map(|seed| seed.to_string()),
            revision: status.and_then(|status| status.revision.as_ref()).map(Code::of),
        }
    }
}

fn command_line<'a>(words: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut is_value = false;
    // A word may be a whole script.
    let mut censor = |word: &str| -> String {
        word.split_inclusive(char::is_whitespace).map(|piece| censored(piece, &mut is_value)).collect()
    };
    let quoted: Vec<_> = words.map(|word| quote(&censor(word))).collect();
    (!quoted.is_empty()).then(|| quoted.join(" "))
}

/// `is_value` tells whether the piece before was a secret's flag.
fn censored(piece: &str, is_value: &mut bool) -> String {
    let (text, space) = piece.split_at(piece.trim_end().len());
    if text.is_empty() {
        return piece.to_owned();
    }
    if std::mem::take(is_value) && !text.starts_with("--") {
        return format!("{WITHHELD}{space}");
    }
    if let Some((equals, _)) = text.match_indices('=').find(|(at, _)| names_a_secret(&text[..*at])) {
        return format!("{}={WITHHELD}{space}", &text[..equals]);
    }
    *is_value = text.starts_with('-') && !text.contains('=') && names_a_secret(text);
    let login = text.split_once("://").and_then(|(scheme, rest)| {
        let at = rest.split('/').next()?.rfind('@')?;
        Some(format!("{scheme}://{WITHHELD}{}{space}", &rest[at..]))
    });
    login.unwrap_or_else(|| piece.to_owned())
}

fn names_a_secret(name: &str) -> bool {
    let letters = name.to_lowercase().replace(['-', '_'], "");
    SECRET_NAMES.iter().any(|secret| letters.ends_with(secret))
}

fn quote(word: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || "-_=./:,@+%".contains(character);
    if word == WITHHELD || (!word.is_empty() && word.chars().all(is_plain)) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(words: &[&str]) -> String {
        command_line(words.iter().copied()).unwrap()
    }

    #[test]
    fn a_shell_gets_the_same_words_back() {
        let words = ["python", "--lr=${params.lr}", "it's", "", "a  b\nc", "--max-tokens", "9", "--tokenizer=gpt2"];
        assert_eq!(shlex::split(&line(&words)).unwrap(), words);
    }

    #[test]
    fn what_is_named_as_a_secret_is_withheld() {
        assert_eq!(
            line(&["t", "--hf-token", "x", "--api_key=x", "y"]),
            "t --hf-token <withheld> '--api_key=<withheld>' y"
        );
        assert_eq!(
            line(&["sh", "-c", "HF_TOKEN=x t --password  x https://me:x@host/a@b http://host/?a=1&token=x"]),
            "sh -c 'HF_TOKEN=<withheld> t --password  <withheld> https://<withheld>@host/a@b http://host/?a=1&token=<withheld>'"
        );
    }
}
