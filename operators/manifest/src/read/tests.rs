//! The expected values are those that kubectl gives.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;

const HEAD: &str = "apiVersion: v1\nkind: A\nmetadata: {name: a}\n";

fn manifests(file: impl AsRef<[u8]>) -> Vec<Value> {
    read(file.as_ref()).unwrap().into_iter().map(|document| document.manifest).collect()
}

fn spec(yaml: &str) -> Value {
    manifests(format!("{HEAD}spec: {yaml}"))[0]["spec"].take()
}

#[test]
fn words_mean_what_they_mean_to_kubectl() {
    assert_eq!(
        spec("[0644, 0o17, 0x1F, -0b11, 1_000, 08, 3.0, 1e3, .5, +1]"),
        json!([420, 15, 31, -3, 1000, 8, 3, 1000, 0.5, 1])
    );
    assert_eq!(spec("[no, y, Off, ~, 'no', !!str 1, !!int '1']"), json!([false, true, false, null, "no", "1", 1]));
    for text in ["yEs", "1:30", "2024-01-02", "1.2.3", "0x", "inf", "-inf", "1e999", "100m", "=", "_1", "1e", "0x+1"] {
        assert_eq!(spec(text), json!(text));
    }
    assert_eq!(spec("{on: a, 0x10: b, 1.5: c}"), json!({"true": "a", "16": "b", "1.5": "c"}));
    assert_eq!(spec("|+\n  a\n  "), json!("a\n\n"));
    assert_eq!(spec("|\n  no final newline"), json!("no final newline\n"));
}

#[test]
fn a_later_key_or_merge_wins() {
    let merged = spec("[&a {k: 1, a: 1}, &b {k: 2, b: 2}, {<<: [*a, *b], b: 3}, {k: 0, <<: *a}, {k: 1, k: 2}]");
    assert_eq!(merged[2], json!({"k": 1, "a": 1, "b": 3}));
    assert_eq!([&merged[3]["k"], &merged[4]["k"]], [1, 2]);
}

#[test]
fn every_way_to_save_a_file_gives_the_same_objects() {
    let text = format!("# é\n---\n{HEAD}spec: |\n  é😀\n  b\n---\n# nothing\n---\n--- # again\n{HEAD}...\n");
    let expected = manifests(&text);
    assert_eq!((expected.len(), &expected[0]["spec"]), (2, &json!("é😀\nb\n")));
    let marked = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    assert_eq!(manifests(&marked), expected);
    assert_eq!(manifests(format!("{}\n---\n\u{FEFF}{HEAD}", expected[0])), expected);
    assert_eq!(manifests(marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), expected);
    assert_eq!(manifests(marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>()), expected);
    assert_eq!(manifests(format!("{}\n{:#}", expected[0], expected[1])), expected);
    assert_eq!(manifests(format!("{}\n---\n{HEAD}", expected[0])), expected);
    let typed = json!({"apiVersion": "v1", "kind": "AList", "items": [{"metadata": {"name": "a"}}]});
    assert_eq!(manifests(json!({"kind": "List", "items": [expected[0], typed]}).to_string()), expected);
}

#[test]
fn an_error_names_its_line_and_cause() {
    let nested = |level: usize| format!("k{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9));
    let expanding = format!("k0: &a0 x\n{}", (1..12).map(nested).collect::<String>());
    let cases: [(Vec<u8>, usize, &str); 13] = [
        (format!("{HEAD}...\n{HEAD}").into(), 5, "kubectl would ignore"),
        (format!("{HEAD}---\n{HEAD}").replace('\n', "\r").into(), 1, "carriage return"),
        (format!("{HEAD}spec: a\u{2028} b\n").into(), 4, "line break"),
        (format!("{HEAD}spec:\n  a: b\n\tc: d\n").into(), 6, "indented with a tab"),
        (format!("{HEAD}spec:\n  a: 1\n b: 2\n").into(), 6, "invalid YAML"),
        (format!("{HEAD}---\n\nkind: A\napiVersion: v1\n").into(), 6, "no metadata.name"),
        (format!("{HEAD}spec: {{{{ .Values.x }}}}\n").into(), 4, "render it first"),
        (format!("{HEAD}spec: .inf\n").into(), 4, "put it in quotes"),
        (b"a: 1\nb: caf\xE9\n".into(), 2, "save the file as UTF-8"),
        (b"{\"a\": 1}\n{\"a\":\n 1 2}".into(), 3, "invalid JSON"),
        (b"apiVersion: v1\nkind: A\nmetadata: {name: a, labels: {v: 1.0}}".into(), 1, "\"v\" in metadata.labels"),
        (format!("a: {}{}", "[".repeat(200), "]".repeat(200)).into(), 1, "nested"),
        (expanding.into(), 5, "aliases expand"),
    ];
    for (file, line, cause) in cases {
        let error = read(&file).unwrap_err();
        assert!(error.line == line && error.cause.contains(cause), "{error}, not line {line}: {cause}");
    }
}

#[test]
fn aliases_copy_in_proportion_to_the_file() {
    let copying = |text: String, times: usize| format!("{HEAD}a: &a \"{text}\"\nb: [{}]", "*a,".repeat(times));
    assert_eq!(manifests(copying("x".repeat(10_000), 90))[0]["b"][89].as_str().map(str::len), Some(10_000));
    for file in [copying("x".repeat(10_000), 120), copying("\\0".repeat(5000), 90), copying("x".repeat(1 << 20), 16)] {
        assert!(read(file.as_bytes()).unwrap_err().cause.contains("aliases expand"));
    }
}

#[test]
fn too_many_values_are_refused_in_either_form() {
    let numbers = |count| json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "spec": vec![0; count]});
    let marks = json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "spec": "\",".repeat(1_100_000)});
    for within in [numbers(499_000), marks] {
        assert_eq!(manifests(within.to_string()), [within]);
    }
    // What is refused as JSON is then tried as YAML, so both must refuse it.
    let error = read(numbers(500_000).to_string().as_bytes()).unwrap_err();
    assert!(error.cause.contains("more than 500000 keys and values"), "{error}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 2000, ..Default::default() })]

    #[test]
    fn any_text_gives_objects_or_an_error_within_the_file(
        text in "(a|é|0|x|\\.|-|: |\n| |\\[|\\]|\\{|\\}|&a |\\*a|<<|!!int |\"|---|kind: List|items|,){0,14}",
    ) {
        match read(text.as_bytes()) {
            Ok(documents) => prop_assert!(documents.iter().all(|document| Identity::of(&document.manifest).is_ok())),
            Err(error) => prop_assert!((1..=text.lines().count() + 1).contains(&error.line), "{error}"),
        }
    }
}

#[test]
fn two_objects_without_a_line_between_them_are_refused() {
    let object = |name| format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n");
    let error = read((object("a") + &object("b")).as_bytes()).unwrap_err();
    assert!(error.line == 7 && error.to_string().contains("put a line with ---"), "{error}");
    assert!(read((object("a") + "kind: ConfigMap\n").as_bytes()).is_ok());
}
