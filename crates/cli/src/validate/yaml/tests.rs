use std::{
    io::{Seek, Write},
    net::TcpListener,
    process::Command,
};

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use super::{read, scalar::as_sent};

const HEAD: &str = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n";
const JSON_HEAD: &str = r#""apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}"#;

/// Each document's `spec`, unless the file is refused.
fn ours(file: &[u8]) -> Option<Vec<Value>> {
    read(file).into_iter().map(|document| Some(document.ok()?.value["spec"].take())).collect()
}

/// The same from the real kubectl, which `./dev test` puts on PATH.
fn kubectls(file: &[u8]) -> Option<Vec<Value>> {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(file).and_then(|()| input.rewind()).unwrap();
    // With --local it calls no server, and this one makes sure that it could call no real one.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let output = Command::new("kubectl")
        .args(["label", "--local", "--filename=-", "--output=json", "--kubeconfig=/dev/null", "seen=yes"])
        .arg(format!("--server=http://{}", server.local_addr().unwrap()))
        .stdin(input)
        .output()
        .expect("kubectl is on PATH");
    let objects = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    output.status.success().then(|| objects.map(|object| as_sent(object.unwrap()["spec"].take())).collect())
}

fn with_spec(spec: &str) -> Vec<u8> {
    format!("{HEAD}spec:\n{spec}").into_bytes()
}

