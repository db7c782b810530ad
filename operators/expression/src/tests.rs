//! Expressions from their text to their value.

use cel::Context;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use crate::{Expression, STACK_BYTES, Scope, library, scope::explain, values};

fn evaluate(source: &str) -> Result<Value, String> {
    let source = source.to_string();
    let job = move || {
        let object = json!({
            "metadata": {"name": "web-0", "labels": {"e": "", "d": "", "c": "", "b": "", "a": ""}},
            "spec": {"replicas": 2, "containers": [{"cpu": "250m"}, {"cpu": "1"}], "blob": "x".repeat(500_000)},
            "status": {"notAfter": "2026-01-10T00:00:00Z"},
        });
        let expression = Expression::compile(&source, &["object", "now"])?;
        let mut scope = Scope::new();
        scope.set("object", &object);
        scope.set_time("now", "2026-01-01T00:00:00Z".parse().unwrap());
        scope.value(&expression)
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(job).unwrap().join().unwrap()
}

#[test]
fn the_documented_forms_give_their_values() {
    for (source, value) in [
        ("object.spec.replicas + 1", json!(3)),
        ("object.status.?readyReplicas.orValue(0) < object.spec.replicas", json!(true)),
        ("object.?missing.deeper", json!(null)),
        ("has(object.spec.replicas) && !has(object.spec.paused)", json!(true)),
        ("timestamp(object.status.notAfter) < now + duration('336h')", json!(true)),
        ("timestamp(object.status.notAfter) - now", json!("777600s")),
        ("now + duration('90m')", json!("2026-01-01T01:30:00Z")),
        ("object.metadata.name.split('-')[0].upperAscii().replace('E', '3')", json!("W3B")),
        ("object.metadata.name.matches('^web-[0-9]{1,3}$') && matches('a', 'a')", json!(true)),
        ("object.metadata.labels.map(key, key).join(',')", json!("a,b,c,d,e")),
        ("[3, 1, 3].distinct().sort() + lists.range(2)", json!([1, 3, 0, 1])),
        ("object.spec.containers.sortBy(c, -quantity(c.cpu).asApproximateFloat())[0]", json!({"cpu": "1"})),
        ("object.spec.containers.map(c, quantity(c.cpu)).sum()", json!("1250m")),
        ("[[2, 9, 4].max(), [2, 9].min(), [].sum()]", json!([9, 2, 0])),
        ("quantity('1Gi') > quantity('1G') && quantity('1000m') == quantity(1)", json!(true)),
        ("quantity('1Gi').sub(quantity('512Mi')).add(0)", json!("512Mi")),
        ("quantity('2').isGreaterThan(quantity('500m')) && !isQuantity('two')", json!(true)),
        ("object.spec.?replicas.optMap(n, n * 2).or(optional.none()).value()", json!(4)),
        ("type(object.spec.replicas) == int && [1, 2].exists_one(n, n > 1)", json!(true)),
        ("object.spec.blob.contains('y') || size(object.spec.blob) == 0", json!(false)),
        ("lists.range(500).all(n, object.?metadata.name.hasValue())", json!(true)),
        ("lists.range(5000).filter(n, n % 2 == 0).size()", json!(2500)),
    ] {
        assert_eq!(evaluate(source), Ok(value), "{source}");
    }
}

#[test]
fn a_loop_may_name_the_index_or_key_and_the_value() {
    for (source, value) in [
        ("[5, 6].all(i, v, v == i + 5) && [].all(i, v, false)", true),
        ("[5, 7].all(i, v, v == i + 5) || {}.exists(k, v, true)", false),
        ("object.metadata.labels.exists(k, v, k == 'c' && v == '')", true),
        ("{'a': [1], 'b': [0, 2]}.all(k, v, v.exists(i, v, v == i + 1))", true),
        ("[1, 1].existsOne(i, v, i == v) && ![1, 1].exists_one(i, v, v == 1)", true),
        ("[0, 1].exists(i, v, 1 / v == 1)", true),
    ] {
        assert_eq!(evaluate(source), Ok(json!(value)), "{source}");
    }
    for (source, message) in [
        ("[0].all(i, v, 1 / v == 1)", "division by zero"),
        ("[1].all(v, v, true)", "two different names"),
        ("[1].all(i, v, true) && v", "there is no variable v here"),
        ("lists.range(9000).all(i, v, lists.range(9000).all(j, w, true))", "exceeds the cost limit"),
    ] {
        let error = evaluate(source).unwrap_err();
        assert!(error.contains(message), "{source}: {error}");
    }
}

#[test]
fn every_listed_function_exists() {
    for name in library::FUNCTIONS {
        let unknown = |source| evaluate(source).is_err_and(|error| error.contains("Undeclared"));
        let (function, method) = (format!("{name}(1)"), format!("now.{name}()"));
        assert!(!unknown(&function) || (!name.contains('.') && !unknown(&method)), "{name}");
    }
}

#[test]
fn a_mistake_is_named_with_its_position_or_the_nearest_name() {
    for (source, message) in [
        ("object.spec.replicas >", "at position 23: Syntax error"),
        ("'é' == objet.kind", "at position 8: there is no variable objet here; did you mean object?"),
        ("true &&\n  item", "at line 2, position 3: there is no variable item here; use one of object, now"),
        ("x.all(x, true)", "at position 1: there is no variable x here"),
        ("'a'.startswith('b')", "there is no function startswith; did you mean startsWith?"),
        ("'a'.matches('(')", "\"(\" is not a usable regular expression: unclosed group"),
        ("object.spec.replcas", "no such key: replcas"),
        ("quantity('1 Gi')", "\"1 Gi\" is not a quantity"),
        ("object.spec + 1", "cannot add map and int"),
        ("1.0 / 0.0", "it gives inf"),
    ] {
        let error = evaluate(source).unwrap_err();
        assert!(error.contains(message), "{source}: {error}");
    }
}

#[test]
fn nothing_gets_around_the_cost_limit() {
    let ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
    let nested = (0..12).fold("true".to_string(), |inner, _| format!("{ten}.all(a, {inner})"));
    for source in [
        format!("{nested} || true"),
        nested,
        format!("['ab']{}", ".map(a, a + a)".repeat(50)),
        format!("[[1]]{}", ".map(a, [a, a])".repeat(50)),
        format!("optional.of([1]){}", ".optMap(a, {1: a, 2: a})".repeat(25)),
        format!("{}'\"'{}", "strings.quote(".repeat(30), ")".repeat(30)),
        "lists.range(1000000).size()".into(),
        "lists.range(50000).distinct().size()".into(),
        "lists.range(9000).map(n, object).size()".into(),
        "lists.range(9000).exists(n, object.?spec.hasValue() && false)".into(),
        "lists.range(9000).exists(n, object.spec[?'blob'] == optional.none())".into(),
        "lists.range(9000).exists(n, has(object.?spec.missing))".into(),
        "[optional.of(object)].exists(o, lists.range(9000).exists(n, has(o.spec.missing)))".into(),
        "lists.range(9000).map(n, '').join(object.spec.blob)".into(),
        "lists.range(9000).exists(n, 'a'.matches('b' + string(n)))".into(),
        "object.spec.blob.replace('', object.spec.blob)".into(),
        "object.spec.blob.split('')".into(),
        "object.spec.blob.indexOf(object.spec.blob.substring(250000) + 'y')".into(),
        "object.spec.blob.matches('(x{30}){30}y')".into(),
    ] {
        let error = evaluate(&source).unwrap_err();
        assert!(error.contains("exceeds the cost limit"), "{source}: {error}");
    }
}

#[test]
fn depth_is_refused_before_it_can_overflow_the_stack() {
    for source in [
        format!("{}1{}", "(".repeat(2000), ")".repeat(2000)),
        format!("{}1{}", "[".repeat(2000), "]".repeat(2000)),
        format!("1{}", "+1".repeat(2000)),
        format!("object{}", ".a".repeat(2000)),
        format!("{}1", "true?1:".repeat(580)),
        format!("{}1", "-(".repeat(2000)),
    ] {
        assert!(evaluate(&source).is_err());
    }
    assert_eq!(evaluate(&format!("'a'{}", ".replace('a', 'a')".repeat(60))), Ok(json!("a")));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 300, ..Default::default() })]

    #[test]
    fn metering_changes_no_value(source in expressions()) {
        let plain = library::environment().compile(&source).unwrap();
        let plain = cel::Value::resolve_val(plain.expression(), &Context::with_env(library::environment()))
            .map_err(explain)
            .and_then(|value| values::to_json(value.as_ref()));
        prop_assert_eq!(evaluate(&source).ok(), plain.ok());
    }
}

fn expressions() -> impl Strategy<Value = String> {
    let leaves = prop::sample::select(vec!["1", "'a,b'", "','", "[1, 2]", "['x']", "{'k': [3]}", "true"]);
    let forms = vec![
        "(A) + (B)",
        "(A).map(v, [v, B])",
        "(A).exists(v, v == (B))",
        "(A).split(B)",
        "(A).join(B)",
        "(A)[0]",
        "[A, B]",
        "(A).?k.orValue(B)",
        "(A).k",
        "(A).distinct()",
        "(A).indexOf(B)",
        "size(A)",
        "(A) == (B) ? A : B",
        "lists.range(A)",
    ];
    leaves.prop_map(String::from).prop_recursive(2, 6, 2, move |inner| {
        (prop::sample::select(forms.clone()), inner.clone(), inner)
            .prop_map(|(form, a, b)| form.replace('A', &a).replace('B', &b))
    })
}