#[track_caller]
fn assert_all_agree(files: impl IntoIterator<Item = Vec<u8>>, are_read: bool) {
    let disagreement = |file: Vec<u8>| {
        let (ours, kubectls) = (ours(&file), kubectls(&file));
        let file = String::from_utf8_lossy(&file);
        (ours != kubectls || ours.is_some() != are_read)
            .then(|| format!("{file:?}\n  ours:    {}\n  kubectl: {}", json!(ours), json!(kubectls)))
    };
    let disagreements: Vec<_> = files.into_iter().filter_map(disagreement).collect();
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

#[test]
fn every_short_number_and_every_special_word_means_what_it_does_to_kubectl() {
    let words = "y Y yes Yes YES yEs n N no No NO on On ON oN off Off OFF true True TRUE tRUE false False FALSE ~ null \
        Null NULL nULL None nan inf -inf +inf NaN Infinity .iNf 1e-4 1E+4 1.0e3 1_000 1__0.5_ .5_0 .5e1_0 0o17 0O17 017 \
        019 0x1F 0X_f -0x1f 0x1p3 0b-11 -0b-1 1:30 190:20:30 2024-01-02 2024-01-02T03:04:05Z 1,5 1e999 1e21 1e-400 \
        9223372036854775807 9223372036854775808 -9223372036854775808 18446744073709551616 9007199254740993.0 \
        0xffffffffffffffff 123456789012345678901234567890123456789012 << = ٣ 'yes' \"017\" '1e-4' '' \"\\x31\" 'it''s'";
    let mut scalars: Vec<_> = words.split(' ').map(str::to_owned).collect();
    let mut shorter = vec![String::new()];
    for _ in 0..4 {
        shorter =
            shorter.iter().flat_map(|start| "018._-+exb".chars().map(move |next| format!("{start}{next}"))).collect();
        scalars.extend(shorter.clone());
    }
    let file = with_spec(&format!("- {}\n", scalars.join("\n- ")));
    let (ours, kubectls) = (ours(&file).unwrap(), kubectls(&file).unwrap());
    let meanings = |(position, scalar)| (scalar, &ours[0][position], &kubectls[0][position]);
    let differences: Vec<_> = scalars.iter().enumerate().map(meanings).filter(|(_, a, b)| a != b).collect();
    assert_eq!(differences, []);
    assert_eq!(kubectls[0].as_array().unwrap().len(), scalars.len());
}

#[test]
fn structures_mean_what_they_do_to_kubectl() {
    let specs = [
        "  a: 1\n  a: 2\n  b: {c: 1}\n  b: {d: 2}\n",
        "  y: 1\n  'n': 2\n  0x10: 3\n  1.50: 4\n  off: 5\n",
        "  a:\n  b: ~\n  c: [null, {d: }]\n  e: []\n  f: {}\n",
        "  a: &x {p: 1, q: on}\n  b: *x\n  c: &y 017\n  d: [*y, &z '017', *z]\n",
        "  a: &x {p: 1, q: 1}\n  after: {<<: *x, p: 2}\n  before: {p: 2, <<: *x}\n  quoted: {'<<': *x}\n",
        "  a: &x {p: 1}\n  b: &y {p: 2, q: 2, <<: {r: 3}}\n  c: {<<: [*x, *y]}\n",
        "  a: !!str yes\n  b: !!str &x 017\n  c: &y !!str 1\n  d: !!int '7'\n  e: !!float 1\n  f: !mine 1\n  g: !mine [no]\n",
        "  a: |\n    1\n  b: >-\n    yes\n  c: 1\n    2\n  d: |\n    no last line end",
        "  a: wow !\n  b: 1 # !!str\n  \"c !d\": 2\n  e: ['!', 3]\n",
        "  a:\t1\n  b: [1,\t2]\t# tabs between words\n",
        "  a: é損😀\n  b: no\n  ? c\n  : 1_0\n",
        "  a: 1\n...\n",
    ];
    assert_all_agree(specs.map(with_spec), true);
}

#[test]
fn what_only_yaml_1_2_forbids_is_read() {
    let specs = [
        "  a: [\n    'b',\n  ]\n",
        "  a: [1,\n2\n]\n  b: {\n  c: 1,\nd: 2}\n",
        "  a: [\n\t1,\n\t'b'\n  ]\n",
        "  a: 'b\n  c'\n  d: \"e\nf\n\tg\"\n",
        "  a: 'b'#c\n  d: [1]#e\n",
        "  a: [cat, -]\n",
        "  a:\n  |\n   b\n",
        "  a: &x b\n  *x: 1\n",
    ];
    assert_all_agree(specs.map(with_spec), true);
}

#[test]
fn what_only_yaml_1_2_allows_is_refused() {
    let specs = ["  a: 1\n\t\n  b: 2\n", "  a: 1\n\t# b\n", "  -\t1\n", "  a: [:b]\n", "  a: &x.y 1\n"];
    assert_all_agree(specs.map(with_spec), false);
}

#[test]
fn tags_and_repeated_anchors_mean_what_they_do_to_kubectl() {
    let specs = [
        "  a: !!bool yes\n  b: !!int 1_000\n  c: ! 1\n  d: !!str\n    2\n  e: !<tag:yaml.org,2002:int> '3'\n",
        "  a: ['b !c, d', e !f, g!, h]\n  i: j !k, l\n",
        "  a: &x 1\n  b: &x 2\n  c: &y 3\n  d: *x\n",
    ];
    assert_all_agree(specs.map(with_spec), true);
    let misfits = ["!!int b", "!!int 1.0", "!!bool 1", "!!float b", "!!null b"];
    assert_all_agree(misfits.map(|value| with_spec(&format!("  a: {value}\n"))), false);
}

#[test]
fn a_tag_may_touch_a_comma() {
    assert_eq!(ours(b"spec: [!a, !, !!str, !<b,c>, d]"), Some(vec![json!(["", "", "", "", "d"])]));
}

#[test]
fn files_mean_what_they_do_to_kubectl_however_they_were_saved() {
    let yaml = format!("{HEAD}spec:\n  a: no\n  text: |\n    é😀\n    2\n");
    let json = format!(
        "{{\n\t{JSON_HEAD},\n\t\"spec\": [\"no\", 1.0, 1e2, \"\\ud83d\\ude00\\/\", {{\"a\": 1, \"a\": 2}}]\n}}"
    );
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect();
    let texts = [
        format!("\u{feff}{yaml}"),
        format!("\u{feff}---\n{yaml}"),
        yaml.replace('\n', "\r\n"),
        yaml.replace('\n', "\r"),
        format!("---\n# nothing\n---  # one\n{yaml}---\r\n\u{feff}{yaml}---\n\n---"),
        format!("{{{JSON_HEAD}, spec: [no, 1,]}}"),
        format!("\u{feff}\n {json}"),
        format!("{json}{json}\n{json}"),
        format!("{json}\n---\n{yaml}"),
    ];
    let others = [
        utf16(&yaml.replace('\n', "\r\n"), u16::to_le_bytes),
        utf16(&yaml, u16::to_be_bytes),
        utf16(&json, u16::to_le_bytes),
        [&with_spec("  a: caf")[..], b"\xe9 # Latin-1\n"].concat(),
    ];
    assert_all_agree(texts.map(String::into_bytes).into_iter().chain(others), true);
}

#[test]
fn what_kubectl_cannot_read_is_refused() {
    let specs = [
        "\ta: 1\n",
        "  a: 1\n b: 2\n",
        "  a: b: c\n",
        "  a: [1, 2\n",
        "  a: 'open\n",
        "  a: .inf\n",
        "  a: .nan\n",
        "  a: *nowhere\n",
        "  a: &x [*x]\n",
        "  a: {{ template }}\n",
        "  ~: 1\n",
        "  <<: 1\n",
        "  a: \u{1b}\n",
        "  a: 1\n--- b\n",
        &format!("  a: &x 1\n---\n{HEAD}spec: *x\n"),
    ];
    let json = format!("{{{JSON_HEAD}}}");
    let others = [
        format!("%YAML 1.1\n---\n{HEAD}").into_bytes(),
        format!("{json}{json}\n---\n{HEAD}").into_bytes(),
        HEAD.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    assert_all_agree(specs.map(with_spec).into_iter().chain(others), false);
}

#[test]
fn a_syntax_error_names_a_cause_that_is_hard_to_see() {
    for (file, cause) in [
        ("a:\n\tb: 1", "indent with spaces, not tabs"),
        ("```yaml\na: 1\n```", "take out Markdown's ``` lines"),
        ("a:\u{a0}1\nb: 2", "such as a no-break space"),
        ("// why\n{\n  \"a\": 1\n}", "a comment begins with #"),
    ] {
        let message = read(file.as_bytes()).remove(0).err().unwrap().message;
        assert!(message.ends_with(cause), "{message}");
    }
}

#[test]
fn a_syntax_error_is_placed_in_the_file_and_not_in_its_document() {
    for (document, line, cause) in [
        (
            "a: [1\nb: 2",
            4,
            "did not find expected ',' or ']' at line 4 column 2, while parsing a flow sequence at line 3 column 4",
        ),
        ("a: 1\né: \u{1b}", 4, "control characters are not allowed at line 4 column 4"),
        ("a: *x\nb: [", 3, "unknown anchor at line 3 column 4"),
    ] {
        let problem = read(format!("a: 1\n---\n{document}").as_bytes()).remove(1).err().unwrap();
        assert_eq!((problem.line, problem.message), (line, format!("not YAML: {cause}")));
    }
}

#[test]
fn values_nest_128_deep_and_no_deeper() {
    let is_read = |depth| read(("- ".repeat(depth) + "a").as_bytes())[0].is_ok();
    assert_eq!([128, 129].map(is_read), [true, false]);
}

#[test]
fn aliases_that_multiply_are_refused_before_they_fill_memory() {
    let level = |n| format!("  l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 9].join(", "));
    assert_eq!(ours(&with_spec(&format!("  l0: &l0 a\n{}", (1..30).map(level).collect::<String>()))), None);
}

#[test]
fn lines_count_from_the_top_of_the_file() {
    let file = "a: 1\r\n---\r\n# é\r\nlist:\r\n- name: x\r\n  a.b: |\r\n    text\r\n- {name: z}\r\n---\r\n\r\na: [";
    let documents = read(file.as_bytes());
    let layout = &documents[1].as_ref().unwrap().layout;
    let lines =
        ["", "list", "list[0].a.b", "list[1]", "list[z].absent", "list[9]"].map(|path| layout.nearest(path).line);
    assert_eq!(lines, [4, 4, 6, 8, 8, 4]);
    assert_eq!(documents[2].as_ref().err().unwrap().line, 12);

    let documents = read(b"{}\n\n{\n\t\"a\": {\n\t\t\"b\": 1}}");
    assert_eq!(documents[1].as_ref().unwrap().layout.nearest("a.b").line, 5);
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = || prop_oneof![".{0,6}", "[-0-9._exob:#'\"\\\\ \n<!&*]{0,5}", "y|no|On|null|~|<<|.inf"];
    let numbers = prop_oneof![any::<i64>().prop_map(Value::from), any::<f64>().prop_map(Value::from)];
    let leaf = prop_oneof![numbers, any::<Option<bool>>().prop_map(Value::from), text().prop_map(Value::from)];
    leaf.prop_recursive(3, 24, 4, move |inner| {
        let list = prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from);
        prop_oneof![list, prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter)]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn fuzzed_text_gives_documents_or_a_problem_on_one_of_its_lines(
        text in r#"(a|no|0x1|é|: |- |\? |\n|\r|\t|  |[\[\]{},'"\\#|>%]|&a |\*a|<<|!!str |!t |!t|---|\.\.\.|\x{feff}){0,16}"#,
    ) {
        for document in read(text.as_bytes()) {
            let line = document.map_or_else(|problem| problem.line, |document| document.layout.nearest("a[0].a").line);
            prop_assert!((1..=text.matches(['\n', '\r']).count() + 2).contains(&line), "line {}", line);
        }
    }

    #[test]
    fn fuzzed_bytes_give_documents_or_an_explanation(start in 0..3_usize, rest in any::<Vec<u8>>()) {
        let file = [[&b""[..], b"\xff\xfe", b"{"][start], &rest].concat();
        prop_assert!(read(&file).iter().all(|document| document.as_ref().err().is_none_or(|it| !it.message.is_empty())));
    }

    #[test]
    fn fuzzed_values_come_back_from_yaml_and_from_json(spec in any_json()) {
        let object = json!({"spec": spec});
        for file in [crate::output::yaml(&object), format!("{object:#}")] {
            prop_assert_eq!(ours(file.as_bytes()), Some(vec![as_sent(spec.clone())]), "{}", file);
        }
    }
}
